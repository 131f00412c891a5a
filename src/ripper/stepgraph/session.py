"""Runs the steps of a step graph in a browser tab.

The node `browser:step` keeps one `StepSession` for each execution of a graph, and calls `attempt` for each
try of a step. A step's condition runs in the page. Its script runs in a sandbox apart from the page, and acts
on the page only through `primitives`.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import anyio
from playwright.async_api import Error

from ripper.browser.javascript import source
from ripper.browser.pool import Browser
from ripper.browser.sandbox import Sandbox, ScriptEnvironment
from ripper.browser.script import BrowserCrash, Dialect, ScriptError, ScriptResult, StepCode
from ripper.browser.snapshot import SnapshotTaker, take_snapshot
from ripper.browser.tab import SETTLE_SECONDS, Tab, cause_in
from ripper.errors import NodeError
from ripper.http.outages import no_answer, prefixed, unreachable
from ripper.http.request import Request
from ripper.http.response import Response
from ripper.http.urls import absolute, with_fragment
from ripper.settings.credentials import Credential
from ripper.stepgraph.primitives import METHODS, Primitives
from ripper.stepgraph.scrapewright import ScrapewrightPrimitives
from ripper.values import encode

# Limits on $openTab: how deeply calls may nest, and how many tabs a step may have open at each depth.
MAX_TAB_DEPTH = 3
MAX_TABS_PER_DEPTH = 4
_USUAL_WINDOW = {"width": 1280, "height": 720}  # a browser that is not headless has no fixed size

OnSending = Callable[[str, bool], Awaitable[bool]]


async def code_faults(sandbox: Sandbox, code: StepCode) -> dict[str, str]:
    """Find syntax errors and unknown primitives without running the code.

    The result maps "script" and "condition" to a cause, and leaves out a part that has no fault.
    """
    causes = {"script": await sandbox.fault_in_script(code.script, list(METHODS))}
    if code.condition:
        causes["condition"] = await sandbox.fault_in_condition(_expression(code.condition))
    return {part: cause for part, cause in causes.items() if cause}


async def faults_in(browser: Browser, steps: Mapping[str, StepCode]) -> dict[str, str]:
    """Return the first of each step's `code_faults`, by step id. May raise BrowserCrash."""
    faults: dict[str, str] = {}
    async with browser.sandbox() as sandbox:
        try:
            for step_id, code in steps.items():
                for part, cause in (await code_faults(sandbox, code)).items():
                    faults.setdefault(step_id, f"{part}: {cause}")
        except Error:
            sandbox.is_unusable = True
            raise BrowserCrash("the browser closed") from None
    return faults


class StepSession:
    """The tab that the steps of one execution share. Leaving the `async with` block closes it."""

    def __init__(
        self,
        browser: Browser,
        graph_name: str,
        timeout_ms: int,
        on_sending: OnSending | None = None,
        dialect: Dialect = Dialect.RIPPER,
        credentials: Iterable[Credential] = (),
    ) -> None:
        """`on_sending` is given to `Tab.before_sending`, for each of the execution's tabs.

        `credentials` are those of its input. Snapshots hide them, as they do the settings' secrets.
        """
        known = browser.settings.secrets
        self._secrets = known.including(each for each in credentials if each.value not in known.credentials)
        self._snapshots = SnapshotTaker(self._secrets)
        self._is_secret_on_screen = False  # when the latest snapshot was taken
        self._on_sending = on_sending
        self._dialect = dialect
        self.tab: Tab | None = None
        self._browser = browser
        self._graph_name = graph_name
        self._timeout_ms = timeout_ms
        self._resources = AsyncExitStack()
        self._is_allowed: Callable[[str], bool] | None = None
        self._tab_slots = [anyio.Semaphore(MAX_TABS_PER_DEPTH) for _ in range(MAX_TAB_DEPTH)]

    async def __aenter__(self) -> StepSession:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.clear()

    async def clear(self) -> None:
        """Close the tab. `open` may then be called again, as it is after a crash."""
        self.tab = None
        await self._resources.aclose()

    async def open(self, navigation: Request) -> None:
        """Wait for a browser slot, and open the graph's first page. Raises NodeError if it does not load."""
        self._is_allowed = navigation.may_redirect
        await self._resources.enter_async_context(self._browser.slot(("steps", self._graph_name)))
        tab = self.tab = await self._resources.enter_async_context(self._browser.new_tab())
        self._watch(tab)
        seconds = self._browser.settings.timeout_ms / 1000
        with tab.limit(seconds) as limit:
            await tab.open(navigation)
        if limit.cancelled_caught:
            if silence := tab.interceptor.why_silent():
                raise Response(navigation.url, failure="timeout", message=silence).error()
            raise NodeError(f"{navigation.url} did not load within {seconds:g} s (timeoutMs)", kind="timeout")
        await _wait_for_load(tab)

    async def attempt(
        self, code: StepCode, variables: Mapping[str, Any], will_retry: Callable[[Any], bool]
    ) -> ScriptResult:
        """Try a step once in the open tab: evaluate its condition, then run its script.

        `variables` are the script's globals. A failure or timeout is reported in the result, and only
        BrowserCrash is raised. The result has a snapshot of the page, unless `will_retry` is true of the
        value that the script returned.
        """
        tab, attempt = self.tab, ScriptResult()
        assert tab is not None
        if tab.is_lost:
            raise BrowserCrash("the tab or its browser crashed")
        is_met = None  # until the condition has been evaluated
        try:
            async with self._browser.sandbox() as sandbox:
                with tab.limit(self._timeout_ms / 1000) as limit:
                    is_met = not code.condition or await _condition_holds(tab, code.condition, variables)
                    if code.condition:
                        tab.raise_if_stranded()
                    if is_met:
                        attempt.value = await self._run(sandbox, attempt, variables, tab, 0, code.script)
                    else:
                        attempt.ending = "unmet"
            if limit.cancelled_caught:
                tab.raise_if_stranded()
                cause = f"timed out after {self._timeout_ms} ms (config.timeoutMs)"
                if is_met is None:
                    await tab.stop_stuck_script()  # the condition may still be running in the page
                    cause = f"condition: {cause}"
                elif awaited := self._silent_url(tab):
                    cause = unreachable(awaited, no_answer(self._timeout_ms / 1000, "config.timeoutMs"))
                raise NodeError(cause, kind="timeout")
        except BrowserCrash:
            raise
        except NodeError as error:
            attempt.fail(error)
        if attempt.ending != "returned" or not will_retry(attempt.value):
            await self.keep_page(attempt)
            await self._browser.copy_cookies_to_jar()
        if attempt.ending == "threw" and tab.is_lost:
            raise BrowserCrash("the tab or its browser crashed")
        attempt.url = tab.page.url
        return attempt

    async def keep_page(self, attempt: ScriptResult) -> None:
        """Give `attempt` the HTML and the snapshot of the tab's page, unless that is stuck or gone."""
        html = await self.tab.html_if_any() if self.tab else None
        # Chromium's own error page says no more than the error, and prints the URL with any password in it.
        # Until it is shown, the tab is blank.
        if self.tab and html is not None and not self.tab.page.url.startswith(("chrome-error:", "about:")):
            attempt.html, taken = html, await self._snapshots.take(self.tab, html)
            # Without a snapshot, nothing says that the fields show no secret.
            may_show_secret = bool(self._secrets.credentials or self.tab.typed_passwords)
            attempt.snapshot, self._is_secret_on_screen = taken or (None, may_show_secret)

    async def _snapshot_or_html(self, tab: Tab) -> str | None:
        taken = await take_snapshot(tab, self._secrets)
        return taken.html if taken else await tab.html_if_any()

    async def screenshot(self, attempt: ScriptResult) -> bytes | None:
        """Return a PNG of the tab, or None in a replay, which has no tab.

        A page that was too stuck to give `attempt` a snapshot is not tried either, nor one with a field that
        shows a secret.
        """
        is_wanted = attempt.html is not None and not self._is_secret_on_screen
        return await self.tab.screenshot() if self.tab and is_wanted else None

    def _silent_url(self, tab: Tab) -> str | None:
        """The page whose silence took most of a step's time, if one did."""
        awaited = tab.interceptor.awaited
        return awaited.url if awaited and awaited.seconds >= self._timeout_ms / 2000 else None

    def _watch(self, tab: Tab) -> None:
        if self._on_sending:
            tab.before_sending(self._on_sending)

    async def _run(
        self,
        sandbox: Sandbox,
        attempt: ScriptResult,
        variables: Mapping[str, Any],
        tab: Tab,
        depth: int,
        script: str,
    ) -> Any:
        open_tab = partial(self._open_tab, sandbox, attempt, variables, tab, depth)
        is_export = self._dialect is Dialect.SCRAPEWRIGHT
        window_size = (tab.page.viewport_size or _USUAL_WINDOW) if is_export else None
        primitives = (ScrapewrightPrimitives if is_export else Primitives)(
            tab, min(1.0, self._timeout_ms / 5000), open_tab
        )
        return await sandbox.run(
            script,
            ScriptEnvironment(variables, list(METHODS), primitives.call, attempt.logs.append, window_size),
        )

    async def _open_tab(
        self,
        sandbox: Sandbox,
        attempt: ScriptResult,
        variables: Mapping[str, Any],
        opener: Tab,
        depth: int,
        url: str,
        body: str,
    ) -> Any:
        """Implement `$openTab`: run the script `body` in a new tab at `url`, and return its value."""
        page = absolute(opener.page.url)
        navigation = Request(with_fragment(url, page), referrer=page, may_redirect=self._is_allowed)
        if self._is_allowed and not self._is_allowed(navigation.url):
            raise ScriptError(f"{navigation.url} is outside the allowed origins (config.origins)")
        if depth >= MAX_TAB_DEPTH:
            raise ScriptError(f"tabs can be opened at most {MAX_TAB_DEPTH} deep")
        async with self._tab_slots[depth], self._browser.new_tab() as tab:
            self._watch(tab)
            tab.share_time_limit()
            await tab.open(navigation)
            await _wait_for_load(tab)
            try:
                value = await self._run(sandbox, attempt, variables, tab, depth + 1, body)
            except ScriptError as error:
                attempt.opened.append((tab.page.url, await self._snapshot_or_html(tab)))
                raise ScriptError(prefixed(f"in {navigation.url}", str(error))) from None
            attempt.opened.append((tab.page.url, await self._snapshot_or_html(tab)))
            return value


async def _wait_for_load(tab: Tab) -> None:
    """Wait for `load`, when frames and handlers exist, but not so long that a slow image holds us up."""
    try:
        with anyio.move_on_after(SETTLE_SECONDS):
            await tab.page.wait_for_load_state("load")
    except Error as error:
        tab.raise_if_lost(error)


async def _condition_holds(tab: Tab, condition: str, variables: Mapping[str, Any]) -> bool:
    # Only the variables that the condition mentions are sent: the page can read them, and the input may
    # hold a password.
    used = encode({name: value for name, value in variables.items() if name in condition}).decode()
    test = f"given => ({source('condition')})(given, {source('exact_json')})"
    try:
        holds: bool = await tab.when_ready(lambda: tab.page.evaluate(test, [_expression(condition), used]))
    except Error as error:
        tab.raise_if_lost(error)
        cause = cause_in(error)
        if re.match(r"ReferenceError: \$\w* is not", cause):
            cause += ". A condition runs in the page: use document.querySelector"
        raise ScriptError(f"condition: {cause}") from None
    return holds


def _expression(condition: str) -> str:
    return condition.strip().removesuffix(";")
