"""`proxy` as a list, against proxies on loopback."""

import ssl
from contextlib import ExitStack

import pytest
import trustme

from ripper.errors import InputError
from ripper.fetch import proxy_pool
from ripper.fetch.proxy_pool import ranked
from ripper.settings.statefile import load_settings
from tests.support.chromium import chromium
from tests.support.fetching import opened
from tests.support.proxy import PASSWORD, Proxy
from tests.support.running import chain, over, run_graph
from tests.support.site import Site, page

__all__ = ["chromium"]
pytestmark = pytest.mark.anyio
PLAIN = {"robots": False, "maxOutageMs": 0}


@pytest.fixture
def proxies():
    """Makes proxies, in the order in which shop.test takes them."""
    with ExitStack() as stack:

        def make(*schemes, **options):
            made = {each.url: each for each in (stack.enter_context(Proxy(s, **options)) for s in schemes)}
            return [made[url] for url in ranked(list(made), "shop.test")]

        yield make


@pytest.fixture(params=["http", "https"])
def shop(request, tmp_path, monkeypatch):
    tls = None
    if request.param == "https":
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        authority.issue_cert("shop.test").configure_cert(tls)
    with Site({"*": page("ok", close=True)}, tls=tls) as site:
        site.origin = f"{request.param}://shop.test:{site.port}"
        yield site


def urls(proxies):
    return sorted(each.url for each in proxies)


def test_a_change_to_the_list_moves_only_the_hosts_of_that_proxy():
    three = [f"http://me:pw@p{n}.test:1" for n in range(3)]
    two = [each.replace("pw", "new") for each in three[1::-1]]
    moves = {(ranked(three, f"h{n}")[0][-9:], ranked(two, f"h{n}")[0][-9:]) for n in range(99)}
    assert {(old[1], new[1]) for old, new in moves} == {("0", "0"), ("1", "1"), ("2", "0"), ("2", "1")}


@pytest.mark.parametrize("fault", ["stopped", "hang up", "silent", "password"])
@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_is_down_is_passed_over(tmp_path, proxies, shop, scheme, fault, caplog):
    own, second, third = three = proxies(scheme, scheme, scheme)
    own.mood, own._password = (None, "other") if fault == "password" else (fault, PASSWORD)
    if fault == "stopped":
        own.stop()
    timeout = 400 if fault == "silent" else 30_000
    async with opened(tmp_path, proxy=urls(three), timeoutMs=timeout, **PLAIN) as web:
        assert (await web.get(shop.url("/a"))).status == (await web.get(shop.url("/b"))).status == 200
    assert (own.hosts, third.hosts, set(second.hosts)) == ([], [], {"shop.test"})
    assert caplog.text.count(f"The proxy {own.endpoint} is passed over") == 1
    assert PASSWORD not in caplog.text


async def test_a_host_returns_to_its_proxy_once_that_is_back(tmp_path, proxies, shop, monkeypatch):
    own, other = two = proxies("socks5", "socks5")
    monkeypatch.setattr(proxy_pool, "PASSED_OVER_SECONDS", 0)
    own.mood = "hang up"
    async with opened(tmp_path, proxy=urls(two), **PLAIN) as web:
        await web.get(shop.url("/a"))
        own.mood = None
        await web.get(shop.url("/b"))
    assert (len(other.hosts), len(own.hosts)) == (1, 1)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_site_that_is_down_keeps_its_proxy(tmp_path, proxies, shop, scheme, caplog):
    own, other = two = proxies(scheme, scheme)
    shop.stop()
    async with opened(tmp_path, proxy=urls(two), maxRetries=1, **PLAIN) as web:
        await web.failure(shop.url())
    assert (len(own.hosts), other.hosts, "passed over" in caplog.text) == (2, [], False)


async def test_a_post_moves_to_another_proxy_only_if_it_cannot_have_been_sent(tmp_path, proxies):
    stopped, dying, last = three = proxies("http", "http", "http")
    stopped.stop()
    dying.mood = "dying"
    with Site({"*": "ok"}) as site:
        async with opened(tmp_path, proxy=urls(three), **PLAIN) as web:
            error = await web.failure(f"http://shop.test:{site.port}/buy", method="POST", repeatable=False)
    assert (site.paths, last.hosts) == (["/buy"], [])
    assert f"the proxy {dying.endpoint} cannot be reached" in str(error)


async def test_with_every_proxy_down_nothing_is_sent_directly(tmp_path, proxies):
    two = proxies("http", "socks5")
    for each in two:
        each.stop()
    with Site({"*": "direct"}) as site:
        async with opened(tmp_path, proxy=urls(two), **PLAIN) as web:
            told = str(await web.failure(site.url()))
    assert "every proxy is down" in told
    assert all(f"{each.endpoint}: connection refused" in told for each in two)
    assert (site.log, PASSWORD in told) == ([], False)


async def test_a_hosts_limit_holds_across_its_proxies(tmp_path, proxies):
    own, other = two = proxies("http", "http")

    def answer(hit):
        own.mood = "hang up"
        return page("ok", delay=0.01)

    with Site({"*": answer}) as site:
        async with opened(tmp_path, proxy=urls(two), concurrency=2, **PLAIN) as web:
            responses = await web.all(f"http://shop.test:{site.port}/{n}" for n in range(8))
    assert [each.status for each in responses] == [200] * 8
    assert (bool(own.hosts), bool(other.hosts), site.most_at_once <= 2) == (True, True, True)


@pytest.mark.parametrize("given", [[], ["http://a.test:1", "me:hunter22@b.test"], ["http://a.test:1", 5]])
def test_a_list_that_is_empty_or_holds_no_address_is_refused(given):
    with pytest.raises(InputError, match="proxy") as raised:
        load_settings({"proxy": given})
    assert "hunter22" not in str(raised.value)


def test_the_browser_takes_the_same_proxies(tmp_path, proxies, chromium):
    stopped, *alive = three = proxies("http", "http", "socks5")
    stopped.stop()
    hosts = ["shop.test"]  # and one whose own proxy is each of the others
    for each in alive:
        hosts.append(
            next(f"h{n}.test" for n in range(999) if ranked(urls(three), f"h{n}.test")[0] == each.url)
        )
    body = chain("t:page", "browser:fetch", ("html:extract", {"fields": {"title": "title"}}), "jsonl:append")
    with Site({"*": lambda hit: page(hit.headers["host"].partition(":")[0])}) as site:
        settings = {"urls": [f"http://{host}:{site.port}/" for host in hosts], "proxy": urls(three), **PLAIN}
        ran = run_graph(
            tmp_path, over("urls", {"dag": "t:page"}), body, settings=settings | chromium.launching
        )
    assert sorted(record["title"] for record in ran.records) == sorted(hosts)
    assert [set(each.hosts) & set(hosts) for each in alive] == [set(hosts[:2]), {hosts[2]}]
    stored = b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert PASSWORD.encode() not in stored
