"""Encodes the values that nodes produce as JSON, for records, the journal and messages.

`encode` is orjson, extended to what scraped data and plugins produce. JSON that users write is parsed by
`ripper.jsonfile` instead. `LongList` is here so that the engine can recognise input lists without importing
the package that reads them.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import asdict, is_dataclass
from decimal import Decimal
from pathlib import PurePath
from typing import Any, TypeVar

import orjson

_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 19  # the fewest digits that may not fit in 64 bits
_DEEPEST_PIECE = 200  # orjson writes 254 levels, so a deeper value is written in pieces

T = TypeVar("T")

# Legal in a JSON string, but many line readers split at them.
_LINE_BREAKS = tuple((char.encode(), b"\\u%04x" % ord(char)) for char in "\x85\u2028\u2029")


class LongList(Sequence[T]):
    """A read-only sequence that may live on disk. It is shared between items, never copied."""

    def known_length(self) -> int | None:
        """The length, or an estimate of it, if that is cheap to give."""
        return len(self)


def encode(value: Any, option: int = 0, *, lenient: bool = False) -> bytes:
    """`value` as one line of JSON, unless `option` indents it.

    What has no JSON form raises TypeError or, if `lenient`, is written as its repr.
    """
    option |= orjson.OPT_NON_STR_KEYS
    default = _json_form_or_repr if lenient else _json_form
    try:
        text = orjson.dumps(value, default, option)
    except TypeError as error:
        try:
            text = _dump_anyhow(value, default, option)
        except (TypeError, RecursionError):
            if not lenient:
                raise TypeError(str(error)) from None
            text = orjson.dumps(ascii(value))
    if not text.isascii():
        for raw, escaped in _LINE_BREAKS:
            text = text.replace(raw, escaped)
    return text


def decode(text: bytes | str) -> Any:
    """The inverse of `encode`. orjson is several times quicker, but it rounds integers beyond 64 bits."""
    if isinstance(text, bytes) and _LONG_NUMBER not in text.translate(_DIGITS_AS_ZERO):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass  # the standard parser takes more, such as half a surrogate pair
    return json.loads(text)


def _json_form(value: Any) -> Any:
    """orjson's `default` hook: a stand-in for a type that it does not know."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value, key=repr)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray | memoryview):
        return list(value)
    if isinstance(value, Decimal):
        return orjson.Fragment(str(value)) if math.isfinite(value) else None
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError


def _json_form_or_repr(value: Any) -> Any:
    try:
        return _json_form(value)
    except TypeError:
        return repr(value)


def _dump_anyhow(value: Any, default: Callable[[Any], Any], option: int) -> bytes:
    """Write what scraped JSON can hold and orjson refuses: huge integers, lone surrogates, deep nesting."""

    def safe(value: Any, depth: int) -> Any:
        if isinstance(value, str):
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if isinstance(value, int) and not -(2**63) <= value < 2**64:
            return orjson.Fragment(str(value))
        if depth == _DEEPEST_PIECE and isinstance(value, Mapping | list | tuple):
            return orjson.Fragment(_dump_anyhow(value, default, option & ~orjson.OPT_APPEND_NEWLINE))
        if isinstance(value, Mapping):
            return {safe(key, 0): safe(each, depth + 1) for key, each in value.items()}
        if is_dataclass(value) and not isinstance(value, type):
            return safe(asdict(value), depth)
        if isinstance(value, Set):
            return safe(_json_form(value), depth)
        if isinstance(value, list | tuple):
            return [safe(each, depth + 1) for each in value]
        return value

    return orjson.dumps(safe(value, 0), default, option)
