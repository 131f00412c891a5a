"""Time limits that do not count the time spent waiting in a queue.

`node_call` puts a placement's `timeoutMs` around its node with `time_limit`. Lower packages wrap their waits,
as for a host's rate limit or a browser tab, in `queueing`, which pauses the innermost limit.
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


_NO_CLOCK = nullcontext()
_clock: ContextVar[_Clock | None] = ContextVar("ripper.deadline", default=None)


@contextmanager
def time_limit(seconds: float) -> Iterator[anyio.CancelScope]:
    """Cancel the block after `seconds` of time outside `queueing`. Check `cancelled_caught` afterwards."""
    with anyio.move_on_after(seconds) as scope:
        token = _clock.set(_Clock(scope))
        try:
            yield scope
        finally:
            _clock.reset(token)


def queueing() -> AbstractContextManager[None]:
    """Pause the caller's time limit, if any. Hundreds of items may be waiting for one slow host."""
    clock = _clock.get()
    return _NO_CLOCK if clock is None else _paused(clock)


@contextmanager
def _paused(clock: _Clock) -> Iterator[None]:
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
