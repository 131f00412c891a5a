"""The scheduler decides whether and when a request is sent, for every fetcher and browser tab of a run.

It owns all that the run's requests share: the page store and the cache, robots.txt, the address policy, each
host's throttle and health, the session and the cookie jar. It sends nothing itself.
A caller goes through a `Reservation`:

    answer = await reservation.acquire(request)   # a Response if nothing need be sent, else a Slot
    answer = await reservation.retry(response, delay)   # after each failed attempt: another Slot
    answer = await reservation.conclude(response, may_repeat=True)   # after the last attempt

`conclude` gives the final Response, or else another Slot once an outage is over or a new login is made.

Workers call the public coroutines by RPC (`workers/remote.py`), so their arguments and results must pickle.
For plain requests they borrow from its public parts instead (`leases`).
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import anyio

from ripper.fetch import reporting
from ripper.fetch.addresses import REFUSAL, AddressPolicy, Resolve
from ripper.fetch.cache_policy import CachePolicy, revalidated, validators_of, variant_of
from ripper.fetch.cookie_jar import CookieJar
from ripper.fetch.gate import Gate
from ripper.fetch.headers import HeaderPolicy, user_agent
from ripper.fetch.health import HostHealth
from ripper.fetch.in_flight import InFlight
from ripper.fetch.login_pages import LoginPage
from ripper.fetch.mirror import Mirrors
from ripper.fetch.page_locks import PageLocks
from ripper.fetch.proxies import Proxies
from ripper.fetch.recovery import Recovery
from ripper.fetch.robots import Robots, Rules
from ripper.fetch.session import Session, is_logging_in
from ripper.fetch.throttle import limits_of
from ripper.fetch.trusted_origins import TrustedOrigins
from ripper.fetch.wikimedia import ASK_FOR_CONTACT, Service, WikimediaThrottle, has_contact, service_of
from ripper.http.cookies import Cookie
from ripper.http.outages import prefixed
from ripper.http.request import Request
from ripper.http.response import Response
from ripper.http.urls import absolute, host_of, identity, origin_of
from ripper.settings.model import Settings
from ripper.store.pages import SENT, PageStore
from ripper.store.traffic import TimeUse, Traffic

Log = logging.Logger | logging.LoggerAdapter[logging.Logger]
Fetch = Callable[[Request], Awaitable[Response]]

MOST_HOSTS = 4096  # with more than these, those that are at rest are forgotten
MOST_REDIRECTS, MOST_SOURCES = 20_000, 100  # the latest targets of redirects, and sources of each


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class Slot:
    """Permission to send one request now."""

    headers: dict[str, str]
    """Every header to send: the defaults, the settings', the request's own, cookies and cache validators."""
    public_only: bool
    """No connection may be made to a private address."""
    on_departure: Callable[[], None] | None = None
    """If the host's requests are kept apart, call this as the request leaves: the next slot waits for that.

    Call it again if the request may have left later than was thought.
    """
    generation: int = 0
    """The number of the login that the headers belong to."""
    is_local: bool = False
    """Nothing may be sent. It only lets middleware run, and `reroute` gives the answer of a mirror."""

    def let_next_follow(self) -> None:
        """Start the host's gap now, for a caller that cannot say when its request will leave."""
        if self.on_departure:
            self.on_departure()


class Scheduler:
    """The caller chooses each request's id, so that it can release a request that is still waiting."""

    def __init__(
        self,
        settings: Settings,
        pages: PageStore,
        fetch: Fetch,
        *,
        replay: bool,
        log: Log | None,
        resolve: Resolve,
        account: str = "",
    ) -> None:
        """`fetch` is for its own requests: robots.txt and probes. `account` names the run's login."""
        self.replaying = replay  # in a replay, nothing is ever sent
        self.pages_are_site = False  # whether the replayed pages are a test's, which stand for a site
        self.requests = 0  # sent so far, with retries, robots.txt and mirrors
        self.traffic = Traffic()  # what came of them
        self.listener: reporting.RequestListener | None = None
        self.gate = Gate()
        self._settings = settings
        self._pages = pages
        self._log = log or logging.getLogger("ripper")
        trusted = TrustedOrigins(settings)
        self._fetch = fetch
        self.jar = CookieJar(pages, None if replay else settings.cookies_file)
        self.session = Session(settings, fetch, self._log, self.jar.set_login_aside)
        self.headers = HeaderPolicy(settings, trusted, self.session)
        self._mirrors = Mirrors(settings.mirror)
        self._proxies = Proxies(settings.proxy)
        self._robots = Robots(fetch, user_agent(settings))
        self.addresses = AddressPolicy(trusted, pages, resolve, self._is_resolved_elsewhere)
        self.cache = CachePolicy(settings, pages, replay, account + self.jar.file_digest)
        self._recovery = Recovery(settings, self.session, self.headers, self.jar, self.cache, self._log)
        self.offline = self.cache.offline
        self.limits = limits_of(settings)
        self._api_url = (absolute(settings.api_url or "") or "").partition("?")[0]
        self._hosts: dict[str, HostHealth] = {}
        self._most_hosts = MOST_HOSTS
        self._wikimedia: dict[Service, HostHealth] = {}
        # By the URL that they led to. A crawl's item begins there, and does not read them itself.
        self._redirected_from: OrderedDict[str, tuple[str, ...]] = OrderedDict()
        self._in_flight: dict[bytes, InFlight] = {}
        self.locks = PageLocks()

    async def aclose(self) -> None:
        self.addresses.close()
        with anyio.CancelScope(shield=True):
            await self.session.close()
            await self._recovery.close()
            await self._robots.close()
        self.release_all()
        self.cache.close()

    # The life of one request.

    async def acquire(self, request_id: bytes, request: Request, /) -> Response | Slot:
        """Wait for a slot to send `request`, unless it is refused or can be answered without the network."""
        variant = variant_of(request)
        if request.history:
            if outdated := self._recovery.outdated(request):
                return outdated
            request = self._after_redirect(request)
        if self.pages_are_site and request.has_middleware:
            entry = self._in_flight[request_id] = InFlight(request, variant)
            return self._local_slot(entry)
        if stored := self.cache.stored(request, variant):
            return self._report_unsent(request, stored)
        entry = self._in_flight[request_id] = InFlight(request, variant)
        answer: Response | Slot | None = None
        try:
            answer = await self._lock_page(entry)
            if answer is None:
                answer = await self._answer_locally(entry)
            if answer is None:
                answer = await self._wait_for_slot(entry)
            return (
                answer if isinstance(answer, Slot) or entry.released else self._report_unsent(request, answer)
            )
        finally:
            if not isinstance(answer, Slot):
                self._release(request_id)

    async def retry(self, request_id: bytes, response: Response, delay: float, /) -> Response | Slot:
        """Record a failed attempt and wait for another slot. A Response means that the host was given up."""
        entry = self._in_flight[request_id]
        self._record_attempt(entry, response)
        if self.listener:
            self.listener(reporting.retried(entry.request, response, len(entry.starts), delay))
        with self._recovery.in_trouble():
            return await self._requeue(request_id, delay)

    async def note_departure(self, request_id: bytes, /) -> None:
        """`Slot.on_departure`, for a caller in another process."""
        if (entry := self._in_flight.get(request_id)) and (holder := entry.detour or entry).host:
            holder.host.throttle.note_departure(holder.slot)

    def expect_departure(self, request_id: bytes, seconds: float) -> None:
        """A slot that is not used within `seconds` will not be, so the host's next one need not wait."""
        if (entry := self._in_flight.get(request_id)) and (holder := entry.detour or entry).host:
            asyncio.get_running_loop().call_later(seconds, holder.host.throttle.assume_departure, holder.slot)

    async def defer(self, request_id: bytes, /) -> Response | Slot:
        """Return a slot that arrived too late to use, and wait at the front of the queue for another."""
        self.requests -= 1
        self._in_flight[request_id].starts.pop()
        return await self._requeue(request_id, 0)

    async def conclude(
        self, request_id: bytes, response: Response, may_repeat: bool, is_sequel: bool = False, /
    ) -> Response | Slot | None:
        """Record the last attempt. None means that `response` is final, and has been stored.

        A Response is final in its place: the cached page that a 304 confirms, or a failure. A Slot means that
        an outage or the session's end was to blame and is over, so the request starts afresh. `is_sequel`
        says that the request's item has read other pages before.
        """
        entry, answer = self._in_flight[request_id], None
        # A wiki's queries are not stored, and follow one another as a loop's pages do.
        entry.is_sequel = (is_sequel and entry.request.pace == "pages") or not entry.request.store
        try:
            self._record_attempt(entry, response)
            final = response
            if response.failure or response.status >= 300 or entry.request.history:
                final, is_cured = await self._recovery.examine(entry, response, may_repeat)
                if is_cured:
                    answer = await self._wait_for_slot(entry)
                    return answer
            if not final.failure and final.status < 400 and final.location is None:
                was_refused = bool(entry.logins or entry.request.logins)
                self.session.record_success(entry.request, was_refused=was_refused)
            if entry.stale and final.status == 304 and not final.failure:
                final = revalidated(entry.stale, final)
            if not final.is_session_renewed and not entry.released:
                self._save(entry, final, cache=not self._is_local(entry.request))
            return None if final is response else final
        finally:
            if not isinstance(answer, Slot):
                self._release(request_id)

    async def reroute(
        self, request_id: bytes, request: Request, received: Response | None, /
    ) -> Response | Slot:
        """Get a slot for `request`, which middleware sends within an attempt: a repeat, or to another URL.

        `received` is as for `hand_back`. The URL may hold a secret, so it is neither stored nor reported.
        """
        entry, detour = self._in_flight[request_id], InFlight(request, None)
        is_unused = received is None and entry.slot is not None
        # The slot must not be held while robots.txt is fetched, which needs one too.
        has_rules = not self._obeys_robots(request) or self._robots.known(request.url)
        if is_unused and has_rules and origin_of(request.url) == origin_of(entry.request.url):
            return await self._answer_locally(detour) or self._slot_for(detour)
        await self.hand_back(request_id, received)
        entry.detour, entry.was_unsent = detour, False
        if self.pages_are_site:
            return self._given_page(request, entry)
        answer = await self._answer_locally(detour) or await self._wait_for_slot(detour)
        entry.generation = self.session.generation
        return answer

    async def hand_back(self, request_id: bytes, received: Response | None, /) -> None:
        """Return a slot while the attempt goes on. `received` came by it, or is None if it was not used."""
        entry = self._in_flight[request_id]
        holder = entry.detour or entry
        if received:
            self._record_response(holder, received)
        elif holder.slot and holder.starts:
            self.requests -= 1
            entry.was_unsent = True
        elif holder is entry and self._is_local(entry.request):
            entry.was_unsent = True
        entry.free_slot()
        entry.was_handed_back = True

    async def complete(self, request_id: bytes, response: Response, /) -> None:
        """Store the response that the caller made after `claim`."""
        try:
            self._save(self._in_flight[request_id], response, cache=True)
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
            entry.free_slot()
            if entry.locked_page:
                self.locks.unlock(entry.locked_page)

    def take_over(self, request_id: bytes, entry: InFlight) -> None:
        """Go on with a request that a worker has sent under a lease."""
        self.requests += 1
        self._in_flight[request_id] = entry

    # Questions about a request that is not going to take a slot.

    async def admit(self, request: Request, /) -> Response | Slot:
        """As `acquire`, with no wait and nothing stored: for the scripts and images of a browser's page."""
        entry = InFlight(request, None)
        return await self._answer_locally(entry) or self._slot_for(entry)

    async def refusal(self, request: Request, /) -> Response | None:
        """The failure that robots.txt or the address policy would give `request`, if any."""
        return await self.refusal_of(InFlight(request, None))

    async def sitemaps(self, url: str, /) -> list[str]:
        """The `Sitemap:` URLs in the robots.txt of the URL's origin."""
        return list((await self._robots.rules(url)).sitemaps)

    # Responses that a caller makes itself: rendered pages, a step's result and a wiki's answers.

    async def lookup(self, url: str, variant: str = "", /) -> Response | None:
        """The stored or cached response. If there is none and the network is off, a "missing" failure."""
        entry = InFlight(Request(url), variant)
        response = self.cache.stored(entry.request, variant) or self._cached_for_caller(entry)
        is_answer = response and response.failure != "missing"
        return self._report_unsent(entry.request, response) if response and is_answer else response

    async def claim(self, request_id: bytes, request: Request, variant: str, /) -> Response | None:
        """As `lookup`, but None obliges the caller to `complete` or `release`, and others wait until then."""
        if is_logging_in():  # whose pages are neither read from a store nor kept
            self._in_flight[request_id] = InFlight(request, None)
            return None
        if stored := self.cache.stored(request, variant):
            return self._report_unsent(request, stored)
        entry = self._in_flight[request_id] = InFlight(request, variant)
        is_claimed = False
        try:
            response = await self._lock_page(entry) or self._cached_for_caller(entry)
            is_claimed = response is None
            return response and self._report_unsent(request, response)
        finally:
            if not is_claimed:
                self._release(request_id)

    async def store(self, url: str, response: Response, variant: str = "", /) -> None:
        """Put a response in the page store, and in the cache too if its status is 200."""
        self.cache.save(url, variant, response, cache=response.status == 200)

    # Work that must not be done twice, such as a step graph that has sent an order.

    async def note_sent(self, work: str, /) -> None:
        """Record on disk that `work` is about to act on a site. Retrying the run's failures forgets it."""
        self._pages.mark(SENT + work)
        self._pages.flush()
        await anyio.to_thread.run_sync(self._pages.sync)

    async def has_sent(self, work: str, /) -> bool:
        return not self.replaying and self._pages.is_marked(SENT + work)

    async def note_reply(self, work: str, last: Request, /) -> None:
        """Record on disk that the stored response to `last` is the site's reply to `work`."""
        self._pages.note_reply(work, identity(last.url), variant_of(last) or "")
        self._pages.flush()

    async def reply_to(self, work: str, /) -> Response | None:
        return None if self.replaying else self._pages.reply_to(work)

    # What callers have learned of pages, logins and hosts.

    async def distrust(self, urls: Sequence[str], /) -> None:
        """A failed item read these URLs. They leave the cache, and `--retry-failed` requests them again."""
        suspects = list(dict.fromkeys(urls))
        for url in suspects:
            suspects += self._redirected_from.pop(identity(url), ())
        self.cache.distrust(suspects)

    async def note_lastmod(self, url: str, lastmod: float, /) -> None:
        """A sitemap says when a page changed. Requests that do not carry this must not get an older copy."""
        self.cache.evict_older(url, lastmod)

    async def store_refusal(self, request: Request, refusal: Response, /) -> None:
        """Store a block or a session's end in place of the redirect that led `request` to it."""
        self.cache.evict(refusal.history)
        stored = replace(refusal, url=request.url, body=b"", history=())
        self.cache.save(request.url, variant_of(request), stored, cache=False)

    async def add_login_page(self, page: LoginPage, /) -> None:
        """The run has logged in at `page`, so from now on a redirect to it means that the session ended."""
        self.session.add_login_page(page)

    async def session_generation(self) -> int:
        return self.session.generation

    async def renew_session(self, generation: int, logins: int, /) -> bool:
        """See `Session.renew`."""
        return await self._recovery.renew_session(generation, logins)

    async def report_rendered(self, request: Request, response: Response, is_last: bool, /) -> None:
        """Take note of a page as the browser has read it, since only its head came through `conclude`."""
        host = self._host_of(request.url)
        if response.failure == "blocked":
            host.throttle.slow_down(time.monotonic())
            if is_last:
                await host.record_block(replace(request, purpose="navigation"), response)
        elif not response.failure:
            host.record_good_page()
            self.session.record_success(request, was_refused=bool(request.logins))

    async def seconds_since_trouble(self) -> float:
        """How long ago a request last waited for a retry, a host, a login or the gate. 0 while one does."""
        return min(self._recovery.seconds_since_trouble(), self.gate.seconds_open())

    async def wait_for_gate(self) -> None:
        """For a browser, which must wait before it opens a page, since its own clocks run from then on."""
        if not is_logging_in():
            await self.gate.wait()

    def hosts_down(self) -> tuple[str, ...]:
        return self._recovery.hosts_down()

    # The cookie jar, which the browser keeps in step with its own.

    async def cookies(self) -> list[Cookie]:
        return self.jar.unexpired()

    async def set_cookies(self, cookies: Sequence[Cookie], /) -> None:
        """Put cookies in the jar. One that has expired removes the cookie of that name."""
        for cookie in () if self.replaying else cookies:
            self.jar.put(cookie)

    # The steps of `acquire`.

    async def _lock_page(self, entry: InFlight) -> Response | None:
        """Become the only one who fetches this page, or return the response of whoever was first.

        A lock covers one URL and ends before the next is requested, so redirects cannot deadlock.
        """
        request, variant = entry.request, entry.variant
        if variant is None or request.live_id:
            return None
        key = identity(request.url), variant
        while not self.locks.try_lock(key):
            await self.locks.wait(key)
            if entry.released:
                return _released(request)
            if stored := self.cache.stored(request, variant):
                return stored
        entry.locked_page = key
        return None

    async def _answer_locally(self, entry: InFlight) -> Response | None:
        """A refusal, or the response of a mirror or the cache. None if the request needs a slot."""
        request = entry.request
        if self.replaying:
            return self.cache.missing(request)
        response = await self.refusal_of(entry)
        if response is None and self._mirrors.covers(request.url):
            if request.has_middleware:
                return None
            self.requests += 1
            response = self._mirrors.answer(request.url, request.method)
            response.fetched_at = time.time()
            self.traffic.add_response(response.status, len(response.body))
        if response is None:
            response, entry.stale = self.cache.cached(request, entry.variant)
            if response is not None:
                self.jar.take_missing_from(response)
        if response is not None:
            self._save(entry, response)
        return response

    async def refusal_of(self, entry: InFlight) -> Response | None:
        request, url = entry.request, entry.request.url
        reach = await self.addresses.reach_of(request)
        if reach == "none":
            return Response(url, failure="invalid", message=REFUSAL, attempts=0)
        entry.public_only = reach == "public"
        if not self._obeys_robots(request):
            return None
        rules = await self._robots.rules(url, trusted=not entry.public_only)
        if rules.crawl_delay * 1000 > self._settings.max_retry_after_ms:
            cause = f"robots.txt asks for {rules.crawl_delay:g} s between requests, more than maxRetryAfterMs"
            return Response(url, 200, failure="robots", message=cause, attempts=0)
        if rules.crawl_delay and (throttle := self._host_of(url).throttle).crawl_delay < rules.crawl_delay:
            throttle.crawl_delay = rules.crawl_delay
            throttle.note_departure()  # of the request for robots.txt, which nothing has timed
            throttle.note_change()
            self._log.info("%s asks for %g s between requests.", host_of(url), rules.crawl_delay)
        return rules.refusal(url)

    def rules_for(self, request: Request) -> Rules | None:
        """The robots.txt that `refusal_of` has just applied to `request`, if it applied one."""
        return self._robots.known(request.url) if self._obeys_robots(request) else None

    def _obeys_robots(self, request: Request) -> bool:
        return request.robots and self._settings.robots and request.url.partition("?")[0] != self._api_url

    async def _wait_for_slot(self, entry: InFlight) -> Response | Slot:
        request = entry.request
        if entry.released:
            return _released(request)
        if self._is_local(request):
            return self._local_slot(entry)
        if last := await self._queue(entry):
            given_up = "was given up after failing again and again"
            cause = prefixed(f"{host_of(request.url)} {given_up}", last.reason, f"It {given_up}.")
            failure = Response(
                request.url,
                last.status,
                failure=last.failure or "http",
                message=cause,
                attempts=len(entry.starts),
            )
            self._save(entry, failure)
            return failure
        if request.history and (outdated := self._recovery.outdated(request)):
            return outdated
        self.requests += 1
        entry.starts.append(time.monotonic())
        entry.generation = self.session.generation
        return _released(request) if entry.released else self._slot_for(entry)

    def _is_local(self, request: Request) -> bool:
        """Whether a request goes through middleware to a mirror or a test's pages, and not to a server."""
        return request.has_middleware and (self.pages_are_site or self._mirrors.covers(request.url))

    def _local_slot(self, entry: InFlight) -> Slot:
        """A slot that needs no wait, since no server is asked."""
        entry.host = self._host_of(entry.request.url)
        entry.starts.append(time.monotonic())
        entry.generation = self.session.generation
        return replace(self._slot_for(entry), on_departure=None, is_local=True)

    def _given_page(self, sent: Request, entry: InFlight) -> Response:
        """A test's page for what middleware sent. As in a mirror, a query that it added need not match."""
        page = self.cache.stored(sent, entry.variant)
        if page is None and sent.url.partition("?")[0] == entry.request.url.partition("?")[0]:
            page = self.cache.stored(entry.request, entry.variant)
        return page or self.cache.missing(sent)

    async def _queue(self, entry: InFlight) -> Response | None:
        """Wait until a slot is granted while the host is up and no login is under way, or the host trips."""
        request = entry.request
        is_urgent = request.purpose == "probe" or is_logging_in()
        first = is_urgent or entry.host is not None or bool(request.history)  # a retry or a redirect
        host = entry.host = self._host_of(request.url)
        while True:
            while wait := self._reason_to_wait(request, host):
                await asyncio.wait([wait])
            if entry.released:
                return None
            entry.slot = host.throttle.acquire(self.limits[request.pace], first=first)
            last = await entry.slot
            if last or not self._reason_to_wait(request, host):
                return last
            entry.free_slot()

    def _reason_to_wait(self, request: Request, host: HostHealth) -> asyncio.Future[None] | None:
        if self.gate.opening and request.purpose == "page" and not (request.history or is_logging_in()):
            return self.gate.opening
        if not (host.check or self.session.renewal) or request.purpose in ("probe", "robots"):
            return None
        return host.check or (None if is_logging_in() else self.session.renewal)

    def _after_redirect(self, request: Request) -> Request:
        sources = self._redirected_from.pop(target := identity(request.url), ())
        self._redirected_from[target] = (*sources[1 - MOST_SOURCES :], request.history[-1])
        if len(self._redirected_from) > MOST_REDIRECTS:
            self._redirected_from.popitem(last=False)
        # What is stored for a page that doubles as the login form may be from while the session lasted.
        is_suspect = self.session.may_be_login_page(request.url) and request.purpose == "page"
        return replace(request, refresh=True) if is_suspect else request

    def _slot_for(self, entry: InFlight) -> Slot:
        request = entry.request
        if request.renew:
            self.jar.end_restored_login(request.url)
        cookies = self.jar.header(request.url, restored=not (request.renew or is_logging_in()))
        headers = self.headers.for_request(request, cookies, validators_of(entry.stale))
        on_departure = None
        if entry.host and entry.host.throttle.awaits(entry.slot):
            on_departure = partial(entry.host.throttle.note_departure, entry.slot)
        return Slot(headers, entry.public_only, on_departure, self.session.generation)

    async def _requeue(self, request_id: bytes, delay: float) -> Response | Slot:
        entry = self._in_flight[request_id]
        answer: Response | Slot | None = None
        try:
            entry.free_slot()
            await self._back_off(entry, delay)
            answer = await self._wait_for_slot(entry)
            return answer
        finally:
            if not isinstance(answer, Slot):
                self._release(request_id)

    async def _back_off(self, entry: InFlight, delay: float) -> None:
        throttle = (entry.host or self._host_of(entry.request.url)).throttle
        throttle.backing_off += 1
        try:
            await asyncio.sleep(delay)
        finally:
            throttle.backing_off -= 1

    def _cached_for_caller(self, entry: InFlight) -> Response | None:
        """The cache's response for `lookup` and `claim`. A mirrored URL is always made afresh."""
        request = entry.request
        if not self.replaying and self._mirrors.covers(request.url):
            return None
        response, _ = self.cache.cached(request, entry.variant)
        if response is not None:
            self.cache.save(request.url, entry.variant, response, cache=False)
        return response

    def _report_unsent(self, request: Request, response: Response) -> Response:
        if self.listener:
            self.listener(reporting.ended(request, response))
        return response

    def _record_attempt(self, entry: InFlight, response: Response) -> None:
        assert entry.host is not None
        if self.listener:
            seconds = time.monotonic() - entry.starts[-1]
            event = reporting.ended(entry.request, response, len(entry.starts), seconds)
            if self._is_local(entry.request) and not (entry.detour and entry.detour.starts):
                event = replace(event, source="mirror")
            self.listener(replace(event, source="middleware") if entry.was_unsent else event)
        if is_logging_in():
            self.session.record_login_request(entry.request.url)
        entry.host.record_attempt(entry.request, response, entry.starts[-1])
        self.traffic.retries += len(entry.starts) > 1
        if not entry.was_handed_back:
            self._record_response(entry, response)
        entry.was_handed_back = entry.was_unsent = False

    def _record_response(self, entry: InFlight, response: Response) -> None:
        assert entry.host is not None
        self.traffic.add_response(response.status, response.size)
        # A late answer to an old session may repeat or delete its cookie, which would end the new one.
        is_late = self.session.is_replaced(entry.generation)
        self.jar.take_from(response, by_form=entry.request.method != "GET", spares_login=is_late)
        pause = entry.host.throttle.record_response(response, entry.starts[-1])
        if pause and pause >= 1:
            self._log.info("%s asks for a pause of %.0f s.", host_of(response.url), pause)

    def _save(self, entry: InFlight, response: Response, *, cache: bool = False) -> None:
        if response.status and response.failure is None:
            self.addresses.record_read(entry.request.url)
        if self.session.can_renew:  # a site may repeat the token, or the login's cookie, with each page
            kept = tuple(pair for pair in response.headers if not self.repeats_login(*pair))
            response = replace(response, headers=kept)
        self.cache.save(entry.request.url, entry.variant, response, cache=cache)

    def repeats_login(self, name: str, value: str) -> bool:
        if name == "set-cookie" and self.jar.is_of_login(value):
            return True
        return name != "location" and self.session.has_token(value)

    def _host_of(self, url: str) -> HostHealth:
        service = service_of(url, self._settings)
        return self._wikimedia_host(service) if service else self.host_named(host_of(url))

    def _wikimedia_host(self, service: Service) -> HostHealth:
        """All the hosts of a service count as one."""
        if service not in self._wikimedia:
            if not self._wikimedia and not has_contact(self._settings):
                self._log.warning(ASK_FOR_CONTACT)
            host = HostHealth(service.value, self._settings, self._fetch, self._log, self._stored_page)
            host.throttle, self._wikimedia[service] = WikimediaThrottle(service, self._settings), host
        return self._wikimedia[service]

    def time_uses(self) -> list[TimeUse]:
        """What each host that has requests is doing now."""
        limits = max(self.limits.values(), key=lambda each: each.gap)
        hosts = (*self._hosts.values(), *self._wikimedia.values())
        uses = (TimeUse.OUTAGE if host.is_down else host.throttle.time_use(limits) for host in hosts)
        return [use for use in uses if use]

    def is_lendable(self, url: str) -> bool:
        """Whether a worker may lease the URL's host. A lease would miss limits that span several hosts."""
        return service_of(url, self._settings) is None

    def host_named(self, name: str) -> HostHealth:
        if name not in self._hosts:
            if len(self._hosts) >= self._most_hosts:
                self._forget_hosts_at_rest()
            self._hosts[name] = HostHealth(name, self._settings, self._fetch, self._log, self._stored_page)
        return self._hosts[name]

    def _forget_hosts_at_rest(self) -> None:
        in_use = {each.host for entry in self._in_flight.values() for each in (entry, entry.detour) if each}
        for name, host in list(self._hosts.items()):
            is_needed = host in in_use or host.check or host.is_down
            if not is_needed and host.throttle.is_at_rest(self.limits.values()):
                del self._hosts[name]
        self._most_hosts = max(MOST_HOSTS, len(self._hosts) * 5 // 4)

    def _stored_page(self, url: str) -> Request | None:
        page = self._pages.good_page(origin_of(url))
        return Request(page, binary=True) if page else None

    def _is_resolved_elsewhere(self, url: str) -> bool:
        return self.cache.offline or self._mirrors.covers(url) or bool(self._proxies.for_url(url))


def _released(request: Request) -> Response:
    """The answer, which no one will read, to a request that was released while it waited."""
    return Response(request.url, failure="network", message="abandoned")
