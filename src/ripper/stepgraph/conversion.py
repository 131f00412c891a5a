"""Converts a step graph to a DAG of `browser:step` placements, and back without loss.

The engine only runs DAGs, so every step graph goes through `to_dag`. What a DAG has no field for is kept in
`meta`, where `from_dag` finds it again:

- `service`, on the DAG: the step graph's keys other than its name and steps.
- `step`, on a placement: the step's keys that the placement does not carry, such as `name`.
- `omitted`, on a placement: the edges that the file left out.
- `raised`, on a placement: the `maxIterations` that the step had before it was raised to bound a loop.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ripper.browser.script import Dialect
from ripper.errors import Fault, InputError
from ripper.graph.loops import back_edges
from ripper.graph.model import DAG, ERROR, SUCCESS, Placement, SingleNode, TerminalNode
from ripper.stepgraph.model import EDGES, TERMINATE, Step, StepGraph, place, reachable
from ripper.stepgraph.parser import build_step_graph, parse_step_graph, read_step_graphs
from ripper.stepgraph.validation import header_faults

STEP_NODE = "browser:step"
UNMET = "unmet"  # the port that a step takes when its condition is false
# Scripts are all checked at the first step. This state path then names the first step whose script is faulty.
FAULTY_STEP = "faultyStep"
UNOPENED = "unopened"  # in the detail of a trace entry: the graph's page did not open, so the step never ran
# A step graph has one TERMINATE. A DAG needs two terminals, since each has a fixed outcome.
COMPLETED, FAILED = TERMINATE, f"{TERMINATE}:failed"
TERMINALS = (TerminalNode(name=COMPLETED, outcome="completed"), TerminalNode(name=FAILED, outcome="failed"))


def read_step_dags(path: Path) -> list[DAG]:
    """Return the DAG of each step graph in a `*.steps.json` file."""
    return [to_dag(graph) for graph in read_step_graphs(path)]


def to_dag(step_graph: StepGraph) -> DAG:
    """Return the DAG that runs a step graph, with a placement for each step."""
    steps, max_steps = step_graph.steps, step_graph.max_step_iterations
    # A false condition is a way to finish in a loop ("there is a next page"), and anywhere in an export.
    is_export = step_graph.dialect is Dialect.SCRAPEWRIGHT
    placements = [
        placement_of(step, may_finish=is_export or step.id in reachable(steps, step.id)) for step in steps
    ]
    targets = {target for placement in placements for target in placement.outputs.values()}
    terminals = [terminal for terminal in TERMINALS if terminal.name in targets]
    header = {key: each for key, each in step_graph.as_json().items() if key not in ("name", "steps")}
    dag = DAG(
        name=step_graph.name,
        entrypoint=steps[0].id,
        nodes=(*placements, *terminals),
        max_steps=max_steps,
        meta={"service": header},
        file=step_graph.file,
    )
    loop_heads = {target for _, target in back_edges(dag)}
    bounded = [_with_loop_bound(each, max_steps) if each.name in loop_heads else each for each in placements]
    return replace(dag, nodes=(*bounded, *terminals))


def placement_of(step: Step, *, may_finish: bool = False) -> SingleNode:
    """Return the `browser:step` placement for a step, with its edges as routes.

    With `may_finish`, a false condition that leads to `TERMINATE` completes the graph.
    """
    on_success, on_failure = step.edges.values()
    error = FAILED if on_failure == TERMINATE else on_failure
    finishes = may_finish and bool(step.condition) and on_failure == TERMINATE
    # To a step, 1 means "do not poll". To the engine it means "enter once", which would break a loop.
    tries = step.max_iterations if step.max_iterations != 1 else None
    written = step.as_json()
    carried = {"id", "script", "condition", "intervalMs", *EDGES, *(["maxIterations"] if tries else [])}
    meta: dict[str, Any] = {
        "step": {key: each for key, each in written.items() if key not in carried or _is_blank(key, each)},
        "omitted": [edge for edge in EDGES if edge not in written],
    }
    return SingleNode(
        name=step.id,
        node=STEP_NODE,
        config={"script": step.script} | ({"condition": step.condition} if step.condition else {}),
        max_iterations=tries,
        interval_ms=step.interval_ms,
        outputs={SUCCESS: on_success, UNMET: COMPLETED if finishes else error, ERROR: error},
        meta={key: each for key, each in meta.items() if each} or None,
    )


def _is_blank(key: str, value: Any) -> bool:
    """Whether a key is written but means the same as if it were left out."""
    return value is None or (value == "" and key != "script")


def _with_loop_bound(placement: SingleNode, bound: int) -> SingleNode:
    """Raise the `maxIterations` of a loop's first placement, which in a DAG also bounds the loop."""
    if (placement.max_iterations or 1) >= bound:
        return placement
    meta = {**(placement.meta or {}), "raised": {"from": placement.max_iterations, "to": bound}}
    return replace(placement, max_iterations=bound, meta=meta)


def from_dag(dag: DAG) -> StepGraph:
    """Return the step graph that behaves as `dag` does. Raises InputError if the format cannot express it."""
    step_graph = from_edited_dag(dag)
    is_export = step_graph.dialect is Dialect.SCRAPEWRIGHT
    faults = []
    # Converting back shows which routes were lost.
    for rebuilt in to_dag(step_graph).nodes:
        if not isinstance(rebuilt, SingleNode):
            continue
        ports = (SUCCESS, ERROR, UNMET) if "condition" in (rebuilt.config or {}) else (SUCCESS, ERROR)
        for port in ports:
            route = _route(dag, dag.placements[rebuilt.name], port)
            # A document that was converted before its dialect was set, or known, fails here instead.
            is_outdated = (
                is_export and port == UNMET and (route, rebuilt.outputs[port]) == (FAILED, COMPLETED)
            )
            if route != rebuilt.outputs[port] and not is_outdated:
                cause = f'its port "{port}" has a route that onSuccess and onFailure cannot express.'
                faults.append(Fault(cause, "Keep this graph as a document.", place(rebuilt.name), dag.file))
    if faults:
        raise InputError(*faults)
    return step_graph


def from_edited_dag(dag: DAG) -> StepGraph:
    """Return the step graph that has a DAG's `success` and `error` routes as its edges.

    Unlike `from_dag`, this accepts any terminal as `TERMINATE` and ignores `unmet` routes. That suits
    `edits`, where those routes are out of date and will be derived again from the edges.
    """
    # A step graph's entry is its first step.
    ordered = sorted(dag.nodes, key=lambda each: each.name != dag.entrypoint)
    steps = [_step_json(dag, each) for each in ordered if not isinstance(each, TerminalNode)]
    step_graph = parse_step_graph(
        {**_mapping(dag.meta, "service"), "name": dag.name, "steps": steps}, dag.file
    )
    if dag.max_steps in (None, step_graph.max_step_iterations):
        return step_graph
    return replace(step_graph, config={**(step_graph.config or {}), "maxStepIterations": dag.max_steps})


def header_of(dag: DAG) -> StepGraph:
    """Return the step graph that a DAG's `browser:step` placements run under, without its steps.

    A DAG that was not converted from a step graph may have no `meta.service`. The `target_url` is then empty.
    """
    header = {**_mapping(dag.meta, "service"), "name": dag.name}
    # The stand-ins satisfy the two required keys that a DAG need not have.
    if faults := header_faults({"targetUrl": "-", **header, "steps": [None]}):
        raise InputError(*(fault.within("meta.service", dag.file) for fault in faults))
    return build_step_graph({"targetUrl": "", **header}, file=dag.file)


def _step_json(dag: DAG, placement: Placement) -> dict[str, Any]:
    if not isinstance(placement, SingleNode) or placement.node != STEP_NODE or placement.timeout_ms:
        cause = f"a service file can hold only {STEP_NODE} placements, without a timeoutMs of their own."
        raise InputError(
            Fault(cause, "Keep this graph as a document.", f'placement "{placement.name}"', dag.file)
        )
    step = {**_mapping(placement.meta, "step"), **(placement.config or {}), "id": placement.name}
    for edge, port in zip(EDGES, (SUCCESS, ERROR), strict=True):
        target = _route(dag, placement, port)
        if target not in (COMPLETED, FAILED):
            step[edge] = target
        elif edge not in step and edge not in (placement.meta or {}).get("omitted", ()):
            step[edge] = TERMINATE
    raised = _mapping(placement.meta, "raised")
    tries = raised.get("from") if raised.get("to") == placement.max_iterations else placement.max_iterations
    numbers = {"maxIterations": tries, "intervalMs": placement.interval_ms}
    return step | {key: each for key, each in numbers.items() if each is not None}


def _route(dag: DAG, placement: Placement, port: str) -> str:
    """Return where a port leads. A terminal becomes COMPLETED or FAILED by its outcome, whatever its name."""
    name = None if isinstance(placement, TerminalNode) else placement.route(port)
    if name is None:
        return FAILED
    target = dag.placements.get(name)
    if isinstance(target, TerminalNode):
        return COMPLETED if target.outcome == "completed" else FAILED
    return name


def _mapping(meta: Mapping[str, Any] | None, key: str) -> Mapping[str, Any]:
    value = (meta or {}).get(key)
    return value if isinstance(value, Mapping) else {}
