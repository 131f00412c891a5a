"""Keeps jobs in SQLite, in the served folder's `.jobs/`, beside an output folder for each job.

The queue makes every change. Each change of status is one UPDATE that also tests the old status, so a job
cannot start or end twice. A write that fails raises RunError.
"""

from __future__ import annotations

import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ripper.errors import Fault, InputError
from ripper.server.jobs.health import health_of, health_of_unjudged
from ripper.server.jobs.model import STATUSES, Health, Job, JobReport, JobSpec, Status
from ripper.server.services.hiding import public_definition, public_draft
from ripper.store.database import open_database, writing
from ripper.values import decode, encode

MIGRATIONS = (
    """
    CREATE TABLE jobs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        idempotency_key TEXT UNIQUE,
        service TEXT NOT NULL,
        kind TEXT NOT NULL,
        status TEXT NOT NULL DEFAULT 'queued',
        created REAL NOT NULL,
        started REAL,
        ended REAL,
        attempts INTEGER NOT NULL DEFAULT 0,
        cancelling INTEGER NOT NULL DEFAULT 0,
        bytes INTEGER NOT NULL DEFAULT 0,
        error TEXT,
        input BLOB NOT NULL,
        definition BLOB,
        secret_keys BLOB,
        report BLOB
    );
    CREATE INDEX jobs_by_status ON jobs (status, number)
    """,
    # Version 2: jobs have a health, are compared with each other, and can be retried.
    """
    ALTER TABLE jobs ADD COLUMN health BLOB;     -- JSON, once it has ended
    ALTER TABLE jobs ADD COLUMN erased BLOB;     -- JSON: the keys of its input that lost secrets as it ended
    ALTER TABLE jobs ADD COLUMN retry_of TEXT;
    ALTER TABLE jobs ADD COLUMN retried_by TEXT; -- the retry that has taken over its run
    ALTER TABLE jobs ADD COLUMN series TEXT;     -- see baselines.py
    ALTER TABLE jobs ADD COLUMN as_of REAL;      -- when it saw the site, or else when it was accepted
    ALTER TABLE jobs ADD COLUMN is_good INTEGER NOT NULL DEFAULT 0;  -- later jobs may be compared with it
    ALTER TABLE jobs ADD COLUMN baseline TEXT;
    ALTER TABLE jobs ADD COLUMN accepted REAL;
    CREATE INDEX good_jobs ON jobs (series, as_of) WHERE is_good
    """,
)
PARTIAL = ".partial"  # the suffix of a job's folder while it is being copied from another
_COLUMNS = (
    "service, kind, input, definition, secret_keys, retry_of, health, erased,"
    " number, id, status, created, started, ended, attempts, cancelling, error, series, baseline, accepted,"
    " retried_by"
)
# Were a baseline pushed out by the jobs that fail against it, the next of them would pass for good. So old
# baselines get a second allowance of bytes, which goes first to those whose series has had a job most lately.
_PRUNED = """
    WITH old AS (
        SELECT id FROM (
            SELECT id, row_number() OVER newest AS place, sum(bytes) OVER newest AS total
            FROM jobs WHERE ended IS NOT NULL WINDOW newest AS (ORDER BY ended DESC, number DESC)
        ) WHERE place > :jobs OR (place > 1 AND total > :bytes)
    ), good AS (
        SELECT id, series, bytes,
            row_number() OVER (PARTITION BY series ORDER BY as_of DESC, number DESC) AS in_series,
            row_number() OVER (PARTITION BY service ORDER BY as_of DESC, number DESC) AS in_service
        FROM jobs WHERE is_good
    ), used AS (
        SELECT series, max(number) AS last, max(id NOT IN old) AS is_kept FROM jobs GROUP BY series
    ), spared AS (
        SELECT id, row_number() OVER lately AS place, sum(bytes) OVER lately AS total
        FROM good JOIN used USING (series) WHERE id IN old AND (in_service = 1 OR (in_series = 1 AND is_kept))
        WINDOW lately AS (ORDER BY last DESC)
    )
    SELECT id FROM old
    EXCEPT SELECT id FROM spared WHERE place = 1 OR total <= :bytes
    EXCEPT SELECT baseline FROM jobs WHERE status IN ('queued', 'running')
    EXCEPT SELECT retry_of FROM jobs WHERE status IN ('queued', 'running')"""


class JobStore:
    """The jobs of one served folder. A lock, held until `close`, keeps a second server out."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / "jobs.sqlite"
        self._in_use: list[str] = []
        self._lock = FileLock(folder / "lock", thread_local=False)
        with writing(folder):
            # Only the owner may read it, because inputs and results can hold secrets.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                fault = Fault(
                    "another server is using this folder.", "Stop it first.", file=str(folder.parent)
                )
                raise InputError(fault) from None
            try:
                (folder / ".gitignore").write_text("*\n")
                self.series_key = _series_key(folder / "series.key")
                self._db = open_database(self._path, MIGRATIONS)
                # A job that the API has accepted must survive a power cut.
                self._db.execute("PRAGMA synchronous = FULL")
                self._db.execute("PRAGMA secure_delete = ON")
                self._complete_version_1_jobs()
            except BaseException:
                self._lock.release()
                raise

    def close(self) -> None:
        self._db.close()
        self._lock.release()

    def _complete_version_1_jobs(self) -> None:
        """Give the jobs that ended before the migration their health, and erase their secrets."""
        with self._transaction() as db:
            jobs = self._select("WHERE ended IS NOT NULL AND health IS NULL")
            for job in jobs:
                spec, report, redact = job.spec, self.report(job), job.spec.secrets.redact_json
                told = {key: redact(getattr(report, key)) for key in ("error", "steps", "pages")}
                report = replace(report, **told)
                if spec.kind == "draft":
                    report.result = public_draft(report.result, spec.secrets)
                elif spec.kind != "scraper":
                    report.result = spec.secrets.redact_result(report.result, None, None)
                health = health_of_unjudged(spec.kind, job.status, report, self.out(job.id))
                # Nothing says which secrets were given and have been erased already, so any may have been.
                named = [key for key, each in spec.public_input.items() if "${" in str(each)]
                erased = list(dict.fromkeys([*spec.secret_keys, *named]))
                columns = _ended_columns(spec, report, health) | {"erased": encode(erased)}
                db.execute(
                    f"UPDATE jobs SET {_assignments(columns)} WHERE id = :id", {**columns, "id": job.id}
                )
        if jobs:
            self._clear_log()

    def _clear_log(self) -> None:
        """Empty SQLite's log, which has rows as they were before their secrets were erased."""
        with suppress(sqlite3.Error):
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def out(self, job_id: str) -> Path:
        """Return the job's output folder, which is the `<out>` of its run."""
        return self.folder / job_id

    def get(self, job_id: str) -> Job | None:
        return self._first("WHERE id = ?", job_id)

    def with_idempotency_key(self, idempotency_key: str) -> Job | None:
        return self._first("WHERE idempotency_key = ?", idempotency_key)

    def newest(self, *, service: str | None, status: str | None, before: int | None, limit: int) -> list[Job]:
        """List jobs, newest first. `before` is a job's number, and a filter that is None matches all."""
        return self._select(
            "WHERE service = coalesce(?, service) AND status = coalesce(?, status)"
            " AND number < coalesce(?, number + 1) ORDER BY number DESC LIMIT ?",
            *(service, status, before, limit),
        )

    def running(self) -> list[Job]:
        return self._select("WHERE status = 'running'")

    def counts(self) -> dict[Status, int]:
        found = dict(self._db.execute("SELECT status, count(*) FROM jobs GROUP BY status"))
        return {status: found.get(status, 0) for status in STATUSES}

    def position(self, job: Job) -> int:
        """Return 1 for the job that starts next, 2 for the one after, and 0 for one that is not queued."""
        query = "SELECT count(*) FROM jobs WHERE status = 'queued' AND number <= ?"
        return self._db.execute(query, (job.number,)).fetchone()[0] if job.status == "queued" else 0

    def report(self, job: Job) -> JobReport:
        row = self._db.execute("SELECT report FROM jobs WHERE id = ?", (job.id,)).fetchone()
        stored = decode(row[0]) if row and row[0] else {}
        # Version 1 stored a report that was nested too deep as one text.
        return JobReport(stored) if isinstance(stored, str) else JobReport(**stored)

    def add(self, spec: JobSpec, idempotency_key: str | None) -> Job:
        job_id = secrets.token_hex(12)
        identity = (job_id, idempotency_key, spec.service, spec.kind, spec.retry_of, time.time())
        with self._transaction() as db:
            db.execute(
                "INSERT INTO jobs"
                " (id, idempotency_key, service, kind, retry_of, created, input, definition, secret_keys)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*identity, encode(spec.input), encode(spec.definition), encode(spec.secret_keys)),
            )
            db.execute("UPDATE jobs SET retried_by = ? WHERE id = ?", (job_id, spec.retry_of))
            return self._select("WHERE id = ?", job_id)[0]

    def start_next(self) -> Job | None:
        """Mark the oldest queued job as running and return it, or return None if there is none."""
        with self._transaction() as db:
            (number,) = db.execute("SELECT min(number) FROM jobs WHERE status = 'queued'").fetchone()
            db.execute(
                "UPDATE jobs SET status = 'running', started = coalesce(started, ?), attempts = attempts + 1"
                " WHERE number = ?",
                (time.time(), number),
            )
            return self._first("WHERE number = ?", number)

    def join_series(self, job: Job, series: str) -> Job:
        """Put a starting job in its series, and return it with its baseline: the last good job before it.

        A retry takes the place in time of the job that it retries, most of whose pages it has. If the
        good jobs before that are gone, a later one serves, since with none a drifted job would pass.
        """
        with self._transaction() as db:
            db.execute(
                """UPDATE jobs SET series = ?, as_of = coalesce(
                    as_of, (SELECT as_of FROM jobs AS retried WHERE retried.id = jobs.retry_of), started
                ) WHERE id = ?""",
                (series, job.id),
            )
            db.execute(
                """UPDATE jobs SET baseline = (
                    SELECT id FROM (
                        SELECT id, number, as_of, as_of < jobs.as_of AS is_earlier FROM jobs AS good
                        WHERE is_good AND series = jobs.series AND as_of != jobs.as_of
                    ) WHERE is_earlier OR jobs.retry_of IS NOT NULL
                    ORDER BY is_earlier DESC, as_of DESC, number DESC
                ) WHERE id = ?""",
                (job.id,),
            )
            return self._select("WHERE id = ?", job.id)[0]

    def drop_baseline(self, job: Job) -> None:
        with self._transaction() as db:
            db.execute("UPDATE jobs SET baseline = NULL WHERE id = ?", (job.id,))

    def accept(self, job: Job, report: JobReport) -> None:
        """Make an ended job a completed one, and the only one that its series is compared with."""
        health, packed = health_of(job.spec.kind, "completed", report), encode(vars(report), lenient=True)
        with self._transaction() as db:
            db.execute("UPDATE jobs SET is_good = (id = ?) WHERE series = ?", (job.id, job.series))
            db.execute(
                "UPDATE jobs SET status = 'completed', error = NULL, report = ?1, health = ?2,"
                " accepted = coalesce(accepted, ?3), as_of = ?3 WHERE id = ?4",
                (packed, _packed(health), time.time(), job.id),
            )

    def requeue(self, job: Job) -> None:
        with self._transaction() as db:
            db.execute("UPDATE jobs SET status = 'queued' WHERE id = ? AND status = 'running'", (job.id,))

    def mark_cancelling(self, job: Job) -> None:
        with self._transaction() as db:
            db.execute("UPDATE jobs SET cancelling = 1 WHERE id = ?", (job.id,))

    def end(self, job: Job, status: Status, report: JobReport, folder_bytes: int = 0) -> None:
        """Store a job's outcome, and its size on disk for `prune`. A job that has ended stays as it is."""
        health = health_of(job.spec.kind, status, report)
        columns = _ended_columns(job.spec, report, health) | {"status": status, "ended": time.time()}
        with self._transaction() as db:
            db.execute(
                f"UPDATE jobs SET {_assignments(columns)},"
                " is_good = :status = 'completed' AND series IS NOT NULL,"
                " bytes = :bytes + length(:report) + length(:input) + length(:definition)"
                " WHERE id = :id AND status IN ('queued', 'running')",
                {**columns, "bytes": folder_bytes, "id": job.id},
            )
            if job.spec.retry_of and not self.out(job.id).exists():  # it ended before it took over the run
                db.execute("UPDATE jobs SET retried_by = NULL WHERE retried_by = ?", (job.id,))
        if job.spec.keys_with_secrets or columns["definition"] != encode(job.spec.definition):
            self._clear_log()

    @contextmanager
    def keeping(self, job_id: str) -> Iterator[None]:
        """Keep `prune` from a job while the block reads or changes its folder."""
        self._in_use.append(job_id)
        try:
            yield
        finally:
            self._in_use.remove(job_id)

    def prune(self, keep_jobs: int, keep_bytes: int) -> list[Path]:
        """Delete the oldest ended jobs beyond either limit, and return their folders for the caller to
        remove.

        The job that ended last is always kept, however large it is, and so are those that others need.
        """
        with self._transaction() as db:
            old = db.execute(_PRUNED, {"jobs": keep_jobs, "bytes": keep_bytes})
            rows = [(job_id,) for (job_id,) in old if job_id not in self._in_use]
            db.executemany("DELETE FROM jobs WHERE id = ?", rows)
        return [self.out(job_id) for (job_id,) in rows]

    def orphaned_folders(self) -> list[Path]:
        """Return the folders whose job is gone, which a kill just after `prune` leaves behind, and
        the copies that a kill cut short.
        """
        known = {job_id for (job_id,) in self._db.execute("SELECT id FROM jobs")}
        return [path for path in self.folder.glob("[0-9a-f]" * 24 + "*") if path.name not in known]

    def _first(self, clause: str, value: object) -> Job | None:
        return next(iter(self._select(clause, value)), None)

    def _select(self, clause: str, *values: object) -> list[Job]:
        return [
            _job_from_row(row) for row in self._db.execute(f"SELECT {_COLUMNS} FROM jobs {clause}", values)
        ]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with writing(self._path), self._db:
            yield self._db


def _job_from_row(row: Sequence[Any]) -> Job:
    service, kind, given, definition, secret_keys, retry_of, packed, erased, number, job_id, *rest = row
    spec = JobSpec(service, kind, decode(given), decode(definition), tuple(decode(secret_keys)), retry_of)
    health = decode(packed or b"null")
    values: list[Any] = [*rest, health and Health(**health), tuple(decode(erased or b"[]"))]
    return Job(number, job_id, spec, *values)


def _series_key(path: Path) -> bytes:
    """The random key of the series' hashes. It is no part of the database, which so gives away no secret."""
    if not path.exists() or not path.stat().st_size:
        path.touch(mode=0o600)
        path.write_bytes(secrets.token_bytes(32))
    return path.read_bytes()[:32]


def _ended_columns(spec: JobSpec, report: JobReport, health: Health | None) -> dict[str, object]:
    """What is kept of an ended job. Its secrets were stored only so that it could outlast a restart."""
    return {
        "error": report.error and report.error.encode(errors="replace").decode(),
        "report": encode(vars(report), lenient=True),
        "health": _packed(health),
        "input": encode(spec.public_input),
        "definition": encode(spec.definition and public_definition(spec.definition)),
        "erased": encode(spec.keys_with_secrets),
    }


def _assignments(columns: Iterable[str]) -> str:
    return ", ".join(f"{name} = :{name}" for name in columns)


def _packed(health: Health | None) -> bytes:
    return encode(health and vars(health), lenient=True)
