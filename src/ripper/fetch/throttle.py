"""One host's throttle: how many requests at once, how far apart, and what to do when it is in trouble.

The scheduler keeps one for each host. It slows down when the host answers 429 or 503 or blocks us,
pauses for a Retry-After, and trips like a circuit breaker when the host is given up. `health` decides whether
a host that has given pages is waited for instead.

A gap counts from when a request leaves, which in a busy process can be long after its slot was granted. So
while a gap is kept, no slot is granted until the holder of the last one has said that its request has left.
"""

from __future__ import annotations

import asyncio
import math
import random
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ripper.fetch.retries import asks_too_long, retry_after
from ripper.http.request import Pace
from ripper.http.response import Response
from ripper.settings.model import Settings
from ripper.store.traffic import TimeUse

LONGEST_SLOWDOWN = 8.0  # seconds between requests; a host that needs more says so in Retry-After
RECOVERY = 0.85  # each good response multiplies the slowdown by this
TRIP_SCORE = 8  # the sum of `outage_score` over requests that failed every attempt, with no answer between
TRIPPED_SECONDS = 30.0
SLOWDOWN_KEPT_SECONDS = 600.0  # after its last request, by a host that could otherwise be forgotten


@dataclass(frozen=True, slots=True)
class Limits:
    """How many requests may be under way at once, and the seconds between their starts."""

    concurrency: int
    gap: float
    jitter: float


# Its future, its limits, the lease that it is for, and whether that lease is to have the clock.
_Waiter = tuple[asyncio.Future[Response | None], Limits, object | None, bool]


def limits_of(settings: Settings) -> dict[Pace, Limits]:
    """The limits for pages, and those for the crawl, which default to the same."""
    own = settings.crawler
    gap = settings.rate_limit_ms if own.rate_limit_ms is None else own.rate_limit_ms
    jitter = settings.jitter_ms if own.jitter_ms is None else own.jitter_ms
    return {
        "pages": Limits(settings.concurrency, settings.rate_limit_ms / 1000, settings.jitter_ms / 1000),
        "crawler": Limits(own.concurrency or settings.concurrency, gap / 1000, jitter / 1000),
    }


def outage_score(response: Response) -> int:
    """How strongly a response says that the whole host is down, rather than one page of it: 0, 1 or 2."""
    if response.failure == "blocked":
        return 0
    if not response.status:
        return 2 if response.failure == "network" else 1 if response.failure == "timeout" else 0
    return int(response.status in (429, 502, 503, 504))


class HostThrottle:
    """Grants one host's slots in the order that they were requested, with retries and redirects first."""

    def __init__(self, settings: Settings) -> None:
        self.crawl_delay = 0.0  # from robots.txt
        # For `leases.shares`. While a lease has the clock, it keeps the gaps, and nobody else gets a slot.
        self.clock_holder: object | None = None
        self.on_wait: Callable[[], None] | None = None  # a request has to wait
        self.on_change: Callable[[], None] | None = None  # the host has become slower, or is in trouble
        # For `time_use`: the requests that wait to be retried, and whether the lease that has the clock is
        # sending a request and is holding one back.
        self.backing_off = 0
        self.lease_state = (True, False)
        self._settings = settings
        self._waiters: deque[_Waiter] = deque()
        self._leases_waiting = 0
        self._timer: asyncio.TimerHandle | None = None
        self._active = 0
        self._leaving: object | None = None  # the slot whose request the next gap waits for
        self._last_start = self._paused_until = self._slowed_at = self._answered_at = -math.inf
        self._jitter_share = 0.0  # of the jitter, for the next gap
        self._slowdown = 0.0  # a gap, and
        self._window = math.inf  # a cap on requests at once, both set when the host pushes back
        self._score = 0
        self._tripped_until = -math.inf
        self._last_failure: Response | None = None

    def acquire(self, limits: Limits, *, first: bool = False) -> asyncio.Future[Response | None]:
        """Queue for a slot. The future gives None with the slot, or the last failure if the host has tripped.

        Cancel the future to leave the queue, and `release` a slot that was granted. If the throttle `awaits`
        the slot, call `note_departure` when its request leaves.
        """
        future: asyncio.Future[Response | None] = asyncio.get_running_loop().create_future()
        if time.monotonic() < self._tripped_until:
            future.set_result(self._last_failure)
            return future
        (self._waiters.appendleft if first else self._waiters.append)((future, limits, None, False))
        self._grant_slots()
        if self.on_wait and not future.done():
            self.on_wait()
        return future

    def acquire_for(
        self, lease: object, limits: Limits, *, with_clock: bool
    ) -> asyncio.Future[Response | None]:
        """As `acquire`, for a lease. One that has the clock goes first, since nobody else can go."""
        future: asyncio.Future[Response | None] = asyncio.get_running_loop().create_future()
        waiter = (future, limits, lease, with_clock)
        (self._waiters.appendleft if self.clock_holder is lease else self._waiters.append)(waiter)
        self._leases_waiting += 1
        self._grant_slots()
        return future

    def take_free(self, limits: Limits, most: int) -> int:
        """Take up to `most` slots that are free now, for a lease that has just had its turn."""
        taken = max(0, min(most, limits.concurrency - self._active))
        self._active += taken
        return taken

    def return_clock(self, last_start: float) -> None:
        self.clock_holder, self.lease_state = None, (True, False)
        self._last_start, self._jitter_share = max(self._last_start, last_start), random.random()
        self._grant_slots()

    def unleased_waiters(self) -> int:
        """At most this many requests are queued, besides leases."""
        return len(self._waiters) - self._leases_waiting

    def is_steady(self, limits: Limits) -> bool:
        """Whether nothing but `limits` and the Crawl-delay holds requests back."""
        is_stopped = time.monotonic() < max(self._paused_until, self._tripped_until)
        return not (is_stopped or self._slowdown or self._window < limits.concurrency)

    def note_change(self) -> None:
        if self.on_change:
            self.on_change()

    @property
    def is_busy(self) -> bool:
        """Whether any request is under way or is queued."""
        return bool(self._active or self._waiters)

    def time_use(self, limits: Limits) -> TimeUse | None:
        """What the host's requests are doing now, if it has any. `limits` count if a lease keeps the gap."""
        if not (self._active or self._waiters or self.backing_off):
            return None
        is_sending, is_held = bool(self._active), self._timer is not None
        if self.clock_holder is not None:
            is_sending, is_held = self.lease_state
        elif self._waiters:
            limits = self._waiters[0][1]
        if is_sending:
            return TimeUse.PACED if is_held else TimeUse.FETCHING
        if time.monotonic() < self._paused_until:
            return TimeUse.RETRY_AFTER
        if not is_held:
            return TimeUse.BACK_OFF if self.backing_off else None
        if self._slowdown > max(limits.gap, self.crawl_delay):
            return TimeUse.BACK_OFF
        return TimeUse.CRAWL_DELAY if self.crawl_delay > limits.gap else TimeUse.RATE_LIMIT

    def is_at_rest(self, limits: Iterable[Limits]) -> bool:
        """Whether a new throttle would do as well, since nothing is under way and no wait is owed."""
        gap = max(self.gap(each) + each.jitter for each in limits)
        due = self._last_start + gap + (SLOWDOWN_KEPT_SECONDS if self._slowdown else 0)
        is_idle = not self.is_busy and self.clock_holder is None
        return is_idle and time.monotonic() > max(due, self._paused_until, self._tripped_until)

    def release(self, slot: object | None = None) -> None:
        """`slot` is the future that `acquire` gave. A lease's slots have none."""
        self._active -= 1
        self.assume_departure(slot)
        self._grant_slots()

    def note_departure(self, slot: object | None = None) -> None:
        """A request has left just now, or may have. The gap counts from here."""
        self._last_start = time.monotonic()
        if self.awaits(slot):
            self._leaving = None
            self._grant_slots()

    def assume_departure(self, slot: object | None) -> None:
        """Wait no longer to hear that a slot's request has left."""
        if self.awaits(slot):
            self.note_departure(slot)

    def awaits(self, slot: object | None) -> bool:
        """Whether the next slot waits to hear that this one's request has left."""
        return slot is not None and slot is self._leaving

    def gap(self, limits: Limits) -> float:
        """The seconds that are now kept between two requests, before any jitter."""
        return max(limits.gap, self.crawl_delay, self._slowdown)

    def record_response(self, response: Response, started: float) -> float | None:
        """Adapt to an attempt that began at `started`. If it begins a pause, return that pause's seconds."""
        now = time.monotonic()
        is_blocked = response.failure == "blocked"
        if not outage_score(response) and not is_blocked:
            self._answered_at, self._score = now, 0
            self._slowdown = self._slowdown * RECOVERY if self._slowdown > 0.005 else 0.0
            self._window += 0.25
        elif response.status in (429, 503) or (is_blocked and response.attempts == 1):
            self.slow_down(started)
        pause = retry_after(response)
        if not pause or asks_too_long(response, self._settings):
            return None
        was_paused = now < self._paused_until
        self._paused_until = max(self._paused_until, now + pause)
        self.note_change()
        return None if was_paused else pause

    def record_failure(self, response: Response, first_started: float) -> bool:
        """Count a request's last response towards tripping, and return whether it tripped the throttle.

        It does not count if the host has answered any other request since `first_started`.
        """
        if self._answered_at > first_started or not (score := outage_score(response)):
            return False
        self._score += score
        return self._score >= TRIP_SCORE and self.trip(response, TRIPPED_SECONDS)

    def slow_down(self, started: float) -> None:
        """Double the gap and halve the requests at once, because of an attempt that began at `started`."""
        if started <= self._slowed_at:
            return  # attempts that were already under way report the same overload
        settings = self._settings
        least = max(2 * settings.rate_limit_ms, settings.retry_base_delay_ms / 4) / 1000
        longest = min(LONGEST_SLOWDOWN, settings.retry_max_delay_ms / 1000)
        self._slowed_at, self._slowdown = time.monotonic(), min(max(2 * self._slowdown, least), longest)
        self._window = max(1.0, min(self._window, self._active) / 2)
        self.note_change()

    def forget_slowdown(self) -> None:
        """The 503s of an outage that is over say nothing of the pace that the host can bear."""
        self._slowdown = 0.0
        self._grant_slots()

    def trip(self, failure: Response, seconds: float) -> bool:
        """Fail the waiting requests, and those of the next `seconds`. False if it had tripped already."""
        if time.monotonic() < self._tripped_until:
            return False
        self._tripped_until, self._last_failure = time.monotonic() + seconds, failure
        self.note_change()
        self._leases_waiting = 0
        while self._waiters:
            future = self._waiters.popleft()[0]
            if not future.done():
                future.set_result(failure)
        return True

    def _grant_slots(self) -> None:
        """Grant every slot that is due, and set a timer for the next."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._waiters:
            future, limits, lease, with_clock = self._waiters[0]
            if not future.done():
                if self._leaving or self._active >= limits.concurrency or self._active + 1 > self._window:
                    return
                if self.clock_holder is None:
                    gap = self.gap(limits) + limits.jitter * self._jitter_share
                    now, due = time.monotonic(), max(self._last_start + gap, self._paused_until)
                    if now < due:
                        self._timer = future.get_loop().call_later(max(due - now, 0.001), self._grant_slots)
                        return
                    if with_clock:
                        self.clock_holder = lease
                    else:
                        self._last_start, self._jitter_share = now, random.random()
                        if lease is None and (gap or limits.jitter):
                            self._leaving = future
                elif self.clock_holder is not lease:
                    return
                self._active += 1
                future.set_result(None)
            self._leases_waiting -= lease is not None
            self._waiters.popleft()
