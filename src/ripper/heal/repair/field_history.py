"""What is known about one broken field, and what a candidate for it reads."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from ripper.drift.landmarks import FORMER, ancestors, children, signature
from ripper.drift.pages import Pick, picks, usual_label
from ripper.drift.rows import Row
from ripper.drift.values import hashable, is_blank, kind_of
from ripper.extract.spec import Field
from ripper.heal.selectors.fields import Options, field_of, options_for
from ripper.heal.selectors.value_search import TextIndex

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode


class RowPair(NamedTuple):
    now: Row
    before: Row | None  # the row that was about the same thing, if there was one


class Cell(NamedTuple):
    """What a candidate reads in one sample."""

    sample: RowPair
    value: Any
    pick: Pick | None


@dataclass(frozen=True)
class Candidate:
    options: Options
    cells: Sequence[Cell]

    @cached_property
    def filled(self) -> list[Cell]:
        return [cell for cell in self.cells if not is_blank(cell.value)]

    @cached_property
    def picks(self) -> list[Pick]:
        return [cell.pick for cell in self.filled if cell.pick]

    @cached_property
    def label(self) -> str | None:
        return usual_label(self.picks)


@dataclass(frozen=True)
class Verdict:
    options: Options
    sure: bool  # the old values were found again; otherwise it goes by labels and structure
    evidence: str


@dataclass(frozen=True)
class FieldHistory:
    name: str
    was: Field
    reading: Options  # the field's `attr`, `regex`, `as` and `locale`
    old_rows: Sequence[Row]
    samples: Sequence[RowPair]
    others: Sequence[Field]  # the record's other fields, as they were
    texts: TextIndex

    def old(self, sample: RowPair) -> Any:
        return self._old.get(sample.before) if sample.before else None

    @cached_property
    def _old(self) -> dict[Row, Any]:
        return {row: row.value(self.was) for row in self.old_rows}

    @cached_property
    def values(self) -> list[Any]:
        """The old values, with lists taken apart."""
        return [each for value in self._old.values() for each in elements_of(value)]

    @cached_property
    def fill(self) -> float:
        return sum(not is_blank(value) for value in self._old.values()) / max(len(self._old), 1)

    @cached_property
    def kinds(self) -> set[str]:
        return set(map(kind_of, self.values))

    @cached_property
    def picks(self) -> list[Pick]:
        return picks([row for row, value in self._old.items() if not is_blank(value)], self.was)

    @cached_property
    def label(self) -> str | None:
        return usual_label(self.picks)

    @cached_property
    def qualifiers(self) -> frozenset[str]:
        return frozenset().union(*(pick.qualifiers for pick in self.picks))

    @cached_property
    def foreign(self) -> set[Hashable]:
        """Text that other fields had and this one never did."""
        theirs = (
            each for row in self.old_rows for field in self.others for each in elements_of(row.value(field))
        )
        words: set[Hashable] = {
            each for each in theirs if isinstance(each, str) and kind_of(each) in ("text", "URLs")
        }
        return words - set(map(hashable, self.values))

    def is_elsewhere(self, pick: Pick) -> bool:
        return is_in_other_list(pick) and not any(map(is_in_other_list, self.picks[:3]))

    def is_decoy(self, pick: Pick) -> bool:
        return FORMER in pick.qualifiers and FORMER not in self.qualifiers

    def read(self, options: Options) -> Candidate | None:
        field = field_of(options)
        if field is None:
            return None
        cells = []
        for sample in self.samples:
            value = sample.now.value(field)
            node = None if is_blank(value) else sample.now.source(field)
            cells.append(Cell(sample, value, None if node is None else Pick(sample.now, node)))
        return Candidate(options, cells)

    def options_for(self, row: Row, node: LexborNode, reading: Options) -> Iterator[tuple[float, Options]]:
        """Fields that read `node` in `row`, each with its cost."""
        many = {"all": True} if self.was.many else {}
        yield from (
            (cost, {**each, **many}) for cost, each in options_for(row, node, reading, many=self.was.many)
        )


def is_in_other_list(pick: Pick) -> bool:
    """Whether, on a page about one thing, an element is in a run of linked tiles: related products, say."""
    if pick.row.scope is not None:
        return False
    for box in islice(ancestors(pick.node), 4):
        if box.css_first("a[href]") and box.css_first("h1") is None and box.parent is not None:
            tiles = [each for each in children(box.parent) if signature(each) == signature(box)]
            if len(box.css("*")) > 2 and sum(each.css_first("a[href]") is not None for each in tiles) > 1:
                return True
    return False


def elements_of(value: Any) -> list[Any]:
    return [each for each in (value if isinstance(value, list) else [value]) if not is_blank(each)]
