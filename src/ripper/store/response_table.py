"""The SQLite table of responses, which the page store and the cache each have.

Bodies are compressed. Secrets are redacted in URLs, headers and messages, and restored on reading. The table
is named `replies`, and that name is part of the stored format.
"""

from __future__ import annotations

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import orjson
import zstandard

from ripper.http.response import Response
from ripper.settings.secrets import Secrets
from ripper.store.database import cannot_write
from ripper.values import encode

SCHEMA = """
CREATE TABLE replies (
    url TEXT NOT NULL,
    variant TEXT NOT NULL,
    final_url TEXT,
    status INTEGER NOT NULL,
    failure TEXT,
    message TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    fetched_at REAL NOT NULL,
    headers BLOB NOT NULL,
    body BLOB,
    UNIQUE (url, variant)
)"""
_SELECT = (
    "SELECT final_url, status, failure, message, attempts, cached, fetched_at, headers, body FROM replies"
)
_ONE = f"{_SELECT} WHERE url = ? AND variant = ?"
_ALL_VARIANTS = f"{_SELECT} WHERE url = ? ORDER BY fetched_at DESC"


def keep_private(path: Path) -> None:
    """Create the file if it is new, readable by its owner alone, since responses carry session cookies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
        with closing(sqlite3.connect(path)) as connection:
            # Most responses then fit in one of SQLite's pages.
            connection.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")


def compress(bodies: list[bytes]) -> list[bytes]:
    """The bodies as they are stored. Any thread may call it."""
    compressor = zstandard.ZstdCompressor(level=-1)  # a third faster than 1, a fifth larger
    if not any(bodies):  # which the call below refuses
        return [compressor.compress(body) for body in bodies]
    # One call for them all, so that a thread gives up the GIL once and does not take it back for each body.
    frames = compressor.multi_compress_to_buffer(bodies)  # type: ignore[arg-type]
    return [frames[number].tobytes() for number in range(len(bodies))]


class ResponseTable:
    """Reads and writes the table. The owner of the connection commits."""

    def __init__(
        self, connection: sqlite3.Connection, path: Path, secrets: Secrets, *, across_runs: bool = False
    ) -> None:
        self._across_runs = across_runs
        self._connection = connection
        self._path = path
        self._secrets = secrets if secrets else None
        self._decompressor = zstandard.ZstdDecompressor()
        self._opened_at = time.time()

    def get(self, url: str, variant: str) -> Response | None:
        for key in self._keys(url, variant):
            if row := self._connection.execute(_ONE, key).fetchone():
                return self._response(url, row)
        return None

    def _keys(self, url: str, variant: str) -> list[tuple[str, str]]:
        if self._secrets is None:
            return [(url, variant)]
        return self._secrets.storage_keys(url, variant, across_runs=self._across_runs)

    def all_variants(self, url: str) -> list[Response]:
        """Return every response that is stored for `url`, the latest first."""
        keys = dict(self._keys(url, ""))
        return [
            self._response(url, row)
            for key in keys
            for row in self._connection.execute(_ALL_VARIANTS, (key,))
        ]

    def put(self, url: str, variant: str, response: Response, body: bytes, fetched_at: float) -> None:
        """`body` is the response's, from `compress`."""
        final_url, headers, message = response.url, response.headers, response.message
        if secrets := self._secrets:
            url, variant = self._keys(url, variant)[0]
            final_url, message = secrets.redact(final_url), secrets.redact(message)
            headers = tuple((name, secrets.redact(value)) for name, value in headers)
        row = (
            url,
            variant,
            None if final_url == url else final_url,
            response.status,
            response.failure,
            message.encode(errors="replace").decode(),
            response.attempts,
            response.source == "cache",
            fetched_at,
            encode(headers),
            None if response.body_omitted else body,
        )
        try:
            self._connection.execute("INSERT OR REPLACE INTO replies VALUES (?,?,?,?,?,?,?,?,?,?,?)", row)
        except sqlite3.Error as error:
            raise cannot_write(self._path, error) from error

    def _response(self, url: str, row: tuple[Any, ...]) -> Response:
        final_url, status, failure, message, attempts, cached, fetched_at, packed, body = row
        headers = tuple(map(tuple, orjson.loads(packed)))
        if secrets := self._secrets:
            final_url, message = final_url and secrets.restore(final_url), secrets.restore(message)
            headers = tuple((name, secrets.restore(value)) for name, value in headers)
        return Response(
            final_url or url,
            status,
            headers,
            b"" if body is None else self._decompressor.decompress(body),
            failure,
            message,
            attempts,
            "cache" if cached else "store" if fetched_at >= self._opened_at else "resumed",
            fetched_at,
            body_omitted=body is None,
        )
