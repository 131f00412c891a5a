"""The crawler loads a frontier's links, many at once, and gives the results back to the frontier.

`nodes/crawl.py` alternates `find_more_links` and `crawl` until no link is left. A link waits in a queue, is
loaded by one of that queue's tasks, and is then processed by the loop in `crawl`: its page is parsed, the
frontier collects or skips it, and its own links are queued.

Responses arrive in any order. These rules decide the order in which they are processed:

1. Without `maxDepth` or `maxPages`, each host has its own queue, and results are processed as they arrive.
   A slow host does not delay the others.
2. Under `maxDepth`, a host's results are processed in the order that their links were found. A page is then
   first reached by the shortest path within its host, which gives it the right depth.
3. Under `maxPages`, all hosts share one such ordered queue, so a resumed crawl collects the same pages.
4. The scope is not known until every start URL has answered, because each may redirect to another host.
   Until then, links that look out of scope are deferred, not refused.
5. Sitemaps are read one at a time, when the links run out. Under `maxDepth` they are all read before any link
   is followed, because their pages are at depth 0. Under `cache.trustSitemaps` they are read before even the
   start URLs, so that no page is loaded before its `lastmod` is known.
6. A page that may repeat a better URL, such as its canonical one, is queued again after that one.

With workers, links are loaded and parsed there once the scope is known: see `remote`. The rules are the same.

Whatever must outlast a kill is in the frontier's store, and is changed only in a `with store:` block. A
resumed crawl has only the links that were loading to load again, and the page store answers for some of them.
"""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

import anyio

from ripper import limits
from ripper.crawl.frontier import Frontier, FrontierUpdate, LinkResult
from ripper.crawl.link_loader import LinkLoader
from ripper.crawl.remote import RecentCount, RemoteLoader, links_out
from ripper.crawl.repeats import RepeatFinder, detach
from ripper.crawl.scope import folder_of
from ripper.crawl.sitemap_queue import SitemapQueue
from ripper.crawl.waiting import Link
from ripper.engine.task_pool import TaskPool, open_task_pool
from ripper.http.response import FetchError

MAX_UNPROCESSED = 1024  # links that are loading or loaded, over all hosts
UNPROCESSED_A_WORKER = 1024  # two full batches
DETACHED_AT_ONCE = 32  # as PARSED_AT_ONCE, for results that have no tree
PARSED_AT_ONCE = 8  # after this many pages, a stream's items get to run, which frees the pages' trees
LINKS_AS_A_PAGE = 500  # a page counts once more for each so many links

# Queues in the frontier's store.
_STARTS = "starts"  # each start URL that has answered, where it led, its folder, and whether it was reached
_UNREACHED = "unreached"  # the start links that failed, while others have yet to answer
_LISTED = "listed"  # the pages of sitemaps that were read before the scope was known, with referrer and depth
_DEFERRED = "deferred"  # and likewise the links of pages


@dataclass(slots=True)
class _LinkQueue:
    """The links that have been taken from one lane. They are numbered from 0 as they start to load."""

    loaded: dict[int, LinkResult] = field(default_factory=dict)  # not yet processed, by number
    started: int = 0
    processed: int = 0
    tasks: int = 0  # a link that a worker is loading counts as one
    recent: RecentCount = field(default_factory=RecentCount)  # of the workers' results


class Crawler:
    """One crawl. What it collects, skips or fails to load goes to `on_update` as it happens.

    `sitemaps` is `crawler.sitemaps`: a list of URLs, or whether to look for those of the start URLs' origins.
    `on_no_lastmod` is given if their `lastmod` is wanted, and is called if they have none.
    """

    def __init__(
        self,
        frontier: Frontier,
        loader: LinkLoader,
        on_update: Callable[[FrontierUpdate], Awaitable[None]],
        *,
        per_host: int,
        sitemaps: bool | list[str],
        repeats: RepeatFinder | None,
        on_no_lastmod: Callable[[], None] | None = None,
    ) -> None:
        self.frontier = frontier
        # A consumer may replace this to pause a URL's host. It must call `wake` when there is room again.
        self.has_room: Callable[[str], bool] = lambda url: True
        self.started = anyio.Event()  # set when a start URL has been fetched, or none can be
        self.start_errors: list[tuple[Link, FetchError]] | None = None  # set if none could be
        self._loader = loader
        self._remote: RemoteLoader | None = None  # while it is ready, and the scope is known
        self._repeats = repeats
        self._on_update = on_update
        # A few more than the host allows, so that a request is already waiting when a slot comes free.
        self._tasks_per_host = per_host + max(per_host // 4, 2)
        self._most_unprocessed = max(MAX_UNPROCESSED, self._tasks_per_host)
        self._store, self._progress = frontier.store, frontier.progress
        self._sitemaps = SitemapQueue(frontier.store, loader, sitemaps, keeps_lastmods=bool(on_no_lastmod))
        self._one_queue = frontier.max_pages is not None
        self._ordered = self._one_queue or frontier.max_depth is not None
        self._sitemaps_first = bool(sitemaps) and (frontier.max_depth is not None or bool(on_no_lastmod))
        self._on_no_lastmod = on_no_lastmod
        self._queues: defaultdict[str, _LinkQueue] = defaultdict(_LinkQueue)
        self._unprocessed = self._unprocessed_targets = self._parsed = 0
        self._unreached: list[tuple[int, LinkResult]] = []  # with their places in that queue
        self._woken = asyncio.Event()
        if not self._store.is_new:
            self._resume()

    def _resume(self) -> None:
        with self._store:
            for _, (url, final_url, folder, _) in self._store.entries(_STARTS):
                self.frontier.scope.add_start(url, final_url, folder)
            for place, entry in self._store.entries(_UNREACHED):
                self._store.remove(_UNREACHED, place)
                self.frontier.waiting.put(Link(*entry))
        if self._progress.has_reached_a_start:
            self.started.set()

    def wake(self) -> None:
        """Make `crawl` look again for links to load and results to process."""
        self._woken.set()

    def expected(self) -> int:
        """How many URLs the crawl will collect if it finds no more."""
        return min(self._progress.collected + self._progress.targets_ahead, self.frontier.max_pages or 2**62)

    async def crawl(self, *, one_level: bool, remote: RemoteLoader | None = None) -> None:
        """Load and process the links that are waiting and, unless `one_level`, all that they lead to."""
        frontier, self._remote = self.frontier, None
        if self._on_no_lastmod and not self._progress.knows_scope:
            await self._read_all_sitemaps(frontier.start_urls)
        if one_level:
            frontier.waiting.close_level()
        async with open_task_pool("crawl") as pool:
            while not frontier.is_full:
                if self._is_starting and not self._progress.starts_waiting:
                    await self._finish_start_urls()
                if remote and self._progress.knows_scope and frontier.waiting:
                    if await remote.are_ready():
                        self._remote = remote
                        pool.start(remote.watch)
                    remote = None
                self._start_tasks(pool)
                if not self._queues:
                    break
                await self._woken.wait()
                self._woken.clear()
                for queue in list(self._queues.values()):
                    if queue.loaded:
                        await self._process_loaded(queue)
            pool.cancel()
        if self._is_starting and (frontier.is_full or not self._progress.starts_waiting):
            await self._finish_start_urls()
        await self._on_update(frontier.take_update())

    async def find_more_links(self) -> bool:
        """Return whether there is more to crawl. If no link is waiting, read sitemaps until one is."""
        frontier = self.frontier
        if self._is_starting:
            return True
        while self.start_errors is None and not frontier.is_full and not frontier.waiting:
            if not await self._sitemaps.read_next(self._add_listed):
                break
        await self._on_update(frontier.take_update())
        return bool(frontier.waiting) and not frontier.is_full

    @property
    def _is_starting(self) -> bool:
        return not self._progress.knows_scope and self.start_errors is None

    # Loading.

    def _start_tasks(self, pool: TaskPool) -> None:
        """Give each lane as many tasks as it may have, and drop the queues that have nothing left."""
        waiting = self.frontier.waiting
        hosts = (
            max(len(self.frontier.scope.hosts), self._progress.starts_waiting, 1) if self._one_queue else 1
        )
        lanes, remote, now = dict.fromkeys([*self._queues, *waiting.lanes()]), self._remote, time.monotonic()
        most = least = self._tasks_per_host * hosts
        if remote:
            least = max(least, remote.workers)
            self._most_unprocessed = max(self._most_unprocessed, UNPROCESSED_A_WORKER * remote.workers)
        for lane in lanes:
            queue = self._queues[lane]
            if remote:
                recent, in_all = queue.recent.read(now), self._most_unprocessed
                most = links_out(
                    out=queue.tasks, least=least, recent=recent, most_in_all=in_all, lanes=len(lanes)
                )
            while queue.tasks < most and (taken := self._take_link(lane, queue)):
                queue.tasks += 1
                if remote and self._loader.requests(taken[1]):
                    self._send_link(remote, queue, *taken)
                else:
                    pool.start(self._load_links, lane, queue, taken)
            if queue.started == queue.processed and not waiting.peek(lane):
                del self._queues[lane]

    def _send_link(self, remote: RemoteLoader, queue: _LinkQueue, number: int, link: Link) -> None:
        may_run_item = link.target and not (self._repeats and self._repeats.may_skip(link))
        remote.load(link, partial(self._on_loaded, queue, number), may_run_item=may_run_item)

    def _on_loaded(self, queue: _LinkQueue, number: int, result: LinkResult) -> None:
        queue.loaded[number] = result
        queue.tasks -= 1
        queue.recent.count += 1
        self._woken.set()

    def _take_link(self, lane: str, queue: _LinkQueue) -> tuple[int, Link] | None:
        """Return the number of the lane's next link, and the link, if it may be loaded now."""
        link = self.frontier.take(lane, self._may_load)
        if link is None:
            return None
        queue.started += 1
        self._unprocessed += 1
        self._unprocessed_targets += link.target
        return queue.started - 1, self._sitemaps.dated(link) if self._on_no_lastmod else link

    def _may_load(self, link: Link) -> bool:
        max_pages = self.frontier.max_pages
        if max_pages is not None and self._progress.collected + self._unprocessed_targets >= max_pages:
            return False
        return self._unprocessed < self._most_unprocessed and self.has_room(link.url)

    async def _load_links(self, lane: str, queue: _LinkQueue, taken: tuple[int, Link] | None) -> None:
        """Load one link after another while processing keeps up, which is cheaper than a task for each."""
        while taken:
            number, link = taken
            result = queue.loaded[number] = await self._loader.load(link)
            if self._ordered and number - queue.processed > 2 * self._tasks_per_host:
                # It may wait long behind a slow page, so keep only its links. The page store has the rest.
                self._loader.parse(result)
                detach(result, self.frontier.scope if self._repeats else None)
            self.wake()
            goes_on = not self._remote and len(queue.loaded) <= self._tasks_per_host
            taken = self._take_link(lane, queue) if goes_on else None
        queue.tasks -= 1

    # Processing.

    async def _process_loaded(self, queue: _LinkQueue) -> None:
        """Process the queue's loaded links, as far as their order and the consumer's room allow."""
        for _ in range(len(queue.loaded)):
            number = queue.processed if self._ordered else next(iter(queue.loaded))
            result = queue.loaded.get(number)
            if result is None or not self.has_room(result.link.url):
                break
            del queue.loaded[number]
            self._loader.parse(result)
            if result.link.referrer is None:
                self._add_start(result)
            if self._repeats:
                await self._repeats.judge(result)
            queue.processed += 1
            self._unprocessed -= 1
            self._unprocessed_targets -= result.link.target
            with self._store:
                if self._progress.knows_scope:
                    self.frontier.add(self.frontier.process(result), result.url, result.link.depth + 1)
                else:
                    self._process_before_scope_is_known(result)
            self._parsed += 1 + len(result.links or ()) // LINKS_AS_A_PAGE
            result.page = result.parsed = result.links = None  # its task holds it while it loads the next
            if self.frontier.has_failures:
                await self._on_update(self.frontier.take_update())
            if self._parsed >= (DETACHED_AT_ONCE if self._remote else PARSED_AT_ONCE):
                self._parsed = 0
                await self._on_update(self.frontier.take_update())
                # One tick of the event loop for a scatter to take the URLs, and one for their items to run.
                await asyncio.sleep(0)
                await asyncio.sleep(0)
        await self._on_update(self.frontier.take_update())

    # Until every start URL has answered.

    def _add_start(self, result: LinkResult) -> None:
        start = (result.link.url, result.url, folder_of(result.link.url, result.url, result.links or ()))
        self.frontier.scope.add_start(*start)
        with self._store:
            self._store.append(_STARTS, (*start, _was_reached(result)))

    @limits.one_page()
    def _process_before_scope_is_known(self, result: LinkResult) -> None:
        """Process a result while start URLs are loading, and defer the links that rules 4 and 5 hold back."""
        frontier, link = self.frontier, result.link
        if link.referrer is None:
            if not _was_reached(result):
                # Who reports this failure depends on whether any other start URL is reached.
                frontier.waiting.done(link)
                self._unreached.append((self._store.append(_UNREACHED, link[:5]), result))
                return
            self._progress.has_reached_a_start = True
            self.started.set()
        links = frontier.process(result)
        if not self._sitemaps_first:
            in_scope = [url for url in links if not frontier.scope.refusal(url)]
            frontier.add(in_scope, result.url, link.depth + 1)
            links = [url for url in links if frontier.scope.refusal(url)]
        self._defer(_DEFERRED, links, result.url, link.depth + 1)

    def _defer(self, queue: str, urls: list[str], referrer: str, depth: int) -> None:
        if urls:
            self._store.append(queue, (urls, referrer, depth))
            self._store.save()  # one entry can be large

    async def _finish_start_urls(self) -> None:
        """Find the sitemaps and queue the deferred links, or set `start_errors` if no start was reached.

        After a kill it is simply done again, since each part leaves out what it has done.
        """
        if not self._progress.has_reached_a_start:
            self.start_errors = [(each.link, each.error) for _, each in self._unreached if each.error]
            self.started.set()
            return
        reached = [url for _, (_, url, _, was_reached) in self._store.entries(_STARTS) if was_reached]
        await (self._read_all_sitemaps if self._sitemaps_first else self._sitemaps.find)(reached)
        await self._queue_deferred(_LISTED)
        if self._on_no_lastmod and not self._sitemaps.has_lastmods:
            self._on_no_lastmod()
        with self._store:
            for place, result in self._unreached:
                self._store.remove(_UNREACHED, place)
                self.frontier.decide(result)
        self._unreached = []
        await self._on_update(self.frontier.take_update())
        await self._queue_deferred(_DEFERRED)
        with self._store:
            self._progress.knows_scope = True

    async def _queue_deferred(self, queue: str) -> None:
        for place, (urls, referrer, depth) in self._store.entries(queue, 1):
            with self._store:
                self._store.remove(queue, place)
                self.frontier.add(urls, referrer, depth)
            await self._on_update(self.frontier.take_update())
            await asyncio.sleep(0)

    # Sitemaps.

    async def _read_all_sitemaps(self, start_urls: list[str]) -> None:
        await self._sitemaps.find(start_urls)
        while await self._sitemaps.read_next(self._add_listed):
            await self._on_update(self.frontier.take_update())

    def _add_listed(self, pages: list[str], sitemap: str) -> None:
        if self._on_no_lastmod and not self._progress.knows_scope:
            self._defer(_LISTED, pages, sitemap, 0)
        else:
            self.frontier.add(pages, sitemap, 0)


def _was_reached(result: LinkResult) -> bool:
    """Whether the server gave the page, even if it is not text."""
    return result.error is None or result.error.kind == "not-text"
