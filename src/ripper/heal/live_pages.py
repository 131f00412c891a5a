"""Fetches a few pages outside any run, for `ripper learn` and `ripper generate`.

The requests go through the ordinary fetch layer, so robots.txt, throttling and the address policy all apply.
"""

from __future__ import annotations

import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path

from ripper.fetch.fetcher import open_fetcher
from ripper.http.request import Request
from ripper.nodes.fetching import page_of
from ripper.page import Page
from ripper.settings.model import Settings
from ripper.store.pages import PageStore

Fetch = Callable[[str, str | None], Awaitable[Page]]  # a URL and the page that gave it


@asynccontextmanager
async def open_fetch(settings: Settings) -> AsyncIterator[Fetch]:
    """A function that gives a page, or raises FetchError. Nothing that it fetches is kept."""
    with (
        tempfile.TemporaryDirectory(prefix="ripper-") as folder,
        closing(PageStore(Path(folder) / "pages.sqlite", settings.secrets)) as pages,
    ):
        async with open_fetcher(settings, pages) as fetcher:

            async def fetch(url: str, referrer: str | None) -> Page:
                return page_of(await fetcher.fetch(Request(url, referrer=referrer)))

            yield fetch
