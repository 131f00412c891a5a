"""Parses the JSON that users write: state files, documents, schemas, flags and request bodies.

It is the standard parser with stricter rules: a repeated key, `NaN`, an infinite number and very deep nesting
are refused too. Every refusal is an InputError with a line and a column. `as_json` holds Python values, such
as a config given to `DAGBuilder`, to the same rules. Ripper's own stored JSON goes through `ripper.values`.
"""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from ripper.errors import Fault, InputError, printable
from ripper.textfile import check_size, decode_text, place_in, read_text, shown_path

MAX_NESTING = 100

_TOKEN = re.compile(r'(?P<text>"(?:[^"\\]++|\\.)*+")(?P<key>\s*:)?|[{}\[\]]|[-+.\w]+')
_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep."
_SYNTAX_CURE = (
    "Look here and just before. JSON takes straight double quotes, writes a backslash as \\\\,"
    " and allows no comment or trailing comma."
)


def read_json(path: Path, name: str = "") -> Any:
    """The value in a file. `name` stands for the path in messages."""
    return parse_json(read_text(path, name), name or shown_path(path))


def parse_json(text: str | bytes, file: str = "") -> Any:
    """The value in `text`. Unlike `json.loads`, this refuses repeated keys and numbers that JSON lacks."""
    if isinstance(text, bytes):
        text = decode_text(text, file)
    check_size(text, file)
    text = text.lstrip("\ufeff")
    try:
        value = _DECODER.decode(text)
        if nests_too_deep(value):
            raise ValueError
    except json.JSONDecodeError as error:
        position, cause, cure = error.pos, _syntax_cause(error), _SYNTAX_CURE
    except (ValueError, RecursionError):
        position, cause, cure = _locate_refused(text)
    else:
        return value
    raise InputError(Fault(cause, cure, place_in(text, position), file))


def _syntax_cause(error: json.JSONDecodeError) -> str:
    """The parser's message as a sentence, with the character that it did not expect."""
    message = re.sub(" at$", " here", error.msg)  # it leaves room for a position to follow
    if message.startswith("Expecting"):
        found = error.doc[error.pos : error.pos + 1]
        message += f", but found {found!r}" if found else ", but the text ends"
    return f"not valid JSON: {message[0].lower()}{message[1:]}."


def nests_too_deep(value: Any, levels: int = MAX_NESTING) -> bool:
    """Goes level by level, so that neither depth nor a Python value that holds itself can overflow."""
    level = [value]
    for _ in range(levels + 1):
        containers = {id(each): each for each in level if isinstance(each, dict | list | tuple | Mapping)}
        if not containers:
            return False
        level = [
            inner
            for each in containers.values()
            for inner in (each if isinstance(each, list | tuple) else each.values())
        ]
    return True


def as_json(value: Any) -> Any:
    """A copy of a Python value made of plain JSON types. Raises InputError for what has no JSON form."""
    if nests_too_deep(value):
        raise InputError(Fault(_TOO_DEEP))
    return _json_copy(value, "")


def _json_copy(value: Any, place: str) -> Any:
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise InputError(Fault(f"the key {key!r} is not text.", "Put it in quotes.", place))
        return {key: _json_copy(each, f"{place}.{key}" if place else key) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_json_copy(each, f"{place}[{index}]") for index, each in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    what = repr(value) if isinstance(value, float) else f"a {type(value).__name__}"
    cure = "Use text, finite numbers, True, False, None, lists and dicts."
    raise InputError(Fault(f"{what} cannot be written as JSON.", cure, place))


def _object_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError
    return members


def _finite_float(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _refuse(text)


def _refuse(text: str) -> NoReturn:
    raise ValueError(text)


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object_without_repeats, parse_float=_finite_float, parse_constant=_refuse
)


def _locate_refused(text: str) -> tuple[int, str, str]:
    """The position, cause and cure of what the parser can read but Ripper refuses.

    The parser gives its hooks no position, so the text is scanned for it.
    """
    keys: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        if token["key"]:
            key = json.loads(token["text"])
            if key in keys[-1]:
                return token.start(), f"the key {printable(token['text'])} appears twice.", "Keep one."
            keys[-1].add(key)
        elif token[0] in "{[":
            keys.append(set())
            if len(keys) > MAX_NESTING:
                return token.start(), _TOO_DEEP, ""
        elif token[0] in "}]":
            keys.pop()
        elif not token["text"]:
            try:
                _DECODER.decode(token[0])
            except ValueError:
                return token.start(), f"{token[0][:20]} is not a number that JSON can hold.", "Write null."
    return 0, _TOO_DEEP, ""
