"""Opening the versioned SQLite files that Ripper keeps, and turning disk faults into clear errors.

The journal, the page stores, the cache and the server's job store all open their files here.
"""

from __future__ import annotations

import errno
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ripper.errors import Fault, InputError, RunError

_WAL_BYTES = 64 * 1024 * 1024


def open_database(path: Path, migrations: Sequence[str], *, read_only: bool = False) -> sqlite3.Connection:
    """Open `path` at format version `len(migrations)`, running the scripts that it has not had.

    The first script makes the tables. A file from a later release is refused before anything is written.
    Writes begin a transaction by themselves, and last once the caller commits.
    """
    if not read_only and path.exists() and not os.access(path, os.W_OK):
        # SQLite would leave side files of the same mode, and go on failing once this one is made writable.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
    try:
        version = _version(connection, path, len(migrations))
        if not read_only:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            # Automatic checkpoints block the writer, so they are kept rare. A run calls `checkpoint` instead.
            connection.execute(f"PRAGMA wal_autocheckpoint = {_WAL_BYTES // _page_size(connection)}")
        for number, script in enumerate(migrations[version:], start=version + 1):
            connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
        connection.execute(f"PRAGMA query_only = {int(read_only)}")
    except BaseException as error:
        connection.close()
        if is_damage(error):
            raise damaged(path, error) from error
        raise
    return connection


def make_private(path: Path) -> None:
    """Let only its owner read a database, its side files and its folder, where the file system allows it."""
    with suppress(OSError):
        path.parent.chmod(path.parent.stat().st_mode & 0o700)
    for each in path.parent.glob(f"{path.name}*"):
        with suppress(OSError):
            each.chmod(each.stat().st_mode & 0o700)


def checkpoint(path: Path) -> None:
    """Copy committed changes from the write-ahead log into the file, without blocking its writer.

    Any thread may call it. An error is ignored here, because the writer's own checkpoint will meet it too.
    """
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as other,
    ):
        other.execute("PRAGMA synchronous = NORMAL")
        other.execute("PRAGMA wal_checkpoint(PASSIVE)")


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


def cannot_write(path: Path, error: OSError | sqlite3.Error) -> RunError:
    """The error that ends a run when `path` cannot be written."""
    if is_damage(error):
        return RunError(str(damaged(path, error)))
    cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    cure = "Free some space or make the folder writable, then run again to resume."
    return RunError(f"{path}: cannot write: {cause}.\n  {cure}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a disk fault inside the block into `cannot_write`."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise cannot_write(path, error) from error
