"""What the nodes that fetch have in common."""

from __future__ import annotations

from codecs import BOM_UTF8
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ripper.engine.context import Context
from ripper.fetch.live import LiveIds
from ripper.http.request import Request
from ripper.http.response import FetchError, Response
from ripper.page import Page, give_utf8

if TYPE_CHECKING:
    from ripper.fetch.downloader import Sink
    from ripper.http.response import Source

_VISIT = "fetch.visit"


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class LastFetch:
    """How an item came by its latest page."""

    request: Request
    url: str
    source: Source
    encoding: str


def page_of(response: Response) -> Page:
    text, body = response.text, response.body
    page = Page(response.url, status=response.status, headers=response.headers, html=text)
    if response.encoding == "utf-8" and not body.startswith(BOM_UTF8) and "\ufffd" not in text:
        give_utf8(page, body)
    return page


def live_ids(context: Context) -> LiveIds:
    if "fetch.live" not in context.item_memory:
        context.item_memory["fetch.live"] = LiveIds(context.key, context.settings.secrets)
    live: LiveIds = context.item_memory["fetch.live"]
    return live


def last_visit(context: Context) -> LastFetch | None:
    return context.item_memory.get(_VISIT)


async def fetch(context: Context, request: Request, sink: Sink | None = None) -> Response:
    from ripper.fetch.fetcher import Fetcher

    return await context.service(Fetcher).fetch(request, sink)


async def visit(context: Context, request: Request) -> Response:
    """Fetch the item's next page, and put it in the item's trace whether or not it comes."""
    try:
        response = await fetch(context, request)
    except FetchError:
        context.visited(request.url)
        raise
    context.visited(response.url)
    context.item_memory[_VISIT] = LastFetch(request, response.url, response.source, response.encoding)
    context.item_memory["sent"] = request.body is not None
    return response
