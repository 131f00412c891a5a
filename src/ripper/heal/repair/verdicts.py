"""Decides which fields of a record get a new selector, by running the finders in order.

Every field is first looked for by its old values (`by_embedded`, `by_value` and `by_likeness`, or `by_path`
in JSON). Only then are the remaining ones looked for by structure, so that they cannot take an element that
another field reads.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ripper.drift.rows import Row
from ripper.drift.values import Share, magnitude, share_of
from ripper.extract.document import Element
from ripper.extract.spec import Field
from ripper.heal.repair.by_embedded import EmbeddedFinder
from ripper.heal.repair.by_likeness import likeness_verdict
from ripper.heal.repair.by_path import PathFinder
from ripper.heal.repair.by_structure import StructureFinder
from ripper.heal.repair.by_value import ValueFinder
from ripper.heal.repair.cues import ElementsRead
from ripper.heal.repair.field_history import FieldHistory, FieldVerdict, RowPair
from ripper.heal.selectors.fields import field_of
from ripper.heal.selectors.value_search import is_same

MARKUP_CONVERSIONS = ("html", "markdown", "table")
_CONTRADICTED = "its old value is still on the page, but the page's embedded data now gives another"


def as_plain_text(field: Field) -> Field:
    """A field that returns markup, changed to return its text, which a redesign is likelier to keep."""
    return replace(field, conversion=None, regex=None) if field.conversion in MARKUP_CONVERSIONS else field


def choose_selectors(
    histories: Mapping[str, FieldHistory],
    present: Mapping[str, Field],
    broken: Collection[str],
    *,
    redesigned: bool,
) -> tuple[dict[str, FieldVerdict], dict[str, str | None]]:
    """The verdicts by field name and, for fields that have none, the finders' objections.

    `present` has the fields as the document has them now. After a redesign, a field that does not look broken
    is repaired too if a new selector reads clearly more of its old values than the present one.
    """
    verdicts: dict[str, FieldVerdict] = {}
    objections: dict[str, str | None] = {}
    for name, history in histories.items():
        kept = _agreement(history, present[name])
        is_suspect = name in broken or (redesigned and kept.hits < kept.total)
        if not history.values or not is_suspect:
            continue
        verdict, objections[name] = _by_old_values(history, present[name])
        regained = _agreement(history, field_of(verdict.options)).hits if verdict else 0
        if verdict and (name in broken or regained > max(kept.hits + 1, 0.8 * kept.total)):
            verdicts[name] = verdict

    pending = [name for name in histories if name in broken and name not in verdicts]
    settled = [
        field_of(verdicts[name].options) if name in verdicts else present[name]
        for name in histories
        if name not in pending
    ]
    guesses: dict[str, FieldVerdict] = {}
    for name in pending:
        history = histories[name]
        if history.values and not _is_json(history.pairs[0].now) and objections.get(name) != _CONTRADICTED:
            search = StructureFinder(history, _elements_read(list(filter(None, settled)), history.pairs))
            if verdict := search.verdict():
                guesses[name] = verdict
            objections[name] = search.objection or objections.get(name)
    # If two fields have guessed the same selector, one is wrong, and nothing says which.
    chosen = [verdict.options for verdict in guesses.values()]
    unique = {name: verdict for name, verdict in guesses.items() if chosen.count(verdict.options) == 1}
    return verdicts | unique, objections


def _by_old_values(history: FieldHistory, present: Field) -> tuple[FieldVerdict | None, str | None]:
    """The verdict that the field's old values lead to, or else what spoke against one."""
    if _is_json(history.pairs[0].now):
        paths = PathFinder(history)
        return paths.verdict(), paths.objection
    finder = ValueFinder(history)
    shown = finder.verdict()
    if shown is None and finder.objection:
        return None, finder.objection  # embedded data may have kept a value that the page has struck out
    if present.conversion in MARKUP_CONVERSIONS:
        return shown or likeness_verdict(history), None
    embedded = EmbeddedFinder(history)
    if same := embedded.verdict():
        if shown is None and all(map(magnitude, history.values)) and StructureFinder(history, ()).verdict():
            return None, None  # the page shows new figures, and its data may be stale
        # Embedded data is preferred, unless only the markup has the old values word for word.
        hits = [_agreement(history, field_of(each.options)).hits if each else 0 for each in (same, shown)]
        return same if hits[0] >= hits[1] else shown, None
    changed = embedded.changed_verdict()
    if shown and changed and not shown.sure:
        return None, _CONTRADICTED
    return shown or likeness_verdict(history) or changed or embedded.reworded_verdict(), None


def _agreement(history: FieldHistory, field: Field | None) -> Share:
    """In how many of the rows that had a value `field` reads that value."""
    plain = field and as_plain_text(field)
    return share_of(plain and is_same(pair.now.value(plain), history.old(pair)) for pair in history.known)


def _is_json(row: Row) -> bool:
    return row.parsed.document.is_json if row.scope is None else not isinstance(row.scope, Element)


def _elements_read(fields: Sequence[Field], pairs: Sequence[RowPair]) -> ElementsRead:
    return {
        (node.mem_id, field.selection.attr)
        for field in fields
        if field.conversion not in MARKUP_CONVERSIONS and (field.selection.css or field.selection.xpath)
        for pair in pairs
        for node in (pair.now.matches(field) if field.many else [pair.now.source(field)])
        if node is not None
    }
