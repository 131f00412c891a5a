"""Holds each of a tab's requests until the run's desk lets it go.

Pages wait for their host's turn and obey robots.txt. What a page loads beside itself does neither, but has
the same headers, mirrors and rule about private addresses. The DevTools protocol is used directly, because
Playwright's routes do not see redirects, and would carry credentials along them.
"""

from __future__ import annotations

import asyncio
import contextvars
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import anyio
from playwright.async_api import CDPSession, Error

from ripper.browser.cookies import SharedCookies
from ripper.fetch.downloader import too_large
from ripper.fetch.retries import retry_delay
from ripper.fetch.scheduler import Reservation, Scheduler, Slot
from ripper.fetch.transport import TransportError
from ripper.http.mediatypes import declared_type, may_be_text, not_text
from ripper.http.request import Request
from ripper.http.response import HeaderPairs, Response
from ripper.http.urls import absolute, host_of
from ripper.settings.model import Settings

Paused = Mapping[str, Any]  # a Fetch.requestPaused event

_CHROMIUMS_OWN = ("accept", "accept-encoding", "cookie")
_LASTING_ERRORS = ("Aborted", "AccessDenied", "BlockedByClient", "BlockedByResponse")


class RequestInterceptor:
    def __init__(
        self, session: CDPSession, settings: Settings, scheduler: Scheduler, cookies: SharedCookies
    ) -> None:
        self.document: Response | None = None  # how the tab's latest page was answered
        self.clock = contextvars.Context()  # holds the time limit that stands still while a page queues
        self._session = session
        self._settings = settings
        self._scheduler = scheduler
        self._cookies = cookies
        self._main_frame = ""
        self._visit: Request | None = None
        self._page: str | None = None
        self._navigation: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._sequels: dict[str, asyncio.Future[Paused]] = {}
        self._broken: BaseException | None = None

    async def start(self) -> None:
        self._session.on("Fetch.requestPaused", self._paused)
        self._main_frame = (await self._session.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
        await self._session.send("Fetch.enable")
        # A service worker's own requests would not come by here. The bypass needs the Network domain.
        await self._session.send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0})
        await self._session.send("Network.setBypassServiceWorker", {"bypass": True})

    def expect(self, visit: Request) -> None:
        self._visit, self._page, self.document = visit, None, None

    @property
    def navigating(self) -> bool:
        return self._navigation is not None and not self._navigation.done()

    async def passed(self) -> None:
        """Wait until no page is queued or on its way."""
        while self._navigation and self.navigating:
            await asyncio.wait([self._navigation])
        if self._broken:
            raise self._broken

    def give_up(self) -> None:
        """Give back the turns that the tab holds or waits for, and let nothing out until the next visit."""
        self._visit = None
        for task in self._tasks:
            task.cancel()

    async def shut(self) -> None:
        self.give_up()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def stop_script(self) -> None:
        """End the page's running script. A session opened now could not: the page must answer for that."""
        await self._session.send("Runtime.terminateExecution")

    def _paused(self, event: Paused) -> None:
        is_response = "responseStatusCode" in event or "responseErrorReason" in event
        waiting = self._sequels.pop(
            event.get("requestId" if is_response else "redirectedRequestId", ""), None
        )
        if waiting and not waiting.done():
            waiting.set_result(event)
            return
        work = self._let_go(event) if is_response else self._admit(event)
        task = asyncio.create_task(work, context=self.clock.copy())
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        if self._is_main(event) and not is_response:
            if self._navigation and "redirectedRequestId" not in event:
                self._navigation.cancel()  # the tab has turned to another page
            self._navigation = task

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if not isinstance(error, Error):  # that only says that the request or its tab is gone
            self._broken = self._broken or error

    def _is_main(self, event: Paused) -> bool:
        return bool(event["resourceType"] == "Document" and event["frameId"] == self._main_frame)

    async def _admit(self, event: Paused) -> None:
        url, visit, page = absolute(event["request"]["url"]), self._visit, self._page
        if url is None:
            return await self._let_go(event)
        if visit is None or (page is None and not self._is_main(event)):  # from a page that is done with
            return await self._abort(event)
        is_first = page is None
        at_home = host_of(url) == host_of(absolute(visit.url) or url)
        is_page = self._is_main(event) or (event["resourceType"] == "Document" and at_home)
        request = Request(
            url,
            visit.method if is_first else event["request"]["method"],
            tuple(
                pair for pair in visit.headers if at_home and (is_first or pair[0].lower() != "content-type")
            ),
            visit.body if is_first else None,
            referrer=page or visit.referrer,
            trusted=visit.trusted and at_home,
            pace=visit.pace,
            robots=is_page,
            binary=True,
            store=False,
        )
        if self._is_main(event):
            if page and visit.may_redirect and not visit.may_redirect(url):
                return await self._answer(
                    event, Response(url, failure="redirects", message="it is outside the allowed origins")
                )
            self._page = url
        if is_page:
            return await self._load(event, request)
        answer = await self._scheduler.admit(request)
        return await (self._send(event, answer) if isinstance(answer, Slot) else self._answer(event, answer))

    async def _load(self, event: Paused, request: Request) -> None:
        """Request a page in one of its host's slots, which is held until the headers have come."""
        url, body, attempts = request.url, request.body, 0
        changes = {"method": request.method} | ({"postData": b64encode(body).decode()} if body else {})
        with suppress(TimeoutError):
            async with Reservation(self._scheduler) as reservation:
                answer = await reservation.acquire(request)
                while isinstance(answer, Slot):
                    attempts += 1
                    await self._lend_cookies(url, answer)
                    heard = self._sequel(event)
                    await self._send(event, answer, interceptResponse=True, **changes)
                    event, response = await self._hear(event, heard, url, attempts)
                    delay = self._retry_delay(event, request, response)
                    if delay is None:
                        await reservation.complete(response)
                        return await self._answer(event, response, heard=True)
                    answer = await reservation.retry(response, delay)
                    if isinstance(answer, Slot):
                        # A redirect to itself makes Chromium ask again, within the same navigation.
                        asked_again = self._sequel(event)
                        await self._fulfil(event, Response(url, 307, (("location", url),)))
                        event = await asyncio.wait_for(asked_again, self._settings.timeout_ms / 1000)
                await self._answer(event, answer)
        return None

    def _sequel(self, event: Paused) -> asyncio.Future[Paused]:
        future = self._sequels[event["requestId"]] = asyncio.get_running_loop().create_future()
        return future

    async def _lend_cookies(self, url: str, turn: Slot) -> None:
        await self._cookies.lend(url)
        written = next(
            (value for name, value in self._settings.headers.items() if name.lower() == "cookie"), ""
        )
        sent = "; ".join(value for name, value in turn.headers.items() if name.lower() == "cookie")
        if written and written.partition(";")[0].strip() in sent:
            await self._cookies.lend_header(url, written)

    async def _hear(
        self, request: Paused, heard: asyncio.Future[Paused], url: str, attempts: int
    ) -> tuple[Paused, Response]:
        seconds = self._settings.timeout_ms / 1000
        with anyio.move_on_after(seconds):
            event = await heard
            return event, reply_of(event, url, attempts, self._settings.max_bytes)
        cause = f"no response within {seconds:g} s (timeoutMs)"
        return request, Response(url, failure="timeout", message=cause, attempts=attempts)

    def _retry_delay(self, event: Paused, request: Request, response: Response) -> float | None:
        """As for any other request, except that the browser repeats only a GET."""
        if request.method != "GET":
            return None
        error = None
        if response.failure == "network":
            error = TransportError(
                response.message, permanent=event["responseErrorReason"] in _LASTING_ERRORS
            )
        return retry_delay(request, response, self._settings, error)

    async def _answer(self, event: Paused, response: Response, *, heard: bool = False) -> None:
        if self._is_main(event):
            self.document = response
        if heard and response.failure in (None, "network"):
            await self._let_go(event)
        elif heard and response.failure == "timeout":
            await self._session.send("Page.stopLoading")
        elif response.failure:
            await self._abort(event)
        else:
            await self._fulfil(event, response)

    async def _send(self, event: Paused, turn: Slot, **options: bool | str) -> None:
        headers = browser_headers(event["request"]["headers"], turn.headers, self._settings.headers)
        await self._command("continueRequest", event, headers=_listed(tuple(headers.items())), **options)

    async def _let_go(self, event: Paused) -> None:
        await self._command("continueRequest", event)

    async def _abort(self, event: Paused) -> None:
        # With this reason alone, the tab stays on the page that it has.
        await self._command("failRequest", event, errorReason="Aborted")

    async def _fulfil(self, event: Paused, response: Response) -> None:
        body, headers = b64encode(response.body).decode(), _listed(response.headers)
        await self._command(
            "fulfillRequest", event, responseCode=response.status, responseHeaders=headers, body=body
        )

    async def _command(self, name: str, event: Paused, **arguments: Any) -> None:
        await self._session.send(f"Fetch.{name}", {"requestId": event["requestId"], **arguments})


def browser_headers(
    own: Mapping[str, str], ours: Mapping[str, str], written: Mapping[str, str]
) -> dict[str, str]:
    """Chromium's headers with the run's. Sites choose their scripts by User-Agent, so ours is added to it."""
    headers = {name.lower(): value for name, value in own.items()}
    has_own_agent = any(name.lower() == "user-agent" for name in written)
    for name, value in ((name.lower(), value) for name, value in ours.items()):
        if name == "user-agent" and not has_own_agent:
            headers[name] = f"{headers.get(name, '').removesuffix(value).rstrip()} {value}".lstrip()
        elif name not in _CHROMIUMS_OWN:
            headers[name] = value
    return headers


def reply_of(event: Paused, url: str, attempts: int, max_bytes: int) -> Response:
    if "responseStatusCode" not in event:
        cause = f"the connection failed ({event['responseErrorReason']})"
        return Response(url, failure="network", message=cause, attempts=attempts)
    pairs = ((each["name"].lower(), each["value"]) for each in event.get("responseHeaders", ()))
    # Cookies reach the run from the browser's own store, which knows the ones that it refused.
    headers = tuple(pair for pair in pairs if pair[0] != "set-cookie")
    response = Response(url, event["responseStatusCode"], headers, attempts=attempts)
    length, declared = response.header("content-length") or "", declared_type(headers)
    if response.status < 300 and not may_be_text(declared):
        return replace(response, failure="not-text", message=not_text(declared))
    if length.isdecimal() and float(length) > max_bytes:
        return replace(response, failure="too-large", message=too_large(max_bytes))
    return response


def _listed(headers: HeaderPairs) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in headers]
