"""The 19 primitives, such as `$click` and `$extract`, which are all that a step's script can do to a page.

The sandbox forwards a script's calls to `Primitives.call`. The methods find elements with the browser
package's `Finder`, and act on them with its `Gestures`. The user docs give each primitive's contract.
`scrapewright` overrides those that a script from a Scrapewright export expects to behave otherwise.
"""

from __future__ import annotations

import inspect
import json
import math
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import anyio
from playwright.async_api import ElementHandle, Error, Locator

from ripper.browser.finder import Finder
from ripper.browser.gestures import ELEMENT_SECONDS, Gestures
from ripper.browser.script import BrowserCrash, ScriptError
from ripper.browser.tab import Tab, cause_in
from ripper.errors import NodeError
from ripper.schemacheck import shown
from ripper.stepgraph import arguments

LIST_CLICK_SECONDS = 3.0

# The method of `Primitives` behind each name that a script can call.
METHODS = {
    "$": "element",
    "$wait": "wait",
    "$exists": "exists",
    "$count": "count",
    "$list": "elements",
    "$click": "click",
    "$type": "type",
    "$extract": "extract",
    "$check": "check",
    "$extractList": "extract_list",
    "$extractListMulti": "extract_list_multi",
    "$clickInList": "click_in_list",
    "$waitForStable": "wait_for_stable",
    "$scrollBy": "scroll_by",
    "$scrollToBottom": "scroll_to_bottom",
    "$scrollIntoView": "scroll_into_view",
    "$hover": "hover",
    "$extractWithHover": "extract_with_hover",
    "$openTab": "open_tab",
}


class Primitives:
    """The primitives, bound to one tab. Arguments come from a script, so each method checks its own.

    Waits end `margin` seconds before the step's timeout, so that the error can name the selector. `open_tab`
    implements `$openTab`.
    """

    _HOVER_SECONDS = 2.0
    _DISMISSES = False  # the default of a hover's option `dismiss`

    def __init__(self, tab: Tab, margin: float, open_tab: Callable[[str, str], Awaitable[Any]]) -> None:
        self._tab = tab
        self._find = self._finder(tab, margin)
        self._gestures = Gestures(tab, self._find)
        self._open_tab = open_tab

    @staticmethod
    def _finder(tab: Tab, margin: float) -> Finder:
        return Finder(tab, margin)

    async def call(self, name: str, values: list[Any]) -> Any:
        """Run the primitive that scripts know as `name`. Raises ScriptError or BrowserCrash."""
        method = getattr(self, METHODS[name])
        # As in JavaScript, missing arguments are empty and extra ones are ignored.
        arity = len(inspect.signature(method).parameters)
        padded = [*values, *[None] * arity]
        try:
            value = await method(*padded[:arity])
        except Error as error:
            self._tab.raise_if_lost(error)
            self._tab.raise_if_stranded()
            raise ScriptError(cause_in(error)) from None
        except ScriptError:
            self._tab.raise_if_stranded()  # which is why an element was not found
            raise
        self._tab.raise_if_stranded()
        return value

    async def element(self, css: Any) -> Any:
        return await self._read(css, math.inf, "describe")

    async def wait(self, css: Any, delay_ms: Any) -> bool:
        if isinstance(css, int | float):  # $wait(500) is a plain delay
            css, delay_ms = None, css
        if css or delay_ms is None:
            await self._read(css, math.inf, "count")
        await anyio.sleep(arguments.seconds(delay_ms, "delayMs", 0))
        return True

    async def exists(self, css: Any, timeout_ms: Any) -> bool:
        seconds = arguments.seconds(timeout_ms, "timeoutMs", 0)
        return bool(
            await self._find.until(lambda: self._find.first(arguments.text(css), visible=True), seconds)
        )

    async def count(self, css: Any) -> int:
        return len(await self._read_all(css, "count"))

    async def elements(self, css: Any) -> list[Any]:
        return await self._read_all(css, "describe")

    async def click(self, css: Any) -> bool:
        await self._gestures.click(await self._visible(css), ELEMENT_SECONDS)
        return True

    async def type(self, css: Any, text: Any) -> bool:
        check_text_to_type(text)
        typed = text if isinstance(text, str) else json.dumps(text)
        await self._gestures.type(await self._visible(css), typed, ELEMENT_SECONDS)
        return True

    async def extract(self, css: Any, attr: Any, timeout_ms: Any) -> Any:
        seconds = arguments.seconds(timeout_ms, "timeoutMs", ELEMENT_SECONDS)
        return await self._read(css, seconds, "value", arguments.optional_text(attr, "the attribute"))

    async def check(self, css: Any, name: Any) -> Any:
        return await self._read(css, ELEMENT_SECONDS, "property", arguments.text(name, "the property"))

    async def extract_list(self, css: Any, fields: Any, options: Any) -> list[Any]:
        return await self._records(css, fields, arguments.options(options, "allowEmpty"), multi=False)

    async def extract_list_multi(self, css: Any, fields: Any, options: Any) -> list[Any]:
        return await self._records(css, fields, arguments.options(options, "allowEmpty"), multi=True)

    async def click_in_list(self, css: Any, inner: Any, options: Any) -> dict[str, Any]:
        delay = arguments.seconds(arguments.options(options, "delayMs").get("delayMs"), "delayMs", 0)
        inner = arguments.optional_text(inner, "the inner selector")
        # Rows are held by handle, because a click may remove its row and shift the positions of the rest.
        rows = await self._handles(css)
        clicked, errors = 0, []
        for index, row in enumerate(rows):
            try:
                if not await row.evaluate("row => row.isConnected"):  # the page has redrawn the list
                    again = await self._handles(css)
                    row = again[index] if len(again) == len(rows) else row
                target = await row.query_selector(f"css={inner}") if inner else row
                if target is None:
                    raise ScriptError(f"no element matches {shown(inner)}")
                await self._gestures.click(target, LIST_CLICK_SECONDS)
                clicked += 1
                await anyio.sleep(delay)
            except (Error, NodeError) as error:
                errors.append({"index": index, "reason": self._row_failure(error)})
        return {"clicked": clicked, "errors": errors}

    async def wait_for_stable(self, css: Any, options: Any) -> bool:
        options = arguments.options(options, "attr", "interval", "stableChecks", "timeoutMs", "maxMs")
        attr = arguments.optional_text(options.get("attr"), "attr")
        return await self._until_stable(
            lambda: self._read_all(css, "value", attr),
            interval=arguments.seconds(options.get("interval"), "interval", 0.5),
            checks=arguments.number(options.get("stableChecks"), "stableChecks", 2),
            seconds=min(arguments.seconds(options.get(key), key, math.inf) for key in ("timeoutMs", "maxMs")),
        )

    async def scroll_by(self, dy: Any, css: Any) -> Any:
        return await self._read(css or ":root", ELEMENT_SECONDS, "scroll", arguments.number(dy, "dy"))

    async def scroll_to_bottom(self, css: Any) -> Any:
        return await self._read(css or ":root", ELEMENT_SECONDS, "scroll", None)

    async def scroll_into_view(self, css: Any) -> dict[str, bool]:
        found = await self._tab.when_ready(lambda: self._find.of_first(arguments.text(css), "reveal"))
        return {"found": bool(found)}

    async def hover(self, css: Any, popover_css: Any, options: Any) -> dict[str, Any]:
        options = arguments.options(options, "index", "timeoutMs", "dismiss")
        anchor = await self._anchor(css)
        if options.get("index") is not None:
            index, anchors = int(arguments.number(options["index"], "index")), await self._find.each(css)
            if not 0 <= index < len(anchors):
                raise ScriptError(f"index {index} is beyond the {len(anchors)} matches of {shown(css)}")
            anchor = anchors[index]
        seconds = arguments.seconds(options.get("timeoutMs"), "timeoutMs", self._HOVER_SECONDS)
        dismiss = bool(options.get("dismiss", self._DISMISSES))
        return await self._hover(anchor, arguments.optional_text(popover_css), seconds, dismiss=dismiss)

    async def extract_with_hover(self, css: Any, fields: Any, options: Any) -> list[Any]:
        options = arguments.options(options, "hover", "allowEmpty", "maxWallMs", *arguments.RANGE_OPTIONS)
        hover = arguments.options(
            options.get("hover"), "anchorSel", "popoverSel", "timeoutMs", "dismiss", what="hover"
        )
        inner = arguments.text(hover.get("anchorSel"), "hover.anchorSel")
        popover = arguments.optional_text(hover.get("popoverSel"), "hover.popoverSel")
        seconds = arguments.seconds(hover.get("timeoutMs"), "hover.timeoutMs", self._HOVER_SECONDS)
        dismiss = bool(hover.get("dismiss", self._DISMISSES))
        allowed = arguments.seconds(options.get("maxWallMs"), "maxWallMs", 0) or math.inf
        deadline = anyio.current_time() + allowed
        records = await self._records(css, fields, options, multi=False)
        # Find every anchor before the first hover, since a hovercard may hold matching elements itself.
        rows = (await self._find.each(css))[arguments.container_slice(options)]
        found = [
            zip(await anchors.element_handles(), await self._find.apply(anchors, "anchor"), strict=False)
            for anchors in (self._find.within(row, inner) for row in rows)
        ]
        for done, (record, anchors) in enumerate(zip(records, found, strict=False), 1):
            record["hovercards"] = [
                await self._hovercard(anchor, index, popover, seconds, dismiss=dismiss) | about
                for index, (anchor, about) in enumerate(anchors)
            ]
            if anyio.current_time() > deadline:
                return records[:done]
        return records

    async def open_tab(self, url: Any, body: Any, options: Any) -> Any:
        timeout_ms = arguments.options(options, "timeoutMs").get("timeoutMs")
        url, body = arguments.text(url, "the URL"), arguments.text(body, "the script for the new tab")
        with anyio.move_on_after(arguments.seconds(timeout_ms, "timeoutMs", 0) or None):
            return await self._open_tab(url, body)
        raise ScriptError(f"in {url}: timed out after {timeout_ms} ms (timeoutMs)", kind="timeout")

    async def _until_stable(
        self, read: Callable[[], Awaitable[list[Any]]], *, interval: float, checks: float, seconds: float
    ) -> bool:
        deadline = anyio.current_time() + seconds
        last, unchanged = None, 0
        while True:
            texts = await read()
            # Empty text never counts as stable: a streamed answer is empty before it begins.
            unchanged = unchanged + 1 if texts == last and texts and texts[-1] else 0
            if unchanged >= max(checks, 1):
                return True
            if self._find.time_left(deadline - anyio.current_time()) < interval:
                return False
            last = texts
            await anyio.sleep(interval)

    async def _anchor(self, css: Any) -> Locator:
        """The element that `$hover` takes if it is given no index."""
        return await self._visible(css)

    async def _hover(
        self, anchor: Locator | ElementHandle, popover: str | None, seconds: float, *, dismiss: bool
    ) -> dict[str, Any]:
        card = await self._gestures.hover(anchor, popover, seconds)
        if dismiss:
            await self._gestures.move_away()
        return {"hovered": True, "htmlSnippet": card}

    async def _hovercard(
        self, anchor: ElementHandle, index: int, popover: str | None, seconds: float, *, dismiss: bool
    ) -> dict[str, Any]:
        """What hovering adds to the entry of `hovercards` for a container's anchor at `index`."""
        if not await anchor.is_visible():
            return {"htmlSnippet": None}
        return {"htmlSnippet": (await self._hover(anchor, popover, seconds, dismiss=dismiss))["htmlSnippet"]}

    def _fields(self, fields: Any) -> list[Any]:
        return arguments.field_specs(fields)

    async def _read(self, css: Any, seconds: float, *operation: Any) -> Any:
        """Wait up to `seconds` for a match of `css`, and apply a finder operation to the first."""
        started = anyio.current_time()
        values = await self._find.until(lambda: self._find.of_first(arguments.text(css), *operation), seconds)
        if not values:
            raise self._not_found("element", css, started)
        return values[0]

    async def _read_all(self, css: Any, *operation: Any) -> list[Any]:
        """Apply one of the finder's operations to every match of `css`, without waiting for one."""
        return await self._tab.when_ready(lambda: self._find.of_all(arguments.text(css), *operation))

    async def _records(self, css: Any, fields: Any, options: Mapping[str, Any], *, multi: bool) -> list[Any]:
        chosen = arguments.container_slice(options)
        records = await self._read_all(css, "record", self._fields(fields), multi)
        if not records[chosen] and not options.get("allowEmpty"):
            which = "container in that range" if records else "container"
            raise ScriptError(f"no {which} matches {shown(css)}. Wait for one, or pass {{allowEmpty: true}}")
        return records[chosen]

    async def _visible(self, css: Any) -> Locator:
        started = anyio.current_time()
        target = await self._find.until(
            lambda: self._find.first(arguments.text(css), visible=True), ELEMENT_SECONDS
        )
        if target is None:
            raise self._not_found("visible element", css, started)
        return target

    async def _handles(self, css: Any) -> list[ElementHandle]:
        locators = await self._tab.when_ready(lambda: self._find.locators(arguments.text(css)))
        return [handle for locator in locators for handle in await locator.element_handles()]

    def _row_failure(self, error: Error | NodeError) -> str:
        """Describe why one row could not be clicked. A crash is raised instead, to end the whole step."""
        if isinstance(error, BrowserCrash):
            raise error
        if isinstance(error, Error):
            self._tab.raise_if_lost(error)
            return cause_in(error)
        return str(error)

    def _not_found(self, what: str, css: str, since: float) -> ScriptError:
        waited = anyio.current_time() - since
        return ScriptError(f"timed out after {waited:.1f} s: no {what} matches {shown(css)}", kind="timeout")


def check_text_to_type(text: Any) -> None:
    if not isinstance(text, str | int | float):
        raise ScriptError(f"the text to type is {shown(text)}. Is a key missing from the input?")
