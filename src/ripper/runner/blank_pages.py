"""Finding that every page of a run was blank, as those of a site that scripts draw are without a browser.

Both counts stop at the first page that has text, which is usually the run's first.
"""

from __future__ import annotations

from collections.abc import Iterable

from ripper.extract.blank_text import is_blank_text
from ripper.graph.model import DAG, SUCCESS, SingleNode
from ripper.runner.verdict import FEWEST
from ripper.store.effects import BLANK
from ripper.store.history import History
from ripper.store.recordfiles import as_row
from ripper.values import decode

_CONVERTERS = ("markdown:write", "markdown:chunk")


def blank_pages(history: History, dags: Iterable[DAG], text_field: str | None) -> int:
    """How many pages the run read for their text, if all were blank. Otherwise 0.

    `text_field` names the field in which each record has its page's text, if there is one.
    """
    return _blank_records(history, text_field) if text_field else _blank_conversions(history, dags)


def _blank_conversions(history: History, dags: Iterable[DAG]) -> int:
    places = {
        (dag.name, each.name)
        for dag in dags
        for each in dag.nodes
        if isinstance(each, SingleNode) and each.node in _CONVERTERS
    }
    pages = dict.fromkeys(places, 0)
    for step in history.all_steps() if places else ():
        if (place := (step.dag, step.placement)) in places and step.port == SUCCESS:
            if not (step.detail or {}).get(BLANK):
                return 0
            pages[place] += 1
    return max(pages.values(), default=0)


def _blank_records(history: History, text_field: str) -> int:
    """Many pages that differ in nothing but their URL are blank too: their text is a shell's menu."""
    count, first, are_blank, are_alike = 0, None, True, True
    for stored in history.all_records():
        record = {**as_row(decode(stored.line)), "url": None}
        count, first = count + 1, first or record
        are_blank = are_blank and is_blank_text(str(record.get(text_field) or ""))
        are_alike = are_alike and record == first
        if not (are_blank or are_alike):
            return 0
    return count if are_blank or count >= FEWEST else 0
