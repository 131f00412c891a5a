"""Finds a selector's elements in a tab and its same-origin frames, and waits for them."""

from __future__ import annotations

import math
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio
from playwright.async_api import Frame, Locator

from ripper.browser.javascript import source
from ripper.browser.tab import POLL_SECONDS, Tab
from ripper.http.urls import absolute, origin_of

T = TypeVar("T")

_TOKEN = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(::)""", re.DOTALL)


def split_frames(selector: str) -> list[str]:
    """`iframe#a::.row` is the frame `iframe#a`, then `.row`. A `::` inside quotes is text."""
    cuts = [match.start() for match in _TOKEN.finditer(selector) if match[1]]
    return [selector[start + 2 : end].strip() for start, end in zip([-2, *cuts], [*cuts, None], strict=True)]


class Finder:
    def __init__(self, tab: Tab, margin: float = 0) -> None:
        """Waits end `margin` seconds before the caller's time limit, so that it can say what was missing."""
        self._tab = tab
        self._margin = margin

    def time_left(self, seconds: float = math.inf) -> float:
        return min(seconds, anyio.current_effective_deadline() - self._margin - anyio.current_time())

    async def until(self, look: Callable[[], Awaitable[T]], seconds: float = math.inf) -> T:
        """The first true value of `look()`, or its last one when the time is up."""
        started = anyio.current_time()
        while True:
            found = await self._tab.when_ready(look)
            if found or self.time_left(started + seconds - anyio.current_time()) <= 0:
                return found
            await anyio.sleep(POLL_SECONDS)

    async def locators(self, selector: str) -> list[Locator]:
        """One for each frame to search, the tab's own first."""
        *outer, css = split_frames(selector)
        frames = _with_own_frames(self._tab.page.main_frame)
        for part in outer:
            handles = [
                each for frame in frames for each in await frame.locator(f"css={part}").element_handles()
            ]
            named = [await handle.content_frame() for handle in handles]
            for handle in handles:
                await handle.dispose()
            frames = list(dict.fromkeys(each for frame in named if frame for each in _with_own_frames(frame)))
        return [frame.locator(f"css={css}") for frame in frames]

    async def each(self, selector: str) -> list[Locator]:
        return [one for locator in await self.locators(selector) for one in await locator.all()]

    async def first(self, selector: str, *, visible: bool = False) -> Locator | None:
        for locator in await self.locators(selector):
            wanted = locator.filter(visible=True) if visible else locator
            if await wanted.count():
                return wanted.first
        return None

    async def of_all(self, selector: str, *operation: Any) -> list[Any]:
        """What an operation of dom.js gives for each match."""
        return [value for each in await self.locators(selector) for value in await apply(each, *operation)]

    async def of_first(self, selector: str, *operation: Any) -> list[Any]:
        """The same for the first match alone, so a list of one or none."""
        for locator in await self.locators(selector):
            if values := await apply(locator.first, *operation):
                return values
        return []


async def apply(locator: Locator, *operation: Any) -> list[Any]:
    values: list[Any] = await locator.evaluate_all(source("dom"), list(operation))
    return values


def _with_own_frames(top: Frame) -> list[Frame]:
    frames, origin = [top], _origin(top)
    for frame in frames:
        # A frame with no URL yet (a lazy one) has no document to ask, and would never answer.
        inner = (each for each in frame.child_frames if each.url and not each.is_detached())
        frames += [each for each in inner if each.url.startswith("about:") or _origin(each) == origin]
    return frames


def _origin(frame: Frame) -> str | None:
    url = absolute(frame.url.removeprefix("blob:"))
    return url and origin_of(url)
