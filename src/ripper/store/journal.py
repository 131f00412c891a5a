"""Writing one run to the journal: each item's outcome and its effects, committed together.

The engine calls `finished`, `commit`, `enqueued` and `observe`: its `Journal` protocol. The runner calls
`flush`. Records are passed on to `records.RecordLog`, and files to `folder.OutFolder`.
"""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from typing import Any, Protocol

from ripper.engine.protocols import ROOT, Commit, Effect, Failure, Outcome, QueuePage, Staged, TraceEntry
from ripper.engine.transfer import trace_json
from ripper.errors import RunError
from ripper.settings.secrets import Secrets
from ripper.store.database import cannot_write, insert_many
from ripper.store.effects import BadRows, File, Records, SeenLink, Spooled, bad_rows_of
from ripper.store.folder import RUNS
from ripper.store.frontiers import Frontiers
from ripper.store.history import History
from ripper.store.queues import Queues
from ripper.store.records import RecordLog
from ripper.store.run_files import path_beside
from ripper.store.runs import Run, Runs
from ripper.values import decode, encode

# Commits are inserted this many at a time: SQLite is much quicker while its code is in the CPU's cache.
BATCH = 128


class Pacer(Protocol):
    """Holds the run to the pace of a stream's reader. Every item of every worker passes the journal."""

    async def before_item(self) -> None: ...

    async def after_records(self, *, goes_on: bool) -> None: ...


class RunJournal:
    """The journal of the run in progress.

    Commits gather in one SQLite transaction, which `flush` makes durable, so a crash loses whole commits
    only. The counts, and queries through `history`, are up to date after a `flush`. Output goes under
    `prefix`, which `workspace.Workspace.occupy` gives.
    """

    def __init__(self, runs: Runs, run: Run, secrets: Secrets, prefix: str = "") -> None:
        self._db = runs._db
        self._out = runs.out
        self._run = run
        self._prefix = prefix
        self._have_bad_rows: set[bytes] = set()  # unfinished items, which a retry will run again
        self._secrets = secrets
        self._has_secrets = bool(secrets)
        # Set under --limit, where an effect that a retry does not repeat may just not have been reached.
        self.is_limited = False
        self._error: RunError | None = None  # once set, every write raises it
        self._pending: dict[bytes, Commit] = {}  # by item, in order
        self._links: list[SeenLink] = []
        # Called with the value and the failure of each counted item, once `flush` has made it durable.
        self.on_item: Callable[[Any, Failure | None], None] | None = None
        self._unannounced: list[tuple[Any, Failure | None]] = []
        self.pacer: Pacer | None = None
        self.traffic = runs.traffic(run.id)
        self.page_commits = runs.page_commits(run.id)
        self._saved = (run.requests, run.files, self.traffic.stored(), self.page_commits)
        self.history = History(runs, run)
        self.records = RecordLog(runs, run, prefix)
        self.requests, self.files = run.requests, run.files
        self.succeeded, self.failed = self.history.item_counts()
        # While these are false, the look-ups of finished items and of effects can be left out.
        self.may_meet_again = self._has_rows("items")  # also set if a worker's death may repeat an item
        self._has_effects = self._has_rows("effects")
        self._has_enqueued = self._has_rows("queue")
        self._queues = Queues(self._db, run.id, secrets)
        self.frontiers = Frontiers(self._db, run.id, secrets, self._guarded)

    async def finished(self, key: bytes) -> Outcome | None:
        """The outcome of an item that this run has already finished, so that a resume can skip it."""
        if self.pacer:
            await self.pacer.before_item()
        return self.outcome_of(key) if self.may_meet_again else None

    def outcome_of(self, key: bytes) -> Outcome | None:
        """As `finished`, without waiting for a stream's reader."""
        query = "SELECT failure, collected, is_outer FROM items WHERE run = ? AND key = ?"
        if self._error or key in self._pending:
            self._write_pending()
        if (row := self._db.execute(query, (self._run.id, key)).fetchone()) is None:
            return None
        failure, collected, outer = row
        return Outcome(
            failure and Failure(**decode(failure)),
            collected and self._secrets.restore(collected).encode(),
            bool(outer),
            self._has_enqueued,
        )

    async def finished_in_worker(self, key: bytes) -> Outcome | None:
        """As `finished`, for an item of a nested scatter, which is met again if its worker dies."""
        self.may_meet_again = True
        return await self.finished(key)

    async def commit(self, commit: Commit) -> None:
        """Queue an item's outcome, effects and trace to be written together."""
        if self._error or commit.key in self._pending:
            self._write_pending()
        self._pending[commit.key] = commit
        if commit.enqueued:
            self._has_enqueued = True
        # Files are put in place at once, since a later placement may read them.
        if len(self._pending) >= BATCH or any(type(each.effect) is not Records for each in commit.effects):
            self._write_pending()
        if self.pacer and any(type(each.effect) is Records for each in commit.effects):
            await self.pacer.after_records(goes_on=commit.outcome is None)

    async def enqueued(self, queue: bytes, after: int, count: int, lane: str | None) -> QueuePage:
        """A page of the values that the commits so far have added to a scatter."""
        if not self._has_enqueued:
            return QueuePage((), 0)
        self._write_pending()
        return self._queues.read(queue, after, count, lane)

    async def observe(self, facts: Sequence[object]) -> None:
        """Queue the links among `facts` to be written."""
        self._links += [fact for fact in facts if isinstance(fact, SeenLink)]
        if self._error or len(self._links) >= BATCH:
            self._write_pending()

    def _write_pending(self) -> None:
        """Insert the queued links and commits into the open transaction."""
        if self._error:
            raise self._error
        commits, links, self._pending, self._links = self._pending, self._links, {}, []
        try:
            self._add_sightings(links)
            for commit in commits.values():
                self._write(commit)
        except Exception as error:
            raise self._abort(error) from error

    def _add_sightings(self, links: list[SeenLink]) -> None:
        redact = self._secrets.redact if self._has_secrets else str
        # Python binds "" several times as quickly as None.
        rows = [
            (redact(url), redact(by or ""), skipped or "", int(counted), redact(of or ""), marks or "")
            for url, by, skipped, counted, of, marks in links
        ]
        row = f"({self._run.id:d}, ?, nullif(?, ''), nullif(?, ''), ?, nullif(?, ''), nullif(?, ''))"
        on_conflict = """ON CONFLICT (run, url) DO UPDATE
            SET skipped = excluded.skipped, counted = excluded.counted, original = excluded.original,
                marks = coalesce(excluded.marks, marks)"""
        insert_many(self._db, "INSERT INTO sightings", row, rows, on_conflict)

    def _write(self, commit: Commit) -> None:
        outcome = commit.outcome
        if outcome is not None and not self._add_item(commit, outcome):
            return  # it has been committed before
        if commit.enqueued:
            self._queues.add(commit.enqueued)
        if outcome is None and commit.trace:
            row = (self._run.id, commit.key, self._trace(commit.trace))
            self._db.execute("INSERT INTO traces VALUES (?, ?, ?)", row)
        if self._run.round and outcome and not outcome.failure and not self.is_limited:
            self._drop_abandoned(commit)
        for staged in commit.effects:
            if bad_rows := self._bad_rows(commit.key, staged.effect):
                self._add_bad_rows(commit, staged, bad_rows)
        may_run_again = outcome is None or outcome.outer or outcome.failure is not None
        if commit.key in self._have_bad_rows:
            may_run_again = True
            if outcome:
                self._have_bad_rows.remove(commit.key)
        for staged in commit.effects:
            self._apply(commit.key, staged, remember=may_run_again)

    def flush(self, *, last: bool = False, even_empty: bool = False) -> None:
        """Make the commits so far durable, and then copy their records to the record files.

        `last` also rewrites a file from which a retry has removed records. `even_empty` also makes the
        files that have no record.
        """
        self._guarded(lambda: self._links.extend(self.frontiers.write()))
        self._write_pending()
        try:
            if self._saved != (
                counts := (self.requests, self.files, self.traffic.stored(), self.page_commits)
            ):
                self._saved = counts
                self._db.execute(
                    "UPDATE runs SET requests = ?, files = ?, traffic = ?, page_commits = ? WHERE id = ?",
                    (*self._saved, self._run.id),
                )
            self._db.commit()
            self.records.write_files(rebuild=last, even_empty=even_empty)
        except Exception as error:
            raise self._abort(error) from error
        if self.on_item:
            items, self._unannounced = self._unannounced, []
            for value, failure in items:
                self.on_item(value, failure)

    def _guarded(self, write: Callable[[], None]) -> None:
        if self._error:
            raise self._error
        try:
            write()
        except Exception as error:
            raise self._abort(error) from error

    def _has_rows(self, table: str) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM {table} WHERE run = ?", (self._run.id,)).fetchone())

    def _abort(self, error: Exception) -> Exception:
        """Roll back what may be half a commit, and return the error that every later write raises."""
        self._db.rollback()
        self.succeeded, self.failed = self.history.item_counts()
        self.records.recount()
        if isinstance(error, sqlite3.Error | OSError):
            error = cannot_write(self._out.journal, error)
        self._error = error if isinstance(error, RunError) else RunError(f"the journal failed: {error!r}")
        return self._error

    def _add_item(self, commit: Commit, outcome: Outcome, *, is_row: bool = False) -> bool:
        """Insert a finished item and count it. Returns False if it was there already."""
        value = self._json(commit.value)
        failure = outcome.failure and self._json(
            {name: getattr(outcome.failure, name) for name in Failure.__slots__}
        )
        collected = outcome.collected and self._secrets.redact_credentials(outcome.collected.decode())
        row = (
            self._run.id,
            commit.key,
            commit.parent,
            value,
            time.time(),
            int(outcome.outer),
            int(outcome.counted),
            failure,
            collected,
            self._trace(commit.trace),
            int(is_row),
        )
        query = "INSERT OR IGNORE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        if not self._db.execute(query, row).rowcount:
            return False
        if outcome.counted:
            self.failed += failure is not None
            self.succeeded += failure is None
            if self.on_item:
                self._unannounced.append((commit.value, outcome.failure))
        return True

    def _bad_rows(self, item: bytes, effect: Effect) -> BadRows | None:
        """The rows that an effect reports as failed, and those that a partly blank key is about to lose."""
        rows = bad_rows_of(effect)
        if not isinstance(effect, Records) or not effect.partly_blank:
            return rows
        causes = list(rows.causes if rows else ())
        for key in self.records.false_repeats(item, effect):
            cause = f"a record's key {key.decode()} is partly blank, and another record has it"
            causes.append(("invalid", cause))
        return BadRows(None, tuple(causes)) if causes else None

    def _add_bad_rows(self, commit: Commit, staged: Staged, rows: BadRows) -> None:
        """Insert each row as a failed child of its item, so that retrying it runs the item again."""
        self._have_bad_rows.add(commit.key)
        item = staged.url if commit.key == ROOT else commit.value
        page = f"{staged.url}: " if staged.url and staged.url != item else ""
        for number, (kind, message) in enumerate(rows.causes):
            key = blake2b(b"%s\0%s\0%d" % (commit.key, staged.slot.encode(), number), digest_size=16).digest()
            failure = Failure(item, rows.placement or staged.placement, kind, page + message)
            self._add_item(Commit(key, commit.key, staged.url or item), Outcome(failure), is_row=True)

    def _apply(self, item: bytes, staged: Staged, *, remember: bool) -> None:
        """Carry out one effect. A whole file is simply written again if its item runs again.

        `remember` notes records in the `effects` table, which is needed only if their item may run again.
        """
        effect = staged.effect
        if isinstance(effect, Records):
            self._add_records(item, staged, effect, remember=remember)
        elif isinstance(effect, File):
            self._out.write(self._register_file(item, effect), [effect.content])
        elif isinstance(effect, Spooled):
            spooled = self._out.spool.path(effect.name)
            self._out.move_in(spooled, self._register_file(item, effect))
            spooled.unlink(missing_ok=True)  # still there if it and the target are links to one kept download
        elif not isinstance(effect, BadRows):
            cause = f"a node staged a {type(effect).__name__}, which Ripper cannot write"
            raise RunError(f"{staged.dag}: {cause}.\n  Stage ripper.Records or ripper.File.")

    def _add_records(self, item: bytes, staged: Staged, records: Records, *, remember: bool) -> None:
        """Add records, unless an earlier try of their item has put the same ones in their slot.

        If it put others there, the source has changed. After a retry the new records replace them: a list
        that is gathered from a scatter, say, grows when failed items succeed. On a resume, a loop's source
        may have shifted. Records with a key are then merged, and those without replace the rest of what it
        wrote.
        """
        slot, url = staged.slot, staged.url and self._secrets.redact(staged.url)
        key = (self._run.id, item, slot)
        query = "SELECT round, first_record, last_record FROM effects WHERE run = ? AND item = ? AND slot = ?"
        known = self._has_effects and self._db.execute(query, key).fetchone()
        if self._has_secrets:
            hide = partial(self._secrets.redact_own_url, url=staged.url)
            keys = records.identities and tuple(map(hide, records.identities))
            records = replace(records, lines=tuple(map(hide, records.lines)), identities=keys)
        is_merged = False
        if known:
            round, first, last = known
            if self.records.holds(first, last, records):
                self._settle(first)
                query = "UPDATE effects SET round = ? WHERE run = ? AND item = ? AND slot = ? AND round != ?"
                self._db.execute(query, (self._run.round, *key, self._run.round))
                return
            if round != self._run.round:
                self.records.remove(first, last)
            elif records.identities:
                is_merged = True
                self._settle(first)
            else:
                self._drop_from(item, slot)
        first, last = self.records.add(item, staged, records, url)
        if is_merged:
            if first is None:
                return
            slot = f"{slot}+{first}"  # the earlier rows keep the slot
        if remember or known:
            self._has_effects = True
            row = (self._run.id, item, slot, self._run.round, first, last)
            self._db.execute("INSERT OR REPLACE INTO effects VALUES (?, ?, ?, ?, ?, ?)", row)

    def _settle(self, first: int | None) -> None:
        if self.records.tail:
            self.records.tail.settle(first)

    def _drop_from(self, item: bytes, slot: str) -> None:
        """Remove what a placement wrote for an item, in this slot and in those of its later iterations."""
        path, _, number = slot.rpartition("#")
        where = """FROM effects WHERE run = :run AND item = :item AND substr(slot, 1, length(:path)) = :path
            AND CAST(substr(slot, length(:path) + 1) AS INTEGER) >= :number"""
        names = {"run": self._run.id, "item": item, "path": f"{path}#", "number": int(number)}
        for first, last in self._db.execute(f"SELECT first_record, last_record {where}", names).fetchall():
            self.records.remove(first, last)
        self._db.execute(f"DELETE {where}", names)

    def _register_file(self, item: bytes, effect: File | Spooled) -> str:
        """Count a file, and return the path to write it at, which differs if another item holds its own."""
        path, distinct = effect.path, isinstance(effect, File) and effect.distinct
        digest = blake2b(effect.content, digest_size=16).digest() if isinstance(effect, File) else None
        query = "SELECT 1 FROM files WHERE run = ? AND path = ? AND item != ? AND digest != ?"
        if distinct and self._db.execute(query, (self._run.id, path, item, digest)).fetchone():
            path = path_beside(path, item)
        if path.startswith(f"{RUNS}/"):
            return path  # it belongs to the run, and is no output
        row = (self._run.id, path, item, digest)
        is_new = self._db.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?)", row).rowcount
        self.files += is_new and not path.startswith(".")
        if not self._prefix:
            self._out.note_written_in_place(self._run.id, path)
        return self._prefix + path

    def _drop_abandoned(self, commit: Commit) -> None:
        """Remove what a retried item wrote in an earlier round, on a route that it no longer takes."""
        item = (self._run.id, commit.key)
        staged = {each.slot for each in commit.effects}
        query = "SELECT slot, first_record, last_record FROM effects WHERE run = ? AND item = ? AND round < ?"
        for slot, first, last in self._db.execute(query, (*item, self._run.round)).fetchall():
            if slot not in staged:
                self._db.execute("DELETE FROM effects WHERE run = ? AND item = ? AND slot = ?", (*item, slot))
                self.records.remove(first, last)

    def _trace(self, steps: Sequence[TraceEntry] | str) -> str:
        return self._redacted(trace_json(steps))

    def _json(self, value: Any) -> str:
        """Encode a value that is kept only to be shown: leniently, and with secrets redacted."""
        return self._redacted(encode(value, lenient=True).decode())

    def _redacted(self, text: str) -> str:
        if not self._has_secrets or self._secrets.redact(text) == text:
            return text
        return encode(self._secrets.redact_json(decode(text))).decode()
