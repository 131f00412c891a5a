"""The routes that start jobs, follow them, and fetch their output."""

from __future__ import annotations

from pathlib import Path

import anyio
from starlette.responses import FileResponse, Response

from ripper.errors import Fault
from ripper.graph.model import DAG
from ripper.reports.snapshots import inert_html
from ripper.schemacheck import shown
from ripper.server.jobs import outputs
from ripper.server.jobs.model import Job, JobSpec
from ripper.server.responses import HttpError, api_path, invalid_request, success
from ripper.server.routes.operations import ApiRequest, operation
from ripper.server.routes.schemas import ACCEPTED, COUNT, OBJECT, STATUS, TEXT, closed, many, record, ref
from ripper.server.routes.services import drawings
from ripper.stepgraph.conversion import to_dag
from ripper.stepgraph.parser import parse_step_graph

MAX_WAIT_SECONDS = 3600
INPUT = {"type": ["object", "null"]}
_JOB = {"job": ref("Job")}
_LIMIT = {"type": "integer", "minimum": 1, "maximum": 1000, "default": 100}
_NEXT = {"type": ["integer", "null"], "description": "Where the next page starts; null on the last."}


def submit_job(request: ApiRequest, spec: JobSpec) -> Response:
    """Queue a job under the request's Idempotency-Key, if it has one, and return the 202 response."""
    key = request.http.headers.get("idempotency-key") or None
    if key and len(key) > 255:
        raise invalid_request(Fault("must have at most 255 characters.", place="Idempotency-Key"))
    job = request.queue.submit(spec, key)
    body = {"jobId": job.id, "status": job.status, "queuePosition": request.queue.store.position(job)}
    return success(body, 202, {"Location": api_path("jobs", job.id)})


@operation(
    "POST",
    "/services/{name}/execute",
    body=closed(record({}, {"input": INPUT})),
    returns=ACCEPTED,
    statuses=(202,),
)
async def execute(request: ApiRequest) -> Response:
    """Queue a job. Its input is checked against the service's `inputSchema`."""
    service = request.catalog.find(request.path["name"])
    return submit_job(request, service.job_spec(request.body.get("input") or {}))


@operation(
    "GET",
    "/jobs",
    query={"service": TEXT, "status": STATUS, "limit": {**_LIMIT, "default": 1000}, "before": COUNT},
    returns={"jobs": many(ref("JobInBrief")), "next": _NEXT, "counts": OBJECT},
)
async def list_jobs(request: ApiRequest) -> Response:
    """List jobs, newest first. Pass `next` as `before` for older ones."""
    store, limit = request.queue.store, request.query["limit"]
    jobs = store.newest(**{**request.query, "limit": limit + 1})
    following = jobs[limit - 1].number if len(jobs) > limit else None
    return success(
        {"jobs": [job.to_json() for job in jobs[:limit]], "next": following, "counts": store.counts()}
    )


@operation("GET", "/jobs/{id}", returns=_JOB)
async def get_job(request: ApiRequest) -> Response:
    """A job as it is now."""
    return _job_response(request, _find_job(request))


@operation(
    "GET",
    "/jobs/{id}/wait",
    query={"timeout": {"type": "number", "minimum": 0, "maximum": MAX_WAIT_SECONDS, "default": 120}},
    returns=_JOB,
)
async def wait_for_job(request: ApiRequest) -> Response:
    """A job once it has ended, or as it is after `timeout` seconds."""
    return _job_response(request, await request.queue.wait(_find_job(request), request.query["timeout"]))


@operation("POST", "/jobs/{id}/cancel", returns=_JOB, errors=(409,))
async def cancel_job(request: ApiRequest) -> Response:
    """Stop a queued or running job. The reply comes once it has stopped."""
    job = _find_job(request)
    if job.status in ("completed", "failed"):
        raise HttpError(409, f"Job {job.id} has already {job.status}.")
    request.queue.cancel(job)
    return _job_response(request, await request.queue.wait(job, 30))


@operation(
    "GET",
    "/jobs/{id}/records",
    query={"name": TEXT, "after": {**COUNT, "default": 0}, "limit": _LIMIT},
    returns={"records": many({}), "next": _NEXT},
)
async def list_records(request: ApiRequest) -> Response:
    """A scraper's records so far, in the order written. Pass `next` as `after` for more."""
    out, query = request.queue.store.out(_find_job(request).id), request.query
    records, following = await anyio.to_thread.run_sync(lambda: outputs.page_of_records(out, **query))
    return success({"records": records, "next": following})


@operation(
    "GET",
    "/jobs/{id}/files",
    query={"offset": {**COUNT, "default": 0}, "limit": _LIMIT},
    returns={"files": many(record({"path": TEXT, "bytes": COUNT})), "next": _NEXT},
)
async def list_files(request: ApiRequest) -> Response:
    """The files that a job wrote, top folder first. Pass `next` as `offset` for more."""
    out, query = request.queue.store.out(_find_job(request).id), request.query
    files, following = await anyio.to_thread.run_sync(lambda: outputs.page_of_files(out, **query))
    return success({"files": files, "next": following})


@operation("GET", "/jobs/{id}/files/{path:path}", returns="application/octet-stream")
async def get_file(request: ApiRequest) -> Response:
    """One of those files, such as `records.jsonl`, as a download."""
    path = outputs.output_file(request.queue.store.out(_find_job(request).id), request.path["path"])
    if path is None:
        raise HttpError(404, f"The job has no file {shown(request.path['path'])}.")
    return FileResponse(path, media_type="application/octet-stream", filename=path.name)


@operation("GET", "/jobs/{id}/graph", returns={"graphs": many(ref("Drawing"))})
async def draw_job(request: ApiRequest) -> Response:
    """The step graph as it was when the job was sent, or the scraper's DAGs, as SVG."""
    spec = _find_job(request).spec
    dags: tuple[DAG, ...] = ()
    if spec.definition:
        dags = (to_dag(parse_step_graph(spec.definition)),)
    elif spec.kind == "scraper":
        dags = request.catalog.find(spec.service).dags
    return success({"graphs": drawings(dags)})


@operation("GET", "/jobs/{id}/snapshots/{name}", returns={"html": TEXT})
async def get_snapshot(request: ApiRequest) -> Response:
    """A page as a step left it, without scripts or addresses. Steps and pages give this route's path."""
    html = _step_file(request, ".html").read_text("utf-8", "replace")
    return success({"html": await anyio.to_thread.run_sync(inert_html, html)})


@operation("GET", "/jobs/{id}/screenshots/{name}", returns="image/png")
async def get_screenshot(request: ApiRequest) -> Response:
    """A picture of the page at a step that failed. The step gives this route's path."""
    return Response(_step_file(request, ".png").read_bytes(), media_type="image/png")


def _step_file(request: ApiRequest, suffix: str) -> Path:
    if path := outputs.step_file(
        request.queue.store.out(_find_job(request).id), request.path["name"] + suffix
    ):
        return path
    raise HttpError(
        404, "The job has no such page. Pages are stored once its steps have ended by themselves."
    )


def _find_job(request: ApiRequest) -> Job:
    if job := request.queue.store.get(request.path["id"]):
        return job
    raise HttpError(404, f"There is no job {shown(request.path['id'])}. Old jobs make room for new ones.")


def _job_response(request: ApiRequest, job: Job) -> Response:
    report, position = request.queue.report(job), request.queue.store.position(job)
    # The id and status come first, for a person who reads the JSON.
    fields = {"id": job.id, "status": job.status, **vars(report), **job.to_json(), "queuePosition": position}
    return success({"job": fields})
