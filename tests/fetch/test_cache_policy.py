import pytest

from ripper.fetch.live import LiveIds
from ripper.settings.secrets import Secrets
from tests.support.fetching import opened
from tests.support.site import Reply, Site, redirect, text

pytestmark = pytest.mark.anyio


def counting(hit):
    return str(hit.nth)


async def test_a_page_and_a_failure_are_requested_once_even_across_a_restart(tmp_path):
    with Site({"/": Reply("home", headers={"Set-Cookie": "a=1"}), "/new": "x"}) as site:
        sources = []
        for _ in range(2):
            async with opened(tmp_path) as web:
                sources += [(await web.get(site.url())).source for _ in range(2)]
                assert (await web.failure(site.url("/gone"))).status == 404
        async with opened(tmp_path) as web:
            await web.get(site.url("/new"))
    assert sources == ["network", "store", "resumed", "resumed"]
    assert [hit.path for hit in site.log] == ["/robots.txt", "/", "/gone", "/new"]
    assert site.hits[-1].cookies == {"a": "1"}


async def test_other_headers_make_another_page(tmp_path):
    with Site({"/": counting}) as site:
        async with opened(tmp_path) as web:
            asked = [(), (("Accept", "a/b"),), (("accept", "a/b"),), (("Accept", "c/d"),)]
            assert [await web.text(site.url(), headers=each) for each in asked] == ["1", "2", "2", "3"]


async def test_a_replay_repeats_every_answer_with_no_network(tmp_path):
    async def scrape(web):
        one, two = LiveIds(b"one", Secrets()), LiveIds(b"two", Secrets())
        return [
            await web.text(site.url("/old")),
            *[await web.text(site.url("/poll"), live=live) for live in (one, two, one)],
            *[await web.text(site.url("/poll"), live=one, method="POST", body=body) for body in (b"a", b"b")],
            *[(await web.failure(site.url(path))).kind for path in ("/gone", "/staff")],
        ]

    routes = {
        "/robots.txt": text("User-agent: *\nDisallow: /staff"),
        "/old": redirect("/poll"),
        "/poll": counting,
    }
    with Site(routes) as site:
        async with opened(tmp_path) as web:
            first = await scrape(web)
        site.log.clear()
        async with opened(tmp_path, replay=True) as web:
            assert await scrape(web) == first == ["1", "2", "3", "4", "5", "6", "http", "robots"]
            for request in ({}, {"method": "POST"}, {"store": False}):
                assert (await web.failure(site.url("/unseen"), **request)).kind == "missing"
            assert web.scheduler.requests == 0
    assert site.log == []


async def test_no_secret_or_request_body_reaches_the_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret/key")
    settings = {"input": {"key": "${KEY}"}, "cache": {"dir": "."}}
    routes = {"/a": redirect("/b?key=s3cret%2Fkey", headers={"Set-Cookie": "k=s3cret/key"}), "/b": "ok"}
    with Site(routes) as site:
        async with opened(tmp_path, **settings) as web:
            await web.get(site.url("/a?key=s3cret/key"))
            await web.get(site.url("/b"), method="POST", body=b"private-body")
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"${KEY" in stored
    assert b"s3cret" not in stored
    assert b"private-body" not in stored
    async with opened(tmp_path, **settings) as web:
        assert (await web.get(site.url("/a?key=s3cret/key"))).url == site.url("/b?key=s3cret%2Fkey")


@pytest.mark.parametrize(
    ("mode", "second", "third"),
    [("read-write", "1", "1"), ("read-only", "1", "1"), ("write-only", "2", "2"), ("off", "2", "1")],
)
async def test_the_caches_modes(tmp_path, mode, second, third):
    with Site({"/": counting}) as site:
        seen = []
        for run, each in enumerate(["read-write", mode, "read-write"]):
            async with opened(tmp_path, run=run, cache={"mode": each}) as web:
                response = await web.get(site.url())
                seen.append(response.text)
    assert seen == ["1", second, third]
    assert response.source == "cache"


async def test_a_read_only_cache_makes_no_request_whatever_is_asked(tmp_path):
    with Site({"/old": redirect("/"), "/": counting}) as site:
        async with opened(tmp_path, cache={}) as web:
            await web.get(site.url("/old"))
            await web.get(site.url(), method="POST", live=LiveIds(b"item", Secrets()))
        site.log.clear()
        async with opened(tmp_path, run="2", cache={"mode": "read-only", "ttlMs": 1}) as web:
            assert await web.text(site.url("/old")) == "1"
            assert await web.text(site.url(), method="POST", live=LiveIds(b"item", Secrets())) == "2"
            assert (await web.failure(site.url("/unseen"))).kind == "missing"
        async with opened(tmp_path, run="3", cache={"mode": "read-only", "dir": "none"}) as web:
            assert (await web.failure(site.url())).kind == "missing"
    assert site.log == []
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize(
    ("validator", "condition", "value"),
    [
        ("ETag", "if-none-match", 'W/"1"'),
        ("Last-Modified", "if-modified-since", "Sun, 06 Nov 1994 08:49:37 GMT"),
    ],
)
async def test_a_stale_page_is_revalidated(tmp_path, validator, condition, value):
    replies = [Reply("old", headers={validator: value}), Reply(status=304, type="a/b"), "new"]
    with Site({"/": replies}) as site:
        seen = []
        for run, ttl in enumerate([0, 0, 0, 600_000]):
            async with opened(tmp_path, run=run, cache={"ttlMs": ttl}) as web:
                response = await web.get(site.url())
                seen.append((response.text, response.source))
    assert seen == [("old", "network"), ("old", "cache"), ("new", "network"), ("new", "cache")]
    assert [hit.headers.get(condition) for hit in site.hits] == [None, value, value]


async def test_the_cache_keeps_no_outage_and_no_other_accounts_page(tmp_path):
    with Site({"/": [Reply(status=500), "en", "de"]}) as site:
        async with opened(tmp_path, cache={}, maxRetries=0) as web:
            await web.failure(site.url())
        for language in ("en", "de"):
            async with opened(tmp_path, run=language, cache={}, headers={"Accept-Language": language}) as web:
                assert await web.text(site.url()) == language
