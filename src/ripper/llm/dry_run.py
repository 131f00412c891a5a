"""One run of a step graph with nothing kept, and what it shows about the graph."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ripper.graph.model import ERROR, SUCCESS
from ripper.llm.record_checks import as_records, blank_fields, scalars_in
from ripper.llm.scripts import keys_in, origins_of, primitives_in
from ripper.page import Page
from ripper.project.model import project_of
from ripper.runner.dry_run import Trial, open_dry_runner
from ripper.settings.model import Settings
from ripper.stepgraph.conversion import to_dag
from ripper.stepgraph.model import Step, StepGraph, place

_OF_THE_SITE = ("http", "network", "robots", "redirects", "not-text", "too-large")
_READERS = re.compile(r"\$(?:extract\w*|list|check|hover|openTab)")
_VERDICT = re.compile(
    r"(?:\{ ?\w+: ?)?(?:true|false|(?:await )?\$check\(.*|[^{}]*(?:[=!]==| [<>]=? )[^{}]*) ?\}?"
)
_GESTURES = {"$click": "$click", "$clickInList": "$click", "$type": "$type"}


@dataclass(frozen=True)
class StepGraphRun:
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
        """None if it passed, or if no script is to blame, as when the page did not open."""
        if not self.error or any(
            each.kind in _OF_THE_SITE and self._is_first_try for each in self.trial.failures
        ):
            return None
        named = [step for step in self.step_graph.steps if self.error.startswith(f"{place(step.id)}: ")]
        is_refused = any(detail.get("refused") for detail in self._details())
        return named[0] if named and (self.page or is_refused) else None

    @property
    def last_step(self) -> Step:
        steps = {step.id: step for step in self.step_graph.steps}
        return [steps[each.placement] for each in self.trial.steps if each.placement in steps][-1]

    @property
    def _is_first_try(self) -> bool:
        return len(self.trial.steps) <= 1

    @property
    def page(self) -> Page | None:
        """As the last step left it."""
        return self._page_of([*self._details()][-1:])

    @property
    def opened_page(self) -> Page | None:
        """The last that the last step had in a tab of its own."""
        return self._page_of(
            [each for detail in [*self._details()][-1:] for each in detail.get("opened", ())][-1:]
        )

    @property
    def origins(self) -> set[str]:
        pages = (each for detail in self._details() for each in (detail, *detail.get("opened", ())))
        return origins_of(page.get("url") for page in pages)

    def results_of(self, step_id: str) -> list[Any]:
        entries = (each for each in self.trial.steps if each.placement == step_id and each.port == SUCCESS)
        return [(each.detail or {}).get("result") for each in entries]

    def errors_of(self, step_id: str) -> list[str]:
        entries = (each for each in self.trial.steps if each.placement == step_id and each.port == ERROR)
        return [(each.detail or {}).get("error") or f"{place(step_id)} failed" for each in entries]

    def _details(self) -> Iterator[Mapping[str, Any]]:
        return (step.detail or {} for step in self.trial.steps)

    def _page_of(self, noted: list[Mapping[str, Any]]) -> Page | None:
        html = self.trial.files.get(noted[0].get("snapshot") or "") if noted else None
        return (
            None
            if html is None
            else Page(noted[0]["url"], html=html.decode(), headers={"content-type": "text/html"})
        )


async def dry_run(step_graph: StepGraph, given: Any, settings: Settings) -> StepGraphRun:
    """Each has a browser and cookies of its own, so that none passes on what an earlier one left behind."""
    project = project_of(settings, to_dag(step_graph))
    async with open_dry_runner(project.dispatcher, settings) as bench:
        return StepGraphRun(step_graph, await bench.run(project.entry, {"input": given}))


def result_faults(result: Any, whose: str, new_code: str, old_code: str = "") -> Iterator[str]:
    """Where a result is empty, or was written into the script and not read from the page."""
    if not any(True for _ in scalars_in(result)):
        yield f"{whose} returns no data."
        return
    records = as_records(result)
    for name in dict.fromkeys(name for record in records for name in record):
        values = list(scalars_in([record.get(name) for record in records]))
        if values and all(_is_written(each, new_code) and not _is_written(each, old_code) for each in values):
            yield f'{whose} gives "{name}" a value that is written in the script. Read it from the page.'


def hollow_fields(result: Any) -> Iterator[str]:
    """Beside a list of records, a lone null or empty list is often right: no next page, no errors."""
    inner = (
        [each for each in result.values() if isinstance(each, list)] if isinstance(result, Mapping) else []
    )
    if not any(inner):
        yield from blank_fields(as_records(result))
    for listed in inner:
        yield from blank_fields(as_records(listed))


def _is_written(value: Any, code: str) -> bool:
    text = re.escape(str(value))
    pattern = (
        rf"""["'`]{text}["'`]"""
        if isinstance(value, str)
        else rf"(?::|\|\||\?\?|return)\s*{text}0*\s*(?:[,;}})]|$)"
    )
    return bool(re.search(pattern, code))


def reads_data(script: str) -> bool:
    """Whether it is there to return what it reads, and not only a yes or a no about it."""
    reads = any(map(_READERS.fullmatch, primitives_in(script)))
    returned = re.findall(r"\breturn\b(.*)", script)
    return reads and bool(returned) and not _VERDICT.fullmatch(returned[-1].strip(" ;"))


def dropped_work(old: str, new: str) -> Iterator[str]:
    """What the old script did to the page, and the new one no longer tries."""
    was, now = primitives_in(old), primitives_in(new)
    if was and not now:
        yield "the script no longer looks at the page."
    kept = {_GESTURES.get(name) for name in now}
    for name in sorted({_GESTURES[name] for name in was if name in _GESTURES} - kept):
        yield f"the script no longer calls {name}, so it does not do what the step is for."
    for key in sorted(keys_in(old) - set(re.findall(r"\w+", new))):
        yield f'the script no longer gives "{key}".'
    if re.search(r"\bcatch\b", new) and not re.search(r"\bcatch\b", old):
        yield "the script catches errors, which would hide the next failure."
