"""One host's turns: how many requests at once, how far apart, and what to do when it is in trouble."""

from __future__ import annotations

import asyncio
import math
import random
import time
from collections import deque
from dataclasses import dataclass

from ripper.fetch.retries import asks_too_long, retry_after
from ripper.http.messages import Pace
from ripper.http.replies import Reply
from ripper.settings.model import Settings

LONGEST_SLOWDOWN = 8.0  # seconds between requests; a host that needs more says so in Retry-After
RECOVERY = 0.85  # each good answer multiplies the slowdown by this
GIVE_UP_AT = 8  # points for requests that failed every try, with no good answer since
GIVEN_UP_FOR = 30.0


@dataclass(frozen=True, slots=True)
class Limits:
    concurrency: int
    gap: float
    jitter: float


def limits_of(settings: Settings) -> dict[Pace, Limits]:
    own = settings.crawler
    gap = settings.rate_limit_ms if own.rate_limit_ms is None else own.rate_limit_ms
    jitter = settings.jitter_ms if own.jitter_ms is None else own.jitter_ms
    return {
        "pages": Limits(settings.concurrency, settings.rate_limit_ms / 1000, settings.jitter_ms / 1000),
        "crawler": Limits(own.concurrency or settings.concurrency, gap / 1000, jitter / 1000),
    }


def trouble_points(reply: Reply) -> int:
    """How strongly a reply says that the whole host is down, rather than one page of it."""
    if not reply.status:
        return 2 if reply.failure == "network" else 1 if reply.failure == "timeout" else 0
    return int(reply.status in (429, 502, 503, 504))


class Host:
    """Turns are given in the order asked, retries first. A waiter's future gives None with its turn, or
    the last failure if the host has been given up."""

    def __init__(self, settings: Settings) -> None:
        self.crawl_delay = 0.0
        self._settings = settings
        self._waiters: deque[tuple[asyncio.Future[Reply | None], Limits]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._active = 0
        self._last_start = self._paused_until = self._slowed_at = self._answered_at = -math.inf
        self._chance = 0.0  # the share of the jitter that the next gap gets
        self._slowdown = 0.0
        self._window = math.inf  # a cap on requests at once, after the host has pushed back
        self._points = 0
        self._given_up_until = -math.inf
        self._last_failure: Reply | None = None

    def take(self, limits: Limits, *, first: bool = False) -> asyncio.Future[Reply | None]:
        future: asyncio.Future[Reply | None] = asyncio.get_running_loop().create_future()
        if time.monotonic() < self._given_up_until:
            future.set_result(self._last_failure)
            return future
        (self._waiters.appendleft if first else self._waiters.append)((future, limits))
        self._serve()
        return future

    def gap(self, limits: Limits) -> float:
        return max(limits.gap, self.crawl_delay, self._slowdown)

    def give_back(self) -> None:
        self._active -= 1
        self._serve()

    def hear(self, reply: Reply, started: float) -> float | None:
        """Learn from a try that began at `started`. Gives the seconds of any pause that it asked for."""
        now = time.monotonic()
        if not trouble_points(reply):
            self._answered_at, self._points = now, 0
            self._slowdown = self._slowdown * RECOVERY if self._slowdown > 0.005 else 0.0
            self._window += 0.25
        elif reply.status in (429, 503) and started > self._slowed_at:
            # Tries that were already under way tell of the same overload, and do not slow it again.
            settings = self._settings
            least = max(2 * settings.rate_limit_ms, settings.retry_base_delay_ms / 4) / 1000
            longest = min(LONGEST_SLOWDOWN, settings.retry_max_delay_ms / 1000)
            self._slowed_at, self._slowdown = now, min(max(2 * self._slowdown, least), longest)
            self._window = max(1.0, min(self._window, self._active) / 2)
        pause = retry_after(reply)
        if not pause or asks_too_long(reply, self._settings):
            return None
        is_news = now >= self._paused_until
        self._paused_until = max(self._paused_until, now + pause)
        return pause if is_news else None

    def lose(self, reply: Reply, first_started: float) -> bool:
        """Count a request's last reply. True if the host is given up because of it."""
        if self._answered_at > first_started or not (points := trouble_points(reply)):
            return False
        self._points += points
        if self._points < GIVE_UP_AT or time.monotonic() < self._given_up_until:
            return False
        self._given_up_until, self._last_failure = time.monotonic() + GIVEN_UP_FOR, reply
        while self._waiters:
            future, _ = self._waiters.popleft()
            if not future.done():
                future.set_result(reply)
        return True

    def _serve(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._waiters:
            future, limits = self._waiters[0]
            if not future.done():
                if self._active >= limits.concurrency or self._active + 1 > self._window:
                    return
                gap = self.gap(limits) + limits.jitter * self._chance
                now, due = time.monotonic(), max(self._last_start + gap, self._paused_until)
                if now < due:
                    self._timer = future.get_loop().call_later(max(due - now, 0.001), self._serve)
                    return
                self._active += 1
                self._last_start, self._chance = now, random.random()
                future.set_result(None)
            self._waiters.popleft()
