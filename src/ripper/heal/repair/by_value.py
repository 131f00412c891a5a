"""Mending a field by finding its old values in the new pages."""

from __future__ import annotations

from collections.abc import Iterator

from ripper.drift.landmarks import (
    FORMER,
    ancestors,
    is_aside,
    is_former,
    shares_a_class,
    words_in,
)
from ripper.drift.pages import CURRENT, Pick, is_current
from ripper.drift.rows import Row
from ripper.drift.values import (
    Share,
    commonest,
    hashable,
    is_blank,
    is_money,
    kind_of,
    magnitude,
    pattern_of,
)
from ripper.extract.text import visible_text
from ripper.heal.repair.field_history import Candidate, Cell, FieldHistory, RowPair, Verdict, elements_of
from ripper.heal.selectors.candidates import is_positional
from ripper.heal.selectors.fields import Options, read_at
from ripper.heal.selectors.simple import own_words
from ripper.heal.selectors.value_search import Occurrence, is_cut_short, is_same

_LEARNED_FROM = 2
_OCCURRENCES_TRIED = 8
_CANDIDATES_TRIED = 400
PRICE_WORDS = CURRENT | {"price", "only", "regular"}


class ByValue:
    def __init__(self, history: FieldHistory) -> None:
        self._history = history
        self._known = [sample for sample in history.samples if not is_blank(history.old(sample))]
        self._occurrences: dict[RowPair, list[Occurrence]] = {}
        self.doubt: str | None = None  # why the old values, though they are there, were not trusted

    def verdict(self) -> Verdict | None:
        seeds = self._seeds()
        for options in self._candidates(seeds)[:_CANDIDATES_TRIED]:
            candidate = self._history.read(options)
            agreed = self.agreement(candidate) if candidate else None
            is_checked = len(self._known) == len(seeds) or any(
                cell.sample not in seeds for cell in agreed or ()
            )
            if candidate and agreed and is_checked:
                return self._verdict(candidate, agreed, seeds)
        return None

    def occurrences(self, sample: RowPair) -> list[Occurrence]:
        """Where the sample's old value is now, other than as a former one."""
        if sample not in self._occurrences:
            history, row = self._history, sample.now
            found = history.texts.occurrences(row, elements_of(history.old(sample))[0], history.reading)
            self._occurrences[sample] = [each for each in found if not self._is_former(sample, each)]
            if found and not self._occurrences[sample]:
                self.doubt = "its old values are now shown as former ones"
        return self._occurrences[sample]

    def _is_former(self, sample: RowPair, occurrence: Occurrence) -> bool:
        attr = occurrence.reading.get("attr", "")
        by_attribute = attr != self._history.reading.get("attr") and is_former(words_in(attr))
        return by_attribute or self._history.is_decoy(Pick(sample.now, occurrence.node))

    def _seeds(self) -> list[RowPair]:
        telling = sorted(self._known, key=lambda sample: -min(len(elements_of(self._history.old(sample))), 2))
        found = (sample for sample in telling[:16] if self.occurrences(sample))
        # One is always left to check on.
        return [
            sample
            for _, sample in zip(range(min(_LEARNED_FROM, max(1, len(telling) - 1))), found, strict=False)
        ]

    def _candidates(self, seeds: list[RowPair]) -> list[Options]:
        costed: list[tuple[float, Options]] = []
        for sample in seeds:
            ranked = sorted(
                ((self._cost(sample, each), each) for each in self.occurrences(sample)),
                key=lambda each: each[0],
            )
            for extra, occurrence in ranked[:_OCCURRENCES_TRIED]:
                found = self._history.options_for(sample.now, occurrence.node, occurrence.reading)
                costed += [(cost + extra, options) for cost, options in found]
        costed.sort(key=lambda each: each[0])
        return list({repr(options): options for _, options in costed}.values())

    def _cost(self, sample: RowPair, occurrence: Occurrence) -> float:
        """A value is often in several places. The best is the one that is most like the old."""
        history, pick = self._history, Pick(sample.now, occurrence.node)
        cost = (
            occurrence.cost
            + 3 * (is_aside(occurrence.node) or history.is_elsewhere(pick))
            + 3 * len(pick.qualifiers - history.qualifiers)
        )
        cost += 3 * (history.label is not None and pick.label != history.label)
        cost += all(old.node.tag != occurrence.node.tag for old in history.picks[:1])
        return cost - 0.5 * self._is_named(pick)

    def _is_named(self, pick: Pick) -> bool:
        history = self._history
        said = own_words(pick.node) | set(words_in(pick.label or ""))
        return (history.label is not None and pick.label == history.label) or not said.isdisjoint(
            words_in(history.name)
        )

    def agreement(self, candidate: Candidate) -> list[Cell] | None:
        """The cells in which a candidate reads the old value, if nothing speaks against it."""
        history = self._history
        agreed = [cell for cell in candidate.filled if is_same(cell.value, history.old(cell.sample))]
        if not agreed or len(agreed) < 0.5 * len(self._known) or not self._is_no_accident(candidate, agreed):
            return None
        if any(map(history.is_decoy, candidate.picks)):
            return None
        same = {cell.sample for cell in agreed}
        rest = [cell for cell in candidate.cells if cell.sample not in same]
        model = Candidate(candidate.options, agreed)
        if not all(self._is_ordinary(cell, model) for cell in rest):
            return None
        lost = sum(is_blank(cell.value) for cell in rest if not is_blank(history.old(cell.sample)))
        if lost > 0.15 * len(self._known) and history.fill > 0.9:
            return None
        if doubt := self._rival(candidate):
            self.doubt = doubt
            return None
        return agreed

    def _is_no_accident(self, candidate: Candidate, agreed: list[Cell]) -> bool:
        """A "5" or a "Yes" is found in many places, so such values need a name or enough variety."""
        usual, share = commonest(hashable(self._history.old(sample)) for sample in self._known)
        unusual = sum(hashable(cell.value) != usual for cell in agreed)
        if share.total - share.hits >= 2 and unusual < 0.4 * (share.total - share.hits):
            return False
        if all(map(self._is_named, candidate.picks[:3])):
            return True
        texts = {str(cell.value) for cell in agreed}
        if candidate.options.get("regex") != self._history.reading.get("regex") and len(texts) < min(
            2, len(self._known)
        ):
            return "regex" not in candidate.options
        if len(texts) > 1:
            return sum(map(len, texts)) >= 6 or (len(agreed) >= 6 and len(agreed) >= 0.9 * len(self._known))
        other_label = self._history.label and candidate.label and len(agreed) > 1
        shown = min((visible_text(pick.node) for pick in candidate.picks), key=len, default="")
        return not other_label and max(len(texts.pop()), len(shown) - 1) >= 4

    def _is_ordinary(self, cell: Cell, model: Candidate) -> bool:
        """Whether a cell that does not have its old value may have changed by itself."""
        history, sample = self._history, cell.sample
        old = history.old(sample)
        if not is_blank(old) and self._is_still_there(cell, model):
            return False
        if is_blank(cell.value) or cell.pick is None:
            return True
        if is_cut_short(cell.value) and not any(map(is_cut_short, history.values)):
            return False
        values = elements_of(cell.value)
        if any(hashable(each) in history.foreign for each in values):
            return False
        pick, known = cell.pick, model.picks
        label = model.label if len(known) > 1 or model.label == history.label else None
        if is_current(pick) and not pick.qualifiers and history.label is None:
            label = None  # "Sale price" stands where other rows have "Regular price"
        if (label and pick.label != label) or pick.qualifiers - history.qualifiers.union(
            *(p.qualifiers for p in known)
        ):
            return False
        unnamed = is_positional(model.options.get("css", "")) or not own_words(pick.node)
        if unnamed and not label:
            if (sample.before and is_blank(old)) or any(
                kind_of(each) not in history.kinds for each in values
            ):
                return False
            patterns = {pattern_of(visible_text(each.node)) for each in known}
            if len(patterns) == 1 < len(known) and pattern_of(visible_text(pick.node)) not in {
                *patterns,
                None,
            }:
                return False
        return not unnamed or any(shares_a_class(pick.node, each.node) for each in known)

    def _is_still_there(self, cell: Cell, model: Candidate) -> bool:
        """Whether the old value is in the row, in an element like those that the candidate got right."""
        old, row = self._history.old(cell.sample), cell.sample.now
        if isinstance(old, list):
            found = (
                self._history.texts.occurrences(row, each, self._history.reading)
                for each in old[:8]
                if each not in cell.value
            )
            grown = len(cell.value) > len(old) + 2 and cell.value[: len(old)] == old
            return grown or any(
                self._like(Pick(row, each.node), model) for occurrences in found for each in occurrences
            )
        occurrences = [Pick(row, each.node) for each in self.occurrences(cell.sample) if each.cost < 3]
        if row.scope is not None and len(str(old)) >= 4:
            return any(not pick.qualifiers - self._history.qualifiers for pick in occurrences)
        return any(self._like(pick, model) for pick in occurrences)

    def _like(self, pick: Pick, model: Candidate) -> bool:
        return any(pick.look == each.look and pick.label == each.label for each in model.picks[:20])

    def _rival(self, candidate: Candidate) -> str | None:
        """Why the place of the old values may no longer be that of the field."""
        history = self._history
        cells = [cell for cell in candidate.filled if cell.pick][:12]
        relabelled = history.label and candidate.label and candidate.label != history.label
        if relabelled and 2 * sum(any(self._under_old_label(cell)) for cell in cells) > len(cells):
            return f'its old values are now labelled "{candidate.label}", and "{history.label}" has others'
        for cell in cells:
            assert cell.pick
            if (
                FORMER not in history.qualifiers
                and not is_current(cell.pick)
                and (lower := self._undercut(cell))
            ):
                return f'a lower figure ("{lower}") now stands beside it, and nothing says which counts'
        return None

    def _under_old_label(self, cell: Cell) -> Iterator[bool]:
        row = cell.sample.now
        for node, text in self._history.texts.of(row):
            if 0 < len(text) < 80 and row.sheet.label(node) == self._history.label:
                value = read_at(row, node, self._history.reading)
                yield kind_of(value) in self._history.kinds and str(cell.value) not in str(value)

    def _undercut(self, cell: Cell) -> str | None:
        """A cut price keeps its old figure beside the new, perhaps struck out by a linked style sheet."""
        assert cell.pick
        row, before, shown = cell.sample.now, cell.sample.before, visible_text(cell.pick.node)
        size, pattern = magnitude(shown), pattern_of(shown)
        if not size or before is None or not is_money(shown):
            return None
        had = [text for _, text in self._history.texts.of(before)]
        old = {magnitude(text) for text in had if is_money(text)}
        if (
            len(old - {None}) > 1
            and row.scope is not None
            and not _has_more_figures(self._history, row, len(old))
        ):
            return None
        box = list(ancestors(cell.pick.node, row.node))[:3]
        near = box[-1] if box and row.scope is None else row.node
        for node in near.css("*"):
            text, pick = visible_text(node), Pick(row, node)
            other = magnitude(text) if is_money(text) or pattern_of(text) == pattern else None
            if other and other not in old and 0.3 * size <= other < size and not pick.qualifiers:
                box_text = node.parent.text(deep=False) if node.parent is not None else ""
                if set(words_in(f"{pick.label or ''} {box_text}")) <= PRICE_WORDS:
                    return text
        return None

    def _verdict(self, candidate: Candidate, agreed: list[Cell], seeds: list[RowPair]) -> Verdict:
        checked = Share(sum(cell.sample not in seeds for cell in agreed), len(self._known) - len(seeds))
        if not checked.total:
            return Verdict(
                candidate.options, False, "it reads the one old value, and there was no other to check on"
            )
        evidence = f"it reads the old value in {checked} records that it was not learned from"
        return Verdict(candidate.options, True, evidence)


def _has_more_figures(history: FieldHistory, row: Row, before: int) -> bool:
    return len({magnitude(text) for _, text in history.texts.of(row) if is_money(text)}) > before
