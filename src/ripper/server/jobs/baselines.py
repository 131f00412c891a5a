"""Which earlier job a scraper's job is compared with, and accepting a job that the comparison failed.

The jobs of one scraper with one input make a *series*. As a job starts, the store gives it the last good job
of its series as its baseline. The runner then judges it against that job's folder, as it judges any run.
"""

from __future__ import annotations

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ripper.drift.detection import comparable_baseline
from ripper.engine.item import canonical
from ripper.errors import RipperError
from ripper.reports.run_list import accept_run
from ripper.runner.options import Baseline
from ripper.server.jobs.model import Job, JobSpec
from ripper.server.jobs.outputs import history_in
from ripper.server.jobs.scrapers import deliver_waiting, report_from_journal, summary_if_finished
from ripper.server.jobs.store import JobStore
from ripper.server.jobs.thread import run_in_thread
from ripper.server.responses import HttpError
from ripper.server.services.input_schema import merged
from ripper.server.services.model import ScraperService
from ripper.store.folder import OutFolder
from ripper.store.runs import Runs


def series_of(service: ScraperService, spec: JobSpec, key: bytes) -> str:
    """A name that two jobs share if their scraper and input are the same, secrets included.

    A default counts the same whether it is given or left out, and one from the environment counts by its
    name. Call it in a thread: with secrets it is slow on purpose, so that even whoever has `key` cannot try
    out passwords quickly.
    """
    given = canonical([spec.service, merged(service.project.settings.stored.get("input") or {}, spec.input)])
    if spec.keys_with_secrets:
        return hashlib.scrypt(given, salt=key, n=2**14, r=8, p=1, dklen=16).hex()
    return hashlib.blake2b(given, key=key, digest_size=16).hexdigest()


def baseline_of(store: JobStore, job: Job) -> Baseline | None:
    """The job's baseline, unless its folder is lost or damaged: that must not fail every later job."""
    if job.baseline is None or not (folder := OutFolder(store.out(job.baseline))).journal.exists():
        return None
    with suppress(RipperError), Runs(folder, read_only=True) as runs:
        return Baseline(folder.path, f"job {job.baseline}") if runs.baseline() else None
    return None


def was_compared(out: Path, baseline: Baseline | None) -> bool:
    """Whether the run in `out` was compared with it. It is not if a setting such as `crawler` has changed."""
    if baseline is not None:
        with (
            suppress(RipperError),
            history_in(out) as own,
            Runs(OutFolder(baseline.out), read_only=True) as other,
        ):
            return bool(own and own.run.ended and comparable_baseline(own, other))
    return False


async def accept(store: JobStore, service: ScraperService, job: Job) -> None:
    """Publish an ended job's run whatever held it, and make it the only good job of its series.

    Raises a 409 if the run is unfinished. If a sink fails the job stays as it was, and this can be repeated.
    """
    out, report = store.out(job.id), replace(store.report(job), error=None)

    async def publish() -> None:
        if (summary := summary_if_finished(out)) is None:
            raise HttpError(409, f"Job {job.id} did not run to its end. Accept a job that did.")
        if job.series is None:
            raise HttpError(409, f"Job {job.id} is from a release that compared no jobs. Run a new job.")
        await deliver_waiting(service, job, out, accept_run(OutFolder(out), summary["run"]))
        report_from_journal(service, job, out, report)

    await run_in_thread(publish)
    store.accept(job, report)
