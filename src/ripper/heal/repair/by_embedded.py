"""Repairs a field of a whole page by reading it from the page's embedded data, which outlasts redesigns.

A property is the field's if it gives the old values again and either has the field's name or gives values too
long to agree by chance. Where the values have changed, a property of that name still counts if it had the
field's values in the old pages, and the new pages show what it says now.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ripper.drift.picks import Pick
from ripper.drift.values import Share, is_blank
from ripper.heal.repair.field_history import Candidate, Cell, FieldHistory, FieldVerdict, elements_of
from ripper.heal.selectors.embedded import Property, properties_for
from ripper.heal.selectors.fields import field_of
from ripper.heal.selectors.likeness import SAME_TEXT, is_reworded, likeness, overlap
from ripper.heal.selectors.value_search import is_same

_LEAST_AGREEMENT = 0.7  # the share of the old values that a property must give
_LONG_TEXT = 40  # characters; such a text is no coincidence, and is the same text after a small edit


class EmbeddedFinder:
    """Finds the property that a field's values are in."""

    def __init__(self, history: FieldHistory) -> None:
        self._history = history
        self._candidates = list(self._read_all())

    def verdict(self) -> FieldVerdict | None:
        """The property that gives the old values again."""
        history = self._history
        for each, candidate in self._candidates:
            agreed = [
                cell for cell in candidate.filled if is_much_the_same(history.old(cell.pair), cell.value)
            ]
            share = Share(len(agreed), len(history.known))
            is_telling = all(len(str(cell.value)) >= _LONG_TEXT for cell in agreed)
            if share.rate >= _LEAST_AGREEMENT and (each.is_called(history.name) or is_telling):
                evidence = f"the page's embedded data has the old value in {share} records"
                return FieldVerdict(candidate.options, len(agreed) > 1, evidence)
        return None

    def changed_verdict(self) -> FieldVerdict | None:
        """The property that had the old values in the old pages, and has others now."""
        history = self._history
        for each, candidate in self._candidates:
            field = field_of(candidate.options)
            if field is None or history.was.many or not each.is_called(history.name):
                continue
            had = sum(
                is_same(old.value(field), history.old(pair)) for pair in history.known if (old := pair.before)
            )
            if had >= _LEAST_AGREEMENT * len(history.known) and all(
                map(self._is_shown, candidate.filled[:8])
            ):
                evidence = "its values changed too, but so did the embedded data that had the old ones"
                return FieldVerdict(candidate.options, False, evidence)
        return None

    def reworded_verdict(self) -> FieldVerdict | None:
        """The property of the field's name whose texts are the old ones reworded, as "Ann Lee" is "Ann"."""
        history = self._history
        for each, candidate in self._candidates:
            alike = [cell for cell in candidate.filled if is_reworded(history.old(cell.pair), cell.value)]
            is_usual = len(alike) >= _LEAST_AGREEMENT * len(history.known)
            if is_usual and each.is_called(history.name) and all(map(self._is_shown, alike[:8])):
                return FieldVerdict(
                    candidate.options, False, "the page's embedded data has nearly the old value"
                )
        return None

    def _read_all(self) -> Iterator[tuple[Property, Candidate]]:
        """Each property that is filled about as often as the field was, with what it reads."""
        history = self._history
        if not history.known or history.known[0].now.scope is not None:
            return
        reading = {key: value for key, value in history.reading.items() if key == "as"}
        found = (each for pair in history.known[:2] for each in properties_for(history.name, pair.now))
        for each in dict.fromkeys(found):
            candidate = history.read(
                {**each.options, **reading, **({"all": True} if history.was.many else {})}
            )
            if candidate and sum(
                not is_blank(history.old(cell.pair)) for cell in candidate.filled
            ) >= 0.9 * len(history.known):
                yield each, candidate

    def _is_shown(self, cell: Cell) -> bool:
        history, row = self._history, cell.pair.now
        found = history.texts.occurrences(row, cell.value, history.reading)
        picks = (
            Pick(row, each.node) for each in found if "attr" not in each.reading and each.node.tag != "meta"
        )
        return any(not history.is_former(pick) and not history.is_elsewhere(pick) for pick in picks)


def is_much_the_same(old: Any, new: Any) -> bool:
    """Whether `new` is the value `old`, or a list or long text that has been edited a little."""
    if isinstance(old, list) and not is_same(old, new):
        is_telling = len(old) > 2 or len(str(old)) >= 2 * _LONG_TEXT
        return is_telling and overlap(elements_of(old), elements_of(new)).is_same_list
    is_long = isinstance(old, str) and len(old) >= _LONG_TEXT and " " in old
    return is_same(old, new) or (is_long and likeness(old, new) >= SAME_TEXT)
