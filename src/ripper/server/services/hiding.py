"""Keeps secrets out of what describes a service, and out of the faults of a job's input.

Those that were typed into a step graph's file are only in its export, since it must give back the file.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ripper.errors import Fault
from ripper.schemacheck import Schema, shown
from ripper.settings.credentials import credentials_in, credentials_in_input, secret_keys_of
from ripper.settings.secrets import Secrets, map_texts

_VALUE_KEYWORDS = ("default", "examples", "const", "enum")


def public_url(url: str) -> str:
    """A URL or its template, with `${name}` for each credential that is written in it."""
    return str(Secrets(found=credentials_in(url)).redact_given(url))


def public_schema(schema: Schema) -> Schema:
    """An input schema that names no value of a secret key. Such a key with a default may be left out."""
    if not isinstance(schema.get("properties"), Mapping):
        return schema
    marked, properties, defaulted = secret_keys_of(schema), dict(schema["properties"]), []
    for key, each in properties.items():
        if not isinstance(each, Mapping):
            continue
        if key in marked:
            properties[key] = {word: value for word, value in each.items() if word not in _VALUE_KEYWORDS}
            defaulted += [key] if "default" in each else []
        elif "default" in each:
            secrets = Secrets(found=credentials_in(each["default"], key))
            # A form would send the redacted default as the value.
            if secrets.redact_given(each["default"], key) != each["default"]:
                properties[key] = {word: value for word, value in each.items() if word != "default"}
                defaulted.append(key)
    public = {**schema, "properties": properties}
    if isinstance(required := schema.get("required"), list):
        public["required"] = [key for key in required if key not in defaulted]
    return public


def without_secrets(
    faults: Iterable[Fault], given: Mapping[str, Any], schema: Schema, url: str = ""
) -> Iterator[Fault]:
    """The faults of an input, without the secrets that they quote from it, or from the service's `url`."""
    marked = secret_keys_of(schema)
    secrets = Secrets(found=[*credentials_in_input(given, marked), *credentials_in(url)])
    for fault in faults:
        cause, cure = fault.cause, fault.cure
        if fault.place in marked and fault.place in given:  # its value may be short, or shown cut
            cause, cure = (
                text.replace(shown(given[fault.place]), "the value given") for text in (cause, cure)
            )
        yield replace(fault, cause=secrets.redact(cause), cure=secrets.redact(cure))


def public_result(result: Any, secrets: Secrets) -> Any:
    """What a model's step graph returned in its trial run, without the credentials that it was given."""
    return secrets.redact_result(map_texts(result, secrets.redact_credentials), None, None)


def public_draft(result: Mapping[str, Any] | None, secrets: Secrets) -> dict[str, Any] | None:
    """A draft's result as its job keeps it. The client has the `url` that it sent, to put back."""
    if result is None:
        return None
    service = {**result["service"], "targetUrl": public_url(result["service"]["targetUrl"])}
    return {"service": service, "sample": public_result(result["sample"], secrets)}


def public_definition(definition: Mapping[str, Any]) -> dict[str, Any]:
    """A step graph's JSON as a job keeps it once it has ended, which is enough to draw it."""
    kept = {key: each for key, each in definition.items() if key != "inputSchema"}
    return kept | {"targetUrl": public_url(definition["targetUrl"])}
