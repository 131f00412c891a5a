"""Replies kept from one run to the next. Runs may share a cache at the same time."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

from ripper.http.replies import Reply
from ripper.settings.secrets import Secrets
from ripper.store.database import open_database, writing
from ripper.store.replytable import SCHEMA, ReplyTable, keep_private


class Cache:
    def __init__(self, folder: Path, secrets: Secrets, *, read_only: bool = False) -> None:
        self._path = path = folder / "cache.sqlite"
        with writing(path):
            if not read_only:
                keep_private(path)
            # A reader must not make the file, and has an empty cache without it.
            self._connection = open_database(
                path if path.exists() else Path(":memory:"), (SCHEMA,), read_only=read_only
            )
        self._replies = ReplyTable(self._connection, path, secrets)

    def get(self, url: str, variant: str) -> Reply | None:
        reply = self._replies.get(url, variant)
        return reply and replace(reply, source="cache")

    def put(self, url: str, variant: str, reply: Reply) -> None:
        self._replies.put(url, variant, reply, time.time())
        with writing(self._path):
            self._connection.commit()  # at once, since an open transaction would lock other runs out

    def close(self) -> None:
        self._connection.close()
