"""Keeps a step graph from acting on a site twice.

An execution that has sent nothing but GETs can simply start again. Before it sends anything else, that is
noted in the page store, so that it is known after a crash of the browser, of a worker or of the whole run.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ripper.engine.context import Context
from ripper.nodes.fetching import live_ids

if TYPE_CHECKING:
    from ripper.fetch.scheduler import Scheduler

NOT_RUN_AGAIN = (
    "It is not run again, because it may already have acted on the site. If that is safe, use --retry-failed"
)


class _Begun(set[str]):
    """The executions outside any scatter that this process has begun."""


class Sending:
    """What one execution of a step graph has sent."""

    def __init__(self, context: Context, scheduler: Scheduler) -> None:
        self.first: str | None = None  # such as "POST https://shop.example/order"
        self.was_interrupted = False  # it sent something before the run or its worker last started
        self._scheduler = scheduler
        self._id = live_ids(context).next_id("GRAPH", context.dag.name, b"")
        self._begun = context.local(_Begun, scope="run") if context.item is None else None
        self._is_stored = False

    async def look_back(self) -> None:
        """Set `was_interrupted`. A graph that this very process runs again, as a login, is meant to."""
        if self._begun is not None:
            if self._id in self._begun:
                return
            self._begun.add(self._id)
        self.was_interrupted = await self._scheduler.has_sent(self._id)

    async def note(self, request: str, is_login: bool) -> None:
        """Called before each request that may change something. `is_login` if a password was just typed."""
        self.first = self.first or request
        # A resumed run must log in again, since the site may have ended its session.
        if not self._is_stored and not (is_login and self._begun is not None):
            await self._scheduler.note_sent(self._id)
            self._is_stored = True
