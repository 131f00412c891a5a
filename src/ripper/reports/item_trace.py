"""What happened to one URL, title or item in a run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ripper.engine.protocols import ROOT, Failure, TraceEntry
from ripper.fetch.replywords import cause_of
from ripper.http.replies import Reply
from ripper.http.urls import absolute, identity, origin_of
from ripper.reports.item_match import exact, loose, nearest, texts_in
from ripper.settings.secrets import Secrets
from ripper.store.history import History, StoredItem
from ripper.store.pages import PageStore
from ripper.values import decode

MOST_HOPS = 20
_REDIRECTS = "redirects to "

Matches = Callable[[str], bool]


@dataclass(frozen=True)
class RedirectHop:
    url: str
    status: int | None
    answer: str  # the status in words, or why there was none
    bytes: int | None


@dataclass(frozen=True)
class LinkOrigin:
    url: str
    referrer: str | None  # None for a start URL
    skipped: str | None


@dataclass(frozen=True)
class Record:
    name: str
    value: Any


@dataclass(frozen=True)
class Passage:
    """An item's path, or with `whole` false the part of it that was spent on the page."""

    item: Any  # None for the entry DAG
    outcome: str  # succeeded, failed or unfinished
    whole: bool
    steps: list[TraceEntry]
    failure: Failure | None
    records: list[Record] = field(default_factory=list)


@dataclass(frozen=True)
class ItemTrace:
    run: int
    asked: str
    requests: list[RedirectHop]
    links: list[LinkOrigin]
    items: list[Passage]
    near: list[str]  # only if nothing was found

    @property
    def found(self) -> bool:
        return bool(self.requests or self.links or self.items)


def story_of(history: History, asked: str, secrets: Secrets) -> ItemTrace:
    asked = secrets.redact(asked.strip())
    with ExitStack() as stack:
        path = history.runs.out.pages(history.run.pages)
        # With no secrets given to it, the store leaves them as ${NAME}, like the journal.
        pages = (
            stack.enter_context(closing(PageStore(path, Secrets(), read_only=True)))
            if path.exists()
            else None
        )
        search = _Search(history, pages)
        for name in search.readings(asked):
            story = search.tell(asked, name)
            if story.found:
                return story
        return ItemTrace(history.run.id, asked, [], [], [], nearest(asked, search.known))


class _Search:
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

    def readings(self, asked: str) -> Iterator[str]:
        """What was typed; failing that, what it may be short for."""
        yield asked
        base, wanted = self._base, loose(asked, self._base)
        typed = {wanted, loose(asked, None)}
        yield from (
            text
            for text in self.known
            if loose(text, base) in typed
            or (asked.startswith("/") and (url := absolute(text)) and _is_at(url, asked))
        )

    def tell(self, asked: str, name: str) -> ItemTrace:
        hops = self._hops(exact(name, self._base))
        names = {exact(name, self._base), *(identity(hop.url) for hop in hops)}
        # A whole object item can be given as JSON.
        value = None
        with suppress(ValueError, RecursionError):
            value = decode(name) if name.startswith(("{", "[")) else None

        def matches(text: str) -> bool:
            return exact(text, self._base) in names

        links = [
            LinkOrigin(each.url, each.referrer, each.skipped)
            for each in self._history.links()
            if matches(each.url) or ((to := _target_of(each.skipped)) and matches(to))
        ]
        passages = self._passages(matches, value)
        if hops and not passages and not links:
            # An item that failed after a redirect is known only by the URL that it asked for.
            failed = (item for item in self._history.items() if item.failure_json)
            passages = [
                _passage(item, steps, whole=True)
                for item in failed
                if (steps := list(self._history.steps(item)))
                and any(self._leads_to(page, names) for step in steps for page in _pages_of(step))
            ]
            passages = passages or self._naming(matches)
        return ItemTrace(self._history.run.id, asked, hops, links, passages, [])

    def _naming(self, matches: Matches) -> list[Passage]:
        """A download is no item's page, but the record of the item that asked for it holds its URL."""
        history = self._history
        found: dict[bytes, Passage] = {}
        for record in history.all_records():
            if any(map(matches, texts_in(value := decode(record.line)))):
                if record.item not in found:
                    item = history.item(record.item)
                    found[item.key] = _passage(item, list(history.steps(item)), whole=True)
                found[record.item].records.append(Record(record.name, value))
        return list(found.values())

    def _items(self) -> Iterator[StoredItem]:
        yield from self._history.items()
        yield from self._history.unfinished_items()

    def _passages(self, matches: Matches, value: Any) -> list[Passage]:
        history, found = self._history, {}
        for item in self._items():
            if any(map(matches, texts_in(item.value))) or (value is not None and item.value == value):
                found[item.key] = _passage(item, list(history.steps(item)), whole=True)
            elif steps := list(_turns_on(history.steps(item), matches)):
                whole = item.key != ROOT and len(steps) == sum(1 for _ in history.steps(item))
                found[item.key] = _passage(item, steps, whole=whole)
        for record in history.all_records():
            on_page = record.url is not None and matches(record.url)
            if on_page and record.item not in found:
                item = history.item(record.item)
                steps = list(history.steps(item)) if item.key != ROOT else []
                found[item.key] = _passage(item, steps, whole=bool(steps))
            if (passage := found.get(record.item)) and (on_page or passage.whole):
                passage.records.append(Record(record.name, decode(record.line)))
        return list(found.values())

    def _hops(self, url: str) -> list[RedirectHop]:
        """The stored replies from `url` to where its redirects end."""
        hops: list[RedirectHop] = []
        following = absolute(url)
        while self._pages and following and len(hops) < MOST_HOPS:
            reply = self._pages.find(identity(following))
            if reply is None or not (reply.status or reply.failure):  # else it is a step's outcome
                break
            hops.append(RedirectHop(following, reply.status or None, cause_of(reply), _size(reply)))
            following = absolute(reply.location or reply.url, following)
            if following and any(identity(hop.url) == identity(following) for hop in hops):
                break
        return hops

    def _leads_to(self, text: str, names: set[str]) -> bool:
        return any(identity(hop.url) in names for hop in self._hops(exact(text, self._base)))


def _size(reply: Reply) -> int | None:
    return len(reply.body) if reply.body and not reply.location else None


def _is_at(url: str, path: str) -> bool:
    return loose(url, None) == loose(path, origin_of(url))


def _target_of(skipped: str | None) -> str | None:
    return skipped.removeprefix(_REDIRECTS) if skipped and skipped.startswith(_REDIRECTS) else None


def _pages_of(step: TraceEntry) -> list[str]:
    detail = step.detail or {}
    return [each for each in (*detail.get("pages", ()), detail.get("title")) if isinstance(each, str)]


def _turns_on(steps: Iterable[TraceEntry], matches: Matches) -> Iterator[TraceEntry]:
    """The steps from each that came to the page until the one that left it for another."""
    on_page = False
    for step in steps:
        if step.detail and (pages := _pages_of(step)):
            on_page = any(map(matches, pages))
        if on_page:
            yield step


def _passage(item: StoredItem, steps: list[TraceEntry], *, whole: bool) -> Passage:
    failure = item.failure
    if failure and not whole and all((step.detail or {}).get("error") != failure.message for step in steps):
        failure = None  # it befell another page
    outcome = "failed" if failure else "unfinished" if item.ended is None else "succeeded"
    return Passage(item.value, outcome, whole, steps, failure)
