"""Parses the examples of `ripper learn`, and finds the elements that show each one.

What a person types may stand for several things: a number, a date, a URL, a text in other letter case, or the
start of a long text. `occurrences_of` searches for each interpretation, and ranks what it finds by how likely
it is that the user meant that place. `derivation` then chooses among them.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ripper.drift.landmarks import FORMER, ancestors, is_aside
from ripper.drift.rows import Row
from ripper.errors import Fault, InputError
from ripper.extract.document import absolute_url
from ripper.extract.locales import ConversionError
from ripper.extract.numbers import parse_number
from ripper.extract.text import fold
from ripper.heal.selectors.fields import Options
from ripper.heal.selectors.value_search import Occurrence, TextIndex

_LONGEST_NUMBER = 9  # a longer run of digits is a code, such as an ISBN
_COST_RANGE = 3.5  # occurrences that cost this much more than the best one are dropped
_UNLIKELY_PLACE_COST = 3.4  # just inside that range, so that such a place stays as a last resort
_SHORTEST_PREFIX = 20  # characters, for an example that is only the start of a text
_ASCII_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")


@dataclass(frozen=True)
class FieldExample:
    """A field and its example values. Several values are either from several rows, or one row's list."""

    name: str
    values: tuple[str, ...]


def parse_examples(arguments: Sequence[str]) -> list[FieldExample]:
    """Groups `NAME=VALUE` arguments by name. Raises InputError."""
    values: dict[str, list[str]] = {}
    cure = 'Write it as --example name="Blue kettle".'
    for argument in arguments:
        name, _, value = argument.partition("=")
        if not name.strip() or not fold(value):
            raise InputError(Fault(f'"{argument}" is not NAME=VALUE.', cure, "--example"))
        values.setdefault(name.strip(), []).append(fold(value))
    if not values:
        raise InputError(Fault("at least one is needed.", cure, "--example"))
    return [FieldExample(name, tuple(each)) for name, each in values.items()]


def occurrences_of(typed: str, page: Row, texts: TextIndex) -> list[Occurrence]:
    """The elements that show an example, likeliest first."""
    found: dict[tuple[int, str | None], Occurrence] = {}
    for value, reading, extra in _interpretations(typed, page, texts):
        for each in texts.occurrences(page, value, reading):
            cost = each.cost + extra + _location_cost(page, each)
            found.setdefault(
                (each.node.mem_id, each.reading.get("attr")), Occurrence(each.node, each.reading, cost)
            )
    best = min((each.cost for each in found.values()), default=0)
    return sorted(
        (each for each in found.values() if each.cost < best + _COST_RANGE), key=lambda each: each.cost
    )


def _location_cost(page: Row, occurrence: Occurrence) -> float:
    """The cost of being in a menu or footer, hidden, inside a paragraph of prose, or struck out."""
    node, qualifiers = occurrence.node, page.parsed.qualifiers(occurrence.node)
    around = list(ancestors(node))
    in_prose = any(each.tag == "p" and len(each.text()) > len(node.text()) + 80 for each in around[:3])
    unseen = "hidden" in qualifiers or any(each.tag == "head" for each in around)
    is_former = FORMER in qualifiers
    return _UNLIKELY_PLACE_COST * is_aside(node) + 2 * unseen + _UNLIKELY_PLACE_COST * in_prose + is_former


def _interpretations(typed: str, page: Row, texts: TextIndex) -> Iterator[tuple[Any, Options, float]]:
    """What `typed` may stand for: each a value, the reading that would give it, and a cost."""
    if (number := _number(typed)) is not None:
        yield number, {"as": "number"}, 0
        # "1,299" on a page that names no language has two readings, and the example says which is meant.
        yield from ((number, {"as": "number", "locale": locale}, 0.1) for locale in ("en", "de"))
    if re.fullmatch(r"\d{4}-\d\d-\d\d", typed):
        yield typed, {"as": "date"}, 0
        yield from ((typed, {"as": "date", "locale": locale}, 0.1) for locale in ("en-GB", "en-US"))
    yield typed, {}, 0.2
    if " " not in typed and re.search(r"[/.?]\w", typed):
        url = absolute_url(page.parsed.document.base, typed)
        yield from ((url, {"attr": attr}, 0) for attr in ("href", "src"))
    # Style sheets change the case of letters, and keyboards have no curly quotes.
    plain = _plain(typed)
    yield from (
        (text, {}, 0.5)
        for text in {text for _, text in texts.of(page) if text != typed and _plain(text) == plain}
    )
    if len(typed) >= _SHORTEST_PREFIX and all(_plain(text) != plain for _, text in texts.of(page)):
        start = plain.rstrip(".…")
        longer = [
            text for _, text in texts.of(page) if _plain(text).startswith(start) and len(text) > len(typed)
        ]
        yield from ((text, {}, 2) for text in sorted(longer, key=len)[:1])


def _plain(text: str) -> str:
    return text.translate(_ASCII_PUNCTUATION).casefold()


def _number(typed: str) -> int | float | None:
    """The number that `typed` is, unless it looks like a code: with a leading zero, or very long."""
    if (
        not re.fullmatch(r"-?\d[\d.,]*", typed)
        or re.match(r"0\d", typed)
        or (typed.isdigit() and len(typed) > _LONGEST_NUMBER)
    ):
        return None
    try:
        return parse_number(typed, "en")
    except ConversionError:
        return None


def not_found(name: str, typed: str, page: Row, texts: TextIndex) -> Fault:
    """The fault for an example that is not on the page, with the most useful hint."""
    shown = {text for _, text in texts.of(page) if 0 < len(text) < 3 * len(typed) + 10}
    near = difflib.get_close_matches(typed, shown, n=1, cutoff=0.6)
    if near:
        cure = f'Did you mean "{near[0]}"?'
    elif typed in (page.parsed.page.html or ""):
        cure = (
            "It is in the page's source, but only in a script or inside a longer text: give the whole value."
        )
    else:
        cure = "Copy it as the page shows it. If a script fills it in, the page needs browser:fetch."
    return Fault(f'"{typed}" is not on the page.', cure, f'example "{name}"')
