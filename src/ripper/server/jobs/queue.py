"""The job queue: runs stored jobs in order, a few at a time, and makes sure that each ends exactly once.

Routes submit, cancel and wait for jobs here. Waiting jobs live only in the `JobStore`, so they survive a
restart. The work itself is a callback, which in the server is `JobRunner.run`.
"""

from __future__ import annotations

import asyncio
import logging
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from traceback import format_exception
from weakref import WeakValueDictionary

import anyio

from ripper.errors import RipperError, RunError, flatten_errors, printable
from ripper.server.jobs.model import Job, JobReport, JobSpec, Status
from ripper.server.jobs.store import JobStore
from ripper.server.options import ServerOptions
from ripper.server.responses import HttpError
from ripper.server.services.hiding import public_definition
from ripper.store.folder import RUNS

log = logging.getLogger("ripper.serve")

# Runs a job in its output folder, and fills its report. The job fails if this raises or sets `report.error`.
Work = Callable[[Job, Path, JobReport], Awaitable[None]]

# A job that crashes the server would otherwise resume, and crash it again, for ever.
MAX_ATTEMPTS = 10
_DISK_RETRY_SECONDS = 2
_LAST_WORD_SECONDS = 1.5  # within the time that a stopping server gives its open requests
_CUT_SHORT = (
    "The server stopped while this job was running. It was not run again, because its steps may already"
    " have acted on the site. Submit it again if that is safe."
)


@dataclass
class _ActiveJob:
    job: Job
    report: JobReport = field(default_factory=JobReport)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    cancelled: bool = False  # by a client, rather than by the server stopping


class JobQueue:
    """Accepts jobs at any time, and runs them while `running` is entered. It is not thread-safe."""

    def __init__(self, store: JobStore, work: Work, options: ServerOptions) -> None:
        self.store = store
        self._work = work
        self._options = options
        self._active: dict[str, _ActiveJob] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._stopping = False
        self._changed = anyio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Deal with the jobs that the last server left running, then run jobs until the block ends."""
        for job in self.store.running():
            self._requeue_or_end(job, JobReport())
        await _remove_folders(self.store.orphaned_folders())
        async with anyio.create_task_group() as workers:
            for _ in range(self._options.concurrency):
                workers.start_soon(self._worker)
            try:
                yield
            finally:
                self.stop()

    def stop(self) -> None:
        """Start no more jobs, interrupt those that can resume, and give the others `grace_seconds` to end."""
        if self._stopping:
            return
        self._stopping = True
        for active in self._active.values():
            if active.job.can_resume:
                active.scope.cancel()
            else:
                # A deadline on the scope will not do: the step's waits would shorten to fit it, and wrongly
                # report that an element never appeared.
                asyncio.get_running_loop().call_later(self._options.grace_seconds, active.scope.cancel)
        self._notify()

    def submit(self, spec: JobSpec, idempotency_key: str | None = None) -> Job:
        """Store a new job, or return the earlier one with this idempotency key. Raises a 409 or a 429."""
        if idempotency_key and (earlier := self.store.with_idempotency_key(idempotency_key)):
            if _request_of(earlier.spec) != _request_of(spec):
                raise HttpError(409, f"This Idempotency-Key belongs to another request, job {earlier.id}.")
            return earlier
        if self.store.counts()["queued"] >= self._options.max_queue:
            message = f"The queue is full: {self._options.max_queue} jobs are waiting. Try again later."
            raise HttpError(429, message, headers={"Retry-After": "5"})
        job = self.store.add(spec, idempotency_key)
        self._notify()
        return job

    def cancel(self, job: Job) -> None:
        """End a queued job now, or signal a running one to stop. Use `wait` to see it end."""
        if active := self._active.get(job.id):
            # Stored first, so that a kill cannot bring the job back.
            self.store.mark_cancelling(job)
            active.cancelled = True
            active.scope.cancel()
        else:
            self.store.end(job, "cancelled", JobReport(error="Cancelled."))
            self._notify()

    def lock_of(self, job_id: str) -> asyncio.Lock:
        """The lock under which an ended job is retried or accepted, since either may feed its sinks."""
        return self._locks.setdefault(job_id, asyncio.Lock())

    def report(self, job: Job) -> JobReport:
        """Return the live report of a running job, or else the stored one."""
        active = self._active.get(job.id)
        return active.report if active else self.store.report(job)

    async def wait(self, job: Job, seconds: float) -> Job:
        """Return the job once it has ended, or as it is when the time is up or the server stops."""
        with anyio.move_on_after(seconds):
            while not self._reload(job).has_ended and not self._stopping:
                await self._changed.wait()
        # The last reply before a stop should say what became of the job, and not that it is running.
        with anyio.move_on_after(_LAST_WORD_SECONDS):
            while self._stopping and job.id in self._active:
                await self._changed.wait()
        return self._reload(job)

    def _reload(self, job: Job) -> Job:
        if current := self.store.get(job.id):
            return current
        raise HttpError(404, f"Job {job.id} ended, and has already made room for newer ones.")

    def _notify(self) -> None:
        """Wake the idle workers and the callers of `wait`. An anyio event can be set only once."""
        self._changed.set()
        self._changed = anyio.Event()

    async def _worker(self) -> None:
        while not self._stopping:
            try:
                if job := self.store.start_next():
                    await self._run(job)
                    await _remove_folders(self.store.prune(self._options.keep_jobs, self._options.keep_bytes))
                else:
                    await self._changed.wait()
            except RunError as error:
                log.error("%s", error)
                await anyio.sleep(_DISK_RETRY_SECONDS)

    async def _run(self, job: Job) -> None:
        active = self._active[job.id] = _ActiveJob(job)
        report, out = active.report, self.store.out(job.id)
        try:
            with active.scope:
                try:
                    await self._work(job, out, report)
                except Exception as error:
                    report.error = job.spec.secrets.redact(_error_message(job, error))
            if active.scope.cancelled_caught and not active.cancelled:
                self._requeue_or_end(job, report)
                return
            size = await anyio.to_thread.run_sync(_close_folder, job, out)
            status: Status = "completed" if report.error is None else "failed"
            if active.scope.cancelled_caught:
                status, report.error = "cancelled", "Cancelled."
            await self._store_end(job, status, report, size)
        finally:
            del self._active[job.id]
            self._notify()

    async def _store_end(self, job: Job, status: Status, report: JobReport, size: int) -> None:
        """Store a job's outcome, retrying while the disk refuses it, since the work cannot be done again."""
        while True:
            try:
                self.store.end(job, status, report, size)
            except RunError as error:
                if self._stopping:
                    raise
                log.error("%s", error)
                await anyio.sleep(_DISK_RETRY_SECONDS)
            else:
                log.info("job %s (%s) %s", job.id, printable(job.spec.service), status)
                return

    def _requeue_or_end(self, job: Job, report: JobReport) -> None:
        """Decide what becomes of a job that a stop or a kill interrupted."""
        status: Status = "failed"
        if job.cancelling:
            status, report.error = "cancelled", "Cancelled."
        elif not job.can_resume:
            report.error = _CUT_SHORT
        elif job.attempts >= MAX_ATTEMPTS and not self._stopping:
            report.error = f"The server stopped {job.attempts} times while this job was running."
        else:
            self.store.requeue(job)
            return
        self.store.end(job, status, report, _close_folder(job, self.store.out(job.id)))


def _request_of(spec: JobSpec) -> object:
    """What two requests with one Idempotency-Key must agree in."""
    tried = public_definition(spec.definition) if spec.kind == "trial" and spec.definition else None
    return spec.retry_of or (spec.service, spec.public_input, tried)


def _error_message(job: Job, error: Exception) -> str:
    cause = flatten_errors(error)[0]
    if isinstance(cause, RipperError):
        return str(cause)
    log.error("job %s raised\n%s", job.id, job.spec.secrets.redact("".join(format_exception(error))))
    return f"{type(cause).__name__}: {cause}"


def _close_folder(job: Job, folder: Path) -> int:
    """Delete what an ending job's folder no longer needs, and return the size of the rest."""
    if not job.can_resume:
        # A step graph's page store has each try's address, logs and result as they were, with any secrets.
        for path in folder.glob(f"{RUNS}/pages-*.sqlite*"):
            with suppress(OSError):
                path.unlink()
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):
            total += path.lstat().st_size
    return total


async def _remove_folders(folders: list[Path]) -> None:
    for folder in folders:
        await anyio.to_thread.run_sync(shutil.rmtree, folder, True)
