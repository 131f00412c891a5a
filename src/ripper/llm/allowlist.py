"""What a model may write in an extraction config. Anything that is not listed here is refused.

Each function yields faults in words, which go back to the model. The rules keep an answer from reading a
run's state, from making up values, and from hanging the process (see also `time_limit`).
Whether the config is valid at all is left to the extraction compiler.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ripper.errors import InputError
from ripper.extract.jsonquery import JsonQuery
from ripper.schemacheck import shown

# No XPath: it can make up a value, and CSS with :contains() reaches as far.
LOCATING = ("css", "jsonld", "schema", "jmespath")
READING = (*LOCATING, "attr", "regex")
_FIELD_KEYS = (*READING, "as", "all", "required", "from", "each", "fields")

_NAME = re.compile(r"\w[\w -]{0,63}")
_LONGEST = 300
_MOST_FIELDS = 60
_DEEPEST = 3
# The kinds of node in a JMESPath syntax tree that only select data, and so cannot make up a value.
_PATH_SYNTAX = frozenset(
    {"field", "subexpression", "index", "index_expression", "slice", "identity", "current", "flatten", "pipe"}
    | {"projection", "value_projection", "filter_projection"}
)
_FILTER_SYNTAX = _PATH_SYNTAX | {"comparator", "literal", "and_expression", "or_expression", "not_expression"}


def unknown_keys(given: Mapping[str, Any], allowed: Collection[str], place: str) -> Iterator[str]:
    """A fault for each key that is not allowed. `place` names the object in the message."""
    for key in given:
        if key not in allowed:
            yield f"{place}: {shown(key)} is not allowed. The keys are: {', '.join(allowed)}."


def record_faults(config: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """The faults in the `each` and `fields` of a config, or of the nested field at the path `prefix`."""
    if "each" in config:
        yield from leaf_faults(config["each"], LOCATING, f'"{prefix}each"')
    fields = config.get("fields")
    if not isinstance(fields, Mapping) or not 0 < len(fields) <= _MOST_FIELDS or prefix.count(".") > _DEEPEST:
        yield f'"{prefix}fields" must be an object of 1 to {_MOST_FIELDS} fields, at most {_DEEPEST} deep.'
        return
    for name, field in fields.items():
        if not _NAME.fullmatch(name):
            yield f"{shown(name)} cannot name a field: use letters, digits and _."
        yield from leaf_faults(field, _FIELD_KEYS, f'field "{prefix}{name}"')
        if isinstance(field, Mapping) and field.keys() & {"each", "fields"}:
            yield from record_faults(field, f"{prefix}{name}.")


def leaf_faults(leaf: Any, allowed: Collection[str], place: str) -> Iterator[str]:
    """The faults in one selector, written as a string or as an object with the `allowed` keys."""
    if isinstance(leaf, str):
        if len(leaf) > _LONGEST:
            yield f"{place}: it is longer than {_LONGEST} characters."
        return
    if not isinstance(leaf, Mapping):
        yield f"{place}: it must be a selector or an object."
        return
    yield from unknown_keys(leaf, allowed, place)
    if leaf.get("from", "page.url") != "page.url":
        yield f'{place}: "from" can only be "page.url".'
    for key in READING:
        value = leaf.get(key)
        if isinstance(value, str) and (fault := _fault_in(key, value)):
            yield f'{place}: "{key}" {fault}.'


def _fault_in(key: str, source: str) -> str | None:
    if len(source) > _LONGEST:
        return f"is longer than {_LONGEST} characters"
    try:
        if key == "jmespath" and not _is_path(JsonQuery.compile(source).syntax, _PATH_SYNTAX):
            return "must be a plain path, with no function, literal or fallback"
    except (RecursionError, InputError):
        return "is not valid"
    return None


def _is_path(syntax: Any, allowed: frozenset[str]) -> bool:
    """Whether a JMESPath only selects data. The test of a filter, its third child, may also compare."""
    children = [each for each in syntax["children"] if isinstance(each, dict)]
    is_filter = syntax["type"] == "filter_projection"
    return syntax["type"] in allowed and all(
        _is_path(child, _FILTER_SYNTAX if is_filter and at == 2 else allowed)
        for at, child in enumerate(children)
    )


def spelled_out(field: Any, each: Any) -> Any:
    """`field` as {"jmespath": ...} if it is a bare string in rows that `each` takes from JSON.

    Such a string is run as JMESPath, so it must be checked as that and not as CSS.
    """
    if not isinstance(field, str) or not isinstance(each, Mapping):
        return field
    return {"jmespath": field} if each.keys() & {"jmespath", "jsonld", "schema", "from"} else field


def with_paths_spelled_out(config: Mapping[str, Any], within: Any = None) -> dict[str, Any]:
    """`config` with `spelled_out` applied at every level. `within` is the selector of the enclosing rows."""
    written = dict(config)
    if "each" in written:
        written["each"] = within = spelled_out(written["each"], within)
    elif written.keys() & {*LOCATING, "from"}:
        within = written
    if isinstance(fields := written.get("fields"), Mapping):
        written["fields"] = {
            name: with_paths_spelled_out(field, within)
            if isinstance(field, Mapping)
            else spelled_out(field, within)
            for name, field in fields.items()
        }
    return written
