"""Reads the records and files in a job's output folder, for the routes that serve them.

The job may still be running, or may not have made its folder yet.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from ripper.store.folder import RUNS, OutFolder
from ripper.store.runs import Runs
from ripper.values import decode

_STEP_FILE_NAME = re.compile(r"[0-9a-f]{1,64}\.\w+")
_MAX_PAGE_BYTES = 1_000_000


def page_of_records(
    out: Path, *, limit: int, after: int = 0, name: str | None = None
) -> tuple[list[Any], int | None]:
    """Return up to `limit` records, fewer if they are large, and the `after` of the next page or None."""
    folder = OutFolder(out)
    if not folder.journal.exists():
        return [], None
    records: list[Any] = []
    size = 0
    with Runs(folder, read_only=True) as runs:
        # A job that was restarted too late to resume has an abandoned run too.
        run = runs.last_live()
        for number, line in (
            runs.written_records(run.id, after=after, limit=limit + 1, name=name) if run else ()
        ):
            if len(records) == limit or size > _MAX_PAGE_BYTES:
                return records, after
            records.append(decode(line))
            after, size = number, size + len(line)
    return records, None


def page_of_files(out: Path, *, offset: int, limit: int) -> tuple[list[dict[str, Any]], int | None]:
    """Return the path and size of up to `limit` files, and the `offset` of the next page or None."""
    paths = list(islice(_walk(out), offset, offset + limit + 1))
    files = []
    for path in paths[:limit]:
        with suppress(OSError):
            files.append({"path": path.relative_to(out).as_posix(), "bytes": path.stat().st_size})
    return files, offset + limit if len(paths) > limit else None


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


def _walk(out: Path) -> Iterator[Path]:
    """Yield the files that are not hidden, in a stable order with the top folder first."""
    for folder, below, names in os.walk(out):
        below[:] = sorted(name for name in below if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))
