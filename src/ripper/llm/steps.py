"""Has a model write a step graph from a description, or rewrite the failing step of one.

The server and `step_files` call `generate_steps` and `repair_step`; neither writes a file. An answer must
follow the rules of `scripts`, and must then pass a dry run on the real site.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ripper.browser.script import Dialect
from ripper.errors import RipperError
from ripper.http.outages import prefixed
from ripper.llm import prompts
from ripper.llm.allowlist import unknown_keys
from ripper.llm.client import Chat, Log, open_chat
from ripper.llm.dry_run import StepGraphRun, dry_run
from ripper.llm.endpoint import Endpoint, ModelError
from ripper.llm.record_checks import (
    JSON_TYPES,
    as_records,
    blank_result_fields,
    has_data,
    outline,
    unlike_healthy,
)
from ripper.llm.redactor import Redactor
from ripper.llm.rounds import Answer, Rejected, prompt_until_accepted, reject_if
from ripper.llm.scripts import (
    CODE_KEYS,
    MOST_STEPS,
    TypedTexts,
    confined,
    dropped_work,
    origins_in,
    origins_of,
    primitives_in,
    reads_data,
    result_faults,
    step_faults,
)
from ripper.llm.snapshot import snapshot
from ripper.nodes.step_input import checked_input, target_of
from ripper.project.scaffold.one_page import task_name
from ripper.settings.model import Settings
from ripper.stepgraph.model import Step, StepGraph, place
from ripper.stepgraph.parser import parse_step_graph

_WAIT_FOR_PAGE = Step(
    id="open", script="await $waitForStable('body', {interval: 200, stableChecks: 2, timeoutMs: 4000})"
)


class NothingToRepair(RipperError):
    """The graph passes as it is."""


@dataclass(frozen=True)
class GeneratedSteps:
    step_graph: StepGraph
    result: Any  # of the run that it passed


@dataclass(frozen=True)
class StepRepair:
    """A step graph with one step rewritten. `before` and `after` are that step's scripts."""

    step_graph: StepGraph
    step: str  # its id
    cause: str  # the error that it gave
    before: str
    after: str
    result: Any  # of the run that it passed


async def generate_steps(
    url: str,
    description: str,
    endpoint: Endpoint,
    settings: Settings,
    *,
    name: str | None = None,
    input: Mapping[str, Any] | None = None,
    log: Log | None = None,
) -> GeneratedSteps:
    """A step graph that has run to a result. `url` may hold `{{name}}`s of `input`. Raises RipperError."""
    given = {**settings.input, **(input or {})}
    blank = StepGraph(name="draft", target_url=url, steps=(_WAIT_FOR_PAGE,))
    name = name or task_name(target_of(blank, given, settings.base_url))
    redactor, first = Redactor(settings, given), await _open_page(blank, given, settings)
    assert first.page is not None

    async def check(answer: Answer) -> GeneratedSteps:
        reject_if(_draft_faults(answer, url, first.origins))
        examples = {key: each for key, each in (answer.get("input") or {}).items() if key not in given}
        header = {"name": name, "targetUrl": url, **_input_schema(input or {}, examples)}
        step_graph = confined(parse_step_graph({**header, "steps": answer["steps"]}), first.origins)
        run = await dry_run(step_graph, given, settings)
        code = "\n".join(step.script for step in step_graph.steps)
        faults = (
            [run.error]
            if run.error
            else [*result_faults(run.result, "the graph", code), *blank_result_fields(run.result)]
        )
        reject_if(faults or _idle_steps(run, code), partial(_snapshots, run, redactor))
        return GeneratedSteps(step_graph, run.result)

    known = f"\n__input__ has: {outline(given)}" if given else ""

    def task(chars: int) -> str:
        return (
            f"{_snapshots(first, redactor, chars)}\n{known}\nWanted: {settings.secrets.redact(description)}"
        )

    async with open_chat(endpoint, log) as chat:
        return await prompt_until_accepted(chat, prompts.STEPS, task, check, redactor)


async def _open_page(step_graph: StepGraph, given: Any, settings: Settings) -> StepGraphRun:
    """A run that only opens the graph's page, to get a snapshot of it. Raises RipperError."""
    run = await dry_run(replace(step_graph, steps=(_WAIT_FOR_PAGE,), output_schema=None), given, settings)
    if run.error or run.page is None:
        cause = (run.error or "it shows nothing").removeprefix(f"{place(_WAIT_FOR_PAGE.id)}: ")
        raise RipperError(prefixed("the page cannot be opened", settings.secrets.redact(cause)))
    return run


def _draft_faults(answer: Answer, url: str, origins: Collection[str]) -> Iterator[str]:
    # A model often gives a whole step graph. Its name is ignored, and its URL must be the user's.
    rest = {key: each for key, each in answer.items() if key != "name" and (key, each) != ("targetUrl", url)}
    yield from unknown_keys(rest, ("steps", "input"), "the answer")
    steps, examples = answer.get("steps"), answer.get("input") or {}
    if not isinstance(examples, Mapping) or not all(
        re.fullmatch(r"\w{1,64}", key) and isinstance(each, str | int | float)
        for key, each in examples.items()
    ):
        yield '"input" must be an object of names, each with a text or a number as its example.'
    if not isinstance(steps, list) or not 0 < len(steps) <= MOST_STEPS:
        yield f'"steps" must be a list of 1 to {MOST_STEPS} steps.'
        return
    for step in steps:
        yield from step_faults(step, origins)


def _input_schema(given: Mapping[str, Any], examples: Mapping[str, Any]) -> dict[str, Any]:
    """The graph's `inputSchema`. The model's examples become defaults, and the user's values never do."""
    properties: dict[str, Any] = {
        key: {"type": JSON_TYPES.get(type(each), "null")} for key, each in given.items()
    }
    properties |= {key: {"type": JSON_TYPES[type(each)], "default": each} for key, each in examples.items()}
    required = {"required": list(given)} if given else {}
    return {"inputSchema": {"type": "object", "properties": properties, **required}} if properties else {}


def _idle_steps(run: StepGraphRun, code: str) -> Iterator[str]:
    """Faults for a graph that passed without really doing its work."""
    if not primitives_in(code):
        yield "no step looks at the page."
    for step in run.step_graph.steps:
        # The end of a loop may be an error. A step that never once worked was only routed around.
        if not run.results_of(step.id):
            yield from run.errors_of(step.id)[:1]


def _snapshots(run: StepGraphRun, redactor: Redactor, chars: int) -> str:
    pages = [page for page in (run.page, run.opened_page) if page]
    return "\n".join(snapshot(page, redactor, chars // len(pages)) for page in pages)


async def repair_step(
    step_graph: StepGraph,
    input: Any,
    endpoint: Endpoint,
    settings: Settings,
    *,
    healthy: Any = None,
    log: Log | None = None,
) -> StepRepair:
    """Runs the graph, and has its failing step rewritten until it passes.

    `healthy` is the result of a run that went well, which the new result must resemble. Raises
    NothingToRepair if the graph passes as it is, and otherwise RipperError.
    """
    async with open_chat(endpoint, log) as chat:
        return await repair_step_in(chat, step_graph, input, settings, healthy)


async def repair_step_in(
    chat: Chat, step_graph: StepGraph, input: Any, settings: Settings, healthy: Any
) -> StepRepair:
    """`repair_step` in a chat that is open already, so that a whole project shares one cap on calls."""
    given = checked_input(step_graph, {**settings.input, **input} if isinstance(input, Mapping) else input)
    target = target_of(step_graph, given, settings.base_url)
    broken = await dry_run(step_graph, given, settings)
    if broken.error is None:
        raise NothingToRepair(f"{step_graph.name} passes as it is, so there is nothing to repair.")
    step, cause = broken.failed_step, settings.secrets.redact(broken.error)
    if step is None:
        raise ModelError(prefixed("no new script could mend this", cause, "No new script could mend that."))
    chat.log(cause)
    seen = broken if broken.page else await _open_page(step_graph, given, settings)
    redactor = Redactor(settings, given)
    typed, old = TypedTexts(step_graph, redactor), step.as_json()
    written = (origin for each in step_graph.steps for origin in origins_in(each.script))
    origins = {*origins_of([target]), *seen.origins, *written}

    async def check(answer: Answer) -> StepRepair:
        sent = {
            key: typed.hidden(each) for key, each in old.items() if key in ("script", "condition") and each
        }
        changed = {key: each for key, each in answer.items() if key != "name" and each != sent.get(key)}
        reject_if(step_faults(changed, origins, old))
        if isinstance(changed.get("script"), str):
            changed["script"] = typed.restored(changed["script"])
        new = old | {key: each for key, each in changed.items() if key in CODE_KEYS and each is not None}
        if new == old:
            raise Rejected('the answer changes nothing. Give a new "script".')
        steps = [new if each is step else each.as_json() for each in step_graph.steps]
        repaired = confined(
            parse_step_graph(step_graph.as_json() | {"steps": steps}, step_graph.file), origins
        )
        script = repaired.step(step.id).script
        reject_if(dropped_work(step.script, script))
        run = await dry_run(repaired, given, settings)
        reject_if(
            _repair_faults(run, step, healthy), partial(_snapshots, run, redactor) if run.error else None
        )
        return StepRepair(repaired, step.id, cause, step.script, script, run.result)

    def task(chars: int) -> str:
        # The page comes first, because the redactor learns from it what to keep out of the rest.
        pages = _snapshots(seen, redactor, chars)
        described = _describe(step_graph, step, given, healthy, typed)
        return f"{pages}\n\n{described}\nIts error: {redactor.text(cause)}"

    return await prompt_until_accepted(chat, prompts.STEP_REPAIR, task, check, redactor)


def _describe(step_graph: StepGraph, step: Step, given: Any, healthy: Any, typed: TypedTexts) -> str:
    """The lines of the prompt about the failing step. Inputs and results are shown only by their shape."""
    shown = {key: each for key, each in step.as_json().items() if key in ("id", "name", *CODE_KEYS)}
    shown |= {key: typed.hidden(each) for key, each in shown.items() if isinstance(each, str)}
    lines = [
        f"The steps: {', '.join(each.id for each in step_graph.steps)}",
        f"__input__ has: {outline(given)}",
    ]
    if step_graph.dialect is Dialect.SCRAPEWRIGHT:
        lines.append(prompts.SCRAPEWRIGHT_DIALECT)
    if healthy is not None:
        lines.append(f"When the graph worked, its result had this shape: {typed.hidden(outline(healthy))}")
    return "\n".join([*lines, f"The failing step: {json.dumps(shown, ensure_ascii=False)}"])


def _repair_faults(run: StepGraphRun, old: Step, healthy: Any) -> Iterator[str]:
    """What is wrong with a run in which the step `old` has been rewritten."""
    if run.error:
        yield run.error
        return
    results = run.results_of(old.id)
    if not results:
        yield from run.errors_of(old.id)[:1] or [f"{place(old.id)} is now skipped, which is no repair."]
        return
    script = run.step_graph.step(old.id).script
    gave_data = healthy is None or has_data(healthy)
    if reads_data(old.script) and gave_data and (old.max_iterations or 1) == 1:
        yield from result_faults(results[0], place(old.id), script, old.script)
    if healthy is not None:
        differences = unlike_healthy(
            as_records(healthy), as_records(run.result), run.origins, is_same_pages=False
        )
        yield from (f'in the result, "{name}": {fault}.' for name, fault in differences)
    elif isinstance(run.result, list) or reads_data(run.last_step.script):
        yield from result_faults(run.result, "the graph", "")
        yield from blank_result_fields(run.result)
