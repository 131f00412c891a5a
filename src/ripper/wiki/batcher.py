"""Groups the titles that concurrent items want into shared API requests.

Each item of a scatter calls `Batcher.get` for one title, through `client.Wiki`, and waits until its batch
has been fetched.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import islice

import anyio

from ripper.engine.deadline import Limits, current_limits, on_behalf_of, queueing
from ripper.errors import NodeError
from ripper.wiki.batch import Answer

BATCH_SIZE = 50  # the API's limit for a client without the apihighlimits right
QUIET_SECONDS = 0.05  # how long no title must arrive before a batch that is not full is sent

Lookup = Callable[[str], Awaitable[Answer | None]]
Fetch = Callable[[Sequence[str]], Awaitable[Mapping[str, Answer]]]


class _PendingTitle:
    def __init__(self) -> None:
        self.sent = anyio.Event()
        self.answered = anyio.Event()
        self.limits: Limits = ()  # of the items that wait for it
        self.answer: Answer | Exception = NodeError("the run ended before this title was fetched")


class Batcher:
    """Sends one request at a time, as the API's etiquette requires. The next batch fills in the meantime.

    A full batch is sent at once. A smaller one is sent when titles have stopped arriving, and not before
    the rate limit would allow it, since until then waiting for more costs nothing.
    """

    def __init__(self, lookup: Lookup, fetch: Fetch, spacing: float) -> None:
        """`lookup` finds a stored answer, `fetch` requests titles, and `spacing` is the rate limit in s."""
        self._lookup = lookup
        self._fetch = fetch
        self._spacing = spacing
        self._pending: dict[str, _PendingTitle] = {}
        self._unsent: dict[str, _PendingTitle] = {}
        self._lookups_running = 0
        self._arrived = anyio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Send batches in the background until the context ends."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._send_batches)
            yield
            group.cancel_scope.cancel()

    async def get(self, title: str) -> Answer:
        """Return the stored answer for a title, or wait for a batch to fetch it.

        The time before the batch is sent does not count towards the node's timeout.
        """
        pending = self._pending.get(title)
        if pending is None:
            self._lookups_running += 1
            try:
                stored = await self._lookup(title)
            finally:
                self._lookups_running -= 1
            if stored is not None:
                return stored
            pending = self._enqueue(title)
        pending.limits += current_limits()
        with queueing():
            await pending.sent.wait()
        await pending.answered.wait()
        if isinstance(pending.answer, Exception) and not isinstance(pending.answer, NodeError):
            raise pending.answer
        return pending.answer

    def _enqueue(self, title: str) -> _PendingTitle:
        if title not in self._pending:
            self._pending[title] = self._unsent[title] = _PendingTitle()
            self._arrived.set()
        return self._pending[title]

    async def _send_batches(self) -> None:
        next_slot = 0.0
        while True:
            await self._wait_for_batch(next_slot)
            next_slot = anyio.current_time() + self._spacing
            batch = {title: self._unsent.pop(title) for title in list(islice(self._unsent, BATCH_SIZE))}
            for pending in batch.values():
                pending.sent.set()
            answers: Mapping[str, Answer | Exception]
            try:
                with on_behalf_of(tuple(limit for each in batch.values() for limit in each.limits)):
                    answers = await self._fetch(list(batch))
            except Exception as error:  # such as a full disk; each waiting item raises it
                answers = dict.fromkeys(batch, error)
            for title, pending in batch.items():
                pending.answer = answers[title]
                pending.answered.set()
                del self._pending[title]

    async def _wait_for_batch(self, next_slot: float) -> None:
        """Return when a batch is full, or when titles have stopped arriving and `next_slot` has come."""
        quiet = 0
        while len(self._unsent) < BATCH_SIZE:
            self._arrived = anyio.Event()
            with anyio.move_on_after(QUIET_SECONDS / 2 if self._unsent else None):
                await self._arrived.wait()
            # Two short waits, since one can pass while a long parse keeps other items from arriving.
            quiet = 0 if self._arrived.is_set() or self._lookups_running else quiet + 1
            if quiet >= 2 and anyio.current_time() >= next_slot:
                return
