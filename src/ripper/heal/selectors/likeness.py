"""How alike two texts or two lists are, when an edit or a redesign has changed them a little.

Texts are compared by their runs of three letters or digits. That ignores marks, case and spacing, and works
for scripts that have no spaces.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

SAME_ITEM = 0.6  # the likeness from which two items of a list are one item, reworded
SAME_TEXT = 0.85  # the same for a text that stands alone, and so has no other items to vouch for it


def letters(text: str) -> str:
    """A text's letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


@lru_cache(maxsize=8192)
def _trigrams(text: str) -> frozenset[str]:
    plain = letters(text)
    return frozenset(plain[at : at + 3] for at in range(max(1, len(plain) - 2))) if plain else frozenset()


def likeness(one: Any, other: Any) -> float:
    """From 0 to 1. Values other than texts are either equal or unlike."""
    if one == other or not (isinstance(one, str) and isinstance(other, str)):
        return float(one == other)
    if len(one) > 3 * len(other) + 10 or len(other) > 3 * len(one) + 10:
        return 0.0
    first, second = _trigrams(one), _trigrams(other)
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def is_reworded(old: Any, new: Any) -> bool:
    """Whether two texts of words are much alike, or one has all the words of the other and a few more."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return False
    fewer, more = sorted((set(re.findall(r"[^\W\d]{2,}", each.casefold())) for each in (old, new)), key=len)
    return bool(fewer) and (
        (fewer <= more and len(more) <= 3 * len(fewer)) or likeness(old, new) >= SAME_ITEM
    )


class Overlap(NamedTuple):
    """How a new list compares with an old one."""

    kept: float  # the share of the old items that are in the new list
    known: float  # the share of the new items that were in the old list
    closeness: float  # from 0 to 1; 1 only if the lists have the same items, word for word

    @property
    def is_same_list(self) -> bool:
        return self.kept >= 0.7 and self.known >= 0.6


def overlap(old: Sequence[Any], new: Sequence[Any]) -> Overlap:
    """Compares two lists. An old item vouches for one new item only, so a list read twice does not pass."""
    if not old or not new or len(new) > 3 * len(old) + 3:
        return Overlap(0, 0, 0)
    table = [[likeness(one, other) for other in new] for one in old]
    best = [score for row in table if (score := max(row)) >= SAME_ITEM]
    known = min(len(best), sum(max(column) >= SAME_ITEM for column in zip(*table, strict=True))) / len(new)
    return Overlap(len(best) / len(old), known, known * sum(best) / len(old))
