"""The scheduler decides whether and when a request is sent, for every fetcher and browser tab of a run.

It owns all that the run's requests share: the page store and the cache, robots.txt, the address policy, each
host's throttle and the cookie jar. It sends nothing itself. A caller goes through a `Reservation`:

    answer = await reservation.acquire(request)   # a Response if nothing need be sent, else a Slot
    answer = await reservation.retry(response, delay)   # after each failed attempt: another Slot
    response = await reservation.complete(response)   # after the last attempt

Workers call the public coroutines by RPC (`workers/remote.py`), so their arguments and results must pickle.
"""

from __future__ import annotations

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import anyio

from ripper.engine.deadline import queueing
from ripper.fetch.addresses import REFUSAL, AddressPolicy, Resolve
from ripper.fetch.cache_policy import CachePolicy, revalidated, validators_of, variant_of
from ripper.fetch.cookie_jar import CookieJar
from ripper.fetch.headers import HeaderPolicy, user_agent
from ripper.fetch.mirror import Mirrors
from ripper.fetch.proxies import Proxies
from ripper.fetch.robots import Robots
from ripper.fetch.throttle import TRIPPED_SECONDS, HostThrottle, limits_of
from ripper.fetch.trusted_origins import TrustedOrigins
from ripper.http.cookies import Cookie
from ripper.http.request import Request
from ripper.http.response import Response
from ripper.http.urls import absolute, host_of, identity, origin_of
from ripper.settings.model import Settings
from ripper.store.pages import SENT, PageStore

Log = logging.Logger | logging.LoggerAdapter[logging.Logger]
_PageKey = tuple[str, str]  # a URL's identity, and the variant


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class Slot:
    """Permission to send one request now."""

    headers: dict[str, str]
    """Every header to send: the defaults, the settings', the request's own, cookies and cache validators."""
    public_only: bool
    """No connection may be made to a private address."""
    gap: float = 0.0
    """The seconds that are now kept between this host's requests."""


@dataclass(slots=True)
class _InFlight:
    """What the scheduler holds for one request, from `acquire` until it is completed or released."""

    request: Request
    variant: str | None  # the response is stored under the URL and this; None if it is not stored
    locked_page: _PageKey | None = None
    throttle: HostThrottle | None = None
    slot: asyncio.Future[Response | None] | None = None
    stale: Response | None = None  # the cached page that is being revalidated
    public_only: bool = False
    starts: list[float] = field(default_factory=list)  # when each attempt began
    released: bool = False


class Scheduler:
    """The caller chooses each request's id, so that it can release a request that is still waiting."""

    def __init__(
        self,
        settings: Settings,
        pages: PageStore,
        fetch_robots: Callable[[Request], Awaitable[Response]],
        *,
        replay: bool,
        log: Log | None,
        resolve: Resolve,
    ) -> None:
        self.replaying = replay  # in a replay, no slot is ever granted
        self.requests = 0  # sent so far, with retries, robots.txt and mirrors
        self._settings = settings
        self._pages = pages
        self._log = log or logging.getLogger("ripper")
        trusted = TrustedOrigins(settings)
        self._headers = HeaderPolicy(settings, trusted)
        self._jar = CookieJar(pages, None if replay else settings.cookies_file)
        self._mirrors = Mirrors(settings.mirror)
        self._proxies = Proxies(settings.proxy)
        self._robots = Robots(fetch_robots, user_agent(settings))
        self._addresses = AddressPolicy(trusted, pages, resolve, self._is_resolved_elsewhere)
        self._cache = CachePolicy(settings, pages, replay)
        self._limits = limits_of(settings)
        self._api_url = (absolute(settings.api_url or "") or "").partition("?")[0]
        self._throttles: dict[str, HostThrottle] = {}
        self._in_flight: dict[bytes, _InFlight] = {}
        self._locked_pages: dict[_PageKey, list[asyncio.Future[None]]] = {}  # with those who wait for each
        self._warned_origins: set[str] = set()

    async def aclose(self) -> None:
        self._addresses.close()
        with anyio.CancelScope(shield=True):
            await self._robots.close()
        self.release_all()
        self._cache.close()

    # The life of one request.

    async def acquire(self, request_id: bytes, request: Request, /) -> Response | Slot:
        """Wait for a slot to send `request`, unless it is refused or can be answered without the network."""
        variant = variant_of(request)
        if stored := self._cache.stored(request, variant):
            return stored
        entry = self._in_flight[request_id] = _InFlight(request, variant)
        answer: Response | Slot | None = None
        try:
            answer = await self._lock_page(entry)
            if answer is None:
                answer = await self._answer_locally(entry)
            if answer is None:
                answer = await self._wait_for_slot(entry)
            return answer
        finally:
            if not isinstance(answer, Slot):
                self._release(request_id)

    async def retry(self, request_id: bytes, response: Response, delay: float, /) -> Response | Slot:
        """Record a failed attempt and wait for another slot. A Response means that the host was given up."""
        self._record_attempt(self._in_flight[request_id], response)
        return await self._requeue(request_id, delay)

    async def defer(self, request_id: bytes, /) -> Response | Slot:
        """Return a slot that arrived too late to use, and wait at the front of the queue for another."""
        self.requests -= 1
        self._in_flight[request_id].starts.pop()
        return await self._requeue(request_id, 0)

    async def complete(self, request_id: bytes, response: Response, /) -> Response | None:
        """Record and store the last response. If it is a 304, return the cached page that it confirms."""
        entry = self._in_flight[request_id]
        try:
            self._record_attempt(entry, response)
            if entry.throttle and entry.throttle.record_failure(response, entry.starts[0]):
                message = "%s keeps failing (%s). Its requests fail at once for the next %d s."
                self._log.warning(message, host_of(response.url), response.reason, TRIPPED_SECONDS)
            if response.status in (401, 403):
                self._warn_of_withheld_credentials(response.url)
            cached = revalidated(entry.stale, response) if entry.stale and response.status == 304 else None
            self._save(entry, cached or response, cache=True)
            return cached
        finally:
            self._release(request_id)

    async def release(self, request_id: bytes, /) -> None:
        """Give up a request at any stage: free its slot, its place in the queue and its page."""
        self._release(request_id)

    def release_all(self, prefix: bytes = b"") -> None:
        """Release every request whose id begins with `prefix`, such as those of a worker that died."""
        self._release(*(each for each in self._in_flight if each.startswith(prefix)))

    def _release(self, *request_ids: bytes) -> None:
        entries = [self._in_flight.pop(each) for each in request_ids if each in self._in_flight]
        for entry in entries:
            entry.released = True
            if entry.slot:
                entry.slot.cancel()  # first, so that no slot that is freed below goes to one of these
        for entry in entries:
            _free_slot(entry)
            for waiter in self._locked_pages.pop(entry.locked_page) if entry.locked_page else ():
                if not waiter.done():
                    waiter.set_result(None)

    # Questions about a request that is not going to take a slot.

    async def admit(self, request: Request, /) -> Response | Slot:
        """As `acquire`, with no wait and nothing stored: for the scripts and images of a browser's page."""
        entry = _InFlight(request, None)
        return await self._answer_locally(entry) or self._slot_for(entry)

    async def refusal(self, request: Request, /) -> Response | None:
        """The failure that robots.txt or the address policy would give `request`, if any."""
        return await self._refusal(_InFlight(request, None))

    async def sitemaps(self, url: str, /) -> list[str]:
        """The `Sitemap:` URLs in the robots.txt of the URL's origin."""
        return list((await self._robots.rules(url)).sitemaps)

    # Responses that a caller makes itself: rendered pages, a step's result and a wiki's answers.

    async def lookup(self, url: str, variant: str = "", /) -> Response | None:
        """The stored or cached response. If there is none and the network is off, a "missing" failure."""
        entry = _InFlight(Request(url), variant)
        return self._cache.stored(entry.request, variant) or self._cached_for_caller(entry)

    async def claim(self, request_id: bytes, request: Request, variant: str, /) -> Response | None:
        """As `lookup`, but None obliges the caller to `complete` or `release`, and others wait until then."""
        if stored := self._cache.stored(request, variant):
            return stored
        entry = self._in_flight[request_id] = _InFlight(request, variant)
        is_claimed = False
        try:
            response = await self._lock_page(entry) or self._cached_for_caller(entry)
            is_claimed = response is None
            return response
        finally:
            if not is_claimed:
                self._release(request_id)

    async def store(self, url: str, response: Response, variant: str = "", /) -> None:
        """Put a response in the page store, and in the cache too if its status is 200."""
        self._cache.save(url, variant, response, cache=response.status == 200)

    # Work that must not be done twice, such as a step graph that has sent an order.

    async def note_sent(self, work: str, /) -> None:
        """Record on disk that `work` is about to act on a site. Retrying the run's failures forgets it."""
        self._pages.mark(SENT + work)
        self._pages.flush()

    async def has_sent(self, work: str, /) -> bool:
        return not self.replaying and self._pages.is_marked(SENT + work)

    # The cookie jar, which the browser keeps in step with its own.

    async def cookies(self) -> list[Cookie]:
        return self._jar.unexpired()

    async def set_cookies(self, cookies: Sequence[Cookie], /) -> None:
        """Put cookies in the jar. One that has expired removes the cookie of that name."""
        for cookie in () if self.replaying else cookies:
            self._jar.put(cookie)

    # The steps of `acquire`.

    async def _lock_page(self, entry: _InFlight) -> Response | None:
        """Become the only one who fetches this page, or return the response of whoever was first.

        A lock covers one URL and ends before the next is requested, so redirects cannot deadlock.
        """
        request, variant = entry.request, entry.variant
        if variant is None or request.live_id:
            return None
        key = identity(request.url), variant
        while key in self._locked_pages:
            self._locked_pages[key].append(unlocked := asyncio.get_running_loop().create_future())
            await unlocked
            if entry.released:
                return _released(request)
            if stored := self._cache.stored(request, variant):
                return stored
        self._locked_pages[key], entry.locked_page = [], key
        return None

    async def _answer_locally(self, entry: _InFlight) -> Response | None:
        """A refusal, or the response of a mirror or the cache. None if the server must be asked."""
        request = entry.request
        if self.replaying:
            return self._cache.missing(request)
        response = await self._refusal(entry)
        if response is None and self._mirrors.covers(request.url):
            self.requests += 1
            response = self._mirrors.answer(request.url, request.method)
        if response is None:
            response, entry.stale = self._cache.cached(request, entry.variant)
        if response is not None:
            self._save(entry, response)
        return response

    async def _refusal(self, entry: _InFlight) -> Response | None:
        request, url = entry.request, entry.request.url
        reach = await self._addresses.reach_of(request)
        if reach == "none":
            return Response(url, failure="invalid", message=REFUSAL, attempts=0)
        entry.public_only = reach == "public"
        if not (request.robots and self._settings.robots) or url.partition("?")[0] == self._api_url:
            return None
        rules = await self._robots.rules(url, trusted=not entry.public_only)
        if rules.crawl_delay * 1000 > self._settings.max_retry_after_ms:
            cause = f"robots.txt asks for {rules.crawl_delay:g} s between requests, more than maxRetryAfterMs"
            return Response(url, 200, failure="robots", message=cause, attempts=0)
        if rules.crawl_delay and (throttle := self._throttle_for(url)).crawl_delay < rules.crawl_delay:
            throttle.crawl_delay = rules.crawl_delay
            self._log.info("%s asks for %g s between requests.", host_of(url), rules.crawl_delay)
        return rules.refusal(url)

    async def _wait_for_slot(self, entry: _InFlight) -> Response | Slot:
        request = entry.request
        if entry.released:
            return _released(request)
        has_queued_before = entry.throttle is not None or bool(request.history)  # a retry or a redirect
        entry.throttle = self._throttle_for(request.url)
        entry.slot = entry.throttle.acquire(self._limits[request.pace], first=has_queued_before)
        if last := await entry.slot:
            cause = f"{host_of(request.url)} was given up after failing again and again: {last.reason}"
            failure = Response(
                request.url,
                last.status,
                failure=last.failure or "http",
                message=cause,
                attempts=len(entry.starts),
            )
            self._save(entry, failure)
            return failure
        self.requests += 1
        entry.starts.append(time.monotonic())
        return _released(request) if entry.released else self._slot_for(entry)

    def _slot_for(self, entry: _InFlight) -> Slot:
        request = entry.request
        if request.renew:
            self._jar.end_restored_login(request.url)
        cookies = self._jar.header(request.url, restored=not request.renew)
        headers = self._headers.for_request(request, cookies, validators_of(entry.stale))
        gap = entry.throttle.gap(self._limits[request.pace]) if entry.throttle else 0.0
        return Slot(headers, entry.public_only, gap)

    async def _requeue(self, request_id: bytes, delay: float) -> Response | Slot:
        entry = self._in_flight[request_id]
        answer: Response | Slot | None = None
        try:
            _free_slot(entry)
            await asyncio.sleep(delay)
            answer = await self._wait_for_slot(entry)
            return answer
        finally:
            if not isinstance(answer, Slot):
                self._release(request_id)

    def _cached_for_caller(self, entry: _InFlight) -> Response | None:
        """The cache's response for `lookup` and `claim`. A mirrored URL is always made afresh."""
        request = entry.request
        if not self.replaying and self._mirrors.covers(request.url):
            return None
        response, _ = self._cache.cached(request, entry.variant)
        if response is not None:
            self._cache.save(request.url, entry.variant, response, cache=False)
        return response

    def _record_attempt(self, entry: _InFlight, response: Response) -> None:
        if entry.throttle is None:  # it was claimed, and no request was sent
            return
        self._jar.take_from(response, by_form=entry.request.method != "GET")
        pause = entry.throttle.record_response(response, entry.starts[-1])
        if pause and pause >= 1:
            self._log.info("%s asks for a pause of %.0f s.", host_of(response.url), pause)

    def _save(self, entry: _InFlight, response: Response, *, cache: bool = False) -> None:
        if response.status and response.failure is None:
            self._addresses.record_read(entry.request.url)
        self._cache.save(entry.request.url, entry.variant, response, cache=cache)

    def _throttle_for(self, url: str) -> HostThrottle:
        host = host_of(url)
        return self._throttles.get(host) or self._throttles.setdefault(host, HostThrottle(self._settings))

    def _is_resolved_elsewhere(self, url: str) -> bool:
        return self._cache.offline or self._mirrors.covers(url) or bool(self._proxies.for_url(url))

    def _warn_of_withheld_credentials(self, url: str) -> None:
        origin, names = origin_of(url), self._headers.withheld_from(url)
        if names and origin not in self._warned_origins:
            self._warned_origins.add(origin)
            self._log.warning(
                "%s refuses us. %s was not sent, since the settings do not name that origin. "
                'If it is meant for it, name it in "baseUrl" or "urls".',
                *(origin, ", ".join(names)),
            )


class Reservation:
    """A caller's handle on one request. Leaving the `async with` by an exception releases the request.

    While it waits for the scheduler, the clock of the placement's `timeoutMs` stands still.
    """

    __slots__ = ("_id", "_scheduler")

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._id = os.urandom(12)

    async def acquire(self, request: Request) -> Response | Slot:
        with queueing():
            return await self._scheduler.acquire(self._id, request)

    async def claim(self, request: Request, variant: str) -> Response | None:
        with queueing():
            return await self._scheduler.claim(self._id, request, variant)

    async def retry(self, response: Response, delay: float) -> Response | Slot:
        with queueing():
            return await self._scheduler.retry(self._id, response, delay)

    async def complete(self, response: Response) -> Response:
        """Return `response`, or the cached page if `response` is the 304 that confirms it."""
        return await self._scheduler.complete(self._id, response) or response

    async def __aenter__(self) -> Reservation:
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is not None:
            # A coordinator that cannot be reached releases this worker's requests by itself.
            with anyio.move_on_after(1, shield=True), suppress(Exception):
                await self._scheduler.release(self._id)


def _free_slot(entry: _InFlight) -> None:
    """Leave the host's queue, or return the slot if it had been granted."""
    slot, entry.slot = entry.slot, None
    if entry.throttle and slot and not slot.cancel() and not slot.cancelled() and slot.result() is None:
        entry.throttle.release()


def _released(request: Request) -> Response:
    """The answer, which no one will read, to a request that was released while it waited."""
    return Response(request.url, failure="network", message="abandoned")
