"""The `--json` output of `ripper runs`, `show`, `failures` and `diff`, as lines to print.

Its keys are public. Many are the names of dataclass fields, which therefore cannot be renamed freely.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from ripper.engine.protocols import Failure
from ripper.reports.diff import Diff, RecordChange
from ripper.reports.item_trace import ItemPath, ItemTrace
from ripper.reports.run_list import Overview
from ripper.store.history import failure_entry


def _line(value: Any) -> str:
    """JSON in plain ASCII, so that it can neither control a terminal nor be harmed by its encoding."""
    return json.dumps(value).replace("\x7f", "\\u007f")


def _elements(values: Iterable[Any], indent: str) -> Iterator[str]:
    """The lines of a JSON array's elements, with a comma after all but the last."""
    line = None
    for value in values:
        if line is not None:
            yield f"{line},"
        line = indent + _line(value)
    if line is not None:
        yield line


def failures(listed: Iterable[Failure]) -> Iterator[str]:
    yield "["
    yield from _elements(map(failure_entry, listed), "  ")
    yield "]"


def runs(overviews: Sequence[Overview]) -> Iterator[str]:
    def plain(overview: Overview) -> dict[str, Any]:
        return {"replayOf" if key == "replay_of" else key: each for key, each in asdict(overview).items()}

    yield from ("[", *_elements(map(plain, overviews), "  "), "]")


def item_trace(trace: ItemTrace) -> Iterator[str]:
    def plain(path: ItemPath) -> dict[str, Any]:
        return {
            **vars(path),
            "steps": [step._asdict() for step in path.steps],
            "failure": path.failure and failure_entry(path.failure),
            "records": [{"name": each.name, "record": each.value} for each in path.records],
        }

    requests = [
        {"url": hop.url, "status": hop.status, "answer": hop.outcome, "bytes": hop.bytes}
        for hop in trace.requests
    ]
    found = {"requests": requests, "links": [*map(vars, trace.links)], "items": [*map(plain, trace.items)]}
    yield _line({"run": trace.run, "asked": trace.query, **found, "near": trace.near})


def diff(found: Diff) -> Iterator[str]:
    """One JSON object with a record on each line, so that the records need not fit in memory."""
    paths = found.paths
    head = {
        "before": found.before.id,
        "after": found.after.id,
        "counts": found.counts,
        "fields": found.columns(),
        "paths": {
            "same": paths.same,
            "onlyBefore": paths.only_before,
            "onlyAfter": paths.only_after,
            "diverged": [vars(each) for each in paths.diverged],
        },
    }
    yield "{"
    yield from (f'  "{key}": {_line(value)},' for key, value in head.items())
    for key, entries in (("added", found.added), ("removed", found.removed), ("changed", found.changed)):
        yield f'  "{key}": ['
        yield from _elements(map(_plain_entry, entries()), "    ")
        yield "  ]" if key == "changed" else "  ],"
    yield "}"


def _plain_entry(entry: RecordChange) -> dict[str, Any]:
    plain = {"name": entry.name, "key": entry.key, "url": entry.url, "record": entry.record}
    return {**plain, "fields": [vars(each) for each in entry.fields]} if entry.fields else plain
