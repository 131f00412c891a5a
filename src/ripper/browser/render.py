"""Rendered pages: from the page store or the cache if they are there, else loaded in a tab."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import blake2b

import anyio
from playwright.async_api import Error
from playwright.async_api import Response as Document

from ripper.browser.attempt import Crash
from ripper.browser.finder import Finder
from ripper.browser.pool import Browser
from ripper.browser.tab import Tab, cause_in, failure_of
from ripper.browser.visit import Navigation
from ripper.engine.deadline import queueing
from ripper.errors import FailureKind
from ripper.fetch.desk import Ask, Desk, new_ticket
from ripper.fetch.exchange import too_large
from ripper.fetch.redirects import MAX_REDIRECTS
from ripper.fetch.retries import backoff
from ripper.http.mediatypes import declared_type
from ripper.http.messages import FetchError, RedirectDeclined, Response
from ripper.http.replies import HeaderPairs, Reply
from ripper.http.urls import absolute, checked

# In a stored reply: the URL at which the tab ended. Scripts can give one URL to many pages, so unlike a
# redirect it cannot stand for the page.
FINAL_URL = "ripper-final-url"
MOST_SCROLLS = 50
STILL_SCROLLS = 2  # in a row that add nothing, before a page counts as whole

_OF_THE_WIRE = ("content-type", "content-length", "content-encoding", "transfer-encoding", FINAL_URL)


@dataclass(frozen=True)
class Rendering:
    """What is done to a page before its HTML is taken."""

    wait_for: str | int | None = None  # a selector, or milliseconds
    scrolls: int = 0


async def answered(desk: Desk, ask: Ask, make: Callable[[], Awaitable[Reply]]) -> Reply:
    """The stored reply, or else that of `make()`, which is then stored. A replay never calls `make`."""
    ticket = new_ticket()
    try:
        with queueing():
            answer = await desk.begin(ticket, replace(ask, turn=False))
        if isinstance(answer, Reply):
            return answer
        reply = await make()
        await desk.finish(ticket, reply)
        return reply
    except BaseException:
        with anyio.move_on_after(1, shield=True), suppress(Exception):
            await desk.abandon(ticket)
        raise


async def render(browser: Browser, visit: Navigation, how: Rendering, live: str | None = None) -> Response:
    """Raises FetchError. With `live`, a name from `Live`, the page is loaded even if it is stored."""
    for _ in range(MAX_REDIRECTS):
        reply = await _reply(browser, visit, how, live)
        if reply.location is None:
            break
        if visit.may_redirect and not visit.may_redirect(reply.location):
            cause = f"{visit.url}: it redirects to {reply.location}, which is out of scope"
            raise RedirectDeclined(cause, kind="redirects", url=reply.location)
        visit = Navigation(
            reply.location, checked(visit.url), pace=visit.pace, may_redirect=visit.may_redirect
        )
    url = reply.header(FINAL_URL) or reply.url
    if reply.failure or reply.status >= 300:
        raise failure_of(visit.url, replace(reply, url=url))
    headers = tuple(pair for pair in reply.headers if pair[0] != FINAL_URL)
    return Response(url, reply.status, headers, reply.body or b"", declared_type(headers), reply.source)


async def _reply(browser: Browser, visit: Navigation, how: Rendering, live: str | None) -> Reply:
    variant = _variant(visit.url, visit.headers, how) + (f" {live}" if live else "")
    ask = Ask(checked(visit.url), variant, live is not None)
    reply = await answered(browser.desk, ask, lambda: _loaded(browser, visit, how))
    final = reply.header(FINAL_URL)
    if visit.pace == "crawler" and final and reply.source == "network" and not reply.failure:
        # A crawl collects a page under its final URL, and that is what the scraper will ask for.
        await browser.desk.keep(checked(final), replace(reply, url=checked(final)), variant)
    return reply


def _variant(url: str, headers: HeaderPairs, how: Rendering) -> str:
    """The fragment counts, since an application may route by it."""
    particulars = (url.partition("#")[2], sorted(headers), how.wait_for, how.scrolls)
    if not any(particulars):
        return "rendered"
    return f"rendered:{blake2b(repr(particulars).encode(), digest_size=12).hexdigest()}"


async def _loaded(browser: Browser, visit: Navigation, how: Rendering) -> Reply:
    url, settings, attempts = checked(visit.url), browser.settings, 0
    if refusal := await browser.desk.refusal(Ask(url, None, referrer=visit.referrer, vouched=visit.vouched)):
        return refusal
    while True:
        attempts += 1
        try:
            async with browser.slot("render"), browser.borrowed_tab() as tab:
                reply = await _in_tab(browser, tab, visit, how)
                if reply.failure or reply.status >= 300:
                    await tab.close()  # it may be stuck, or still on its way to an error page
            await browser.hand_back_cookies()
            if reply.attempts == 1:
                reply = replace(reply, attempts=attempts)
            if reply.url == url:
                return reply
            return replace(reply, url=url, headers=(*reply.headers, (FINAL_URL, reply.url)))
        except (Crash, TimeoutError) as error:
            if attempts > settings.max_retries:
                kind: FailureKind = "network" if isinstance(error, Crash) else "timeout"
                return Reply(url, failure=kind, message=str(error), attempts=attempts)
        with queueing():
            await anyio.sleep(backoff(attempts, settings))


async def _in_tab(browser: Browser, tab: Tab, visit: Navigation, how: Rendering) -> Reply:
    """Raises Crash or TimeoutError where another try may do better."""
    settings, url = browser.settings, checked(visit.url)
    seconds = settings.timeout_ms / 1000
    try:
        with tab.limit(seconds) as loading:
            document = await tab.open(visit)
        if loading.cancelled_caught:
            raise TimeoutError(f"the page did not load within {seconds:g} s (timeoutMs)")
        if document and visit.pace == "crawler":
            await _keep_as_sent(browser.desk, tab, document)
        if fault := await _drawn(tab, how, seconds):
            return Reply(url, failure="timeout", message=fault)
        tab.raise_if_refused(visit.url)  # a script may have sent the tab on to an error
        reply = await _taken(tab, document, seconds)
    except FetchError as error:
        if error.kind == "redirects" and visit.may_redirect and not visit.may_redirect(error.url):
            return Reply(url, 302, (("location", error.url),))
        return tab.gate.document or Reply(url, failure=error.kind, message=str(error))
    except Error as error:
        tab.raise_if_lost(error)
        return Reply(url, failure="invalid", message=cause_in(error))
    if len(reply.body or b"") > settings.max_bytes:
        return Reply(url, failure="too-large", message=too_large(settings.max_bytes))
    return reply


async def _drawn(tab: Tab, how: Rendering, seconds: float) -> str | None:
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
                moved = await finder.steadily(lambda: finder.of_first(":root", "scroll", None))
                still = 0 if moved[0]["scrolled"] else still + 1
            await tab.settle()
        if limit.cancelled_caught or still >= STILL_SCROLLS:
            break
    return None


async def _taken(tab: Tab, document: Document | None, seconds: float) -> Reply:
    with tab.limit(seconds):
        heard = tab.gate.document or Reply(tab.page.url, 200)
        media_type = await Finder(tab).steadily(lambda: tab.page.evaluate("document.contentType"))
        if "html" in media_type or document is None:
            body = (await tab.html()).encode(errors="replace")
        else:  # Chromium wraps JSON and plain text in a page of its own
            body = await document.body()
        url = tab.page.url if absolute(tab.page.url) else heard.url
        return Reply(url, heard.status, _as_utf8(heard.headers, media_type), body, attempts=heard.attempts)
    return Reply(tab.page.url, failure="timeout", message="the page's scripts kept it from being read")


async def _keep_as_sent(desk: Desk, tab: Tab, document: Document) -> None:
    """Store the page as its server sent it too, so that a later `html:fetch` need not ask again."""
    heard = tab.gate.document
    if (
        heard
        and heard.url == absolute(document.url)
        and heard.status == 200
        and not await desk.recall(heard.url)
    ):
        with anyio.move_on_after(1), suppress(Error, UnicodeDecodeError):
            body = await document.body()
            if body.isascii() or "utf-8" in (heard.header("content-type") or "").lower():
                headers = _as_utf8(heard.headers, declared_type(heard.headers) or "text/html")
                await desk.keep(heard.url, replace(heard, headers=headers, body=body))


def _as_utf8(headers: HeaderPairs, media_type: str) -> HeaderPairs:
    kept = (pair for pair in headers if pair[0] not in _OF_THE_WIRE)
    return (*kept, ("content-type", f"{media_type}; charset=utf-8"))
