"""Works out the JSON Schema of the input that a service accepts.

The services in `model` check each job's input against it, and the web page builds its form from it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Set
from typing import Any

from ripper.nodes.step_input import names_in
from ripper.nodes.url_secrets import secret_input_keys
from ripper.schemacheck import Schema
from ripper.server.jobs.model import Json
from ripper.settings.credentials import is_surely_credential
from ripper.stepgraph.model import StepGraph

_SCALAR = ["string", "number", "boolean"]
# A schema that has any of these may allow keys that its `properties` does not list.
_OPEN_KEYWORDS = ("additionalProperties", "unevaluatedProperties", "$ref", "allOf", "anyOf", "oneOf", "if")


def step_graph_schema(step_graph: StepGraph, supplied: Set[str]) -> Schema:
    """Return a step graph's `inputSchema`, with a required key added for each placeholder in its URL.

    If the schema lists its properties, other keys are refused. The keys in `supplied` have values in the
    server's settings, so they are not required.
    """
    schema = {"type": "object", **(step_graph.input_schema or {})}
    properties, required = dict(schema.get("properties", {})), listed(schema, "required")
    for name in names_in(step_graph.target_url):
        key, _, below = name.removeprefix("input.").partition(".")
        if key not in properties:
            properties[key] = {"type": ["object", "array"] if below else _SCALAR}
            if key not in required:
                required.append(key)
    if "properties" in schema and not any(word in schema for word in _OPEN_KEYWORDS):
        schema["additionalProperties"] = False
        properties |= {key: {} for key in required if key not in properties}
    properties = _with_secrets_marked(properties, secret_input_keys(step_graph.target_url))
    return schema | {"properties": properties, "required": [key for key in required if key not in supplied]}


def scraper_schema(declared: Json, url_templates: Iterable[str]) -> Schema:
    """Infer a schema from a scraper's `input` setting: the same keys, with values of the same types."""
    properties = {
        key: _schema_from_example(value) | _default_keywords(value) for key, value in declared.items()
    }
    in_urls = [key for template in url_templates for key in secret_input_keys(template)]
    properties = _with_secrets_marked(properties, in_urls)
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _with_secrets_marked(properties: Json, in_urls: Collection[str]) -> dict[str, Any]:
    """Mark the keys that are secret by their name or their place in a URL, so that a form hides them too."""
    return {
        key: {**each, "writeOnly": True}
        if isinstance(each, Mapping) and _may_be_text(each) and (key in in_urls or is_surely_credential(key))
        else each
        for key, each in properties.items()
    }


def _may_be_text(schema: Schema) -> bool:
    return "string" in (listed(schema, "type") or [schema.get("type", "string")])


def listed(schema: Schema, keyword: str) -> list[Any]:
    """Return a keyword's value if it is a list. In older drafts, `required` and `examples` need not be."""
    value = schema.get(keyword)
    return list(value) if isinstance(value, list) else []


def properties_of(schema: Schema) -> dict[str, Schema]:
    """Return the schema of each property, with `{}` in place of a boolean schema."""
    declared = schema.get("properties", {}).items()
    return {key: each if isinstance(each, Mapping) else {} for key, each in declared}


def defaults_of(schema: Schema) -> dict[str, Any]:
    return {key: each["default"] for key, each in properties_of(schema).items() if "default" in each}


def merged(defaults: Json, given: Json) -> dict[str, Any]:
    """Return `defaults` overridden by `given`. Nested objects are merged too."""
    nested = {
        key: merged(defaults[key], value)
        for key, value in given.items()
        if isinstance(value, Mapping) and isinstance(defaults.get(key), Mapping)
    }
    return {**defaults, **given, **nested}


def _default_keywords(value: Any) -> dict[str, Any]:
    """Describe a default value, unless it comes from the environment through a `${NAME}`."""
    if isinstance(value, str) and "${" in value:
        return {"writeOnly": True, "description": "Its default comes from the server's environment."}
    return {} if value is None or "${" in str(value) else {"default": value}


def _schema_from_example(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        inner = {key: _schema_from_example(each) for key, each in value.items()}
        return {"type": "object", **({"properties": inner, "additionalProperties": False} if inner else {})}
    if isinstance(value, list):
        kinds = [_schema_from_example(each) for each in value]
        is_uniform = kinds and all(each == kinds[0] for each in kinds)
        return {"type": "array", **({"items": kinds[0]} if is_uniform else {})}
    types = {str: "string", bool: "boolean", int: "number", float: "number"}
    return {"type": types.get(type(value), [*_SCALAR, "null"])}
