"""Repairs a whole project with a model: `ripper repair --llm`.

1. `heal.repair.plan` says which placements broke since the last healthy run, if there is one.
2. The model repairs each of them (`placement_repair`) in a copy of the project that is only in memory.
3. That copy runs on a few items. Placements and step graphs that fail there go back to step 2.

A repair is returned only once such a run passes. Nothing is written here.
"""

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
from ripper.heal.patch import PagePair, PlacementPatch
from ripper.heal.repair.documents import with_config
from ripper.heal.repair.plan import MOST_PAGES, TRIAL_ITEMS, OtherDrift, plan_repair
from ripper.http.outages import outage_in, prefixed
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

MOST_RUNS = 4  # repairing one placement may uncover a broken one that the run had not reached
_SCRAPER_FAILURES = ("missing", "invalid", "node")  # the kinds of failure that are not the site's fault


@dataclass
class ModelRepair:
    """The changes with which the project passed a run."""

    patches: dict[Place, PlacementPatch] = field(default_factory=dict)
    steps: dict[str, StepRepair] = field(default_factory=dict)  # by the step graph's name
    other_drift: OtherDrift = ()


@dataclass(frozen=True)
class _TrialOutcome:
    """The first error of a trial run, or None if it passed, and what a model could repair."""

    error: str | None
    broken: dict[Place, BrokenPlacement]
    inputs: dict[str, Any]  # for each step graph that failed, an input that it failed on


def repair_project(project: Project, endpoint: Endpoint, log: Log) -> ModelRepair:
    """The model's repair, which is empty if nothing is broken. Raises ModelError if no run passes."""
    try:
        plan = plan_repair(project)
    except InputError:
        log("There is no healthy run, so the model's answers cannot be compared with one.")
        plan = None
    broken = {(each.dag.name, each.placement.name): _broken_in(each) for each in plan.patches} if plan else {}

    async def work() -> ModelRepair:
        async with open_chat(endpoint, log) as chat:
            with project.dispatcher.in_use():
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
            patch = repair.patches[place] = await _repair_placement(chat, original, place, known[place])
            dag = project.dispatcher.dags[place[0]]
            project = _with_dag(project, with_config(project, dag, place[1], patch.config_patch.config))
        for name, given in inputs.items():
            step_graph = from_dag(project.dispatcher.dags[name])
            repair.steps[name] = await repair_step_in(chat, step_graph, given, project.settings, None)
            project = _with_dag(project, to_dag(repair.steps[name].step_graph))
        chat.log(f"Running the scraper on up to {TRIAL_ITEMS} items.")
        outcome = await _trial_run(project)
        if outcome.error is None:
            return repair
        # A step graph is repaired only once. A placement may be repaired again, from its original config
        # and with all the problems that have been seen so far.
        inputs = {name: given for name, given in outcome.inputs.items() if name not in repair.steps}
        broken = outcome.broken
        for place, found in broken.items():
            earlier = known.get(place, replace(found, problems={}, pages=()))
            known[place] = BrokenPlacement(
                earlier.config, {**earlier.problems, **found.problems}, [*found.pages, *earlier.pages]
            )
        if not broken and not inputs:
            break
    context = (
        " with the model's answer"
        if repair.patches or repair.steps
        else ", and no selector or step is to blame"
    )
    unchanged = f"the run does not pass{context}, so nothing was changed"
    raise ModelError(prefixed(unchanged, str(outcome.error), "Nothing was changed."))


async def _repair_placement(
    chat: Chat, project: Project, place: Place, broken: BrokenPlacement
) -> PlacementPatch:
    dag = project.dispatcher.dags[place[0]]
    placement = dag.placements[place[1]]
    assert isinstance(placement, SingleNode)
    chat.log(f'{dag.file or dag.name}: placement "{placement.name}": {", ".join(broken.problems)} broke.')
    repair = repair_link if project.dispatcher.role_of(placement.node) == "follow" else repair_fields
    return PlacementPatch(dag, placement, await repair(chat, broken, project.settings), broken.pages)


def _with_dag(project: Project, dag: DAG) -> Project:
    """A copy of the project in which `dag` replaces the DAG of that name."""
    dispatcher = copy.copy(project.dispatcher)
    dispatcher.dags = {**dispatcher.dags, dag.name: dag}
    return replace(project, dispatcher=dispatcher, entry=dispatcher.dags[project.entry.name])


@contextmanager
def _scratch_copy(project: Project) -> Iterator[Project]:
    """The project in one process and a temporary folder, so that its records and baseline stay untouched."""
    settings = replace(project.settings, parallel_workers=False, cluster=None, max_duration_ms=None)
    with tempfile.TemporaryDirectory(prefix="ripper-repair-") as folder:
        yield replace(project, settings=settings, out=Path(folder))


async def _trial_run(project: Project) -> _TrialOutcome:
    with _scratch_copy(project) as trial:
        ended, out = await execute(trial, Options(limit=TRIAL_ITEMS)), OutFolder(trial.out)
        failures = read_json(trial.out / "failures.json")
        with closing(Runs(out, read_only=True)) as runs:
            run = runs.all()[-1]
            steps = sample_steps(History(runs, run), 10 * TRIAL_ITEMS)
        with closing(StoredPages(out, run, project.settings.secrets)) as pages:
            broken = dict(_failing_extracts(project, steps, pages))
    failures = [each for each in failures if not outage_in(each["message"])]  # no script mends an outage
    inputs = dict(_failing_graphs(project, steps, failures))
    # A dead link is the site's fault, and does not count against a repair.
    errors = [each["message"] for each in failures if each["kind"] in _SCRAPER_FAILURES or inputs]
    errors += [problem for each in broken.values() for problem in each.problems.values()]
    if ended.exit_code:
        errors.append(ended.summary.error or "every item failed")
    return _TrialOutcome(next(iter(errors), None), broken, inputs)


def _placements_run(
    project: Project, steps: Mapping[Place, Steps]
) -> Iterator[tuple[Place, SingleNode, Steps]]:
    for (dag, name), trace in steps.items():
        placement = project.dispatcher.dags[dag].placements[name]
        if isinstance(placement, SingleNode):
            yield (dag, name), placement, trace


def _failing_extracts(
    project: Project, steps: Mapping[Place, Steps], stored: StoredPages
) -> Iterator[tuple[Place, BrokenPlacement]]:
    for place, placement, trace in _placements_run(project, steps):
        if usable_role(project.dispatcher, placement.node, placement.config) != "extract":
            continue
        config = placement.config or {}
        problems = {name: message for name, message in trace.errors.items() if name}
        if "each" in config and trace.ports["empty"] and not trace.ports[SUCCESS]:
            problems["each"] = f'"each" of "{place[1]}" matches nothing'
        urls = (
            sorted(trace.pages, key=lambda url: trace.pages[url] == SUCCESS)[:MOST_PAGES] if problems else []
        )
        pages: list[PagePair] = [(None, page) for url in urls if (page := stored.get(url))]
        if pages:
            yield place, BrokenPlacement(config, problems, pages)


def _failing_graphs(
    project: Project, steps: Mapping[Place, Steps], failures: Sequence[Any]
) -> Iterator[tuple[str, Any]]:
    """The name of each step graph that failed, with an input that it failed on."""
    for (dag, name), placement, trace in _placements_run(project, steps):
        if placement.node != STEP_NODE:
            continue
        items = [each["item"] for each in failures if each["placement"].rpartition("/")[2] == name]
        if items and (trace.ports[ERROR] or trace.errors):
            yield dag, {} if items[0] is None else items[0]
