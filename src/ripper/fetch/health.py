"""Whether one host is down or keeps blocking us, and the wait for it to come back.

A failing URL may be at fault by itself. So before the host is blamed, a page that it has already given in
this run is requested again, as a probe. The scheduler keeps a `HostHealth` beside each host's throttle.
"""

from __future__ import annotations

import asyncio
import contextvars
import math
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from ripper.errors import NodeError
from ripper.fetch.retries import backoff
from ripper.fetch.throttle import TRIPPED_SECONDS, HostThrottle
from ripper.http.outages import outage_in
from ripper.http.request import Request
from ripper.http.response import FetchError, Response
from ripper.settings.model import Settings

if TYPE_CHECKING:
    from ripper.fetch.scheduler import Fetch, Log

SEVERAL = 3  # URLs that fail in a row
EVIDENCE_POLL_SECONDS = 0.02
PROBE_GAPS = (0.05, 5.0)  # the least and the most seconds between two probes of a host that is down
BLOCKED_IN_A_ROW = 5  # pages that stayed blocked through all their retries
BLOCKED_SECONDS = 600.0  # for which such a host is left alone


def is_no_answer(response: Response) -> bool:
    """Whether a response may be the sign of an outage."""
    if response.failure:
        return response.failure in ("network", "timeout")
    return response.status >= 500


class HostHealth:
    def __init__(
        self,
        host: str,
        settings: Settings,
        fetch: Fetch,
        log: Log,
        stored_page: Callable[[str], Request | None],
    ) -> None:
        """`stored_page` finds a request that a host answered before the run was resumed."""
        self.throttle = HostThrottle(settings)
        self.is_down = False
        self.check: asyncio.Task[None] | None = None  # probes the host; its other requests wait meanwhile
        self._host, self._settings, self._fetch, self._log = host, settings, fetch, log
        self._stored_page: Callable[[str], Request | None] | None = stored_page
        self._good_pages: deque[Request] = deque(maxlen=SEVERAL)  # the latest first
        self._good_query: Request | None = None  # a POST, for a host that has been asked nothing else
        self._failing: set[str] = set()  # URLs, since the last answer
        self._blocked: set[str] = set()  # URLs, since the last good page
        self._answered_start = self._recovered_at = -math.inf

    @property
    def is_in_doubt(self) -> bool:
        """Whether it is being probed, or its latest attempts got no answer."""
        return bool(self.check or self._failing)

    def seems_up(self, since: float) -> bool:
        """Whether the host gives other pages, for a failed request whose first attempt began at `since`."""
        evidence = self._evidence(since)
        return evidence == "up" or (evidence != "down" and bool(self._good_pages or self._good_query))

    def record_attempt(self, request: Request, response: Response, started: float) -> None:
        if request.purpose == "robots":
            return
        if is_no_answer(response):
            if len(self._failing) < SEVERAL:
                self._failing.add(request.url)
            return
        self._failing.clear()
        self._answered_start = max(self._answered_start, started)
        if response.failure or not 200 <= response.status < 300:
            return
        if request.purpose != "navigation":  # of which only the head has come
            self.record_good_page()
        if request.purpose in ("page", "navigation") and request.repeatable:
            if request.method == "GET":
                self._good_pages.appendleft(request)
            elif request.method == "POST":
                self._good_query = request

    def record_good_page(self) -> None:
        self._blocked.clear()

    async def waited_out(
        self, request: Request, failure: Response, first_started: float, *, is_first: bool, is_sequel: bool
    ) -> bool:
        """Return whether `request`, which has used up its retries, failed in an outage, once that is over.

        `is_first` says that it has not been given another round before, and `is_sequel` that it is a later
        page of its item, as in a loop, where no other URL can show the outage.
        """
        if not self._settings.max_outage_ms or not (self.check or self._probes(request)):
            return self._recovered_at > first_started
        while self.throttle.is_busy and not self.check and self._evidence(first_started) == "too little":
            await asyncio.sleep(EVIDENCE_POLL_SECONDS)  # the requests that are under way will tell
        if not self.check and self._recovered_at < first_started:
            evidence = self._evidence(first_started)
            # A 500 is the application's own answer, and for a single URL it is most often that URL's bug.
            is_one_bug = failure.status == 500 and len(self._failing) < 2 and not is_sequel
            if evidence == "up" or is_one_bug or not (probes := self._probes(request)):
                return False
            # An empty context, so that the probes belong to no item and to no login.
            watch = self._watch(probes, failure, is_first)
            self.check = asyncio.create_task(watch, context=contextvars.Context())
            self.throttle.note_change()
        if self.check:
            await asyncio.shield(self.check)
        return self._recovered_at > first_started

    def _evidence(self, since: float) -> Literal["up", "down", "too little"]:
        """What other requests say of the host, for one whose first attempt began at `since`."""
        if len(self._failing) >= SEVERAL:
            return "down"
        return "up" if self._answered_start > since else "too little"

    async def record_block(self, request: Request, block: Response) -> None:
        """Count a page that stayed blocked, and stop asking the host if it blocks all pages."""
        self._blocked.add(request.history[0] if request.history else request.url)
        if len(self._blocked) < BLOCKED_IN_A_ROW:
            return
        self._blocked.clear()
        probes = [] if request.purpose == "navigation" else self._probes(request)
        if probes:
            error = await self._probe(probes[0])
            if error is None or error.kind != "blocked":
                return
        if self.throttle.trip(block, BLOCKED_SECONDS):
            message = "%s keeps blocking us (%s). It is not asked again for %d s."
            self._log.warning(message, self._host, block.reason.removeprefix("blocked: "), BLOCKED_SECONDS)

    async def close(self) -> None:
        if check := self.check:
            check.cancel()
            await asyncio.wait([check])

    def _probes(self, failed: Request) -> list[Request]:
        if not self._good_pages and self._stored_page:
            self._good_pages.extend(filter(None, [self._stored_page(failed.url)]))
        pages = list({each.url: each for each in self._good_pages}.values())
        query = self._good_query
        if not pages and query and failed.method == "POST" and _endpoint(query) == _endpoint(failed):
            pages = [query]
        return [each.as_probe() for each in pages]

    async def _probe(self, probe: Request) -> NodeError | None:
        try:
            await self._fetch(probe)
        except NodeError as error:
            return error
        return None

    async def _answers(self, probe: Request) -> bool:
        error = await self._probe(probe)
        if not isinstance(error, FetchError):
            return True
        return not is_no_answer(
            Response(probe.url, error.status or 0, failure=None if error.kind == "http" else error.kind)
        )

    async def _watch(self, probes: list[Request], failure: Response, is_first: bool) -> None:
        """Find out whether the host is down, and if so, probe it until it is back or is given up."""
        try:
            was_slowed = is_first and failure.status == 503 and len(self._failing) >= SEVERAL
            for probe in probes[:2]:
                if await self._answers(probe):
                    if was_slowed:  # the probe was slowed too, and the outage may have ended meanwhile
                        self._recovered_at = time.monotonic()
                    return
            await self._wait_for_recovery(probes, failure)
        finally:
            self.check, self.is_down = None, False

    async def _wait_for_recovery(self, probes: list[Request], failure: Response) -> None:
        seconds, began = self._settings.max_outage_ms / 1000, time.monotonic()
        self.is_down = True
        outage = outage_in(failure.message)
        trouble = outage.headline if outage else f"{self._host} is down ({failure.reason})."
        self._log.warning("%s Waiting up to %g s for it (maxOutageMs).", trouble, seconds)
        try:
            async with asyncio.timeout(seconds):
                tries = 0
                while not tries or not await self._answers(probes[tries % len(probes)]):
                    tries += 1
                    least, most = PROBE_GAPS
                    await asyncio.sleep(min(max(backoff(tries, self._settings), least), most))
        except TimeoutError:
            self._log.warning("%s is still down after %g s, so its items fail.", self._host, seconds)
            # It is not waited for again until it has given another page.
            self._good_pages.clear()
            self._good_query = self._stored_page = None
            self.throttle.trip(failure, TRIPPED_SECONDS)
        else:
            self._recovered_at = time.monotonic()
            self._log.info("%s is back after %.0f s.", self._host, self._recovered_at - began)
            self.throttle.forget_slowdown()


def _endpoint(request: Request) -> str:
    return request.url.partition("?")[0]
