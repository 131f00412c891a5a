"""Edits that keep a DAG linked. Each gives a new DAG, or raises InputError if that would not be valid."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from ripper.errors import Fault, InputError, did_you_mean
from ripper.graph.document import checked
from ripper.graph.files import save
from ripper.graph.model import DAG, ERROR, LIKE_SUCCESS, SUCCESS, Placement, Routed, ScatterNode, TerminalNode
from ripper.graph.parser import place_of
from ripper.graph.validation import Catalog
from ripper.schemacheck import either, shown

__all__ = ["NEXT", "delete", "insert", "move", "replace", "rewire", "save"]

# As the target of a port of a placement that is being inserted: whatever comes next at that place.
NEXT = ""

# Each kind's main port, and those that go along with it when they lead the same way.
_SCATTER_ONWARD = ("all-success", "partial", "empty")
_ONWARD = ((SUCCESS, *LIKE_SUCCESS), _SCATTER_ONWARD, ("valid",))


def insert(
    dag: DAG,
    placement: Placement,
    *,
    after: str | None = None,
    before: str | None = None,
    port: str | None = None,
    catalog: Catalog | None = None,
) -> DAG:
    """Put `placement` on the route that leaves `after` (by `port`), or on every route into `before`.

    Its ports that lead to `NEXT` carry on from there. With no route but `error`, its success does.
    """
    if placement.name in dag.placements:
        raise _refusal(dag, placement.name, "a placement has this name already.", "Choose another.")
    return checked(_linked(dag, placement, after, before, port), catalog)


def replace(dag: DAG, name: str, placement: Placement, *, catalog: Catalog | None = None) -> DAG:
    """Put `placement` where `name` is. It takes over the routes into it and, if it has none, those out."""
    old = _find(dag, name)
    if isinstance(placement, Routed) and isinstance(old, Routed) and not placement.outputs:
        placement = dataclasses.replace(placement, outputs=old.outputs)
    swapped = _with_nodes(dag, (placement if each is old else each for each in dag.nodes))
    return checked(_tidied(_redirected(swapped, name, placement.name), keep=placement.name), catalog)


def move(
    dag: DAG,
    name: str,
    *,
    after: str | None = None,
    before: str | None = None,
    port: str | None = None,
    catalog: Catalog | None = None,
) -> DAG:
    """Close the gap that `name` leaves, and insert it elsewhere. Its other routes stay as they are."""
    placement = _find(dag, name)
    if name in (after, before):
        raise _refusal(dag, name, "cannot be moved next to itself.", "Name another placement.")
    onward = _onward_ports(dag, placement)
    rest = _unlinked(dag, name, _target(placement, onward[0]) or name)
    return checked(_linked(rest, _routed(placement, onward, NEXT), after, before, port), catalog)


def delete(dag: DAG, name: str, *, to: str | None = None, catalog: Catalog | None = None) -> DAG:
    """Remove `name`. Routes into it lead to `to`, by default where its success led."""
    placement = _find(dag, name)
    if to is None:
        to = _target(placement, _onward_ports(dag, placement)[0]) or name
    elif _find(dag, to) is placement:
        raise _refusal(dag, name, "cannot take over its own routes.", "Name another placement.")
    return checked(_tidied(_unlinked(dag, name, to)), catalog)


def rewire(dag: DAG, name: str, port: str, target: str | None, *, catalog: Catalog | None = None) -> DAG:
    """Route one port to `target`, or with None leave it unwired."""
    old = _find(dag, name)
    if isinstance(old, TerminalNode):
        raise _refusal(dag, name, "a terminal has no ports.")
    outputs = {each: to for each, to in {**old.outputs, port: target}.items() if to is not None}
    new = dataclasses.replace(old, outputs=outputs)
    return checked(_tidied(_with_nodes(dag, (new if each is old else each for each in dag.nodes))), catalog)


def _linked(dag: DAG, new: Placement, after: str | None, before: str | None, port: str | None) -> DAG:
    if after is not None and before is None:
        anchor = _find(dag, after)
        ports = _onward_ports(dag, anchor) if port is None else [port]
        following = _target(anchor, ports[0])
        position = dag.nodes.index(anchor) + 1
        nodes = [_routed(each, ports, new.name) if each is anchor else each for each in dag.nodes]
    elif before is not None and after is None and port is None:
        following, position = before, dag.nodes.index(_find(dag, before))
        dag = _redirected(dag, before, new.name)
        nodes = list(dag.nodes)
    else:
        cure = "Give either the placement (and port) that it comes after, or the one that it comes before."
        raise _refusal(dag, new.name, "its place is not clear.", cure)
    if loose := _loose_ports(new):
        if following is None:
            cause = f"port {shown(port)} of {shown(after)} leads nowhere yet, so nothing comes next."
            raise _refusal(dag, new.name, cause, "Give the new placement routes of its own.")
        new = _routed(new, loose, following)
    nodes.insert(position, new)
    return _tidied(_with_nodes(dag, nodes), keep=new.name)


def _unlinked(dag: DAG, name: str, to: str) -> DAG:
    return _redirected(_with_nodes(dag, (each for each in dag.nodes if each.name != name)), name, to)


def _onward_ports(dag: DAG, placement: Placement) -> list[str]:
    """The port that means success, and those that go the same way."""
    if isinstance(placement, TerminalNode):
        cure = "Name the placement to use instead, or insert before it."
        raise _refusal(dag, placement.name, "nothing follows a terminal.", cure)
    routes = {port: to for port, to in placement.outputs.items() if port != ERROR and to != placement.name}
    for ports in _ONWARD:
        if ports[0] in routes:
            return [port for port in ports if routes.get(port) == routes[ports[0]]]
    if len(set(routes.values())) != 1:
        cure = f"Say which port is meant ({either(map(shown, placement.outputs))}), or which placement."
        raise _refusal(dag, placement.name, "it has no one way onward.", cure)
    return list(routes)


def _target(placement: Placement, port: str) -> str | None:
    return placement.route(port) if isinstance(placement, Routed) else None


def _loose_ports(placement: Placement) -> list[str]:
    if isinstance(placement, TerminalNode):
        return []
    loose = [port for port, target in placement.outputs.items() if target == NEXT]
    if loose or placement.outputs.keys() - {ERROR, "all-error", "unmet"}:
        return loose
    return list(_SCATTER_ONWARD) if isinstance(placement, ScatterNode) else [SUCCESS]


def _routed(placement: Placement, ports: Iterable[str], target: str) -> Placement:
    if isinstance(placement, TerminalNode):
        return placement
    changed = dict.fromkeys(ports, target)
    fresh = {port: target for port in changed if port not in placement.outputs and port != ERROR}
    return dataclasses.replace(placement, outputs={**fresh, **placement.outputs, **changed})


def _redirected(dag: DAG, old: str, new: str) -> DAG:
    nodes = tuple(
        _routed(each, [port for port, to in each.outputs.items() if to == old], new)
        if isinstance(each, Routed)
        else each
        for each in dag.nodes
    )
    return dataclasses.replace(dag, nodes=nodes, entrypoint=new if dag.entrypoint == old else dag.entrypoint)


def _tidied(dag: DAG, keep: str = "") -> DAG:
    """Without the terminals that nothing leads to any more. Other orphans hold work, and are refused."""
    used = {dag.entrypoint, keep}
    used.update(to for each in dag.nodes if isinstance(each, Routed) for to in each.outputs.values())
    return _with_nodes(dag, (each for each in dag.nodes if isinstance(each, Routed) or each.name in used))


def _with_nodes(dag: DAG, nodes: Iterable[Placement]) -> DAG:
    return dataclasses.replace(dag, nodes=tuple(nodes))


def _find(dag: DAG, name: str) -> Placement:
    if name not in dag.placements:
        cure = did_you_mean(name, dag.placements)
        raise InputError(Fault(f"there is no placement {shown(name)}.", cure, file=dag.file))
    return dag.placements[name]


def _refusal(dag: DAG, name: str, cause: str, cure: str = "") -> InputError:
    return InputError(Fault(cause, cure, place_of(name), dag.file))
