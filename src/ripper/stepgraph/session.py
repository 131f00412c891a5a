"""The tab of one execution of a step graph, and one try of a step in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import anyio
from playwright.async_api import Error

from ripper.browser.attempt import Attempt, Code, Crash, ScriptError
from ripper.browser.finder import Finder
from ripper.browser.javascript import source
from ripper.browser.pool import Browser
from ripper.browser.sandbox import Sandbox, Surroundings
from ripper.browser.tab import SETTLE_SECONDS, Tab, cause_in
from ripper.browser.visit import Navigation, whole_url
from ripper.errors import NodeError
from ripper.http.urls import absolute
from ripper.stepgraph.primitives import METHODS, Primitives
from ripper.values import encode

MOST_TABS_DEEP = 3
MOST_TABS_BESIDE = 4  # that one step has open through $openTab, at each depth


async def faults_in(browser: Browser, steps: Mapping[str, Code]) -> dict[str, str]:
    """The syntax errors and unknown primitives, by step id."""
    faults = {}
    async with browser.sandbox() as sandbox:
        try:
            for name, code in steps.items():
                if fault := await sandbox.fault_in_script(code.script, list(METHODS)):
                    faults[name] = f"script: {fault}"
                elif code.condition and (
                    fault := await sandbox.fault_in_condition(_expression(code.condition))
                ):
                    faults[name] = f"condition: {fault}"
        except Error:
            sandbox.spoilt = True
            raise Crash("the browser closed") from None
    return faults


class StepSession:
    """Opens its tab when the first step needs it, and closes it when the execution ends."""

    def __init__(self, browser: Browser, graph: str, timeout_ms: int) -> None:
        self.tab: Tab | None = None
        self._browser = browser
        self._graph = graph
        self._timeout_ms = timeout_ms
        self._held = AsyncExitStack()
        self._may_go: Callable[[str], bool] | None = None
        self._beside = [anyio.Semaphore(MOST_TABS_BESIDE) for _ in range(MOST_TABS_DEEP)]

    async def __aenter__(self) -> StepSession:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.clear()

    async def clear(self) -> None:
        self.tab = None
        await self._held.aclose()

    async def open(self, visit: Navigation) -> None:
        """Raises FetchError or Crash."""
        self._may_go = visit.may_redirect
        await self._held.enter_async_context(self._browser.slot(("steps", self._graph)))
        tab = self.tab = await self._held.enter_async_context(self._browser.new_tab())
        seconds = self._browser.settings.timeout_ms / 1000
        with tab.limit(seconds) as limit:
            await tab.open(visit)
        if limit.cancelled_caught:
            raise NodeError(f"{visit.url} did not load within {seconds:g} s (timeoutMs)", kind="timeout")
        await _loaded(tab)

    async def attempt(self, code: Code, names: Mapping[str, Any], goes_on: Callable[[Any], bool]) -> Attempt:
        """`names` are the script's globals. No snapshot is taken of a value for which the step `goes_on`."""
        tab, attempt = self.tab, Attempt()
        assert tab is not None
        if tab.is_lost:
            raise Crash("the tab or its browser crashed")
        is_met = None
        try:
            async with self._browser.sandbox() as sandbox:
                with tab.limit(self._timeout_ms / 1000) as limit:
                    is_met = not code.condition or await _holds(tab, code.condition, names)
                    if is_met:
                        attempt.value = await self._run(sandbox, attempt, names, tab, 0, code.script)
                    else:
                        attempt.ending = "unmet"
            if limit.cancelled_caught:
                cause = f"timed out after {self._timeout_ms} ms (config.timeoutMs)"
                if is_met is None:
                    await tab.unstick()  # a condition runs in the page, which the next step needs
                    cause = f"condition: {cause}"
                raise NodeError(cause, kind="timeout")
        except Crash:
            raise
        except NodeError as error:
            attempt.fail(error)
        if attempt.ending != "returned" or not goes_on(attempt.value):
            attempt.html = await tab.snapshot()
            await self._browser.hand_back_cookies()
        if attempt.ending == "threw" and tab.is_lost:
            raise Crash("the tab or its browser crashed")
        attempt.url = tab.page.url
        return attempt

    async def screenshot(self, attempt: Attempt) -> bytes | None:
        """None in a replay, and of a page that gave no snapshot, which would give no picture either."""
        return await self.tab.screenshot() if self.tab and attempt.html is not None else None

    async def _run(
        self, sandbox: Sandbox, attempt: Attempt, names: Mapping[str, Any], tab: Tab, depth: int, script: str
    ) -> Any:
        open_tab = partial(self._open_tab, sandbox, attempt, names, tab, depth)
        primitives = Primitives(tab, min(1.0, self._timeout_ms / 5000), open_tab)
        return await sandbox.run(
            script, Surroundings(names, list(METHODS), primitives.call, attempt.logs.append)
        )

    async def _open_tab(
        self,
        sandbox: Sandbox,
        attempt: Attempt,
        names: Mapping[str, Any],
        opener: Tab,
        depth: int,
        url: str,
        body: str,
    ) -> Any:
        page = absolute(opener.page.url)
        visit = Navigation(whole_url(url, page), referrer=page, may_redirect=self._may_go)
        if self._may_go and not self._may_go(visit.url):
            raise ScriptError(f"{visit.url} is outside the allowed origins (config.origins)")
        if depth >= MOST_TABS_DEEP:
            raise ScriptError(f"tabs can be opened at most {MOST_TABS_DEEP} deep")
        async with self._beside[depth], self._browser.new_tab() as tab:
            tab.share_clock()
            await tab.open(visit)
            await _loaded(tab)
            try:
                value = await self._run(sandbox, attempt, names, tab, depth + 1, body)
            except ScriptError as error:
                attempt.opened.append((tab.page.url, await tab.snapshot()))
                raise ScriptError(f"in {visit.url}: {error}") from None
            attempt.opened.append((tab.page.url, await tab.snapshot()))
            return value


async def _loaded(tab: Tab) -> None:
    """Frames and handlers are in place at `load`, but one slow picture must not hold up the graph."""
    try:
        with anyio.move_on_after(SETTLE_SECONDS):
            await tab.page.wait_for_load_state("load")
    except Error as error:
        tab.raise_if_lost(error)


async def _holds(tab: Tab, condition: str, names: Mapping[str, Any]) -> bool:
    # The page can read whatever is sent into it, and the input may hold a password.
    used = encode({name: value for name, value in names.items() if name in condition}).decode()
    try:
        holds: bool = await Finder(tab).steadily(
            lambda: tab.page.evaluate(source("condition"), [_expression(condition), used])
        )
    except Error as error:
        tab.raise_if_lost(error)
        cause = cause_in(error)
        if re.match(r"ReferenceError: \$\w* is not", cause):
            cause += ". A condition runs in the page: use document.querySelector"
        raise ScriptError(f"condition: {cause}") from None
    return holds


def _expression(condition: str) -> str:
    return condition.strip().removesuffix(";")
