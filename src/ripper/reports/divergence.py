"""Where the same items took different paths in two runs, for `ripper diff`.

An item has the same key in every run, so the two runs' items are merged in the order of their keys.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from typing import Any

from ripper.engine.protocols import ROOT, TraceEntry
from ripper.graph.model import SUCCESS
from ripper.store.history import History, StoredItem

EXAMPLES = 3
_CRAWL_DAG = "crawl:discover"


@dataclass
class Divergence:
    """The first step at which some items' paths differ. A port is None in the run that did not go there."""

    dag: str
    placement: str
    before: str | None
    after: str | None
    items: int = 0
    examples: list[Any] = field(default_factory=list)  # None stands for the entry DAG
    error: str | None = None


@dataclass
class Paths:
    """How many items went the same way or were in one run only, and where the others diverged."""

    same: int = 0
    only_before: int = 0
    only_after: int = 0
    diverged: list[Divergence] = field(default_factory=list)  # the commonest first


def compare_paths(before: History, after: History) -> Paths:
    paths = Paths()
    found: dict[tuple[str, str, str | None, str | None], Divergence] = {}
    for old, new in _by_key(before, after):
        if old is None or new is None:
            paths.only_before += old is not None and old.key != ROOT
            paths.only_after += new is not None and new.key != ROOT
            continue
        was, now = _first_difference(before, old, after, new)
        step = now or was
        if step is None:
            paths.same += new.key != ROOT
            continue
        place = (
            step.dag,
            step.placement,
            was.port if was and was[:2] == step[:2] else None,
            now and now.port,
        )
        divergence = found.setdefault(place, Divergence(*place))
        divergence.items += 1
        divergence.error = divergence.error or ((now and now.detail) or {}).get("error")
        if len(divergence.examples) < EXAMPLES:
            divergence.examples.append(new.value)
    # The entry DAG comes last among equals: it mostly passes on what happened to its items.
    paths.diverged = sorted(found.values(), key=lambda each: (-each.items, each.examples == [None]))
    return paths


def _first_difference(
    before: History, old: StoredItem, after: History, new: StoredItem
) -> tuple[TraceEntry | None, TraceEntry | None]:
    """The first steps at which an item's two paths differ, with None for a path that lacks the step."""
    for was, now in zip_longest(_steps(before, old), _steps(after, new)):
        if _route(was) == _route(now):
            continue
        if (
            was
            and now
            and _is_left_out(was, _steps(after, new))
            and not _is_left_out(now, _steps(before, old))
        ):
            return was, None  # a step was removed: report that, and not the one that moved up
        return was, now
    return None, None


def _by_key(before: History, after: History) -> Iterator[tuple[StoredItem | None, StoredItem | None]]:
    """Each item as it is in the two runs, with None where a run lacks it."""
    old = ((item.key, 0, item) for item in before.items(by_key=True))
    new = ((item.key, 1, item) for item in after.items(by_key=True))
    for _, rows in groupby(heapq.merge(old, new), key=lambda row: row[0]):
        sides = {side: item for _, side, item in rows}
        yield sides.get(0), sides.get(1)


def _steps(history: History, item: StoredItem) -> Iterator[TraceEntry]:
    """An item's steps outside the built-in crawl DAG, whose number of levels is no change of path."""
    return (step for step in history.steps(item) if step.dag != _CRAWL_DAG)


def _is_left_out(step: TraceEntry, path: Iterator[TraceEntry]) -> bool:
    return all(each[:2] != step[:2] for each in path)


def _route(step: TraceEntry | None) -> tuple[str, str, str] | None:
    """What is compared of a step. Whether a page came from the cache is no change of path."""
    return step and (step.dag, step.placement, SUCCESS if step.port == "cached" else step.port)
