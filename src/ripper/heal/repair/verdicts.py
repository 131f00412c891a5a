"""Choosing new selectors for a record's fields: by their old values first, then by structure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ripper.drift.rows import Row
from ripper.drift.values import Share, is_blank
from ripper.extract.document import Element
from ripper.extract.spec import Field
from ripper.heal.repair.by_path import PathFinder
from ripper.heal.repair.by_structure import ByStructure
from ripper.heal.repair.by_value import ByValue
from ripper.heal.repair.field_history import FieldHistory, RowPair, Verdict
from ripper.heal.selectors.fields import field_of
from ripper.heal.selectors.value_search import is_same

MARKUP = ("html", "markdown", "table")


def judge(
    histories: Mapping[str, FieldHistory],
    present: Mapping[str, Field],
    broken: Collection[str],
    *,
    redesigned: bool,
) -> tuple[dict[str, Verdict], dict[str, str | None]]:
    """The fields that can be mended and, for others, what stood in the way.

    After a redesign, a field that does not look broken is mended too if it has plainly lost its old values.
    """
    verdicts: dict[str, Verdict] = {}
    doubts: dict[str, str | None] = {}
    for name, history in histories.items():
        kept = _agreement(history, present[name])
        if not history.values or (name not in broken and (not redesigned or kept.hits == kept.total)):
            continue
        finder = PathFinder(history) if _is_json(history.samples[0].now) else ByValue(history)
        verdict, doubts[name] = finder.verdict(), finder.doubt
        regained = _agreement(history, field_of(verdict.options)).hits if verdict else 0
        if verdict and (name in broken or regained > max(kept.hits + 1, 0.8 * kept.total)):
            verdicts[name] = verdict
    pending = [name for name in histories if name in broken and name not in verdicts]
    settled = [
        field_of(verdicts[name].options) if name in verdicts else present[name]
        for name in histories
        if name not in pending
    ]
    guesses: dict[str, Verdict] = {}
    for name in pending:
        history = histories[name]
        if history.values and not _is_json(history.samples[0].now):
            search = ByStructure(history, _elements_read(list(filter(None, settled)), history.samples))
            if verdict := search.verdict():
                guesses[name] = verdict
            doubts[name] = search.doubt or doubts.get(name)
    chosen = [verdict.options for verdict in guesses.values()]
    return verdicts | {
        name: each for name, each in guesses.items() if chosen.count(each.options) == 1
    }, doubts


def _agreement(history: FieldHistory, field: Field | None) -> Share:
    if field is not None and field.conversion in MARKUP:
        field = replace(field, conversion=None, regex=None)
    known = [sample for sample in history.samples if not is_blank(history.old(sample))]
    return Share(
        sum(bool(field and is_same(each.now.value(field), history.old(each))) for each in known), len(known)
    )


def _is_json(row: Row) -> bool:
    return row.sheet.document.is_json if row.scope is None else not isinstance(row.scope, Element)


def _elements_read(fields: Sequence[Field], samples: Sequence[RowPair]) -> set[tuple[int, str | None]]:
    return {
        (node.mem_id, field.selection.attr)
        for field in fields
        if field.conversion not in MARKUP and (field.selection.css or field.selection.xpath)
        for sample in samples
        for node in (sample.now.matches(field) if field.many else [sample.now.source(field)])
        if node is not None
    }
