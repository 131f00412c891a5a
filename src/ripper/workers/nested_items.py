"""Finds out which item of a nested scatter kills a worker, so that its siblings do not fail with it."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ripper.engine.engine import Engine
from ripper.engine.protocols import ItemTask, Outcome
from ripper.workers.messages import as_json
from ripper.workers.rpc import RpcConnection


@dataclass(kw_only=True, eq=False)
class WorkerEngine(Engine):
    """Runs the children of a watched item one at a time, and tells the coordinator which one it is in."""

    link: RpcConnection
    _turns: dict[bytes, asyncio.Lock] = field(default_factory=dict, init=False)

    @contextmanager
    def watching(self, key: bytes) -> Iterator[None]:
        self._turns[key] = asyncio.Lock()
        try:
            yield
        finally:
            del self._turns[key]

    async def run_item(self, task: ItemTask) -> Outcome:
        if (turn := self._turns.get(task.parent)) is None:
            return await super().run_item(task)
        async with turn:
            await self.link.call("enter", replace(task, value=as_json(task.value), inherited={}, inputs={}))
            try:
                with self.watching(task.key):
                    return await super().run_item(task)
            finally:
                # Awaited, or a death in the next node could be laid to this child.
                await self.link.call("leave", task.key)
