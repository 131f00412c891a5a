"""Applies `--set key=value` and fills in `${NAME}`, on a state file's JSON before it is validated.

Both supply text, so both look in the settings' schema for the type that the key takes.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ripper.errors import Fault, InputError, did_you_mean
from ripper.jsonfile import parse_json
from ripper.schemacheck import KeyPath, Schema, dotted, shown
from ripper.settings.declaration import declared, secret_paths
from ripper.settings.model import Settings
from ripper.settings.secrets import map_texts, short_hash

_VARIABLE = re.compile(r"(\$?)\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_HASHED = re.compile(r"\$\{(\w+)#\w+\}")
_SECRET_PATHS = tuple(secret_paths(Settings))
# Objects whose keys may hold dots of their own: `mirror.https://shop.example=site`.
_FLAT_OBJECTS = tuple(key for key, _, declaration in declared(Settings) if declaration.convert_key)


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
    data[path[-1]] = _parse_for_key(text, schema, path)


def _types_at(schema: Schema, path: KeyPath) -> tuple[str, ...]:
    """The JSON types that a key takes; none for a key that is free or unknown."""
    for step in path:
        inner = schema.get("properties", {}).get(step) or schema.get("additionalProperties")
        schema = (schema.get("items") if isinstance(step, int) else inner) or {}
    types = schema.get("type", ())
    return (types,) if isinstance(types, str) else tuple(types)


def _parse_for_key(text: str, schema: Schema, path: KeyPath) -> Any:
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
        return [_parse_for_key(text, schema, (*path, 0))]
    return value


def with_hashes(value: Any, variables: Mapping[str, str]) -> Any:
    """A JSON value in which each `${NAME}` of `variables` has become `${NAME#hash of its value}`."""

    def marked(match: re.Match[str]) -> str:
        escaped, name = match.groups()
        return match[0] if escaped or name not in variables else f"${{{name}#{short_hash(variables[name])}}}"

    return map_texts(value, lambda text: _VARIABLE.sub(marked, text))


def hashes_in(value: Any) -> list[str]:
    """The marks that `with_hashes` left in a value."""
    return sorted(each[0] for each in _HASHED.finditer(str(value)))


def without_hashes(value: Any) -> Any:
    """Undo `with_hashes`."""
    return map_texts(value, lambda text: _HASHED.sub(r"${\1}", text))


def _is_secret(path: KeyPath) -> bool:
    return any(path[: len(secret)] == secret for secret in _SECRET_PATHS)


@dataclass
class VariableExpander:
    """Replaces `${NAME}` by its environment variable, and `$${NAME}` by the text `${NAME}`.

    `secrets` collects the variables that secret settings used, and `faults` those that are not set.
    """

    environment: Mapping[str, str]
    schema: Schema
    secrets: dict[str, str] = field(default_factory=dict)
    faults: list[tuple[KeyPath, Fault]] = field(default_factory=list)

    def expand(self, value: Any, *, secret: bool, path: KeyPath = ()) -> Any:
        """A copy of `value` in which either the secret settings or all the others are filled in."""
        if isinstance(value, dict):
            return {
                self._expand_key(key, path, secret): self.expand(each, secret=secret, path=(*path, key))
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [self.expand(each, secret=secret, path=(*path, index)) for index, each in enumerate(value)]
        if not isinstance(value, str) or "${" not in value or _is_secret(path) != secret:
            return value
        text = self._fill(value, path)
        types = _types_at(self.schema, path)
        return (
            _parse_for_key(text, self.schema, path)
            if types and "string" not in types and not secret
            else text
        )

    def _expand_key(self, key: str, path: KeyPath, secret: bool) -> str:
        """Of all keys, only the origins in `mirror` may hold variables."""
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
            if _is_secret(path):
                self.secrets[name] = self.environment[name]
            return self.environment[name]

        return _VARIABLE.sub(value_of, text)
