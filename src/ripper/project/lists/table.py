"""Finds the separator and the header of a CSV list, and reads its rows.

`input_list` passes the first lines of a file to `url_table` or `item_table`. They parse those lines with each
possible separator, and look for the header below any title rows. Where two readings fit equally well, they
raise InputError instead of guessing, which is why `csv.Sniffer` is not used.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from ripper.errors import InputError
from ripper.schemacheck import either, shown
from ripper.textfile import Line, TextFile

Row = tuple[int, list[str]]

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
# A file of one column has no separator, so that a comma in a URL is only a comma.
ONE_COLUMN = "\x1f"
_SINGLE_COLUMN_HEADERS = ("url", "urls", "link", "links")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_WEB_URL = re.compile("https?://", re.IGNORECASE)
# What copying from a page, joining files or DOS leaves around a value, besides white space.
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060\x1a"


def trimmed(text: str) -> str:
    """`text` without the white space and invisible characters around it."""
    return text.strip().strip(_INVISIBLE).strip()


@dataclass(frozen=True)
class CsvTable:
    """The layout of a CSV file."""

    separator: str
    header_line: int  # 0 if there is no header
    header: tuple[str, ...]

    @property
    def keys(self) -> list[str]:
        """The key of each column in an item. A nameless column is `column1`, `column2` and so on."""
        return [_key(name, index) for index, name in enumerate(self.header)]

    def rows(self, file: TextFile) -> Iterator[Row]:
        """The rows under the header that hold anything, each as wide as the header."""
        width, header = len(self.header), [name.lower() for name in self.header]
        rows = _rows(file, islice(file.lines(), max(self.header_line - 1, 0), None), self.separator)
        for number, cells in rows:
            if any(cells[width:]):
                cause = f"this row has {_width(cells)} cells, but the header on line {self.header_line}"
                cure = f"Put quotes around values that hold {SEPARATORS.get(self.separator, 'separators')}."
                raise file.error(number, f"{cause} has {width}.", cure + " If that is a title, remove it.")
            cells = cells[:width] + [""] * (width - len(cells))
            # Files that were joined end to end repeat their header.
            if any(cells) and number != self.header_line and [cell.lower() for cell in cells] != header:
                yield number, cells


def url_table(file: TextFile, head: Sequence[Line], *, is_csv: bool) -> CsvTable | None:
    """The table that has a `url` column, or None for a file that is one URL to a line."""
    parses = _sample_rows(file, head, SEPARATORS)
    headers = [(row, mark) for mark, rows in parses.items() if (row := _url_header(rows))]
    if headers:
        (number, cells), separator = min(headers, key=lambda each: (each[0][0], -len(each[0][1])))
        table = CsvTable(separator if len(cells) > 1 else ONE_COLUMN, number, tuple(cells))
        if table.keys.count("url") > 1:
            raise file.error(number, 'more than one column is named "url".', "Rename all but one.")
        return table
    if not is_csv:
        parses = _sample_rows(file, head, "\t")
    separator = _best_separator(file, parses)
    rows = [row for row in parses.get(separator, ()) if any(row[1])]
    if not rows:
        return None
    if all(_width(cells) == 1 for _, cells in rows):
        return CsvTable(separator, 0, ("url",))
    number, cells = next(row for row in rows if _width(row[1]) > 1)
    if any(_WEB_URL.match(cell) for cell in cells):
        cause = f"no header says whether the {SEPARATORS[separator]} are part of the URLs or divide columns."
        raise file.error(number, cause, 'Add a first line that names the columns, one of them "url".')
    columns = either((shown(cell) for cell in cells[:12] if cell), "and")
    raise file.error(
        number, f'no column is named "url": there are {columns}.', 'Rename the right one to "url".'
    )


def item_table(file: TextFile, head: Sequence[Line], *, is_csv: bool) -> CsvTable | None:
    """The table, or None for a file that is one item to a line."""
    parses = _sample_rows(file, head, SEPARATORS if is_csv else "\t")
    lone = [_url_header(rows) for rows in parses.values()]
    is_lone = all(row and len(row[1]) == 1 for row in lone)
    separator = ONE_COLUMN if is_lone else _best_separator(file, parses)
    rows = parses.get(separator) or _sample_rows(file, head, ONE_COLUMN).get(ONE_COLUMN, [])
    is_wide = any(_is_wide(cells) for _, cells in rows)
    if not any(any(cells) for _, cells in rows) or not (is_csv or is_wide):
        return None
    number, cells = _wide_header(rows) if is_wide else _url_header(rows) or _single_column_header(file, rows)
    if any(_WEB_URL.match(cell) for cell in cells):
        cure = 'Add a line above it that names the columns, such as "url".'
        raise file.error(number, "this should be the header, but it holds a URL.", cure)
    for index in range(1, len(cells)):  # the first column may be a nameless index, as pandas writes it
        if not cells[index] and any(below > number and any(row[index : index + 1]) for below, row in rows):
            cure = "Name it. If the header takes two rows, remove the upper one."
            raise file.error(number, f"column {index + 1} holds values but has no name.", cure)
    table = CsvTable(separator, number, tuple(file.checked(number, cell) for cell in cells))
    for key, count in Counter(table.keys).items():
        if count > 1:
            raise file.error(number, f"{count} columns are named {shown(key)}.", "Give each its own name.")
    return table


def _key(name: str, index: int) -> str:
    return "url" if name.lower() == "url" else name or f"column{index + 1}"


def _rows(file: TextFile, lines: Iterable[Line], separator: str) -> Iterator[Row]:
    """The trimmed cells of each row, with the number of its first line."""
    taken: list[Line] = []

    def texts() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line[1]

    try:
        for cells in csv.reader(texts(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1 or (cells and cells[-1].endswith("\n")):
                # The lenient reader forgives padding, but lets a stray quote swallow the rows below it.
                texts_taken = (re.sub('" +', '"', text) for _, text in taken)
                list(csv.reader(texts_taken, delimiter=separator, skipinitialspace=True, strict=True))
            yield taken[0][0], [trimmed(cell) for cell in cells]
            taken.clear()
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a quote is not closed, or a cell is longer than {csv.field_size_limit():,} characters."
        else:
            cause = "a quote is opened here and not closed."
        raise file.error(taken[0][0], cause, 'Inside a quoted cell, a quote is written twice: "".') from None


def _sample_rows(file: TextFile, head: Sequence[Line], separators: Iterable[str]) -> dict[str, list[Row]]:
    """The rows of `head` as each separator would split them. Excel's `sep=` line narrows the choice."""
    if head and (hint := _EXCEL_HINT.fullmatch(head[0][1])):
        head = head[1:]
        separators = hint[1] if hint[1] in SEPARATORS and separators != ONE_COLUMN else separators
    parses: dict[str, list[Row]] = {}
    for separator in separators:
        rows = parses[separator] = []
        # The sample may end inside a quoted cell. A real fault is raised when the rows are read.
        with suppress(InputError):
            for row in _rows(file, head, separator):
                rows.append(row)
    return parses


def _best_separator(file: TextFile, parses: dict[str, list[Row]]) -> str:
    """The separator that splits the most rows into the same number of cells. A tie is an InputError."""
    scores = {}
    for separator, rows in parses.items():
        filled = [cells for _, cells in rows if any(cells)]
        widths = Counter(len(cells) for cells in filled if len(cells) > 1)
        if widths and (2 * widths.total() > len(filled) or _is_table(filled, widths)):
            width, count = widths.most_common(1)[0]
            scores[separator] = (count, separator == "\t", width)
    best = [separator for separator, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        cause = f"the columns could be separated by {either(SEPARATORS[each] for each in best)}."
        raise file.error(parses[best[0]][0][0], cause, 'Add a first line that says which, such as "sep=;".')
    return best[0] if best else ONE_COLUMN


def _is_table(rows: Sequence[list[str]], widths: Counter[int]) -> bool:
    """Whether rows that are mostly a single cell are a table with titles, and not just one column."""
    if any(len(cells) == 1 and _WEB_URL.match(cells[0]) for cells in rows):
        return False
    return len(rows[0]) > 1 or (len(rows[-1]) > 1 and len(rows[-2]) > 1 and max(widths.values()) > 1)


def _is_wide(cells: Sequence[str]) -> bool:
    """Whether a row is more than a title. An empty cell and a name count: that is an index and a column."""
    return sum(map(bool, cells)) > 1 or len(cells) == _width(cells) == 2


def _width(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is not empty."""
    return max((index for index, cell in enumerate(cells, 1) if cell), default=0)


def _url_header(rows: Sequence[Row]) -> Row | None:
    """The first row that names a `url` column, if it comes before the URLs."""
    lone = None
    for number, cells in rows:
        if cells and _WEB_URL.match(cells[0]):
            break
        names = [cell.lstrip("# ").lower() for cell in cells]
        if "url" in names:
            return number, [name if name == "url" else cell for name, cell in zip(names, cells, strict=True)]
        if len(names) == 1 and names[0] in _SINGLE_COLUMN_HEADERS:
            lone = (number, ["url"])
    return lone if all(len(cells) <= 1 or _WEB_URL.match(cells[0]) for _, cells in rows) else None


def _wide_header(rows: Sequence[Row]) -> Row:
    """The header of a table of several columns: its first row of several cells.

    That row is passed over if it is a note, narrower than the table and set apart from it, or if it only
    groups the columns of a header below it that names `url`.
    """
    wide = [row for row in rows if _is_wide(row[1])]
    width = Counter(_width(cells) for _, cells in reversed(wide)).most_common(1)[0][0]
    if _width(wide[0][1]) < width:
        gaps = {number for number, cells in rows if not any(cells)}
        number, cells = next(row for row in wide if _width(row[1]) >= width)
        if number - 1 in gaps or "url" in map(str.lower, cells):
            return number, cells
    named = next((row for row in wide[1:2] if "url" in map(str.lower, row[1])), None)
    return named if named and not all(wide[0][1][1 : _width(named[1])]) else wide[0]


def _single_column_header(file: TextFile, rows: Sequence[Row]) -> Row:
    """The first row that is not empty. Raises InputError if that might be a title instead."""
    (number, cells), *below = [row for row in rows if any(row[1])]
    if below and below[0][0] > number + 1 and " " in cells[0]:
        cause = f"{shown(cells[0])} could be a title or the name of the only column."
        raise file.error(number, cause, "Remove the title, or the blank line under the header.")
    return number, cells
