"""Inserts, replaces, moves and deletes placements, and reconnects the routes around them.

`stepgraph.edits` and `heal` call it. Each edit returns a new DAG, or raises InputError if the result would
not be valid. `files.save` writes the result.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from ripper.errors import Fault, InputError, did_you_mean
from ripper.graph.document import checked
from ripper.graph.model import DAG, ERROR, LIKE_SUCCESS, SUCCESS, Placement, Routed, ScatterNode, TerminalNode
from ripper.graph.parser import place_of
from ripper.graph.validation import Catalog
from ripper.schemacheck import either, shown

# A route's target in a placement that is being inserted. It stands for whatever follows the insertion point.
NEXT = ""

# In each group the first port means success. The others are rerouted with it if they have the same target.
_SCATTER_FORWARD_PORTS = ("all-success", "partial", "empty")
_FORWARD_PORTS = ((SUCCESS, *LIKE_SUCCESS), _SCATTER_FORWARD_PORTS, ("valid",))


def insert(
    dag: DAG,
    placement: Placement,
    *,
    after: str | None = None,
    before: str | None = None,
    port: str | None = None,
) -> DAG:
    """Put `placement` on the route that leaves `after` (by `port`), or on every route into `before`.

    Its ports whose target is `NEXT` lead on to what followed there. If it has only failure routes, or
    none, its success port does.
    """
    if placement.name in dag.placements:
        raise _error(dag, placement.name, "a placement has this name already.", "Choose another.")
    return checked(_splice_in(dag, placement, after, before, port))


def replace(dag: DAG, name: str, placement: Placement, *, catalog: Catalog | None = None) -> DAG:
    """Put `placement` where `name` is.

    It takes over the routes in, and those out if it has none of its own.
    """
    old = _find(dag, name)
    if isinstance(placement, Routed) and isinstance(old, Routed) and not placement.outputs:
        placement = dataclasses.replace(placement, outputs=old.outputs)
    swapped = _with_nodes(dag, (placement if each is old else each for each in dag.nodes))
    redirected = _redirect(swapped, name, placement.name)
    return checked(_drop_unused_terminals(redirected, keep=placement.name), catalog)


def move(
    dag: DAG, name: str, *, after: str | None = None, before: str | None = None, port: str | None = None
) -> DAG:
    """Close the gap that `name` leaves, and insert it elsewhere. Its other routes stay as they are."""
    placement = _find(dag, name)
    if name in (after, before):
        raise _error(dag, name, "cannot be moved next to itself.", "Name another placement.")
    forward = _forward_ports(dag, placement)
    rest = _splice_out(dag, name, _target(placement, forward[0]) or name)
    return checked(_splice_in(rest, _with_routes(placement, forward, NEXT), after, before, port))


def delete(dag: DAG, name: str) -> DAG:
    """Remove `name`. The routes into it then lead where its success led."""
    placement = _find(dag, name)
    successor = _target(placement, _forward_ports(dag, placement)[0]) or name
    return checked(_drop_unused_terminals(_splice_out(dag, name, successor)))


def _splice_in(dag: DAG, new: Placement, after: str | None, before: str | None, port: str | None) -> DAG:
    if after is not None and before is None:
        anchor = _find(dag, after)
        ports = _forward_ports(dag, anchor) if port is None else [port]
        following = _target(anchor, ports[0])
        position = dag.nodes.index(anchor) + 1
        nodes = [_with_routes(each, ports, new.name) if each is anchor else each for each in dag.nodes]
    elif before is not None and after is None and port is None:
        following, position = before, dag.nodes.index(_find(dag, before))
        dag = _redirect(dag, before, new.name)
        nodes = list(dag.nodes)
    else:
        cure = "Give either the placement (and port) that it comes after, or the one that it comes before."
        raise _error(dag, new.name, "its place is not clear.", cure)
    if to_next := _ports_to_next(new):
        if following is None:
            cause = f"port {shown(port)} of {shown(after)} leads nowhere yet, so nothing comes next."
            raise _error(dag, new.name, cause, "Give the new placement routes of its own.")
        new = _with_routes(new, to_next, following)
    nodes.insert(position, new)
    return _drop_unused_terminals(_with_nodes(dag, nodes), keep=new.name)


def _splice_out(dag: DAG, name: str, to: str) -> DAG:
    return _redirect(_with_nodes(dag, (each for each in dag.nodes if each.name != name)), name, to)


def _forward_ports(dag: DAG, placement: Placement) -> list[str]:
    """Return the port that means success, followed by those of its group that have the same target."""
    if isinstance(placement, TerminalNode):
        cure = "Name the placement to use instead, or insert before it."
        raise _error(dag, placement.name, "nothing follows a terminal.", cure)
    routes = {port: to for port, to in placement.outputs.items() if port != ERROR and to != placement.name}
    for ports in _FORWARD_PORTS:
        if ports[0] in routes:
            return [port for port in ports if routes.get(port) == routes[ports[0]]]
    if len(set(routes.values())) != 1:
        cure = f"Say which port is meant ({either(map(shown, placement.outputs))}), or which placement."
        raise _error(dag, placement.name, "it has no one way onward.", cure)
    return list(routes)


def _target(placement: Placement, port: str) -> str | None:
    return placement.route(port) if isinstance(placement, Routed) else None


def _ports_to_next(placement: Placement) -> list[str]:
    """Return the ports of a new placement that should lead to whatever follows it."""
    if isinstance(placement, TerminalNode):
        return []
    to_next = [port for port, target in placement.outputs.items() if target == NEXT]
    if to_next or placement.outputs.keys() - {ERROR, "all-error", "unmet"}:
        return to_next
    return list(_SCATTER_FORWARD_PORTS) if isinstance(placement, ScatterNode) else [SUCCESS]


def _with_routes(placement: Placement, ports: Iterable[str], target: str) -> Placement:
    """Return `placement` with `ports` leading to `target`. New ports other than `error` are listed first."""
    if isinstance(placement, TerminalNode):
        return placement
    changed = dict.fromkeys(ports, target)
    fresh = {port: target for port in changed if port not in placement.outputs and port != ERROR}
    return dataclasses.replace(placement, outputs={**fresh, **placement.outputs, **changed})


def _redirect(dag: DAG, old: str, new: str) -> DAG:
    """Point every route to `old`, and the entrypoint if it is `old`, at `new`."""
    nodes = tuple(
        _with_routes(each, [port for port, to in each.outputs.items() if to == old], new)
        if isinstance(each, Routed)
        else each
        for each in dag.nodes
    )
    return dataclasses.replace(dag, nodes=nodes, entrypoint=new if dag.entrypoint == old else dag.entrypoint)


def _drop_unused_terminals(dag: DAG, keep: str = "") -> DAG:
    """Remove the terminals that nothing leads to.

    Other unreachable placements are left for validation to refuse.
    """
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


def _error(dag: DAG, name: str, cause: str, cure: str = "") -> InputError:
    return InputError(Fault(cause, cure, place_of(name), dag.file))
