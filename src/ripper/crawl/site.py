"""The crawl's requests."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ripper.crawl.frontier import Link, LinkResult
from ripper.crawl.links import LinkReader
from ripper.crawl.scope import Scope
from ripper.crawl.sitemaps import MAX_SITEMAP_BYTES, Sitemap, read_sitemap
from ripper.fetch.fetcher import Fetcher
from ripper.fetch.retries import is_outage
from ripper.http.request import Request
from ripper.http.response import FetchError, Response
from ripper.page import Page

Render = Callable[[str, str | None, Callable[[str], bool]], Awaitable[Page]]


@dataclass
class Site:
    fetcher: Fetcher
    scope: Scope
    page_of: Callable[[Response], Page]
    render: Render | None  # for `crawler.render`
    unread: Callable[[str, str | None, str], Awaitable[None]]  # told a sitemap's URL, referrer and fault
    lost: Callable[[str, FetchError, str | None], Awaitable[None]]  # a sitemap that a retry might get
    keep_pages: bool  # whether anyone wants the parsed pages
    _reader: LinkReader = field(default_factory=LinkReader)

    async def visit(self, link: Link) -> LinkResult:
        try:
            if not link.followed:
                return await self._unfetched(link)
            return await (self._rendered(link, self.render) if self.render else self._fetched(link))
        except FetchError as error:
            return LinkResult(
                link, error.url if error.kind == "not-text" and error.url else link.url, error=error
            )

    async def _unfetched(self, link: Link) -> LinkResult:
        refusal = await self.fetcher.scheduler.refusal(Request(link.url, referrer=link.referrer))
        if refusal and refusal.failure:
            raise FetchError(
                f"{link.url}: {refusal.message}", kind=refusal.failure, status=refusal.status or None
            )
        return LinkResult(link, link.url)

    async def _fetched(self, link: Link) -> LinkResult:
        request = Request(
            link.url, referrer=link.referrer, pace="crawler", may_redirect=self._redirect_rule(link)
        )
        response = await self.fetcher.fetch(request)
        return LinkResult(link, response.url, response=response if response.is_html else None)

    def read(self, visit: LinkResult) -> None:
        """Parse a visit's page and find its links: as late as can be, since a tree is many times its text."""
        response, visit.response = visit.response, None
        if response is not None:
            page = self.page_of(response)
            visit.links = self._reader.links(page, response.encoding)
            # A page from the cache is left for html:fetch to find there, so that it takes the port "cached".
            visit.page = page if self.keep_pages and response.source != "cache" else None

    async def _rendered(self, link: Link, render: Render) -> LinkResult:
        page = await render(link.url, link.referrer, self._redirect_rule(link))
        is_html = "html" in page.headers.get("content-type", "html")
        url = (page.url or link.url).partition("#")[0]
        return LinkResult(link, url, self._reader.links(page) if is_html else None)

    def _redirect_rule(self, link: Link) -> Callable[[str], bool]:
        return self._in_scope if link.referrer else self._not_excluded

    def _in_scope(self, url: str) -> bool:
        return self.scope.refusal(url) is None

    def _not_excluded(self, url: str) -> bool:
        return not self.scope.excludes(url)

    async def sitemap(self, url: str, referrer: str | None, *, guessed: bool) -> Sitemap:
        request = Request(url, referrer=referrer, pace="crawler", binary=True, max_bytes=MAX_SITEMAP_BYTES)
        try:
            response = await self.fetcher.fetch(request)
            return read_sitemap(response.body, response.url)
        except (FetchError, ValueError) as error:
            if isinstance(error, FetchError) and is_outage(error):
                await self.lost(url, error, referrer)
                return Sitemap()
            absent = not isinstance(error, FetchError) or error.status in (404, 410)
            fault = (
                "robots.txt names no sitemap, and there is none here" if guessed and absent else str(error)
            )
            await self.unread(url, referrer, fault.removeprefix(f"{url}: "))
            return Sitemap()
