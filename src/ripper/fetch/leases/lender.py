"""The coordinator's side of leases: `Lending` for a run, and a `Lender` for each of its workers."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from ripper.fetch.cache_policy import variant_of
from ripper.fetch.in_flight import InFlight, PageKey
from ripper.fetch.leases.shares import HostLeases, Lease
from ripper.fetch.leases.terms import Admission, Claim, Fetched, Found, Grant, LeaseKey, Underway
from ripper.fetch.scheduler import Scheduler
from ripper.http.cookies import domains_of
from ripper.http.request import Request
from ripper.http.response import Response
from ripper.http.urls import host_of, hostname_of, identity
from ripper.store.response_table import Packed, without_headers

COOKIE_SECONDS = 0.25  # after a cookie has changed, its hosts are not lent for this long
_MOST_CHANGES = 1000  # that are remembered before the old ones are cleared out


class Borrower(Protocol):
    """The messages to a worker. None of them waits."""

    def recall(self, key: LeaseKey, slots: int | None) -> None:
        """Give back this many slots as they come free, or with None the whole lease."""

    def forget_admissions(self) -> None: ...

    def hurry(self, page: PageKey) -> None:
        """Somebody waits for a page that the worker has claimed."""


class Lending:
    """Lends out what `scheduler` owns. It is a part of the scheduler that only a run with workers loads."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.lenders: set[Lender] = set()  # those whose workers have admissions
        self.claims: dict[PageKey, Lender] = {}
        self._hosts: dict[str, HostLeases] = {}  # those that have a lease
        self._cookie_changes: dict[str, float] = {}  # by domain: when
        scheduler.locks.on_wait = self._hurry
        scheduler.jar.on_change = self._on_cookie
        scheduler.session.on_login = scheduler.addresses.on_stricter = self._recall_everything

    def merge(self, fetched: Fetched) -> None:
        """Take in what a batch has fetched, and let those go on who wait for its pages."""
        scheduler, pages = self.scheduler, fetched.pages
        scheduler.requests += fetched.requests
        scheduler.traffic.statuses.update(fetched.statuses)
        scheduler.traffic.bytes += fetched.size
        for url in fetched.read.values():
            scheduler.addresses.record_read(url)
        for cookie in fetched.cookies:
            scheduler.jar.prolong(cookie)
        if scheduler.session.can_renew:
            pages = [(url, variant, self._without_login(page)) for url, variant, page in pages]
        scheduler.cache.save_packed(pages, [pages[each] for each in fetched.for_cache])
        for url, variant, _ in pages:
            if self.claims.pop((url, variant), None):
                scheduler.locks.unlock((url, variant))
        if scheduler.listener:
            for event in fetched.events:
                scheduler.listener(event)

    def leases_of(self, host: str) -> HostLeases:
        if (leases := self._hosts.get(host)) is None:
            throttle = self.scheduler.host_named(host).throttle
            has_gap = any(each.gap or each.jitter for each in self.scheduler.limits.values())
            leases = self._hosts[host] = HostLeases(throttle, partial(self._is_steady, host), has_gap=has_gap)
            throttle.on_wait, throttle.on_change = leases.review, leases.recall_all
        return leases

    def end_lease(self, host: str, lease: Lease) -> None:
        leases = self._hosts[host]
        leases.leases.discard(lease)
        if not leases.leases:
            del self._hosts[host]
            throttle = self.scheduler.host_named(host).throttle
            throttle.on_wait = throttle.on_change = None

    def _is_steady(self, host: str) -> bool:
        if self.scheduler.session.renewal or self.scheduler.host_named(host).is_in_doubt:
            return False
        lately = time.monotonic() - COOKIE_SECONDS
        return not any(self._cookie_changes.get(each, lately) > lately for each in _domains_of(host))

    def _on_cookie(self, domain: str) -> None:
        """Leases carry cookies, so a host that keeps changing one is left to the scheduler."""
        now, changes = time.monotonic(), self._cookie_changes
        if len(changes) >= _MOST_CHANGES:
            changes = self._cookie_changes = {k: at for k, at in changes.items() if now - at < COOKIE_SECONDS}
        changes[domain] = now
        for host, leases in self._hosts.items():
            if domain in host and domain in _domains_of(host):
                leases.recall_all()

    def _recall_everything(self) -> None:
        for lender in self.lenders:
            lender.borrower.forget_admissions()
        for leases in self._hosts.values():
            leases.recall_all()

    def _hurry(self, page: PageKey) -> None:
        if lender := self.claims.get(page):
            lender.borrower.hurry(page)

    def _without_login(self, page: Packed) -> Packed:
        return without_headers(page, self.scheduler.repeats_login)


class Lender:
    """Serves one worker's calls. `close` takes back all that the worker has."""

    def __init__(self, lending: Lending, borrower: Borrower) -> None:
        self.borrower = borrower
        self._lending = lending
        self._scheduler = lending.scheduler
        self._leases: dict[LeaseKey, Lease] = {}

    def close(self) -> None:
        """The worker may have started a request just now, so a whole gap passes before the next."""
        self._lending.lenders.discard(self)
        for key, lease in list(self._leases.items()):
            self._take_back(key, lease.held, 0.0)
        self._unclaim([page for page, lender in self._lending.claims.items() if lender is self])

    async def claim(self, pages: Sequence[PageKey]) -> list[Claim | Found]:
        return [self._claim(page) for page in pages]

    async def unclaim(self, page: PageKey) -> None:
        self._unclaim([page])

    async def admit(self, request: Request) -> Admission | None:
        """The terms for requests like this one, or None if they are not simply allowed."""
        scheduler = self._scheduler
        self._lending.lenders.add(self)
        # The one URL that every robots.txt allows, so that a refusal is of the whole origin.
        entry = InFlight(replace(request, url="/".join((*request.url.split("/", 3)[:3], "robots.txt"))), None)
        if not scheduler.is_lendable(request.url) or await scheduler.refusal_of(entry):
            return None
        return Admission(
            entry.public_only,
            scheduler.rules_for(entry.request),
            scheduler.headers.fixed_for(request.url),
            scheduler.host_named(host_of(request.url)).throttle.gap(scheduler.limits[request.pace]),
            scheduler.session.generation,
            scheduler.session.is_active,
        )

    async def lease(self, key: LeaseKey, wanted: int) -> Grant | None:
        """Wait for up to `wanted` more slots. None means that the host is not lent for now."""
        scheduler, (host, pace) = self._scheduler, key
        limits, leases = scheduler.limits[pace], self._lending.leases_of(host)
        if (lease := self._leases.get(key)) is None:
            lease = self._leases[key] = Lease(limits, partial(self.borrower.recall, key))
        slots, brings_clock = await leases.lend(lease, wanted)
        if not slots:
            self._end_if_empty(key)
            return None
        gap = scheduler.host_named(host).throttle.gap(limits)
        cookies = scheduler.jar.of_domains(_domains_of(host))
        generation = scheduler.session.generation
        return Grant(slots, leases.is_paced, brings_clock, gap, limits.jitter, cookies, generation)

    async def give_back(self, key: LeaseKey, slots: int, clock_age: float | None) -> None:
        self._take_back(key, slots, clock_age)

    async def note_departure(self, key: LeaseKey) -> None:
        """A request may have left later than the worker said when it gave the clock back."""
        self._scheduler.host_named(key[0]).throttle.note_departure()

    async def note_state(self, key: LeaseKey, is_sending: bool, is_held: bool) -> None:
        """Whether the worker that has a host's clock has a request under way, and one that waits for it."""
        self._scheduler.host_named(key[0]).throttle.lease_state = is_sending, is_held

    async def answered(self, request: Request, status: int, age: float) -> None:
        """Take note of the latest ordinary answer to a leased request, which began `age` seconds ago."""
        scheduler, response, started = self._scheduler, Response(request.url, status), time.monotonic() - age
        host = scheduler.host_named(host_of(request.url))
        host.record_attempt(request, response, started)
        host.throttle.record_response(response, started)
        scheduler.addresses.record_read(request.url)
        if status < 400:
            scheduler.session.record_success(request, was_refused=False)

    async def note_read(self, url: str) -> None:
        """A page from the cache can lead to a private address, as one from the network can."""
        self._scheduler.addresses.record_read(url)

    async def take_over(self, request_id: bytes, underway: Underway) -> None:
        """Make a leased request the scheduler's, as if that had given it its slot."""
        scheduler, request, key = self._scheduler, underway.request, underway.lease
        entry = InFlight(
            request, variant_of(request), host=scheduler.host_named(key[0]), stale=underway.stale
        )
        entry.public_only, entry.generation = underway.public_only, underway.generation
        entry.starts.append(time.monotonic() - underway.age)
        entry.slot = asyncio.get_running_loop().create_future()
        entry.slot.set_result(None)
        page = identity(request.url), entry.variant or ""
        if self._lending.claims.get(page) is self:
            del self._lending.claims[page]
            entry.locked_page = page
        self._lending.leases_of(key[0]).detach_slot(self._leases[key])
        self._end_if_empty(key)
        scheduler.take_over(request_id, entry)

    def _claim(self, page: PageKey) -> Claim | Found:
        cache = self._scheduler.cache
        if stored := cache.stored_packed(*page):
            return Found(stored, is_cached=False)
        if cache.offline or cache.has_other_type(*page) or not self._scheduler.locks.try_lock(page):
            return Claim.REFUSED
        self._lending.claims[page] = self
        cached = cache.cached_packed(*page)
        return Found(cached, is_cached=True) if cached else Claim.GRANTED

    def _unclaim(self, pages: Sequence[PageKey]) -> None:
        for page in pages:
            if self._lending.claims.get(page) is self:
                del self._lending.claims[page]
                self._scheduler.locks.unlock(page)

    def _take_back(self, key: LeaseKey, slots: int, clock_age: float | None) -> None:
        self._lending.leases_of(key[0]).take_back(self._leases[key], slots, clock_age)
        self._end_if_empty(key)

    def _end_if_empty(self, key: LeaseKey) -> None:
        lease = self._leases[key]
        has_clock = self._scheduler.host_named(key[0]).throttle.clock_holder is lease
        if not (lease.held or lease.wanted or has_clock):
            self._lending.end_lease(key[0], self._leases.pop(key))


def _domains_of(host: str) -> Sequence[str]:
    return list(domains_of(hostname_of(f"http://{host}/")))
