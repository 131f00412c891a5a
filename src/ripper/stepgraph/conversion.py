"""A service as a DAG of `browser:step` placements, and back again without loss."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ripper.errors import Fault, InputError
from ripper.graph.loops import back_edges
from ripper.graph.model import DAG, ERROR, SUCCESS, Placement, SingleNode, TerminalNode
from ripper.stepgraph.model import (
    EDGES,
    TERMINATE,
    Step,
    StepGraph,
    header_faults,
    parse_step_graph,
    place,
    reachable,
    read_step_graphs,
    step_graph_of,
)

STEP_NODE = "browser:step"
UNMET = "unmet"
COMPLETED, FAILED = TERMINATE, f"{TERMINATE}:failed"
TERMINALS = (TerminalNode(name=COMPLETED, outcome="completed"), TerminalNode(name=FAILED, outcome="failed"))


def read_step_dags(path: Path) -> list[DAG]:
    """The DAG of each step graph in a file."""
    return [to_dag(graph) for graph in read_step_graphs(path)]


def to_dag(step_graph: StepGraph) -> DAG:
    """The document's `meta.service` holds all of the service but its name and steps."""
    steps, most = step_graph.steps, step_graph.max_step_iterations
    placements = [placement_of(step, in_loop=step.id in reachable(steps, step.id)) for step in steps]
    targets = {target for placement in placements for target in placement.outputs.values()}
    terminals = [terminal for terminal in TERMINALS if terminal.name in targets]
    dag = DAG(
        name=step_graph.name,
        entrypoint=steps[0].id,
        nodes=(*placements, *terminals),
        max_steps=most,
        meta={
            "service": {
                key: each for key, each in step_graph.as_json().items() if key not in ("name", "steps")
            }
        },
        file=step_graph.file,
    )
    heads = {target for _, target in back_edges(dag)}
    raised = [_raised(each, most) if each.name in heads else each for each in placements]
    return replace(dag, nodes=(*raised, *terminals))


def placement_of(step: Step, *, in_loop: bool = False) -> SingleNode:
    on_success, on_failure = step.edges.values()
    error = FAILED if on_failure == TERMINATE else on_failure
    ends_pagination = in_loop and bool(step.condition) and on_failure == TERMINATE
    # The engine would take a written 1 for a bound on entries, which a step inside a loop must not have.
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
        outputs={SUCCESS: on_success, UNMET: COMPLETED if ends_pagination else error, ERROR: error},
        meta={key: each for key, each in meta.items() if each} or None,
    )


def _is_blank(key: str, value: Any) -> bool:
    """Whether a key is written but means the same as if it were left out."""
    return value is None or (value == "" and key != "script")


def _raised(placement: SingleNode, most: int) -> SingleNode:
    if (placement.max_iterations or 1) >= most:
        return placement
    meta = {**(placement.meta or {}), "raised": {"from": placement.max_iterations, "to": most}}
    return replace(placement, max_iterations=most, meta=meta)


def from_dag(dag: DAG) -> StepGraph:
    """Raises InputError if the document does anything that a service file cannot say."""
    step_graph = relinked(dag)
    faults = [
        Fault(
            f'its port "{port}" has a route that onSuccess and onFailure cannot express.',
            "Keep this graph as a document.",
            place(again.name),
            dag.file,
        )
        for again in to_dag(step_graph).nodes
        if isinstance(again, SingleNode)
        for port in (SUCCESS, ERROR, *([UNMET] if "condition" in (again.config or {}) else []))
        if _route(dag, dag.placements[again.name], port) != again.outputs[port]
    ]
    if faults:
        raise InputError(*faults)
    return step_graph


def relinked(dag: DAG) -> StepGraph:
    """The service with a document's `success` and `error` routes, in which any terminal is `TERMINATE`."""
    ordered = sorted(dag.nodes, key=lambda each: each.name != dag.entrypoint)
    steps = [_step_json(dag, each) for each in ordered if not isinstance(each, TerminalNode)]
    step_graph = parse_step_graph(
        {**_mapping(dag.meta, "service"), "name": dag.name, "steps": steps}, dag.file
    )
    if dag.max_steps in (None, step_graph.max_step_iterations):
        return step_graph
    return replace(step_graph, config={**(step_graph.config or {}), "maxStepIterations": dag.max_steps})


def header_of(dag: DAG) -> StepGraph:
    """The service, less its steps, that a DAG's `browser:step` placements run under.

    A DAG that was not made from a service file may have no `meta.service`, and then has no `target_url`.
    """
    header = {**_mapping(dag.meta, "service"), "name": dag.name}
    if faults := header_faults({"targetUrl": "-", **header, "steps": [None]}):
        raise InputError(*(fault.within("meta.service", dag.file) for fault in faults))
    return step_graph_of({"targetUrl": "", **header}, file=dag.file)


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
    """Where a port leads, with terminals known by their outcome alone."""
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
