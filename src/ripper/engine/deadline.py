"""Time limits that do not count the time spent waiting in a queue.

`node_call` puts a placement's `timeoutMs` around its node with `time_limit`. Lower packages wrap their waits,
as for a host's rate limit or a browser tab, in `queueing`, which pauses the limits around them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

import anyio


class _Clock:
    """One time limit. It is paused while it has waiters, and `left` is then the seconds that remain."""

    def __init__(self, scope: anyio.CancelScope) -> None:
        self.scope = scope
        self.waiters = 0
        self.left = 0.0


Limits = tuple[_Clock, ...]

_NO_CLOCK = nullcontext()
_clocks: ContextVar[Limits] = ContextVar("ripper.deadline", default=())


@contextmanager
def time_limit(seconds: float) -> Iterator[anyio.CancelScope]:
    """Cancel the block after `seconds` of time outside `queueing`. Check `cancelled_caught` afterwards."""
    with anyio.move_on_after(seconds) as scope, on_behalf_of((_Clock(scope), *_clocks.get())):
        yield scope


def current_limits() -> Limits:
    return _clocks.get()


@contextmanager
def on_behalf_of(limits: Limits) -> Iterator[None]:
    """Make `queueing` in the block pause these limits, as when one task sends a request for several items."""
    token = _clocks.set(limits)
    try:
        yield
    finally:
        _clocks.reset(token)


def queueing() -> AbstractContextManager[None]:
    """Pause the caller's time limits, if any. Hundreds of items may be waiting for one slow host."""
    clocks = _clocks.get()
    return _paused(clocks) if clocks else _NO_CLOCK


@contextmanager
def _paused(clocks: Limits) -> Iterator[None]:
    for clock in clocks:
        if not clock.waiters:
            clock.left = clock.scope.deadline - anyio.current_time()
            clock.scope.deadline = math.inf
        clock.waiters += 1
    try:
        yield
    finally:
        for clock in clocks:
            clock.waiters -= 1
            if not clock.waiters:
                clock.scope.deadline = anyio.current_time() + clock.left
