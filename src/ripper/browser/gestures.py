"""Clicks, types and hovers with real mouse and keyboard events, for the primitives of step graphs.

Each gesture waits until its element can take it, and then for any navigation that it starts.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
from playwright.async_api import ElementHandle, Error, Locator
from playwright.async_api import TimeoutError as PlaywrightTimeout

from ripper.browser.finder import Finder
from ripper.browser.javascript import source
from ripper.browser.script import ScriptError
from ripper.browser.tab import POLL_SECONDS, Tab, failure_of

ELEMENT_SECONDS = 10.0  # how long a primitive waits for its element, where waiting is not its purpose
KEYS_PRESSED = 100  # only this many last characters are typed; the text before them is pasted
POPOVER_CLOSE_SECONDS = 1.0
LEAVE_SECONDS = 3.0  # from an event that makes a page leave to its request for the next

_PICKER_TYPES = ("date", "time", "datetime-local", "month", "week", "color", "range")  # set, not typed
_OBSTACLE = re.compile(r"- (.*intercepts pointer events|element is (?:not \w+|outside of the viewport))")


class Gestures:
    def __init__(self, tab: Tab, finder: Finder) -> None:
        self._tab = tab
        self._finder = finder

    async def click(self, target: Locator | ElementHandle, seconds: float) -> None:
        async with self._tab.input_lock:
            await self._act(lambda ms: target.click(timeout=ms), seconds)

    async def type(self, target: Locator, text: str, seconds: float) -> None:
        """Replace what the field holds. A line break is the Enter key."""
        async with self._tab.input_lock:
            kind = await target.evaluate("field => field.type")
            if kind in ("select-one", "select-multiple"):
                await self._act(lambda ms: target.select_option(text, timeout=ms), seconds)
                return
            if kind == "password":
                self._tab.note_password(text)
            line = text.removesuffix("\n")
            pasted = line if kind in _PICKER_TYPES else line[:-KEYS_PRESSED]
            await self._act(lambda ms: target.fill(pasted, timeout=ms), seconds)
            await self._tab.page.keyboard.type(line[len(pasted) :])
            if line != text:
                await self._act(lambda ms: target.press("Enter", timeout=ms), seconds)

    async def dispatch(self, targets: Locator, *operation: Any) -> list[Any]:
        """Run a finder operation that sends events from JavaScript, which a hidden element takes too.

        Returns its result for each target, or nothing if the page left before it could answer.
        """
        tab, values = self._tab, []
        script = f"(...given) => ({source('dispatch')})({source(self._finder.operations)})(...given)"

        async def send(_: float) -> None:
            before = tab.interceptor.document
            try:
                outcome = await targets.evaluate_all(script, list(operation))
            except Error as error:
                if "context was destroyed" not in error.message:
                    raise
                return
            values.extend(outcome["values"])
            with anyio.move_on_after(LEAVE_SECONDS if outcome["isLeaving"] else 0):
                while not tab.interceptor.navigating and tab.interceptor.document is before:
                    await anyio.sleep(POLL_SECONDS)

        async with tab.input_lock:
            await self._act(send, ELEMENT_SECONDS)
        return values

    async def move_away(self) -> None:
        """Take the mouse off the page, so that a popover closes."""
        async with self._tab.input_lock:
            await self._tab.page.mouse.move(-1, -1)

    async def hover(self, anchor: Locator | ElementHandle, popover: str | None, seconds: float) -> str | None:
        """The HTML of what hovering brings up, or None if nothing comes within `seconds`.

        `popover` is a selector for it. Without one, the newly visible element with the most text is taken.
        """
        tab, finder = self._tab, self._finder
        async with tab.input_lock:
            watch = await anchor.evaluate_handle(source("popover"), popover)
            await tab.page.mouse.move(-1, -1)  # off the previous anchor, so that its popover closes
            if last := tab.last_popover:
                await finder.until(
                    lambda: watch.evaluate("(watch, last) => watch.isGone(last)", last), POPOVER_CLOSE_SECONDS
                )
            await self._act(lambda ms: anchor.scroll_into_view_if_needed(timeout=ms), ELEMENT_SECONDS)
            await watch.evaluate("watch => watch.start()")
            await self._act(lambda ms: anchor.hover(timeout=ms), ELEMENT_SECONDS)
            html: str | None = await finder.until(lambda: watch.evaluate("watch => watch.html()"), seconds)
            # A popover often opens as "Loading" and is filled in afterwards.
            with anyio.move_on_after(finder.time_left(seconds) if html else 0):
                while await tab.is_busy():
                    pass
            html = tab.last_popover = await watch.evaluate("watch => watch.html()") or html
            with suppress(Error):
                await watch.evaluate("watch => watch.stop()")
                await watch.dispose()
            return html

    async def _act(self, act: Callable[[float], Awaitable[object]], seconds: float) -> None:
        """Call `act` with a timeout in milliseconds, and wait for any navigation that it starts.

        Raises ScriptError if the element cannot take the action, and FetchError if the navigation fails.
        """
        tab, before = self._tab, self._tab.interceptor.document
        try:
            await act(max(self._finder.time_left(seconds), 0.5) * 1000)
        except PlaywrightTimeout as error:
            # Playwright also times out when the action worked and its navigation is waiting for a slot.
            if not tab.interceptor.navigating and tab.interceptor.document is before:
                obstacles = _OBSTACLE.findall(error.message) or ["the element did not respond in time"]
                raise ScriptError(obstacles[-1]) from None
        await tab.ready()
        response = tab.interceptor.document
        # A click on a download is not a failure: the tab stays on its page.
        if response and response is not before and response.failure not in (None, "not-text"):
            tab.told_of = response
            raise failure_of(response.url, response)
