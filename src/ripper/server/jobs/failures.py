"""Reads a job's failures from its journal, grouped by cause as in the report. The job may be running."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ripper.engine.protocols import Failure
from ripper.reports.causes import Causes
from ripper.server.jobs.outputs import history_in
from ripper.store.history import failure_entry


def failure_groups(out: Path) -> list[dict[str, Any]]:
    """Return each cause with its count and first few failures, the commonest first."""
    causes = Causes()
    for failure in _failures(out):
        causes.add(failure)
    return [
        {
            "cause": each.name,
            "kind": each.kind,
            "placement": each.placement,
            "count": each.count,
            "examples": [failure_entry(failure) for failure in each.examples],
        }
        for each in causes.commonest_first()
    ]


def page_of_failures(out: Path, cause: str, *, after: int, limit: int) -> tuple[list[Any], int | None]:
    """Return up to `limit` failures of one cause, and the `after` of the next page or None."""
    causes = Causes()
    matching = (each for each in _failures(out) if causes.add(each).name == cause)
    page = [failure_entry(each) for each in islice(matching, after, after + limit + 1)]
    return page[:limit], after + limit if len(page) > limit else None


def _failures(out: Path) -> Iterator[Failure]:
    with history_in(out) as history:
        yield from history.failures() if history else ()
