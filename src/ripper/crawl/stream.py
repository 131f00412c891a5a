"""The URLs that `crawl:stream` has collected, on their way to a scatter while the crawl goes on."""

from __future__ import annotations

from collections.abc import Callable

from ripper.engine.lanes import LiveSource, Placed
from ripper.http.urls import host_of

BACKLOG = 32  # the crawl of a host pauses while this many of its URLs wait to be taken
WHOLE_BACKLOG = 1024  # the whole crawl pauses while this many wait


class UrlStream(LiveSource):
    """A source that limits its backlog: the crawl checks `has_room`, and is woken by `on_room`."""

    def __init__(self, expected: Callable[[], int], on_room: Callable[[], None]) -> None:
        super().__init__(host_of, expected)
        self._on_room = on_room

    def has_room(self, url: str) -> bool:
        return self.queued < WHOLE_BACKLOG and self.backlog(url) < BACKLOG

    async def take(self) -> Placed | None:
        placed = await super().take()
        if placed and (self.backlog(placed[1]) == BACKLOG - 1 or self.queued == WHOLE_BACKLOG - 1):
            self._on_room()
        return placed
