"""Reads HTML tables, by the HTML standard's rules for `rowspan` and `colspan`.

`grid_of` lays a table out as a rectangle. `table_records` makes records of that for `"as": "table"`, and
`markdown.table` writes it as Markdown.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ripper.errors import NodeError
from ripper.extract.text import is_hidden, visible_text

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

MAX_COLSPAN = 1000  # the HTML standard's limit
MAX_SLOTS = 5_000_000  # a few kilobytes of spans can ask for gigabytes

Row = list["LexborNode | None"]


@dataclass(frozen=True)
class Grid:
    """A table as rows of equal length.

    A cell appears in every slot that it spans, and an empty slot is None.
    """

    head: list[Row]
    body: list[Row]
    width: int

    def headings(self, text_of: Callable[[LexborNode], str]) -> list[str]:
        """Return each column's heading: its header cells from the top down, joined by " / "."""
        columns = ({cell.mem_id: cell for row in self.head if (cell := row[at])} for at in range(self.width))
        return [" / ".join(filter(None, map(text_of, cells.values()))) for cells in columns]


def is_banner(row: Row) -> bool:
    """Whether one cell spans the whole row."""
    first = row[0]
    return len(row) > 1 and first is not None and all(cell is first for cell in row)


def grid_of(table: LexborNode, is_excluded: Callable[[LexborNode], bool] = is_hidden) -> Grid:
    """Lay a table out without its excluded rows and cells. Raises NodeError if it has too many slots."""
    rows: list[dict[int, LexborNode]] = []
    starts: set[int] = set()
    in_thead, slots_left = 0, MAX_SLOTS
    for tag, group in _row_groups(table, is_excluded):
        placed, slots_left = _place(group, starts, slots_left, is_excluded)
        rows += filter(None, placed)
        in_thead = len(rows) if tag == "thead" else in_thead
    # A column in which no cell starts has no width: colspan="100" only means "all the way".
    columns = sorted(starts)
    _check_room(MAX_SLOTS - len(columns) * len(rows))
    grid: list[Row] = [[row.get(column) for column in columns] for row in rows]
    # The head is the <thead>, or else the leading rows of <th>. If every row is one, it is only the first.
    depth = in_thead or next((at for at, row in enumerate(grid) if not _is_header(row)), min(1, len(grid)))
    while depth > in_thead and is_banner(grid[depth - 1]) and not all(map(is_banner, grid[:depth])):
        depth -= 1  # it heads the first section of the body
    return Grid(grid[:depth], grid[depth:], len(columns))


def table_records(node: LexborNode) -> list[dict[str, str | None]]:
    """Return the rows of the table that `node` is or contains, keyed by their columns' headings."""
    table = node.parent if node.tag == "tbody" else node.css_first("table")
    if table is None:
        raise NodeError(f"<{node.tag}> is not a table and holds none", kind="invalid")
    grid = grid_of(table)
    # A title across the whole table names no column.
    grid = Grid([row for row in grid.head if not is_banner(row)], grid.body, grid.width)
    names = _unique(grid.headings(visible_text))
    head = [_texts(row) for row in grid.head]
    rows = ((_texts(row), _is_header(row)) for row in grid.body)
    return [
        dict(zip(names, texts, strict=True))
        for texts, is_header in rows
        if any(texts) and not (is_header and texts in head)  # long tables repeat their header
    ]


def _texts(row: Row) -> list[str | None]:
    return [None if cell is None else visible_text(cell) for cell in row]


def _unique(headings: list[str]) -> list[str]:
    """Return a distinct key for each column, by numbering blank and repeated headings."""
    names: dict[str, None] = {}
    for number, heading in enumerate(headings, 1):
        name = base = heading or f"column {number}"
        count = 1
        while name in names or (count > 1 and name in headings):
            count += 1
            name = f"{base} {count}"
        names[name] = None
    return list(names)


def _is_header(row: Row) -> bool:
    """Whether every cell is a `<th>` that heads a column, apart from a blank corner."""
    cells = [cell for cell in row if cell is not None]
    if len(cells) > 1 and cells[0].tag == "td" and not visible_text(cells[0]):
        cells = [cell for cell in cells if cell is not cells[0]]
    return bool(cells) and all(cell.tag == "th" and cell.attrs.get("scope") != "row" for cell in cells)


def _row_groups(
    table: LexborNode, is_excluded: Callable[[LexborNode], bool]
) -> Iterator[tuple[str, list[LexborNode]]]:
    """Yield each row group's tag and rows, in the order in which a browser shows them."""
    groups = [child for child in table.iter() if child.is_element_node and not is_excluded(child)]
    for tag in ("thead", "tbody", "tfoot"):
        for group in groups:
            if group.tag == tag:
                yield tag, [row for row in group.iter() if row.tag == "tr" and not is_excluded(row)]


def _place(
    group: list[LexborNode], starts: set[int], slots_left: int, is_excluded: Callable[[LexborNode], bool]
) -> tuple[list[dict[int, LexborNode]], int]:
    """Put one row group's cells in their columns. Return the rows, and how many slots may still be used.

    The column in which each cell starts is added to `starts`.
    """
    rows: list[dict[int, LexborNode]] = [{} for _ in group]
    for top, row in enumerate(group):
        column = 0
        for cell in row.iter():
            if cell.tag not in ("td", "th") or is_excluded(cell):
                continue
            while column in rows[top]:
                column += 1
            starts.add(column)
            across = min(_span(cell, "colspan") or 1, MAX_COLSPAN)
            covered = rows[top : top + (_span(cell, "rowspan") or len(rows))]  # 0 is "to the group's end"
            _check_room(slots_left := slots_left - across * len(covered))
            for slots in covered:
                for at in range(column, column + across):
                    slots.setdefault(at, cell)
            column += across
    return rows, slots_left


def _span(cell: LexborNode, name: str) -> int:
    written = cell.attrs.get(name)
    digits = re.match(r"\s*\+?([0-9]{1,9})", written) if written else None
    return int(digits[1]) if digits else 1


def _check_room(slots_left: int) -> None:
    if slots_left < 0:
        raise NodeError(f"a table spans more than {MAX_SLOTS:,} cells", kind="too-large")
