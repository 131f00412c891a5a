"""How a fetcher or a browser tab calls the scheduler about one request, in this process or by RPC."""

from __future__ import annotations

import itertools
import time
from contextlib import suppress
from dataclasses import replace

import anyio

from ripper.engine.deadline import queueing
from ripper.engine.reads import has_read_several, note_read
from ripper.fetch.scheduler import Scheduler, Slot
from ripper.http.request import Request
from ripper.http.response import Response

_numbers = itertools.count()  # the coordinator tells workers apart by a prefix


def _head(response: Response | None) -> Response | None:
    return response and replace(response, body=b"")


class Reservation:
    """A caller's handle on one request. Leaving the `async with` by an exception releases the request.

    While it waits for the scheduler, the clock of the placement's `timeoutMs` stands still.
    """

    __slots__ = ("_id", "_scheduler")

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._id = b"%d" % next(_numbers)

    async def acquire(self, request: Request) -> Response | Slot:
        note_read(request.url)
        with queueing():
            return await self._scheduler.acquire(self._id, request)

    async def claim(self, request: Request, variant: str) -> Response | None:
        note_read(request.url)
        with queueing():
            return await self._scheduler.claim(self._id, request, variant)

    async def retry(self, response: Response, delay: float) -> Response | Slot:
        with queueing():
            return await self._scheduler.retry(self._id, response, delay)

    async def reroute(self, request: Request, received: Response | None) -> Response | Slot:
        with queueing():
            return await self._scheduler.reroute(self._id, request, _head(received))

    async def hand_back(self, received: Response | None) -> None:
        await self._scheduler.hand_back(self._id, _head(received))

    async def conclude(self, response: Response, *, may_repeat: bool) -> Response | Slot:
        response.fetched_at = time.time()  # here, so that a worker's page and the stored one agree
        with queueing():
            return (
                await self._scheduler.conclude(self._id, response, may_repeat, has_read_several()) or response
            )

    async def complete(self, response: Response) -> Response:
        response.fetched_at = time.time()
        await self._scheduler.complete(self._id, response)
        return response

    async def release(self) -> None:
        """Give up a request that will not be sent."""
        await self._scheduler.release(self._id)

    async def __aenter__(self) -> Reservation:
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is not None:
            # A coordinator that cannot be reached releases this worker's requests by itself.
            with anyio.move_on_after(1, shield=True), suppress(Exception):
                await self._scheduler.release(self._id)
