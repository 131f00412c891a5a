"""Routes that start jobs, follow them, and fetch what they made."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import anyio
from starlette.responses import FileResponse, Response

from ripper.errors import Fault
from ripper.reports.snapshots import inert_html
from ripper.schemacheck import shown
from ripper.server.jobs import outputs
from ripper.server.jobs.model import Job, JobSpec
from ripper.server.replies import Refusal, invalid, success
from ripper.server.routes.operations import ApiCall, api_path, operation
from ripper.server.routes.schemas import ACCEPTED, COUNT, OBJECT, STATUS, TEXT, closed, many, record, ref
from ripper.server.routes.services import drawings
from ripper.stepgraph.conversion import to_dag
from ripper.stepgraph.parser import parse_step_graph

MAX_WAIT_SECONDS = 3600
INPUT = {"type": ["object", "null"]}
_JOB = {"job": ref("Job")}
_LIMIT = {"type": "integer", "minimum": 1, "maximum": 1000, "default": 100}
_NEXT = {"type": ["integer", "null"], "description": "Where the next page starts; null on the last."}


def accept(call: ApiCall, order: JobSpec) -> Response:
    key = call.request.headers.get("idempotency-key") or None
    if key and len(key) > 255:
        raise invalid(Fault("must have at most 255 characters.", place="Idempotency-Key"))
    job = call.queue.submit(order, key)
    body = {"jobId": job.id, "status": job.status, "queuePosition": call.queue.store.position(job)}
    return success(body, 202, {"Location": api_path("jobs", job.id)})


@operation(
    "POST",
    "/services/{name}/execute",
    body=closed(record({}, {"input": INPUT})),
    gives=ACCEPTED,
    statuses=(202,),
)
async def execute(call: ApiCall) -> Response:
    """Queue a job. Its input is checked against the service's `inputSchema`."""
    return accept(call, call.catalog.find(call["name"]).order(call.body.get("input") or {}))


@operation(
    "GET",
    "/jobs",
    query={"service": TEXT, "status": STATUS, "limit": {**_LIMIT, "default": 1000}, "before": COUNT},
    gives={"jobs": many(ref("JobInBrief")), "next": _NEXT, "counts": OBJECT},
)
async def list_jobs(call: ApiCall) -> Response:
    """List jobs, newest first. Pass `next` as `before` for older ones."""
    store, limit = call.queue.store, call.query["limit"]
    jobs = store.newest(**{**call.query, "limit": limit + 1})
    following = jobs[limit - 1].number if len(jobs) > limit else None
    return success(
        {"jobs": [job.to_json() for job in jobs[:limit]], "next": following, "counts": store.counts()}
    )


@operation("GET", "/jobs/{id}", gives=_JOB)
async def get_job(call: ApiCall) -> Response:
    """A job as it is now."""
    return _in_full(call, _job(call))


@operation(
    "GET",
    "/jobs/{id}/wait",
    query={"timeout": {"type": "number", "minimum": 0, "maximum": MAX_WAIT_SECONDS, "default": 120}},
    gives=_JOB,
)
async def wait_for_job(call: ApiCall) -> Response:
    """A job once it has ended, or as it is after `timeout` seconds."""
    return _in_full(call, await call.queue.wait(_job(call), call.query["timeout"]))


@operation("POST", "/jobs/{id}/cancel", gives=_JOB, refuses=(409,))
async def cancel_job(call: ApiCall) -> Response:
    """Stop a queued or running job. The reply comes once it has stopped."""
    job = _job(call)
    if job.status in ("completed", "failed"):
        raise Refusal(409, f"Job {job.id} has already {job.status}.")
    call.queue.cancel(job)
    return _in_full(call, await call.queue.wait(job, 30))


@operation(
    "GET",
    "/jobs/{id}/records",
    query={"name": TEXT, "after": {**COUNT, "default": 0}, "limit": _LIMIT},
    gives={"records": many({}), "next": _NEXT},
)
async def list_records(call: ApiCall) -> Response:
    """A scraper's records so far, in the order written. Pass `next` as `after` for more."""
    out, query = call.queue.store.out(_job(call).id), call.query
    records, following = await anyio.to_thread.run_sync(lambda: outputs.records_of(out, **query))
    return success({"records": records, "next": following})


@operation(
    "GET",
    "/jobs/{id}/files",
    query={"offset": {**COUNT, "default": 0}, "limit": _LIMIT},
    gives={"files": many(record({"path": TEXT, "bytes": COUNT})), "next": _NEXT},
)
async def list_files(call: ApiCall) -> Response:
    """The files that a job wrote, top folder first. Pass `next` as `offset` for more."""
    out, query = call.queue.store.out(_job(call).id), call.query
    files, following = await anyio.to_thread.run_sync(lambda: outputs.files_of(out, **query))
    return success({"files": files, "next": following})


@operation("GET", "/jobs/{id}/files/{path:path}", gives="application/octet-stream")
async def get_file(call: ApiCall) -> Response:
    """One of those files, such as `records.jsonl`, as a download."""
    path = outputs.file_in(call.queue.store.out(_job(call).id), call["path"])
    if path is None:
        raise Refusal(404, f"The job has no file {shown(call['path'])}.")
    return FileResponse(path, media_type="application/octet-stream", filename=path.name)


@operation("GET", "/jobs/{id}/graph", gives={"graphs": many(ref("Drawing"))})
async def draw_job(call: ApiCall) -> Response:
    """The step graph as it was when the job was sent, or the scraper's DAGs, as SVG."""
    order = _job(call).order
    if order.definition:
        return success({"graphs": drawings([to_dag(parse_step_graph(order.definition))])})
    return success(
        {"graphs": drawings(call.catalog.find(order.service).dags if order.kind == "scraper" else ())}
    )


@operation("GET", "/jobs/{id}/snapshots/{name}", gives={"html": TEXT})
async def get_snapshot(call: ApiCall) -> Response:
    """A page as a step left it, without scripts or addresses. Steps and pages give this route's path."""
    html = _kept(call, ".html").read_text("utf-8", "replace")
    return success({"html": await anyio.to_thread.run_sync(inert_html, html)})


@operation("GET", "/jobs/{id}/screenshots/{name}", gives="image/png")
async def get_screenshot(call: ApiCall) -> Response:
    """A picture of the page at a step that failed. The step gives this route's path."""
    return Response(_kept(call, ".png").read_bytes(), media_type="image/png")


def _kept(call: ApiCall, suffix: str) -> Path:
    if path := outputs.kept_file(call.queue.store.out(_job(call).id), call["name"] + suffix):
        return path
    raise Refusal(404, "The job has no such page. Pages are stored once its steps have ended by themselves.")


def _job(call: ApiCall) -> Job:
    if job := call.queue.store.get(call["id"]):
        return job
    raise Refusal(404, f"There is no job {shown(call['id'])}. Old jobs make room for new ones.")


def _in_full(call: ApiCall, job: Job) -> Response:
    report = call.queue.report(job)
    fields: dict[str, Any] = {
        **vars(report),
        **job.to_json(),
        "queuePosition": call.queue.store.position(job),
    }
    return success({"job": {"id": job.id, "status": job.status, **fields}})
