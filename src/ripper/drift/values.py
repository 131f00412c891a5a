"""What kind of thing a scraped value is, and whether two shares differ by more than chance.

These are the small measures that drift detection and repair compare values with.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

H = TypeVar("H", bound=Hashable)

_FIGURE = re.compile(r"\d+(?:(?:[.,'’]| (?=\d{3}\b))\d+)*")
_URL = re.compile(r"(?:https?://|/)\S*$")
_DATE = re.compile(
    r"\d{4}-\d\d-\d\d|\b\d\d?[./]\d\d?[./]\d{2,4}\b|\b\d\d?:\d\d\b|\bago\b|^(?:today|yesterday|just now)$"
    r"|\b\d\d?(?:\.|st|nd|rd|th)? [^\W\d]{3,10}\.?,? \d{4}\b"
    r"|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.? \d\d?\b"
    r"|\b\d\d? (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
    re.IGNORECASE,
)
_LETTER = re.compile(r"[^\W\d_]")
_NUMBERED_NAME = re.compile(r"(?![A-Z]{3} )[^\W\d_]{3}(?:[^\W\d_]|[ '’.-])* #?\d+$")  # but not "USD 12"
_AGE = re.compile(
    r"\d\d? ?(?:[smhdwy]|mo|(?:sec|min|minute|hr|hour|day|week)s?)$"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day$",
    re.IGNORECASE,
)
_SHORT = 40
_JSON_KINDS = {bool: "true or false", int: "numbers", float: "numbers", list: "lists", dict: "objects"}

AMOUNTS, DATES, TEXT = "figures", "dates", "text"


class Share(NamedTuple):
    """So many out of so many."""

    hits: int
    total: int

    @property
    def rate(self) -> float:
        return self.hits / self.total if self.total else 0.0

    @property
    def rest(self) -> Share:
        """The share of those that were not hits."""
        return Share(self.total - self.hits, self.total)

    def __str__(self) -> str:
        return f"{self.hits} of {self.total}"


def share_of(facts: Iterable[object]) -> Share:
    """The share of `facts` that are true."""
    truths = list(map(bool, facts))
    return Share(sum(truths), len(truths))


def chance_of_fall(before: Share, now: Share) -> float:
    """Fisher's exact test, one-sided: how often one population would give samples that fall this far."""
    hits, total = before.hits + now.hits, before.total + now.total
    whole = _log_choose(total, now.total)
    return sum(
        math.exp(_log_choose(hits, count) + _log_choose(total - hits, now.total - count) - whole)
        for count in range(max(0, hits - before.total), now.hits + 1)
    )


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def commonest(values: Iterable[H]) -> tuple[H | None, Share]:
    """The commonest value and its share, or None if there are no values."""
    counts = Counter(values)
    value, count = counts.most_common(1)[0] if counts else (None, 0)
    return value, Share(count, counts.total())


def is_blank(value: Any) -> bool:
    return value is None or value in ("", [], {})


def hashable(value: Any) -> Hashable:
    return repr(value) if isinstance(value, list | dict) else value


def kind_of(value: Any) -> str:
    """A value's JSON type or, for a string, what it reads as. In the plural, for messages."""
    if not isinstance(value, str):
        return _JSON_KINDS.get(type(value), "nothing")
    if _URL.match(value):
        return "URLs"
    if len(value) > _SHORT:
        return TEXT
    if _DATE.search(value):
        return DATES
    figures = len(_FIGURE.findall(value))
    if not figures or len(_LETTER.findall(value)) > 3 * figures or is_numbered_name(value):
        return TEXT
    return AMOUNTS if figures == 1 else "several figures"


def is_numbered_name(value: Any) -> bool:
    """Whether it is words and then a whole number, such as "Cup 2" or "Issue #12"."""
    return isinstance(value, str) and len(value) <= _SHORT and bool(_NUMBERED_NAME.match(value))


def may_be_time(value: Any) -> bool:
    """Whether it is a date, or what a list of recent items shows in place of one: "5m", "2h", "Monday"."""
    return kind_of(value) == DATES or (isinstance(value, str) and bool(_AGE.match(value)))


def pattern_of(value: Any) -> str | None:
    """A short string with # for each of its figures, such as "£#" or "# in stock"."""
    if not isinstance(value, str) or len(value) > _SHORT:
        return None
    pattern, figures = _FIGURE.subn("#", value)
    return re.sub(r"[-+−](?=\D?#)|(?<=[a-z]{2})s\b", "", pattern) if figures else None


def magnitude(value: Any) -> float | None:
    """Roughly the number that a value is or holds. Good for comparing sizes, not for records."""
    if type(value) in (int, float):
        return float(value) if abs(value) < 1e300 else None
    figures = _FIGURE.findall(value) if isinstance(value, str) and len(value) <= _SHORT else []
    if len(figures) != 1:
        return None
    whole, fraction = figures[0], ""
    if split := re.fullmatch(r"(.*)[.,](\d\d?|\d{4,})", whole):
        whole, fraction = split.groups()
    return float(re.sub(r"\D", "", whole) + "." + fraction)


def is_money(text: str) -> bool:
    """Whether a short text reads as one price."""
    return (
        len(text) < 30 and bool(re.search(r"[$£€¥₹]|\d[.,]\d\d(?!\d)", text)) and magnitude(text) is not None
    )
