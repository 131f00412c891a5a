"""Lets items that each want one title share requests."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import islice

import anyio

from ripper.engine.deadline import queueing
from ripper.errors import NodeError
from ripper.wiki.batch import Answer

BATCH_SIZE = 50  # the API's limit for a client without the apihighlimits right
QUIET_SECONDS = 0.05

Recall = Callable[[str], Awaitable[Answer | None]]
Fetch = Callable[[Sequence[str]], Awaitable[Mapping[str, Answer]]]


class _Wanted:
    def __init__(self) -> None:
        self.sent = anyio.Event()
        self.answered = anyio.Event()
        self.answer: Answer | Exception = NodeError("the run ended before this title was fetched")


class Batcher:
    """One request at a time, as the API's etiquette asks; the next batch fills while it is out.

    A full batch leaves at once. A smaller one leaves when titles have stopped coming, and not before the
    rate limit would let it: until then, waiting for more costs nothing.
    """

    def __init__(self, recall: Recall, fetch: Fetch, spacing: float) -> None:
        self._recall = recall
        self._fetch = fetch
        self._spacing = spacing
        self._wanted: dict[str, _Wanted] = {}
        self._unsent: dict[str, _Wanted] = {}
        self._recalling = 0
        self._arrived = anyio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as group:
            group.start_soon(self._send_batches)
            yield
            group.cancel_scope.cancel()

    async def get(self, title: str) -> Answer:
        wanted = self._wanted.get(title)
        if wanted is None:
            self._recalling += 1
            try:
                stored = await self._recall(title)
            finally:
                self._recalling -= 1
            if stored is not None:
                return stored
            wanted = self._want(title)
        with queueing():
            await wanted.sent.wait()
        await wanted.answered.wait()
        if isinstance(wanted.answer, Exception) and not isinstance(wanted.answer, NodeError):
            raise wanted.answer
        return wanted.answer

    def _want(self, title: str) -> _Wanted:
        if title not in self._wanted:
            self._wanted[title] = self._unsent[title] = _Wanted()
            self._arrived.set()
        return self._wanted[title]

    async def _send_batches(self) -> None:
        next_turn = 0.0
        while True:
            await self._fill(next_turn)
            next_turn = anyio.current_time() + self._spacing
            batch = {title: self._unsent.pop(title) for title in list(islice(self._unsent, BATCH_SIZE))}
            for wanted in batch.values():
                wanted.sent.set()
            answers: Mapping[str, Answer | Exception]
            try:
                answers = await self._fetch(list(batch))
            except Exception as error:  # such as a full disk: it is for the items to pass on
                answers = dict.fromkeys(batch, error)
            for title, wanted in batch.items():
                wanted.answer = answers[title]
                wanted.answered.set()
                del self._wanted[title]

    async def _fill(self, next_turn: float) -> None:
        quiet = 0
        while len(self._unsent) < BATCH_SIZE:
            self._arrived = anyio.Event()
            with anyio.move_on_after(QUIET_SECONDS / 2 if self._unsent else None):
                await self._arrived.wait()
            # Two short waits, since one can pass while a long parse keeps other items from arriving.
            quiet = 0 if self._arrived.is_set() or self._recalling else quiet + 1
            if quiet >= 2 and anyio.current_time() >= next_turn:
                return
