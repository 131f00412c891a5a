"""What one run of a step graph did, in terms of steps and not of placements.

`runner.stepgraph_run` builds these reports from the run's trace. The CLI prints them, and the server keeps
them in its jobs, so the names of their fields are keys of the API.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ripper.engine.protocols import TraceEntry
from ripper.graph.model import SUCCESS
from ripper.http.outages import outage_in
from ripper.stepgraph.conversion import UNMET
from ripper.stepgraph.model import StepGraph

StepStatus = Literal["completed", "skipped", "failed"]

_STATUSES: Mapping[str, StepStatus] = {SUCCESS: "completed", UNMET: "skipped"}


@dataclass(frozen=True)
class StepReport:
    """One entry of a step. `snapshot` and `screenshot` are files under `<out>`, there once the run ends."""

    id: str
    name: str | None
    status: StepStatus
    result: Any
    error: str | None
    warning: str | None
    iterations: int
    ms: float
    logs: list[str]
    url: str | None
    snapshot: str | None
    screenshot: str | None


@dataclass(frozen=True)
class PageReport:
    """A page as a step left it, in the graph's own tab or one from `$openTab`."""

    url: str
    step: str
    snapshot: str | None


@dataclass(frozen=True)
class GraphReport:
    """The whole run: its result or error, and its steps and pages in order."""

    status: Literal["completed", "failed"]
    result: Any = None
    error: str | None = None
    steps: tuple[StepReport, ...] = ()
    pages: tuple[PageReport, ...] = ()
    exit_code: int = 0  # 2 if a script is refused, which only the browser can find out
    out: Path | None = None
    is_beyond_repair: bool = False  # its page did not open, or it met a site that cannot be reached

    def as_json(self, folder: Path | None = None) -> dict[str, Any]:
        """`{status, result, error, steps, pages}`, with `folder` put before the name of each file."""

        def entry(report: StepReport | PageReport) -> dict[str, Any]:
            files = {key: vars(report).get(key) for key in ("snapshot", "screenshot")}
            return vars(report) | {key: str(folder / name) for key, name in files.items() if folder and name}

        listed = {"steps": [*map(entry, self.steps)], "pages": [*map(entry, self.pages)]}
        return {"status": self.status, "result": self.result, "error": self.error, **listed}


def step_report(step_graph: StepGraph, step: TraceEntry, detail: Mapping[str, Any]) -> StepReport:
    """The report of one trace entry. `detail` is the entry's, with secrets redacted."""
    return StepReport(
        id=step.placement,
        name=step_graph.step(step.placement).name,
        status=_STATUSES.get(step.port, "failed"),
        iterations=0 if step.port == UNMET else detail.get("tries", 1),
        ms=step.ms,
        logs=detail.get("logs", []),
        **{key: detail.get(key) for key in ("result", "error", "warning", "url", "snapshot", "screenshot")},
    )


def in_terms_of_steps(error: str) -> str:
    """Reword a run's error, which speaks of placements and maxSteps, for the author of a step graph."""
    if outage_in(error):
        return error
    placement, _, cause = error.partition('": ')
    if cause.startswith('step "') or not placement.startswith("placement "):
        return cause if cause.startswith('step "') else error
    cause = cause.replace("than maxSteps", "than config.maxStepIterations")
    if "was entered more than maxIterations" in cause:
        cause += (
            ", which bounds its entries as well as its tries. Raise it to the loop's number of iterations."
        )
    return f'{placement.replace("placement", "step", 1)}": {cause}'
