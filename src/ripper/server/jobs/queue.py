"""Takes stored jobs in order, runs a few at a time, and sees that each one ends."""

from __future__ import annotations

import asyncio
import logging
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from ripper.errors import RipperError, RunError, leaves_of, printable
from ripper.server.jobs.model import Job, JobReport, JobSpec, Status
from ripper.server.jobs.store import JobStore
from ripper.server.options import ServerOptions
from ripper.server.responses import ApiError

log = logging.getLogger("ripper.serve")

# Does a job in its own folder, and fills its report. The job failed if the report then has an error.
Work = Callable[[Job, Path, JobReport], Awaitable[None]]

# A job that itself brings the server down must not do so for ever.
MAX_ATTEMPTS = 10
_DISK_RETRY_SECONDS = 2
_CUT_SHORT = (
    "The server stopped while this job was running. It was not run again, because its steps may already"
    " have acted on the site. Submit it again if that is safe."
)


@dataclass
class _Running:
    job: Job
    report: JobReport = field(default_factory=JobReport)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    cancelled: bool = False


class JobQueue:
    def __init__(self, store: JobStore, work: Work, options: ServerOptions) -> None:
        self.store = store
        self._work = work
        self._options = options
        self._running: dict[str, _Running] = {}
        self._stopping = False
        self._changed = anyio.Event()

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """Settle what the last server left, then run jobs until the block ends."""
        for job in self.store.running():
            self._settle_interrupted(job, JobReport())
        await _remove(self.store.strays())
        async with anyio.create_task_group() as workers:
            for _ in range(self._options.concurrency):
                workers.start_soon(self._take_jobs)
            try:
                yield
            finally:
                self.stop()

    def stop(self) -> None:
        """Start no more jobs, interrupt those that can resume, and give the others a moment to end."""
        if self._stopping:
            return
        self._stopping = True
        for running in self._running.values():
            if running.job.can_resume:
                running.scope.cancel()
            else:
                # Not a deadline: a step's waits would shorten to fit it, and answer that nothing came.
                asyncio.get_running_loop().call_later(self._options.grace_seconds, running.scope.cancel)
        self._announce()

    def submit(self, spec: JobSpec, idempotency_key: str | None = None) -> Job:
        if idempotency_key and (earlier := self.store.with_key(idempotency_key)):
            if (earlier.spec.service, earlier.spec.input) != (spec.service, spec.input):
                raise ApiError(409, f"This Idempotency-Key belongs to another request, job {earlier.id}.")
            return earlier
        if self.store.counts()["queued"] >= self._options.max_queue:
            message = f"The queue is full: {self._options.max_queue} jobs are waiting. Try again later."
            raise ApiError(429, message, headers={"Retry-After": "5"})
        job = self.store.add(spec, idempotency_key)
        self._announce()
        return job

    def cancel(self, job: Job) -> None:
        if running := self._running.get(job.id):
            # Stored first, so that a kill cannot bring the job back.
            self.store.mark_cancelling(job)
            running.cancelled = True
            running.scope.cancel()
        else:
            self.store.end(job, "cancelled", JobReport(error="Cancelled."))
            self._announce()

    def report(self, job: Job) -> JobReport:
        running = self._running.get(job.id)
        return running.report if running else self.store.report(job)

    async def wait(self, job: Job, seconds: float) -> Job:
        """The job once it is over, or as it is when the time is up or the server stops."""
        with anyio.move_on_after(seconds):
            while not self._fresh(job).is_over and not self._stopping:
                await self._changed.wait()
        return self._fresh(job)

    def _fresh(self, job: Job) -> Job:
        if fresh := self.store.get(job.id):
            return fresh
        raise ApiError(404, f"Job {job.id} ended, and has already made room for newer ones.")

    def _announce(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def _take_jobs(self) -> None:
        while not self._stopping:
            try:
                if job := self.store.start_next():
                    await self._run(job)
                    await _remove(self.store.forget_old(self._options.keep_jobs, self._options.keep_bytes))
                else:
                    await self._changed.wait()
            except RunError as error:
                log.error("%s", error)
                await anyio.sleep(_DISK_RETRY_SECONDS)

    async def _run(self, job: Job) -> None:
        running = self._running[job.id] = _Running(job)
        report, out = running.report, self.store.out(job.id)
        try:
            with running.scope:
                try:
                    await self._work(job, out, report)
                except Exception as error:
                    report.error = _explain(job, error)
            if running.scope.cancelled_caught and not running.cancelled:
                self._settle_interrupted(job, report)
                return
            size = await anyio.to_thread.run_sync(_size, out)
            status: Status = "completed" if report.error is None else "failed"
            if running.scope.cancelled_caught:
                status, report.error = "cancelled", "Cancelled."
            await self._store_end(job, status, report, size)
        finally:
            del self._running[job.id]
            self._announce()

    async def _store_end(self, job: Job, status: Status, report: JobReport, size: int) -> None:
        """Hold on to the outcome until the disk takes it: the work cannot be done again."""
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

    def _settle_interrupted(self, job: Job, report: JobReport) -> None:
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
        self.store.end(job, status, report, _size(self.store.out(job.id)))


def _explain(job: Job, error: Exception) -> str:
    cause = leaves_of(error)[0]
    if isinstance(cause, RipperError):
        return str(cause)
    log.error("job %s raised", job.id, exc_info=error)
    return f"{type(cause).__name__}: {cause}"


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):
            total += path.lstat().st_size
    return total


async def _remove(folders: list[Path]) -> None:
    for folder in folders:
        await anyio.to_thread.run_sync(shutil.rmtree, folder, True)
