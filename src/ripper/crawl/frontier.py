"""The frontier remembers which URLs a crawl has seen, and decides which to queue, collect or skip.

It does no I/O. `Crawler` takes links from `waiting`, gives each one's result to `process`, and passes the
links found to `add`. The decisions gather in a `FrontierUpdate`, which the crawler hands on.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ripper.crawl.scope import Scope
from ripper.http.response import FetchError, RedirectDeclined, Response
from ripper.http.urls import checked, identity
from ripper.page import Page
from ripper.store.effects import SeenLink


class Link(NamedTuple):
    """A URL that is in scope, and what the crawl is to do with it."""

    url: str
    referrer: str | None  # None for a start URL
    depth: int
    followed: bool  # if not, it is collected without being fetched
    target: bool  # whether it is to be collected


@dataclass(slots=True)
class LinkResult:
    """What loading a link gave."""

    link: Link
    url: str  # after redirects
    links: list[str] | None = None  # None until the page is parsed, and for anything but HTML
    page: Page | None = None
    error: FetchError | None = None
    response: Response | None = None  # an HTML page that is still to be parsed


@dataclass
class FrontierUpdate:
    """What the frontier has decided since the last `take_update`."""

    collected: list[tuple[str, Page | None]] = field(default_factory=list)
    seen: list[SeenLink] = field(default_factory=list)  # for the journal
    failed: list[tuple[Link, FetchError]] = field(
        default_factory=list
    )  # not targets, so no item reports them


class Frontier:
    """Made from the `crawler` object, with its start URLs already waiting."""

    def __init__(self, crawler: Mapping[str, Any]) -> None:
        self.scope = Scope(crawler)
        self.max_pages: int | None = crawler.get("maxPages")
        self.max_depth: int | None = crawler.get("maxDepth")
        self.waiting: deque[Link] = deque()
        self.collected = 0
        self.targets_ahead = 0  # targets that are queued or loading
        self.too_deep = False  # whether maxDepth has kept a link out
        self._update = FrontierUpdate()
        self._processed: dict[str, bool] = {}  # has a key for the identity of every URL seen
        starts = crawler.get("startUrls") or ()
        for url in map(checked, [starts] if isinstance(starts, str) else starts):
            if self.scope.excludes(url):
                self._update.seen.append(SeenLink(url, None, "matches crawler.exclude", counted=False))
            elif identity(url) not in self._processed:
                self._queue(Link(url, None, 0, True, self.scope.collects(url)))

    @property
    def is_full(self) -> bool:
        return self.max_pages is not None and self.collected >= self.max_pages

    def take_update(self) -> FrontierUpdate:
        update, self._update = self._update, FrontierUpdate()
        return update

    def is_processed(self, link: Link) -> bool:
        """Whether a redirect has already led to this link's page."""
        return self._processed[identity(link.url)]

    def add(self, urls: Iterable[str], referrer: str, depth: int) -> None:
        """Queue the URLs that are new and in scope, and record why any other new one is left out."""
        scope, seen = self.scope, self._processed
        for url in urls:
            if url in seen or identity(url) in seen:
                continue
            followed, target = scope.follows(url), scope.collects(url)
            reason = scope.refusal(url)
            if reason is None and not followed and not target:
                reason = "matches neither crawler.delimiter nor crawler.target"
            # At maxDepth itself only a target is worth loading, since any links would lie past it.
            if reason is None and self.max_depth is not None and depth + (not target) > self.max_depth:
                # Not marked as seen: a sitemap may yet list it.
                self.too_deep = True
                self._update.seen.append(SeenLink(url, referrer, "lies past crawler.maxDepth", counted=False))
            elif reason is None:
                self._queue(Link(url, referrer, depth, followed, target))
            else:
                seen[identity(url)] = False
                self._update.seen.append(SeenLink(url, referrer, reason, counted=False))

    def _queue(self, link: Link) -> None:
        self._processed[identity(link.url)] = False
        self.waiting.append(link)
        self.targets_ahead += link.target
        self._update.seen.append(SeenLink(link.url, link.referrer))

    def process(self, result: LinkResult) -> list[str]:
        """Collect, skip or report a loaded link, and return the URLs on its page that may be followed."""
        link, url, error, scope = result.link, result.url, result.error, self.scope
        self.targets_ahead -= link.target
        if isinstance(error, RedirectDeclined):
            return self._skip(link, "redirect")
        if error and error.kind == "robots" and error.status is None:
            return self._skip(link, "robots")
        if error and error.kind != "not-text":
            self._fail(link, error)
            return []
        if url != link.url:
            self._update.seen.append(SeenLink(link.url, link.referrer, f"redirects to {url}", counted=False))
        if self._processed.get(identity(url)):
            return []
        self._processed[identity(url)] = True
        # The URL where the link ended is judged, which after a redirect is not the one that was queued.
        followed = link.referrer is None or scope.follows(url)
        target = scope.collects(url) and scope.refusal(url) is None
        if url != link.url:
            self._update.seen.append(SeenLink(url, link.referrer))
            if not target and (link.target or not followed) and link.referrer is not None:
                self._skip(link, "redirect")
        if link.followed and result.links is None and not (target and scope.is_explicit_target(url)):
            return self._skip(link, "not-html")
        if target:
            self._collect(url, result.page)
        return (result.links or []) if followed else []

    def _fail(self, link: Link, error: FetchError) -> None:
        """Report a link that failed to load. A target is collected instead, and its item reports it."""
        if not link.target:
            self._update.failed.append((link, error))
        elif not self.is_processed(link):
            self._processed[identity(link.url)] = True
            self._collect(link.url, None)

    def _collect(self, url: str, page: Page | None) -> None:
        if not self.is_full:
            self.collected += 1
            self._update.collected.append((url, page))

    def _skip(self, link: Link, reason: str) -> list[str]:
        self._update.seen.append(SeenLink(link.url, link.referrer, reason))
        return []
