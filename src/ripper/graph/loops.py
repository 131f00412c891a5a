"""Finds the loops of a DAG."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from ripper.graph.model import DAG, TerminalNode


def successors(dag: DAG, name: str) -> list[str]:
    """The placements that `name` routes to, each once, in the order of its ports."""
    placement = dag.placements.get(name)
    if placement is None or isinstance(placement, TerminalNode):
        return []
    return [target for target in dict.fromkeys(placement.outputs.values()) if target in dag.placements]


def back_edges(dag: DAG) -> frozenset[tuple[str, str]]:
    """The routes (from, to) that close a loop, by depth-first search from the entrypoint."""
    cycles = closing_paths([dag.entrypoint], lambda name: successors(dag, name))
    return frozenset((path[-1], target) for path, target in cycles)


def closing_paths(
    roots: Iterable[str], following: Callable[[str], Iterable[str]]
) -> Iterator[tuple[list[str], str]]:
    """Each edge that leads back into the search's path, as (that path, the target). The path is reused."""
    on_path: dict[str, bool] = {}
    for root in roots:
        if root in on_path:
            continue
        on_path[root] = True
        path, pending = [root], [iter(following(root))]
        while path:
            target = next(pending[-1], None)
            if target is None:
                on_path[path.pop()] = False
                pending.pop()
            elif target not in on_path:
                on_path[target] = True
                path.append(target)
                pending.append(iter(following(target)))
            elif on_path[target]:
                yield path, target
