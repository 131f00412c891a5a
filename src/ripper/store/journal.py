"""One run's journal: items' outcomes and their effects, committed together."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from pathlib import PurePosixPath
from typing import Any

from ripper.engine.protocols import Commit, Failure, Outcome, Staged, TraceEntry
from ripper.errors import RunError
from ripper.settings.secrets import Secrets
from ripper.store.database import cannot_write
from ripper.store.effects import File, Records, SeenLink, Spooled
from ripper.store.history import History
from ripper.store.records import Output, RecordLog
from ripper.store.runs import Run, Runs
from ripper.values import decode, encode

BATCH = 128  # SQLite is much quicker while its code is still in the processor's cache


class RunJournal:
    """Commits gather in one transaction, which `flush` makes lasting. A crash loses whole commits only.

    Counts and queries are up to date after a `flush`.
    """

    def __init__(
        self, runs: Runs, run: Run, secrets: Secrets, outputs: Iterable[Output] = (), *, append: bool = False
    ) -> None:
        self._db = runs._db
        self._out = runs.out
        self._run = run
        self._secrets = secrets
        self._has_secrets = bool(secrets)
        self.is_limited = False  # under a limit, what is not written again may just not have been reached
        self._broken: RunError | None = None
        self._waiting: dict[bytes, Commit] = {}  # by item, in order
        self._sightings: list[SeenLink] = []
        self._saved = (run.requests, run.files)
        self.history = History(runs, run)
        self.records = RecordLog(runs._db, runs.out, run.id, outputs, append=append)
        self.requests, self.files = self._saved
        self.succeeded, self.failed = self.history.item_counts()
        # Until one of these is true, there is nothing for a look-up to find.
        self.may_meet_again = self._has_rows("items")  # set it if a worker's death may repeat an item
        self._has_effects = self._has_rows("effects")

    async def finished(self, key: bytes) -> Outcome | None:
        if not self.may_meet_again:
            return None
        query = "SELECT failure, collected, is_outer FROM items WHERE run = ? AND key = ?"
        if self._broken or key in self._waiting:
            self._write_waiting()
        if (row := self._db.execute(query, (self._run.id, key)).fetchone()) is None:
            return None
        failure, collected, outer = row
        return Outcome(
            failure and Failure(**decode(failure)),
            collected and self._secrets.restore(collected).encode(),
            bool(outer),
        )

    async def commit(self, commit: Commit) -> None:
        if self._broken or commit.key in self._waiting:
            self._write_waiting()
        self._waiting[commit.key] = commit
        # Files are put in place at once, since a later placement may read them.
        if len(self._waiting) >= BATCH or any(type(each.effect) is not Records for each in commit.effects):
            self._write_waiting()

    async def observe(self, facts: Sequence[object]) -> None:
        self._sightings += [fact for fact in facts if isinstance(fact, SeenLink)]
        if self._broken or len(self._sightings) >= BATCH:
            self._write_waiting()

    def _write_waiting(self) -> None:
        if self._broken:
            raise self._broken
        commits, sightings, self._waiting, self._sightings = self._waiting, self._sightings, {}, []
        run, redact = self._run.id, self._secrets.redact
        try:
            self._db.executemany(
                """INSERT INTO sightings VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                SET skipped = excluded.skipped, counted = excluded.counted""",
                [
                    (run, redact(url), referrer and redact(referrer), skipped, int(counted))
                    for url, referrer, skipped, counted in sightings
                ],
            )
            for commit in commits.values():
                self._write(commit)
        except Exception as error:
            raise self._break(error) from error

    def _write(self, commit: Commit) -> None:
        outcome = commit.outcome
        if outcome is not None and not self._add_item(commit, outcome):
            return
        if outcome is None and commit.trace:
            row = (self._run.id, commit.key, self._trace(commit.trace))
            self._db.execute("INSERT INTO traces VALUES (?, ?, ?)", row)
        if self._run.round and outcome and not outcome.failure and not self.is_limited:
            self._drop_abandoned(commit)
        may_run_again = outcome is None or outcome.outer or outcome.failure is not None
        for staged in commit.effects:
            self._apply(commit.key, staged, remember=may_run_again)

    def flush(self, *, last: bool = False, replace_files: bool = False) -> None:
        """Make the commits so far last, then show their records. `replace_files` does so even with none."""
        self._write_waiting()
        try:
            self.records.take_over_files(even_without_records=replace_files)
            if self._saved != (self.requests, self.files):
                self._saved = (self.requests, self.files)
                self._db.execute(
                    "UPDATE runs SET requests = ?, files = ? WHERE id = ?", (*self._saved, self._run.id)
                )
            self._db.commit()
            self.records.write_files(rebuild=last)
        except Exception as error:
            raise self._break(error) from error

    def _has_rows(self, table: str) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM {table} WHERE run = ?", (self._run.id,)).fetchone())

    def _break(self, error: Exception) -> Exception:
        """Drop the open transaction, which may hold half a commit, and take no more."""
        self._db.rollback()
        self.succeeded, self.failed = self.history.item_counts()
        self.records.recount()
        if isinstance(error, sqlite3.Error | OSError):
            error = cannot_write(self._out.journal, error)
        self._broken = error if isinstance(error, RunError) else RunError(f"the journal failed: {error!r}")
        return self._broken

    def _add_item(self, commit: Commit, outcome: Outcome) -> bool:
        value = self._json(commit.value)
        failure = outcome.failure and self._json(
            {name: getattr(outcome.failure, name) for name in Failure.__slots__}
        )
        collected = outcome.collected and self._secrets.redact(outcome.collected.decode())
        row = (
            value,
            time.time(),
            int(outcome.outer),
            int(outcome.counted),
            failure,
            collected,
            self._trace(commit.trace),
        )
        query = "INSERT OR IGNORE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        if not self._db.execute(query, (self._run.id, commit.key, commit.parent, *row)).rowcount:
            return False
        if outcome.counted:
            self.failed += failure is not None
            self.succeeded += failure is None
        return True

    def _apply(self, item: bytes, staged: Staged, *, remember: bool) -> None:
        effect, key = staged.effect, (self._run.id, item, staged.slot)
        query = "SELECT round, first_record, last_record FROM effects WHERE run = ? AND item = ? AND slot = ?"
        known = self._has_effects and self._db.execute(query, key).fetchone()
        if self._has_secrets and isinstance(effect, Records):
            effect = replace(effect, lines=tuple(map(self._secrets.redact_queries, effect.lines)))
        if known and not self._supersedes(effect, *known):
            query = "UPDATE effects SET round = ? WHERE run = ? AND item = ? AND slot = ? AND round != ?"
            self._db.execute(query, (self._run.round, *key, self._run.round))
            if isinstance(effect, Spooled):
                self._out.spool.path(effect.name).unlink(missing_ok=True)
            return
        rows: tuple[int | None, int | None] = (None, None)
        if isinstance(effect, Records):
            rows = self.records.add(item, staged, effect, staged.url and self._secrets.redact(staged.url))
        elif isinstance(effect, File):
            self._out.write(self._claim(item, effect), [effect.content])
        elif isinstance(effect, Spooled):
            self._out.move_in(self._out.spool.path(effect.name), self._claim(item, effect))
        if remember or known:
            self._has_effects = True
            row = (*key, self._run.round, *rows)
            self._db.execute("INSERT OR REPLACE INTO effects VALUES (?, ?, ?, ?, ?, ?)", row)

    def _claim(self, item: bytes, effect: File | Spooled) -> str:
        """Count a file, and give the path to write it at."""
        path, distinct = effect.path, isinstance(effect, File) and effect.distinct
        digest = blake2b(effect.content, digest_size=16).digest() if isinstance(effect, File) else None
        query = "SELECT 1 FROM files WHERE run = ? AND path = ? AND item != ? AND digest != ?"
        if distinct and self._db.execute(query, (self._run.id, path, item, digest)).fetchone():
            path = str(PurePosixPath(path).with_stem(f"{PurePosixPath(path).stem}-{item.hex()[:12]}"))
        if not path.startswith("."):
            row = (self._run.id, path, item, digest)
            self.files += self._db.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?)", row).rowcount
        return path

    def _drop_abandoned(self, commit: Commit) -> None:
        """An item that succeeds when retried may take another route. What it wrote on the old one goes."""
        key, staged = (self._run.id, commit.key, self._run.round), {each.slot for each in commit.effects}
        query = "SELECT slot, first_record, last_record FROM effects WHERE run = ? AND item = ? AND round < ?"
        for slot, first, last in self._db.execute(query, key).fetchall():
            if slot not in staged:
                self._db.execute(
                    "DELETE FROM effects WHERE run = ? AND item = ? AND slot = ?", (*key[:2], slot)
                )
                if first is not None:
                    self.records.remove(first, last)

    def _supersedes(self, effect: object, round: int, first: int | None, last: int | None) -> bool:
        """A committed key is skipped, unless failures have been retried since and the effect now differs.

        What is written after a scatter, from its gathered list, grows in that way.
        """
        if round == self._run.round:
            return False
        if first is not None and last is not None:
            if isinstance(effect, Records) and self.records.holds(first, last, effect):
                return False
            self.records.remove(first, last)
        return True

    def _trace(self, steps: Sequence[TraceEntry]) -> str:
        return self._json(list(map(tuple, steps)))

    def _json(self, value: Any) -> str:
        """Readable JSON with no secret in it, for what is kept only to be shown."""
        text = encode(value, lenient=True).decode()
        if not self._has_secrets or self._secrets.redact(text) == text:
            return text
        return encode(self._redacted(decode(text))).decode()

    def _redacted(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: self._redacted(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._redacted(each) for each in value]
        return self._secrets.redact(value) if isinstance(value, str) else value
