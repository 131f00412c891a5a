"""One item while it runs: its key, its staged effects and its trace."""

from __future__ import annotations

from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import orjson

from ripper.engine.protocols import Commit, Outcome, Staged, TraceEntry
from ripper.values import encode

if TYPE_CHECKING:
    import httpx


def canonical(value: Any) -> bytes:
    """Bytes that are equal for equal values, in any process."""
    return encode(value, orjson.OPT_SORT_KEYS, lenient=True)


class Item:
    __slots__ = (
        "_occurrences",
        "_repeats",
        "_slots",
        "effects",
        "http_client",
        "key",
        "last_url",
        "locals",
        "outer",
        "output_from",
        "parent",
        "referrer",
        "trace",
        "value",
    )

    def __init__(self, key: bytes, parent: bytes | None, value: Any, referrer: str | None = None) -> None:
        self.key = key
        self.parent = parent
        self.value = value
        self.referrer = referrer
        self.outer = False
        self.last_url: str | None = None
        self.output_from: tuple[str, str] | None = None
        self.locals: dict[type, Any] = {}  # for `Context.local`
        self.http_client: httpx.AsyncClient | None = None
        self.effects: list[Staged] = []
        self.trace: list[TraceEntry] = []
        self._slots: dict[str, int] = {}
        self._occurrences: set[int] = set()
        self._repeats: dict[int, int] = {}

    def key_for(self, path: str, value: Any) -> bytes:
        return blake2b(b"\0".join((self.key, path.encode(), canonical(value))), digest_size=16).digest()

    def child_key(self, path: str, value: Any) -> bytes:
        """The key of the next item with `value` at `path`: never its position, so that sources may change."""
        key = self.key_for(path, value)
        # A million short integers fit where a million keys would not. A clash only renumbers an occurrence.
        short = int.from_bytes(key[:7])
        if short not in self._occurrences:
            self._occurrences.add(short)
            return key
        repeat = self._repeats[short] = self._repeats.get(short, 0) + 1
        return blake2b(b"%s%d" % (key, repeat), digest_size=16).digest()

    def next_slot(self, path: str) -> str:
        """An effect's key leaves out its content, so a record with a timestamp is still written once."""
        count = self._slots[path] = self._slots.get(path, 0) + 1
        return f"{path}#{count}"

    def take(self, outcome: Outcome | None = None, *, with_trace: bool = True) -> Commit:
        """What is ready to commit, which the item then forgets."""
        commit = Commit(
            self.key, self.parent, self.value, self.effects, self.trace if with_trace else (), outcome
        )
        self.effects = []
        if with_trace:
            self.trace = []
        return commit
