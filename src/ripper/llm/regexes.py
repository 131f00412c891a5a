"""Decides whether a model's regex could take more than quadratic time in Python's backtracking matcher.

Matching gets slow when a text can be divided among repeats in many ways. The check walks the parsed pattern
from left to right and keeps the *open* repeats: those that could still give characters back to a later term.
Each is represented by the set of characters that it takes, out of a small alphabet of ASCII, the pattern's
own characters and one of each Unicode class. A pattern is refused if:

- a repeat can take a character that an open repeat takes too, as in `\\w+\\d+x`;
- a repeat's body can match in more than one way, as in `(a+)+` or `(a|ab)*`;
- its alternatives and optional parts multiply to more than `_MOST_CHOICES` ways;
- it has a back-reference or look-around, which the walk does not model.
"""

from __future__ import annotations

import importlib
import re
from collections.abc import Sequence
from typing import Any

Chars = frozenset[int]
Terms = Sequence[tuple[Any, Any]]

_MOST_CHOICES = 64
_CATEGORIES = {
    "DIGIT": r"\d",
    "NOT_DIGIT": r"\D",
    "SPACE": r"\s",
    "NOT_SPACE": r"\S",
    "WORD": r"\w",
    "NOT_WORD": r"\W",
}
_SINGLE = ("LITERAL", "NOT_LITERAL", "ANY", "IN")


class _MayHang(Exception):
    """Ends the walk at the first construct that is refused."""


def may_hang(source: str) -> bool:
    """Whether matching could be very slow. It errs towards yes. Raises re.error for an invalid regex."""
    # The parser is not public, but a second one could read a pattern differently from the matcher.
    terms = importlib.import_module("re._parser").parse(source)
    try:
        _RepeatTracker(source).through(list(terms), [], is_last=True)
    except _MayHang:
        return True
    return False


class _RepeatTracker:
    """Walks a parsed pattern, and raises `_MayHang` where it breaks a rule."""

    def __init__(self, source: str) -> None:
        self._alphabet = {*range(128), *map(ord, source + "é٣\u00a0\u2003€")}
        self._choices = 1

    def through(self, terms: Terms, open_repeats: list[Chars], *, is_last: bool) -> list[Chars]:
        """The repeats that are open after `terms`. `is_last` says that nothing follows them."""
        for at, (kind, value) in enumerate(terms):
            open_repeats = self._past(str(kind), value, open_repeats, is_last and at == len(terms) - 1)
        return open_repeats

    def _past(self, kind: str, value: Any, before: list[Chars], is_last: bool) -> list[Chars]:
        """The repeats that are open after one term."""
        if kind in _SINGLE:
            chars = self._chars(kind, value)
            return [each for each in before if each & chars]
        if kind == "AT":
            return before
        if kind == "SUBPATTERN":
            return self.through(value[3], before, is_last=is_last)
        if kind == "BRANCH":
            self._choose(len(value[1]))
            return [each for way in value[1] for each in self.through(way, before, is_last=is_last)]
        if kind not in ("MAX_REPEAT", "MIN_REPEAT"):
            raise _MayHang  # back-references and look-arounds
        least, most, body = value
        if most == 1:
            self._choose(2)
            return [*before, *self.through(body, before, is_last=is_last)]
        steps = self._fixed(body)
        overlapping = [each for each in before if each & steps[0]]
        if least == most:
            return overlapping if least else before
        # Nothing can fail after the last term, so a repeat there is never tried twice.
        if overlapping and not (is_last and least <= 1):
            raise _MayHang
        return [*(overlapping if least else before), frozenset().union(*steps)]

    def _fixed(self, terms: Terms) -> list[Chars]:
        """The characters of each term in a repeat's body, which must match in only one way."""
        steps: list[Chars] = []
        for kind, value in terms:
            if str(kind) in _SINGLE:
                steps.append(self._chars(str(kind), value))
            elif str(kind) == "SUBPATTERN":
                steps += self._fixed(value[3])
            elif str(kind) == "MAX_REPEAT" and 0 < value[0] == value[1]:
                steps += self._fixed(value[2])
            else:
                raise _MayHang
        if not steps:
            raise _MayHang
        return steps

    def _choose(self, ways: int) -> None:
        self._choices *= ways
        if self._choices > _MOST_CHOICES:
            raise _MayHang

    def _chars(self, kind: str, value: Any) -> Chars:
        """The characters that a one-character term matches, in lower case whatever the flags."""
        if kind == "IN":
            parts = [(str(part), each) for part, each in value]
            inside = frozenset().union(*(self._members(*part) for part in parts if part[0] != "NEGATE"))
            found = frozenset(self._alphabet - inside) if parts[0][0] == "NEGATE" else inside
        else:
            found = self._members(kind, value) if kind == "LITERAL" else frozenset(self._alphabet)
            found -= {value} if kind == "NOT_LITERAL" else set()
        return frozenset(ord(chr(each).lower()[0]) for each in found)

    def _members(self, kind: str, value: Any) -> Chars:
        if kind == "CATEGORY":
            pattern = _CATEGORIES[str(value).removeprefix("CATEGORY_")]
            return frozenset(each for each in self._alphabet if re.match(pattern, chr(each)))
        low, high = (value, value) if kind == "LITERAL" else value
        if not {low, high} <= self._alphabet:
            raise _MayHang  # written as an escape, so nothing in the alphabet stands for it
        return frozenset(each for each in self._alphabet if low <= each <= high)
