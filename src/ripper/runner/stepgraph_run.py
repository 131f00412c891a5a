"""Running one step graph as an ordinary run, for `ripper steps` and the server.

The graph is converted to a DAG and given to `run.execute`. Its trace becomes a `stepgraph.report`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ripper.engine.events import Event, StepEnded
from ripper.errors import Fault, InputError
from ripper.http.outages import outage_in
from ripper.nodes.step_input import checked_input, target_of
from ripper.nodes.url_secrets import all_secret_keys
from ripper.project.model import project_of
from ripper.runner.options import Options
from ripper.runner.run import execute
from ripper.settings.model import FailWhenSettings, Settings
from ripper.settings.statefile import with_input
from ripper.stepgraph.conversion import UNOPENED, to_dag
from ripper.stepgraph.model import StepGraph, place
from ripper.stepgraph.report import GraphReport, PageReport, StepReport, in_terms_of_steps, step_report


def check_input(step_graph: StepGraph, given: Mapping[str, Any], settings: Settings) -> None:
    """Raises InputError if a run with this input would be refused."""
    try:
        if not isinstance(given, Mapping):
            raise InputError(Fault("must be a JSON object.", 'For example {"query": "tea"}.', "input"))
        target_of(step_graph, checked_input(step_graph, {**settings.input, **given}), settings.base_url)
    except InputError as error:
        first = place(step_graph.steps[0].id)
        raise InputError(*(fault.within(first, step_graph.file) for fault in error.faults)) from None


async def execute_step_graph(
    step_graph: StepGraph,
    given: Mapping[str, Any],
    settings: Settings,
    *,
    out: Path | None = None,
    on_step: Callable[[StepReport], None] | None = None,
) -> GraphReport:
    """Start a new run of `step_graph`, with `given` laid over the settings' `input`.

    Raises InputError for a bad input or bad settings, and RunError if there is no browser.
    """
    check_input(step_graph, given, settings)
    secret_keys = all_secret_keys(given, step_graph.input_schema or {}, [step_graph.target_url])
    settings = with_input(settings, given, lambda own, more: {**own, **more}, secret_keys)
    # A step graph is judged by its own steps, and not against its last run.
    settings = replace(settings, fail_when=FailWhenSettings(records_drop=False, drift=False))
    project = project_of(settings, to_dag(step_graph), out=out)
    secrets = project.settings.secrets
    steps: list[StepReport] = []
    pages: dict[tuple[str, str | None], PageReport] = {}
    refusals: list[str] = []
    unopened: list[str] = []

    def listen(event: Event) -> None:
        if not isinstance(event, StepEnded):
            return
        noted = event.step.detail or {}
        detail = secrets.redact_json(noted)
        if "result" in detail:
            detail["result"] = secrets.redact_result(noted["result"], noted.get("url"), None)
        if detail.get("refused"):
            refusals.append(detail["error"])
            return
        has_page = detail.get("snapshot") if detail.get(UNOPENED) else "url" in detail  # an error page is one
        for page in (*detail.get("opened", ()), *([detail] if has_page else [])):
            report = PageReport(page["url"], event.step.placement, page["snapshot"])
            pages.setdefault((report.url, report.snapshot), report)
        if detail.get(UNOPENED):
            unopened.append(detail["error"])
            return
        steps.append(step_report(step_graph, event.step, detail))
        if on_step:
            on_step(steps[-1])

    ended = await execute(project, Options(fresh=True, listeners=[listen]))
    page = ended.state.page
    error = unopened[0] if unopened else ended.summary.error and in_terms_of_steps(ended.summary.error)
    return GraphReport(
        "failed" if error else "completed",
        None if error else secrets.redact_result(ended.state.output, page.url, page.html),
        error,
        tuple(steps),
        tuple(pages.values()),
        2 if refusals else ended.exit_code,
        project.out,
        is_beyond_repair=bool(unopened or outage_in(error or "")),
    )
