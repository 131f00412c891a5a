"""A run's records: inserted into the journal, and copied to their files once that is committed.

`journal.RunJournal` owns the `RecordLog`, and the transaction that it writes in. This module applies a
writer's `key`, `changedOnly` and `ignore`. The files hold this run's records alone; `publishing` sets the old
ones aside or adds to them.
"""

from __future__ import annotations

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from ripper.engine.protocols import Staged
from ripper.store.changes import Changes, digest_of
from ripper.store.effects import Records
from ripper.store.recordfiles import FILE_TYPES, JsonLinesFile
from ripper.store.runs import Output, Run, Runs
from ripper.store.tail import RecordTail

_REPEATS_UNDER_OTHER_NAMES = """SELECT total(repeats) FROM (
    SELECT sum(copies) - max(copies) AS repeats FROM (
        SELECT item, line, max(copies) AS copies FROM (
            SELECT item, line, name, count(*) AS copies FROM records
            WHERE run = ? AND written GROUP BY item, line, name, format
        ) GROUP BY item, line, name
    ) GROUP BY item, line)"""


def written_lines(db: sqlite3.Connection, run: int, output: Output) -> Iterator[bytes]:
    """The JSON of the records that belong in one of a run's files, in order."""
    query = "SELECT line FROM records WHERE run = ? AND name = ? AND format = ? AND written ORDER BY id"
    return (line for (line,) in db.execute(query, (run, *output)))


class RecordLog:
    """The records of the run in progress, and the files that they go to under the workspace's `prefix`."""

    def __init__(self, runs: Runs, run: Run, prefix: str) -> None:
        self._db, self._runs, self._run, self._prefix = runs._db, runs, run, prefix
        self._changes = Changes(runs, run)
        self._outputs = runs.record_files(run.id)
        self._files: dict[Output, JsonLinesFile] = {}  # those that this process has written
        self._unwritten: defaultdict[Output, list[bytes]] = defaultdict(list)  # not yet in their files
        self._stale: set[Output] = set()  # files that hold rows which the journal has dropped
        self._counts: Counter[Output] = Counter()
        self._page_rows: dict[int, int] | None = None  # for `once_per_page`: row ids by a hash of the row
        self.tail: RecordTail | None = None  # of a stream
        self.recount()
        query = "SELECT coalesce(max(id), 0) FROM records"
        (self._last_inherited,) = self._db.execute(query).fetchone()  # later rows are this process's

    @property
    def written(self) -> int:
        """How many records have been written. One that goes out in several formats counts once."""
        most: Counter[str] = Counter()
        in_tables = {name for name, format in self._counts if format != "json"}
        for (name, format), count in self._counts.items():
            if format != "json" or name not in in_tables:  # as in `History.records`
                most[name] = max(most[name], count)
        return most.total()

    def distinct(self, table_sizes: Callable[[], list[int]]) -> int:
        """How many records the tables have, with one that an item wrote under several names counted once.

        This is slow, as `table_sizes` is.
        """
        if len(self._counts) < 2 and not any(format == "json" for _, format in self._counts):
            return self.written
        counts = table_sizes()
        if len(counts) < 2:
            return sum(counts)
        (repeats,) = self._db.execute(_REPEATS_UNDER_OTHER_NAMES, (self._run.id,)).fetchone()
        return max(sum(counts) - int(repeats), *counts)

    def add(
        self, item: bytes, staged: Staged, records: Records, url: str | None
    ) -> tuple[int | None, int | None]:
        """Insert records in the open transaction, and return the ids of the first and last new rows."""
        output = (records.name, records.format)
        ignore = {*records.ignore, *self._changes.ignored(output)}
        first = last = None
        for number, line in enumerate(records.lines):
            identity = records.identities[number] if records.identities else None
            digest, written = None, True
            if identity is not None:
                if self._is_repeat(output, identity, item):
                    continue
                digest = digest_of(line, ignore)
                written = not records.changed_only or self._changes.differs(*output, identity, digest)
            elif records.once_per_page and self._is_from_another_item(output, url, line, item):
                continue
            row = (self._run.id, item, *output, identity, int(written), staged.dag, staged.placement, url)
            last = self._db.execute(
                "INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*row, line, digest, int(records.changed_only and digest is not None)),
            ).lastrowid
            first = first or last
            if records.once_per_page and self._page_rows is not None and last:
                self._page_rows[hash((*output, url, line))] = last
            if written:
                self._counts[output] += 1
                if output in self._files:
                    self._unwritten[output].append(line)
        return first, last

    def false_repeats(self, item: bytes, records: Records) -> Iterator[bytes]:
        """The partly blank keys by which one of `records` would pass for a repeat of a different one."""
        query = """SELECT line FROM records
            WHERE run = ? AND name = ? AND format = ? AND identity = ? AND item != ?"""
        first: dict[bytes, bytes] = {}
        for at in records.partly_blank:
            identity, line = (records.identities or ())[at], records.lines[at]
            if identity not in first:
                row = self._db.execute(query, (self._run.id, records.name, records.format, identity, item))
                (first[identity],) = row.fetchone() or (line,)
            if first[identity] != line:
                yield identity

    def holds(self, first: int | None, last: int | None, records: Records) -> bool:
        """Whether the rows with ids from `first` to `last` are exactly these records."""
        rows = self._db.execute(
            "SELECT line FROM records WHERE id BETWEEN ? AND ? ORDER BY id", (first, last)
        )
        return tuple(line for (line,) in rows) == records.lines

    def remove(self, first: int | None, last: int | None) -> None:
        """Delete the rows with ids from `first` to `last`. Their files keep them until they are rebuilt."""
        where = "FROM records WHERE id BETWEEN ? AND ?"
        for name, format, written in self._db.execute(f"SELECT name, format, written {where}", (first, last)):
            self._counts[name, format] -= written
            self._stale.add((name, format))
        self._db.execute(f"DELETE {where}", (first, last))
        if self.tail:
            self.tail.note_removal()

    def write_files(self, *, rebuild: bool, even_empty: bool) -> None:
        """Bring the files up to the last commit. One that has lost rows is rewritten only with `rebuild`.

        A process always rebuilds a file the first time, since a crash may have torn it or left it behind.
        `even_empty` also makes the files that have no record.
        """
        for output in {*self._counts, *(self._outputs if even_empty else ())}:
            name, format = output
            if format not in FILE_TYPES:
                continue
            lines = self._unwritten.pop(output, None)
            if output not in self._files or (rebuild and output in self._stale):
                file = self._files[output] = self._runs.record_file(self._run.id, name, format, self._prefix)
                file.rebuild(partial(written_lines, self._db, self._run.id, output))
                self._stale.discard(output)
            elif lines:
                self._files[output].append(lines)

    def recount(self) -> None:
        """Take the counts from the journal again, as after a rollback."""
        query = "SELECT name, format, sum(written) FROM records WHERE run = ? GROUP BY 1, 2"
        self._counts = Counter(
            {(name, format): n for name, format, n in self._db.execute(query, (self._run.id,))}
        )

    def _is_from_another_item(self, output: Output, url: str | None, line: bytes, item: bytes) -> bool:
        """Whether another item has written this very record from the page at `url`."""
        if self._page_rows is None:
            query = "SELECT id, name, format, url, line FROM records WHERE run = ?"
            self._page_rows = {hash(row[1:]): row[0] for row in self._db.execute(query, (self._run.id,))}
        known = url and self._page_rows.get(hash((*output, url, line)))
        query = "SELECT 1 FROM records WHERE id = ? AND url = ? AND line = ? AND item != ?"
        return bool(known and self._db.execute(query, (known, url, line, item)).fetchone())

    def _is_repeat(self, output: Output, identity: bytes, item: bytes) -> bool:
        """Whether the run has a record with this key. One that a retried item wrote before gives way."""
        query = "SELECT id, item FROM records WHERE run = ? AND name = ? AND format = ? AND identity = ?"
        row = self._db.execute(query, (self._run.id, *output, identity)).fetchone()
        if row and self._run.round and row[1] == item and row[0] <= self._last_inherited:
            self.remove(row[0], row[0])
            return False
        return row is not None
