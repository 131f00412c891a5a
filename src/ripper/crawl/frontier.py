"""What a crawl has seen, what it will visit, and what each visit comes to. No I/O."""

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
    url: str
    referrer: str | None  # None for a start URL
    depth: int
    followed: bool  # if not, it is collected without being fetched
    target: bool


@dataclass(slots=True)
class LinkResult:
    """A link after its request. `url` is where it ended; `links` is None if that is no HTML page."""

    link: Link
    url: str
    links: list[str] | None = None
    page: Page | None = None
    error: FetchError | None = None
    response: Response | None = None  # an HTML page that is still to be read


@dataclass
class FrontierUpdate:
    """What the frontier has decided since it was last asked."""

    collected: list[tuple[str, Page | None]] = field(default_factory=list)
    sightings: list[SeenLink] = field(default_factory=list)
    lost: list[tuple[Link, FetchError]] = field(default_factory=list)  # failures that no item will meet


class Frontier:
    def __init__(self, crawler: Mapping[str, Any]) -> None:
        self.scope = Scope(crawler)
        self.max_pages: int | None = crawler.get("maxPages")
        self.max_depth: int | None = crawler.get("maxDepth")
        self.waiting: deque[Link] = deque()
        self.collected = 0
        self.targets_ahead = 0
        self.too_deep = False  # whether maxDepth has kept a link out
        self.news = FrontierUpdate()
        self._settled: dict[str, bool] = {}  # every URL seen, and whether its page has been dealt with
        starts = crawler.get("startUrls") or ()
        for url in map(checked, [starts] if isinstance(starts, str) else starts):
            if self.scope.excludes(url):
                self.news.sightings.append(SeenLink(url, None, "matches crawler.exclude", counted=False))
            elif identity(url) not in self._settled:
                self._queue(Link(url, None, 0, True, self.scope.collects(url)))

    @property
    def is_full(self) -> bool:
        return self.max_pages is not None and self.collected >= self.max_pages

    def take_news(self) -> FrontierUpdate:
        news, self.news = self.news, FrontierUpdate()
        return news

    def is_settled(self, link: Link) -> bool:
        """Whether a redirect has already led to this link's page."""
        return self._settled[identity(link.url)]

    def add(self, urls: Iterable[str], referrer: str, depth: int) -> None:
        scope, seen = self.scope, self._settled
        for url in urls:
            if url in seen or identity(url) in seen:
                continue
            followed, target = scope.follows(url), scope.collects(url)
            reason = scope.refusal(url)
            if reason is None and not followed and not target:
                reason = "matches neither crawler.delimiter nor crawler.target"
            if reason is None and self.max_depth is not None and depth + (not target) > self.max_depth:
                # Not marked as seen: a sitemap may yet list it.
                self.too_deep = True
                self.news.sightings.append(
                    SeenLink(url, referrer, "lies past crawler.maxDepth", counted=False)
                )
            elif reason is None:
                self._queue(Link(url, referrer, depth, followed, target))
            else:
                seen[identity(url)] = False
                self.news.sightings.append(SeenLink(url, referrer, reason, counted=False))

    def _queue(self, link: Link) -> None:
        self._settled[identity(link.url)] = False
        self.waiting.append(link)
        self.targets_ahead += link.target
        self.news.sightings.append(SeenLink(link.url, link.referrer))

    def settle(self, visit: LinkResult) -> list[str]:
        """Collect, skip or report a visit, and give the links to go on with."""
        link, url, error, scope = visit.link, visit.url, visit.error, self.scope
        self.targets_ahead -= link.target
        if isinstance(error, RedirectDeclined):
            return self._skip(link, "redirect")
        if error and error.kind == "robots" and error.status is None:
            return self._skip(link, "robots")
        if error and error.kind != "not-text":
            self._dead(link, error)
            return []
        if url != link.url:
            self.news.sightings.append(
                SeenLink(link.url, link.referrer, f"redirects to {url}", counted=False)
            )
        if self._settled.get(identity(url)):
            return []
        self._settled[identity(url)] = True
        followed = link.referrer is None or scope.follows(url)
        target = scope.collects(url) and scope.refusal(url) is None
        if url != link.url:
            self.news.sightings.append(SeenLink(url, link.referrer))
            if not target and (link.target or not followed) and link.referrer is not None:
                self._skip(link, "redirect")
        if link.followed and visit.links is None and not (target and scope.asks_for(url)):
            return self._skip(link, "not-html")
        if target:
            self._collect(url, visit.page)
        return visit.links or [] if followed else []

    def _dead(self, link: Link, error: FetchError) -> None:
        """A dead target stays collected, so that its item reports it."""
        if not link.target:
            self.news.lost.append((link, error))
        elif not self.is_settled(link):
            self._settled[identity(link.url)] = True
            self._collect(link.url, None)

    def _collect(self, url: str, page: Page | None) -> None:
        if not self.is_full:
            self.collected += 1
            self.news.collected.append((url, page))

    def _skip(self, link: Link, reason: str) -> list[str]:
        self.news.sightings.append(SeenLink(link.url, link.referrer, reason))
        return []
