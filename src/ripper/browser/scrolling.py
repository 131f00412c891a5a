"""The work of `scroll`: brings all of a page into view, a screen at a time, so that it loads all that it has.

The window is scrolled first, and then each large box that scrolls by itself. `js/scroll.js` moves them, and
`js/rows.js` keeps the rows that a virtual list drops on the way.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import anyio

from ripper.browser.javascript import source
from ripper.browser.tab import SETTLE_SECONDS, Tab

MAX_BOXES = 3
IDLE_TRIES = 2  # scrolling ends when this many tries in a row have not moved the page
TIMEOUTS_TO_END = 4  # a page may go on growing for this many times `timeoutMs`
RESTLESS_SECONDS = 0.3  # the wait at each screen, in a page that has shown that it never comes to rest


class ScrollError(Exception):
    """The page's end was not reached, so some of its content would be missing."""


@dataclass(frozen=True)
class _Move:
    """Where a box was and now is, and how far down it could go before it moved, in pixels."""

    before: float
    after: float
    bottom: float


class Scroller:
    def __init__(self, tab: Tab, seconds: float) -> None:
        """`seconds` is the setting `timeoutMs`."""
        self._tab = tab
        self._seconds = seconds
        self._wait_at_screen = SETTLE_SECONDS
        self._script = f"(index) => ({source('scroll')})(({source('rows')})({source('copy')}), index)"

    async def scroll(self, times: int | Literal[True]) -> None:
        """Go to the bottom that many times, or with True until the page stops growing. Raises ScrollError."""
        left, deadline = math.inf if times is True else times, math.inf
        for box in range(1 + MAX_BOXES):
            idle = 0
            while left and idle < IDLE_TRIES:
                moved = await self._to_bottom(box)
                if moved is None:
                    return
                idle, left = (0, left - 1) if moved else (idle + 1, left)
                if moved and times is True:
                    allowed = TIMEOUTS_TO_END * self._seconds
                    deadline = min(deadline, anyio.current_time() + allowed)
                    if anyio.current_time() > deadline:
                        raise ScrollError(
                            f"the page was still growing after {allowed:g} s of scrolling. If it has no end,"
                            ' give "scroll" a number. If it has, raise timeoutMs'
                        )

    async def _to_bottom(self, box: int) -> bool | None:
        """Go to where the box now ends. Returns whether it moved, or None if there is no such box."""
        move = first = await self._one_screen(box)
        if first is None:
            return None
        reached = first.before
        while move and reached < move.after < first.bottom - 1:
            reached = move.after
            if not await self._tab.settle(self._wait_at_screen):
                self._wait_at_screen = RESTLESS_SECONDS
            move = await self._one_screen(box)
        with self._tab.limit(2 * self._seconds):
            await self._tab.wait_for_data(self._seconds)
        return first.after > first.before

    async def _one_screen(self, box: int) -> _Move | None:
        tab = self._tab
        with tab.limit(self._seconds):
            moved = await tab.when_ready(lambda: tab.page.evaluate(self._script, box))
            return _Move(**moved) if moved else None
        raise ScrollError(
            f"the page did not answer within {self._seconds:g} s (timeoutMs) while it was scrolled"
        )
