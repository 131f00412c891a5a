import gzip

import httpx
import pytest

from ripper.fetch.httpx_client import make_client
from ripper.fetch.live import LiveIds
from ripper.settings.secrets import Secrets
from tests.support.fetching import opened
from tests.support.site import HANG_UP, Reply, Site, redirect

pytestmark = pytest.mark.anyio


async def test_it_shares_cookies_and_retries_goes_live_and_replays(tmp_path):
    async def use(web):
        client = make_client(web.fetcher, LiveIds(b"item", Secrets()))
        replies = [await client.get(site.url("/n")), await client.get(site.url("/n"))]
        return [reply.text for reply in replies], (await client.post(site.url("/echo"), json=[1])).json()

    routes = {
        "/": Reply(headers={"Set-Cookie": "a=1"}),
        "/n": [Reply(status=503), Reply(gzip.compress(b"one"), headers={"Content-Encoding": "gzip"}), "two"],
        "/echo": lambda hit: {
            "got": hit.json,
            "cookies": hit.cookies,
            "agent": hit.headers["user-agent"][:6],
        },
    }
    with Site(routes) as site:
        async with opened(tmp_path) as web:
            await web.get(site.url())
            first = await use(web)
    async with opened(tmp_path, replay=True) as web:
        assert (
            await use(web)
            == first
            == (["one", "two"], {"got": [1], "cookies": {"a": "1"}, "agent": "Ripper"})
        )


async def test_it_behaves_as_httpx_does(tmp_path):
    with Site({"/": Reply("no", 403)}) as other, Site({"/": redirect(other.url()), "/cut": HANG_UP}) as site:
        async with opened(tmp_path) as web:
            client = make_client(web.fetcher, LiveIds(b"item", Secrets()))
            followed = await client.get(site.url(), headers={"X-Key": "k"})
            unfollowed = await client.get(site.url(), follow_redirects=False)
            with pytest.raises(httpx.TransportError) as raised:
                await client.post(site.url("/cut"))
    assert (followed.status_code, followed.text, followed.url) == (403, "no", other.url())
    assert (len(followed.history), unfollowed.status_code) == (1, 302)
    assert (raised.value.kind, site.counts["/cut"]) == ("network", 1)
    assert "x-key" in site.hits[0].headers
    assert "x-key" not in other.hits[0].headers
