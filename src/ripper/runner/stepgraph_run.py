"""Runs one step graph as a run like any other, and tells what each step did."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from ripper.engine.events import Event, StepEnded
from ripper.engine.protocols import TraceEntry
from ripper.errors import Fault, InputError
from ripper.graph.model import SUCCESS
from ripper.nodes.stepinput import checked_input, target_of
from ripper.project.model import project_of
from ripper.runner.options import Options
from ripper.runner.run import execute
from ripper.settings.model import Settings
from ripper.settings.secrets import Secrets
from ripper.stepgraph.conversion import UNMET, to_dag
from ripper.stepgraph.model import StepGraph, place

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
    status: Literal["completed", "failed"]
    result: Any = None
    error: str | None = None
    steps: tuple[StepReport, ...] = ()
    pages: tuple[PageReport, ...] = ()
    exit_code: int = 0  # 2 if a script is refused, which only the browser can tell
    out: Path | None = None

    def as_json(self, folder: Path | None = None) -> dict[str, Any]:
        """`{status, result, error, steps, pages}`, with `folder` put before the name of each file."""

        def entry(report: StepReport | PageReport) -> dict[str, Any]:
            files = {key: vars(report).get(key) for key in ("snapshot", "screenshot")}
            return vars(report) | {key: str(folder / name) for key, name in files.items() if folder and name}

        listed = {"steps": [*map(entry, self.steps)], "pages": [*map(entry, self.pages)]}
        return {"status": self.status, "result": self.result, "error": self.error, **listed}


def check_input(step_graph: StepGraph, given: Mapping[str, Any], settings: Settings) -> None:
    """Raises InputError if a run with this input would be refused."""
    try:
        if not isinstance(given, Mapping):
            raise InputError(Fault("must be a JSON object.", 'For example {"query": "tea"}.', "input"))
        target_of(step_graph, checked_input(step_graph, {**settings.input, **given}), settings.base_url)
    except InputError as error:
        first = place(step_graph.steps[0].id)
        raise InputError(*(fault.within(first, step_graph.file) for fault in error.faults)) from None


async def run_service(
    step_graph: StepGraph,
    given: Mapping[str, Any],
    settings: Settings,
    *,
    out: Path | None = None,
    on_step: Callable[[StepReport], None] | None = None,
) -> GraphReport:
    """Run a new run of `service`, with `given` laid over the settings' `input`.

    Raises InputError for a bad input or bad settings, and RunError if there is no browser.
    """
    check_input(step_graph, given, settings)
    stored = {**settings.stored, "input": {**settings.stored.get("input", {}), **given}}
    settings = replace(settings, input={**settings.input, **given}, stored=stored)
    project = project_of(settings, to_dag(step_graph), out=out)
    steps: list[StepReport] = []
    pages: dict[tuple[str, str | None], PageReport] = {}
    refusals: list[str] = []

    def listen(event: Event) -> None:
        if not isinstance(event, StepEnded):
            return
        detail = _redacted(event.step.detail or {}, settings.secrets)
        if detail.get("refused"):
            refusals.append(detail["error"])
            return
        steps.append(_report(step_graph, event.step, detail))
        for page in (*detail.get("opened", ()), *([detail] if "url" in detail else [])):
            report = PageReport(page["url"], event.step.placement, page["snapshot"])
            pages.setdefault((report.url, report.snapshot), report)
        if on_step:
            on_step(steps[-1])

    ended = await execute(project, Options(fresh=True, listeners=[listen]))
    error = ended.summary.error and _in_terms_of_steps(ended.summary.error)
    return GraphReport(
        "failed" if error else "completed",
        None if error else _redacted(ended.state.output, settings.secrets),
        error,
        tuple(steps),
        tuple(pages.values()),
        2 if refusals else ended.exit_code,
        project.out,
    )


def _report(step_graph: StepGraph, step: TraceEntry, detail: Mapping[str, Any]) -> StepReport:
    return StepReport(
        id=step.placement,
        name=step_graph.step(step.placement).name,
        status=_STATUSES.get(step.port, "failed"),
        iterations=0 if step.port == UNMET else detail.get("tries", 1),
        ms=step.ms,
        logs=detail.get("logs", []),
        **{key: detail.get(key) for key in ("result", "error", "warning", "url", "snapshot", "screenshot")},
    )


def _in_terms_of_steps(error: str) -> str:
    """A run's error speaks of placements and maxSteps, which a service file does not have."""
    placement, _, cause = error.partition('": ')
    if cause.startswith('step "') or not placement.startswith("placement "):
        return cause if cause.startswith('step "') else error
    cause = cause.replace("than maxSteps", "than config.maxStepIterations")
    if "was entered more than maxIterations" in cause:
        cause += ", which bounds its entries as well as its tries. Raise it to the loop's number of turns."
    return f'{placement.replace("placement", "step", 1)}": {cause}'


def _redacted(value: Any, secrets: Secrets) -> Any:
    if not secrets:
        return value
    if isinstance(value, dict):
        return {key: _redacted(each, secrets) for key, each in value.items()}
    if isinstance(value, list):
        return [_redacted(each, secrets) for each in value]
    return secrets.redact(value) if isinstance(value, str) else value
