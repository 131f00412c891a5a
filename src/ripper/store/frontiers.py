"""What a crawl keeps in the journal, so that its memory does not grow and a resume goes on where it stopped.

A `FrontierStore` holds one crawl's queues, its `Notes` and its `Progress`. `crawl/` gives them their meaning.
Changes gather in memory, and `journal.RunJournal` writes them in bulk before each of its commits. It commits
only while the crawl awaits something, so whatever the crawl changes in one `with store:` block, which must
not await, lasts wholly or not at all. Secrets are taken out of what is stored, and put back when it is read.
"""

from __future__ import annotations

import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import filterfalse
from typing import Any, Generic, TypeVar

import orjson

from ripper.errors import RunError
from ripper.settings.secrets import Secrets
from ripper.store.database import cause_and_cure, insert_many
from ripper.store.effects import SeenLink
from ripper.store.schema import FRONTIER_TABLES

MOST_CACHED = 50_000  # notes of one crawl
MOST_UNWRITTEN = 10_000  # changes of one kind
READ_AT_ONCE = 256
_EARLIER = b""  # the key of the store that stands for no crawl, but for what the run had seen before

Entry = Sequence[Any]  # a plain tuple or a list of JSON values
V = TypeVar("V", bound=str | float)


class Topic(IntEnum):
    """What a note is about. The numbers are stored."""

    STATUS = 0
    SPELLING = 1
    MARK = 2
    ANCHOR = 3
    REPEATS = 4
    AWAITED = 5
    ECHO = 6
    SERIES_STEP = 7
    SERIES_CONTENT = 8
    VISITS = 9
    SITEMAP = 10
    LASTMOD = 11
    TAKEN = 12
    TRAP = 13


@dataclass(slots=True)
class Progress:
    """A crawl's counts and flags."""

    last_place: int = 0  # of any entry in its queues
    waiting: int = 0  # links that are queued or loading
    targets_ahead: int = 0  # those of them that are targets, and the targets that are held back
    starts_waiting: int = 0  # those of them that are start URLs
    collected: int = 0
    sitemaps: int = 0  # found, whether read or not
    has_reached_a_start: bool = False
    knows_scope: bool = False  # every start URL has answered, and the links that waited for that are queued
    too_deep: bool = False  # whether maxDepth has kept a link out


class Notes(Generic[V]):
    """A mapping from texts, with a cache in front. While the cache holds all of it, no query is made."""

    def __init__(self, store: FrontierStore, topic: Topic) -> None:
        self._store, self._place = store, (store.id, int(topic))
        self._cache: dict[str, V] = {}
        self._unwritten: dict[str, V] = {}
        self._absent: set[str] = set()  # as `read_ahead` last found, unless they are in the cache by now
        query = "SELECT 1 FROM crawl_notes WHERE crawl = ? AND topic = ?"
        self._is_all_cached = store.is_new or not store._db.execute(query, self._place).fetchone()

    def __bool__(self) -> bool:
        return bool(self._cache) or not self._is_all_cached

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def get(self, key: str) -> V | None:
        value = self._cache.get(key)
        if value is None and not self._is_all_cached and key not in self._absent:
            self._read([key])
            return self._cache.get(key)
        return value

    def __setitem__(self, key: str, value: V) -> None:
        self._cache[key] = self._unwritten[key] = value
        if len(self._unwritten) > MOST_UNWRITTEN:
            self._store.save()

    def setdefault(self, key: str, value: V) -> V:
        if (known := self.get(key)) is not None:
            return known
        self[key] = value
        return value

    def uncached(self, keys: Iterable[str]) -> list[str]:
        """A quick way to leave out most of the keys that have a note."""
        return list(filterfalse(self._cache.__contains__, keys))

    def read_ahead(self, keys: Iterable[str]) -> None:
        """Look up many keys at once, so that `get` need not make a query for each."""
        if self._is_all_cached:
            return
        wanted = self.uncached(keys)
        for start in range(0, len(wanted), READ_AT_ONCE):
            self._read(wanted[start : start + READ_AT_ONCE])
        self._absent = set(wanted)

    def _read(self, keys: list[str]) -> None:
        secrets = self._store._secrets
        stored = [secrets.redact(key) for key in keys] if secrets else keys
        query = "SELECT key, value FROM crawl_notes WHERE crawl = ? AND topic = ? AND key IN "
        rows = self._store._db.execute(f"{query}({'?,' * (len(keys) - 1)}?)", (*self._place, *stored))
        for key, value in rows:
            self._cache[secrets.restore(key)] = secrets.restore_json(value)

    def _write(self) -> None:
        if not self._unwritten:
            return
        rows = list(self._unwritten.items())
        if secrets := self._store._secrets:
            rows = [(secrets.redact(key), secrets.redact_json(value)) for key, value in rows]
        crawl, topic = self._place
        insert_many(
            self._store._db, "INSERT OR REPLACE INTO crawl_notes", f"({crawl:d}, {topic:d}, ?, ?)", rows
        )
        self._unwritten = {}

    def _forget_cached(self) -> None:
        self._cache, self._absent, self._is_all_cached = {}, set(), False


class FrontierStore:
    """One crawl's rows. A queue has a name, and its entries are in the order of their places."""

    def __init__(self, owner: Frontiers, number: int, progress: str | None) -> None:
        self.id = number
        self.is_new = progress is None
        self.progress = Progress(**orjson.loads(progress or "{}"))
        self._owner, self._db, self._secrets = owner, owner._db, owner._secrets
        self._notes: dict[Topic, Notes[Any]] = {}
        self._added: dict[tuple[str, int], Entry] = {}
        self._removed: list[tuple[str, int]] = []
        self._sightings: list[SeenLink] = []
        self.see = self._sightings.append  # reports a link, for `ripper show` and summary.json

    def __enter__(self) -> None:
        self._owner._changed.add(self)

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is not None:
            self._owner._is_torn = True

    def notes(self, topic: Topic) -> Notes[Any]:
        if topic not in self._notes:
            self._notes[topic] = Notes(self, topic)
        return self._notes[topic]

    def take_sightings(self) -> list[SeenLink]:
        """The links that were given to `see`, and that the journal has not taken yet."""
        taken = self._sightings.copy()
        self._sightings.clear()
        return taken

    def append(self, queue: str, entry: Entry) -> int:
        """Add an entry after all the others, and return its place."""
        place = self.progress.last_place = self.progress.last_place + 1
        self.put(queue, place, entry)
        return place

    def put(self, queue: str, place: int, entry: Entry) -> None:
        self._added[queue, place] = entry
        if len(self._added) > MOST_UNWRITTEN:
            self.save()

    def remove(self, queue: str, place: int) -> None:
        if self._added.pop((queue, place), None) is None:
            self._removed.append((queue, place))

    def read(self, queue: str, after: int, count: int) -> list[tuple[int, Entry]]:
        """The first `count` entries after the place `after`, each with its place."""
        self.save()
        query = """SELECT place, entry FROM crawl_queues
            WHERE crawl = ? AND queue = ? AND place > ? ORDER BY place LIMIT ?"""
        rows = self._db.execute(query, (self.id, self._secrets.redact(queue), after, count))
        if self._secrets:
            return [(place, self._secrets.restore_json(orjson.loads(entry))) for place, entry in rows]
        return [(place, orjson.loads(entry)) for place, entry in rows]

    def entries(self, queue: str, count: int = READ_AT_ONCE) -> Iterator[tuple[int, Entry]]:
        """All of a queue, read `count` at a time. It may be changed meanwhile."""
        after = -1
        while rows := self.read(queue, after, count):
            yield from rows
            after = rows[-1][0]

    def queue_after(self, name: str) -> str | None:
        """The name of the next queue that is not empty, in the order of their stored names."""
        self.save()
        query = "SELECT min(queue) FROM crawl_queues WHERE crawl = ? AND queue > ?"
        (found,) = self._db.execute(query, (self.id, self._secrets.redact(name))).fetchone()
        return None if found is None else self._secrets.restore(found)

    def save(self) -> None:
        """Write the changes so far into the open transaction."""
        self._owner._changed.add(self)
        self._owner._guarded(self._write_rows)

    def _write_rows(self) -> None:
        secrets, added, removed = self._secrets, self._added, self._removed
        self._added, self._removed = {}, []
        if secrets:
            removed = [(secrets.redact(queue), place) for queue, place in removed]
            added = {(secrets.redact(q), at): secrets.redact_json(list(e)) for (q, at), e in added.items()}
        if removed:
            query = f"DELETE FROM crawl_queues WHERE crawl = {self.id:d} AND queue = ? AND place = ?"
            self._db.executemany(query, removed)
        if added:
            rows = [(queue, place, orjson.dumps(entry).decode()) for (queue, place), entry in added.items()]
            insert_many(self._db, "INSERT INTO crawl_queues", f"({self.id:d}, ?, ?, ?)", rows)
        for notes in self._notes.values():
            notes._write()
        while sum(len(notes._cache) for notes in self._notes.values()) > MOST_CACHED:
            max(self._notes.values(), key=lambda notes: len(notes._cache))._forget_cached()

    def _write(self) -> None:
        self._write_rows()
        progress = orjson.dumps(self.progress).decode()
        self._db.execute("UPDATE crawls SET progress = ? WHERE id = ?", (progress, self.id))


class Frontiers:
    """The frontiers of a run's crawls, as a service of the run.

    A crawl that has a frontier goes on from it. One that has none begins at its start URLs, even if the run
    has been there before: it is replayed or retried, or was begun by a release that kept no frontier. Such a
    crawl needs to know what the run saw then, which `earlier` holds.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        run: int,
        secrets: Secrets,
        guarded: Callable[[Callable[[], None]], None],
    ) -> None:
        """`guarded` makes a write, and deals with its failure."""
        self._db, self._run, self._secrets, self._guarded = db, run, secrets, guarded
        self._changed: set[FrontierStore] = set()
        self._is_torn = False
        self._earlier: FrontierStore | None = None
        self._is_behind = not db.execute("SELECT 1 FROM crawls WHERE run = ?", (run,)).fetchone()
        self._has_caught_up = False

    def open(self, key: bytes, settings: bytes) -> FrontierStore:
        """The frontier of the crawl `key`. It is empty unless it was made with the same `settings`."""
        query = "SELECT id, settings, progress FROM crawls WHERE run = ? AND key = ?"
        row = self._db.execute(query, (self._run, key)).fetchone()
        if row and row[1] == settings:
            return FrontierStore(self, row[0], row[2])

        def begin() -> None:
            if row:
                _delete(self._db, row[0])
            self._db.execute("INSERT INTO crawls VALUES (NULL, ?, ?, ?, NULL)", (self._run, key, settings))

        self._guarded(begin)
        self._is_behind = self._is_behind or row is not None
        return self.open(key, settings)

    def earlier(self, fill: Callable[[FrontierStore], None]) -> FrontierStore:
        """The notes on what the run saw before its frontiers were begun. `fill` makes them, if need be."""
        if self._earlier is None:
            self._earlier = self.open(_EARLIER, b"")
        if self._is_behind and not self._has_caught_up:
            self._has_caught_up = True
            with self._earlier:
                fill(self._earlier)
        return self._earlier

    def write(self) -> list[SeenLink]:
        """Write all changes into the open transaction, and return the sightings that go with them."""
        if self._is_torn:
            raise RunError("a crawl was stopped in the middle of a page.\n  Run again to resume.")
        changed, self._changed = self._changed, set()
        for store in {*changed, *filter(None, [self._earlier])} if changed else ():
            store._write()
        return [link for store in changed for link in store.take_sightings()]


@dataclass(frozen=True)
class KeptFrontiers:
    """A service: the run's `Frontiers`. A worker and a dry run have none."""

    frontiers: Frontiers | None = None


def temporary_frontiers(secrets: Secrets) -> Frontiers:
    """Frontiers for a crawl that is not journalled, in a file that has no name and goes with them."""
    db = sqlite3.connect("", check_same_thread=False)
    db.executescript(f"PRAGMA journal_mode = OFF; {FRONTIER_TABLES}")

    def guarded(write: Callable[[], None]) -> None:
        try:
            write()
        except sqlite3.Error as error:
            cause, cure = cause_and_cure(error)
            where = "a crawl's frontier in the temporary folder"
            raise RunError(f"cannot keep {where}: {cause}.\n  {cure}, then run again.") from error

    frontiers = Frontiers(db, 0, secrets, guarded)
    weakref.finalize(frontiers, db.close)
    return frontiers


def delete_frontiers(db: sqlite3.Connection, run: int) -> None:
    """Make the run's crawls begin at their start URLs again."""
    for (crawl,) in db.execute("SELECT id FROM crawls WHERE run = ?", (run,)).fetchall():
        _delete(db, crawl)


def _delete(db: sqlite3.Connection, crawl: int) -> None:
    db.execute("DELETE FROM crawl_queues WHERE crawl = ?", (crawl,))
    db.execute("DELETE FROM crawl_notes WHERE crawl = ?", (crawl,))
    db.execute("DELETE FROM crawls WHERE id = ?", (crawl,))
