"""Parses one block of JSON-LD, for `jsonld`, and mends what sites' templates get wrong in it."""

from __future__ import annotations

import html
import json
import re
from contextlib import suppress
from html.entities import html5
from typing import Any

from ripper.extract.literals import Budget, leading_values, without_computed

_WRAPPING = re.compile(r"\A(?:[\s\ufeff]++|<!--|<!\[CDATA\[|//[^\n]*+|/\*.*?\*/)++", re.DOTALL)
# The semicolon is required, so that "?a=1&copy=2" in a URL stays as it is.
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z][a-zA-Z\d]{1,31});")
_TAG = re.compile(r"</?[a-zA-Z][a-zA-Z\d]*(?:\s[^<>]*)?/?>")
_ESCAPED_START = re.compile(r"[\[{\s]+&(?:amp;)?(?:quot|#0*34|#x22);")
# A string ends at the first quote that has what may follow a string after it. Other quotes are its own.
_AFTER_A_STRING = r"""\s*+(?:[}\]]|:\s*+["{\[\dtfn-]|,\s*+["{}\[\]]|\Z)|[ \t\r]*+\n\s*+["]"""
_LOOSE_STRING = re.compile(rf'"((?:[^"\\]++|\\.|"(?!{_AFTER_A_STRING}))*+)(?:"|\\?\Z)', re.DOTALL)
# What mending a block costs, in the units of `Budget`.
_TOKENS_FOR_A_BLOCK = 20
_CHARACTERS_IN_A_TOKEN = 2


def values_in(block: str, budget: Budget, *, in_html: bool) -> list[Any]:
    """Return the values in a block. Raises ValueError or RecursionError if it cannot be read.

    With `in_html`, entities in its strings are decoded: templates escape them as they do all other text.
    """
    values = _parse(block, budget)
    budget.spend(block.count("&") // 2)
    if len(values) == 1 and isinstance(values[0], str):
        values = _parse(values[0], budget)  # it was encoded twice
    return [_decoded(each) for each in values] if in_html and ("&" in block or "\\u0026" in block) else values


def _parse(block: str, budget: Budget) -> list[Any]:
    with suppress(ValueError):
        return [json.loads(block, strict=False)]
    budget.spend(_TOKENS_FOR_A_BLOCK + len(block) // _CHARACTERS_IN_A_TOKEN)
    if not (text := _WRAPPING.sub("", block)):
        return []
    for _ in ("&quot;", "&amp;quot;"):
        if _ESCAPED_START.match(text):
            text = _unescape(text)
    partial: list[Any] | None = None  # a reading in which some values are lost
    for reading in (text, _LOOSE_STRING.sub(_with_quotes_escaped, text)):
        with suppress(ValueError):
            values = leading_values(reading, budget)
            if (known := without_computed(values)) == values:
                return values
            partial = partial or known
    if partial is None:
        raise ValueError("it is not JSON")
    return partial


def _with_quotes_escaped(string: re.Match[str]) -> str:
    inside = re.sub(r'(\\.)|"', lambda match: match[1] or '\\"', string[1])
    return f'"{inside}"'


def _decoded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _decoded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_decoded(each) for each in value]
    if isinstance(value, str) and "&" in value:
        for _ in ("&amp;", "&amp;amp;"):
            if not _TAG.search(value):  # HTML keeps its entities, or "&lt;" would become markup
                value = _unescape(value)
    return value


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda e: html.unescape(e[0]) if e[0][1] == "#" else html5.get(e[0][1:], e[0]), text)
