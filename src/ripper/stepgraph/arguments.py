"""Checks the arguments that a script passes to a primitive.

Each function returns the value in the form that `primitives` needs, or raises a ScriptError in which `what`
names the argument. An argument that the script left out is None.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ripper.browser.script import ScriptError
from ripper.schemacheck import shown

Field = tuple[str, str | None, str | None]  # its name, selector and attribute


def text(value: Any, what: str = "the selector") -> str:
    if not isinstance(value, str) or not value.strip():
        raise ScriptError(f"{what} must be text that is not empty, not {shown(value)}")
    return value


def optional_text(value: Any, what: str = "the selector") -> str | None:
    return None if value in (None, "") else text(value, what)


def number(value: Any, what: str, default: float | None = None) -> float:
    if value is None and default is not None:
        return default
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ScriptError(f"{what} must be a number, not {shown(value)}")
    return value


def seconds(milliseconds: Any, what: str, default: float) -> float:
    """Convert an argument in milliseconds to seconds. `default` is in seconds."""
    return max(0, number(milliseconds, what, default * 1000) / 1000)


def options(value: Any, what: str = "the options") -> Mapping[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ScriptError(f"{what} must be an object, not {shown(value)}")
    return value or {}


def field_map(value: Any) -> list[Field]:
    """Read the fields of `$extractList` and its kin. Each is a selector, or `{selector, attr}`."""
    if not isinstance(value, Mapping):
        raise ScriptError(f'the fields must be an object such as {{title: "h3"}}, not {shown(value)}')
    fields = []
    for name, field in value.items():
        spec = field if isinstance(field, Mapping) else {"selector": field}
        if unknown := spec.keys() - {"selector", "attr"}:
            raise ScriptError(f'the field "{name}" takes "selector" and "attr", not "{min(unknown)}"')
        selector = optional_text(spec.get("selector"), f'the selector of "{name}"')
        fields.append((name, selector, optional_text(spec.get("attr"), f'the attr of "{name}"')))
    return fields
