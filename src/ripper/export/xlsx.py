"""Writing a `Table` as an Excel workbook.

No value is cut off at one of Excel's limits. Long text goes on in the next cell, and extra rows in the next
sheet.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ripper.errors import missing_extra
from ripper.export.formats import too_wide
from ripper.export.table import Table, as_text

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
CELL_UNITS = 32_767  # of UTF-16
EXACT_BELOW = 10**15  # Excel keeps 15 digits


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, and some doubles need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def write_xlsx(table: Table, path: Path) -> None:
    try:
        import xlsxwriter
    except ImportError:
        raise missing_extra("export", "--format xlsx") from None

    # One unit is spare, for a cut that would fall inside a surrogate pair.
    widths = [
        1 if c.longest <= CELL_UNITS else math.ceil(c.longest / (CELL_UNITS - 1)) for c in table.columns
    ]
    header: list[str] = []
    for column, width in zip(table.columns, widths, strict=True):
        name = next(_pieces(column.name))
        header += [name, *(f"{name[:200]} (part {part})" for part in range(2, width + 1))]
        if width > 1:
            table.notes.append(f'"{name}" is too long for one cell, and goes on in the columns to its right')
        if name != column.name:
            table.notes.append(f'the heading "{name[:40]}..." is too long for a cell, and was shortened')
    if len(header) > SHEET_COLUMNS:
        raise too_wide("Excel", len(header), SHEET_COLUMNS)
    options = {"constant_memory": True, "use_zip64": True, "tmpdir": str(path.parent)}
    try:
        with xlsxwriter.Workbook(str(path), options) as book:
            _fill(book, table, header, widths)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


def _fill(book: Any, table: Table, header: Sequence[str], widths: Sequence[int]) -> None:
    """Write the rows. `widths` gives the number of cells that each column takes."""
    sheet, row = _new_sheet(book, table.name, header), 1
    for values in table.rows():
        if row == SHEET_ROWS:
            sheet, row = _new_sheet(book, table.name, header), 1
        column = 0
        for value, width in zip(values, widths, strict=True):
            _write(sheet, row, column, value)
            column += width
        row += 1
    if (sheets := len(book.worksheets())) > 1:
        table.notes.append(f"the records are too many for one sheet, and fill {sheets}")


def _new_sheet(book: Any, name: str, header: Sequence[str]) -> Any:
    number = len(book.worksheets()) + 1
    # A sheet's name has at most 31 characters, and Excel keeps "History" for itself.
    numbered = number > 1 or name.lower() == "history"
    sheet = book.add_worksheet(f"{name[:26]} {number}" if numbered else name[:31])
    sheet.freeze_panes(1, 0)
    sheet.set_row(0, None, book.add_format({"bold": True}))
    for column, heading in enumerate(header):
        _write_text(sheet, 0, column, heading)
    return sheet


def _write(sheet: Any, row: int, column: int, value: Any) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int) and abs(value) < EXACT_BELOW:
        sheet.write_number(row, column, value)
    elif isinstance(value, float) and math.isfinite(value):
        sheet.write_number(row, column, _Exact(value))
    elif value is not None:
        for offset, piece in enumerate(_pieces(as_text(value))):
            _write_text(sheet, row, column + offset, piece)


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for rich text of its own making, and copies it in as XML.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text)


def _pieces(text: str) -> Iterator[str]:
    """`text` in pieces that each fit in one cell."""
    while 2 * len(text) > CELL_UNITS:
        piece = text[:CELL_UNITS].encode("utf-16-le")[: 2 * CELL_UNITS].decode("utf-16-le", "ignore")
        if len(piece) == len(text):
            break
        yield piece
        text = text[len(piece) :]
    yield text
