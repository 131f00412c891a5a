"""Opening the journal, and the life cycle of the runs in it: beginning, reopening, ending and pruning.

`journal.RunJournal` writes what happens within a run, and `history.History` reads it. They share the
connection that `Runs` opens, which no code outside this package touches.
"""

from __future__ import annotations

import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any

from ripper.engine.protocols import ROOT
from ripper.store.database import make_private, open_database, writing
from ripper.store.folder import OutFolder, run_folder
from ripper.store.schema import MIGRATIONS, TABLES_OF_RESULTS
from ripper.values import decode, encode


@dataclass(frozen=True)
class Recipe:
    """The documents and settings that a run was made with, and their fingerprint."""

    fingerprint: str
    documents: Mapping[str, Any]
    settings: Mapping[str, Any]

    def row(self) -> tuple[str, str, str]:
        return self.fingerprint, encode(self.documents).decode(), encode(self.settings).decode()


@dataclass(frozen=True)
class Run:
    """A row of the journal's `runs` table, which schema.py describes."""

    id: int
    started: float
    ended: float | None
    fingerprint: str
    pages: int
    item_limit: int | None
    round: int
    requests: int
    files: int
    healthy: int

    @property
    def is_replay(self) -> bool:
        return self.pages != self.id


_SELECT = f"SELECT {', '.join(field.name for field in fields(Run))} FROM runs"
# A record that goes out in several formats is given once, from the format that has the most of its name.
_WRITTEN_RECORDS = """
    SELECT id, line FROM records WHERE id > :after AND written AND (name, format) IN (
        SELECT name, format FROM (SELECT name, format, max(total) FROM (
            SELECT name, format, count(*) * 2 + (format = 'jsonl') AS total FROM records
            WHERE written AND name = coalesce(:name, name) GROUP BY name, format
        ) GROUP BY name)
    ) ORDER BY id LIMIT :limit"""


class Runs:
    """An open journal. Only the holder of the folder's lock may open it for writing."""

    def __init__(self, out: OutFolder, *, read_only: bool = False) -> None:
        self.out = out
        with writing(out.journal):
            self._db = open_database(out.journal, MIGRATIONS, read_only=read_only)
        if not read_only:
            make_private(out.journal)

    def close(self) -> None:
        self._db.close()

    def begin_snapshot(self) -> None:
        """Make every later query see the same commits, even while another process writes."""
        self._db.execute("BEGIN")

    def all(self) -> list[Run]:
        """Every run that is kept, oldest first."""
        return [Run(*row) for row in self._db.execute(f"{_SELECT} ORDER BY id")]

    def get(self, run: int) -> Run:
        return Run(*self._db.execute(f"{_SELECT} WHERE id = ?", (run,)).fetchone())

    def last_live(self) -> Run | None:
        """The last run that was not a replay."""
        return next((run for run in reversed(self.all()) if not run.is_replay), None)

    def baseline(self, before: Run | None = None) -> Run | None:
        """The last healthy run, or the last before that one: the run that later ones are compared with."""
        earlier = (run for run in reversed(self.all()) if before is None or run.id < before.id)
        return next((run for run in earlier if run.healthy), None)

    def recipe(self, run: int) -> Recipe:
        query = "SELECT fingerprint, documents, settings FROM runs WHERE id = ?"
        fingerprint, documents, settings = self._db.execute(query, (run,)).fetchone()
        return Recipe(fingerprint, decode(documents), decode(settings))

    def summary(self, run: int) -> dict[str, Any] | None:
        """The run's summary as of its last end or interruption, or None if it has had neither."""
        (text,) = self._db.execute("SELECT summary FROM runs WHERE id = ?", (run,)).fetchone()
        return decode(text) if text else None

    def written_records(self, *, after: int, limit: int, name: str | None) -> Iterator[tuple[int, bytes]]:
        """The id and JSON line of the written records that follow the id `after`, of one name or of all.

        It covers every run in the journal, which suits a folder that serves a single job.
        """
        return self._db.execute(_WRITTEN_RECORDS, {"after": after, "limit": limit, "name": name})

    def begin(self, recipe: Recipe, *, limit: int | None = None, pages: int | None = None) -> Run:
        """Add a new run. For a replay, `pages` is the run whose page store it reads."""
        with self._transaction() as db:
            (run,) = db.execute(
                "INSERT INTO runs (started, fingerprint, documents, settings, pages, item_limit)"
                " VALUES (?, ?, ?, ?, 0, ?) RETURNING id",
                (time.time(), *recipe.row(), limit),
            ).fetchone()
            db.execute("UPDATE runs SET pages = ? WHERE id = ?", (pages or run, run))
        return self.get(run)

    def reopen(self, run: int, recipe: Recipe, *, from_scratch: bool, retry_failed: bool) -> Run:
        """Make a run ready to go on, by forgetting the outcome of its entry DAG.

        `retry_failed` also forgets the failed items and their ancestors, so that they run again.
        `from_scratch` forgets all of its results, though not its pages.
        """
        with self._transaction() as db:
            db.execute(
                "UPDATE runs SET fingerprint = ?, documents = ?, settings = ?, ended = NULL, healthy = 0,"
                " round = round + ?, files = files * ? WHERE id = ?",
                (*recipe.row(), retry_failed, not from_scratch, run),
            )
            if from_scratch:
                self._delete(run, TABLES_OF_RESULTS)
            if retry_failed:
                db.execute(
                    """WITH RECURSIVE again (key) AS (
                        SELECT key FROM items WHERE run = :run AND failure IS NOT NULL
                        UNION SELECT parent FROM items JOIN again USING (key) WHERE run = :run
                    ) DELETE FROM items WHERE run = :run AND key IN again""",
                    {"run": run},
                )
            db.execute("DELETE FROM items WHERE run = ? AND key = ?", (run, ROOT))
            db.execute(
                "DELETE FROM traces WHERE run = :run AND key NOT IN (SELECT key FROM items WHERE run = :run)",
                {"run": run},
            )
        return self.get(run)

    def lift_limit(self, run: int) -> None:
        with self._transaction() as db:
            db.execute("UPDATE runs SET item_limit = NULL WHERE id = ?", (run,))

    def end(self, run: int, summary: Mapping[str, Any], *, finished: bool, healthy: bool) -> None:
        """Store a run's summary. Unless it is `finished`, the next run resumes it."""
        with self._transaction() as db:
            db.execute(
                "UPDATE runs SET summary = ?, ended = ?, healthy = ? WHERE id = ?",
                (encode(summary).decode(), time.time() if finished else None, healthy, run),
            )

    def set_baseline(self, run: int) -> None:
        """Mark a run as healthy, and every later one as not."""
        with self._transaction() as db:
            db.execute("UPDATE runs SET healthy = (id = ?1) WHERE id >= ?1", (run,))

    def roll_back(self) -> None:
        """Drop whatever has been written but not committed."""
        self._db.rollback()

    def prune(self, keep: int) -> None:
        """Delete all runs but the `keep` newest, the last healthy one and the last that was no replay.

        A page store is deleted once no kept run reads it.
        """
        runs = self.all()
        healthy = [run for run in runs if run.healthy]
        live = [run for run in runs if not run.is_replay]
        kept = {*runs[-max(keep, 1) :], *healthy[-1:], *live[-1:]}
        needed = {run.pages for run in kept}
        for run in runs:
            if run in kept:
                continue
            with self._transaction() as db:
                self._delete(run.id, (*TABLES_OF_RESULTS, "outputs"))
                db.execute("DELETE FROM runs WHERE id = ?", (run.id,))
            shutil.rmtree(self.out.path / run_folder(run.id), ignore_errors=True)
        for path in self.out.journal.parent.glob("pages-*.sqlite*"):
            if not any(path.name.startswith(self.out.pages(run).name) for run in needed):
                path.unlink(missing_ok=True)

    def _delete(self, run: int, tables: tuple[str, ...]) -> None:
        for table in tables:
            self._db.execute(f"DELETE FROM {table} WHERE run = ?", (run,))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with writing(self.out.journal), self._db:
            yield self._db
