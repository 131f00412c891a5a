"""Runs, stories and diffs as lines of JSON text, for programs."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from ripper.reports.diff import Diff, Entry
from ripper.reports.item_trace import ItemTrace, Passage
from ripper.reports.run_list import Overview
from ripper.store.history import failure_entry


def _line(value: Any) -> str:
    """All in ASCII, so that it can neither drive a terminal nor be harmed by one's encoding."""
    return json.dumps(value).replace("\x7f", "\\u007f")


def _elements(values: Iterable[Any], indent: str) -> Iterator[str]:
    line = None
    for value in values:
        if line is not None:
            yield f"{line},"
        line = indent + _line(value)
    if line is not None:
        yield line


def runs(overviews: Sequence[Overview]) -> Iterator[str]:
    def plain(overview: Overview) -> dict[str, Any]:
        return {"replayOf" if key == "replay_of" else key: each for key, each in asdict(overview).items()}

    yield from ("[", *_elements(map(plain, overviews), "  "), "]")


def story(told: ItemTrace) -> Iterator[str]:
    def plain(passage: Passage) -> dict[str, Any]:
        return {
            **vars(passage),
            "steps": [step._asdict() for step in passage.steps],
            "failure": passage.failure and failure_entry(passage.failure),
            "records": [{"name": each.name, "record": each.value} for each in passage.records],
        }

    requests, links = ([vars(each) for each in part] for part in (told.requests, told.links))
    yield _line({**vars(told), "requests": requests, "links": links, "items": [*map(plain, told.items)]})


def diff(found: Diff) -> Iterator[str]:
    """One record a line, so that none has to be held."""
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


def _plain_entry(entry: Entry) -> dict[str, Any]:
    plain = {"name": entry.name, "key": entry.key, "url": entry.url, "record": entry.record}
    return {**plain, "fields": [vars(each) for each in entry.fields]} if entry.fields else plain
