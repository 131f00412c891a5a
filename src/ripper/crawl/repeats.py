"""Finds the fetched pages that repeat another. `Crawler` asks it just before the frontier processes a page.

Losing a real page is worse than giving one twice, so equal content alone merges nothing. The URLs must also
be related in one of these ways:

- They share an *anchor*. A page's anchors are the stems of its own URL and of its canonical link, where a
  stem is a URL without its query, on the host's usual spelling.
- They differ in a page number in their path, and each links to a later page.
- One is the other with repeated path segments cut out.
- Each is one step deeper than the last by the same relative link, twice in a row.

`series` also ends a chain of numbered or dated pages that has long shown nothing new.

Most pages are *plain*: their URL is their only anchor. Nothing is computed or kept for those. If a related
URL turns up later, the plain page is read again from the page store. Any other page leaves a *mark* for each
anchor. Marks go into the journal, so that a resume, a retry or a replay keeps the same URL of each page.
"""

from __future__ import annotations

from collections.abc import Callable
from hashlib import blake2b

from ripper.crawl.fingerprint import fingerprint, fingerprint_in_list, fingerprint_of_visit
from ripper.crawl.frontier import Fingerprint, Frontier, LinkResult, Repeat, RepeatReason
from ripper.crawl.link_loader import LinkLoader
from ripper.crawl.scope import Scope
from ripper.crawl.series import SeriesWatch
from ripper.crawl.spellings import leads_deeper, open_list, stem, without_loops
from ripper.crawl.waiting import Link
from ripper.http.urls import host_of, identity
from ripper.page import Page
from ripper.store.frontiers import Notes, Topic

MOST_FINGERPRINTS = 10_000  # of other pages. Any that is dropped can be taken again from the page store


class RepeatFinder:
    """It reads the frontier, and leaves the frontier to act on what it finds."""

    def __init__(self, frontier: Frontier, loader: LinkLoader, warn: Callable[[str], None]) -> None:
        is_bounded = frontier.max_pages is not None or frontier.max_depth is not None
        self._series = SeriesWatch(frontier.store, None if is_bounded else warn)
        self._frontier = frontier
        self._scope = frontier.scope
        self._loader = loader
        self._fingerprints: dict[tuple[str, Fingerprint], str | None] = {}
        # The pages that equal their referrer, and lead deeper.
        self._echoes: Notes[int] = frontier.store.notes(Topic.ECHO)

    async def judge(self, result: LinkResult) -> None:
        """Set the result's `repeat` if it is one, or its `waits_for` if that cannot be known yet."""
        url, referrer = result.url, result.link.referrer
        if result.links is None or self._frontier.has_processed(url):
            return
        if not (result.is_plain or is_plain(result, self._scope)) or self._has_relatives(url):
            await self._judge_by_relatives(result)
        if referrer and result.repeat is None and result.waits_for is None:
            self._series.count_visit(url, result.links)
            if result.may_be_in_series and self._series.is_far_in_series(url, referrer):
                await self._judge_series_end(result, referrer)

    def may_skip(self, link: Link) -> bool:
        """Whether, by what is known so far, `judge` might find a repeat even in a page that `is_plain`."""
        return self._has_relatives(link.url) or self._series.may_end_after(link.referrer or "")

    def _has_relatives(self, url: str) -> bool:
        """For a URL that is its own anchor: whether another page or an earlier crawl bears on it."""
        frontier = self._frontier
        has_anchor = frontier.has_marks and frontier.has_anchor(_digest(identity(url)))
        return has_anchor or url in frontier.earlier.traps

    async def _judge_by_relatives(self, result: LinkResult) -> None:
        url, referrer, frontier = result.url, result.link.referrer, self._frontier
        anchors = _anchors(result, self._scope)
        own = anchors[0]
        if anchors != [identity(url)] or (frontier.has_marks and frontier.has_anchor(_digest(own))):
            await self._judge_by_anchors(result, anchors)
        if result.repeat is None and result.waits_for is None:
            await self._judge_in_series(result, own)
        if (
            referrer
            and result.waits_for is None
            and (result.repeat is None or result.repeat.reason == "canonical")
        ):
            await self._judge_by_path(result, referrer)
        # The user named a start URL, and other URLs may already have been skipped for one that has its mark.
        if referrer is None or (result.marks and frontier.marked(result.marks[0]) == url):
            result.repeat = result.waits_for = None

    async def _judge_series_end(self, result: LinkResult, referrer: str) -> None:
        if self._frontier.is_replay:
            return  # `_judge_by_path` knows where the replayed run ended it
        page = result.page or (await self._loader.load_again(result.link._replace(url=result.url))).page
        if page and (original := self._series.exhausted_by(page, result.url, referrer, result.links or [])):
            result.repeat = Repeat("trap", original)

    async def _judge_by_anchors(self, result: LinkResult, anchors: list[str]) -> None:
        url, treatment = result.url, self._scope.treatment(result.url)
        content = await self._fingerprint(result, "page")
        if content is None:
            return
        result.marks = [f"{_digest(anchor)}:{_digest(f'{content}{treatment}')}" for anchor in anchors]
        original = next(filter(None, map(self._frontier.marked, result.marks)), None)
        if original is None:
            original = await self._first_equal(result, [result.canonical or url, *anchors])
        if original and original != url and self._scope.treatment(original) == treatment:
            result.repeat = Repeat(_relation(url, original, self._scope), original)

    async def _judge_in_series(self, result: LinkResult, own: str) -> None:
        """Find the repeats that a site makes without end: by a page number in the path, or a session id."""
        url, links = result.url, result.links or []
        series = open_list(url, links)
        if series is None and "?" not in url:
            return
        content = await self._fingerprint(result, "in list" if series else "of visit")
        if not content:
            return
        mark = f"{_digest(series or own)}:{_digest(f'series{content}{self._scope.treatment(url)}')}"
        result.marks = [*result.marks, mark]
        if (original := self._frontier.marked(mark) or url) != url:
            result.repeat = Repeat("page-number" if series else "query", original)

    async def _judge_by_path(self, result: LinkResult, referrer: str) -> None:
        url = result.url
        if original := self._frontier.earlier.traps.get(url):
            result.repeat = Repeat("trap", original)
        elif self._frontier.is_replay:
            return  # the pages may come in another order, in which others would look like the trap
        elif (shorter := without_loops(url)) != url and await self._first_equal(result, [shorter]):
            result.repeat = Repeat("trap", shorter)
        elif leads_deeper(referrer, url, result.links or []) and await self._equals(
            result, referrer, "page at any path"
        ):
            if referrer in self._echoes:
                result.repeat, result.waits_for = Repeat("trap", referrer), None
            self._echoes[url] = 1

    async def _first_equal(self, result: LinkResult, urls: list[str]) -> str | None:
        """Return the first of `urls` with the result's content. If one is still to be loaded, wait for it."""
        treatment = self._scope.treatment(result.url)
        for url in urls:
            if identity(url) in (identity(result.url), identity(result.link.url)):
                continue
            if self._scope.treatment(url) != treatment:
                continue
            if result.link.referrer and self._frontier.expects(url, result.link):
                result.waits_for = url
                return None
            if await self._equals(result, url):
                return url
        return None

    async def _equals(self, result: LinkResult, url: str, kind: Fingerprint = "page") -> bool:
        """Whether the crawl has already read `url`, and found the same content there."""
        if not self._frontier.has_processed(url):
            return False
        if (url, kind) not in self._fingerprints:
            if len(self._fingerprints) >= MOST_FINGERPRINTS:
                self._fingerprints.clear()
            self._fingerprints[url, kind] = await self._fingerprint(LinkResult(result.link, url), kind)
        content = self._fingerprints[url, kind]
        return content is not None and content == await self._fingerprint(result, kind)

    async def _fingerprint(self, result: LinkResult, kind: Fingerprint) -> str | None:
        if result.fingerprints and kind in result.fingerprints:
            return result.fingerprints[kind]
        if result.page is None:
            result = await self._loader.load_again(result.link._replace(url=result.url))
        if result.page is None or result.links is None:
            return None
        return _take_fingerprint(kind, result.page, result.url, result.links)


def is_plain(result: LinkResult, scope: Scope) -> bool:
    """Whether nothing in a parsed result's own URL and links suggests a repeat. It needs no frontier."""
    url, links = result.url, result.links or []
    return not (
        "?" in url
        or _anchors(result, scope) != [identity(url)]
        or open_list(url, links)
        or without_loops(url) != url
        or leads_deeper(result.link.referrer or url, url, links)
    )


def detach(result: LinkResult, scope: Scope | None) -> None:
    """Drop a parsed result's page, after taking the fingerprints that its URL and links show to be needed.

    It needs no frontier, so it can run where the page was loaded. `scope` is None if repeats are not skipped.
    If judging needs more, as when a related URL has come first, it reads the page from the page store.
    """
    page, url, links = result.page, result.url, result.links
    result.page = result.parsed = None
    if scope is None or page is None or links is None:
        return
    kinds: list[Fingerprint] = []
    if _anchors(result, scope) != [identity(url)]:
        kinds.append("page")
    if open_list(url, links):
        kinds.append("in list")
    elif "?" in url:
        kinds.append("of visit")
    result.fingerprints = {kind: _take_fingerprint(kind, page, url, links) for kind in kinds} or None


def _take_fingerprint(kind: Fingerprint, page: Page, url: str, links: list[str]) -> str | None:
    if kind == "in list":
        return fingerprint_in_list(page, url, links)
    if kind == "of visit":
        return fingerprint_of_visit(page, url, links)
    return fingerprint(page, url, links, ignore_path=kind == "page at any path")


def _anchors(result: LinkResult, scope: Scope) -> list[str]:
    """The stem of the result's URL, and then that of its canonical link if it differs."""
    own, canonical = stem(result.url, scope.usual_host), result.canonical
    if canonical and canonical != result.url and (named := stem(canonical, scope.usual_host)) != own:
        return [own, named]
    return [own]


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=10).hexdigest()


def _relation(url: str, original: str, scope: Scope) -> RepeatReason:
    """Name what makes two URLs of equal content one page."""
    if stem(url, scope.usual_host) != stem(original, scope.usual_host):
        return "canonical"
    return "query" if host_of(url) == host_of(original) else "www"
