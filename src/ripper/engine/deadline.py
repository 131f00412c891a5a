"""A placement's `timeoutMs`, which stands still while its node only queues."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

import anyio


class _Clock:
    def __init__(self, scope: anyio.CancelScope) -> None:
        self.scope = scope
        self.waiters = 0
        self.left = 0.0


_NO_CLOCK = nullcontext()
_clock: ContextVar[_Clock | None] = ContextVar("ripper.deadline", default=None)


@contextmanager
def time_limit(seconds: float) -> Iterator[anyio.CancelScope]:
    with anyio.move_on_after(seconds) as scope:
        token = _clock.set(_Clock(scope))
        try:
            yield scope
        finally:
            _clock.reset(token)


def queueing() -> AbstractContextManager[None]:
    """Stop the calling node's clock: hundreds of items may be in line for one polite host."""
    clock = _clock.get()
    return _NO_CLOCK if clock is None else _stopped(clock)


@contextmanager
def _stopped(clock: _Clock) -> Iterator[None]:
    if not clock.waiters:
        clock.left = clock.scope.deadline - anyio.current_time()
        clock.scope.deadline = math.inf
    clock.waiters += 1
    try:
        yield
    finally:
        clock.waiters -= 1
        if not clock.waiters:
            clock.scope.deadline = anyio.current_time() + clock.left
