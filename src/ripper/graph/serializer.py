"""Writes a DAG as a document's JSON, and that JSON as text.

Documents are committed, so the order of keys and the layout are fixed, and chosen to keep diffs small.
`DAGDocument` and `files` call it.
"""

from __future__ import annotations

import json
import re
from dataclasses import fields, is_dataclass
from typing import Any

from ripper.graph.jsonld import context, dag_iri, placement_iri
from ripper.graph.model import DAG, Gather, Placement, StateMapping
from ripper.jsonfile import as_json
from ripper.settings.declaration import camel_case

_WIDTH = 100
_SURROGATE = re.compile("[\ud800-\udfff]")


def document_json(dag: DAG) -> dict[str, Any]:
    head: dict[str, Any] = {"@context": context(), "@id": dag_iri(dag.name), "@type": "DAG", "name": dag.name}
    head |= {
        "version": dag.version,
        "entrypoint": dag.entrypoint,
        "maxSteps": dag.max_steps,
        "meta": dag.meta,
    }
    nodes = [{"@id": placement_iri(dag.name, each.name), **placement_json(each)} for each in dag.nodes]
    document: dict[str, Any] = as_json({k: v for k, v in head.items() if v is not None} | {"nodes": nodes})
    return document


def placement_json(placement: Placement) -> dict[str, Any]:
    """Return a placement's keys in reading order: what it is, what it runs, and where it leads."""
    members = _members(placement)
    if members.get("stateMapping") == {}:
        del members["stateMapping"]
    last: dict[str, Any] = {key: members.pop(key) for key in ("outputs", "meta") if key in members}
    return {"@type": type(placement).__name__, **members, **last}


def _members(part: Any) -> dict[str, Any]:
    """Return a dataclass's fields under their camel-case keys, without those that are unset."""
    members = {}
    for field in fields(part):
        value = getattr(part, field.name)
        if value is not None and (value or not isinstance(part, StateMapping | Gather)):
            members[camel_case(field.name)] = _members(value) if is_dataclass(value) else value
    return members


def document_text(document: dict[str, Any]) -> str:
    return laid_out(document) + "\n"


def laid_out(value: Any, margin: str = "", indent: str = "  ", taken: int = 0) -> str:
    """Format JSON with a line for each key of a placement, and any other value on one line if it fits.

    `margin` is the indentation of the current line, and `taken` is how many more of its columns a key has
    used.
    """
    if not value or not isinstance(value, dict | list):
        return one_line(value)
    inner = margin + indent
    if isinstance(value, dict):
        is_placement = "@type" in value and "name" in value
        if not is_placement and len(margin) + taken + len(line := one_line(value)) <= _WIDTH:
            return line
        keys = [one_line(key) + ": " for key in value]
        rows = [
            key + laid_out(each, inner, indent, len(key))
            for key, each in zip(keys, value.values(), strict=True)
        ]
        opening, closing = "{}"
    else:
        holds_objects = any(isinstance(each, dict) for each in value)
        if not holds_objects and len(margin) + taken + len(line := one_line(value)) <= _WIDTH:
            return line
        rows = [laid_out(each, inner, indent) for each in value]
        opening, closing = "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(rows) + f"\n{margin}{closing}"


def one_line(value: Any) -> str:
    # A lone surrogate is legal as an escape, and cannot be saved as UTF-8 any other way.
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
