"""`records.jsonl` and `records.csv`: views of the journal, which can be made again from it."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from ripper.errors import RunError
from ripper.store.cells import as_row, csv_cell
from ripper.store.database import writing
from ripper.store.folder import OutFolder
from ripper.textfile import decode_text
from ripper.values import decode

Lines = Callable[[], Iterable[bytes]]


class JsonLinesFile:
    def __init__(self, out: OutFolder, name: str, format: str) -> None:
        self._out = out
        self._path = out.path / f"{name}.{format}"
        self._previous = out.path / f"{name}.previous.{format}"

    def set_aside(self) -> None:
        with writing(self._path):
            if self._path.exists():
                self._path.replace(self._previous)

    def count(self) -> int:
        with writing(self._path):
            return sum(1 for _ in self._rows())

    def rebuild(self, kept: int, lines: Lines) -> None:
        """Make the file its first `kept` rows, then `lines`."""
        self._out.write(
            self._path.name, chain(islice(self._rows(), kept), (line + b"\n" for line in lines()))
        )

    def append(self, lines: Sequence[bytes]) -> None:
        self._append(b"\n".join(lines) + b"\n")

    def _append(self, data: bytes) -> None:
        with writing(self._path), self._path.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                view = memoryview(data)
                while view:
                    view = view[file.write(view) :]
            except OSError:
                file.truncate(size)  # a full disk must not leave half a line
                raise

    def _rows(self) -> Iterator[bytes]:
        if self._path.exists():
            with self._path.open("rb") as file:
                yield from (line if line.endswith(b"\n") else line + b"\n" for line in file)


class CsvFile(JsonLinesFile):
    """Values go by key. A column that is first seen late widens the rows before it."""

    def __init__(self, out: OutFolder, name: str, format: str) -> None:
        super().__init__(out, name, format)
        self._columns: dict[str, None] = {}

    def count(self) -> int:
        """Raises RunError for a file that a spreadsheet has saved in a form that new rows would not match."""
        number = 0
        with writing(self._path):
            for number, row in enumerate(self._rows()):
                if fault := _foreign(row, is_header=not number):
                    cure = "Save it as UTF-8 CSV with commas, or move it away, then run again to resume."
                    raise RunError(f"{self._path}: output.append cannot add to it: {fault}.\n  {cure}")
        return number

    def rebuild(self, kept: int, lines: Lines) -> None:
        with writing(self._path):
            header = decode_text(next(self._rows(), b""), str(self._path)) if kept else ""
        self._columns = dict.fromkeys(next(csv.reader([header]), []))
        added = sum(self._widen(self._cells(line)) for line in lines())
        self._rewrite(kept, added, (self._format(self._cells(line)) for line in lines()))

    def append(self, lines: Sequence[bytes]) -> None:
        rows = [self._cells(line) for line in lines]
        if added := sum(map(self._widen, rows)):
            self._rewrite(None, added, map(self._format, rows))
        else:
            self._append(b"".join(map(self._format, rows)))

    def _rewrite(self, kept: int | None, added: int, rows: Iterable[bytes]) -> None:
        header = [_header(self._columns)] if self._columns else []
        earlier = islice(self._rows(), 1, None if kept is None else kept + 1)
        widened = (row.rstrip(b"\r\n") + b"," * added + b"\r\n" for row in earlier)
        self._out.write(self._path.name, chain(header, widened, rows))

    def _cells(self, line: bytes) -> dict[str, str]:
        row = as_row(decode(line)) or {"value": None}
        return {csv_cell(key): csv_cell(value) for key, value in row.items()}

    def _widen(self, cells: dict[str, str]) -> int:
        before = len(self._columns)
        self._columns.update(dict.fromkeys(cells))
        return len(self._columns) - before

    def _format(self, cells: dict[str, str]) -> bytes:
        return _line(cells.get(column, "") for column in self._columns)

    def _rows(self) -> Iterator[bytes]:
        """Rows as they are stored. A line break belongs to a cell while a quote is open."""
        parts: list[bytes] = []
        quotes = 0
        for line in super()._rows():
            parts.append(line)
            quotes += line.count(b'"')
            if not quotes % 2:
                yield b"".join(parts)
                parts.clear()
        if parts:
            yield b"".join(parts)


def _foreign(row: bytes, *, is_header: bool) -> str | None:
    try:
        text = row.decode()
    except UnicodeDecodeError:
        return "it is not in UTF-8"
    unquoted = "".join(text.split('"')[::2]) if is_header else ""
    if ";" in unquoted or "\t" in unquoted:
        return f"its columns are separated by {'semicolons' if ';' in unquoted else 'tabs'}"
    return None


def _header(columns: Iterable[str]) -> bytes:
    """Names are quoted if they could pass for another program's separators."""
    line = _line(columns)
    return _line(columns, quote_all=True) if _foreign(line, is_header=True) else line


def _line(cells: Iterable[str], *, quote_all: bool = False) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerow(cells)
    return text.getvalue().encode()


FILE_TYPES: dict[str, type[JsonLinesFile]] = {"jsonl": JsonLinesFile, "csv": CsvFile}
