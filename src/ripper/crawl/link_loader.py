"""Makes the crawler's requests, for pages and for sitemaps, and reads the links in what comes back.

Requests go through the run's fetcher at the crawl's own pace, or through a browser under `crawler.render`.
"""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from ripper.crawl.frontier import HeavyPage, LinkResult
from ripper.crawl.links import LinkReader, canonical_of
from ripper.crawl.scope import Scope
from ripper.crawl.sitemaps import MAX_SITEMAP_BYTES, Sitemap, read_sitemap
from ripper.crawl.waiting import Link
from ripper.fetch.fetcher import Fetcher
from ripper.fetch.retries import is_outage
from ripper.http.outages import at_url
from ripper.http.request import Request
from ripper.http.response import FetchError, Response
from ripper.limits import LimitError
from ripper.page import Page

# Takes a URL, its referrer, a test of whether a redirect may be followed, a selector to expect and a lastmod.
Render = Callable[[str, str | None, Callable[[str], bool], str | None, float | None], Awaitable[Page]]


def _too_heavy(url: str, error: LimitError) -> FetchError:
    return HeavyPage(f"{url}: {error}", kind=error.kind, url=url)


@dataclass
class LinkLoader:
    fetcher: Fetcher
    scope: Scope
    page_of: Callable[[Response], Page]
    render: Render | None  # for `crawler.render`
    on_bad_sitemap: Callable[[str, str | None, str], Awaitable[None]]  # given the URL, referrer and fault
    on_sitemap_outage: Callable[[str, FetchError, str | None], Awaitable[None]]  # a retry might get it
    keep_pages: bool  # whether `html:fetch` will reuse the parsed pages
    fetch_targets: bool  # whether a target that is not followed is fetched now, ahead of its item
    expect: str | None = None  # what the items' fetch expects of a target
    accepts_pdf: bool = False  # whether the items read PDFs, which are then stored for them
    _reader: LinkReader = field(default_factory=LinkReader)

    def requests(self, link: Link) -> bool:
        """Whether loading a link is more than a check that it could be requested."""
        return link.followed or self.fetch_targets

    async def load(self, link: Link) -> LinkResult:
        """Request a link. A failure is returned in the result, and a fetched page is left for `parse`."""
        result = await self._load(link)
        if link.lastmod is not None and link.target:  # its item may ask in a way of its own, as by a browser
            await self.fetcher.scheduler.note_lastmod(result.url, link.lastmod)
        return result

    async def _load(self, link: Link) -> LinkResult:
        try:
            if not link.followed:
                return await (self._fetch(link) if self.fetch_targets else self._check_only(link))
            return await (self._render(link, self.render) if self.render else self._fetch(link))
        except FetchError as error:
            if error.kind == "not-text" and self.render and self.accepts_pdf:  # a browser shows no PDF
                return await replace(self, render=None).load(link)
            url = error.url if error.kind == "not-text" and error.url else link.url
            return LinkResult(link, url, error=error)
        except LimitError as error:
            return LinkResult(link, link.url, error=_too_heavy(link.url, error))

    async def load_again(self, link: Link) -> LinkResult:
        """Load and parse a page that the crawl has had, which the page store answers for.

        The result has no page if the URL gave none, or only led to another.
        """
        result = await self.load(link._replace(lastmod=None))
        if result.url != link.url:
            return LinkResult(link, link.url)
        self.parse(result)
        return result

    async def _check_only(self, link: Link) -> LinkResult:
        """Check that a link could be requested, as by robots.txt, without requesting it."""
        refusal = await self.fetcher.scheduler.refusal(Request(link.url, referrer=link.referrer))
        if refusal and refusal.failure:
            cause = at_url(link.url, refusal.message)
            raise FetchError(cause, kind=refusal.failure, status=refusal.status or None)
        return LinkResult(link, link.url)

    async def _fetch(self, link: Link) -> LinkResult:
        if link.followed:
            rule = self._redirect_rule(link)
            request = Request(link.url, referrer=link.referrer, pace="crawler", may_redirect=rule)
        else:
            request = Request(link.url, referrer=link.referrer)  # as its item would send it
        request.expect = self.expect if link.target else None
        request.lastmod = link.lastmod
        request.accepts_pdf = self.accepts_pdf and link.target
        response = await self.fetcher.fetch(request)
        if response.is_html:
            return LinkResult(link, response.url, response=response)
        return LinkResult(link, response.url, is_pdf=request.accepts_pdf and response.is_pdf)

    def parse(self, result: LinkResult) -> None:
        """Parse the result's page and set its `links`. Call it late, since a tree takes much memory."""
        response, result.response = result.response, None
        if response is not None:
            page = self.page_of(response)
            try:
                result.links = self._reader.links(page, response.encoding)
            except LimitError as error:
                result.error = _too_heavy(result.url, error)
                return
            result.page, result.canonical = page, canonical_of(page)
            result.parsed = (page, response) if self.keep_pages else None

    async def _render(self, link: Link, render: Render) -> LinkResult:
        page = await render(
            link.url,
            link.referrer,
            self._redirect_rule(link),
            self.expect if link.target else None,
            link.lastmod,
        )
        is_html = "html" in page.headers.get("content-type", "html")
        url = (page.url or link.url).partition("#")[0]
        if not is_html:
            return LinkResult(link, url)
        return LinkResult(link, url, self._reader.links(page), page, canonical=canonical_of(page))

    def _redirect_rule(self, link: Link) -> Callable[[str], bool]:
        """A start URL may redirect anywhere that is not excluded. Any other link must stay in scope."""
        return self._in_scope if link.referrer else self._not_excluded

    def _in_scope(self, url: str) -> bool:
        return self.scope.refusal(url) is None

    def _not_excluded(self, url: str) -> bool:
        return not self.scope.excludes(url)

    async def load_sitemap(self, url: str, referrer: str | None, *, guessed: bool) -> Sitemap:
        """Fetch and read a sitemap. One that cannot be read is reported, and counts as empty."""
        request = Request(url, referrer=referrer, pace="crawler", binary=True, max_bytes=MAX_SITEMAP_BYTES)
        request.lastmod = math.inf  # a cached sitemap would vouch for pages that have changed since
        try:
            response = await self.fetcher.fetch(request)
            return read_sitemap(response.body, response.url)
        except (FetchError, ValueError) as error:
            if isinstance(error, FetchError) and is_outage(error):
                await self.on_sitemap_outage(url, error, referrer)
                return Sitemap()
            absent = not isinstance(error, FetchError) or error.status in (404, 410)
            fault = (
                "robots.txt names no sitemap, and there is none here" if guessed and absent else str(error)
            )
            await self.on_bad_sitemap(url, referrer, fault.removeprefix(f"{url}: "))
            return Sitemap()
