"""Reading what runs left in the journal. Nothing here writes or takes the lock: a run may be going on."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ripper.engine.protocols import ROOT, Failure, TraceEntry
from ripper.errors import Fault, InputError
from ripper.store.effects import SeenLink
from ripper.store.folder import OutFolder
from ripper.store.runs import Run, Runs
from ripper.values import decode

_RECORD = "id, item, name, url, identity, line"
_OF_NAME = "FROM records WHERE run = :run AND name = :name AND (written OR :held_back)"
# An item that sends one record to both files has made one record.
_FROM_BOTH_FILES = f"""
    SELECT {_RECORD} FROM (
        SELECT *, first_value(format) OVER (PARTITION BY item, line ORDER BY id) AS first
        {_OF_NAME} AND format != 'json'
    ) WHERE format = first ORDER BY id"""
_ITEM = "SELECT key, parent, value, ended, counted, failure, trace FROM items WHERE run = ?"


class StoredRecord(NamedTuple):
    id: int
    item: bytes
    name: str
    url: str | None
    identity: bytes | None
    line: bytes


@dataclass(frozen=True)
class StoredItem:
    """Its JSON is parsed only when asked for. `ended` is None for an item that has not."""

    key: bytes
    parent: bytes | None = None
    value_json: str = "null"
    ended: float | None = None
    counted: bool = False
    failure_json: str | None = None
    trace_json: str = "[]"

    @cached_property
    def value(self) -> Any:
        return decode(self.value_json)

    @property
    def failure(self) -> Failure | None:
        return Failure(**decode(self.failure_json)) if self.failure_json else None


@contextmanager
def open_runs(out: OutFolder, purpose: str) -> Iterator[Runs]:
    """The journal as it is at this moment, with at least one run in it. `purpose` is a verb for messages."""
    cure = "Run the scraper first. If it ran with --out, give the same here."
    nothing = InputError(Fault(f"holds no run to {purpose}.", cure, file=str(out.path)))
    if not out.journal.is_file() or not out.journal.stat().st_size:
        raise nothing
    with closing(Runs(out, read_only=True)) as runs:
        runs.db.execute("BEGIN")  # every query sees the same commits
        if not runs.all():
            raise nothing
        yield runs


def kept_run(runs: Runs, asked: int | None, *, live: bool = False) -> Run:
    """The run with that number, or else the last: with `live`, the last that was not a replay."""
    kept = {run.id: run for run in runs.all()}
    if asked is None:
        return (runs.last_live() if live else None) or kept[max(kept)]
    if asked not in kept:
        cure = f"The runs that it keeps: {', '.join(map(str, kept))}."
        raise InputError(Fault(f"holds no run {asked}.", cure, file=str(runs.out.path)))
    return kept[asked]


class History:
    """One run's items, records and sightings, streamed."""

    def __init__(self, runs: Runs, run: Run) -> None:
        self.runs, self.run = runs, run
        self._db = runs.db

    def items(self, *, by_key: bool = False) -> Iterator[StoredItem]:
        """Those that have ended, in the order that they did."""
        query = f"{_ITEM} ORDER BY key" if by_key else _ITEM.replace("run = ?", "+run = ? ORDER BY rowid")
        return (StoredItem(*row) for row in self._db.execute(query, (self.run.id,)))

    def unfinished_items(self) -> list[StoredItem]:
        """Those that have not ended, but have left the start of a path."""
        return [item for item in map(self.item, self._long_traces) if item.ended is None]

    def item(self, key: bytes) -> StoredItem:
        row = self._db.execute(f"{_ITEM} AND key = ?", (self.run.id, key)).fetchone()
        return StoredItem(*row) if row else StoredItem(key, None if key == ROOT else ROOT)

    def steps(self, item: StoredItem) -> Iterator[TraceEntry]:
        for part in self._long_traces.get(item.key, ()):
            (trace,) = self._db.execute("SELECT trace FROM traces WHERE rowid = ?", (part,)).fetchone()
            yield from map(TraceEntry._make, decode(trace))
        yield from map(TraceEntry._make, decode(item.trace_json))

    @cached_property
    def _long_traces(self) -> dict[bytes, list[int]]:
        parts: dict[bytes, list[int]] = {}
        for key, part in self._rows("SELECT key, rowid FROM traces WHERE run = ? ORDER BY rowid"):
            parts.setdefault(key, []).append(part)
        return parts

    def counts(self) -> tuple[int, int, int]:
        """Items that succeeded, items that failed, and records written, so far."""
        items = "SELECT count(*) - count(failure), count(failure) FROM items WHERE run = ? AND counted"
        records = """SELECT coalesce(sum(most), 0) FROM (SELECT max(n) AS most FROM (
            SELECT name, count(*) AS n FROM records WHERE run = ? AND written GROUP BY name, format
        ) GROUP BY name)"""
        succeeded, failed = self._rows(items).fetchone()
        return succeeded, failed, self._rows(records).fetchone()[0]

    def record_names(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT DISTINCT name FROM records WHERE run = ? ORDER BY 1")]

    def records(self, name: str, *, held_back: bool = False) -> Iterator[StoredRecord]:
        """Each once, however many formats it went to. `held_back` adds those that changedOnly kept out."""
        where = {"run": self.run.id, "name": name, "held_back": held_back}
        query = "SELECT DISTINCT format FROM records WHERE run = :run AND name = :name"
        # json:write counts only when it is all there is: it knows no `key`, and would bring repeats back.
        formats = {format for (format,) in self._db.execute(query, where)} - {"json"} or {"json"}
        one_file = f"SELECT {_RECORD} {_OF_NAME} AND format = :format ORDER BY id"
        query = _FROM_BOTH_FILES if len(formats) > 1 else one_file
        return map(StoredRecord._make, self._db.execute(query, {**where, "format": min(formats)}))

    def all_records(self) -> Iterator[StoredRecord]:
        return (record for name in self.record_names() for record in self.records(name, held_back=True))

    def record_urls(self) -> list[str]:
        rows = self._rows("SELECT DISTINCT url FROM records WHERE run = ? AND url IS NOT NULL")
        return [url for (url,) in rows]

    def record(self, id: int) -> StoredRecord:
        return StoredRecord(
            *self._db.execute(f"SELECT {_RECORD} FROM records WHERE id = ?", (id,)).fetchone()
        )

    def sightings(self) -> Iterator[SeenLink]:
        rows = self._rows("SELECT url, referrer, skipped, counted FROM sightings WHERE run = ?")
        return (
            SeenLink(url, referrer, skipped, counted=bool(counted))
            for url, referrer, skipped, counted in rows
        )

    def referrer_of(self, url: str) -> str | None:
        query = "SELECT referrer FROM sightings WHERE run = ? AND url = ?"
        row = self._db.execute(query, (self.run.id, url)).fetchone()
        return row[0] if row else None

    def _rows(self, query: str) -> sqlite3.Cursor:
        return self._db.execute(query, (self.run.id,))
