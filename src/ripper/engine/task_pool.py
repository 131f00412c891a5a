"""A task group that reuses its tasks, for the scatter and the crawler.

Making an anyio task costs as much as running a light item, so a task that ends a job waits for another.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import Context, copy_context
from typing import Any, TypeVarTuple

import anyio
from anyio.abc import TaskGroup

Arguments = TypeVarTuple("Arguments")
_Job = tuple[Callable[..., Awaitable[None]], tuple[Any, ...]]


class TaskPool:
    """As in a task group, each job starts at once and sees no context variable that another has set."""

    def __init__(self, group: TaskGroup, name: str) -> None:
        self.cancel = group.cancel_scope.cancel
        self._group = group
        self._name = name
        self._idle: list[asyncio.Future[_Job | None]] = []
        self._closed = False

    def start(self, function: Callable[[*Arguments], Awaitable[None]], *arguments: *Arguments) -> None:
        while self._idle:
            if not (idle := self._idle.pop()).done():
                idle.set_result((function, arguments))
                return
        first = asyncio.get_running_loop().create_future()
        first.set_result((function, arguments))
        self._group.start_soon(self._work, first, name=self._name)

    def close(self) -> None:
        """End the idle tasks now, and each of the others when its job is done."""
        self._closed = True
        for idle in self._idle:
            if not idle.done():
                idle.set_result(None)

    async def _work(self, next_job: asyncio.Future[_Job | None]) -> None:
        variables, loop = copy_context(), next_job.get_loop()
        while job := await next_job:
            await job[0](*job[1])
            # A task whose job left a context variable set is not reused.
            if self._closed or not _is_unchanged(variables, copy_context()):
                return
            job, next_job = None, loop.create_future()
            self._idle.append(next_job)


@asynccontextmanager
async def open_task_pool(name: str) -> AsyncIterator[TaskPool]:
    """Open a pool whose tasks are called `name`. Leaving the block waits for the jobs already started."""
    async with anyio.create_task_group() as group:
        pool = TaskPool(group, name)
        try:
            yield pool
        finally:
            pool.close()


def _is_unchanged(before: Context, after: Context) -> bool:
    """Compare the values by identity, since a user's value may define equality in any way."""
    return len(before) == len(after) and all(
        after.get(name, after) is value for name, value in before.items()
    )
