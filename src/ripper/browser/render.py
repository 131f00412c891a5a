"""Rendered pages: from the page store or the cache if they are there, else loaded in a tab."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import blake2b

import anyio
from playwright.async_api import Error
from playwright.async_api import Response as Document

from ripper.browser.finder import Finder
from ripper.browser.pool import Browser
from ripper.browser.script import BrowserCrash
from ripper.browser.tab import Tab, cause_in, failure_of
from ripper.engine.deadline import queueing
from ripper.errors import FailureKind
from ripper.fetch.downloader import too_large
from ripper.fetch.redirects import MAX_REDIRECTS
from ripper.fetch.retries import backoff
from ripper.fetch.scheduler import Reservation, Scheduler
from ripper.http.mediatypes import declared_type
from ripper.http.request import Request
from ripper.http.response import FetchError, HeaderPairs, RedirectDeclined, Response
from ripper.http.urls import absolute, checked

# In a stored reply: the URL at which the tab ended. Scripts can give one URL to many pages, so unlike a
# redirect it cannot stand for the page.
FINAL_URL = "ripper-final-url"
MOST_SCROLLS = 50
STILL_SCROLLS = 2  # in a row that add nothing, before a page counts as whole

_OF_THE_TRANSFER = ("content-type", "content-length", "content-encoding", "transfer-encoding", FINAL_URL)


@dataclass(frozen=True)
class RenderOptions:
    """What is done to a page before its HTML is taken."""

    wait_for: str | int | None = None  # a selector, or milliseconds
    scrolls: int = 0


async def stored_or_made(
    scheduler: Scheduler, request: Request, variant: str, make: Callable[[], Awaitable[Response]]
) -> Response:
    """The response that is stored under `variant`, or else that of `make()`, which is then stored.

    A live request is always made, except in a replay, which never calls `make`.
    """
    async with Reservation(scheduler) as reservation:
        stored = await reservation.claim(Request(checked(request.url), live_id=request.live_id), variant)
        return stored or await reservation.complete(await make())


async def render(browser: Browser, visit: Request, how: RenderOptions) -> Response:
    """The page as the browser shows it. Raises FetchError."""
    for _ in range(MAX_REDIRECTS):
        response = await _reply(browser, visit, how)
        if response.location is None:
            break
        if visit.may_redirect and not visit.may_redirect(response.location):
            cause = f"{visit.url}: it redirects to {response.location}, which is out of scope"
            raise RedirectDeclined(cause, kind="redirects", url=response.location)
        visit = Request(
            response.location,
            referrer=checked(visit.url),
            pace=visit.pace,
            may_redirect=visit.may_redirect,
            live_id=visit.live_id,
        )
    url = response.header(FINAL_URL) or response.url
    if response.failure or response.status >= 300:
        raise failure_of(visit.url, replace(response, url=url))
    headers = tuple(pair for pair in response.headers if pair[0] != FINAL_URL)
    return replace(response, url=url, headers=headers)


async def _reply(browser: Browser, visit: Request, how: RenderOptions) -> Response:
    variant = _variant(visit.url, visit.headers, how) + (f" {visit.live_id}" if visit.live_id else "")
    response = await stored_or_made(browser.scheduler, visit, variant, lambda: _loaded(browser, visit, how))
    final = response.header(FINAL_URL)
    if visit.pace == "crawler" and final and response.source == "network" and not response.failure:
        # A crawl collects a page under its final URL, and that is what the scraper will ask for.
        await browser.scheduler.store(checked(final), replace(response, url=checked(final)), variant)
    return response


def _variant(url: str, headers: HeaderPairs, how: RenderOptions) -> str:
    """The fragment counts, since an application may route by it."""
    particulars = (url.partition("#")[2], sorted(headers), how.wait_for, how.scrolls)
    if not any(particulars):
        return "rendered"
    return f"rendered:{blake2b(repr(particulars).encode(), digest_size=12).hexdigest()}"


async def _loaded(browser: Browser, visit: Request, how: RenderOptions) -> Response:
    url, settings, attempts = checked(visit.url), browser.settings, 0
    if refusal := await browser.scheduler.refusal(
        Request(url, referrer=visit.referrer, trusted=visit.trusted)
    ):
        return refusal
    while True:
        attempts += 1
        try:
            async with browser.slot("render"), browser.borrowed_tab() as tab:
                response = await _in_tab(browser, tab, visit, how)
                if response.failure or response.status >= 300:
                    await tab.close()  # it may be stuck, or still on its way to an error page
            await browser.copy_cookies_to_jar()
            if response.attempts == 1:
                response = replace(response, attempts=attempts)
            if response.url == url:
                return response
            return replace(response, url=url, headers=(*response.headers, (FINAL_URL, response.url)))
        except (BrowserCrash, TimeoutError) as error:
            if attempts > settings.max_retries:
                kind: FailureKind = "network" if isinstance(error, BrowserCrash) else "timeout"
                return Response(url, failure=kind, message=str(error), attempts=attempts)
        with queueing():
            await anyio.sleep(backoff(attempts, settings))


async def _in_tab(browser: Browser, tab: Tab, visit: Request, how: RenderOptions) -> Response:
    """Raises BrowserCrash or TimeoutError where another try may do better."""
    settings, url = browser.settings, checked(visit.url)
    seconds = settings.timeout_ms / 1000
    try:
        with tab.limit(seconds) as loading:
            document = await tab.open(visit)
        if loading.cancelled_caught:
            raise TimeoutError(f"the page did not load within {seconds:g} s (timeoutMs)")
        if document and visit.pace == "crawler":
            await _keep_as_sent(browser.scheduler, tab, document)
        if fault := await _drawn(tab, how, seconds):
            return Response(url, failure="timeout", message=fault)
        tab.raise_if_refused(visit.url)  # a script may have sent the tab on to an error
        response = await _taken(tab, document, seconds)
    except FetchError as error:
        if error.kind == "redirects" and visit.may_redirect and not visit.may_redirect(error.url):
            return Response(url, 302, (("location", error.url),))
        return tab.gate.document or Response(url, failure=error.kind, message=str(error))
    except Error as error:
        tab.raise_if_lost(error)
        return Response(url, failure="invalid", message=cause_in(error))
    if len(response.body) > settings.max_bytes:
        return Response(url, failure="too-large", message=too_large(settings.max_bytes))
    return response


async def _drawn(tab: Tab, how: RenderOptions, seconds: float) -> str | None:
    """Wait for the page's scripts. Gives what did not come in time, if anything."""
    finder, wanted = Finder(tab), how.wait_for
    if isinstance(wanted, str):
        found = None
        with tab.limit(seconds):
            found = await finder.until(lambda: finder.first(wanted))
        if found is None:
            return f'no element matched "{wanted}" (waitFor) within {seconds:g} s (timeoutMs)'
    elif wanted:
        await anyio.sleep(wanted / 1000)
    still = 0
    for scroll in range(how.scrolls + 1):
        with tab.limit(seconds) as limit:
            if scroll:
                moved = await tab.when_ready(lambda: finder.of_first(":root", "scroll", None))
                still = 0 if moved[0]["scrolled"] else still + 1
            await tab.settle()
        if limit.cancelled_caught or still >= STILL_SCROLLS:
            break
    return None


async def _taken(tab: Tab, document: Document | None, seconds: float) -> Response:
    with tab.limit(seconds):
        heard = tab.gate.document or Response(tab.page.url, 200)
        media_type = await tab.when_ready(lambda: tab.page.evaluate("document.contentType"))
        if "html" in media_type or document is None:
            body = (await tab.html()).encode(errors="replace")
        else:  # Chromium wraps JSON and plain text in a page of its own
            body = await document.body()
        url = tab.page.url if absolute(tab.page.url) else heard.url
        return Response(url, heard.status, _as_utf8(heard.headers, media_type), body, attempts=heard.attempts)
    return Response(tab.page.url, failure="timeout", message="the page's scripts kept it from being read")


async def _keep_as_sent(scheduler: Scheduler, tab: Tab, document: Document) -> None:
    """Store the page as its server sent it too, so that a later `html:fetch` need not ask again."""
    heard = tab.gate.document
    if (
        heard
        and heard.url == absolute(document.url)
        and heard.status == 200
        and not await scheduler.lookup(heard.url)
    ):
        with anyio.move_on_after(1), suppress(Error, UnicodeDecodeError):
            body = await document.body()
            if body.isascii() or "utf-8" in (heard.header("content-type") or "").lower():
                headers = _as_utf8(heard.headers, declared_type(heard.headers) or "text/html")
                await scheduler.store(heard.url, replace(heard, headers=headers, body=body))


def _as_utf8(headers: HeaderPairs, media_type: str) -> HeaderPairs:
    kept = (pair for pair in headers if pair[0] not in _OF_THE_TRANSFER)
    return (*kept, ("content-type", f"{media_type}; charset=utf-8"))
