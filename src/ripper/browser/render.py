"""Renders a page: `render` is to the browser what `Fetcher.fetch` is to plain HTTP.

`browser:fetch` and `crawler.render` call it. One navigation goes like this:

1. `_stored_or_loaded` looks for the rendered page in the page store and the cache. It is kept there under a
   variant, apart from the HTML that the server sends for the same URL.
2. Failing that, `_load_with_retries` borrows a tab from the `Browser`, and `Tab.open` navigates it.
3. Chromium pauses the page's request. The tab's `RequestInterceptor` waits for a slot from the scheduler,
   sends the request, and leaves the status and headers in its `document`. It does the same for each
   redirect.
4. `_wait_for_content` waits for `waitFor`, scrolls, and lets the page's scripts come to rest.
5. `_read_page` joins the page's HTML to that status and those headers. The tab's cookies are copied to the
   run's jar, and the response is stored, also if it is a failure.

Retries happen at two levels. The interceptor repeats a request that failed, such as a 503. This module
repeats the whole navigation if the tab crashed or the page did not load in time. Neither repeats a POST.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import blake2b

import anyio
from playwright.async_api import Error
from playwright.async_api import Response as PageResponse

from ripper.browser.finder import Finder
from ripper.browser.interceptor import SAFE_METHODS
from ripper.browser.pool import Browser
from ripper.browser.script import BrowserCrash
from ripper.browser.scrolling import Scroller, ScrollError
from ripper.browser.tab import Tab, cause_in, failure_of
from ripper.engine.deadline import queueing
from ripper.errors import FailureKind
from ripper.fetch.downloader import too_large
from ripper.fetch.redirects import MAX_REDIRECTS
from ripper.fetch.refusals import judged
from ripper.fetch.reservation import Reservation
from ripper.fetch.retries import backoff
from ripper.fetch.scheduler import Scheduler
from ripper.http.mediatypes import declared_type
from ripper.http.outages import outage_in
from ripper.http.request import Request
from ripper.http.response import FetchError, HeaderPairs, RedirectDeclined, Response
from ripper.http.urls import absolute, checked

# A header of a stored response, with the URL at which the tab ended. Scripts can give one URL to many pages,
# so the page is stored under the URL that was requested, and not as a redirect to this one.
FINAL_URL = "ripper-final-url"

_REPLACED_HEADERS = ("content-type", "content-length", "content-encoding", "transfer-encoding", FINAL_URL)


@dataclass(frozen=True)
class RenderOptions:
    """What is done to a page before its HTML is taken."""

    wait_for: str | int | None = None  # a selector, or milliseconds
    scroll: bool | int = False  # until the page stops growing, or this many times


async def stored_or_made(
    scheduler: Scheduler, request: Request, variant: str, make: Callable[[], Awaitable[Response]]
) -> Response:
    """The response that is stored under `variant`, or else that of `make()`, which is then stored.

    A live request is always made, except in a replay, which never calls `make`.
    """
    async with Reservation(scheduler) as reservation:
        wanted = Request(
            checked(request.url), live_id=request.live_id, refresh=request.refresh, lastmod=request.lastmod
        )
        stored = await reservation.claim(wanted, variant)
        return stored or await reservation.complete(await make())


async def render(browser: Browser, request: Request, options: RenderOptions) -> Response:
    """Return the page as the browser shows it. Raises FetchError."""
    # Chromium follows redirects itself. One that comes back here was declined when the response was stored,
    # and this caller may allow it.
    for _ in range(MAX_REDIRECTS):
        response = await _stored_or_loaded(browser, request, options)
        if response.location is None:
            break
        if request.may_redirect and not request.may_redirect(response.location):
            cause = f"{request.url}: it redirects to {response.location}, which is out of scope"
            raise RedirectDeclined(cause, kind="redirects", url=response.location)
        request = Request(
            response.location,
            referrer=checked(request.url),
            pace=request.pace,
            may_redirect=request.may_redirect,
            live_id=request.live_id,
        )
    url = response.header(FINAL_URL) or response.url
    if response.failure or response.status >= 300:
        raise failure_of(request.url, replace(response, url=url))
    headers = tuple(pair for pair in response.headers if pair[0] != FINAL_URL)
    return replace(response, url=url, headers=headers)


async def _stored_or_loaded(browser: Browser, request: Request, options: RenderOptions) -> Response:
    variant = _variant(request.url, request.headers, options) + (
        f" {request.live_id}" if request.live_id else ""
    )
    response = await stored_or_made(
        browser.scheduler, request, variant, lambda: _load_until_accepted(browser, request, options)
    )
    if response.source != "network":  # whoever stored it may have had no `expect`, or other settings
        stored, response = response, judged(request, response, browser.settings)
        if response.failure and not stored.failure and not request.refresh:
            return await _stored_or_loaded(browser, replace(request, refresh=True), options)
    final = response.header(FINAL_URL)
    if request.pace == "crawler" and final and response.source == "network" and not response.failure:
        # A crawl collects a page under its final URL, and that is what the scraper will request.
        await browser.scheduler.store(checked(final), replace(response, url=checked(final)), variant)
    return response


def _variant(url: str, headers: HeaderPairs, options: RenderOptions) -> str:
    """The variant under which a rendered page is stored. It is part of the page store's format.

    The fragment counts, since an application may route by it. Format 1 spells `scroll: true` as 50.
    """
    scroll = 50 if options.scroll is True else "50" if options.scroll == 50 else int(options.scroll)
    distinctions = (url.partition("#")[2], sorted(headers), options.wait_for, scroll)
    if not any(distinctions):
        return "rendered"
    return f"rendered:{blake2b(repr(distinctions).encode(), digest_size=12).hexdigest()}"


async def _load_until_accepted(browser: Browser, request: Request, options: RenderOptions) -> Response:
    """Load the page, and again if what it shows is a block or the end of the session."""
    scheduler, settings, attempts = browser.scheduler, browser.settings, 0
    while True:
        attempts += 1
        generation = await scheduler.session_generation()
        loaded = await _load_with_retries(browser, request, options)
        was_redirected = loaded.header(FINAL_URL) is not None and request.method == "GET"
        if was_redirected and not request.logins and await scheduler.session_generation() > generation:
            request = replace(request, logins=1)  # the old session's end may have led it there
            continue
        if loaded.failure or loaded.status >= 300:  # the interceptor has dealt with these
            return loaded
        response = judged(request, loaded, settings)
        is_last = request.method != "GET" or attempts > settings.max_retries
        with queueing():
            await scheduler.report_rendered(replace(request, url=loaded.url), response, is_last)
            if response.failure == "blocked" and not is_last:
                await anyio.sleep(backoff(attempts, settings))
            elif response.failure != "session" or request.method != "GET":
                return replace(response, attempts=max(attempts, response.attempts))
            elif await scheduler.renew_session(generation, request.logins):
                request = replace(request, logins=request.logins + 1)
            else:
                return response


async def _load_with_retries(browser: Browser, request: Request, options: RenderOptions) -> Response:
    """Load the page, in another tab after each crash or timeout. A failure is returned as a Response."""
    url, settings, attempts = checked(request.url), browser.settings, 0
    # Checked first, so that a refused URL does not start Chromium.
    refusal = await browser.scheduler.refusal(
        Request(url, referrer=request.referrer, trusted=request.trusted)
    )
    if refusal:
        return refusal
    while True:
        attempts, has_opened = attempts + 1, False
        try:
            async with browser.slot("render"), browser.borrowed_tab() as tab:
                has_opened = True
                response = await _load_in_tab(browser, tab, request, options)
                if response.failure or response.status >= 300:
                    await tab.close()  # it may be stuck, or still on its way to an error page
            await browser.copy_cookies_to_jar()
            if response.attempts == 1:  # else the interceptor retried, and its count stands
                response = replace(response, attempts=attempts)
            if response.url == url:
                return response
            return replace(response, url=url, headers=(*response.headers, (FINAL_URL, response.url)))
        except (BrowserCrash, TimeoutError) as error:
            may_have_acted = request.method not in SAFE_METHODS and has_opened
            if attempts > settings.max_retries or may_have_acted:
                cause = _not_sent_again(str(error), request.method) if may_have_acted else str(error)
                kind: FailureKind = "network" if isinstance(error, BrowserCrash) else "timeout"
                return Response(url, failure=kind, message=cause, attempts=attempts)
        with queueing():
            await anyio.sleep(backoff(attempts, settings))


def _not_sent_again(cause: str, method: str) -> str:
    outage = outage_in(cause)  # whose cure, to run again, may not be safe
    return f"{outage.cause.why if outage else cause}. A {method} is not sent again"


async def _load_in_tab(browser: Browser, tab: Tab, request: Request, options: RenderOptions) -> Response:
    """Navigate once. Raises BrowserCrash or TimeoutError if a retry may help, and returns other failures."""
    settings, url = browser.settings, checked(request.url)
    seconds = settings.timeout_ms / 1000
    try:
        with tab.limit(seconds) as loading:
            document = await tab.open(request)
        if loading.cancelled_caught:
            too_slow = f"the page did not load within {seconds:g} s (timeoutMs)"
            raise TimeoutError(tab.interceptor.why_silent() or too_slow)
        if document and request.pace == "crawler":
            await _store_unrendered(browser, tab, document)
        if fault := await _wait_for_content(tab, options, seconds):
            shown = await _read_page(tab, document, seconds)  # a block never has what is waited for
            is_refusal = judged(replace(request, expect=None), shown, settings).failure
            return (
                shown if is_refusal and not shown.failure else Response(url, failure="timeout", message=fault)
            )
        tab.raise_if_refused(request.url)  # a script may have sent the tab on to an error
        response = await _read_page(tab, document, seconds)
    except FetchError as error:
        if error.kind == "redirects" and request.may_redirect and not request.may_redirect(error.url):
            # Stored as a redirect, since the refusal holds only for this caller.
            return Response(url, 302, (("location", error.url),))
        return tab.interceptor.document or Response(url, failure=error.kind, message=str(error))
    except Error as error:
        tab.raise_if_lost(error)
        return Response(url, failure="invalid", message=cause_in(error))
    if len(response.body) > settings.max_bytes:
        return Response(url, failure="too-large", message=too_large(settings.max_bytes))
    return response


async def _wait_for_content(tab: Tab, options: RenderOptions, seconds: float) -> str | None:
    """Wait and scroll as `options` say. Returns the cause if the content did not all come."""
    finder, wait_for = Finder(tab), options.wait_for
    if isinstance(wait_for, str):
        found = None
        with tab.limit(seconds):
            found = await finder.until(lambda: finder.first(wait_for))
        if found is None:
            return f'no element matched "{wait_for}" (waitFor) within {seconds:g} s (timeoutMs)'
    elif wait_for:
        await anyio.sleep(wait_for / 1000)
    with tab.limit(2 * seconds):
        await (tab.settle() if wait_for else tab.wait_for_data(seconds))
    try:
        if options.scroll:
            await Scroller(tab, seconds).scroll(options.scroll)
    except ScrollError as error:
        return str(error)
    return None


async def _read_page(tab: Tab, document: PageResponse | None, seconds: float) -> Response:
    """The tab's present content as UTF-8, with the status and headers that its server sent."""
    with tab.limit(seconds):
        received = tab.interceptor.document or Response(tab.page.url, 200)
        media_type = await tab.when_ready(lambda: tab.page.evaluate("document.contentType"))
        if "html" in media_type or document is None:
            body = (await tab.html()).encode(errors="replace")
        else:  # Chromium wraps JSON and plain text in a page of its own
            body = await document.body()
        url = tab.page.url if absolute(tab.page.url) else received.url
        return Response(
            url, received.status, _as_utf8(received.headers, media_type), body, attempts=received.attempts
        )
    return Response(tab.page.url, failure="timeout", message="the page's scripts kept it from being read")


async def _store_unrendered(browser: Browser, tab: Tab, document: PageResponse) -> None:
    """Also store the page as its server sent it, so that a later `html:fetch` needs no request."""
    scheduler, settings, received = browser.scheduler, browser.settings, tab.interceptor.document
    if not received or received.url != absolute(document.url) or received.status != 200:
        return
    if await scheduler.lookup(received.url):
        return
    with anyio.move_on_after(1), suppress(Error, UnicodeDecodeError):
        body = await document.body()
        # Chromium gives text decoded, so only these bodies are sure to be the bytes that were sent.
        if body.isascii() or "utf-8" in (received.header("content-type") or "").lower():
            headers = _as_utf8(received.headers, declared_type(received.headers) or "text/html")
            sent = replace(received, headers=headers, body=body)
            if not judged(Request(sent.url), sent, settings).failure:
                await scheduler.store(sent.url, sent)


def _as_utf8(headers: HeaderPairs, media_type: str) -> HeaderPairs:
    """The headers for a body that is now uncompressed UTF-8. A server's own `FINAL_URL` is dropped."""
    kept = (pair for pair in headers if pair[0] not in _REPLACED_HEADERS)
    return (*kept, ("content-type", f"{media_type}; charset=utf-8"))
