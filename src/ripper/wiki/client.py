"""One wiki, as a run sees it: nothing is asked of it twice."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict

import anyio

from ripper.engine.deadline import queueing
from ripper.errors import NodeError
from ripper.fetch.fetcher import Fetcher
from ripper.http import urls
from ripper.settings.model import Settings
from ripper.wiki import batch
from ripper.wiki.answers import StoredAnswers
from ripper.wiki.api import Api, ApiError, Reply
from ripper.wiki.batch import Answer, BatchReplies, WikiPage
from ripper.wiki.batcher import Batcher
from ripper.wiki.names import Names, Title, names_of

_SITE = {"meta": "siteinfo", "siprop": "namespaces|namespacealiases|interwikimap"}
_REDIRECTS = {"redirects": "1", "prop": "redirects", "rdlimit": "max"}


@asynccontextmanager
async def open_wiki(settings: Settings, fetcher: Fetcher) -> AsyncIterator[Wiki]:
    wiki = Wiki(settings, fetcher)
    async with wiki.batcher.running():
        yield wiki


class Wiki:
    def __init__(self, settings: Settings, fetcher: Fetcher) -> None:
        self._api = Api(urls.checked(settings.api_url or ""), settings, fetcher)
        self._replaying = fetcher.scheduler.replaying
        self._stored = StoredAnswers(self._api, fetcher.scheduler, settings.wiki.username)
        self.batcher = Batcher(self._recall_page, self._fetch_pages, settings.rate_limit_ms / 1000)
        self._learning = anyio.Lock()
        self._names: Names | None = None
        self._aliases: dict[str, frozenset[Title]] = {}

    async def page(self, title: str) -> WikiPage:
        batch.check_title(title)
        answer = await self.batcher.get(title)
        if isinstance(answer, NodeError):  # several items may hold it, and each needs its own traceback
            raise NodeError(str(answer), kind=answer.kind, status=answer.status, attempts=answer.attempts)
        return answer

    def query(self, parameters: Mapping[str, str]) -> AsyncIterator[Reply]:
        """The `query` part of each reply, to the end of its continuation."""
        return _continued(self._ask_once, parameters)

    async def names(self) -> Names:
        if self._names is None:
            async with self._one_at_a_time():
                if self._names is None:
                    parts = await self._background(_SITE)
                    self._names = names_of(parts[0]) if parts else Names()
        return self._names

    async def template_titles(self, template: str) -> frozenset[Title]:
        """Every title that calls the template: its own, and those that redirect to it."""
        if template not in self._aliases:
            names = await self.names()
            title = names.template(template)
            async with self._one_at_a_time():
                if template not in self._aliases:
                    parts = await self._background({"titles": names.full(title), **_REDIRECTS})
                    pages = [page for part in parts for page in part.get("pages", ())]
                    pages += [each for page in pages for each in page.get("redirects", ())]
                    self._aliases[template] = frozenset([title, *(names.title(p["title"]) for p in pages)])
        return self._aliases[template]

    async def _background(self, parameters: Mapping[str, str]) -> list[Reply]:
        """What a replay can do without: its documents may parse in a way that the recorded run did not."""
        try:
            return [part async for part in self.query(parameters)]
        except NodeError as error:
            if error.attempts or not self._replaying:
                raise
            return []

    @asynccontextmanager
    async def _one_at_a_time(self) -> AsyncIterator[None]:
        with queueing():
            await self._learning.acquire()
        try:
            yield
        finally:
            self._learning.release()

    async def _ask_once(self, parameters: Mapping[str, str]) -> Reply:
        answer = await self._stored.recall(parameters)
        if answer is None:
            try:
                answer = await self._api.query(parameters)
            except NodeError as error:
                answer = error
            await self._stored.keep(parameters, answer)
        if isinstance(answer, NodeError):
            raise answer
        return answer

    async def _recall_page(self, title: str) -> Answer | None:
        stored = await self._stored.recall({"page": title})
        return WikiPage(**stored) if isinstance(stored, dict) else stored

    async def _fetch_pages(self, titles: Sequence[str]) -> dict[str, Answer]:
        answers = await self._request_pages(titles)
        for title, answer in answers.items():
            await self._stored.keep(
                {"page": title}, asdict(answer) if isinstance(answer, WikiPage) else answer
            )
        return answers

    async def _request_pages(self, titles: Sequence[str]) -> dict[str, Answer]:
        replies = BatchReplies()
        try:
            async for part in _continued(self._api.query, {**batch.PARAMETERS, "titles": "|".join(titles)}):
                replies.add(part)
        except NodeError as error:
            if len(titles) == 1 or not _smaller_might_pass(error):
                return dict.fromkeys(titles, error)
            half = len(titles) // 2
            return await self._request_pages(titles[:half]) | await self._request_pages(titles[half:])
        return {title: replies.answer(title) for title in titles}


def _smaller_might_pass(error: NodeError) -> bool:
    too_many = isinstance(error, ApiError) and error.code.startswith(("toomanyvalues", "too-many"))
    return too_many or error.kind == "too-large" or error.status in (413, 414)


async def _continued(
    ask: Callable[[Mapping[str, str]], Awaitable[Reply]], parameters: Mapping[str, str]
) -> AsyncIterator[Reply]:
    place: dict[str, str] = {}
    passed: set[str] = set()
    while True:
        reply = await ask({**parameters, **place})
        yield reply.get("query", {})
        place = {key: str(value) for key, value in reply.get("continue", {}).items()}
        if not place:
            return
        if repr(place) in passed:
            message = "the API stopped making progress: its next result is more than it will send"
            raise NodeError(message, kind="too-large")
        passed.add(repr(place))
