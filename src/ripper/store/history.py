"""Reading one run back from the journal: its items, traces, failures, records and links.

Reports, exports, drift detection and the server all read through `History`. It takes no lock, so a run can be
read while it is in progress.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ripper.engine.protocols import ROOT, Failure, TraceEntry
from ripper.errors import Fault, InputError
from ripper.store.database import reading
from ripper.store.effects import ERROR_FILE_ENDING, ERROR_LINE_START, LEFT_OUT, ROWS_KEPT, ROWS_READ, SeenLink
from ripper.store.folder import OutFolder
from ripper.store.publishing import complete_interrupted
from ripper.store.runs import Run, Runs
from ripper.store.schema import IS_DEAD
from ripper.values import decode, encode

_FAILURE_KEYS = ("item", "placement", "kind", "status", "message", "attempts", "referrer")

_ITEMS = "SELECT key, parent, value, ended, counted, failure, trace FROM items"
_RECORD = "id, item, name, url, identity, line, format, dag, placement"
_OF_NAME = "FROM records WHERE run = ?1 AND name = ?2 AND (written OR ?3)"
# An item that sends one record to both files has made one record.
_FROM_BOTH_FILES = f"""
    SELECT {_RECORD} FROM (
        SELECT *, first_value(format) OVER (PARTITION BY item, line ORDER BY id) AS first
        {_OF_NAME} AND format != 'json'
    ) WHERE format = first"""

OutputKind = Literal["records", "files"]
# A record that goes out in several formats is counted in the one that has the most of its name.
# Captured errors are left out, since they would hide the loss of what they stand for.
_OUTPUT: dict[OutputKind, str] = {
    "records": f"""records WHERE run = ?1 AND (name, format) IN (SELECT name, format FROM (
        SELECT name, format, max(n) FROM (
            SELECT name, format, count(*) AS n FROM records WHERE run = ?1 GROUP BY name, format
        ) GROUP BY name))
        AND substr(line, 1, {len(ERROR_LINE_START)}) != CAST('{ERROR_LINE_START}' AS BLOB)""",
    "files": f"files WHERE run = ?1 AND path NOT LIKE '.%' AND path NOT LIKE '%{ERROR_FILE_ENDING}'",
}


class StoredRecord(NamedTuple):
    """A row of the journal's `records` table, which schema.py describes."""

    id: int
    item: bytes
    name: str
    url: str | None
    identity: bytes | None
    line: bytes
    format: str = "jsonl"
    dag: str = ""
    placement: str = ""


@dataclass(frozen=True)
class StoredItem:
    """A row of the journal's `items` table. Its JSON is parsed on first use."""

    key: bytes
    parent: bytes | None = None
    value_json: str = "null"
    ended: float | None = None  # None while the item is unfinished
    counted: bool = False
    failure_json: str | None = None
    trace_json: str = "[]"

    @cached_property
    def value(self) -> Any:
        return decode(self.value_json)

    @property
    def failure(self) -> Failure | None:
        return Failure(**decode(self.failure_json)) if self.failure_json else None


def failure_entry(failure: Failure) -> dict[str, Any]:
    """A failure in the form that failures.json, `ripper show --json` and the API give it."""
    return {key: getattr(failure, key) for key in _FAILURE_KEYS}


@contextmanager
def open_runs(out: OutFolder, purpose: str) -> Iterator[Runs]:
    """Open a read-only snapshot of the journal, in which every query sees the same commits.

    It first completes a publishing that was killed. Raises InputError if it holds no run.
    `purpose` is the verb for that message, such as "export".
    """
    cure = "Run the scraper first. If it ran with --out, give the same here."
    nothing = InputError(Fault(f"holds no run to {purpose}.", cure, file=str(out.path)))
    with reading(out.journal):
        try:
            size = out.journal.stat().st_size  # from Python 3.14, `is_file` hides a lack of permission
        except (FileNotFoundError, NotADirectoryError):
            size = 0
    if not size:
        raise nothing
    complete_interrupted(out)
    with Runs(out, read_only=True) as runs:
        runs.begin_snapshot()
        if not runs.all():
            raise nothing
        yield runs


def kept_run(runs: Runs, number: int | None, *, live: bool = False) -> Run:
    """The run with that number, or else the last: with `live`, the last that was not a replay."""
    kept = {run.id: run for run in runs.all()}
    if number is None:
        return (runs.last_live() if live else None) or kept[max(kept)]
    if number not in kept:
        cure = f"The runs that it keeps: {', '.join(map(str, kept))}."
        raise InputError(Fault(f"holds no run {number}.", cure, file=str(runs.out.path)))
    return kept[number]


class Tested(NamedTuple):
    """How many rows passed a `where`, and how many did not."""

    kept: int
    left_out: int

    @property
    def total(self) -> int:
        return self.kept + self.left_out

    @property
    def share_kept(self) -> float:
        return self.kept / self.total if self.total else 1.0


class History:
    """Queries on one run. Results that can be large are iterators, so a run need not fit in memory.

    In the SQL, `+run` keeps SQLite from using the index on `run` where reading by row id is faster.
    """

    def __init__(self, runs: Runs, run: Run) -> None:
        self.runs, self.run = runs, run
        self._db = runs._db

    # Items and failures

    def items(self, *, by_key: bool = False) -> Iterator[StoredItem]:
        """The finished items, in the order that they finished or in that of their keys."""
        clause = "run = ? ORDER BY key" if by_key else "+run = ? ORDER BY rowid"
        return (StoredItem(*row) for row in self._rows(f"{_ITEMS} WHERE {clause}"))

    def unfinished_items(self) -> list[StoredItem]:
        """The unfinished items that the journal knows of: those that have stored part of a long trace."""
        return [item for item in map(self.item, self._long_traces) if item.ended is None]

    def item(self, key: bytes) -> StoredItem:
        """The item with that key, or a placeholder if it is unfinished."""
        row = self._rows(f"{_ITEMS} WHERE run = ? AND key = ?", key).fetchone()
        return StoredItem(*row) if row else StoredItem(key, None if key == ROOT else ROOT)

    def item_keys(self, limit: int) -> list[bytes]:
        """The lowest keys of the finished items."""
        query = "SELECT key FROM items WHERE run = ? AND NOT is_row ORDER BY key LIMIT ?"
        return [key for (key,) in self._rows(query, limit)]

    def item_counts(self) -> tuple[int, int]:
        """How many items have succeeded, and how many have failed."""
        query = """SELECT (SELECT count(*) FROM items WHERE run = ?1) - count(*), count(nullif(counted, 0))
            FROM items WHERE run = ?1 AND (NOT counted OR failure IS NOT NULL)"""
        succeeded, failed = self._rows(query).fetchone()
        return succeeded, failed

    def failure_counts(self) -> tuple[int, int]:
        """How many of the failures are bad rows, and how many are links that gave a 404 or 410."""
        query = f"""SELECT count(nullif(is_row, 0)), count(nullif({IS_DEAD}, 0)) FROM items
            WHERE run = ? AND counted AND failure IS NOT NULL"""
        bad_rows, dead = self._rows(query).fetchone()
        return bad_rows, dead

    def entry_values(self) -> Iterator[Any]:
        """The values of the entry DAG's finished items, with secrets redacted."""
        query = "SELECT value FROM items WHERE run = ? AND parent = ? AND NOT is_row"
        return (decode(value) for (value,) in self._db.execute(query, (self.run.id, ROOT)))

    def has_half_done_items(self) -> bool:
        """Whether an item that has not finished has written anything, itself or by its children."""
        query = """SELECT parent FROM items WHERE run = ?1 AND parent IS NOT NULL
            UNION SELECT item FROM records WHERE run = ?1 UNION SELECT item FROM files WHERE run = ?1
            EXCEPT SELECT key FROM items WHERE run = ?1 EXCEPT SELECT ?2"""
        return self._db.execute(query, (self.run.id, ROOT)).fetchone() is not None

    def pages_behind_bad_rows(self) -> set[str]:
        """The URLs of all the pages read by the items that had a bad row."""
        rows = self._rows("SELECT DISTINCT parent, value FROM items WHERE run = ? AND is_row").fetchall()
        steps = (step for key in {key for key, _ in rows} for step in self.steps(self.item(key)))
        urls = [url for step in steps if step.detail for url in step.detail.get("pages", ())]
        return {url for url in (*urls, *(decode(value) for _, value in rows)) if isinstance(url, str)}

    def rows_read(self) -> int:
        """How many rows, good or bad, the extractions that have `each` found."""
        return sum(step.detail.get(ROWS_READ, 0) for step in self.all_steps() if step.detail)

    def rows_tested(self) -> dict[tuple[str, str], Tested]:
        """What each placement that has a `where` did with its rows, by its DAG and name."""
        found: dict[tuple[str, str], Tested] = {}
        query = """SELECT 1 FROM runs WHERE id = ? AND instr(documents, '"where"')"""
        for step in self.all_steps() if self._rows(query).fetchone() else ():
            if step.detail and LEFT_OUT in step.detail and ROWS_KEPT in step.detail:
                kept, left_out = found.get(place := (step.dag, step.placement), (0, 0))
                found[place] = Tested(kept + step.detail[ROWS_KEPT], left_out + step.detail[LEFT_OUT])
        return found

    def rows_left_out(self) -> int:
        return sum(each.left_out for each in self.rows_tested().values())

    def records_made_at(self, dag: str, placement: str) -> int:
        """How many of the records that `output_total` counts were made by one placement."""
        query = f"SELECT count(*) FROM {_OUTPUT['records']} AND dag = ?2 AND placement = ?3"
        return int(self._rows(query, dag, placement).fetchone()[0])

    def entries(self) -> Iterator[tuple[bytes, bool]]:
        """The keys of the entry DAG's own items in order, each with whether it gave a 404 or 410."""
        query = f"SELECT key, {IS_DEAD} FROM items WHERE run = ? AND parent = ? AND NOT is_row ORDER BY key"
        return self._rows(query, ROOT)

    def output_by_entry(self, kind: OutputKind) -> Iterator[tuple[bytes, int]]:
        """How much each of `entries` gave with its descendants, in order. The entry DAG's key is ROOT."""
        query = f"""WITH RECURSIVE made (key, total) AS (
            SELECT item, count(*) FROM {_OUTPUT[kind]} GROUP BY item
            UNION ALL SELECT parent, total FROM made CROSS JOIN items USING (key)
            WHERE run = ?1 AND parent != ?2
        ) SELECT key, sum(total) FROM made WHERE NOT EXISTS (
            SELECT 1 FROM items WHERE run = ?1 AND key = made.key AND parent != ?2
        ) GROUP BY key ORDER BY key"""
        return self._rows(query, ROOT)

    def some_files(self, glob: str, limit: int) -> list[str]:
        """A sample of the run's files that match. Items' keys are hashes, so the lowest are a fair one."""
        query = "SELECT path FROM files WHERE run = ? AND path GLOB ? ORDER BY item LIMIT ?"
        return [path for (path,) in self._db.execute(query, (self.run.id, glob, limit))]

    def output_total(self, kind: OutputKind) -> int:
        """How many files it has, or how many records with those that `changedOnly` held back."""
        return int(self._rows(f"SELECT count(*) FROM {_OUTPUT[kind]}").fetchone()[0])

    def has_keyed_records(self) -> bool:
        return (
            self._rows("SELECT 1 FROM records WHERE run = ? AND identity IS NOT NULL").fetchone() is not None
        )

    def has_scattered(self) -> bool:
        """Whether any item of a scatter has run a placement."""
        query = "SELECT 1 FROM items WHERE run = ? AND parent IS NOT NULL AND trace != '[]'"
        return self._rows(query).fetchone() is not None

    def has_failures(self) -> bool:
        """Whether anything failed, even if `failures` leaves it out as only passing a failure on."""
        return self._rows("SELECT 1 FROM items WHERE run = ? AND failure IS NOT NULL").fetchone() is not None

    def failures(self) -> Iterator[Failure]:
        """The failures that count, oldest first. A crawled URL's referrer is the page that linked to it."""
        query = "SELECT failure FROM items WHERE run = ? AND counted AND failure IS NOT NULL ORDER BY rowid"
        for (text,) in self._rows(query):
            failure = Failure(**decode(text))
            link = self.link(failure.item) if isinstance(failure.item, str) else None
            yield replace(failure, referrer=link.referrer) if link else failure

    # Traces

    def steps(self, item: StoredItem) -> Iterator[TraceEntry]:
        """An item's whole trace, in order."""
        for part in self._long_traces.get(item.key, ()):
            (trace,) = self._rows("SELECT trace FROM traces WHERE +run = ? AND rowid = ?", part).fetchone()
            yield from _parse_trace(trace)
        yield from _parse_trace(item.trace_json)

    def all_steps(self) -> Iterator[TraceEntry]:
        """Every step of every item, finished or not."""
        query = "SELECT trace FROM traces WHERE run = ?1 UNION ALL SELECT trace FROM items WHERE +run = ?1"
        return (step for (trace,) in self._rows(query) for step in _parse_trace(trace))

    def trace_ends(self, keys: Collection[bytes]) -> Iterator[list[TraceEntry]]:
        """The last part of each of these items' traces, which is the whole of any but a very long one."""
        query = f"SELECT trace FROM items WHERE run = ? AND key IN ({_placeholders(keys)})"
        return (_parse_trace(trace) for (trace,) in self._rows(query, *keys))

    def long_trace_parts(self, limit: int) -> Iterator[list[TraceEntry]]:
        """The first few of the parts that very long traces stored before their items finished."""
        rows = self._rows("SELECT trace FROM traces WHERE run = ? LIMIT ?", limit)
        return (_parse_trace(trace) for (trace,) in rows)

    @cached_property
    def _long_traces(self) -> dict[bytes, list[int]]:
        parts: dict[bytes, list[int]] = {}
        for key, part in self._rows("SELECT key, rowid FROM traces WHERE run = ? ORDER BY rowid"):
            parts.setdefault(key, []).append(part)
        return parts

    # Records

    def record_names(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT DISTINCT name FROM records WHERE run = ? ORDER BY 1")]

    def records(
        self, name: str, *, held_back: bool = False, skip: int = 0, after: int = 0
    ) -> Iterator[StoredRecord]:
        """The records of one name, each once however many formats it was written in.

        `held_back` includes those that `changedOnly` kept out of the files. Those up to the id `after` are
        left out, and then the first `skip`.
        """
        query, values = self._records_query(name, held_back)
        return self._records(f"{query} AND id > ? ORDER BY id LIMIT -1 OFFSET ?", *values, after, skip)

    def record_count(self, name: str) -> int:
        """How many records `records` gives for that name."""
        query, values = self._records_query(name, False)
        return int(self._rows(f"SELECT count(*) FROM ({query})", *values).fetchone()[0])

    def record_counts(self) -> list[int]:
        return [self.record_count(name) for name in self.record_names()]

    def _records_query(self, name: str, held_back: bool) -> tuple[str, tuple[object, ...]]:
        rows = self._rows("SELECT DISTINCT format FROM records WHERE run = ? AND name = ?", name)
        # json:write counts only when it is all there is: it knows no `key`, and would bring repeats back.
        formats = {format for (format,) in rows} - {"json"} or {"json"}
        if len(formats) > 1:
            return _FROM_BOTH_FILES, (name, held_back)
        return f"SELECT {_RECORD} {_OF_NAME} AND format = ?4", (name, held_back, *formats)

    def all_records(self) -> Iterator[StoredRecord]:
        """The records of every name, with those that were held back."""
        return (record for name in self.record_names() for record in self.records(name, held_back=True))

    def record(self, id: int) -> StoredRecord:
        """The record with that id, whichever run made it."""
        return StoredRecord(
            *self._db.execute(f"SELECT {_RECORD} FROM records WHERE id = ?", (id,)).fetchone()
        )

    def records_written(self) -> int:
        """How many records have been written. One that went out in several formats counts once."""
        return sum(self.record_counts())

    def records_published(self) -> int:
        """How many records the run had written when it, or a replay in its stead, was last published."""
        query = "SELECT max(added) FROM outputs, folder WHERE run = ? AND run = edition GROUP BY name"
        return sum(most for (most,) in self._rows(query))

    def records_held_back(self) -> int:
        """How many records `changedOnly` kept out of the files, counted once for each format."""
        return int(self._rows("SELECT count(*) FROM records WHERE run = ? AND NOT written").fetchone()[0])

    def lacks_unchanged(self, name: str) -> bool:
        """Whether `changedOnly` kept records of that name out of every format that they are written in."""
        query = (
            "SELECT min(written) FROM records WHERE run = ? AND name = ? AND format != 'json' GROUP BY format"
        )
        are_whole = [is_whole for (is_whole,) in self._rows(query, name)]
        return bool(are_whole) and not any(are_whole)

    def record_ids(self) -> range:
        """From the id of the run's first record to that of its last. There may be gaps between them."""
        # As two queries, each is one look-up in the index.
        (first,) = self._rows("SELECT min(id) FROM records WHERE run = ?").fetchone()
        (last,) = self._rows("SELECT max(id) FROM records WHERE run = ?").fetchone()
        return range(0) if first is None else range(first, last + 1)

    def record_urls(self) -> list[str]:
        """The URLs of the pages that records were made from."""
        rows = self._rows("SELECT DISTINCT url FROM records WHERE run = ? AND url IS NOT NULL")
        return [url for (url,) in rows]

    def urls_of_records(self, ids: Iterable[int]) -> set[str]:
        """The URLs of the pages that these records were made from, with "" for a record that had none."""
        query = (
            "SELECT coalesce(url, '') FROM records WHERE +run = ? AND id IN (SELECT value FROM json_each(?))"
        )
        return {url for (url,) in self._rows(query, encode(list(ids)).decode())}

    def records_from(self, urls: Collection[str] | None, limit: int) -> Iterator[StoredRecord]:
        """The rows, in every format, that came from pages in `urls_of_records`. None means any page."""
        ids = self.record_ids()
        query = f"SELECT {_RECORD} FROM records WHERE +run = ? AND id BETWEEN ? AND ?"
        if urls is not None:
            query += f" AND coalesce(url, '') IN ({_placeholders(urls)})"
        return self._records(f"{query} LIMIT ?", ids.start, ids.stop - 1, *(urls or ()), limit)

    # The links that a crawl saw

    def links(self) -> Iterator[SeenLink]:
        return self._links("")

    def link(self, url: str) -> SeenLink | None:
        return next(self._links("AND url = ?", url), None)

    def skipped(self) -> dict[str, int]:
        """How many links were skipped for each reason, as summary.json gives it."""
        query = """SELECT skipped, count(*) FROM sightings
            WHERE run = ? AND counted AND skipped IS NOT NULL GROUP BY skipped"""
        return dict(self._rows(query))

    def _links(self, clause: str, *values: object) -> Iterator[SeenLink]:
        query = (
            f"SELECT url, referrer, skipped, counted, original, marks FROM sightings WHERE run = ? {clause}"
        )
        for url, referrer, skipped, counted, original, marks in self._rows(query, *values):
            yield SeenLink(url, referrer, skipped, bool(counted), original, marks)

    def _records(self, query: str, *values: object) -> Iterator[StoredRecord]:
        return map(StoredRecord._make, self._rows(query, *values))

    def _rows(self, query: str, *values: object) -> sqlite3.Cursor:
        """Run a query whose first parameter is this run's number."""
        return self._db.execute(query, (self.run.id, *values))


def _parse_trace(text: str) -> list[TraceEntry]:
    return list(map(TraceEntry._make, decode(text)))


def _placeholders(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))
