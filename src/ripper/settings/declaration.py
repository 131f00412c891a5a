"""`setting()` declares a key of `state.json` as a dataclass field, and `declared` reads declarations back.

`model` is written with the first. The loader and the schema generator work from the second.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields, is_dataclass
from typing import Any, get_args

from ripper.settings.converters import Converter


@dataclass
class Declaration:
    """The arguments of one `setting()` call."""

    description: str
    convert: Converter | None
    convert_key: Converter | None
    secret: bool
    accepts: Any
    constraints: Mapping[str, Any]


def setting(
    default: Any,
    description: str,
    *,
    convert: Converter | None = None,
    convert_key: Converter | None = None,
    secret: bool = False,
    accepts: Any = None,
    **constraints: Any,
) -> Any:
    """A dataclass field that is a key of `state.json`, under its name in camel case.

    default: the value when the key is absent, or `dataclasses.MISSING` for a required key.
    description: what editors show for the key.
    convert: checks the JSON value and returns the field's value. A list is converted element by element.
    convert_key: does the same for the keys of an object, whose values then go through `convert` one by one.
    secret: environment variables in the value are redacted, and `repr` leaves the field out.
    accepts: the type that the file may hold, if it is not the field's own.
    constraints: JSON Schema keywords, such as `minimum=1`. Text must not be empty unless `minLength=0`.
    """
    metadata = {Declaration: Declaration(description, convert, convert_key, secret, accepts, constraints)}
    if isinstance(default, dict):
        return field(default_factory=default.copy, repr=not secret, metadata=metadata)
    return field(default=default, repr=not secret, metadata=metadata)


def declared(model: type) -> Iterator[tuple[str, Field[Any], Declaration]]:
    """The JSON key, the field and the declaration of each setting directly in `model`."""
    for each in fields(model):
        if Declaration in each.metadata:
            yield camel_case(each.name), each, each.metadata[Declaration]


def section_type(of: Field[Any]) -> type | None:
    """The dataclass of a setting that is an object of further settings, such as `crawler`."""
    candidates = (of.type, *get_args(of.type))
    return next((each for each in candidates if isinstance(each, type) and is_dataclass(each)), None)


def secret_paths(model: type) -> Iterator[tuple[str, ...]]:
    """The key path of each secret setting, such as `("wiki", "password")`."""
    for key, each, declaration in declared(model):
        if declaration.secret:
            yield (key,)
        elif section := section_type(each):
            yield from ((key, *path) for path in secret_paths(section))


def camel_case(name: str) -> str:
    """The JSON key of a field: `max_pages` is `maxPages`."""
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
