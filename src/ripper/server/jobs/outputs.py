"""Reading what a job left in its `<out>`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from ripper.store.folder import RUNS, OutFolder
from ripper.store.runs import Runs
from ripper.values import decode

_KEPT_NAME = re.compile(r"[0-9a-f]{1,64}\.\w+")
_MAX_PAGE_BYTES = 1_000_000


def records_of(
    out: Path, *, limit: int, after: int = 0, name: str | None = None
) -> tuple[list[Any], int | None]:
    """A page of records, which is shorter if they are large, and where the next page starts."""
    folder = OutFolder(out)
    if not folder.journal.exists():
        return [], None
    records: list[Any] = []
    size = 0
    with closing(Runs(folder, read_only=True)) as runs:
        for number, line in runs.written_records(after=after, limit=limit + 1, name=name):
            if len(records) == limit or size > _MAX_PAGE_BYTES:
                return records, after
            records.append(decode(line))
            after, size = number, size + len(line)
    return records, None


def files_of(out: Path, *, offset: int, limit: int) -> tuple[list[dict[str, Any]], int | None]:
    paths = list(islice(_walk(out), offset, offset + limit + 1))
    files = []
    for path in paths[:limit]:
        with suppress(OSError):
            files.append({"path": path.relative_to(out).as_posix(), "bytes": path.stat().st_size})
    return files, offset + limit if len(paths) > limit else None


def file_in(out: Path, name: str) -> Path | None:
    """A file that `files_of` would list. The stores under `.runs/` hold cookies, and are not among them."""
    path = _inside(out, name)
    return path if path and not path.relative_to(out.resolve()).parts[0].startswith(".") else None


def kept_file(out: Path, name: str) -> Path | None:
    """A step's snapshot or screenshot. Its name is a hash of its content, so any run's copy will do."""
    return next(out.glob(f"{RUNS}/*/steps/{name}"), None) if _KEPT_NAME.fullmatch(name) else None


def _inside(out: Path, name: str) -> Path | None:
    try:
        path = (out / name).resolve()
        return path if path.is_relative_to(out.resolve()) and path.is_file() else None
    except (OSError, ValueError):
        return None


def _walk(out: Path) -> Iterator[Path]:
    for folder, below, names in os.walk(out):
        below[:] = sorted(name for name in below if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))
