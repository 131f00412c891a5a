"""The primitives as Scrapewright's scripts expect them, where that differs from `primitives`.

Scrapewright is a browser extension. It acts on the first match whether or not that is visible, sends events
from JavaScript rather than through the mouse and keyboard, and reads text and attributes as they are written.
What runs in the page is in `js/scrapewright.js`.
"""

from __future__ import annotations

import re
from typing import Any

import anyio
from playwright.async_api import ElementHandle, Locator

from ripper.browser.finder import Finder
from ripper.browser.script import ScriptError
from ripper.browser.tab import Tab
from ripper.schemacheck import shown
from ripper.stepgraph import arguments
from ripper.stepgraph.primitives import Primitives, check_text_to_type

# Scrapewright's defaults, in seconds.
WAIT_SECONDS = 30
ACT_SECONDS = 10
READ_SECONDS = 5
STABLE_INTERVAL_SECONDS = 1.5
STABLE_SECONDS = 20
LIST_CLICK_PAUSE_SECONDS = 0.5

_AUTO_DISCOVERED = "[auto-discovered popover]"
_TAG = re.compile(r"<[^>]*>")


class ScrapewrightPrimitives(Primitives):
    """The primitives of the dialect `scrapewright`."""

    _HOVER_SECONDS = 3.0
    _DISMISSES = True

    @staticmethod
    def _finder(tab: Tab, margin: float) -> Finder:
        return Finder(tab, margin, operations="scrapewright", enters_shadow=False)

    async def element(self, css: Any) -> Any:
        return await self._read(css, WAIT_SECONDS, "describe")

    async def wait(self, css: Any, delay_ms: Any) -> bool:
        await self._read(css, WAIT_SECONDS, "count")
        await anyio.sleep(arguments.seconds(delay_ms, "delayMs", 0))
        return True

    async def exists(self, css: Any, timeout_ms: Any) -> bool:
        async def first_shows() -> bool:
            return any(await self._find.of_first(arguments.text(css), "shows"))

        return await self._find.until(first_shows, arguments.seconds(timeout_ms, "timeoutMs", READ_SECONDS))

    async def click(self, css: Any, timeout_ms: Any = None) -> bool:
        await self._gestures.dispatch(await self._first(css, _seconds(timeout_ms, ACT_SECONDS)), "click")
        return True

    async def type(self, css: Any, text: Any, timeout_ms: Any = None) -> bool:
        check_text_to_type(text)
        target = await self._first(css, _seconds(timeout_ms, ACT_SECONDS))
        kinds = await self._find.apply(target, "fieldType")
        if not any(kinds):
            raise ScriptError(f"ELEMENT_NOT_INPUTTABLE: {shown(css)} is no text field, and holds none")
        if kinds == ["password"]:
            self._tab.note_password(str(text))
        # A long whole number would reach the page rounded.
        await self._gestures.dispatch(target, "type", str(text) if type(text) is int else text)
        return True

    async def extract(self, css: Any, attr: Any, timeout_ms: Any) -> Any:
        attr = arguments.optional_text(attr, "the attribute")
        return await self._read(css, _seconds(timeout_ms, READ_SECONDS), "value", attr)

    async def check(self, css: Any, name: Any) -> Any:
        return await self._read(css, WAIT_SECONDS, "property", arguments.text(name, "the property"))

    async def click_in_list(self, css: Any, inner: Any, options: Any) -> dict[str, Any]:
        delay_ms = arguments.options(options, "delayMs").get("delayMs")
        pause = arguments.seconds(delay_ms, "delayMs", LIST_CLICK_PAUSE_SECONDS)
        inner = arguments.text(inner, "the inner selector")
        reasons: list[str | None] = []
        for rows in await self._tab.when_ready(lambda: self._find.locators(arguments.text(css))):
            reasons += await self._gestures.dispatch(rows, "clickInside", inner)
        errors = [{"index": index, "reason": reason} for index, reason in enumerate(reasons) if reason]
        clicked = len(reasons) - len(errors)
        if clicked > 1:  # there is one pause, after all the clicks
            await anyio.sleep(min(pause, LIST_CLICK_PAUSE_SECONDS))
        return {"clicked": clicked, "errors": errors}

    async def wait_for_stable(self, css: Any, options: Any) -> bool:
        options = arguments.options(options, "attr", "interval", "stableChecks", "maxMs")
        attr = arguments.optional_text(options.get("attr"), "attr")
        return await self._until_stable(
            lambda: self._tab.when_ready(lambda: self._find.of_first(arguments.text(css), "value", attr)),
            interval=_seconds(options.get("interval"), STABLE_INTERVAL_SECONDS, "interval"),
            checks=arguments.number(options.get("stableChecks") or None, "stableChecks", 2),
            seconds=_seconds(options.get("maxMs"), STABLE_SECONDS, "maxMs"),
        )

    async def scroll_by(self, dy: Any, css: Any) -> Any:
        return await self._read(css or ":root", 0, "scrollBy", arguments.number(dy, "dy", 0))

    async def scroll_to_bottom(self, css: Any) -> Any:
        return await self._read(css or ":root", 0, "scrollOn", f"selector:{css}" if css else "window")

    async def scroll_into_view(self, css: Any) -> dict[str, bool]:
        await self._read(css, 0, "reveal")
        return {"found": True}

    async def _anchor(self, css: Any) -> Locator:
        return await self._first(css, 0)

    async def _hover(
        self, anchor: Locator | ElementHandle, popover: str | None, seconds: float, *, dismiss: bool
    ) -> dict[str, Any]:
        """An anchor that cannot be hovered is no error here: the result has the reason."""
        html, refusal = None, None
        try:
            if await anchor.is_visible():
                html = (await super()._hover(anchor, popover, seconds, dismiss=dismiss))["htmlSnippet"]
            else:
                refusal = "anchor_not_hoverable"
        except ScriptError as error:
            refusal = f"hover_error: {error}"
        return {
            "hovered": not refusal,
            "htmlSnippet": html,
            "popoverSelector": (popover or _AUTO_DISCOVERED) if html else None,
            "autoDiscovered": bool(html and not popover),
            "hoverDispatched": not refusal,
            "hoverReason": refusal,
        } | ({} if html else {"reason": refusal or "popover_timeout"})

    async def _hovercard(
        self, anchor: ElementHandle, index: int, popover: str | None, seconds: float, *, dismiss: bool
    ) -> dict[str, Any]:
        hover = await self._hover(anchor, popover, seconds, dismiss=dismiss)
        kept = ("hovered", "htmlSnippet", "popoverSelector", "autoDiscovered", "reason")
        text = " ".join(_TAG.sub(" ", hover["htmlSnippet"]).split()) if hover["htmlSnippet"] else None
        return {key: hover.get(key) for key in kept} | {"anchorIndex": index, "popoverText": text}

    def _fields(self, fields: Any) -> list[Any]:
        if not (parsed := arguments.field_specs(fields, "multi", "labelledby", "match")):
            raise ScriptError('the fields must be an object such as {title: "h3"}, not an empty one')
        return parsed

    async def _first(self, css: Any, seconds: float) -> Locator:
        started = anyio.current_time()
        target = await self._find.until(lambda: self._find.first(arguments.text(css)), seconds)
        if target is None:
            raise self._not_found("element", css, started)
        return target

    def _not_found(self, what: str, css: str, since: float) -> ScriptError:
        # Scripts tell this error from others by its code.
        return ScriptError(f"ELEMENT_NOT_FOUND: {super()._not_found(what, css, since)}", kind="timeout")


def _seconds(milliseconds: Any, default: float, what: str = "timeoutMs") -> float:
    """As `arguments.seconds`, but zero also means the default."""
    return arguments.seconds(milliseconds, what, default) or default
