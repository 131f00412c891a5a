"""The routes for a job that went wrong: listing its failures, retrying them, and accepting it as it is."""

from __future__ import annotations

from dataclasses import replace

import anyio
from fastapi import Response
from pydantic import Field

from ripper.server.jobs import baselines, failures
from ripper.server.jobs.model import Job
from ripper.server.jobs.retries import retry_spec
from ripper.server.responses import HttpError, reply
from ripper.server.routes.dependencies import KEEP_JOB, CatalogDep, QueueDep
from ripper.server.routes.jobs import (
    NO_INPUT,
    Accepted,
    Cursor,
    Execution,
    Limit,
    Next,
    OneJob,
    SubmitterDep,
    find_job,
    job_folder,
    one_job,
)
from ripper.server.routes.models import JsonObject, Part, Reply
from ripper.server.routes.router import Router, errors
from ripper.server.services.catalog import ServiceCatalog
from ripper.server.services.model import ScraperService

router = Router(KEEP_JOB)


class FailureGroup(Part):
    cause: str = Field(description="Its failures' message, without what differs from item to item.")
    kind: str
    placement: str
    count: int
    examples: list[JsonObject]


class FailureGroups(Reply):
    groups: list[FailureGroup]


class Failures(Reply):
    failures: list[JsonObject]
    next: Next


@router.get("/jobs/{id}/failures", response_model=FailureGroups | Failures)
async def list_failures(
    id: str, queue: QueueDep, cause: str | None = None, after: Cursor = 0, limit: Limit = 100
) -> Response:
    """A job's failures so far, grouped by cause, the commonest first. With `cause`, those of one group."""
    out = job_folder(queue, id)
    if cause is None:
        return reply(groups=await anyio.to_thread.run_sync(failures.failure_groups, out))
    page, following = await anyio.to_thread.run_sync(
        lambda: failures.page_of_failures(out, cause, after=after, limit=limit)
    )
    return reply(failures=page, next=following)


@router.post("/jobs/{id}/retry", status_code=202, responses=errors(409))
async def retry_job(
    id: str, queue: QueueDep, catalog: CatalogDep, submitter: SubmitterDep, body: Execution = NO_INPUT
) -> Accepted:
    """Queue a job that has this one's records, and runs its failed items again.

    `input` gives the secrets that were erased when this one ended.
    """
    async with queue.lock_of(id):
        # A repeat is answered even if the retried job has been deleted since.
        if earlier := submitter.earlier():
            return submitter.submit(replace(earlier.spec, retry_of=id))
        job = find_job(queue, id)
        spec = await retry_spec(queue.store, _scraper_of(job, catalog, "retried"), job, body.input or {})
        return submitter.submit(spec)


@router.post("/jobs/{id}/accept", response_model=OneJob, responses=errors(409))
async def accept_job(id: str, queue: QueueDep, catalog: CatalogDep) -> Response:
    """Take a scraper's job as right: it is completed, and later jobs of its input are compared with it."""
    async with queue.lock_of(id):
        job = find_job(queue, id)
        await baselines.accept(queue.store, _scraper_of(job, catalog, "accepted"), job)
    return one_job(queue, find_job(queue, id))


def _scraper_of(job: Job, catalog: ServiceCatalog, done: str) -> ScraperService:
    """Return the scraper of a job that has ended, or raise a 409. `done` is what was asked for."""
    if job.spec.kind != "scraper":
        raise HttpError(409, f"Only a scraper's job can be {done}, and job {job.id} is not one.")
    if not job.has_ended:
        raise HttpError(409, f"Job {job.id} is {job.status}. It can be {done} once it has ended.")
    if job.retried_by:
        cure = "Retry or accept that one, or run a new job."
        raise HttpError(409, f"Job {job.id} has a retry, job {job.retried_by}, which has its records. {cure}")
    if not isinstance(service := catalog.find(job.spec.service), ScraperService):
        raise HttpError(409, f'"{service.name}" is no longer a scraper.')
    return service
