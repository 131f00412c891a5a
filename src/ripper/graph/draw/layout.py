"""Positions the boxes and routes of a drawing for `svg`, by Sugiyama's layered method.

Boxes are on even rows, and the labels of routes on the rows between. The steps are: rank the boxes, order
each row to reduce crossings, assign x, and assign y.
"""

from __future__ import annotations

from bisect import bisect_right, insort
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise
from math import inf

Size = tuple[float, float]
Edge = tuple[str, str]

_GAP_X, _GAP_Y = 18, 20
_SWEEPS = 12


@dataclass(eq=False)
class LayoutCell:
    """A box, a label, or a point that a long route passes. `x` and `y` are its centre."""

    row: int
    width: float = 0
    height: float = 0
    margin: float = 0  # room to keep free on its right
    x: float = 0
    y: float = 0
    half_row: float = 0  # half the height of its row
    above: dict[LayoutCell, float] = field(default_factory=dict)  # neighbour -> the weight of the edge to it
    below: dict[LayoutCell, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    boxes: Mapping[str, LayoutCell]
    labels: Mapping[Edge, LayoutCell]
    # Top to bottom. Routes to one target merge, and a path stops where it joins one that is already there.
    paths: Mapping[Edge, Sequence[LayoutCell]]
    width: float
    height: float


@dataclass(frozen=True)
class Route:
    label: Size
    is_back: bool
    weight: float  # a heavier route is drawn straighter


def layout(sizes: Mapping[str, Size], margins: Mapping[str, float], routes: Mapping[Edge, Route]) -> Layout:
    """Place boxes and routes. Reversing the routes marked `is_back` must leave no cycle.

    `margins` is the room to keep free on the right of a box, for a route to itself.
    """
    ranks = _ranks(sizes, [edge[::-1] if route.is_back else edge for edge, route in routes.items()])
    boxes = {name: LayoutCell(2 * ranks[name], *size, margins.get(name, 0)) for name, size in sizes.items()}
    labels, paths = {}, {}
    trunks: dict[tuple[str, int], LayoutCell] = {}
    for edge, route in routes.items():
        source, target = boxes[edge[0]], boxes[edge[1]]
        label = labels[edge] = LayoutCell(source.row + (-1 if route.is_back else 1), *route.label)
        if route.is_back:
            path = [target, *map(LayoutCell, range(target.row + 1, label.row)), label, source]
        else:
            path = [source, label]
            for row in range(label.row + 1, target.row):
                joins = (edge[1], row) in trunks
                path.append(trunks.setdefault((edge[1], row), LayoutCell(row)))
                if joins:
                    break
            else:
                path.append(target)
        for upper, lower in pairwise(path):
            # Long routes are kept straight before anything else.
            upper.below[lower] = lower.above[upper] = route.weight if upper.width or lower.width else 8
        paths[edge] = path
    rows = _rows(list(boxes.values()))
    _reduce_crossings(rows)
    return Layout(boxes, labels, paths, _assign_x(rows), _assign_y(rows))


def _ranks(names: Mapping[str, Size], edges: Sequence[Edge]) -> dict[str, int]:
    """Return each box's layer, which is the length of the longest path to it."""
    sources: dict[str, list[str]] = {name: [] for name in names}
    for source, target in edges:
        sources[target].append(source)
    ranks: dict[str, int] = {}
    for name in TopologicalSorter(sources).static_order():
        ranks[name] = max((ranks[source] + 1 for source in sources[name]), default=0)
    return ranks


def _rows(boxes: Sequence[LayoutCell]) -> list[list[LayoutCell]]:
    """Return each row's cells in depth-first order, which is already free of crossings for a tree."""
    rows: list[list[LayoutCell]] = [[] for _ in range(max(box.row for box in boxes) + 1)]
    pending, seen = [box for box in reversed(boxes) if not box.above], set()
    while pending:
        if (cell := pending.pop()) not in seen:
            seen.add(cell)
            rows[cell.row].append(cell)
            pending += reversed(cell.below)
    return rows


def _reduce_crossings(rows: list[list[LayoutCell]]) -> None:
    """Sort each row by its neighbours' mean position, sweeping up and down, and keep the best order found."""
    places = {cell: index for row in rows for index, cell in enumerate(row)}
    best, fewest = [list(row) for row in rows], _crossings(rows, places)
    for sweep in range(_SWEEPS):
        if not fewest:
            break
        for row in rows if sweep % 2 else reversed(rows):
            centres = {}
            for cell in row:
                near = cell.above if sweep % 2 else cell.below
                centres[cell] = sum(places[each] for each in near) / len(near) if near else places[cell]
            if sweep % 4 > 1:
                row.reverse()  # so that ties fall the other way
            row.sort(key=centres.__getitem__)
            places.update((cell, index) for index, cell in enumerate(row))
        if (count := _crossings(rows, places)) < fewest:
            best, fewest = [list(row) for row in rows], count
    rows[:] = best


def _crossings(rows: Sequence[Sequence[LayoutCell]], places: Mapping[LayoutCell, int]) -> int:
    count = 0
    for row in rows:
        ends: list[int] = []
        for cell in row:
            for end in sorted(places[each] for each in cell.below):
                count += len(ends) - bisect_right(ends, end)
                insort(ends, end)
    return count


def _assign_x(rows: Sequence[Sequence[LayoutCell]]) -> float:
    """Set each cell's `x`, and return the whole width."""
    for sweep in range(4 * _SWEEPS):
        for row in reversed(rows) if sweep % 2 else rows:
            _place_row(row, [_pull(cell) if sweep else _first_pull(cell) for cell in row])
    _straighten(rows)
    cells = [cell for row in rows for cell in row]
    left = min(cell.x - cell.width / 2 for cell in cells)
    for cell in cells:
        cell.x -= left
    return max(cell.x + cell.width / 2 + cell.margin for cell in cells)


def _clearance(left: LayoutCell, right: LayoutCell) -> float:
    """Return the least distance between the centres of two neighbours in a row."""
    return (left.width + right.width) / 2 + left.margin + _GAP_X


def _straighten(rows: Sequence[Sequence[LayoutCell]]) -> None:
    """Put each long route on one vertical line for as far as its neighbours leave room, outer ones first."""
    lefts = {right: left for row in rows for left, right in pairwise(row)}
    rights = {left: right for right, left in lefts.items()}
    points = dict.fromkeys(cell for row in rows for cell in row if not cell.width)
    lines = []
    for cell in list(points):
        line = []
        while cell in points:
            del points[cell]
            line.append(cell)
            cell = next(iter(cell.below))
        lines.append(line)
    for line in sorted(filter(None, lines), key=lambda line: -abs(line[0].x - rows[0][0].x)):
        run: list[LayoutCell] = []
        low, high = -inf, inf
        for cell in line:
            least = lefts[cell].x + _clearance(lefts[cell], cell) if cell in lefts else -inf
            most = rights[cell].x - _clearance(cell, rights[cell]) if cell in rights else inf
            if max(low, least) > min(high, most) + 0.5:
                _align(run, low, high)
                run, low, high = [], -inf, inf
            run.append(cell)
            low, high = max(low, least), min(high, most)
        _align(run, low, high)


def _align(run: Sequence[LayoutCell], low: float, high: float) -> None:
    x = min(max(run[len(run) // 2].x, low), high) if run else 0
    for cell in run:
        cell.x = x


def _first_pull(cell: LayoutCell) -> tuple[float, float]:
    """Return a cell's first x, under its heaviest neighbour, and a weight that pins the main line."""
    if not cell.above:
        return 0, 1
    strongest = max(cell.above, key=lambda each: cell.above[each] if each.width else 0)
    return strongest.x, cell.above[strongest] ** 6 if cell.width and strongest.width else 1e-3


def _pull(cell: LayoutCell) -> tuple[float, float]:
    """Return the weighted mean x of a cell's neighbours, and the weight.

    Near ones count more, to line them up.
    """
    near = cell.above | cell.below
    pulls = {each: weight / (abs(each.x - cell.x) + 4) for each, weight in near.items()}
    total = sum(pulls.values())
    return (sum(each.x * weight for each, weight in pulls.items()) / total, total) if near else (cell.x, 1e-3)


def _place_row(row: Sequence[LayoutCell], pulls: Sequence[tuple[float, float]]) -> None:
    """Put a row's cells as near to their wanted x as they can be without overlapping.

    This is isotonic regression, by pooling adjacent violators.
    """
    offsets = [0.0]
    for left, right in pairwise(row):
        offsets.append(offsets[-1] + _clearance(left, right))
    pools: list[tuple[float, float, int]] = []
    for (wanted_x, weight), offset in zip(pulls, offsets, strict=True):
        mean, size = wanted_x - offset, 1
        while pools and pools[-1][0] > mean:
            other, heavier, more = pools.pop()
            mean, weight, size = (
                (mean * weight + other * heavier) / (weight + heavier),
                weight + heavier,
                size + more,
            )
        pools.append((mean, weight, size))
    means = (mean for mean, _, size in pools for _ in range(size))
    for cell, mean, offset in zip(row, means, offsets, strict=True):
        cell.x = mean + offset


def _assign_y(rows: Sequence[Sequence[LayoutCell]]) -> float:
    """Set each cell's `y`, and return the whole height."""
    top = 0.0
    for row in rows:
        half_row = max(cell.height for cell in row) / 2
        for cell in row:
            cell.y, cell.half_row = top + half_row, half_row
        # A route that goes far sideways needs more room to bend in.
        sideways = max((abs(cell.x - each.x) for cell in row for each in cell.below), default=0)
        top += 2 * half_row + _GAP_Y + min(sideways / 8, 40)
    return top - _GAP_Y
