"""Real mouse and keyboard input: clicking, typing and hovering."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from playwright.async_api import ElementHandle, Error, Locator
from playwright.async_api import TimeoutError as NotInTime

from ripper.browser.finder import Finder
from ripper.browser.javascript import source
from ripper.browser.script import ScriptError
from ripper.browser.tab import Tab, failure_of

ELEMENT_SECONDS = 10.0  # how long a primitive waits for its element, where waiting is not its purpose
KEYS_PRESSED = 100  # of a longer text, what comes before its last keys is pasted
CARD_LEAVES_SECONDS = 1.0

_PICKED = ("date", "time", "datetime-local", "month", "week", "color", "range")
_OBSTACLE = re.compile(r"- (.*intercepts pointer events|element is (?:not \w+|outside of the viewport))")


class Gestures:
    def __init__(self, tab: Tab, finder: Finder) -> None:
        self._tab = tab
        self._finder = finder

    async def click(self, target: Locator | ElementHandle, seconds: float) -> None:
        async with self._tab.hands:
            await self._act(lambda ms: target.click(timeout=ms), seconds)

    async def type(self, target: Locator, text: str, seconds: float) -> None:
        """Replace what the field holds. A line break is the Enter key."""
        async with self._tab.hands:
            kind = await target.evaluate("field => field.type")
            if kind in ("select-one", "select-multiple"):
                await self._act(lambda ms: target.select_option(text, timeout=ms), seconds)
                return
            line = text.removesuffix("\n")
            pasted = line if kind in _PICKED else line[:-KEYS_PRESSED]
            await self._act(lambda ms: target.fill(pasted, timeout=ms), seconds)
            await self._tab.page.keyboard.type(line[len(pasted) :])
            if line != text:
                await self._act(lambda ms: target.press("Enter", timeout=ms), seconds)

    async def hover(self, anchor: Locator | ElementHandle, popover: str | None, seconds: float) -> str | None:
        """The HTML of what hovering brings up, or None if nothing comes within `seconds`."""
        tab, finder = self._tab, self._finder
        async with tab.hands:
            watch = await anchor.evaluate_handle(source("popover"), popover)
            await tab.page.mouse.move(-1, -1)
            if last := tab.last_card:
                await finder.until(
                    lambda: watch.evaluate("(w, last) => w.clear(last)", last), CARD_LEAVES_SECONDS
                )
            await self._act(lambda ms: anchor.scroll_into_view_if_needed(timeout=ms), ELEMENT_SECONDS)
            await watch.evaluate("watch => watch.start()")
            await self._act(lambda ms: anchor.hover(timeout=ms), ELEMENT_SECONDS)
            card: str | None = await finder.until(lambda: watch.evaluate("watch => watch.card()"), seconds)
            # A card often opens as "Loading" and is filled in afterwards.
            with anyio.move_on_after(finder.time_left(seconds) if card else 0):
                while await tab.is_busy():
                    pass
            card = tab.last_card = await watch.evaluate("watch => watch.card()") or card
            with suppress(Error):
                await watch.evaluate("watch => watch.stop()")
                await watch.dispose()
            return card

    async def _act(self, act: Callable[[float], Awaitable[object]], seconds: float) -> None:
        """Act once the element can take it, and see through any navigation that this starts."""
        tab, before = self._tab, self._tab.gate.document
        try:
            await act(max(self._finder.time_left(seconds), 0.5) * 1000)
        except NotInTime as error:
            if not tab.gate.navigating and tab.gate.document is before:
                obstacles = _OBSTACLE.findall(error.message) or ["the element did not respond in time"]
                raise ScriptError(obstacles[-1]) from None
        await tab.ready()
        reply = tab.gate.document
        # A click on a download is no failure of the page, which stays.
        if reply and reply is not before and reply.failure not in (None, "not-text"):
            raise failure_of(reply.url, reply)
