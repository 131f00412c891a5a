"""Working through a frontier: many links at once, and no host waiting for another."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from ripper.web.crawl.frontier import Frontier, Link, News, Visit
from ripper.web.crawl.site import Site
from ripper.web.messages import FetchError
from ripper.web.urls import host_of, origin_of

MAX_IN_FLIGHT = 1024
MAX_SITEMAPS = 50_000


class Crawler:
    """Under `maxPages` or `maxDepth`, visits are settled in the order that their links were found, whatever
    order the replies come in. So a resumed crawl collects the same pages, and depths are the shortest ones.
    """

    def __init__(
        self,
        frontier: Frontier,
        site: Site,
        tell: Callable[[News], Awaitable[None]],
        *,
        per_host: int,
        sitemaps: bool | list[str],
    ) -> None:
        self.frontier = frontier
        self.has_room: Callable[[], bool] = lambda: True  # call `wake` when it may have turned true
        self.started = anyio.Event()  # a start URL has been fetched, or none can be
        self.start_errors: list[tuple[Link, FetchError]] | None = None  # set if none could be
        self._site = site
        self._tell = tell
        self._per_host = 2 * per_host  # so that the next request is in line when a turn comes free
        self._wants_sitemaps = sitemaps
        self._sitemaps: deque[tuple[str, str | None, bool]] = deque()
        self._sitemaps_seen: set[str] = set()
        self._ordered = frontier.max_pages is not None or frontier.max_depth is not None
        self._lanes: defaultdict[str, deque[Link]] = defaultdict(deque)
        self._busy: Counter[str] = Counter()
        self._arrived: dict[int, Visit] = {}
        self._launched = self._settled = self._targets_out = 0
        self._starts: list[tuple[Visit, list[str]]] | None = []  # None once the start URLs are done
        self._woken = anyio.Event()

    def wake(self) -> None:
        self._woken.set()

    def expected(self) -> int:
        """How many URLs the crawl will collect if it finds no more."""
        frontier = self.frontier
        return min(frontier.collected + frontier.targets_ahead, frontier.max_pages or 2**62)

    async def sweep(self, *, one_level: bool) -> None:
        """Visit the links that are waiting and, unless `one_level`, all that they lead to."""
        self._enqueue()
        async with anyio.create_task_group() as group:
            while not self.frontier.is_full:
                if not one_level:
                    self._enqueue()
                self._launch(group)
                if self._launched == self._settled and not self._lanes:
                    break
                await self._woken.wait()
                self._woken = anyio.Event()
                self._settle_arrivals()
                await self._tell(self.frontier.take_news())
            group.cancel_scope.cancel()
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
            self._lanes["" if self._ordered else host_of(link.url)].append(link)

    def _launch(self, group: TaskGroup) -> None:
        width = self._per_host * (max(len(self.frontier.scope.hosts), 1) if self._ordered else 1)
        for name, lane in list(self._lanes.items()):
            while lane and self._busy[name] < width and self._may_launch(lane[0]):
                link = lane.popleft()
                if self.frontier.is_settled(link):
                    self.frontier.targets_ahead -= link.target
                else:
                    self._busy[name] += 1
                    self._targets_out += link.target
                    group.start_soon(self._visit, self._launched, name, link)
                    self._launched += 1
            if not lane:
                del self._lanes[name]

    def _may_launch(self, link: Link) -> bool:
        most = self.frontier.max_pages
        if most is not None and self.frontier.collected + self._targets_out >= most:
            return False
        return self._launched - self._settled < max(MAX_IN_FLIGHT, self._per_host) and self.has_room()

    async def _visit(self, number: int, lane: str, link: Link) -> None:
        visit = await self._site.visit(link)
        if self._ordered and number - self._settled > self._per_host:
            visit.page = None  # it may wait long, and the page store has it
        self._arrived[number] = visit
        self._busy[lane] -= 1
        self.wake()

    def _settle_arrivals(self) -> None:
        while self._arrived:
            number = self._settled if self._ordered else next(iter(self._arrived))
            if (visit := self._arrived.pop(number, None)) is None:
                return
            self._settled += 1
            self._targets_out -= visit.link.target
            if self._starts is None:
                self.frontier.add(self.frontier.settle(visit), visit.url, visit.link.depth + 1)
            else:
                self._settle_start(visit, self._starts)

    def _settle_start(self, visit: Visit, starts: list[tuple[Visit, list[str]]]) -> None:
        """Links wait until every start URL's host is known, and failures until it is known if all fail."""
        self.frontier.scope.add_start(visit.link.url, visit.url, visit.links or ())
        if _reached(visit):
            self.started.set()
        starts.append((visit, self.frontier.settle(visit) if _reached(visit) else []))
        visit.page = None

    async def _leave_start_level(self, starts: list[tuple[Visit, list[str]]]) -> None:
        self._starts = None
        if not self.started.is_set():
            self.start_errors = [(visit.link, visit.error) for visit, _ in starts if visit.error]
            self.started.set()
            return
        await self._find_sitemaps([visit.url for visit, _ in starts if _reached(visit)])
        while self._sitemaps and self.frontier.max_depth is not None:
            await self._read_sitemap()  # their pages are at depth 0, so they must come before any link
        for visit, links in starts:
            self.frontier.add(links if _reached(visit) else self.frontier.settle(visit), visit.url, 1)

    async def _find_sitemaps(self, urls: list[str]) -> None:
        if isinstance(self._wants_sitemaps, list):
            self._add_sitemaps(self._wants_sitemaps, None)
        elif self._wants_sitemaps:
            for origin in dict.fromkeys(map(origin_of, urls)):
                listed = await self._site.fetcher.desk.sitemaps(f"{origin}/")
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


def _reached(visit: Visit) -> bool:
    return visit.error is None or visit.error.kind == "not-text"
