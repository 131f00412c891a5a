"""`ripper try`: which of a project's DAGs takes a URL, and what must run before it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ripper.engine.dispatcher import Dispatcher
from ripper.engine.state import State
from ripper.errors import Fault, InputError, NodeError, did_you_mean
from ripper.graph.model import (
    DAG,
    DEFAULT_ITEM_KEY,
    SUCCESS,
    EmbeddedDAGNode,
    Routed,
    ScatterNode,
    SingleNode,
    TerminalNode,
)
from ripper.page import Page
from ripper.project.model import Project, project_of
from ripper.runner.dry_run import DryRunner, Trial, open_bench
from ripper.settings.model import Settings

_FETCHING = ("html:fetch", "browser:fetch", "wiki:fetch")


async def try_item(project: Project, item: Any, dag_name: str | None = None) -> list[Trial]:
    """The login's trial, if the project has one, and then the item's. Loops and scatters take one turn."""
    dag = _page_dag(project, dag_name)
    async with open_bench(project.dispatcher, project.settings) as bench:
        login = _login_of(project) if dag != project.entry else None
        trials = [await bench.run(login, {})] if login else []
        if trials and trials[0].outcome == "failed":
            return trials
        before = trials[0].state if trials else State()
        trials.append(await _run(bench, project, dag, item, before))
        # A detail page gives nothing as a list page, so the DAG for the list's items has its turn.
        while dag_name is None and _gave_nothing(trials[-1]) and (inner := _detail_dag(project, dag)):
            trials.append(await _run(bench, project, dag := inner, item, before))
        return trials


async def _run(bench: DryRunner, project: Project, dag: DAG, item: Any, before: State) -> Trial:
    scatter = next((s for s in _scatters(project) if s.body.dag == dag.name), None)
    if scatter is None:
        started = _starting_at(item, dag) if isinstance(item, str) else dag
        return await bench.run(started, {"page.url": item}, item=item, limit=1)
    mapped = {there: before[here] for there, here in scatter.state_mapping.input.items() if here in before}
    return await bench.run(dag, {scatter.item_key or DEFAULT_ITEM_KEY: item, **mapped}, item=item, limit=1)


def _gave_nothing(trial: Trial) -> bool:
    in_one_dag = len({step.dag for step in trial.steps}) == 1
    return in_one_dag and not (trial.records or trial.files or trial.failures or trial.output)


def _detail_dag(project: Project, dag: DAG) -> DAG | None:
    """The first body of a scatter in `dag` that fetches its item."""
    names = (each.body.dag for each in dag.nodes if isinstance(each, ScatterNode))
    bodies = (project.dispatcher.dags[name] for name in names if name)
    return next(
        (b for b in bodies if any(each.node in _FETCHING for each in _placed(b, project.dispatcher))), None
    )


async def fetch_one(settings: Settings, url: str) -> Page:
    """A page as a run with these settings would get it."""
    fetch = SingleNode(name="fetch", node="html:fetch", outputs={SUCCESS: "done"})
    dag = DAG(name="try", entrypoint="fetch", nodes=(fetch, TerminalNode(name="done", outcome="completed")))
    async with open_bench(project_of(settings, dag).dispatcher, settings) as bench:
        trial = await bench.run(dag, {"page.url": url})
    if trial.failures:
        raise NodeError(trial.failures[0].message)
    return trial.state.page


def _starting_at(url: str, dag: DAG) -> DAG:
    """`dag` with `url` in place of the fixed URL that it begins on, unless that is its login's."""
    first = dag.placements[dag.entrypoint]
    logs_in = any(isinstance(each, SingleNode) and each.node == "html:submit" for each in dag.nodes)
    if logs_in or not isinstance(first, SingleNode) or first.node not in ("html:fetch", "browser:fetch"):
        return dag
    config = first.config or {}
    if "url" not in config or "{{" in config["url"]:
        return dag
    moved = replace(first, config={**config, "url": url})
    return replace(dag, nodes=tuple(moved if each is first else each for each in dag.nodes))


def _scatters(project: Project) -> Iterator[ScatterNode]:
    return (p for dag in reversed(project.dags) for p in dag.nodes if isinstance(p, ScatterNode))


def _page_dag(project: Project, name: str | None) -> DAG:
    """The outermost DAG that fetches what it is given; else the first scatter's body; else the entry."""
    dags = {dag.name: dag for dag in project.dags}
    if name is not None:
        if name not in dags:
            cure = did_you_mean(name, dags) or f"It has: {', '.join(dags)}."
            raise InputError(Fault(f'the project has no DAG "{name}".', cure, "--dag"))
        return dags[name]
    bodies = [dags[scatter.body.dag] for scatter in _scatters(project) if scatter.body.dag]
    for dag in (project.entry, *bodies):
        placed = list(_placed(dag, project.dispatcher))
        if dag == project.entry and any(each.node == "html:submit" for each in placed):
            continue
        if any(
            each.node in _FETCHING and (dag in bodies or "url" not in (each.config or {})) for each in placed
        ):
            return dag
    return bodies[0] if bodies else project.entry


def _placed(dag: DAG, dispatcher: Dispatcher) -> Iterator[SingleNode]:
    for placement in dag.nodes:
        yield from _nodes_of(placement, dispatcher)


def _nodes_of(placement: object, dispatcher: Dispatcher) -> Iterator[SingleNode]:
    if isinstance(placement, SingleNode):
        yield placement
    elif isinstance(placement, EmbeddedDAGNode):
        yield from _placed(dispatcher.dags[placement.dag], dispatcher)


def _login_of(project: Project) -> DAG | None:
    """The entry DAG's first placements, as far as the last form that it submits before it scatters."""
    entry = project.entry
    path: list[Routed] = []
    at = entry.placements.get(entry.entrypoint)
    while isinstance(at, SingleNode | EmbeddedDAGNode) and at not in path:
        path.append(at)
        at = entry.placements.get(at.route(SUCCESS) or "")
    while path and not any(each.node == "html:submit" for each in _nodes_of(path[-1], project.dispatcher)):
        path.pop()
    if not path:
        return None
    kept, last = {each.name for each in path}, path[-1].route(SUCCESS)
    nodes = tuple(
        each
        if each.name in kept
        else TerminalNode(name=each.name, outcome="completed" if each.name == last else "failed")
        for each in entry.nodes
    )
    return DAG(name=entry.name, entrypoint=entry.entrypoint, nodes=nodes)
