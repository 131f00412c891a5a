"""What a service declares that a job's input may hold, as a JSON Schema."""

from __future__ import annotations

from collections.abc import Mapping, Set
from typing import Any

from ripper.nodes.stepinput import names_in
from ripper.schemacheck import Schema
from ripper.server.jobs.model import Json
from ripper.stepgraph.model import StepGraph

_SCALAR = ["string", "number", "boolean"]
# With any of these, `properties` need not be the whole list of keys.
_OPENERS = ("additionalProperties", "unevaluatedProperties", "$ref", "allOf", "anyOf", "oneOf", "if")


def step_graph_schema(step_graph: StepGraph, supplied: Set[str]) -> Schema:
    """The service's own schema with the names in its URL added, and closed if it lists its keys.

    The keys that the server's settings have `supplied` need not be given.
    """
    schema = {"type": "object", **(step_graph.input_schema or {})}
    properties, required = dict(schema.get("properties", {})), listed(schema, "required")
    for name in names_in(step_graph.target_url):
        key, _, below = name.removeprefix("input.").partition(".")
        if key not in properties:
            properties[key] = {"type": ["object", "array"] if below else _SCALAR}
            required += [key] * (key not in required)
    if "properties" in schema and not any(word in schema for word in _OPENERS):
        schema["additionalProperties"] = False
        properties |= {key: {} for key in required if key not in properties}
    return schema | {"properties": properties, "required": [key for key in required if key not in supplied]}


def scraper_schema(declared: Json) -> Schema:
    """A scraper declares by example: the keys of its `input` setting, each with its value's type."""
    properties = {key: _like(value) | _default(value) for key, value in declared.items()}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def listed(schema: Schema, keyword: str) -> list[Any]:
    """Older drafts of JSON Schema let `required` and `examples` be other things than lists."""
    value = schema.get(keyword)
    return list(value) if isinstance(value, list) else []


def properties_of(schema: Schema) -> dict[str, Schema]:
    declared = schema.get("properties", {}).items()
    return {key: each if isinstance(each, Mapping) else {} for key, each in declared}


def secret_keys(schema: Schema) -> tuple[str, ...]:
    declared = properties_of(schema).items()
    return tuple(key for key, each in declared if each.get("writeOnly") or each.get("format") == "password")


def defaults_of(schema: Schema) -> dict[str, Any]:
    return {key: each["default"] for key, each in properties_of(schema).items() if "default" in each}


def merged(defaults: Json, given: Json) -> dict[str, Any]:
    """`given` over `defaults`, object by object."""
    nested = {
        key: merged(defaults[key], value)
        for key, value in given.items()
        if isinstance(value, Mapping) and isinstance(defaults.get(key), Mapping)
    }
    return {**defaults, **given, **nested}


def _default(value: Any) -> dict[str, Any]:
    if isinstance(value, str) and "${" in value:
        return {"writeOnly": True, "description": "Left out, it comes from the server's environment."}
    return {} if value is None or "${" in str(value) else {"default": value}


def _like(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        inner = {key: _like(each) for key, each in value.items()}
        return {"type": "object", **({"properties": inner, "additionalProperties": False} if inner else {})}
    if isinstance(value, list):
        kinds = [_like(each) for each in value]
        is_uniform = kinds and all(each == kinds[0] for each in kinds)
        return {"type": "array", **({"items": kinds[0]} if is_uniform else {})}
    types = {str: "string", bool: "boolean", int: "number", float: "number"}
    return {"type": types.get(type(value), [*_SCALAR, "null"])}
