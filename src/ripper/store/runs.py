"""Opening the journal, and the life cycle of the runs in it: beginning, reopening, ending and pruning.

`journal.RunJournal` writes what happens within a run, and `history.History` reads it. They share the
connection that `Runs` opens, which no code outside this package touches.
"""

from __future__ import annotations

import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, fields, replace
from itertools import pairwise
from json import JSONDecodeError
from pathlib import Path
from typing import Any, NamedTuple, Self

from ripper.engine.protocols import ROOT
from ripper.errors import Fault, InputError, RunError
from ripper.store.database import damaged, is_damage, make_private, open_database, writing
from ripper.store.folder import OutFolder, run_folder
from ripper.store.frontiers import delete_frontiers
from ripper.store.read_only import is_stale
from ripper.store.recordfiles import FILE_TYPES, CsvFile, JsonLinesFile
from ripper.store.schema import JSON_COLUMNS, MIGRATIONS, TABLES_OF_RESULTS
from ripper.store.targets import Target, successor
from ripper.store.traffic import Traffic
from ripper.values import decode, encode

Output = tuple[str, str]  # the name and format of a record file
# Runs are compared only if these are equal.
SCOPE_SETTINGS = ("input", "crawler", "categories", "baseUrl", "apiUrl")


class Feed(NamedTuple):
    """An output whose records have a key, and so can be followed from run to run."""

    name: str
    format: str
    key: Sequence[str]
    ignore: Sequence[str]
    removed: bool

    @property
    def output(self) -> Output:
        return self.name, self.format


def targets_json(targets: Sequence[Target]) -> str:
    return encode([astuple(each) for each in targets]).decode()


def targets_from(text: str) -> list[Target]:
    return [Target(*each) for each in decode(text)]


@dataclass(frozen=True)
class Recipe:
    """The documents and settings that a run was made with, and their fingerprint."""

    fingerprint: str
    documents: Mapping[str, Any]
    settings: Mapping[str, Any]
    scope: str | None = None  # a hash of the settings that choose what is scraped; version 1 has none
    outputs: Sequence[Output] = ()  # the record files that its documents name
    targets: Sequence[Target] = ()  # and the sinks
    feeds: Sequence[Feed] = ()

    def row(self) -> tuple[str | None, ...]:
        documents, settings, outputs, feeds = (
            encode(each).decode() for each in (self.documents, self.settings, self.outputs, self.feeds)
        )
        return self.fingerprint, documents, settings, self.scope, outputs, targets_json(self.targets), feeds

    def feed(self, output: Output) -> Feed | None:
        return next((each for each in self.feeds if each.output == output), None)

    def escapes_formulas(self, name: str) -> bool:
        """Whether CSV of the records of this name has its apostrophes: unless a writer turns them off."""
        configs = (each.get("config") or {} for dag in self.documents.values() for each in dag["nodes"])
        return not any(
            each.get("escapeFormulas") is False and each.get("name", "records") == name for each in configs
        )

    @property
    def appends(self) -> bool:
        """The setting `output.append`."""
        return bool((self.settings.get("output") or {}).get("append"))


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


class Runs:
    """An open journal. Only the holder of the folder's lock may open it for writing.

    As a context manager it closes the journal, and turns the errors of a damaged one into an InputError.
    """

    def __init__(self, out: OutFolder, *, read_only: bool = False) -> None:
        self.out = out
        with writing(out.journal):
            self._db = open_database(out.journal, MIGRATIONS, read_only=read_only)
        if not read_only:
            make_private(out.journal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if isinstance(error, Exception | None) and is_stale(self._db):
                why = "was written by a run while it was being read."
                raise InputError(Fault(why, "Run the command again.", file=str(self.out.journal))) from error
            if isinstance(error, Exception) and (cause := self._damage(error)):
                raise damaged(self.out.journal, cause) from error
        finally:
            self.close()

    def _damage(self, error: Exception) -> object:
        """What is wrong with the journal, if anything is, after an error that damage could explain."""
        cause = error.__cause__ if isinstance(error, RunError) else error
        if not isinstance(cause, sqlite3.Error | JSONDecodeError | UnicodeError | TypeError):
            return None
        try:
            self._db.rollback()
            if self._db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                return "it fails SQLite's integrity check"
            for table, columns in JSON_COLUMNS.items():
                invalid = " OR ".join(
                    f"NOT json_valid(CAST(coalesce({each}, 0) AS TEXT))" for each in columns
                )
                if self._db.execute(f"SELECT 1 FROM {table} WHERE {invalid}").fetchone():
                    return f"a row of its {table} is not valid JSON"
            for table in (*TABLES_OF_RESULTS, "latest", "outputs", "folder", "sent", "crawl_notes"):
                self._db.execute(f"SELECT 1 FROM {table} LIMIT 1")
        except sqlite3.Error as found:
            return found if is_damage(found) else None
        return None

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

    def baseline(self, of: Run | None = None) -> Run | None:
        """The last good run, which later ones are compared with. For a run, the last of no later pages."""
        others = (
            run for run in reversed(self.all()) if of is None or (run.id != of.id and run.pages <= of.pages)
        )
        return next((run for run in others if run.healthy), None)

    def last_before_drift(self) -> Run | None:
        """The last healthy run or, if the same documents have since reported drift, the last one before that.

        Drift that rests on a single record holds no run back, so a healthy run may be a broken one. Accepting
        a run makes it the only healthy one.
        """
        return next(iter(self._around_drift()), None)

    def _around_drift(self) -> list[Run]:
        """That run, and then the one whose summary reports the drift, if there is one."""
        healthy = [run for run in self.all() if run.healthy]
        chosen = healthy[-1:]
        for earlier, run in reversed(list(pairwise(healthy))):
            if run.fingerprint != healthy[-1].fingerprint:
                break
            if (self.summary(run.id) or {}).get("drift"):
                chosen = [earlier, run]
        return chosen

    def published(self) -> Run | None:
        """The run that was published last, whose output is in `<out>`."""
        row = self._db.execute(f"{_SELECT} WHERE id = (SELECT published FROM folder)").fetchone()
        return Run(*row) if row else None

    def is_publishing(self) -> bool:
        """Whether the publishing of that run is not yet complete."""
        return self._db.execute("SELECT 1 FROM folder WHERE publishing IS NOT NULL").fetchone() is not None

    def recipe(self, run: int) -> Recipe:
        query = """SELECT fingerprint, documents, settings, scope, outputs, targets, feeds
            FROM runs WHERE id = ?"""
        row = self._db.execute(query, (run,)).fetchone()
        fingerprint, documents, settings, scope, outputs, targets, feeds = row
        keyed = [Feed(*each) for each in decode(feeds)]
        declared = [(name, format) for name, format in decode(outputs)]
        return Recipe(
            fingerprint, decode(documents), decode(settings), scope, declared, targets_from(targets), keyed
        )

    def traffic(self, run: int) -> Traffic:
        return Traffic.from_stored(
            self._db.execute("SELECT traffic FROM runs WHERE id = ?", (run,)).fetchone()[0]
        )

    def page_commits(self, run: int) -> int:
        """How many commits the run's page store had made when the journal made its last."""
        count: int = self._db.execute("SELECT page_commits FROM runs WHERE id = ?", (run,)).fetchone()[0]
        return count

    def record_file(self, run: int, name: str, format: str, prefix: str = "") -> JsonLinesFile:
        """A run's record file, in the form that its writers ask for. `prefix` says where under `<out>`."""
        path = f"{prefix}{name}.{format}"
        if FILE_TYPES[format] is CsvFile:
            return CsvFile(self.out, path, escape_formulas=self.recipe(run).escapes_formulas(name))
        return FILE_TYPES[format](self.out, path)

    def record_files(self, run: int) -> list[Output]:
        """The record files that a run's documents name, and any others that it has records for."""
        used = self._db.execute("SELECT DISTINCT name, format FROM records WHERE run = ?", (run,))
        return sorted({*self.recipe(run).outputs, *(each for each in used if each[1] in FILE_TYPES)})

    def make_only_baseline(self, run: int) -> None:
        """Let no later run, and no repair, be compared with any run but this one."""
        with self.transaction() as db:
            db.execute("UPDATE runs SET healthy = (id = ?)", (run,))

    def summary(self, run: int) -> dict[str, Any] | None:
        """The run's summary as of its last end or interruption, or None if it has had neither."""
        (text,) = self._db.execute("SELECT summary FROM runs WHERE id = ?", (run,)).fetchone()
        return decode(text) if text else None

    def begin(self, recipe: Recipe, *, limit: int | None = None, pages: int | None = None) -> Run:
        """Add a new run. For a replay, `pages` is the run whose page store it reads."""
        with self.transaction() as db:
            run = db.execute(
                "INSERT INTO runs (started, fingerprint, documents, settings, scope, outputs, targets,"
                " feeds, pages, item_limit) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?)",
                (time.time(), *recipe.row(), limit),
            ).lastrowid
            assert run is not None
            db.execute("UPDATE runs SET pages = ? WHERE id = ?", (pages or run, run))
            # Whatever has this number is from a journal that was lost or restored, and must not pass for new.
            for path in self.out.journal.parent.glob(f"{self.out.pages(run).name}*"):
                _remove(path)
            shutil.rmtree(self.out.path / run_folder(run), ignore_errors=True)
        return self.get(run)

    def reopen(self, run: int, recipe: Recipe, *, from_scratch: bool, retry_failed: bool) -> Run:
        """Make a run ready to go on, by forgetting the outcome of its entry DAG.

        `retry_failed` also forgets the failed items and their ancestors, so that they run again.
        `from_scratch` forgets all of its results, though not its pages. After either, its crawls begin
        again at their start URLs, and go over the stored pages.
        """
        with self.transaction() as db:
            if not from_scratch:
                recipe = replace(recipe, targets=self._retarget(run, recipe.targets))
            db.execute(
                "UPDATE runs SET fingerprint = ?, documents = ?, settings = ?, scope = ?, outputs = ?,"
                " targets = ?, feeds = ?, ended = NULL, round = round + ?, files = files * ?,"
                " healthy = healthy * ? WHERE id = ?",
                (*recipe.row(), retry_failed, not from_scratch, not from_scratch, run),
            )
            if from_scratch or retry_failed:
                delete_frontiers(db, run)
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

    def _retarget(self, run: int, now: Sequence[Target]) -> list[Target]:
        """A reopened run's targets. The records that it has follow a sink whose config has been edited."""
        then, kept = self.recipe(run).targets, list(now)
        for target in then:
            if (heir := successor(target, then, now)) is None:
                kept.append(target)
            elif heir.format != target.format:
                query = "UPDATE records SET format = ? WHERE run = ? AND name = ? AND format = ?"
                self._db.execute(query, (heir.format, run, *target.output))
        return kept

    def rewind_crawls(self, run: int) -> None:
        """Make the run's crawls give their URLs again from the first, in the order that they find them."""
        with self.transaction() as db:
            delete_frontiers(db, run)

    def lift_limit(self, run: int) -> None:
        with self.transaction() as db:
            db.execute("UPDATE runs SET item_limit = NULL WHERE id = ?", (run,))

    def end(self, run: int, summary: Mapping[str, Any], *, finished: bool) -> None:
        """Store an unpublished run's summary. Unless it is `finished`, the next run resumes it."""
        with self.transaction() as db:
            db.execute(
                "UPDATE runs SET summary = ?, ended = ? WHERE id = ?",
                (encode(summary).decode(), time.time() if finished else None, run),
            )

    def roll_back(self) -> None:
        """Drop whatever has been written but not committed."""
        self._db.rollback()

    def prune(self, keep: int) -> None:
        """Delete all runs but the `keep` newest, the last healthy and published ones, and the last live one.

        The runs on both sides of drift that was published are kept too, since a repair starts from them.
        A page store is deleted once no kept run reads it.
        """
        runs = self.all()
        healthy = [run for run in runs if run.healthy]
        live = [run for run in runs if not run.is_replay]
        kept = {*runs[-max(keep, 1) :], *healthy[-1:], *live[-1:], *filter(None, [self.published()])}
        kept.update(self._around_drift())
        needed = {run.pages for run in kept}
        for run in runs:
            if run.ended is not None or run not in kept:
                self.rewind_crawls(run.id)  # only a resume reads a frontier
            if run in kept:
                continue
            with self.transaction() as db:
                self._delete(run.id, TABLES_OF_RESULTS)
                if run.pages not in needed:
                    self._delete(run.pages, ("outputs", "sent"))
                db.execute("DELETE FROM runs WHERE id = ?", (run.id,))
            shutil.rmtree(self.out.path / run_folder(run.id), ignore_errors=True)
        for path in self.out.journal.parent.glob("pages-*.sqlite*"):
            if not any(path.name.startswith(self.out.pages(run).name) for run in needed):
                _remove(path)

    def _delete(self, run: int, tables: tuple[str, ...]) -> None:
        for table in tables:
            self._db.execute(f"DELETE FROM {table} WHERE run = ?", (run,))

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """One transaction, for the modules of this package."""
        with writing(self.out.journal), self._db:
            yield self._db


def _remove(path: Path) -> None:
    """Remove a file of a page store, or its folder of large downloads."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
