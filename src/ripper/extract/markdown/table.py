"""Writes a table's `Grid` for `outline`. A GFM table has one header row, no spans and one line for a cell."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from ripper.extract.tables import Grid, Row, is_banner

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_ESCAPED_AT_LINE_START = re.compile(r"(^|<br>)\\(?=[#>|+=:-])")


def is_layout(table: LexborNode, grid: Grid) -> bool:
    """Whether a table only arranges its contents, which then read better one after another."""
    if table.attrs.get("role") in ("presentation", "none") or not grid.width:
        return True
    if grid.head or any(cell is not None and cell.tag == "th" for row in grid.body for cell in row):
        return False
    holds_blocks = table.css_first("h1, h2, h3") is not None or len(table.css("table")) > 1
    return grid.width == 1 or holds_blocks or (len(grid.body) == 1 and table.css_first("pre") is not None)


def write_table(grid: Grid, markdown_of: Callable[[LexborNode], str]) -> list[str]:
    """Return a paragraph for each title that spans the whole table, and then the table."""

    @cache
    def cell_text(cell: LexborNode | None) -> str:
        # GFM splits a row at pipes before it reads anything else, even in code.
        return _ESCAPED_AT_LINE_START.sub(r"\1", markdown_of(cell)).replace("|", "\\|") if cell else ""

    def texts_of(row: Row) -> list[str]:
        return [cell_text(row[0]), *[""] * (len(row) - 1)] if is_banner(row) else list(map(cell_text, row))

    titles = [markdown_of(row[0]) for row in grid.head if row[0] and is_banner(row)]
    head = Grid([row for row in grid.head if not is_banner(row)], [], grid.width).headings(cell_text)
    body = list(filter(any, map(texts_of, grid.body)))
    rows = [head, ["---"] * grid.width, *body] if any(head) or body else []
    return list(filter(None, [*titles, "\n".join(f"| {' | '.join(row)} |" for row in rows)]))
