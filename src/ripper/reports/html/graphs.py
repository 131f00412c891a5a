"""The report's drawings of the run's DAGs, with how often each route was taken."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ripper.graph.draw.svg import svg
from ripper.graph.model import DAG, Placement, ScatterNode, SingleNode, TerminalNode
from ripper.reports.html.markup import Markup, card, tag
from ripper.reports.html.survey import ItemSurvey
from ripper.reports.roles import nodes_with_role

_UNROUTED = "(failed)"


def graphs_card(dags: list[DAG], items: ItemSurvey) -> Markup:
    note = "How often each route was taken. Items failed at the placements in red."
    return card("Graph", tag("div", (_picture(dag, items) for dag in dags), class_="graphs"), note=note)


def _picture(dag: DAG, items: ItemSurvey) -> Markup:
    counts = items.ports[dag.name]
    failed = {each.name for each in dag.nodes if _has_failures(dag, each, items)}
    drawn = svg(_with_routes_for(dag, counts), counts=counts, failed=failed)
    return tag("div", Markup(drawn), class_="scroll")


def _has_failures(dag: DAG, placement: Placement, items: ItemSurvey) -> bool:
    name = placement.name
    if (dag.name, name) in items.failed_at:
        return True
    if isinstance(placement, ScatterNode):
        # A body that is one node has no picture, and an item that killed its workers has no path.
        return (placement.body.node, name) in items.failed_at or name in items.lost_at
    return (
        isinstance(placement, SingleNode)
        and placement.node in nodes_with_role("crawl")
        and name in items.lost_at
    )


def _with_routes_for(dag: DAG, taken: Iterable[tuple[str, str]]) -> DAG:
    """`dag` with a route to a failed terminal for each unrouted port that was taken, to show its count."""
    ends = (each for each in dag.nodes if isinstance(each, TerminalNode) and each.outcome == "failed")
    end = next(ends, TerminalNode(name=_UNROUTED, outcome="failed"))
    placements: dict[str, Placement] = dict(dag.placements)
    for name, port in taken:
        placement = placements.get(name)
        if placement and not isinstance(placement, TerminalNode) and placement.route(port) is None:
            placements[name] = replace(placement, outputs={**placement.outputs, port: end.name})
            placements[end.name] = end
    return replace(dag, nodes=tuple(placements.values()))
