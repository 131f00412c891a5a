"""Running async work from plain code, with Ctrl-C as an orderly cancellation.

Every command and blocking API function starts its event loop here.
"""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import FrameType
from typing import TypeVar

import anyio

from ripper.engine.node_call import Interrupted, can_interrupt

T = TypeVar("T")


def run_blocking(work: Callable[[], Awaitable[T]], on_interrupt: Callable[[], None] | None = None) -> T:
    """Run `work()` on a new event loop. SIGINT and SIGTERM cancel it, and then raise KeyboardInterrupt.

    `on_interrupt` is called from the signal handler, so it runs even while the loop is blocked.
    """

    async def main() -> list[T]:
        """The result in a list, which is empty if the work was cancelled."""
        loop = asyncio.get_running_loop()
        scope = anyio.CancelScope()

        def interrupt(_signal: int, frame: FrameType | None) -> None:
            loop.call_soon_threadsafe(scope.cancel)
            if on_interrupt:
                on_interrupt()
            if can_interrupt(frame):  # a node's own code is running, and may never yield to the loop
                raise Interrupted

        with _handling(interrupt), scope:
            return [await work()]
        return []

    results = anyio.run(main, backend_options={"use_uvloop": find_spec("uvloop") is not None})
    if not results:
        raise KeyboardInterrupt
    return results[0]


@contextmanager
def _handling(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Install `handler` for SIGINT and SIGTERM. Only the main thread can, so elsewhere it does nothing."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
