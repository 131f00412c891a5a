"""The labels and routes that every drawing of a DAG shows, shared by `text` and `svg`."""

from __future__ import annotations

from collections.abc import Mapping

from ripper.errors import printable
from ripper.graph.model import (
    DAG,
    ERROR,
    EmbeddedDAGNode,
    Placement,
    ScatterNode,
    SingleNode,
    TerminalNode,
)

FAILURE_PORTS = frozenset((ERROR, "all-error", "invalid"))


def plain(text: str) -> str:
    """Return `text` on one line, escaping whatever a terminal or XML would act on or refuse."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in printable(text))


def caption(placement: Placement) -> str:
    """Return what the placement does, in a few words."""
    if isinstance(placement, SingleNode):
        limit = placement.max_iterations or 1
        return plain(placement.node) + (f", at most {limit:,} times" if limit > 1 else "")
    if isinstance(placement, EmbeddedDAGNode):
        return f"DAG {plain(placement.dag)}"
    if isinstance(placement, ScatterNode):
        return (
            f"{plain(placement.body.dag or placement.body.node or '')} for each of {plain(placement.source)}"
        )
    return placement.outcome


def routes_of(dag: DAG, placement: Placement) -> dict[str, list[str]]:
    """Return the placements that follow this one, each with the ports that lead to it."""
    routes: dict[str, list[str]] = {}
    for port, target in () if isinstance(placement, TerminalNode) else placement.outputs.items():
        if target in dag.placements:
            routes.setdefault(target, []).append(port)
    return routes


def with_embedded(dag: DAG, known: Mapping[str, DAG] | None) -> list[DAG]:
    """Return `dag`, followed by the DAGs of `known` that it runs, directly or not."""
    found, names = [dag], {dag.name}
    for each in found:
        for name in each.dags_used:
            if known and name in known and name not in names:
                names.add(name)
                found.append(known[name])
    return found
