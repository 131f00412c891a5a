"""A desk and a fetcher with no graph around them. Each `opened` of one folder is one more start of a run."""

import asyncio
from contextlib import asynccontextmanager, closing

import pytest

from ripper.fetch.fetcher import open_fetcher
from ripper.fetch.scheduler import open_desk
from ripper.http.messages import FetchError, Request
from ripper.settings.statefile import load_settings
from ripper.store.pages import PageStore
from tests.support.site import QUICK


class Web:
    def __init__(self, desk, fetcher, pages):
        self.desk, self.fetcher, self.pages = desk, fetcher, pages

    async def get(self, url, **request):
        return await self.fetcher.fetch(Request(url, **request))

    async def text(self, url, **request):
        return (await self.get(url, **request)).text

    async def failure(self, url, **request):
        with pytest.raises(FetchError) as raised:
            await self.get(url, **request)
        return raised.value

    async def all(self, urls, **request):
        """Each URL's response or error, all asked for at once."""
        return await asyncio.gather(*(self.get(url, **request) for url in urls), return_exceptions=True)


async def _no_lookup(hostname):
    raise AssertionError(f"a test must not look up {hostname}")


@asynccontextmanager
async def opened(folder, *, run="1", replay=False, resolve=_no_lookup, **given):
    settings = load_settings({**QUICK, **given}, folder=folder)
    with closing(PageStore(folder / f"pages-{run}.sqlite", settings.secrets, read_only=replay)) as pages:
        async with (
            open_desk(settings, pages, replay=replay, resolve=resolve) as desk,
            open_fetcher(settings, desk, resolve=resolve) as fetcher,
        ):
            yield Web(desk, fetcher, pages)
