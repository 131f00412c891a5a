"""Opening the versioned SQLite files that Ripper keeps, and turning disk faults into clear errors.

The journal, the page stores, the cache and the server's job store all open their files here.
"""

from __future__ import annotations

import errno
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path

from ripper.errors import FREE_SPACE, MAKE_WRITABLE, Fault, InputError, RunError, cure_for_write
from ripper.store.read_only import connect_read_only, is_writable

LEAST_SQLITE = (3, 34)
WAL_BYTES = 64 * 1024 * 1024
_BUSY_SECONDS = 30
_ROWS_A_STATEMENT = 32
_CURES = {
    sqlite3.SQLITE_FULL: FREE_SPACE,
    sqlite3.SQLITE_IOERR_SHMSIZE: FREE_SPACE,  # no room for the log's index
    sqlite3.SQLITE_IOERR: "Check the disk, and any quota or limit on the size of files",
    sqlite3.SQLITE_READONLY: MAKE_WRITABLE,
    sqlite3.SQLITE_PERM: MAKE_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: "Check that it is a file that you may open, and the limit on open files",
    sqlite3.SQLITE_BUSY: "Close the other program that is writing it",
    sqlite3.SQLITE_PROTOCOL: "Put it on a local file system",
    sqlite3.SQLITE_NOMEM: "Free some memory",
    sqlite3.SQLITE_TOOBIG: "Store a smaller value",
}


def open_database(
    path: Path, migrations: Sequence[str], *, read_only: bool = False, page_size: int = 4096
) -> sqlite3.Connection:
    """Open `path` at format version `len(migrations)`, running the scripts that it has not had.

    The first script makes the tables. A file from a later release is refused before anything is written.
    Writes begin a transaction by themselves, and last once the caller commits. `page_size` is for a new file.
    """
    _require_sqlite()
    if is_writable(path):
        connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, check_same_thread=False)
    elif read_only:
        return _open_unwritable(path, migrations)
    else:
        # SQLite would leave side files of the same mode, and go on failing once this one is made writable.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    with _closed_on_error(connection, path):
        version = _version(connection, path, len(migrations))
        if not read_only or not version:
            _use_wal(connection, page_size)
        if version < len(migrations):
            _migrate(connection, path, migrations)
        connection.execute(f"PRAGMA query_only = {int(read_only)}")
    return connection


def _open_unwritable(path: Path, migrations: Sequence[str]) -> sqlite3.Connection:
    """A file of an earlier format is migrated in a temporary copy."""
    with reading(path):
        with _closed_on_error(connect_read_only(path, _BUSY_SECONDS), path) as connection:
            if _version(connection, path, len(migrations)) == len(migrations):
                return connection
        with (
            closing(connection),
            _closed_on_error(sqlite3.connect("", check_same_thread=False), path) as copy,
        ):
            connection.backup(copy)
            _migrate(copy, path, migrations)
            copy.execute("PRAGMA query_only = 1")
            return copy


@contextmanager
def _closed_on_error(connection: sqlite3.Connection, path: Path) -> Iterator[sqlite3.Connection]:
    try:
        yield connection
    except BaseException as error:
        connection.close()
        if is_damage(error):
            raise damaged(path, error) from error
        raise


def _require_sqlite() -> None:
    if sqlite3.sqlite_version_info < LEAST_SQLITE or not _has_json():
        least = ".".join(map(str, LEAST_SQLITE))
        cause = f"Ripper needs SQLite {least} or later with its JSON functions"
        lacking = "" if sqlite3.sqlite_version_info < LEAST_SQLITE else " without them"
        cure = "Use a Python that brings its own SQLite, such as uv's or conda-forge's."
        raise InputError(Fault(f"{cause}, and this Python has {sqlite3.sqlite_version}{lacking}.", cure))


@cache
def _has_json() -> bool:
    """Before SQLite 3.38 a build may lack the JSON functions."""
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(":memory:")) as connection:
        return bool(connection.execute("SELECT json_valid('1')").fetchone()[0])
    return False


def insert_many(
    connection: sqlite3.Connection, into: str, row: str, rows: Sequence[Sequence[object]], tail: str = ""
) -> None:
    """Run `into VALUES row tail` for each of `rows`, in order.

    It is `executemany` at half the cost, since one statement takes many rows.
    """
    whole = len(rows) - len(rows) % _ROWS_A_STATEMENT
    if whole:
        statement = f"{into} VALUES {','.join([row] * _ROWS_A_STATEMENT)} {tail}"
        for start in range(0, whole, _ROWS_A_STATEMENT):
            connection.execute(statement, [*chain.from_iterable(rows[start : start + _ROWS_A_STATEMENT])])
    if rest := rows[whole:]:  # even none would begin a transaction
        connection.executemany(f"{into} VALUES {row} {tail}", rest)


def _use_wal(connection: sqlite3.Connection, page_size: int) -> None:
    connection.execute(f"PRAGMA page_size = {page_size}")
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # If two connections change the mode at once, SQLite fails one of them without waiting.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
    connection.execute("PRAGMA synchronous = NORMAL")
    # Automatic checkpoints block the writer, so they are kept rare. A run calls `wal.checkpoint` instead.
    connection.execute(f"PRAGMA wal_autocheckpoint = {WAL_BYTES // _page_size(connection)}")


def _migrate(connection: sqlite3.Connection, path: Path, migrations: Sequence[str]) -> None:
    """Run the missing scripts in one transaction. Of several processes that try, the first does it."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for script in migrations[_version(connection, path, len(migrations)) :]:
            for statement in _statements(script):  # `executescript` would commit, and give up the lock
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(migrations)}")


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for part in f"{script}\n".split(";"):
        statement += f"{part};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""


def make_private(path: Path) -> None:
    """Let only its owner read a database, its side files and its folder, where the file system allows it."""
    with suppress(OSError):
        path.parent.chmod(path.parent.stat().st_mode & 0o700)
    for each in path.parent.glob(f"{path.name}*"):
        with suppress(OSError):
            each.chmod(each.stat().st_mode & 0o700)


def _page_size(connection: sqlite3.Connection) -> int:
    size: int = connection.execute("PRAGMA page_size").fetchone()[0]
    return size


def _version(connection: sqlite3.Connection, path: Path, newest: int) -> int:
    """The file's format version. Raises InputError if it is damaged, or newer than `newest`."""
    try:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError as error:
        raise damaged(path, error) from error
    if version > newest:
        cause = f"was written by a newer Ripper (format {version}; this one reads up to {newest})."
        raise InputError(Fault(cause, "Upgrade Ripper, or use another folder.", file=str(path)))
    return version


def damaged(path: Path, cause: object) -> InputError:
    """The error for a database that cannot be read."""
    cure = "Move it away to start afresh, or restore it from a backup."
    return InputError(Fault(f"is damaged ({cause}).", cure, file=str(path)))


def is_damage(error: BaseException) -> bool:
    """Whether SQLite says that a file is corrupt, or that it lacks a table or column of its version."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    is_incomplete = code == sqlite3.SQLITE_ERROR and str(error).startswith(
        ("no such table", "no such column")
    )
    return is_incomplete or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def cause_and_cure(error: OSError | sqlite3.Error) -> tuple[str, str]:
    """What kept a file from being written, and what to do about it. Neither has a full stop."""
    if isinstance(error, OSError):
        return error.strerror or str(error), cure_for_write(error)
    code = getattr(error, "sqlite_errorcode", 0)
    unknown = f"Report this as a fault of Ripper's on SQLite {sqlite3.sqlite_version}"
    return str(error), _CURES.get(code) or _CURES.get(code & 0xFF, unknown)


def cannot_write(path: Path, error: OSError | sqlite3.Error) -> RunError:
    """The error that ends a run when `path` cannot be written."""
    if is_damage(error):
        return RunError(str(damaged(path, error)))
    cause, cure = cause_and_cure(error)
    return RunError(f"{path}: cannot write: {cause}.\n  {cure}, then run again to resume.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a disk fault inside the block into an InputError that says why `path` cannot be read."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause, cure = cause_and_cure(error)
        if isinstance(error, PermissionError):
            cure = "Run this as its owner, or have it and its folder made readable"
        raise InputError(Fault(f"cannot read: {cause}.", f"{cure}.", file=str(path))) from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a disk fault inside the block into `cannot_write`."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise cannot_write(path, error) from error
