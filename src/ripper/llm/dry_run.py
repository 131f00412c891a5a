"""Runs a step graph once on the real site, keeping nothing, and reads what happened from its trace.

`steps` uses this to look at a page, to find the step that fails, and to try each of the model's answers.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ripper.graph.model import ERROR, SUCCESS
from ripper.http.outages import outage_in
from ripper.llm.scripts import origins_of
from ripper.page import Page
from ripper.project.model import project_of
from ripper.runner.dry_run import Trial, open_dry_runner
from ripper.settings.model import Settings
from ripper.stepgraph.conversion import FAULTY_STEP, UNOPENED, to_dag
from ripper.stepgraph.model import Step, StepGraph, place


@dataclass(frozen=True)
class StepGraphRun:
    """The outcome of one dry run."""

    step_graph: StepGraph
    trial: Trial

    @property
    def result(self) -> Any:
        return self.trial.output

    @property
    def error(self) -> str | None:
        if self.trial.outcome == "completed":
            return None
        return self.trial.failures[0].message if self.trial.failures else "the graph failed"

    @property
    def failed_step(self) -> Step | None:
        """The step whose script is to blame. None if the run passed, or if a page could not be reached."""
        if not self.trial.failures or not self.trial.steps or outage_in(self.trial.failures[0].message):
            return None
        failure, last = self.trial.failures[0], self._details()[-1]
        steps = {step.id: step for step in self.step_graph.steps}
        if last.get("refused"):
            return steps.get(self.trial.state.get(FAULTY_STEP, failure.placement))
        never_opened = last.get(UNOPENED)
        # A run that exceeds its bound on steps fails between two steps, and neither is to blame.
        failed_in_step = last.get("error") == failure.message
        return steps.get(failure.placement) if failed_in_step and self.page and not never_opened else None

    @property
    def last_step(self) -> Step:
        steps = {step.id: step for step in self.step_graph.steps}
        return [steps[each.placement] for each in self.trial.steps if each.placement in steps][-1]

    @property
    def page(self) -> Page | None:
        """The page as the last step left it."""
        details = self._details()
        return self._page_of(details[-1]) if details else None

    @property
    def opened_page(self) -> Page | None:
        """The last page that the last step opened with `$openTab`."""
        details = self._details()
        opened = details[-1].get("opened") if details else None
        return self._page_of(opened[-1]) if opened else None

    @property
    def origins(self) -> set[str]:
        """The origins of all the pages that the run was on."""
        pages = (each for detail in self._details() for each in (detail, *detail.get("opened", ())))
        return origins_of(page.get("url") for page in pages)

    def results_of(self, step_id: str) -> list[Any]:
        """What a step returned, for each time that it succeeded."""
        entries = (each for each in self.trial.steps if each.placement == step_id and each.port == SUCCESS)
        return [(each.detail or {}).get("result") for each in entries]

    def errors_of(self, step_id: str) -> list[str]:
        entries = (each for each in self.trial.steps if each.placement == step_id and each.port == ERROR)
        return [(each.detail or {}).get("error") or f"{place(step_id)} failed" for each in entries]

    def _details(self) -> list[Mapping[str, Any]]:
        return [step.detail or {} for step in self.trial.steps]

    def _page_of(self, detail: Mapping[str, Any]) -> Page | None:
        html = self.trial.files.get(detail.get("snapshot") or "")
        if html is None:
            return None
        return Page(detail["url"], html=html.decode(), headers={"content-type": "text/html"})


async def dry_run(step_graph: StepGraph, given: Any, settings: Settings) -> StepGraphRun:
    """Runs the graph on the input `given`, with a fresh browser so that no earlier run's cookies help it."""
    project = project_of(settings, to_dag(step_graph))
    async with open_dry_runner(project.dispatcher, settings) as runner:
        return StepGraphRun(step_graph, await runner.run(project.entry, {"input": given}))
