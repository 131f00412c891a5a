"""Puts a tab's requests through the run's scheduler, so that the browser obeys the same rules as a fetch.

Chromium pauses every request and reports it as an event. `RequestInterceptor` then continues it, aborts it,
or fulfils it with a response from a mirror. There are two kinds of request:

- A page is a document of the main frame, or of a frame on the same host. It obeys robots.txt, waits for one
  of its host's slots, and is retried. Chromium pauses it a second time, when its response's headers arrive.
- Anything else, such as a script or an image, is sent at once. Only the run's headers, mirrors and address
  policy apply to it.

Chromium sends the requests and reads the bodies itself, so a `Response` from the network has no body here.
What is not paused here, such as a WebSocket, meets the address policy in `proxy_relay`, or else in `fence`.
Each redirect arrives as a new request. `render` describes a whole navigation.

The DevTools protocol is used directly, because Playwright's routes do not see redirects, and would carry
credentials along them.
"""

from __future__ import annotations

import asyncio
import contextvars
import time
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import anyio
from playwright.async_api import CDPSession, Error

from ripper.browser.cookies import SharedCookies
from ripper.browser.fence import Fence
from ripper.browser.net_errors import (
    CONNECTION_FAILED,
    is_untold,
    net_error_of,
    unreachable_by,
    with_net_error,
)
from ripper.browser.proxy_relay import Relay
from ripper.fetch.downloader import too_large
from ripper.fetch.headers import without_credentials
from ripper.fetch.proxies import silence_message
from ripper.fetch.redirects import leaves_origin
from ripper.fetch.refusals import judged
from ripper.fetch.reservation import Reservation
from ripper.fetch.retries import may_repeat, retry_delay
from ripper.fetch.scheduler import Scheduler, Slot
from ripper.fetch.transport_errors import TransportError
from ripper.http.mediatypes import declared_type, may_be_text, not_text
from ripper.http.outages import outage_in
from ripper.http.request import Request
from ripper.http.response import HeaderPairs, Response
from ripper.http.urls import absolute, host_of
from ripper.settings.model import Settings

Paused = Mapping[str, Any]  # a Fetch.requestPaused event, for a request or for its response

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")  # RFC 9110 9.2.1
_HEADERS_LEFT_TO_CHROMIUM = ("accept", "accept-encoding", "cookie")
_ERROR_PAGE_SECONDS = 2.0
_PERMANENT_ERRORS = ("Aborted", "AccessDenied", "BlockedByClient", "BlockedByResponse")


class Awaited(NamedTuple):
    """A request with no answer yet, and for how long it has had none."""

    url: str
    seconds: float


class RequestInterceptor:
    """Handles the paused requests of one tab, each in a task of its own."""

    def __init__(
        self,
        session: CDPSession,
        settings: Settings,
        scheduler: Scheduler,
        cookies: SharedCookies,
        relay: Relay | None,
        told: dict[str, str],
    ) -> None:
        """`told` is shared by a run's tabs: by host, the last outage that Chromium named afterwards."""
        self._told = told
        self.document: Response | None = None  # the response to the main frame's latest request
        # Tasks run in a copy of this, so that a wait for a slot pauses the time limit of the tab's caller.
        self.task_context = contextvars.Context()
        # Awaited before a request that may change something is sent, with its method and URL.
        self.before_unsafe: Callable[[str], Awaitable[bool]] | None = None
        self._session = session
        self._settings = settings
        self._scheduler = scheduler
        self._cookies = cookies
        self._relay = relay
        self.fence = None if relay else Fence(session, scheduler)
        self._main_frame = ""
        self._navigation: Request | None = None  # what the tab was last told to open
        self._page_url: str | None = None  # the main frame's latest request since then
        self._unanswered_since: float | None = None  # when that was first sent
        self._main_frame_task: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._awaited_events: dict[str, asyncio.Future[Paused]] = {}  # by Chromium's request id
        self._task_error: BaseException | None = None

    async def start(self) -> None:
        self._session.on("Fetch.requestPaused", self._on_paused)
        self._main_frame = (await self._session.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
        await self._session.send("Fetch.enable")
        # A service worker's own requests would not be paused. The bypass needs the Network domain.
        await self._session.send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0})
        await self._session.send("Network.setBypassServiceWorker", {"bypass": True})

    def begin(self, navigation: Request) -> None:
        """Give the main frame's next request the method, headers and body of `navigation`.

        Its pace and `may_redirect` also hold for the pages that follow, by a redirect, a script or a click.
        """
        self._navigation, self._page_url, self.document = navigation, None, None

    @property
    def navigating(self) -> bool:
        """Whether the main frame is waiting for a slot or for a response's headers."""
        return self._main_frame_task is not None and not self._main_frame_task.done()

    @property
    def awaited(self) -> Awaited | None:
        """The main frame's request, if it has been sent and nothing has answered it yet."""
        if self._page_url is None or self._unanswered_since is None or not self.navigating:
            return None
        return Awaited(self._page_url, time.monotonic() - self._unanswered_since)

    def why_silent(self) -> str | None:
        """For a caller whose time is up: the message, if the site has not answered the main frame."""
        return silence_message(awaited.url, self._settings) if (awaited := self.awaited) else None

    async def wait_for_navigation(self) -> None:
        """Wait until the tab is not `navigating`. Raises any unexpected error that ended a request's task."""
        while self._main_frame_task and self.navigating:
            await asyncio.wait([self._main_frame_task])
        if self._task_error:
            raise self._task_error

    def cancel(self) -> None:
        """Release the slots that the tab holds or waits for, and abort all requests until `begin`."""
        self._navigation = None
        for task in self._tasks:
            task.cancel()

    async def cancel_and_wait(self) -> None:
        self.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def stop_script(self) -> None:
        """End the page's running script. It takes this session, since a stuck page cannot open a new one."""
        await self._session.send("Runtime.terminateExecution")

    # Events.

    def _on_paused(self, event: Paused) -> None:
        """Pass the event to the task that is waiting for it, or else start a task for it."""
        is_response = "responseStatusCode" in event or "responseErrorReason" in event
        request_id = event.get("requestId" if is_response else "redirectedRequestId", "")
        awaited = self._awaited_events.pop(request_id, None)
        if awaited and not awaited.done():
            awaited.set_result(event)
            return
        work = self._continue(event) if is_response else self._handle_request(event)
        task = self._start(work)
        if self._is_main(event) and not is_response:
            if self._main_frame_task and "redirectedRequestId" not in event:
                self._main_frame_task.cancel()  # the tab is leaving for another page
            self._main_frame_task = task

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work, context=self.task_context.copy())
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    def _next_event(self, event: Paused) -> asyncio.Future[Paused]:
        """The future response or redirect of this request. Call it before the command that causes that."""
        future = self._awaited_events[event["requestId"]] = asyncio.get_running_loop().create_future()
        return future

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if not isinstance(error, Error):  # Playwright's errors only say that the request or its tab is gone
            self._task_error = self._task_error or error

    def _is_main(self, event: Paused) -> bool:
        return bool(event["resourceType"] == "Document" and event["frameId"] == self._main_frame)

    # The life of one request.

    async def _handle_request(self, event: Paused) -> None:
        url, navigation = absolute(event["request"]["url"]), self._navigation
        if url is None:  # it is not HTTP
            return await self._continue(event)
        is_main, is_first = self._is_main(event), self._page_url is None
        if navigation is None or (is_first and not is_main):  # it comes from the tab's previous page
            return await self._abort(event)
        same_host = host_of(url) == host_of(absolute(navigation.url) or url)
        is_page = is_main or (event["resourceType"] == "Document" and same_host)
        request = Request(
            url,
            navigation.method if is_first else event["request"]["method"],
            inherited_headers(navigation, url, is_first=is_first),
            navigation.body if is_first else None,
            session_headers=()
            if leaves_origin(absolute(navigation.url) or url, url)
            else navigation.session_headers,
            purpose="login" if navigation.purpose == "login" else "navigation",
            repeatable=(navigation.method if is_first else event["request"]["method"]) == "GET",
            referrer=self._page_url or navigation.referrer,
            trusted=navigation.trusted and same_host,
            pace=navigation.pace,
            robots=is_page,
            binary=True,
            store=False,
        )
        if is_main:
            if not is_first and navigation.may_redirect and not navigation.may_redirect(url):
                refusal = Response(url, failure="redirects", message="it is outside the allowed origins")
                return await self._answer_locally(event, refusal)
            self._page_url, self._unanswered_since = url, None
            if self.fence and not is_first:
                # Not awaited, since Chromium answers these commands only once the navigation is over.
                self._start(self.fence.adjust_to(url, may_lower=False))
        if is_page:
            return await self._load_page(event, request)
        answer = await self._scheduler.admit(request)
        if isinstance(answer, Slot):
            if await self._may_leave(event):
                return await self._send(event, answer)
            answer = _held_back(url)
        return await self._answer_locally(event, answer)

    async def _load_page(self, event: Paused, request: Request) -> None:
        """Send a page's request, with retries. Each attempt holds a slot until the headers have come."""
        url, attempts = request.url, 0
        overrides = {"method": request.method}
        if request.body:
            overrides["postData"] = b64encode(request.body).decode()
        with suppress(TimeoutError):  # Chromium did not repeat the request, so nothing is left to answer
            async with Reservation(self._scheduler) as reservation:
                answer = await reservation.acquire(request)
                while isinstance(answer, Slot):
                    if not await self._may_leave(event):
                        await reservation.release()
                        answer = _held_back(url)
                        break
                    attempts += 1
                    await self._give_cookies(url, answer)
                    arrival = self._next_event(event)
                    await self._send(event, answer, interceptResponse=True, **overrides)
                    answer.let_next_follow()
                    event, response = await self._wait_for_response(event, arrival, url, attempts)
                    response = await self._judged(event, request, response)
                    error, is_get = _transport_error(event, response), request.method == "GET"
                    # The browser repeats only a GET.
                    delay = retry_delay(request, response, self._settings, error) if is_get else None
                    if delay is not None:
                        answer = await reservation.retry(response, delay)
                    else:
                        repeatable = is_get and may_repeat(request, response, self._settings, error)
                        answer, attempts = await reservation.conclude(response, may_repeat=repeatable), 0
                        if not isinstance(answer, Slot):
                            return await self._deliver(event, answer)
                    if isinstance(answer, Slot):
                        event = await self._repeat(event, url)
                await self._answer_locally(event, answer)
        return None

    async def _may_leave(self, event: Paused) -> bool:
        method, url = event["request"]["method"], event["request"]["url"]
        return not self.before_unsafe or method in SAFE_METHODS or await self.before_unsafe(f"{method} {url}")

    async def _give_cookies(self, url: str, slot: Slot) -> None:
        """Give Chromium the jar's cookies, and the settings' Cookie header if this origin may have it."""
        await self._cookies.copy_to_browser(url)
        configured = _cookie_header(self._settings.headers)
        if configured and configured.partition(";")[0].strip() in _cookie_header(slot.headers):
            await self._cookies.add_header(url, configured)

    async def _wait_for_response(
        self, sent: Paused, arrival: asyncio.Future[Paused], url: str, attempts: int
    ) -> tuple[Paused, Response]:
        """The response's event and what it says, or `sent` and a failure if none comes in time."""
        seconds = self._settings.timeout_ms / 1000
        if is_main := self._is_main(sent):
            self._unanswered_since = self._unanswered_since or time.monotonic()
        with anyio.move_on_after(seconds):
            event = await arrival
            if is_main:
                self._unanswered_since = None
            response = _response_of(event, url, attempts, self._settings.max_bytes)
            if response.failure == "network" and self._relay:
                cause = self._relay.why_failed(url)
                if not cause and event["responseErrorReason"] == "Failed":  # as for a refused certificate
                    cause = await self._relay.why_untrusted(url)
                response.message = cause or response.message
            return event, response
        cause = silence_message(url, self._settings)
        return sent, Response(url, failure="timeout", message=cause, attempts=attempts)

    async def _judged(self, event: Paused, request: Request, response: Response) -> Response:
        """An error as a block, if its body shows one. `render` judges other pages once scripts have run."""
        if response.failure or response.status < 400:
            return response
        body = b""
        with anyio.move_on_after(_ERROR_PAGE_SECONDS), suppress(Error):
            read = await self._session.send("Fetch.getResponseBody", {"requestId": event["requestId"]})
            body = b64decode(read["body"]) if read["base64Encoded"] else read["body"].encode(errors="replace")
        return replace(judged(request, replace(response, body=body), self._settings), body=b"")

    async def _repeat(self, event: Paused, url: str) -> Paused:
        """Make Chromium request `url` again within the same navigation, by redirecting it to itself."""
        repeated = self._next_event(event)
        await self._fulfil(event, Response(url, 307, (("location", url),)))
        return await asyncio.wait_for(repeated, self._settings.timeout_ms / 1000)

    async def _deliver(self, event: Paused, response: Response) -> None:
        """Let Chromium go on with the last attempt's outcome, unless that is a body that we refuse."""
        if self._is_main(event):
            self.document = response
        if self._is_main(event) and response.failure and is_untold(response.message):
            message = with_net_error(response.message, await self._continue_to_error(event), response.url)
            self.document = replace(response, message=message)
            if outage_in(message):
                self._told[host_of(response.url)] = message
        elif response.failure in (None, "network"):
            await self._continue(event)
        elif response.failure == "timeout":  # the request is still under way, and not paused
            await self._session.send("Page.stopLoading")
        else:
            await self._abort(event)

    async def _continue_to_error(self, event: Paused) -> str:
        """Let a failed request end, and return Chromium's name for its error, which it tells only then."""
        told: asyncio.Future[str] = asyncio.get_running_loop().create_future()

        def on_failed(failure: Mapping[str, Any]) -> None:
            if failure["requestId"] == event.get("networkId") and not told.done():
                told.set_result(failure["errorText"])

        self._session.on("Network.loadingFailed", on_failed)
        try:
            await self._continue(event)
            with anyio.move_on_after(_ERROR_PAGE_SECONDS):
                return await told
            return ""
        finally:
            self._session.remove_listener("Network.loadingFailed", on_failed)

    async def _answer_locally(self, event: Paused, response: Response) -> None:
        """End a request with a refusal or a mirror's response, in place of sending it."""
        if response.failure and is_untold(response.message):  # an earlier failure, of a host that is given up
            response = replace(response, message=self._told.get(host_of(response.url), response.message))
        if self._is_main(event):
            self.document = response
        if response.failure:
            await self._abort(event)
        else:
            await self._fulfil(event, response)

    # Commands to Chromium.

    async def _send(self, event: Paused, slot: Slot, **options: bool | str) -> None:
        if self._relay and not slot.public_only and (url := absolute(event["request"]["url"])):
            self._relay.destinations.allow(url)
        headers = _merged_headers(event["request"]["headers"], slot.headers, self._settings.headers)
        await self._command("continueRequest", event, headers=_entries(headers.items()), **options)

    async def _continue(self, event: Paused) -> None:
        await self._command("continueRequest", event)

    async def _abort(self, event: Paused) -> None:
        # With any other reason, Chromium would replace the tab's page by an error page.
        await self._command("failRequest", event, errorReason="Aborted")

    async def _fulfil(self, event: Paused, response: Response) -> None:
        body, headers = b64encode(response.body).decode(), _entries(response.headers)
        await self._command(
            "fulfillRequest", event, responseCode=response.status, responseHeaders=headers, body=body
        )

    async def _command(self, name: str, event: Paused, **arguments: Any) -> None:
        await self._session.send(f"Fetch.{name}", {"requestId": event["requestId"], **arguments})


def inherited_headers(navigation: Request, url: str, *, is_first: bool) -> HeaderPairs:
    """Those of the navigation's own headers that go with the tab's request for `url`."""
    start = absolute(navigation.url) or url
    if host_of(url) != host_of(start):
        return ()
    # On the same host, plain HTTP is another origin, and would expose the credentials.
    headers = without_credentials(navigation.headers) if leaves_origin(start, url) else navigation.headers
    # Only the first request has the navigation's body.
    return tuple(pair for pair in headers if is_first or pair[0].lower() != "content-type")


def _merged_headers(
    chromiums: Mapping[str, str], ours: Mapping[str, str], configured: Mapping[str, str]
) -> dict[str, str]:
    """Chromium's headers, overridden by the run's.

    Sites choose their scripts by User-Agent, so ours is appended to Chromium's, unless the settings'
    `configured` headers give one.
    """
    # Without its Cookie header Chromium makes a new one, which has any login made while the request waited.
    headers = {name.lower(): value for name, value in chromiums.items() if name.lower() != "cookie"}
    is_agent_configured = any(name.lower() == "user-agent" for name in configured)
    for name, value in ((name.lower(), value) for name, value in ours.items()):
        if name == "user-agent" and not is_agent_configured:
            agent = headers.get(name, "").removesuffix(value).rstrip()  # a redirect may have ours already
            headers[name] = f"{agent} {value}".lstrip()
        elif name not in _HEADERS_LEFT_TO_CHROMIUM:
            headers[name] = value
    return headers


def _held_back(url: str) -> Response:
    return Response(url, failure="network", message="it may act on the site, and was not sent")


def _cookie_header(headers: Mapping[str, str]) -> str:
    return "; ".join(value for name, value in headers.items() if name.lower() == "cookie")


def _response_of(event: Paused, url: str, attempts: int, max_bytes: int) -> Response:
    """The status and headers in a response's event, as a failure if its type or length is unacceptable."""
    if "responseStatusCode" not in event:
        reason = event["responseErrorReason"]
        cause = unreachable_by(net_error_of(reason), url) or f"{CONNECTION_FAILED} ({reason})"
        return Response(url, failure="network", message=cause, attempts=attempts)
    pairs = ((each["name"].lower(), each["value"]) for each in event.get("responseHeaders", ()))
    # Cookies reach the run from the browser's own store, which knows the ones that it refused.
    headers = tuple(pair for pair in pairs if pair[0] != "set-cookie")
    response = Response(url, event["responseStatusCode"], headers, attempts=attempts)
    length = response.header("content-length") or ""  # Chromium reads the body
    response.size = int(length) if length.isdecimal() and len(length) < 16 else 0
    length, declared = response.header("content-length") or "", declared_type(headers)
    if response.status < 300 and not may_be_text(declared):
        return replace(response, failure="not-text", message=not_text(declared))
    if length.isdecimal() and float(length) > max_bytes:
        return replace(response, failure="too-large", message=too_large(max_bytes))
    return response


def _transport_error(event: Paused, response: Response) -> TransportError | None:
    if response.failure != "network":
        return None
    return TransportError(response.message, permanent=event["responseErrorReason"] in _PERMANENT_ERRORS)


def _entries(headers: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in headers]
