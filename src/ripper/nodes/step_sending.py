"""Keeps a step graph from acting on a site twice.

An execution that has sent nothing but GETs can simply start again. Before it sends anything else, that is
noted in the page store, so that it is known after a crash of the browser, of a worker or of the whole run.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ripper.engine.context import Context
from ripper.fetch.session import is_logging_in
from ripper.nodes.fetching import live_ids
from ripper.nodes.form_sending import is_rehearsing, last_segment, only_reads

if TYPE_CHECKING:
    from ripper.fetch.scheduler import Scheduler

NOT_RUN_AGAIN = (
    "It is not run again, because it may already have acted on the site. If that is safe, use --retry-failed"
)


class Sending:
    """What one execution of a step graph has sent."""

    def __init__(self, context: Context, scheduler: Scheduler) -> None:
        self.first: str | None = None  # such as "POST https://shop.example/order"
        self.was_interrupted = False  # it sent something before the run or its worker last started
        self.held_back: str | None = None  # the latest request that a rehearsal did not let it send
        self._is_rehearsal = is_rehearsing() and not is_logging_in()
        self._scheduler = scheduler
        self._id = live_ids(context).next_id("GRAPH", context.dag.name, b"")
        self._is_in_entry_dag = context.item is None
        self._needs_storing = not is_logging_in()  # `session.dag` is meant to run again and again

    async def look_back(self) -> None:
        """Set `was_interrupted`."""
        self.was_interrupted = self._needs_storing and await self._scheduler.has_sent(self._id)

    async def note(self, request: str, is_login: bool) -> bool:
        """Whether a request that may change something may leave. `is_login` if a password was just typed."""
        if self._is_rehearsal and not is_login and not only_reads([last_segment(request.split()[-1])]):
            self.held_back = request
            return False
        self.first = self.first or request
        # A resumed run must log in again, since the site may have ended its session.
        if self._needs_storing and not (is_login and self._is_in_entry_dag):
            await self._scheduler.note_sent(self._id)
            self._needs_storing = False
        return True
