"""The routes that start jobs, follow them, and show their graphs and pages."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import anyio
from fastapi import Depends, Header, Query, Response
from pydantic import Field

from ripper.graph.model import DAG
from ripper.reports.snapshots import inert_html
from ripper.schemacheck import shown
from ripper.server.jobs import model, outputs
from ripper.server.jobs.model import HealthState, JobSpec, Kind, Status
from ripper.server.jobs.queue import JobQueue
from ripper.server.responses import HttpError, api_path, reply
from ripper.server.routes.dependencies import CatalogDep, QueueDep
from ripper.server.routes.models import Body, Drawings, JsonObject, Part, Reply, drawings
from ripper.server.routes.router import Router, content, errors
from ripper.stepgraph.conversion import to_dag
from ripper.stepgraph.parser import parse_step_graph

router = Router()

MAX_WAIT_SECONDS = 3600
_REPEATED_KEY = "A request that repeats a key gets the first one's job, and starts no other."

Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[int, Field(ge=0, le=10**18)]  # SQLite's integers have 64 bits
Next = Annotated[int | None, Field(description="Where the next page starts; null on the last.")]
QueuePosition = Annotated[int, Field(description="1 for the job that starts next; 0 once it has started.")]
Time = Annotated[str | None, Field(json_schema_extra={"format": "date-time"})]


class Execution(Body):
    input: JsonObject | None = None


NO_INPUT = Execution()


class Accepted(Reply):
    job_id: str
    status: Status
    queue_position: QueuePosition


class Health(Part):
    """Whether a job's output can be used, and why not."""

    state: HealthState
    reasons: list[str]
    succeeded: int
    failed: int
    records: int


class JobInBrief(Part):
    id: str
    status: Status
    service: str
    kind: Kind
    input: JsonObject
    withheld: list[str] = Field(description="The keys of its input whose secrets `input` does not show.")
    error: str | None
    attempts: int = Field(description="How often it has started: above 1 if it resumed after a restart.")
    health: Health | None = Field(description="Null until it has ended, and if it was cancelled.")
    retry_of: str | None = Field(description="The job whose failed items it runs again.")
    retried_by: str | None = Field(description="The retry that has taken over from it.")
    compared_with: str | None = Field(description="The last good job of the same scraper and input.")
    created_at: Time
    started_at: Time
    ended_at: Time
    accepted_at: Time


class Job(JobInBrief):
    queue_position: QueuePosition
    result: Any = Field(description="A step graph's last result, or a scraper's summary and first records.")
    steps: list[JsonObject]
    pages: list[JsonObject]
    progress: JsonObject | None
    repair: JsonObject | None


class OneJob(Reply):
    job: Job


class Jobs(Reply):
    jobs: list[JobInBrief]
    next: Next
    counts: dict[Status, int]


class Snapshot(Reply):
    html: str


class Submitter:
    """Queues a job under the request's Idempotency-Key, if it has one, and makes the reply for a 202."""

    def __init__(self, queue: JobQueue, response: Response, key: str | None) -> None:
        self._queue, self._response, self._key = queue, response, key

    def earlier(self) -> model.Job | None:
        """Return the job that has this request's key already, if any."""
        return self._queue.store.with_idempotency_key(self._key) if self._key else None

    def submit(self, spec: JobSpec) -> Accepted:
        job = self._queue.submit(spec, self._key)
        self._response.headers["Location"] = api_path("jobs", job.id)
        return Accepted(job_id=job.id, status=job.status, queue_position=self._queue.store.position(job))


async def _submitter(
    queue: QueueDep,
    response: Response,
    key: Annotated[
        str | None, Header(alias="Idempotency-Key", max_length=255, description=_REPEATED_KEY)
    ] = None,
) -> Submitter:
    return Submitter(queue, response, key or None)


SubmitterDep = Annotated[Submitter, Depends(_submitter)]


def find_job(queue: JobQueue, id: str) -> model.Job:
    """Return a job, or raise a 404. It is no dependency, because a 422 for the query must come first."""
    if job := queue.store.get(id):
        return job
    raise HttpError(404, f"There is no job {shown(id)}. Old jobs make room for new ones.")


@router.post("/services/{name}/execute", status_code=202)
async def execute(
    name: str, catalog: CatalogDep, submitter: SubmitterDep, body: Execution = NO_INPUT
) -> Accepted:
    """Queue a job. Its input is checked against the service's `inputSchema`."""
    return submitter.submit(catalog.find(name).job_spec(body.input or {}))


@router.get("/jobs", response_model=Jobs)
async def list_jobs(
    queue: QueueDep,
    service: str | None = None,
    status: Status | None = None,
    limit: Limit = 1000,
    before: Cursor | None = None,
) -> Response:
    """List jobs, newest first. Pass `next` as `before` for older ones."""
    jobs = queue.store.newest(service=service, status=status, before=before, limit=limit + 1)
    return reply(
        jobs=[job.to_json() for job in jobs[:limit]],
        next=jobs[limit - 1].number if len(jobs) > limit else None,
        counts=queue.store.counts(),
    )


@router.get("/jobs/{id}", response_model=OneJob)
async def get_job(id: str, queue: QueueDep) -> Response:
    """A job as it is now."""
    return one_job(queue, find_job(queue, id))


@router.get("/jobs/{id}/wait", response_model=OneJob)
async def wait_for_job(
    id: str, queue: QueueDep, timeout: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS)] = 120
) -> Response:
    """A job once it has ended, or as it is after `timeout` seconds."""
    return one_job(queue, await queue.wait(find_job(queue, id), timeout))


@router.post("/jobs/{id}/cancel", response_model=OneJob, responses=errors(409))
async def cancel_job(id: str, queue: QueueDep) -> Response:
    """Stop a queued or running job. The reply comes once it has stopped."""
    job = find_job(queue, id)
    if job.status in ("completed", "failed"):
        raise HttpError(409, f"Job {job.id} has already {job.status}.")
    queue.cancel(job)
    return one_job(queue, await queue.wait(job, 30))


@router.get("/jobs/{id}/graph")
async def draw_job(id: str, queue: QueueDep, catalog: CatalogDep) -> Drawings:
    """The step graph as it was when the job was sent, or the scraper's DAGs, as SVG."""
    spec = find_job(queue, id).spec
    dags: tuple[DAG, ...] = ()
    if spec.definition:
        dags = (to_dag(parse_step_graph(spec.definition)),)
    elif spec.kind == "scraper":
        dags = catalog.find(spec.service).dags
    return Drawings(graphs=drawings(dags))


@router.get("/jobs/{id}/snapshots/{name}")
async def get_snapshot(id: str, name: str, queue: QueueDep) -> Snapshot:
    """A page as a step left it, without scripts or addresses. Steps and pages give this route's path."""
    html = _step_file(queue, id, f"{name}.html").read_text("utf-8", "replace")
    return Snapshot(html=await anyio.to_thread.run_sync(inert_html, html))


@router.get("/jobs/{id}/screenshots/{name}", response_class=Response, responses=content("image/png"))
async def get_screenshot(id: str, name: str, queue: QueueDep) -> Response:
    """A picture of the page at a step that failed. The step gives this route's path."""
    return Response(_step_file(queue, id, f"{name}.png").read_bytes(), media_type="image/png")


def job_folder(queue: JobQueue, id: str) -> Path:
    return queue.store.out(find_job(queue, id).id)


def _step_file(queue: JobQueue, id: str, name: str) -> Path:
    if path := outputs.step_file(job_folder(queue, id), name):
        return path
    raise HttpError(
        404, "The job has no such page. Pages are stored once its steps have ended by themselves."
    )


def one_job(queue: JobQueue, job: model.Job) -> Response:
    report = {key: each for key, each in vars(queue.report(job)).items() if key != "error"}
    return reply(job=job.to_json() | {"queuePosition": queue.store.position(job)} | report)
