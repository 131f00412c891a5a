"""Repairing a project with a model: one placement at a time, and only if the whole then runs."""

from __future__ import annotations

import copy
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ripper.drift.roles import usable_role
from ripper.drift.sample import Place, Steps, sample_steps
from ripper.drift.stored_pages import StoredPages
from ripper.errors import InputError
from ripper.graph.model import DAG, ERROR, SUCCESS, SingleNode
from ripper.heal.patch import PagePair, Unrepaired
from ripper.heal.repair.documents import with_config
from ripper.heal.repair.plan import MOST_PAGES, TRIAL_ITEMS, PlacementPatch, plan_repair
from ripper.jsonfile import read_json
from ripper.llm.client import Chat, Log, open_chat
from ripper.llm.endpoint import Endpoint, ModelError
from ripper.llm.placement_repair import BrokenPlacement, repair_fields, repair_link
from ripper.llm.steps import StepRepair, repair_step_in
from ripper.project.model import Project
from ripper.runner.event_loop import run_blocking
from ripper.runner.options import Options
from ripper.runner.run import execute
from ripper.stepgraph.conversion import STEP_NODE, from_dag, to_dag
from ripper.store.folder import OutFolder
from ripper.store.history import History
from ripper.store.runs import Runs

MOST_RUNS = 4  # a mended node may uncover another, which the run had not reached
_OF_THE_SCRAPER = ("missing", "invalid", "node")


@dataclass
class ModelRepair:
    patches: dict[Place, PlacementPatch] = field(default_factory=dict)
    steps: dict[str, StepRepair] = field(default_factory=dict)  # by service
    other_drift: tuple[tuple[str, Unrepaired], ...] = ()  # drift that no selector can mend


@dataclass(frozen=True)
class _Verdict:
    """What a short run came to."""

    error: str | None
    broken: dict[Place, BrokenPlacement]
    inputs: dict[str, Any]  # for each step graph that failed, an input that it failed on


def repair_project(project: Project, endpoint: Endpoint, log: Log) -> ModelRepair:
    """Raises ModelError unless the project passes a run with all that is returned."""
    try:
        plan = plan_repair(project)
    except InputError:
        log("There is no healthy run, so the model's answers cannot be compared with one.")
        plan = None
    broken = {(each.dag.name, each.placement.name): _broken_in(each) for each in plan.patches} if plan else {}

    async def work() -> ModelRepair:
        async with open_chat(endpoint, log) as chat:
            return await _until_it_runs(chat, project, broken)

    repair = run_blocking(work)
    return repair if repair.steps or not plan else replace(repair, other_drift=plan.other_drift)


def _broken_in(patch: PlacementPatch) -> BrokenPlacement:
    problems = {each.field: "it no longer reads what it did" for each in patch.config_patch.changes}
    problems |= {each.field or "each": each.problem for each in patch.config_patch.unrepaired}
    return BrokenPlacement(patch.placement.config or {}, problems, patch.pages)


async def _until_it_runs(
    chat: Chat, original: Project, broken: Mapping[Place, BrokenPlacement]
) -> ModelRepair:
    repair, project, known = ModelRepair(), original, dict(broken)
    inputs: dict[str, Any] = {}
    for _ in range(MOST_RUNS):
        for place in broken:
            patch = repair.patches[place] = await _patch(chat, original, place, known[place])
            dag = project.dispatcher.dags[place[0]]
            project = _with_dag(project, with_config(project, dag, place[1], patch.config_patch.config))
        for name, given in inputs.items():
            step_graph = from_dag(project.dispatcher.dags[name])
            repair.steps[name] = await repair_step_in(chat, step_graph, given, project.settings, None)
            project = _with_dag(project, to_dag(repair.steps[name].step_graph))
        chat.log(f"Running the scraper on up to {TRIAL_ITEMS} items.")
        verdict = await _run(project)
        if verdict.error is None:
            return repair
        broken, inputs = verdict.broken, {k: v for k, v in verdict.inputs.items() if k not in repair.steps}
        for place, found in broken.items():
            earlier = known.get(place, replace(found, problems={}, pages=()))
            known[place] = BrokenPlacement(
                earlier.config, {**earlier.problems, **found.problems}, [*found.pages, *earlier.pages]
            )
        if not broken and not inputs:
            break
    asked = (
        " with the model's answer"
        if repair.patches or repair.steps
        else ", and no selector or step is to blame"
    )
    raise ModelError(f"the run does not pass{asked}, so nothing was changed: {verdict.error}")


async def _patch(chat: Chat, project: Project, place: Place, broken: BrokenPlacement) -> PlacementPatch:
    dag = project.dispatcher.dags[place[0]]
    placement = dag.placements[place[1]]
    assert isinstance(placement, SingleNode)
    chat.log(f'{dag.file or dag.name}: placement "{placement.name}": {", ".join(broken.problems)} broke.')
    repair_extract = repair_link if project.dispatcher.role_of(placement.node) == "follow" else repair_fields
    return PlacementPatch(dag, placement, await repair_extract(chat, broken, project.settings), broken.pages)


def _with_dag(project: Project, dag: DAG) -> Project:
    dispatcher = copy.copy(project.dispatcher)
    dispatcher.dags = {**dispatcher.dags, dag.name: dag}
    return replace(project, dispatcher=dispatcher, entry=dispatcher.dags[project.entry.name])


@contextmanager
def _apart(project: Project) -> Iterator[Project]:
    """The project with a folder of its own, so that its records and its baseline stay as they are."""
    settings = replace(project.settings, parallel_workers=False, cluster=None)
    with tempfile.TemporaryDirectory(prefix="ripper-repair-") as folder:
        yield replace(project, settings=settings, out=Path(folder))


async def _run(project: Project) -> _Verdict:
    with _apart(project) as trial:
        ended, out = await execute(trial, Options(limit=TRIAL_ITEMS)), OutFolder(trial.out)
        failures = read_json(trial.out / "failures.json")
        with closing(Runs(out, read_only=True)) as runs:
            run = runs.all()[-1]
            steps = sample_steps(History(runs, run), 10 * TRIAL_ITEMS)
        with closing(StoredPages(out, run, project.settings.secrets)) as pages:
            broken = dict(_failing_extracts(project, steps, pages))
    inputs = dict(_failing_graphs(project, steps, failures))
    # A dead link is the site's fault, and does not count against a repair.
    errors = [each["message"] for each in failures if each["kind"] in _OF_THE_SCRAPER or inputs]
    errors += [problem for each in broken.values() for problem in each.problems.values()]
    if ended.exit_code:
        errors.append(ended.summary.error or "every item failed")
    return _Verdict(next(iter(errors), None), broken, inputs)


def _placed(project: Project, steps: Mapping[Place, Steps]) -> Iterator[tuple[Place, SingleNode, Steps]]:
    for (dag, name), did in steps.items():
        placement = project.dispatcher.dags[dag].placements[name]
        if isinstance(placement, SingleNode):
            yield (dag, name), placement, did


def _failing_extracts(
    project: Project, steps: Mapping[Place, Steps], stored: StoredPages
) -> Iterator[tuple[Place, BrokenPlacement]]:
    for place, placement, did in _placed(project, steps):
        if usable_role(project.dispatcher, placement.node, placement.config) != "extract":
            continue
        config = placement.config or {}
        problems = {name: message for name, message in did.errors.items() if name}
        if "each" in config and did.ports["empty"] and not did.ports[SUCCESS]:
            problems["each"] = f'"each" of "{place[1]}" matches nothing'
        urls = sorted(did.pages, key=lambda url: did.pages[url] == SUCCESS)[:MOST_PAGES] if problems else []
        pages: list[PagePair] = [(None, page) for url in urls if (page := stored.get(url))]
        if pages:
            yield place, BrokenPlacement(config, problems, pages)


def _failing_graphs(
    project: Project, steps: Mapping[Place, Steps], failures: Sequence[Any]
) -> Iterator[tuple[str, Any]]:
    for (dag, name), placement, did in _placed(project, steps):
        if placement.node != STEP_NODE:
            continue
        items = [each["item"] for each in failures if each["placement"].rpartition("/")[2] == name]
        if items and (did.ports[ERROR] or did.errors):
            yield dag, {} if items[0] is None else items[0]
