"""Reads the records and files in a job's output folder, for the routes that serve them.

The job may still be running, or may not have made its folder yet.
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from heapq import merge
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ripper.store.folder import RUNS, OutFolder
from ripper.store.history import History
from ripper.store.runs import Runs

_STEP_FILE_NAME = re.compile(r"[0-9a-f]{1,64}\.\w+")
MAX_PAGE_BYTES = 1_000_000


class OutputFile(NamedTuple):
    name: str  # its path under the job's folder, with slashes
    path: Path
    size: int


class Page(NamedTuple):
    lines: list[bytes]  # the JSON of each record
    next: int | None  # where the next page starts


def page_of(numbered: Iterable[tuple[int, bytes]], limit: int) -> Page:
    """Take up to `limit` records, fewer if they are large. `next` is the last one's number if more follow."""
    lines: list[bytes] = []
    last = size = 0
    for number, line in numbered:
        if len(lines) == limit or size > MAX_PAGE_BYTES:
            return Page(lines, last)
        lines.append(line)
        last, size = number, size + len(line)
    return Page(lines, None)


@contextmanager
def history_in(out: Path) -> Iterator[History | None]:
    """Open the run of a scraper's job as it is now, published or not. Gives None if it has yet to begin."""
    if not OutFolder(out).journal.exists():
        yield None
        return
    with Runs(OutFolder(out), read_only=True) as runs:
        runs.begin_snapshot()
        run = runs.last_live()  # a job that was restarted too late to resume has an abandoned run too
        yield History(runs, run) if run else None


def page_of_records(out: Path, *, limit: int, after: int = 0, name: str | None = None) -> Page:
    """Return the records of one table or of all, in the order written."""
    with history_in(out) as history:
        if history is None:
            return Page([], None)
        tables = [history.records(each, after=after) for each in ([name] if name else history.record_names())]
        return page_of(merge(*(((each.id, each.line) for each in table) for table in tables)), limit)


def page_of_files(out: Path, *, offset: int, limit: int) -> tuple[list[dict[str, Any]], int | None]:
    """Return the path and size of up to `limit` files, and the `offset` of the next page or None."""
    found = list(islice(all_files(out), offset, offset + limit + 1))
    files = [{"path": each.name, "bytes": each.size} for each in found[:limit]]
    return files, offset + limit if len(found) > limit else None


def file_totals(out: Path) -> dict[str, int]:
    """Return how many files `all_files` gives, and their size together."""
    count = size = 0
    for each in all_files(out):
        count, size = count + 1, size + each.size
    return {"count": count, "bytes": size}


def output_file(out: Path, name: str) -> Path | None:
    """Return the file in `out` that a client named, or None if there is none that it may download."""
    out = out.resolve()
    try:
        path = (out / name).resolve()
        if not (path.is_relative_to(out) and path.is_file()):
            return None
    except (OSError, ValueError):
        return None
    # The stores under `.runs/` hold cookies.
    return None if path.relative_to(out).parts[0].startswith(".") else path


def step_file(out: Path, name: str) -> Path | None:
    """Find a step's snapshot or screenshot. Its name is a hash of its content, so any run's copy will do."""
    return next(out.glob(f"{RUNS}/*/steps/{name}"), None) if _STEP_FILE_NAME.fullmatch(name) else None


def all_files(out: Path) -> Iterator[OutputFile]:
    """Yield the files that `output_file` lets a client download, in a stable order, the top folder first."""
    for folder, below, names in os.walk(out):
        parts = Path(folder).relative_to(out).parts
        below[:] = sorted(each for each in below if parts or not each.startswith("."))
        for each in sorted(each for each in names if parts or not each.startswith(".")):
            name, path = "/".join((*parts, each)), Path(folder, each)
            try:
                status = path.lstat()
                if stat.S_ISLNK(status.st_mode) and output_file(out, name):
                    status = path.stat()
            except OSError:  # a running job has moved it
                continue
            if stat.S_ISREG(status.st_mode):
                yield OutputFile(name, path, status.st_size)
