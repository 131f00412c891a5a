"""Runs a step graph for a job, and updates the job's report after each step.

`JobRunner` and `AutoRepair` call it. The run itself is the same one that `ripper steps run` makes.
"""

from __future__ import annotations

from pathlib import Path, PurePosixPath
from typing import Any

from ripper.runner.stepgraph_run import execute_step_graph
from ripper.server.jobs.model import Job, JobReport
from ripper.server.responses import api_path
from ripper.settings.model import Settings
from ripper.stepgraph.model import TERMINATE, StepGraph
from ripper.stepgraph.report import GraphReport, PageReport, StepReport


async def run_step_graph(
    job: Job, step_graph: StepGraph, settings: Settings, out: Path, report: JobReport
) -> GraphReport:
    steps: list[dict[str, Any]] = []

    def on_step(step: StepReport) -> None:
        steps.append(_with_links(job, step))
        edge = "onSuccess" if step.status == "completed" else "onFailure"
        report.progress = _progress_at(step_graph, step_graph.step(step.id).edges[edge])

    report.steps, report.progress = steps, _progress_at(step_graph, step_graph.steps[0].id)
    try:
        ended = await execute_step_graph(step_graph, job.spec.input, settings, out=out, on_step=on_step)
    except BaseException:
        # Snapshots are only written when a run ends, so the links to them would be dead.
        report.steps = [{**step, "snapshot": None, "screenshot": None} for step in steps]
        raise
    finally:
        report.progress = None
    report.result, report.error = ended.result, ended.error
    report.pages = [_with_links(job, page) for page in ended.pages]
    return ended


def _progress_at(step_graph: StepGraph, step: str) -> dict[str, Any] | None:
    return None if step == TERMINATE else {"step": {"id": step, "name": step_graph.step(step).name}}


def _with_links(job: Job, report: StepReport | PageReport) -> dict[str, Any]:
    """Return a step's or page's report as JSON, with each file replaced by the API path that serves it."""
    entry = dict(vars(report))
    for kind in ("snapshot", "screenshot"):
        if file := entry.get(kind):
            entry[kind] = api_path("jobs", job.id, f"{kind}s", PurePosixPath(file).stem)
    return entry
