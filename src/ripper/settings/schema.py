"""Generates `schemas/settings.schema.json` from the model: `python -m ripper.settings.schema`.

Users point their editors at that file, and `load_settings` validates against it. It is generated ahead of
time so that no command pays for importing msgspec. A test fails when the file is out of date.
"""

from __future__ import annotations

import json
from dataclasses import MISSING, Field
from pathlib import Path
from typing import Any

import msgspec

from ripper.settings.declaration import Declaration, declared, section_type
from ripper.settings.model import Settings

SCHEMA_FILE = Path(__file__).parents[1] / "schemas" / "settings.schema.json"

Json = dict[str, Any]


def settings_schema() -> Json:
    schema = _object_schema(Settings)
    for_editors = {"description": "For editors. Ripper ignores it.", "type": "string"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": "Generated from ripper/settings/model.py by python -m ripper.settings.schema.",
        "title": "Ripper settings",
        "description": "The settings of a run (state.json)."
        " Paths are relative to the file, and ${NAME} reads the environment.",
        **schema,
        "properties": {"$schema": for_editors, **schema["properties"]},
    }


def _object_schema(model: type) -> Json:
    schema: Json = {"type": "object", "additionalProperties": False, "properties": {}}
    for key, field, declaration in declared(model):
        schema["properties"][key] = {
            "description": declaration.description,
            **_key_schema(field, declaration),
        }
        if field.default is MISSING and field.default_factory is MISSING:
            schema.setdefault("required", []).append(key)
    return schema


def _key_schema(field: Field[Any], declaration: Declaration) -> Json:
    if section := section_type(field):
        return _object_schema(section)
    of_type = msgspec.json.schema(declaration.accepts or field.type, schema_hook=_path_schema)
    schema = {**_flattened(of_type), **declaration.constraints}
    if field.default not in (MISSING, None, ()):
        schema["default"] = json.loads(json.dumps(field.default, default=str))
    return schema


def _path_schema(kind: type) -> Json:
    if kind is not Path:
        raise NotImplementedError  # msgspec then names the type that has no JSON form
    return {"type": "string"}


def _flattened(schema: Json) -> Json:
    """msgspec's schema for a type, with every form that it takes under `type`, where `--set` looks.

    Null is left out, since the loader drops nulls before it validates. Text is made non-empty.
    """
    merged: Json = {}
    types = []
    for form in schema.get("anyOf", [schema]):
        kind = form.get("type", "string")  # the Literal of a setting has only `enum`
        if kind == "null":
            continue
        types.append(kind)
        merged |= form
        if form.get("type") == "string":
            merged["minLength"] = 1
    for keyword in ("items", "additionalProperties"):
        if keyword in merged:
            merged[keyword] = _flattened(merged[keyword])
    return merged | {"type": types if len(types) > 1 else types[0]}


if __name__ == "__main__":
    SCHEMA_FILE.write_bytes(json.dumps(settings_schema(), indent=2).encode() + b"\n")
