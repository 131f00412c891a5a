"""Mending a field whose values changed with the layout, by its label, its names and its look."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import StatisticsError, correlation, median
from typing import TYPE_CHECKING

from ripper.drift.landmarks import signature
from ripper.drift.pages import Pick, is_current
from ripper.drift.rows import Row
from ripper.drift.values import (
    DATES,
    TEXT,
    commonest,
    hashable,
    is_blank,
    magnitude,
    pattern_of,
    share_of,
)
from ripper.extract.text import visible_text
from ripper.heal.repair.cues import LABEL, LOOK, Cues
from ripper.heal.repair.field_history import Candidate, Cell, FieldHistory, RowPair, Verdict, elements_of
from ripper.heal.selectors.candidates import is_positional
from ripper.heal.selectors.fields import field_of

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_ROWS_SEARCHED = 6
_SELECTORS_TRIED = 60


@dataclass(frozen=True)
class _Lead:
    weight: int
    reason: str
    candidate: Candidate


class ByStructure:
    """`taken` are the elements that the record's other fields read."""

    def __init__(self, history: FieldHistory, taken: Collection[tuple[int, str | None]]) -> None:
        self._history, self._cues = history, Cues(history, taken)
        self.doubt: str | None = None

    def verdict(self) -> Verdict | None:
        leads = list(self._leads())
        top = max((lead.weight for lead in leads), default=0)
        best = sorted(
            (lead for lead in leads if lead.weight == top), key=lambda lead: -len(lead.candidate.filled)
        )
        if not best:
            return None
        marked = [lead for lead in best if any(map(is_current, lead.candidate.picks))]
        if len(marked) == 1 and len(marked[0].candidate.filled) == len(best[0].candidate.filled):
            best = marked
        rivals = [lead for lead in best[1:] if _disagree(best[0].candidate, lead.candidate)]
        if rivals:
            shown = [str(lead.candidate.options.get("css")) for lead in (best[0], rivals[0])]
            self.doubt = f"its values changed too, and {shown[0]} and {shown[1]} fit it equally"
            return None
        count = len(best[0].candidate.filled)
        evidence = f"its values changed too, but {best[0].reason} in {count} record{'s' * (count != 1)}"
        return Verdict(best[0].candidate.options, False, evidence)

    def _leads(self) -> Iterator[_Lead]:
        history = self._history
        covered: set[int] = set()
        searched = _ROWS_SEARCHED if history.fill > 0.9 else 4 * _ROWS_SEARCHED
        # A selector that steps round a former price can only be learned where there is one.
        for sample in (
            *islice(filter(self._has_decoy, history.samples[:60]), 2),
            *history.samples[:searched],
        ):
            for node, _ in history.texts.of(sample.now):
                pick = Pick(sample.now, node)
                reading = None if node.mem_id in covered else self._cues.reading(pick)
                if (
                    reading is None
                    or not self._cues.weight(pick)
                    or not (support := self._cues.support(pick))
                ):
                    continue
                found = sorted(history.options_for(sample.now, node, reading), key=lambda each: each[0])
                read = filter(None, (history.read(options) for _, options in found[:_SELECTORS_TRIED]))
                candidate = next((each for each in read if self._holds(each, support[0])), None)
                covered.add(node.mem_id)
                if candidate:
                    covered |= {
                        node.mem_id
                        for cell in candidate.filled
                        for node in self._all(cell.sample.now, candidate)
                    }
                    yield _Lead(*support, candidate)

    def _has_decoy(self, sample: RowPair) -> bool:
        history, old = self._history, self._history.old(sample)
        if not magnitude(old):
            return False
        if sample.now.node.css_first("del, s") is not None:
            return True
        found = history.texts.occurrences(sample.now, old, history.reading)
        return any(history.is_decoy(Pick(sample.now, each.node)) for each in found)

    def _all(self, row: Row, candidate: Candidate) -> list[LexborNode]:
        field = field_of(candidate.options)
        return row.matches(field)[: None if self._history.was.many else 1] if field else []

    def _holds(self, candidate: Candidate, weight: int) -> bool:
        """Whether what speaks for one element speaks for all that its selector finds."""
        history, filled = self._history, candidate.filled
        rate = len(filled) / len(candidate.cells)
        if (
            not filled
            or rate < history.fill * (0.85 if history.fill > 0.9 else 0.4)
            or rate > history.fill + 0.45
        ):
            return False
        values = [each for cell in filled for each in elements_of(cell.value)]
        if share_of(map(self._cues.fits, values)).rate < (0.8 if weight > LOOK else 1):
            return False
        if len(values) >= 4 and len(set(map(hashable, values))) == 1 < len(
            set(map(hashable, history.values))
        ):
            return False
        some = candidate.picks[:40]
        if not all(self._cues.weight(pick) >= weight for pick in some) or any(
            map(history.is_decoy, candidate.picks)
        ):
            return False
        if any(self._misses(cell) for cell in candidate.cells if is_blank(cell.value)):
            return False
        if weight == LABEL:
            return True
        if (
            is_positional(candidate.options.get("css", ""))
            and len({signature(pick.node) for pick in some}) > 3
        ):
            return False
        return not self._was_something_else(candidate) and self._has_like_sizes(candidate, weight)

    def _misses(self, cell: Cell) -> bool:
        """Whether a row in which the candidate finds nothing still shows its old value."""
        row, old = cell.sample.now, elements_of(self._history.old(cell.sample))
        found = (
            self._history.texts.occurrences(row, old[0], self._history.reading)
            if old and len(str(old[0])) > 2
            else []
        )
        return any(each.cost < 3 and self._cues.weight(Pick(row, each.node)) for each in found)

    def _was_something_else(self, candidate: Candidate) -> bool:
        """Whether the old rows had the same text too, in a place that was not the field's."""
        history, seen = self._history, []
        for cell in candidate.filled[:12]:
            if cell.sample.before and cell.value != history.old(cell.sample):
                value = elements_of(cell.value)[0]
                seen.append(
                    value not in elements_of(history.old(cell.sample))
                    and any(
                        each.cost < 3
                        for each in history.texts.occurrences(cell.sample.before, value, history.reading)
                    )
                )
        return bool(seen) and share_of(seen).rate >= 0.5

    def _has_like_sizes(self, candidate: Candidate, weight: int) -> bool:
        history = self._history
        old = [size for value in history.values if (size := magnitude(value))]
        new = [size for cell in candidate.filled if (size := magnitude(cell.value))]
        worded = commonest(map(pattern_of, history.values))[1].rate < 0.8 and TEXT in history.kinds
        if (
            not old
            or not new
            or worded
            or history.kinds <= {DATES, "URLs"}
            or len(old) < 0.8 * len(history.values)
        ):
            return weight > LOOK or not self._cues.had_a_twin()
        ratio = median(new) / median(old)
        if weight > LOOK:
            return 0.25 <= ratio <= 4
        pairs = [(magnitude(history.old(cell.sample)), magnitude(cell.value)) for cell in candidate.filled]
        in_step = _in_step([(one, other) for one, other in pairs if one and other])
        bare = pattern_of(visible_text(candidate.picks[0].node)) == "#"
        alike = not bare and min(old) <= median(new) <= max(old) and min(new) <= median(old) <= max(new)
        return not self._cues.had_a_twin() and 0.5 <= ratio <= 2 and (in_step or alike)


def _in_step(pairs: list[tuple[float, float]]) -> bool:
    try:
        return len(pairs) >= 5 and correlation(*zip(*pairs, strict=True)) >= 0.85
    except StatisticsError:
        return False


def _disagree(one: Candidate, other: Candidate) -> bool:
    return any(
        a.value != b.value and not is_blank(b.value) for a, b in zip(one.cells, other.cells, strict=True)
    )
