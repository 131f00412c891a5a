"""`ripper show`: what happened to one URL, title or item in a run.

`trace_item` gathers the stored responses for it, the links to it, and the paths and records of the items that
dealt with it. What was typed is matched exactly, then loosely, and failing both similar names are suggested.
"""

from __future__ import annotations

import heapq
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from ripper.engine.protocols import ROOT, Failure, TraceEntry
from ripper.http.response import Response
from ripper.http.urls import absolute, identity, origin_of
from ripper.settings.secrets import Secrets
from ripper.store.effects import REDIRECTS_TO
from ripper.store.history import History, StoredItem
from ripper.store.pages import PageStore
from ripper.values import decode

SUGGESTIONS = 3
_SHORTLIST = 40
_LONGEST_COMPARED = 300
_HOST = re.compile(r"^(https?://)?(www\.)?")
MOST_HOPS = 20

Matches = Callable[[str], bool]


@dataclass(frozen=True)
class RedirectHop:
    """One stored response, in the chain from a URL to where its redirects end."""

    url: str
    status: int | None
    outcome: str  # the status in words, or why there was none
    bytes: int | None


@dataclass(frozen=True)
class LinkOrigin:
    """Where a crawl found a URL, and why it skipped it, if it did."""

    url: str
    referrer: str | None  # None for a start URL
    skipped: str | None
    original: str | None  # if it was skipped as a repeat, the URL that gives its page


@dataclass(frozen=True)
class NamedRecord:
    name: str
    value: Any


@dataclass(frozen=True)
class ItemPath:
    """An item's path, or with `whole` false the part of it that was spent on the page."""

    item: Any  # None for the entry DAG
    outcome: str  # succeeded, failed or unfinished
    whole: bool
    steps: list[TraceEntry]
    failure: Failure | None
    records: list[NamedRecord] = field(default_factory=list)


@dataclass(frozen=True)
class ItemTrace:
    """All that one run knows about `query`."""

    run: int
    query: str
    requests: list[RedirectHop]
    links: list[LinkOrigin]
    items: list[ItemPath]
    near: list[str]  # similar names, only if nothing was found

    @property
    def found(self) -> bool:
        return bool(self.requests or self.links or self.items)


def trace_item(history: History, query: str, secrets: Secrets) -> ItemTrace:
    """Look up a URL, a wiki title or an item's value in a run."""
    query = secrets.redact(query.strip())
    with ExitStack() as stack:
        path = history.runs.out.pages(history.run.pages)
        # Given no secrets, the store leaves them as ${NAME}, like the journal.
        pages = (
            stack.enter_context(closing(PageStore(path, Secrets(), read_only=True)))
            if path.exists()
            else None
        )
        search = _Search(history, pages)
        for name in search.candidates(query):
            trace = search.trace(query, name)
            if trace.found:
                return trace
        return ItemTrace(history.run.id, query, [], [], [], nearest(query, search.known))


class _Search:
    """Searches one run's journal and page store."""

    def __init__(self, history: History, pages: PageStore | None) -> None:
        self._history, self._pages = history, pages
        settings = history.runs.recipe(history.run.id).settings
        self._base = absolute(settings.get("baseUrl") or "")

    @cached_property
    def known(self) -> Collection[str]:
        """Every name that the run has for an item or a page."""
        names = [link.url for link in self._history.links()]
        known = dict.fromkeys(names + self._history.record_urls())
        for item in self._items():
            pages = (page for step in self._history.steps(item) if step.detail for page in _pages_of(step))
            known.update(dict.fromkeys((*texts_in(item.value), *pages)))
        return known

    def candidates(self, query: str) -> Iterator[str]:
        """What was typed, and then each known name that it may be short for."""
        yield query
        base, wanted = self._base, loose_form(query, self._base)
        typed = {wanted, loose_form(query, None)}
        yield from (
            text
            for text in self.known
            if loose_form(text, base) in typed
            or (query.startswith("/") and (url := absolute(text)) and _is_at(url, query))
        )

    def trace(self, query: str, name: str) -> ItemTrace:
        """All that is known of `name`, which is one of the candidates for `query`."""
        hops = self._hops(exact_form(name, self._base))
        names = {exact_form(name, self._base), *(identity(hop.url) for hop in hops)}
        # A whole object item can be given as JSON.
        value = None
        with suppress(ValueError, RecursionError):
            value = decode(name) if name.startswith(("{", "[")) else None

        def matches(text: str) -> bool:
            return exact_form(text, self._base) in names

        links = [
            LinkOrigin(each.url, each.referrer, each.skipped, each.original)
            for each in self._history.links()
            if matches(each.url) or ((to := each.original or _target_of(each.skipped)) and matches(to))
        ]
        paths = self._item_paths(matches, value)
        if hops and not paths and not links:
            # An item that failed after a redirect is known only by the URL that it requested.
            failed = (item for item in self._history.items() if item.failure_json)
            paths = [
                _item_path(item, steps, whole=True)
                for item in failed
                if (steps := list(self._history.steps(item)))
                and any(self._leads_to(page, names) for step in steps for page in _pages_of(step))
            ]
            paths = paths or self._items_whose_records_hold(matches)
        return ItemTrace(self._history.run.id, query, hops, links, paths, [])

    def _items_whose_records_hold(self, matches: Matches) -> list[ItemPath]:
        """Finds a download, which is no item's page but whose URL is in its item's record."""
        history = self._history
        found: dict[bytes, ItemPath] = {}
        for record in history.all_records():
            if any(map(matches, texts_in(value := decode(record.line)))):
                if record.item not in found:
                    item = history.item(record.item)
                    found[item.key] = _item_path(item, list(history.steps(item)), whole=True)
                found[record.item].records.append(NamedRecord(record.name, value))
        return list(found.values())

    def _items(self) -> Iterator[StoredItem]:
        yield from self._history.items()
        yield from self._history.unfinished_items()

    def _item_paths(self, matches: Matches, value: Any) -> list[ItemPath]:
        """The items that are the name, visited it or made records from it, with those records."""
        history, found = self._history, {}
        for item in self._items():
            if any(map(matches, texts_in(item.value))) or (value is not None and item.value == value):
                found[item.key] = _item_path(item, list(history.steps(item)), whole=True)
            elif steps := list(_steps_on_page(history.steps(item), matches)):
                whole = item.key != ROOT and len(steps) == sum(1 for _ in history.steps(item))
                found[item.key] = _item_path(item, steps, whole=whole)
        for record in history.all_records():
            on_page = record.url is not None and matches(record.url)
            if on_page and record.item not in found:
                item = history.item(record.item)
                steps = list(history.steps(item)) if item.key != ROOT else []
                found[item.key] = _item_path(item, steps, whole=bool(steps))
            if (path := found.get(record.item)) and (on_page or path.whole):
                path.records.append(NamedRecord(record.name, decode(record.line)))
        return list(found.values())

    def _hops(self, url: str) -> list[RedirectHop]:
        """The stored replies from `url` to where its redirects end."""
        hops: list[RedirectHop] = []
        following = absolute(url)
        while self._pages and following and len(hops) < MOST_HOPS:
            response = self._pages.find(identity(following))
            if response is None or not (response.status or response.failure):  # else it is a step's outcome
                break
            hops.append(RedirectHop(following, response.status or None, response.reason, _size(response)))
            following = absolute(response.location or response.url, following)
            if following and any(identity(hop.url) == identity(following) for hop in hops):
                break
        return hops

    def _leads_to(self, text: str, names: set[str]) -> bool:
        return any(identity(hop.url) in names for hop in self._hops(exact_form(text, self._base)))


def _size(response: Response) -> int | None:
    return len(response.body) if response.body and not response.location else None


def _is_at(url: str, path: str) -> bool:
    return loose_form(url, None) == loose_form(path, origin_of(url))


def _target_of(skipped: str | None) -> str | None:
    """Where a link redirects to, if that is why the crawl skipped it."""
    return skipped.removeprefix(REDIRECTS_TO) if skipped and skipped.startswith(REDIRECTS_TO) else None


def _pages_of(step: TraceEntry) -> list[str]:
    detail = step.detail or {}
    return [each for each in (*detail.get("pages", ()), detail.get("title")) if isinstance(each, str)]


def _steps_on_page(steps: Iterable[TraceEntry], matches: Matches) -> Iterator[TraceEntry]:
    """The steps from each that came to the page until the one that left it for another."""
    on_page = False
    for step in steps:
        if step.detail and (pages := _pages_of(step)):
            on_page = any(map(matches, pages))
        if on_page:
            yield step


def _item_path(item: StoredItem, steps: list[TraceEntry], *, whole: bool) -> ItemPath:
    failure = item.failure
    if failure and not whole and all((step.detail or {}).get("error") != failure.message for step in steps):
        failure = None  # it happened on another page
    outcome = "failed" if failure else "unfinished" if item.ended is None else "succeeded"
    return ItemPath(item.value, outcome, whole, steps, failure)


def exact_form(text: str, base: str | None) -> str:
    """A normal form that is the same for all URLs that request the same thing."""
    url = absolute(text, base) if text.strip() else None
    return identity(url) if url else text.strip()


def loose_form(text: str, base: str | None) -> str:
    """A normal form without what people leave out or reorder when they type a URL or a wiki title."""
    path, _, query = exact_form(text, base).partition("?")
    path = _HOST.sub("", unquote(path).replace("_", " ").casefold()).removesuffix("/index.html").rstrip("/")
    pairs = sorted(unquote(pair.replace("+", " ")) for pair in query.split("&") if pair)
    return unicodedata.normalize("NFC", "?".join([path, *pairs]))


def texts_in(value: Any) -> Iterator[str]:
    """The strings and integers in a value at any depth, as text."""
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, dict | list):
            pending += each.values() if isinstance(each, dict) else each
        elif isinstance(each, str | int) and not isinstance(each, bool):
            yield str(each)


def nearest(query: str, known: Iterable[str]) -> list[str]:
    """The few known names most like `query`. Trigrams make a shortlist, as comparing all in full is slow."""
    query = _tail(query)
    trigrams = {query[at : at + 3] for at in range(max(len(query) - 2, 1))}

    def overlap(text: str) -> tuple[int, int]:
        tail = _tail(text)
        return sum(map(tail.__contains__, trigrams)), -len(tail)

    def likeness(text: str) -> float:
        tail = _tail(text)
        last = tail.rstrip("/").rpartition("/")[2]
        return max(query in tail, *(SequenceMatcher(None, query, each).ratio() for each in (tail, last)))

    shortlist = dict.fromkeys(heapq.nlargest(_SHORTLIST, known, key=overlap))
    ranked = sorted(((likeness(text), text) for text in shortlist), key=lambda pair: -pair[0])
    return [text for score, text in ranked[:SUGGESTIONS] if score >= max(0.6, ranked[0][0] - 0.15)]


def _tail(text: str) -> str:
    """The end of a name, without the origin that all of a site's URLs have in common."""
    path = re.sub(r"^https?://[^/]*(?=/.)", "", text)
    return unquote(path).casefold()[-_LONGEST_COMPARED:]
