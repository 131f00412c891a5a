"""A run's records, from the journal to one file of another format."""

from __future__ import annotations

import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ripper.errors import Fault, InputError, RipperError, did_you_mean
from ripper.runner.export.formats import write_csv, write_json, write_parquet, write_sqlite
from ripper.runner.export.table import Table
from ripper.runner.export.xlsx import write_xlsx
from ripper.store.folder import OutFolder
from ripper.store.runs import Run, Runs

WRITERS: Mapping[str, Callable[[Table, Path], None]] = {
    "json": write_json,
    "csv": write_csv,
    "sqlite": write_sqlite,
    "parquet": write_parquet,
    "xlsx": write_xlsx,
}
DEFAULT_NAME = "records"

_OF_NAME = "FROM records WHERE run = :run AND name = :name AND written"
# An item that sends one record to both files has made one record.
_FROM_BOTH_FILES = f"""
    SELECT line FROM (
        SELECT id, line, format, first_value(format) OVER (PARTITION BY item, line ORDER BY id) AS first
        {_OF_NAME} AND format != 'json'
    ) WHERE format = first ORDER BY id"""


@dataclass(frozen=True)
class Exported:
    path: Path
    run: int
    records: int
    notes: tuple[str, ...]


def export_records(
    out: Path,
    format: str | None = None,
    *,
    name: str | None = None,
    run: int | None = None,
    to: Path | None = None,
) -> Exported:
    """Write the records called `name` of a run in `out`. It takes no lock: a run may be going on."""
    format = _format(format, to)
    folder = OutFolder(out)
    if not folder.journal.is_file():
        cure = "Run the scraper first. If it ran with --out, give the same here."
        raise InputError(Fault("holds no run to export.", cure, file=str(out)))
    with closing(Runs(folder, read_only=True)) as runs:
        runs.db.execute("BEGIN")  # every pass over the records sees the same ones
        chosen = _run(runs, run)
        query = "SELECT DISTINCT name FROM records WHERE run = ? ORDER BY 1"
        names = [each for (each,) in runs.db.execute(query, (chosen.id,))]
        name = _name(name, names, chosen.id)
        path = to or out / "exports" / f"{name}.{format}"
        _check_target(path, folder, names)
        table = Table(name, partial(_lines, runs.db, chosen.id, name))
        _write_whole(WRITERS[format], table, path)
        count = sum(1 for _ in table.lines())
    if chosen.ended is None:
        table.notes.append(f"run {chosen.id} is unfinished: these are its records so far")
    if others := [each for each in names if each != name]:
        table.notes.append(f"the run has other records too, for --name: {', '.join(others)}")
    return Exported(path, chosen.id, count, tuple(table.notes))


def _format(format: str | None, to: Path | None) -> str:
    known = f"The formats are {', '.join(WRITERS)}."
    if format is None:
        suffix = to.suffix[1:].lower() if to else "json"
        format = "sqlite" if suffix in ("db", "sqlite3") else suffix
        if format not in WRITERS:
            raise InputError(
                Fault("its name does not say what format to write.", f"Give --format. {known}", file=str(to))
            )
    if format not in WRITERS:
        raise InputError(Fault(f'there is no format "{format}".', did_you_mean(format, WRITERS) or known))
    return format


def _run(runs: Runs, asked: int | None) -> Run:
    kept = {run.id: run for run in runs.all()}
    if found := runs.last_live() if asked is None else kept.get(asked):
        return found
    cause = "holds no run to export." if asked is None else f"holds no run {asked}."
    cure = f"The runs that it keeps: {', '.join(map(str, kept))}." if kept else "Run the scraper first."
    raise InputError(Fault(cause, cure, file=str(runs.out.path)))


def _name(asked: str | None, names: list[str], run: int) -> str:
    if asked is None and len(names) == 1:
        return names[0]
    name = asked or DEFAULT_NAME
    if name in names or (name == DEFAULT_NAME and not names):
        return name
    cure = f"Give --name one of: {', '.join(names)}." if names else "It made no records at all."
    raise InputError(Fault(f'run {run} has no records named "{name}".', cure))


def _check_target(path: Path, folder: OutFolder, names: list[str]) -> None:
    if path.exists() and not path.is_file():
        raise InputError(Fault("is not a file.", "Give --to the name of the file to write.", file=str(path)))
    own = [
        "summary.json",
        "failures.json",
        *(f"{name}.{kind}" for name in names for kind in ("jsonl", "csv")),
    ]
    target, out = path.resolve(), folder.path.resolve()
    if target.is_relative_to(folder.journal.parent.resolve()) or (
        target.parent == out and target.name in own and target.exists()
    ):
        raise InputError(Fault("is one of the run's own files.", "Give --to another name.", file=str(path)))


def _lines(db: sqlite3.Connection, run: int, name: str) -> Iterator[bytes]:
    where = {"run": run, "name": name}
    query = "SELECT DISTINCT format FROM records WHERE run = :run AND name = :name"
    # json:write counts only when it is all there is: it knows no `key`, and would bring repeats back.
    formats = {format for (format,) in db.execute(query, where)} - {"json"} or {"json"}
    query = (
        _FROM_BOTH_FILES if len(formats) > 1 else f"SELECT line {_OF_NAME} AND format = :format ORDER BY id"
    )
    return (line for (line,) in db.execute(query, {**where, "format": min(formats)}))


def _write_whole(write: Callable[[Table, Path], None], table: Table, path: Path) -> None:
    target = path.resolve()  # so that a link stays a link
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as scratch:
            write(table, unfinished := Path(scratch, "unfinished"))
            unfinished.replace(target)
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise RipperError(
            f"{path}: cannot write: {cause}.\n  Free some space, or give --to another place."
        ) from error
