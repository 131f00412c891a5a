"""Reading ahead in a list, so that items which all wait for one thing cannot fill a scatter's window."""

from __future__ import annotations

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any

import anyio.lowlevel

MOST_SET_ASIDE = 100_000  # a value that is set aside costs a fiftieth of an item in flight
READS_BETWEEN_PAUSES = 100

Placed = tuple[int, Any]  # a value and its place in the source
LaneOf = Callable[[Any], str | None]


class Lanes:
    """Gives values in order, but no more than `width` of one lane until `release` makes room."""

    def __init__(self, values: Iterator[Placed], lane_of: LaneOf, width: int) -> None:
        self._values = values
        self._lane_of = lane_of
        self._width = width
        self._out: Counter[str | None] = Counter()
        self._aside: dict[str | None, deque[Placed]] = {}
        self._set_aside = 0
        self._ready: deque[Placed] = deque()
        self._released = asyncio.Event()

    async def take(self) -> Placed | None:
        while not self._ready:
            placed = next(self._values, None) if self._set_aside < MOST_SET_ASIDE else None
            if placed is None:
                if not self._set_aside:
                    return None
                self._released.clear()
                await self._released.wait()
                continue
            lane = self._lane_of(placed[1])
            if lane is None or self._out[lane] < self._width:
                self._out[lane] += 1
                return placed
            self._aside.setdefault(lane, deque()).append(placed)
            self._set_aside += 1
            if not placed[0] % READS_BETWEEN_PAUSES:
                await anyio.lowlevel.checkpoint()
        return self._ready.popleft()

    def release(self, value: Any) -> None:
        lane = self._lane_of(value)
        if waiting := self._aside.get(lane):
            self._ready.append(waiting.popleft())
            self._set_aside -= 1
            self._released.set()
        elif self._out[lane] > 1:
            self._out[lane] -= 1
        else:
            del self._out[lane]
            self._aside.pop(lane, None)
