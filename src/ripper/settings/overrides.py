"""What changes a state file's values before they are checked: `--set` and `${NAME}`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ripper.errors import Fault, InputError, did_you_mean
from ripper.jsonfile import parse_json
from ripper.schemacheck import KeyPath, Schema, dotted, shown

_VARIABLE = re.compile(r"(\$?)\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_SECRET_PLACES = (("headers",), ("proxy",), ("input",), ("wiki", "password"))
# Their keys hold dots of their own: `mirror.https://shop.example=site`.
_FLAT_OBJECTS = ("mirror", "headers")


def apply_override(data: dict[str, Any], override: str, schema: Schema) -> None:
    """Change `data` as one `--set key=value` says."""
    key, equals, text = override.partition("=")
    key = key.strip()
    path = tuple(key.split(".", 1 if key.partition(".")[0] in _FLAT_OBJECTS else -1))
    if not equals or not all(path):
        cure = "For example --set crawler.maxPages=5."
        raise InputError(Fault(f"{shown(override)} is not key=value.", cure, file="--set"))
    for depth, step in enumerate(path[:-1], 1):
        if data.get(step) is None:
            data[step] = {}
        data = data[step]
        if not isinstance(data, dict):
            cause = f"cannot set {shown(key)}: {shown(dotted(path[:depth]))} is not an object."
            raise InputError(Fault(cause, "Give its whole value, as JSON.", file="--set"))
    data[path[-1]] = _typed(text, schema, path)


def _types_at(schema: Schema, path: KeyPath) -> tuple[str, ...]:
    """The JSON types that a key takes; none for a key that is free or unknown."""
    for step in path:
        inner = schema.get("properties", {}).get(step) or schema.get("additionalProperties")
        schema = (schema.get("items") if isinstance(step, int) else inner) or {}
    types = schema.get("type", ())
    return (types,) if isinstance(types, str) else tuple(types)


def _typed(text: str, schema: Schema, path: KeyPath) -> Any:
    """Text from a command line or the environment, as the value that its key takes."""
    try:
        value = parse_json(text)
    except InputError:
        value = text
    types = _types_at(schema, path)
    fits = (isinstance(value, list) and "array" in types) or (isinstance(value, dict) and "object" in types)
    if value is None or fits:
        return value
    if "string" in types:
        return value if isinstance(value, str) else text
    if "array" in types and not (isinstance(value, bool) and "boolean" in types):
        return [_typed(text, schema, (*path, 0))]
    return value


def is_secret_place(path: KeyPath) -> bool:
    return any(path[: len(place)] == place for place in _SECRET_PLACES)


@dataclass
class Expansion:
    """Fills in `${NAME}`, noting secrets and unset names. `$${NAME}` stays as text."""

    environment: Mapping[str, str]
    schema: Schema
    secrets: dict[str, str] = field(default_factory=dict)
    faults: list[tuple[KeyPath, Fault]] = field(default_factory=list)

    def expand(self, value: Any, *, secret: bool, path: KeyPath = ()) -> Any:
        """Expand the secret places, or the others: the checks that quote values run between the two."""
        if isinstance(value, dict):
            return {
                self._key(key, path, secret): self.expand(each, secret=secret, path=(*path, key))
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [self.expand(each, secret=secret, path=(*path, index)) for index, each in enumerate(value)]
        if not isinstance(value, str) or "${" not in value or is_secret_place(path) != secret:
            return value
        text = self._fill(value, path)
        types = _types_at(self.schema, path)
        return _typed(text, self.schema, path) if types and "string" not in types and not secret else text

    def _key(self, key: str, path: KeyPath, secret: bool) -> str:
        return self._fill(key, (*path, key)) if path == ("mirror",) and not secret else key

    def _fill(self, text: str, path: KeyPath) -> str:
        def value_of(match: re.Match[str]) -> str:
            escaped, name = match.groups()
            if escaped:
                return match[0][1:]
            if name not in self.environment:
                near = did_you_mean(name, self.environment)
                cure = (
                    near
                    or f"Set it, for example with export {name}=..., or write $${{{name}}} for plain text."
                )
                cause = f"the environment variable {name} is not set."
                self.faults.append((path, Fault(cause, cure, dotted(path))))
                return match[0]
            if is_secret_place(path):
                self.secrets[name] = self.environment[name]
            return self.environment[name]

        return _VARIABLE.sub(value_of, text)
