"""One host's leased slots in a worker: it asks for them, hands them to requests, and gives them back."""

from __future__ import annotations

import asyncio
import math
import random
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from ripper.fetch.leases.terms import Grant, LeaseKey

IDLE_SECONDS = 0.05  # for which a slot that nobody waits for is kept
STATE_SECONDS = 0.03  # the longest that the coordinator waits to hear what a paced host is doing
REFUSED_SECONDS = 0.5  # for which a host that was not lent is not asked for again


Turn = asyncio.Future[bool]  # stands for one request's slot


class Link(Protocol):
    """How a worker calls its `lender.Lender`. Calls arrive in the order in which they are made."""

    def start_call(self, name: str, *arguments: Any) -> asyncio.Future[Any]: ...

    def notify(self, name: str, *arguments: Any) -> None: ...


class LeasedSlots:
    def __init__(self, key: LeaseKey, link: Link, on_unused: Callable[[LeasedSlots], None]) -> None:
        """`on_unused` is called once it holds nothing and wants nothing."""
        self.key = key
        self.grant: Grant | None = None  # the latest, whose terms hold for every slot
        self.refused_until = -math.inf
        self._link = link
        self._on_unused = on_unused
        self._loop = asyncio.get_running_loop()
        self._waiters: deque[Turn] = deque()
        self._free = self._in_use = self._owed = 0
        self._returning = 0  # slots that go back in the next message
        self._is_asking = self._will_settle = self._has_clock = False
        self._distrusts_answer = False  # since it asked, something has happened that the answer may not know
        self._returning_clock = False
        self._leaving: Turn | None = None  # whose request the next gap, and the clock's return, wait for
        self._last_start, self._gap = -math.inf, 0.0
        self._gap_timer: asyncio.TimerHandle | None = None
        self._idle_timer: asyncio.TimerHandle | None = None
        self._will_tell_state = False
        self._told_state: tuple[bool, bool] | None = None

    def acquire(self) -> Turn:
        """Queue for a slot. The future gives False if the host is not lent. Cancel it to leave the queue."""
        self._waiters.append(future := self._loop.create_future())
        self._hand_out()
        return future

    def note_departure(self, turn: Turn) -> None:
        """As `HostThrottle.note_departure`."""
        self._last_start = time.monotonic()
        if turn is self._leaving:
            self._leaving = None
            if self._returning_clock:
                self._settle_soon()
            self._hand_out()
        elif not (self._has_clock or self._returning_clock):
            self._link.notify("note_departure", self.key)

    def release(self, turn: Turn) -> None:
        if turn is self._leaving:
            self.note_departure(turn)
        self._in_use -= 1
        if self._owed:
            self._owed -= 1
            self._returning += 1
            self._settle_soon()
        else:
            self._free += 1
            self._hand_out()

    def detach(self, turn: Turn) -> None:
        """A slot that is in use has gone to the scheduler with its request."""
        if turn is self._leaving:
            self.note_departure(turn)
        self._in_use -= 1
        self._owed = max(0, self._owed - 1)
        self._settle_soon()

    def recall(self, slots: int | None) -> None:
        """Give back that many slots, or with None the whole lease. One that is in use goes when it ends."""
        held = self._free + self._in_use
        self._owed = held if slots is None else min(held, self._owed + slots)
        paid = min(self._free, self._owed)
        self._free, self._owed, self._returning = self._free - paid, self._owed - paid, self._returning + paid
        if slots is None and self._has_clock:
            self._has_clock, self._returning_clock = False, True
        self._settle_soon()

    def give_up(self) -> None:
        """Start no more requests until the coordinator has heard what has happened, and has answered."""
        self._distrusts_answer = self._is_asking
        self.recall(None)

    def _hand_out(self) -> None:
        waiters, grant = self._waiters, self.grant
        while waiters and self._free and grant:
            if not waiters[0].done():
                if grant.is_paced and not self._take_turn(grant, waiters[0]):
                    break
                self._free -= 1
                self._in_use += 1
                waiters[0].set_result(True)
            waiters.popleft()
        if self._has_clock and not self._will_tell_state:
            self._will_tell_state = True
            self._loop.call_later(STATE_SECONDS * random.random(), self._tell_state)
        if (waiters and not self._is_asking) or (not waiters and not self._idle_timer):
            self._settle_soon()

    def _tell_state(self) -> None:
        """For the run's table of times. It is a sample, so that a fast host costs few messages."""
        self._will_tell_state = False
        state = bool(self._in_use), self._gap_timer is not None
        if self._has_clock and state != self._told_state:
            self._told_state = state
            self._link.notify("note_state", self.key, *state)

    def _take_turn(self, grant: Grant, turn: Turn) -> bool:
        """Whether a request may start now. If it is too early, a timer is set."""
        if not self._has_clock or self._gap_timer or self._leaving:
            return False
        if (wait := self._last_start + self._gap - time.monotonic()) > 0:
            self._gap_timer = self._loop.call_later(max(wait, 0.001), self._on_gap_over)
            return False
        self._leaving, self._gap = turn, grant.gap + grant.jitter * random.random()
        return True

    def _on_gap_over(self) -> None:
        self._gap_timer = None
        self._hand_out()

    def _settle_soon(self) -> None:
        """Later, so that one message serves many requests, and follows the news that led to it."""
        if not self._will_settle:
            self._will_settle = True
            self._loop.call_soon(self._settle)

    def _settle(self) -> None:
        """Send back what is to go back, and ask for what is lacking."""
        self._will_settle = False
        if self._returning_clock and self._leaving:
            return
        if self._returning or self._returning_clock:
            age = time.monotonic() - self._last_start if self._returning_clock else None
            self._link.notify("give_back", self.key, self._returning, age)
            self._returning, self._returning_clock = 0, False
        while self._waiters and self._waiters[0].done():
            self._waiters.popleft()
        if self._waiters:
            if not self._is_asking and not self._free:
                self._is_asking = True
                self._link.start_call("lease", self.key, len(self._waiters)).add_done_callback(
                    self._on_answer
                )
        elif self._free or self._has_clock:
            gap = self.grant.gap if self.grant and self.grant.is_paced else math.inf
            seconds = max(min(gap, IDLE_SECONDS), 0.001)
            self._idle_timer = self._idle_timer or self._loop.call_later(seconds, self._on_idle)
        elif not (self._in_use or self._is_asking):
            self._on_unused(self)

    def _on_idle(self) -> None:
        self._idle_timer = None
        if not self._waiters:
            self.recall(None if self._has_clock else self._free)

    def _on_answer(self, answer: asyncio.Future[Grant | None]) -> None:
        grant = None if answer.cancelled() or answer.exception() else answer.result()
        is_trusted, self._distrusts_answer, self._is_asking = not self._distrusts_answer, False, False
        if grant is None:
            self.refused_until = time.monotonic() + REFUSED_SECONDS
            while self._waiters:
                if not (waiter := self._waiters.popleft()).done():
                    waiter.set_result(False)
        elif is_trusted and (grant.brings_clock or self._has_clock or not grant.is_paced):
            self.grant = grant
            self._free += grant.slots
            if grant.brings_clock:
                self._has_clock, self._told_state = True, None
            self._hand_out()
        else:
            self._returning += grant.slots
            self._returning_clock = self._returning_clock or grant.brings_clock
        self._settle_soon()
