"""Adds, changes, moves and removes steps, for `ripper steps` and the server's editor.

Each function returns a new, valid step graph, or raises InputError. Edges are relinked by converting to a DAG
and applying `ripper.graph.edit`, so that both kinds of graph follow the same rules.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ripper.errors import Fault, InputError
from ripper.graph import edit
from ripper.graph.model import DAG, ERROR, SUCCESS, SingleNode
from ripper.stepgraph.conversion import TERMINALS, from_edited_dag, placement_of, to_dag
from ripper.stepgraph.model import TERMINATE, Step, StepGraph, place
from ripper.stepgraph.parser import parse_step, parse_step_graph
from ripper.stepgraph.validation import id_faults


def add_step(
    step_graph: StepGraph,
    step: Mapping[str, Any],
    *,
    after: str | None = None,
    before: str | None = None,
    on_failure_of: str | None = None,
) -> StepGraph:
    """Insert `step` at one of the three places, or by default after the last step of the `onSuccess` chain.

    Unless the new step has an `onSuccess` of its own, it leads to the step that came next at that place.
    """
    new = parse_step(step)
    _check_id_is_free(step_graph, new.id)
    _check_neighbours(step_graph, after, before, on_failure_of)
    if not (after or before or on_failure_of):
        after = _last_of_chain(step_graph)
    # A bare step is linked in first. The caller's keys, which may include edges, are then laid over it.
    bare = placement_of(Step(id=new.id, script=new.script, on_success=TERMINATE, on_failure=TERMINATE))
    placement = replace(bare, outputs={**bare.outputs, SUCCESS: edit.NEXT})
    port = ERROR if on_failure_of else None
    linked = _edit_as_dag(
        step_graph,
        lambda dag: edit.insert(dag, placement, after=after or on_failure_of, before=before, port=port),
    )
    return _with_step(linked, linked.step(new.id).as_json() | dict(step))


def update_step(step_graph: StepGraph, step_id: str, changes: Mapping[str, Any]) -> StepGraph:
    """Change the given keys of a step. A null removes its key, and edges follow a change of `id`."""
    merged = step_graph.step(step_id).as_json() | dict(changes)
    step = {key: each for key, each in merged.items() if each is not None or key not in changes}
    new_id = parse_step(step).id
    if new_id != step_id:
        _check_id_is_free(step_graph, new_id)
        step_graph = _edit_as_dag(
            step_graph, lambda dag: edit.replace(dag, step_id, replace(dag.placements[step_id], name=new_id))
        )
    return _with_step(step_graph, step)


def move_step(
    step_graph: StepGraph, step_id: str, *, after: str | None = None, before: str | None = None
) -> StepGraph:
    """Take a step out of its place, and link it in after or before another."""
    step_graph.step(step_id)  # raises if there is none
    _check_neighbours(step_graph, after, before)
    return _edit_as_dag(step_graph, lambda dag: edit.move(dag, step_id, after=after, before=before))


def remove_step(step_graph: StepGraph, step_id: str) -> StepGraph:
    """Remove a step. The edges that led to it then lead to its `onSuccess`."""
    step_graph.step(step_id)  # raises if there is none
    if len(step_graph.steps) == 1:
        raise InputError(
            Fault("it is the only step.", "Remove the service instead.", place(step_id), step_graph.file)
        )
    return _edit_as_dag(step_graph, lambda dag: edit.delete(dag, step_id))


def _edit_as_dag(step_graph: StepGraph, change: Callable[[DAG], DAG]) -> StepGraph:
    dag = to_dag(step_graph)
    # A new step may need a terminal that no step used before. The edit drops those that stay unused.
    whole = replace(dag, nodes=(*(each for each in dag.nodes if isinstance(each, SingleNode)), *TERMINALS))
    try:
        return from_edited_dag(change(whole))
    except InputError as error:
        faults = (replace(each, place=each.place.replace("placement", "step", 1)) for each in error.faults)
        raise InputError(*faults) from None


def _with_step(step_graph: StepGraph, step: Mapping[str, Any]) -> StepGraph:
    """Replace the step that has the same id, and validate the result."""
    steps = [step if each.id == step["id"] else each.as_json() for each in step_graph.steps]
    return parse_step_graph(step_graph.as_json() | {"steps": steps}, step_graph.file)


def _check_id_is_free(step_graph: StepGraph, step_id: str) -> None:
    if faults := list(id_faults([*step_graph.steps, Step(id=step_id, script="")])):
        raise InputError(*(fault.within(file=step_graph.file) for fault in faults))


def _check_neighbours(step_graph: StepGraph, *neighbours: str | None) -> None:
    named = [step_graph.step(each) for each in neighbours if each is not None]
    if len(named) > 1:
        raise InputError(
            Fault("a step can go in one place only.", "Name one neighbour.", file=step_graph.file)
        )


def _last_of_chain(step_graph: StepGraph) -> str:
    """Follow `onSuccess` from the first step, and return the id of the step that leads to `TERMINATE`."""
    step = step_graph.steps[0]
    for _ in step_graph.steps:  # a chain that is any longer must be a loop
        if step.edges["onSuccess"] == TERMINATE:
            return step.id
        step = step_graph.step(step.edges["onSuccess"])
    cure = "Say which step the new one comes after, or before."
    raise InputError(
        Fault("its chain of successes is a loop, which has no end to add to.", cure, file=step_graph.file)
    )
