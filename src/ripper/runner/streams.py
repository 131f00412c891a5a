"""The iterators that `ripper.stream` and `ripper.astream` return.

The run has a thread and an event loop of its own, also under `astream`. So a reader may take as long as it
likes, even blocking its own loop, and no request in flight times out. `feed` has the run's side.
"""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Self

from ripper.errors import RunError
from ripper.http.outages import outage_in
from ripper.runner.event_loop import LoopThread
from ripper.runner.feed import RecordFeed
from ripper.runner.options import Result, Summary
from ripper.runner.verdict import TRIAL
from ripper.values import decode

Start = Callable[[RecordFeed], Awaitable[Result]]


class _Batch(NamedTuple):
    lines: list[bytes]
    ask_for_more: Callable[[], object]


class _Channel:
    """What the two threads share. It must not refer to the stream, or that would never be collected."""

    def __init__(self, start: Start) -> None:
        self.batches: SimpleQueue[_Batch | None] = SimpleQueue()  # None once the run has ended
        self.wake_reader: Callable[[], object] | None = None
        self.thread = LoopThread(lambda: start(RecordFeed(self._deliver)), on_end=lambda: self._put(None))

    async def _deliver(self, lines: list[bytes]) -> None:
        loop, is_wanted = asyncio.get_running_loop(), asyncio.Event()

        def ask_for_more() -> None:
            with suppress(RuntimeError):  # the run has failed meanwhile, and its loop has closed
                loop.call_soon_threadsafe(is_wanted.set)

        self._put(_Batch(lines, ask_for_more))
        await is_wanted.wait()

    def _put(self, batch: _Batch | None) -> None:
        self.batches.put(batch)
        if self.wake_reader:
            with suppress(RuntimeError):  # the reader's loop has closed
                self.wake_reader()


class _Reader:
    """What both kinds of stream do."""

    def __init__(self, start: Start) -> None:
        self.summary: Summary | None = None
        """The run's summary, once the stream has been read to its end."""
        self._channel = _Channel(start)
        self._lines: deque[bytes] = deque()
        self._ask_for_more: Callable[[], object] = self._channel.thread.start
        self._in_use = threading.Lock()
        # It runs once: when it is called, when the stream is collected, or when the interpreter exits.
        self._stop = weakref.finalize(self, self._channel.thread.stop)

    def close(self) -> None:
        """Interrupt the run if it has not ended, and wait until its folder is free."""
        self._lines.clear()
        self._stop()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        """Around a wait for the run, which is interrupted by whatever interrupts the wait."""
        if not self._in_use.acquire(blocking=False):
            raise RuntimeError("two readers are waiting for one stream: read it in one place")
        try:
            yield
        except BaseException:
            self.close()  # it blocks for a moment, since a cancelled task may not be able to await
            raise
        finally:
            self._in_use.release()

    def _ask(self) -> None:
        ask, self._ask_for_more = self._ask_for_more, tuple
        ask()

    def _accept(self, batch: _Batch | None) -> None:
        """Take a batch, or else the run's end. Raises whatever ended the run badly."""
        if batch:
            self._lines.extend(batch.lines)
            self._ask_for_more = batch.ask_for_more
        elif self._stop.alive:
            self._stop()
            self.summary = summary = self._channel.thread.result().summary
            if reasons := [each for each in summary.held if each != TRIAL]:
                raise _not_good(summary, reasons)


class RecordStream(_Reader):
    """An iterator over a run's records. The run starts when the first is asked for."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        while not self._lines and self._stop.alive:
            with self._waiting():
                self._ask()
                self._accept(self._channel.batches.get())
        if not self._lines:
            raise StopIteration
        return decode(self._lines.popleft())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncRecordStream(_Reader):
    """`RecordStream` for `async for`. Cancelling a wait for a record interrupts the run."""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        while not self._lines and self._stop.alive:
            with self._waiting():
                self._ask()
                self._accept(await self._next_batch())
        if not self._lines:
            raise StopAsyncIteration
        return decode(self._lines.popleft())

    async def _next_batch(self) -> _Batch | None:
        loop, arrived = asyncio.get_running_loop(), asyncio.Event()
        self._channel.wake_reader = lambda: loop.call_soon_threadsafe(arrived.set)
        try:
            while True:
                with suppress(Empty):
                    return self._channel.batches.get_nowait()
                await arrived.wait()
                arrived.clear()
        finally:
            self._channel.wake_reader = None

    async def aclose(self) -> None:
        """`close`, without blocking the event loop."""
        await asyncio.to_thread(self.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _not_good(summary: Summary, reasons: list[str]) -> RunError:
    if summary.outcome == "interrupted":
        cause = f"run {summary.run} has more records: {'; '.join(reasons)}.\n  Stream it again to resume."
        return RunError(cause, reasons=reasons, summary=summary)
    where = "failures.json" if summary.failed else "summary.json"
    records = f"the {summary.records:,} records that it gave"
    doubt = f"{summary.run} is not good, so {records} may be incomplete or wrong"
    outage = outage_in(summary.error or "")
    cause = f"{outage}\n  Run {doubt}." if outage else f"run {doubt}: {'; '.join(reasons)}."
    return RunError(f"{cause}\n  See {where} in {summary.out}.", reasons=reasons, summary=summary)
