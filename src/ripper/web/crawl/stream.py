"""A crawl's collected URLs, handed over while it runs."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable

from ripper.errors import NodeError

BACKLOG = 64  # the crawl pauses while this many URLs wait to be taken


class UrlStream:
    finite = True  # it always ends by itself, however long a host makes it wait

    def __init__(self, expected: Callable[[], int], on_room: Callable[[], None]) -> None:
        self.known_length = expected
        self._on_room = on_room
        self._urls: deque[str] = deque()
        self._changed = asyncio.Event()
        self._ended = False
        self._error: BaseException | None = None

    def has_room(self) -> bool:
        return len(self._urls) < BACKLOG

    def put(self, url: str) -> None:
        self._urls.append(url)
        self._changed.set()

    def end(self, error: BaseException | None = None) -> None:
        self._ended, self._error = True, error
        self._changed.set()

    def __aiter__(self) -> UrlStream:
        return self

    async def __anext__(self) -> str:
        while not self._urls:
            if self._error:
                raise NodeError(f"the crawl stopped: {self._error}")
            if self._ended:
                raise StopAsyncIteration
            self._changed.clear()
            await self._changed.wait()
        if len(self._urls) == BACKLOG:
            self._on_room()
        return self._urls.popleft()
