"""A crawl's collected URLs, handed over while it runs."""

from __future__ import annotations

import asyncio
import math
from collections import Counter, deque
from collections.abc import Callable

from ripper.errors import NodeError
from ripper.http.urls import host_of

# The crawl of a host pauses while this many of its URLs wait to be taken, and all of it at the second figure.
BACKLOG = 32
WHOLE_BACKLOG = 1024


class UrlStream:
    """Hosts take turns. After `set_lane`, a host has no more URLs out than that, until `release`."""

    finite = True  # it always ends by itself, however long a host makes it wait

    def __init__(self, expected: Callable[[], int], on_room: Callable[[], None]) -> None:
        self.known_length = expected
        self._on_room = on_room
        self._waiting: dict[str, deque[str]] = {}  # by host
        self._count = 0
        self._out: Counter[str] = Counter()
        self._lane = math.inf
        self._changed = asyncio.Event()
        self._ended = False
        self._error: BaseException | None = None

    def has_room(self, url: str) -> bool:
        return self._count < WHOLE_BACKLOG and len(self._waiting.get(host_of(url), ())) < BACKLOG

    def put(self, url: str) -> None:
        self._waiting.setdefault(host_of(url), deque()).append(url)
        self._count += 1
        self._changed.set()

    def end(self, error: BaseException | None = None) -> None:
        self._ended, self._error = True, error
        self._changed.set()

    def set_lane(self, width: int) -> None:
        self._lane = width
        self._out.clear()

    def release(self, url: str) -> None:
        self._out[host_of(url)] -= 1
        if self._waiting:
            self._changed.set()

    def __aiter__(self) -> UrlStream:
        return self

    async def __anext__(self) -> str:
        while True:
            for host in self._waiting:
                if self._out[host] < self._lane:
                    return self._take(host)
            if self._ended and not self._waiting:
                raise NodeError(f"the crawl stopped: {self._error}") if self._error else StopAsyncIteration
            self._changed.clear()
            await self._changed.wait()

    def _take(self, host: str) -> str:
        urls = self._waiting.pop(host)
        if len(urls) == BACKLOG or self._count == WHOLE_BACKLOG:
            self._on_room()
        if len(urls) > 1:
            self._waiting[host] = urls
        self._count -= 1
        self._out[host] += 1
        return urls.popleft()
