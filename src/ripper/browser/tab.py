"""One browser tab: opening a URL in it, waiting for its page, and taking its HTML or a screenshot.

`pool.Browser` makes tabs, for `render` and for step graphs. A page can navigate, hang or crash at any moment,
and this module is where Playwright's errors for those are told apart.
"""

from __future__ import annotations

import contextvars
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

import anyio
from playwright.async_api import Dialog, Error, Page, WebSocket
from playwright.async_api import Request as PageRequest
from playwright.async_api import Response as PageResponse
from playwright.async_api import TimeoutError as PlaywrightTimeout

from ripper.browser.interceptor import RequestInterceptor
from ripper.browser.javascript import source
from ripper.browser.net_errors import CONNECTION_FAILED, unreachable_by
from ripper.browser.script import BrowserCrash
from ripper.engine.deadline import time_limit
from ripper.errors import FailureKind
from ripper.http.outages import outage_in
from ripper.http.request import Request
from ripper.http.response import FetchError, Response
from ripper.http.urls import absolute

T = TypeVar("T")

POLL_SECONDS = 0.05
QUIET_MS = 50  # how long a page must do nothing to count as idle
PARSE_CHECK_MS = 250
SETTLE_SECONDS = 5.0  # a page that is never idle (a ticker, a long poll) is read after this long
CAPTURE_SECONDS = 10.0
CLOSE_SECONDS = 5.0
STUCK_SECONDS = 1.0

_GONE = re.compile(r"crashed|has been closed|Target closed|Connection closed", re.IGNORECASE)
_NAVIGATED = re.compile(
    r"context was destroyed|Cannot find context|[Ff]rame (?:was|has been|got) detached"
    r"|is navigating|not attached"
)


def _is_from_navigation(error: Error) -> bool:
    """Whether a call failed only because its document was replaced meanwhile."""
    return bool(_NAVIGATED.search(error.message.partition("\n")[0]))


def cause_in(error: Error) -> str:
    """The first line of Playwright's message, without the name of its own method."""
    return re.sub(r"^\w+\.\w+: (?:Error: )?", "", error.message.partition("\n")[0])


def failure_of(url: str, response: Response) -> FetchError:
    """The error for a navigation to `url` that ended with `response`."""
    if absolute(response.url) == absolute(url):
        return replace(response, url=url).error()
    return response.error(url)


class Tab:
    """A Playwright page and the interceptor of its requests. It accepts dialogs and closes popups."""

    def __init__(self, page: Page, interceptor: RequestInterceptor, long_polls: set[str]) -> None:
        """`long_polls` is shared by a run's tabs: the URLs, less their queries, that are not waited for."""
        self._long_polls = long_polls
        self.page = page
        self.interceptor = interceptor
        self.loads = 0
        self.last_popover: str | None = None  # what the latest hover brought up
        self.input_lock = anyio.Lock()  # there is one mouse and one keyboard
        self.has_typed_password = False  # and has sent nothing since
        self.typed_passwords: set[str] = set()  # which a snapshot hides, even if their field now shows them
        self.told_of: Response | None = None  # the latest failed navigation that a step was told of
        self.is_lost = False  # it crashed, or was closed
        self._requests: set[PageRequest] = set()  # unfinished ones that may yet change the page
        self._requests_made = 0
        page.set_default_timeout(0)  # callers use `limit`, which does not count the wait for a slot
        page.on("crash", self._on_loss)
        page.on("close", self._on_loss)
        page.on("dialog", _accept_dialog)
        page.on("popup", _close_popup)
        page.on("request", self._on_request)
        page.on("response", self._on_response)
        page.on("requestfinished", lambda request: self._requests.discard(request))
        page.on("requestfailed", lambda request: self._requests.discard(request))

    def _on_loss(self, _: Page) -> None:
        self.is_lost = True
        self.interceptor.cancel()

    def _on_request(self, request: PageRequest) -> None:
        if request.resource_type in ("xhr", "fetch", "script"):
            self._requests.add(request)
            self._requests_made += 1

    def _on_response(self, response: PageResponse) -> None:
        if response.request.is_navigation_request() and response.frame == self.page.main_frame:
            self._requests.clear()  # the requests of a page that is left never end

    def before_sending(self, note: Callable[[str, bool], Awaitable[bool]]) -> None:
        """Call `note` with whatever the tab sends that may change something, and whether it is a login.

        A request leaves if it says so. A WebSocket's message cannot be held, and is noted as it leaves.
        """

        async def on_request(request: str) -> bool:
            is_login, self.has_typed_password = self.has_typed_password, False
            return await note(request, is_login)

        def on_socket(socket: WebSocket) -> None:
            async def on_frame(_: bytes | str) -> None:
                await note(f"a message to {socket.url}", False)

            socket.on("framesent", on_frame)

        self.interceptor.before_unsafe = on_request
        self.page.on("websocket", on_socket)

    def note_password(self, text: str) -> None:
        """`text` is about to be typed into a password field."""
        self.has_typed_password = True
        self.typed_passwords.add(text.removesuffix("\n"))

    def raise_if_lost(self, error: Error) -> None:
        """Raise BrowserCrash if `error` came about because the tab or the browser is gone."""
        if self.is_lost or _GONE.search(error.message.partition("\n")[0]):
            self.is_lost = True
            raise BrowserCrash("the tab or its browser crashed") from None

    @contextmanager
    def limit(self, seconds: float) -> Iterator[anyio.CancelScope]:
        """A time limit that is paused while one of the tab's pages waits for a slot."""
        with time_limit(seconds) as scope:
            self.share_time_limit()
            yield scope

    def share_time_limit(self) -> None:
        """Make the tab's waits for a slot pause the time limits that the caller is under."""
        self.interceptor.task_context = contextvars.copy_context()

    async def open(self, request: Request) -> PageResponse | None:
        """Go to a URL and wait until its document is parsed.

        Raises FetchError, also for an error status, or BrowserCrash.
        """
        self.loads += 1
        try:
            if absolute(self.page.url) == absolute(request.url):
                await self.page.goto("about:blank")  # or a new fragment would only scroll the old page
            if self.interceptor.fence and (url := absolute(request.url)):
                await self.interceptor.fence.adjust_to(url, may_lower=True)
            self.interceptor.begin(request)
            response = await self.page.goto(request.url, wait_until="commit")
            await self.ready()
        except Error as error:
            self.raise_if_lost(error)
            if self.loads > 1 and "interrupted by another navigation" in error.message:
                raise BrowserCrash("the tab's last page would not be left") from None
            await self.interceptor.wait_for_navigation()
            self.interceptor.document = _with_cause(self.interceptor.document or Response(request.url), error)
            raise failure_of(request.url, self.interceptor.document) from None
        self.raise_if_refused(request.url)
        return response

    def raise_if_refused(self, url: str) -> None:
        """Raise FetchError if the latest navigation failed or had an error status."""
        if (response := self.interceptor.document) and (response.failure or response.status >= 400):
            raise failure_of(url, response)

    def raise_if_stranded(self) -> None:
        """Raise FetchError, once, if the page has left by itself for a site that cannot be reached.

        That happens some time after a click, or by a timer. What is read then is not the page that was meant.
        """
        response = None if self.interceptor.navigating else self.interceptor.document
        if response and response is not self.told_of and response.failure and outage_in(response.message):
            self.told_of = response
            raise failure_of(response.url, response)

    async def ready(self) -> None:
        """Wait until any navigation is over and its document parsed, so that the old page is not read."""
        while True:
            await self.interceptor.wait_for_navigation()
            with suppress(PlaywrightTimeout):
                return await self.page.wait_for_load_state("domcontentloaded", timeout=PARSE_CHECK_MS)
            # A script that navigates to a refused page stops the parser, and no event reports that.
            try:
                state = await self.page.evaluate("document.readyState")
                if state == "complete" and not self.interceptor.navigating:
                    return None
            except Error as error:
                if not _is_from_navigation(error):
                    raise

    async def settle(self, seconds: float = SETTLE_SECONDS) -> bool:
        """Wait until the page has loaded and has stopped fetching and drawing. False if it never does."""
        with anyio.move_on_after(seconds) as limit:
            await self.page.wait_for_load_state("load")
            while await self.is_busy():
                pass
        await self.ready()
        return not limit.cancelled_caught

    async def wait_for_data(self, seconds: float) -> None:
        """As `settle`, but wait up to `seconds` more for a slow request, which may bring the page's content.

        One that does not end, or that is at once made again, is a long poll, and is not waited for again.
        """
        if await self.settle(SETTLE_SECONDS):
            return
        slow = {each for each in self._requests if _endpoint(each) not in self._long_polls}
        if not slow:
            return
        with anyio.move_on_after(seconds):
            while slow & self._requests and not self.is_lost:
                await anyio.sleep(POLL_SECONDS)
        if not slow <= self._requests:
            await self.settle()
        self._long_polls |= set(map(_endpoint, slow)) & set(map(_endpoint, self._requests))

    async def is_busy(self) -> bool:
        """Watch the page for `QUIET_MS`, and say whether it changed or has a request or timer pending."""
        made = self._requests_made
        try:
            await self.ready()
            active = await self.page.evaluate(source("activity"), QUIET_MS)
        except Error as error:
            if not _is_from_navigation(error):
                raise
            return True
        return bool(active or self._requests or made != self._requests_made or self.interceptor.navigating)

    async def stop_stuck_script(self) -> None:
        """If the page is caught in a script, stop that script and leave the rest as it is."""
        with suppress(Error):
            with anyio.move_on_after(STUCK_SECONDS):
                await self.page.evaluate("0")
                return
            with anyio.move_on_after(CLOSE_SECONDS):
                await self.interceptor.stop_script()

    async def when_ready(self, read: Callable[[], Awaitable[T]]) -> T:
        """Call `read` once the page is `ready`, and again if a navigation replaces what it was reading."""
        while True:
            try:
                await self.ready()
                return await read()
            except Error as error:
                if not _is_from_navigation(error):
                    raise
            await anyio.sleep(POLL_SECONDS)

    async def html(self) -> str:
        """The page's HTML, with its open shadow trees and any rows that scrolling removed."""
        script = f"() => ({source('html')})({source('copy')})"
        composed: str | None = await self.when_ready(lambda: self.page.evaluate(script))
        return composed or await self.when_ready(self.page.content)

    async def html_if_any(self) -> str | None:
        """The page's HTML, unless it is stuck or gone."""
        with self.limit(CAPTURE_SECONDS), suppress(Error):
            return await self.html()
        return None

    async def screenshot(self) -> bytes | None:
        with anyio.move_on_after(CAPTURE_SECONDS), suppress(Error):
            return await self.page.screenshot()
        return None

    async def close(self) -> None:
        with anyio.move_on_after(CLOSE_SECONDS, shield=True), suppress(Error):
            self.is_lost = True
            await self.interceptor.cancel_and_wait()
            await self.page.close()


def _endpoint(request: PageRequest) -> str:
    return request.url.partition("?")[0]


def _with_cause(response: Response, error: Error) -> Response:
    """The failure of a page that did not open. If the interceptor saw no cause, Chromium's is used."""
    cause = cause_in(error).partition(" at http")[0]
    if response.status >= 400 or response.failure not in (None, "network"):
        return response
    if response.failure and not response.message.startswith(CONNECTION_FAILED):  # the relay knew the cause
        return response
    if "Download is starting" in cause:
        return replace(
            response, failure="not-text", message="it is a download. file:download saves such files"
        )
    kind: FailureKind = "redirects" if "REDIRECT" in cause else "network"
    cause = unreachable_by(cause, response.url) or cause
    return Response(response.url, failure=kind, message=cause, attempts=response.attempts)


async def _accept_dialog(dialog: Dialog) -> None:
    with suppress(Error):
        await dialog.accept()


async def _close_popup(popup: Page) -> None:
    with suppress(Error):
        await popup.close()
