"""A bounded sample of what a run did: its records, its ports, and the pages that each placement read."""

from __future__ import annotations

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from ripper.graph.model import LIKE_SUCCESS, SUCCESS

Place = tuple[str, str]  # a DAG and one of its placements

FEWEST, MOST = 100, 2000  # the size of a sample, which between these is a share of the run
SHARE = 20
_LONG_TRACES = 3
_FAILED_FIELD = re.compile(r'(?:record \d+: )?field "(.+?)"(?: is required|: )')


class Source(NamedTuple):
    """One kind of record: where it is made, and the name that it is written under."""

    dag: str
    placement: str
    name: str


@dataclass
class Steps:
    """What the sampled items did at one placement."""

    ports: Counter[str] = field(default_factory=Counter)
    pages: dict[str, str] = field(default_factory=dict)  # URL -> port, in the order of the traces
    failed_fields: Counter[str] = field(default_factory=Counter)
    errors: dict[str, str] = field(default_factory=dict)  # a message for each failed field, and for ""


@dataclass(frozen=True)
class RecordSample:
    by_source: dict[Source, dict[str | None, list[dict[str, Any]]]]  # and by page
    total: int  # in the whole run


def sample_size(count: int) -> int:
    return min(MOST, max(FEWEST, count // SHARE))


def sample_items(db: sqlite3.Connection, run: int, size: int) -> list[bytes]:
    """Keys are hashes that do not change between runs, so the first are a fair sample, and the same one."""
    return [
        key for (key,) in db.execute("SELECT key FROM items WHERE run = ? ORDER BY key LIMIT ?", (run, size))
    ]


def steps_of(db: sqlite3.Connection, run: int, keys: Collection[bytes]) -> dict[Place, Steps]:
    marks = ", ".join("?" * len(keys))
    earlier = db.execute("SELECT trace FROM traces WHERE run = ? LIMIT ?", (run, _LONG_TRACES)).fetchall()
    traces = db.execute(f"SELECT trace FROM items WHERE run = ? AND key IN ({marks})", (run, *keys))
    found: defaultdict[Place, Steps] = defaultdict(Steps)
    for (trace,) in (*earlier, *traces):
        url = None
        for dag, placement, port, _, detail in _parsed(trace) or ():
            steps = found[dag, placement]
            steps.ports[SUCCESS if port in LIKE_SUCCESS else port] += 1
            if detail and detail.get("pages"):
                url = detail["pages"][-1]
            if detail and (error := detail.get("error")):
                name = named[1] if (named := _FAILED_FIELD.match(error)) else ""
                steps.failed_fields[name] += 1
                steps.errors.setdefault(name, error)
            if url is not None:
                steps.pages[url] = port
    return dict(found)


def sample_records(db: sqlite3.Connection, before: int, now: int) -> tuple[RecordSample, RecordSample]:
    """Whole pages of records from two runs: the same pages, as far as both runs have them."""
    spans = {run: _span(db, run) for run in (before, now)}
    size = sample_size(max(map(len, spans.values())))
    if max(map(len, spans.values())) <= 2 * size:
        return _records(db, before, spans[before], None), _records(db, now, spans[now], None)
    urls = _some_pages(db, now, spans[now], size)
    later, earlier = (_records(db, run, spans[run], urls) for run in (now, before))
    if 2 * _count(earlier) < max(_count(later), min(size, earlier.total)):
        urls |= _some_pages(db, before, spans[before], size)
        earlier = _records(db, before, spans[before], urls)
    return earlier, later


def _span(db: sqlite3.Connection, run: int) -> range:
    first, last = (
        db.execute(f"SELECT {end}(id) FROM records WHERE run = ?", (run,)).fetchone()[0]
        for end in ("min", "max")
    )
    return range(first, last + 1) if first is not None else range(0)


def _some_pages(db: sqlite3.Connection, run: int, span: range, size: int) -> set[str]:
    """Pages from all through the run, which together hold about `size` records."""

    def urls_at(ids: Iterable[int]) -> set[str]:
        query = (
            "SELECT coalesce(url, '') FROM records WHERE id IN (SELECT value FROM json_each(?)) AND +run = ?"
        )
        return {url for (url,) in db.execute(query, (orjson.dumps(list(ids)).decode(), run))}

    middle = span[len(span) // 2 :][:FEWEST]
    wanted = max(12, size * len(urls_at(middle)) // max(len(middle), 1))
    # Steps of the golden ratio fall in with no period that the records may have.
    return urls_at(span[int(n * 0.6180339887 % 1 * len(span))] for n in range(wanted if span else 0))


def _records(db: sqlite3.Connection, run: int, span: range, urls: Collection[str] | None) -> RecordSample:
    query = (
        "SELECT dag, placement, name, format, url, line FROM records WHERE id BETWEEN ? AND ? AND +run = ?"
    )
    if urls is not None:
        query += f" AND coalesce(url, '') IN ({', '.join('?' * len(urls))})"
    rows = db.execute(f"{query} LIMIT {3 * MOST}", (span.start, span.stop - 1, run, *(urls or ())))
    by_source: dict[Source, dict[str | None, list[dict[str, Any]]]] = {}
    formats: dict[Source, str] = {}
    for dag, placement, name, format, url, line in rows:
        source = Source(dag, placement, name)
        if formats.setdefault(source, format) == format:
            by_source.setdefault(source, {}).setdefault(url, []).extend(_records_in(_parsed(line)))
    return RecordSample(by_source, len(span))


def _count(records: RecordSample) -> int:
    return sum(len(page) for pages in records.by_source.values() for page in pages.values())


def _records_in(value: Any) -> Iterator[dict[str, Any]]:
    for each in value if isinstance(value, list) else [value]:
        yield each if isinstance(each, dict) else {"value": each}


def _parsed(text: bytes | str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:  # deeper than orjson reads
        return None
