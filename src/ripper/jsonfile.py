"""Reads JSON as editors save it, and says where and why when it is not JSON."""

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
_WORD = re.compile(r"[^\W\d]\w*")
_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep."
_LITERALS = {"true": "true", "false": "false", "none": "null", "null": "null", "undefined": "null"}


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
        position, cause, cure = _diagnose(text, error)
    except (ValueError, RecursionError):
        position, cause, cure = _locate_refused(text)
    else:
        return value
    raise InputError(Fault(cause, cure, place_in(text, position), file))


def nests_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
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
    return _copy(value, "")


def _copy(value: Any, place: str) -> Any:
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise InputError(Fault(f"the key {key!r} is not text.", "Put it in quotes.", place))
        return {key: _copy(each, f"{place}.{key}" if place else key) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_copy(each, f"{place}[{index}]") for index, each in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    what = repr(value) if isinstance(value, float) else f"a {type(value).__name__}"
    cure = "Use text, finite numbers, True, False, None, lists and dicts."
    raise InputError(Fault(f"{what} cannot be written as JSON.", cure, place))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError
    return members


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _refuse(text)


def _refuse(text: str) -> NoReturn:
    raise ValueError(text)


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_finite, parse_constant=_refuse)


def _locate_refused(text: str) -> tuple[int, str, str]:
    """The decoder's hooks are not told where they are, so the text is scanned for what they refused."""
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


def _diagnose(text: str, error: json.JSONDecodeError) -> tuple[int, str, str]:
    at, message = error.pos, error.msg
    before, rest = text[:at].rstrip(), text[at:]
    if not text.strip():
        return 0, "there is no JSON here: it is empty.", "An empty object is written {}."
    if message.startswith("Invalid \\"):
        cure = 'Write it twice: "\\\\d+", "C:\\\\data". Paths can use / instead.'
        return at, "a backslash that starts no JSON escape.", cure
    if message.startswith("Invalid control") and rest[0] not in "\r\n":
        return at, "a tab or control character inside text.", "Write a tab as \\t."
    if message.startswith(("Unterminated", "Invalid control")):
        return at, "text is not closed on its line.", 'Close it with a straight ". A line break is \\n.'
    if "trailing comma" in message:
        before, rest = text[: at + 1], "}"
    if before.endswith(",") and rest.startswith(("}", "]")):
        return len(before) - 1, "a trailing comma, which JSON does not allow.", "Remove it."
    if not rest.strip():
        return (
            len(before),
            "the JSON ends too soon.",
            "A closing } or ] is missing, or the file is cut short.",
        )
    return at, *(_foreign_syntax(rest) or _misplaced(message, rest))


def _foreign_syntax(rest: str) -> tuple[str, str] | None:
    """The cause and cure for what other languages and word processors put where JSON should be."""
    if rest.startswith(("//", "/*", "#")):
        return "a comment, which JSON does not allow.", "Remove it."
    if rest.startswith("```"):
        return "a Markdown code fence.", "Remove the ``` lines around the JSON."
    if rest[0] in "'`":
        return "single quotes, which JSON does not allow.", 'Use double quotes: "text".'
    if rest[0] in "“”„‘’«»":
        return f"a typographic quote ({rest[0]}).", 'Use straight double quotes: "text".'
    if rest.startswith("<<<<<<<"):
        return "a merge conflict marker.", "Finish the merge."
    if not rest[0].isprintable():
        return f"an invisible character (U+{ord(rest[0]):04X}).", "Delete it, or type a plain space."
    word = _WORD.match(rest)
    if word and _LITERALS.get(word[0].lower(), word[0]) != word[0]:
        return f"{word[0]} is not JSON.", f"Write {_LITERALS[word[0].lower()]}."
    return None


def _misplaced(message: str, rest: str) -> tuple[str, str]:
    found = f'"{printable(rest.split()[0][:20])}"' if rest[0] != '"' else "text"
    if message == "Extra data":
        return "more follows the end of the JSON.", "Check the brackets before this point."
    if "','" in message:
        return f"expected a comma or a closing bracket, but found {found}.", "Is a comma missing before it?"
    if "':'" in message:
        return f"expected a colon after the key, but found {found}.", ""
    what = "a key" if "property name" in message else "a value"
    return f"expected {what}, but found {found}.", "Keys and text go in double quotes."
