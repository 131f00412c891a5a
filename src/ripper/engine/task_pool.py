"""Tasks that take one job after another. Making an anyio task costs as much as a light item does."""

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
    """As a task group: each job starts at once, and sees no context variable that another has set."""

    def __init__(self, group: TaskGroup, name: str) -> None:
        self.cancel = group.cancel_scope.cancel
        self._group = group
        self._name = name
        self._resting: list[asyncio.Future[_Job | None]] = []
        self._dismissed = False

    def start(self, function: Callable[[*Arguments], Awaitable[None]], *arguments: *Arguments) -> None:
        while self._resting:
            if not (resting := self._resting.pop()).done():
                resting.set_result((function, arguments))
                return
        first = asyncio.get_running_loop().create_future()
        first.set_result((function, arguments))
        self._group.start_soon(self._work, first, name=self._name)

    def dismiss(self) -> None:
        self._dismissed = True
        for resting in self._resting:
            if not resting.done():
                resting.set_result(None)

    async def _work(self, given: asyncio.Future[_Job | None]) -> None:
        variables, loop = copy_context(), given.get_loop()
        while job := await given:
            await job[0](*job[1])
            if self._dismissed or not _are_same(variables, copy_context()):
                return
            job, given = None, loop.create_future()
            self._resting.append(given)


@asynccontextmanager
async def open_task_pool(name: str) -> AsyncIterator[TaskPool]:
    """Leaving waits for the jobs that have been started."""
    async with anyio.create_task_group() as group:
        crew = TaskPool(group, name)
        try:
            yield crew
        finally:
            crew.dismiss()


def _are_same(before: Context, after: Context) -> bool:
    """By identity, since a user's value may compare in any way."""
    return len(before) == len(after) and all(
        after.get(name, after) is value for name, value in before.items()
    )
