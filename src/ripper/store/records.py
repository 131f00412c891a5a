"""A run's records: inserted into the journal, and copied to their files once that is committed.

`journal.RunJournal` owns the `RecordLog`, and the transaction that it writes in. This module applies a
writer's `key` and `changedOnly`, and decides when a record file is set aside, appended to or rebuilt.
"""

from __future__ import annotations

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from hashlib import blake2b

import orjson

from ripper.engine.protocols import Staged
from ripper.store.effects import Records
from ripper.store.folder import OutFolder
from ripper.store.recordfiles import FILE_TYPES, JsonLinesFile
from ripper.values import decode, encode

Output = tuple[str, str]  # a name and a format


class RecordLog:
    """The records of the run in progress, and the files that they go to.

    `declared` are the files that the run's documents name, and `append` is the setting `output.append`.
    """

    def __init__(
        self, db: sqlite3.Connection, out: OutFolder, run: int, declared: Iterable[Output], *, append: bool
    ) -> None:
        self._db = db
        self._out = out
        self._run = run
        self._declared = tuple(declared)
        self._append = append
        self._files: dict[Output, JsonLinesFile] = {}
        self._kept: dict[Output, int] = {}  # how many of a file's rows came from earlier runs
        self._unwritten: defaultdict[Output, list[bytes]] = defaultdict(list)  # not yet in their files
        self._new: set[Output] = set()  # files that this process has not written yet
        self._stale: set[Output] = set()  # files that hold rows which the journal has dropped
        self._counts: Counter[Output] = Counter()
        query = "SELECT name, format, kept FROM outputs WHERE run = ?"
        for name, format, kept in db.execute(query, (run,)).fetchall():
            self._track((name, format), kept)
        self.recount()

    @property
    def written(self) -> int:
        """How many records have been written. One that goes out in several formats counts once."""
        most: Counter[str] = Counter()
        for (name, _), count in self._counts.items():
            most[name] = max(most[name], count)
        return most.total()

    def add(
        self, item: bytes, staged: Staged, records: Records, url: str | None
    ) -> tuple[int | None, int | None]:
        """Insert records in the open transaction, and return the ids of the first and last new rows."""
        output = (records.name, records.format)
        first = last = None
        for number, line in enumerate(records.lines):
            identity = records.identities[number] if records.identities else None
            if identity is not None and self._is_repeat(output, identity):
                continue
            written = identity is None or self._changed(output, identity, line) or not records.changed_only
            last = self._db.execute(
                "INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (self._run, item, *output, identity, written, staged.dag, staged.placement, url, line),
            ).lastrowid
            first = first or last
            if written:
                self._counts[output] += 1
                if records.format in FILE_TYPES:
                    self._unwritten[output].append(line)
        return first, last

    def holds(self, first: int, last: int, records: Records) -> bool:
        """Whether the rows with ids from `first` to `last` are exactly these records."""
        rows = self._db.execute(
            "SELECT line FROM records WHERE id BETWEEN ? AND ? ORDER BY id", (first, last)
        )
        return tuple(line for (line,) in rows) == records.lines

    def remove(self, first: int, last: int) -> None:
        """Delete the rows with ids from `first` to `last`. Their files keep them until they are rebuilt."""
        query = "DELETE FROM records WHERE id BETWEEN ? AND ? RETURNING name, format, written"
        for name, format, written in self._db.execute(query, (first, last)).fetchall():
            self._counts[name, format] -= written
            if format in FILE_TYPES:
                self._stale.add((name, format))

    def take_over_files(self, *, even_without_records: bool = False) -> None:
        """Make the record files this run's, by setting the last run's aside or counting the rows to keep.

        Call it before the transaction is committed. Until then this run has written nothing to the files, so
        repeating it after a crash loses nothing.
        """
        if not self._unwritten and not even_without_records:
            return
        for output in (*self._declared, *self._unwritten):
            if output in self._files:
                continue
            file = FILE_TYPES[output[1]](self._out, *output)
            if not self._append:
                file.set_aside()
            kept = file.count()
            self._db.execute("INSERT INTO outputs VALUES (?, ?, ?, ?)", (self._run, *output, kept))
            self._track(output, kept)

    def write_files(self, *, rebuild: bool) -> None:
        """Bring the files up to the last commit. One that has lost rows is rewritten only with `rebuild`.

        A process always rebuilds a file the first time, since a crash may have torn it or left it behind.
        """
        for output, file in self._files.items():
            lines = self._unwritten.pop(output, None)
            if output in self._new or (rebuild and output in self._stale):
                file.rebuild(self._kept[output], partial(self._lines, output))
                self._new.discard(output)
                self._stale.discard(output)
            elif lines:
                file.append(lines)

    def _track(self, output: Output, kept: int) -> None:
        self._files[output] = FILE_TYPES[output[1]](self._out, *output)
        self._kept[output] = kept
        self._new.add(output)

    def recount(self) -> None:
        """Take the counts from the journal again, as after a rollback."""
        query = "SELECT name, format, count(*) FROM records WHERE run = ? AND written GROUP BY 1, 2"
        self._counts = Counter(
            {(name, format): n for name, format, n in self._db.execute(query, (self._run,))}
        )

    def _lines(self, output: Output) -> Iterator[bytes]:
        query = "SELECT line FROM records WHERE run = ? AND name = ? AND format = ? AND written ORDER BY id"
        return (line for (line,) in self._db.execute(query, (self._run, *output)))

    def _is_repeat(self, output: Output, identity: bytes) -> bool:
        query = "SELECT 1 FROM records WHERE run = ? AND name = ? AND format = ? AND identity = ?"
        return self._db.execute(query, (self._run, *output, identity)).fetchone() is not None

    def _changed(self, output: Output, identity: bytes, line: bytes) -> bool:
        """Note a key's value, and say whether it differs from the one that earlier runs left."""
        digest = blake2b(encode(decode(line), orjson.OPT_SORT_KEYS), digest_size=16).digest()
        (earlier,) = self._db.execute(
            """INSERT INTO latest VALUES (?, ?, ?, ?, ?, NULL) ON CONFLICT DO UPDATE
            SET earlier = CASE run WHEN excluded.run THEN earlier ELSE digest END,
                run = excluded.run, digest = excluded.digest
            RETURNING earlier""",
            (*output, identity, self._run, digest),
        ).fetchone()
        return bool(earlier != digest)
