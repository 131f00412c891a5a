"""Working through a frontier: many links at once, and no host waiting for another."""

from __future__ import annotations

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio

from ripper.crawl.frontier import Frontier, FrontierUpdate, Link, LinkResult
from ripper.crawl.site import Site
from ripper.engine.task_pool import TaskPool, open_task_pool
from ripper.http.response import FetchError
from ripper.http.urls import host_of, origin_of

MAX_UNSETTLED = 1024
MAX_SITEMAPS = 50_000
PARSED_AT_ONCE = 8  # then a stream's items get their turn, and their trees are freed


@dataclass(slots=True)
class _Lane:
    waiting: deque[Link] = field(default_factory=deque)
    arrived: dict[int, LinkResult] = field(default_factory=dict)  # by the number that each was launched under
    launched: int = 0
    settled: int = 0
    tasks: int = 0


class Crawler:
    """Each host has a lane. Under `maxDepth` a lane's visits are settled in the order that their links were
    found, so that depths are the shortest ones. Under `maxPages` all hosts share one such lane, so that a
    resumed crawl collects the same pages.
    """

    def __init__(
        self,
        frontier: Frontier,
        site: Site,
        tell: Callable[[FrontierUpdate], Awaitable[None]],
        *,
        per_host: int,
        sitemaps: bool | list[str],
    ) -> None:
        self.frontier = frontier
        self.has_room: Callable[[str], bool] = lambda url: True  # call `wake` when it may have turned true
        self.started = anyio.Event()  # a start URL has been fetched, or none can be
        self.start_errors: list[tuple[Link, FetchError]] | None = None  # set if none could be
        self._site = site
        self._tell = tell
        self._per_host = per_host + max(
            per_host // 4, 2
        )  # so that a request is in line when a turn comes free
        self._wants_sitemaps = sitemaps
        self._sitemaps: deque[tuple[str, str | None, bool]] = deque()
        self._sitemaps_seen: set[str] = set()
        self._one_lane = frontier.max_pages is not None
        self._ordered = self._one_lane or frontier.max_depth is not None
        # Under maxDepth, the pages in sitemaps are at depth 0 and must come before any link.
        self._sitemaps_first = bool(sitemaps) and frontier.max_depth is not None
        self._lanes: defaultdict[str, _Lane] = defaultdict(_Lane)
        self._unsettled = self._targets_out = 0
        self._starts_left = len(frontier.waiting)
        self._starts: list[tuple[LinkResult, list[str]]] | None = []  # None once the start URLs are done
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    def expected(self) -> int:
        """How many URLs the crawl will collect if it finds no more."""
        frontier = self.frontier
        return min(frontier.collected + frontier.targets_ahead, frontier.max_pages or 2**62)

    async def sweep(self, *, one_level: bool) -> None:
        """Visit the links that are waiting and, unless `one_level`, all that they lead to."""
        self._enqueue()
        async with open_task_pool("crawl") as crew:
            while not self.frontier.is_full:
                if self._starts is not None and not self._starts_left:
                    await self._leave_start_level(self._starts)
                if not one_level:
                    self._enqueue()
                self._launch(crew)
                if not self._lanes:
                    break
                await self._woken.wait()
                self._woken.clear()
                for lane in list(self._lanes.values()):
                    await self._settle_arrivals(lane)
            crew.cancel()
        if self._starts is not None:
            await self._leave_start_level(self._starts)
        await self._tell(self.frontier.take_news())

    async def refill(self) -> bool:
        """Whether there is more to visit. A site may have thousands of sitemaps: they are read as needed."""
        frontier = self.frontier
        while self._sitemaps and not frontier.is_full and not frontier.waiting:
            await self._read_sitemap()
        await self._tell(frontier.take_news())
        return bool(frontier.waiting) and not frontier.is_full

    def _enqueue(self) -> None:
        waiting = self.frontier.waiting
        while waiting:
            link = waiting.popleft()
            self._lanes["" if self._one_lane else host_of(link.url)].waiting.append(link)

    def _launch(self, crew: TaskPool) -> None:
        hosts = max(len(self.frontier.scope.hosts), self._starts_left, 1) if self._one_lane else 1
        for name, lane in list(self._lanes.items()):
            while lane.tasks < self._per_host * hosts and (taken := self._take(lane)):
                lane.tasks += 1
                crew.start(self._work, lane, taken)
            if not lane.waiting and lane.launched == lane.settled:
                del self._lanes[name]

    def _take(self, lane: _Lane) -> tuple[int, Link] | None:
        """The lane's next link and its number, if one may be visited now."""
        while lane.waiting and self._may_launch(lane.waiting[0]):
            link = lane.waiting.popleft()
            if self.frontier.is_settled(link):
                self.frontier.targets_ahead -= link.target
                self._starts_left -= link.referrer is None
                continue
            lane.launched += 1
            self._unsettled += 1
            self._targets_out += link.target
            return lane.launched - 1, link
        return None

    def _may_launch(self, link: Link) -> bool:
        most = self.frontier.max_pages
        if most is not None and self.frontier.collected + self._targets_out >= most:
            return False
        return self._unsettled < max(MAX_UNSETTLED, self._per_host) and self.has_room(link.url)

    async def _work(self, lane: _Lane, taken: tuple[int, Link] | None) -> None:
        """Visit links for as long as the settling keeps up, which spares making a task for each."""
        while taken:
            number, link = taken
            visit = lane.arrived[number] = await self._site.visit(link)
            if self._ordered and number - lane.settled > 2 * self._per_host:
                self._site.read(visit)
                visit.page = None  # it may wait long, and the page store has it
            self.wake()
            taken = self._take(lane) if len(lane.arrived) <= self._per_host else None
        lane.tasks -= 1

    async def _settle_arrivals(self, lane: _Lane) -> None:
        for _ in range(len(lane.arrived)):
            number = lane.settled if self._ordered else next(iter(lane.arrived))
            visit = lane.arrived.get(number)
            if visit is None or not self.has_room(visit.link.url):
                break
            del lane.arrived[number]
            self._site.read(visit)
            lane.settled += 1
            self._unsettled -= 1
            self._targets_out -= visit.link.target
            if self._starts is None:
                self.frontier.add(self.frontier.settle(visit), visit.url, visit.link.depth + 1)
            else:
                self._settle_early(visit, self._starts)
            if not lane.settled % PARSED_AT_ONCE:
                await self._tell(self.frontier.take_news())
                # Once for a scatter to take the URLs, and once for their items to run.
                await asyncio.sleep(0)
                await asyncio.sleep(0)
        await self._tell(self.frontier.take_news())

    def _settle_early(self, visit: LinkResult, held: list[tuple[LinkResult, list[str]]]) -> None:
        """While start URLs are out, hold back links to hosts that may yet turn out to be theirs."""
        frontier = self.frontier
        if visit.link.referrer is None:
            self._starts_left -= 1
            frontier.scope.add_start(visit.link.url, visit.url, visit.links or ())
            if not _reached(visit):
                held.append((visit, []))  # whether its item or the crawl reports it depends on the others
                return
            self.started.set()
        links = frontier.settle(visit)
        if not self._sitemaps_first:
            frontier.add(
                [url for url in links if not frontier.scope.refusal(url)], visit.url, visit.link.depth + 1
            )
            links = list(filter(frontier.scope.refusal, links))
        visit.page = visit.links = None
        held.append((visit, links))

    async def _leave_start_level(self, held: list[tuple[LinkResult, list[str]]]) -> None:
        self._starts = None
        starts = [visit for visit, _ in held if visit.link.referrer is None]
        if not self.started.is_set():
            self.start_errors = [(visit.link, visit.error) for visit in starts if visit.error]
            self.started.set()
            return
        await self._find_sitemaps([visit.url for visit in starts if _reached(visit)])
        while self._sitemaps and self._sitemaps_first:
            await self._read_sitemap()
        for visit in starts:
            if not _reached(visit):
                self.frontier.settle(visit)
        for visit, links in held:
            self.frontier.add(links, visit.url, visit.link.depth + 1)

    async def _find_sitemaps(self, urls: list[str]) -> None:
        if isinstance(self._wants_sitemaps, list):
            self._add_sitemaps(self._wants_sitemaps, None)
        elif self._wants_sitemaps:
            for origin in dict.fromkeys(map(origin_of, urls)):
                listed = await self._site.fetcher.scheduler.sitemaps(f"{origin}/")
                self._add_sitemaps(
                    listed or [f"{origin}/sitemap.xml"], f"{origin}/robots.txt", guessed=not listed
                )

    def _add_sitemaps(self, urls: list[str], referrer: str | None, *, guessed: bool = False) -> None:
        for url in urls:
            if url not in self._sitemaps_seen and len(self._sitemaps_seen) < MAX_SITEMAPS:
                self._sitemaps_seen.add(url)
                self._sitemaps.append((url, referrer, guessed))

    async def _read_sitemap(self) -> None:
        url, referrer, guessed = self._sitemaps.popleft()
        sitemap = await self._site.sitemap(url, referrer, guessed=guessed)
        self._add_sitemaps(sitemap.sitemaps, url)
        self.frontier.add(sitemap.pages, url, 0)


def _reached(visit: LinkResult) -> bool:
    return visit.error is None or visit.error.kind == "not-text"
