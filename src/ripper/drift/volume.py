"""How many records and files a run made, and how many the last good run leads us to expect.

`runner.verdict` applies `failWhen.recordsDrop` to these. A run over a list is expected to give what the same
entries gave before, so a shorter list is no drop. Nor is a `where` that leaves out more of the rows.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest
from operator import itemgetter
from typing import Literal, get_args

from ripper.engine.protocols import ROOT
from ripper.store.history import History, OutputKind
from ripper.store.runs import Recipe

_LIST_SETTINGS = {"urls": ("urls", "urlsFile"), "items": ("itemsFile",)}  # by the state path that they fill


@dataclass(frozen=True)
class Volume:
    kind: OutputKind | Literal["rows"]  # rows are what a `where` tests
    now: int
    expected: float
    baseline: int  # the run that the expectation comes from
    baseline_name: str | None = None  # what users call that run, if it is not in this folder


@dataclass
class _Tally:
    """Two lists' entries. One is live unless it gave a 404 or 410, and shared if both lists have it."""

    entries_before: int = 0
    entries_now: int = 0
    live_before: int = 0
    new: int = 0  # live entries that only the later list has
    shared_live: int = 0  # shared entries that were live before
    shared_before: int = 0  # the output of the shared entries
    shared_now: int = 0
    gathered_before: int = 0  # the output of the entry DAG itself


def compare_volumes(before: History, now: History) -> Iterator[Volume]:
    """The comparisons to make between a run and its baseline: none for output that the baseline lacked."""
    by_entry = has_list_changed(before, now)
    tested_before, tested = before.rows_tested(), now.rows_tested()
    # By how much the share that passes each `where` has fallen.
    falls = {
        place: 1 - rows.share_kept / share
        for place, rows in tested.items()
        if rows.share_kept < (share := tested_before[place].share_kept if place in tested_before else 1.0)
    }
    for volume in _output_volumes(before, now, by_entry=by_entry):
        explained = sum(fall * _share_behind(place, before, volume) for place, fall in falls.items())
        yield replace(volume, expected=volume.expected * max(0, 1 - explained))
    for place, earlier in () if by_entry else tested_before.items():
        if place in tested:
            # Another `where` may have chosen the pages that this one reads.
            expected = earlier.total * math.prod(1 - fall for other, fall in falls.items() if other != place)
            yield Volume("rows", tested[place].total, expected, before.run.id)


def _share_behind(place: tuple[str, str], before: History, volume: Volume) -> float:
    """The share of the output that rests on a placement's rows. If they are not records, all of it may."""
    own = before.records_made_at(*place) if volume.kind == "records" else 0
    return own / before.output_total("records") if own else 1.0


def _output_volumes(before: History, now: History, *, by_entry: bool) -> Iterator[Volume]:
    for kind in get_args(OutputKind):
        if not (was := before.output_total(kind)):
            continue
        total = now.output_total(kind)
        tally = _tally_entries(before, now, kind) if by_entry else _Tally()
        if not tally.entries_now or not tally.entries_before:
            yield Volume(kind, total, was, before.run.id)
            continue
        # A new entry is expected to give the average, and what is gathered from all entries to scale with
        # them.
        gathered = tally.gathered_before
        live_before = max(tally.live_before, 1)
        expected = (
            tally.shared_before
            + tally.new * (was - gathered) / live_before
            + gathered * (tally.shared_live + tally.new) / live_before
        )
        yield Volume(kind, total, min(expected, was), before.run.id)
        # New entries may hide a loss among the old. With a `key`, though, they may have taken the old's
        # records.
        if tally.new and not now.has_keyed_records():
            yield Volume(kind, tally.shared_now, tally.shared_before, before.run.id)


def compare_with_published(now: History) -> Iterator[Volume]:
    """A retry replaces what its run has published, so it is compared with that too."""
    if now.run.round and (was := now.records_published()):
        yield Volume("records", now.records_written(), was, now.run.id)


def has_list_changed(before: History, now: History) -> bool:
    """Whether the runs went through a list, and its entries differed."""
    is_list = any(_runs_a_list(each.runs.recipe(each.run.id)) for each in (before, now))
    return is_list and not _have_same_entries(before, now)


def _runs_a_list(recipe: Recipe) -> bool:
    """Whether a scatter takes its items from a list in the settings, and not from the site."""
    sources = {each.get("source") for document in recipe.documents.values() for each in document["nodes"]}
    return any(recipe.settings.get(key) for path in sources for key in _LIST_SETTINGS.get(path, ()))


def _have_same_entries(before: History, now: History) -> bool:
    pairs = zip_longest(before.entries(), now.entries(), fillvalue=(None, False))
    return all(one[0] == other[0] for one, other in pairs)


def _tally_entries(before: History, now: History, kind: OutputKind) -> _Tally:
    """Sum both runs' entries and their output. They come ordered by key, so few are in memory."""
    columns = (before.entries(), now.entries(), before.output_by_entry(kind), now.output_by_entry(kind))
    merged = heapq.merge(*(_numbered(number, rows) for number, rows in enumerate(columns)))
    tally = _Tally()
    for key, group in groupby(merged, itemgetter(0)):
        row = {number: value for _, number, value in group}
        was_dead, is_dead, gave, gives = row.get(0), row.get(1), row.get(2, 0), row.get(3, 0)
        if key == ROOT:
            tally.gathered_before = gave
        if was_dead is not None:
            tally.entries_before += 1
            tally.live_before += not was_dead
        if is_dead is None:
            continue
        tally.entries_now += 1
        if was_dead is None:
            tally.new += not is_dead  # a link that was dead all along has lost nothing
        else:
            tally.shared_before += gave
            tally.shared_now += gives
            tally.shared_live += not was_dead
    return tally


def _numbered(number: int, rows: Iterator[tuple[bytes, int]]) -> Iterator[tuple[bytes, int, int]]:
    return ((key, number, value) for key, value in rows)
