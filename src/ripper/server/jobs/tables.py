"""A job's records as tables, one for each kind of record, to be counted, paged through and exported.

A scraper has a table for each `name` of its writers, with the records that `ripper export` would give. A step
graph has one if its result is a list of objects, or else one for each of its keys that holds such a list.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from ripper.export.records import table_of
from ripper.export.table import Table
from ripper.server.jobs.outputs import history_in
from ripper.store.history import History
from ripper.values import encode

WHOLE_RESULT = "result"  # the name of the table of a result that is itself a list


class Tables(Protocol):
    """The tables of one job. Each `name` must be one of `names()`."""

    def names(self) -> list[str]: ...

    def count(self, name: str) -> int: ...

    def lines(self, name: str, skip: int) -> Iterator[bytes]:
        """The JSON of each record after the first `skip`."""

    def for_export(self, name: str) -> Table: ...


class ResultTables:
    """The lists of objects in a step graph's result."""

    def __init__(self, result: Any) -> None:
        values = result if isinstance(result, Mapping) else {WHOLE_RESULT: result}
        self._lists: dict[str, Sequence[Any]] = {
            name: value for name, value in values.items() if name and _is_list_of_objects(value)
        }

    def names(self) -> list[str]:
        return list(self._lists)

    def count(self, name: str) -> int:
        return len(self._lists[name])

    def lines(self, name: str, skip: int) -> Iterator[bytes]:
        return map(encode, self._lists[name][skip:])

    def for_export(self, name: str) -> Table:
        # The key may be scraped text, and Excel refuses some signs in the name of a sheet.
        return Table(re.sub(r"[^\w -]", "_", name), lambda: self.lines(name, 0))


class _RunTables:
    def __init__(self, history: History) -> None:
        self._history = history

    def names(self) -> list[str]:
        return self._history.record_names()

    def count(self, name: str) -> int:
        return self._history.record_count(name)

    def lines(self, name: str, skip: int) -> Iterator[bytes]:
        return (record.line for record in self._history.records(name, skip=skip))

    def for_export(self, name: str) -> Table:
        return table_of(self._history, name, "jsonl")  # the records that were written, as in any file


@contextmanager
def scraper_tables(out: Path) -> Iterator[Tables]:
    """Open the tables of the scraper's job in `out` as they are now, whether or not its run was published."""
    with history_in(out) as history:
        yield _RunTables(history) if history else ResultTables(None)


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, Mapping) for each in value)
