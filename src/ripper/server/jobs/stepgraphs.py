"""A step graph's job: one run in a browser, reported step by step."""

from __future__ import annotations

from pathlib import Path, PurePosixPath
from typing import Any

from ripper.runner.stepgraph_run import PageReport, StepReport, run_service
from ripper.server.jobs.model import Job, JobReport
from ripper.server.responses import api_path
from ripper.settings.model import Settings
from ripper.stepgraph.model import TERMINATE, StepGraph


async def run_step_graph(
    job: Job, step_graph: StepGraph, settings: Settings, out: Path, report: JobReport
) -> None:
    steps: list[dict[str, Any]] = []

    def on_step(step: StepReport) -> None:
        steps.append(_entry(job, step))
        edge = "onSuccess" if step.status == "completed" else "onFailure"
        report.progress = _now_at(step_graph, step_graph.step(step.id).edges[edge])

    report.steps, report.progress = steps, _now_at(step_graph, step_graph.steps[0].id)
    try:
        ended = await run_service(step_graph, job.spec.input, settings, out=out, on_step=on_step)
    except BaseException:
        # Pages are stored when the run ends, which this one did not.
        report.steps = [{**step, "snapshot": None, "screenshot": None} for step in steps]
        raise
    finally:
        report.progress = None
    report.result, report.error = ended.result, ended.error
    report.pages = [_entry(job, page) for page in ended.pages]


def _now_at(step_graph: StepGraph, step: str) -> dict[str, Any] | None:
    return None if step == TERMINATE else {"step": {"id": step, "name": step_graph.step(step).name}}


def _entry(job: Job, report: StepReport | PageReport) -> dict[str, Any]:
    """Files become the routes that give them."""
    entry = dict(vars(report))
    for kind in ("snapshot", "screenshot"):
        if file := entry.get(kind):
            entry[kind] = api_path("jobs", job.id, f"{kind}s", PurePosixPath(file).stem)
    return entry
