"""Finds cycles: loops among a DAG's placements, and DAGs that embed each other.

The engine, the drawings and `stepgraph` use `back_edges`. `validation` uses the general search.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from ripper.graph.model import DAG, TerminalNode


def successors(dag: DAG, name: str) -> list[str]:
    """Return the placements that `name` routes to, each once, in the order of its ports."""
    placement = dag.placements.get(name)
    if placement is None or isinstance(placement, TerminalNode):
        return []
    return [target for target in dict.fromkeys(placement.outputs.values()) if target in dag.placements]


def back_edges(dag: DAG) -> frozenset[tuple[str, str]]:
    """Return the routes (from, to) that close a loop, by depth-first search from the entrypoint."""
    cycles = closing_paths([dag.entrypoint], lambda name: successors(dag, name))
    return frozenset((path[-1], target) for path, target in cycles)


def closing_paths(
    roots: Iterable[str], following: Callable[[str], Iterable[str]]
) -> Iterator[tuple[list[str], str]]:
    """Search depth first, and yield (path, target) for each edge from the end of the path back into it.

    The path is one list that the search goes on changing, so copy it to keep it.
    """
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
