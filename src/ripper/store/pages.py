"""One run's pages, failures and cookies: what resume and replay read in place of the network."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path

from ripper.redaction import Secrets
from ripper.store.database import open_database, writing
from ripper.store.replies import Cookie, Reply
from ripper.store.replytable import SCHEMA, ReplyTable, keep_private

RETRIED = "retried"  # the mark of a run whose failures have been forgotten

_MIGRATIONS = (
    f"""{SCHEMA};
    CREATE TABLE cookies (
        name TEXT, value TEXT, domain TEXT, path TEXT, host_only INTEGER, secure INTEGER, http_only INTEGER,
        expires REAL, by_form INTEGER, set_at REAL, UNIQUE (domain, path, name)
    );
    CREATE TABLE marks (name TEXT PRIMARY KEY)""",
)


class PageStore:
    """Writes are read back at once, and last through a crash after the next `flush`.

    URLs are given in the spelling of `web.urls.identity`.
    """

    def __init__(self, path: Path, secrets: Secrets, *, read_only: bool = False) -> None:
        self.path = path
        self._secrets = secrets
        with writing(path):
            if not read_only:
                keep_private(path)
            self._connection = open_database(path, _MIGRATIONS, read_only=read_only)
        self._replies = ReplyTable(self._connection, path, secrets)

    def get(self, url: str, variant: str = "") -> Reply | None:
        return self._replies.get(url, variant)

    def find(self, url: str) -> Reply | None:
        """The latest reply for `url` however it was asked for, one with a body if there is any."""
        replies = self._replies.every(url)
        return next((reply for reply in replies if reply.body), replies[0] if replies else None)

    def put(self, url: str, variant: str, reply: Reply) -> None:
        self._replies.put(url, variant, reply, reply.fetched_at or time.time())

    def times(self) -> Iterator[tuple[float, bool]]:
        """When each page came, and whether it failed. Redirects, robots.txt and its refusals are no pages."""
        rows = self._connection.execute(
            "SELECT fetched_at, failure IS NOT NULL OR status >= 400 FROM replies "
            "WHERE (status OR failure IS NOT NULL) AND status NOT BETWEEN 300 AND 399 "
            "AND url NOT LIKE '%/robots.txt' AND failure IS NOT 'robots'"
        )
        return ((fetched_at, bool(failed)) for fetched_at, failed in rows)

    def forget_failures(self) -> None:
        """Drop failures and error statuses, so that they are requested again."""
        with writing(self.path):
            self._connection.execute("DELETE FROM replies WHERE failure IS NOT NULL OR status >= 400")
            self.mark(RETRIED)
            self._connection.commit()

    def cookies(self) -> list[tuple[Cookie, bool, float]]:
        """Each cookie, whether it came in reply to a form, and when."""
        found = []
        for row in self._connection.execute("SELECT * FROM cookies ORDER BY rowid"):
            name, value, domain, path, host_only, secure, http_only, expires, by_form, set_at = row
            flags = (bool(host_only), bool(secure), bool(http_only))
            cookie = Cookie(name, self._secrets.restore(value), domain, path, *flags, expires)
            found.append((cookie, bool(by_form), set_at))
        return found

    def put_cookie(self, cookie: Cookie, by_form: bool) -> None:
        name, value, *rest = astuple(cookie)
        row = (name, self._secrets.redact(value), *rest, by_form, time.time())
        with writing(self.path):
            self._connection.execute("INSERT OR REPLACE INTO cookies VALUES (?,?,?,?,?,?,?,?,?,?)", row)

    def drop_cookie(self, cookie: Cookie) -> None:
        key = (cookie.domain, cookie.path, cookie.name)
        with writing(self.path):
            self._connection.execute("DELETE FROM cookies WHERE domain = ? AND path = ? AND name = ?", key)

    def mark(self, name: str) -> None:
        """Remember that something has happened in this run."""
        with writing(self.path):
            self._connection.execute("INSERT OR IGNORE INTO marks VALUES (?)", (name,))

    def is_marked(self, name: str) -> bool:
        return self._connection.execute("SELECT 1 FROM marks WHERE name = ?", (name,)).fetchone() is not None

    def flush(self) -> None:
        with writing(self.path):
            self._connection.commit()

    def close(self) -> None:
        try:
            self.flush()
        finally:
            self._connection.close()
