"""Retrying a job's failed items, as `ripper run --retry-failed` does.

A retry is a new job. It starts from a copy of the retried job's folder, so that job stays as it was, and the
new one ends with the records of both. The copy notes what the sinks have been given, so from then on only the
retry may be retried or accepted.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import anyio

from ripper.errors import Fault
from ripper.server.jobs.baselines import series_of
from ripper.server.jobs.model import Job, JobSpec, Json
from ripper.server.jobs.outputs import history_in
from ripper.server.jobs.store import PARTIAL, JobStore
from ripper.server.responses import HttpError, invalid_request
from ripper.server.services.model import ScraperService
from ripper.store.database import writing
from ripper.store.folder import RUNS, SUMMARY, OutFolder
from ripper.store.runs import Runs

_ANOTHER_JOB = "To use another value, run a new job."


async def retry_spec(store: JobStore, service: ScraperService, job: Job, given: Json) -> JobSpec:
    """The job that retries an ended `job`. `given` has the secrets that were erased from its input.

    Raises a 409 if there is nothing to retry, and a 422 for a fault in `given`.
    """
    if not await anyio.to_thread.run_sync(_has_work_left, store.out(job.id)):
        raise HttpError(409, f"Job {job.id} has no failed items to retry. Run a new job instead.")
    if faults := list(_input_faults(job, given)):
        raise invalid_request(*faults)
    kept = {key: each for key, each in job.spec.input.items() if key not in job.erased}
    again = {key: each for key, each in given.items() if each is not None}
    spec = replace(service.job_spec(kept | again), retry_of=job.id)
    # Other input may lead to other items, whose records would stand beside those of the old.
    if job.series not in (None, await anyio.to_thread.run_sync(series_of, service, spec, store.series_key)):
        if not job.erased:
            raise HttpError(409, f'The scraper\'s "input" has changed since job {job.id}. Run a new job.')
        cause = (
            "is not what the job ran with." if len(job.erased) == 1 else "differs, or another secret does."
        )
        raise invalid_request(*(Fault(cause, _ANOTHER_JOB, f"input.{key}") for key in job.erased))
    return spec


def _input_faults(job: Job, given: Json) -> Iterator[Fault]:
    for key in job.erased:
        if key not in given:
            cure = "Give it again." if job.series else "Give it again, or null if the job used the default."
            yield Fault("is a secret, which was erased when the job ended.", cure, f"input.{key}")
    for key, value in given.items():
        if key not in job.erased and (key not in job.spec.input or job.spec.input[key] != value):
            yield Fault("a retry keeps the job's input.", _ANOTHER_JOB, f"input.{key}")


def _has_work_left(out: Path) -> bool:
    """Whether the job has a run in which something failed, or that was cut short."""
    with history_in(out) as history:
        return history is not None and (history.run.ended is None or history.has_failures())


def copy_run(source: Path, out: Path) -> None:
    """Make `out` a copy of a job's folder, with its run unfinished. After a kill it is whole or absent.

    The copy has no summary.json until the run has forgotten its failures, and so writes one.
    """
    partial = out.with_suffix(PARTIAL)
    # While the journal is open, no other reader's close moves its log into it halfway through the copying.
    with writing(out), Runs(OutFolder(source), read_only=True):
        shutil.rmtree(partial, ignore_errors=True)
        shutil.copytree(source, partial, symlinks=True, copy_function=_copy_file)
        (partial / SUMMARY).unlink(missing_ok=True)
        with Runs(OutFolder(partial)) as runs:
            if last := runs.last_live():
                runs.end(last.id, runs.summary(last.id) or {}, finished=False)
        partial.rename(out)


def _copy_file(source: str, target: str) -> None:
    path = Path(target)
    is_stored = path.parent.name == RUNS
    if is_stored and path.name.endswith(("lock", "-shm")):
        return
    shutil.copy2(source, target)
    if is_stored:  # a resume notices other files that a power cut has emptied, but relies on these
        with path.open("ab") as file:
            os.fsync(file.fileno())
