"""Where a Chromium that Ripper starts may connect, by which proxy, and whom it trusts."""

import asyncio
import json
import socket
import ssl
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import httpx
import pytest
import trustme

from ripper.browser import destinations
from ripper.browser.authorities import set_authorities
from ripper.browser.proxy_relay import Relay
from ripper.http.outages import WRONG_LOGIN
from ripper.settings.statefile import load_settings
from tests.support.chromium import chromium  # noqa: F401
from tests.support.fetching import opened
from tests.support.proxy import PASSWORD, Proxy
from tests.support.running import chain, over, run_graph
from tests.support.site import Reply, Site, page
from tests.support.sockets import listening

PLAIN = {"robots": False, "maxOutageMs": 0, "maxRetries": 0, "concurrency": 1, "timeoutMs": 20_000}

# Each way out of a page is tried on a port that the settings do not name. The heading comes after.
WAYS_OUT = """<link rel=preconnect href="%(hidden)s"><link rel=prefetch href="%(hidden)s/prefetch">
<script type=speculationrules>{"prefetch": [{"urls": ["%(hidden)s/speculation"]}]}</script>
<script>
const socket = (url) => new Promise((end) => (new WebSocket(url.replace("http", "ws")).onclose = end));
const message = (port) => new Promise((end) => (port.onmessage = end));
const peer = new RTCPeerConnection({ iceServers: [{ urls: "stun:127.0.0.1:%(udp)d" }] });
peer.createDataChannel("x");
peer.setLocalDescription();
navigator.serviceWorker.register("/worker.js?service");
Promise.all([
  socket("%(hidden)s/socket"),
  socket("%(named)s/socket"),
  socket("https://turned.test:%(port)d/socket"),
  message(new Worker("/worker.js?dedicated")),
  message(new SharedWorker("/worker.js?shared").port),
  message(new BroadcastChannel("service")),
  new WebTransport("https://127.0.0.1:%(udp)d/").ready.catch(() => {}),
  new Promise((end) => (peer.onicecandidate = (event) => event.candidate || end())),
]).then(() => document.body.innerHTML = "<h1>done</h1>");
</script>"""
WORKER = """
const kind = location.search.slice(1);
const tried = Promise.allSettled([
  fetch("%(hidden)s/" + kind, { mode: "no-cors" }),
  fetch("%(named)s/" + kind, { mode: "no-cors" }),
  new Promise((end) => (new WebSocket("%(hidden)s".replace("http", "ws")).onclose = end)),
]);
if (kind == "dedicated") tried.then(() => postMessage(1));
if (kind == "shared") onconnect = (event) => tried.then(() => event.ports[0].postMessage(1));
const tell = () => new BroadcastChannel(kind).postMessage(1);
if (kind == "service") oninstall = (event) => event.waitUntil(tried.then(tell));
"""


def rendered(tmp_path, urls, settings):
    """The heading of each page that was rendered, and the message of each that failed."""
    fields = {"url": {"from": "page.url"}, "heading": "h1"}
    body = chain(
        "t:page", ("browser:fetch", {"waitFor": "h1"}), ("html:extract", {"fields": fields}), "jsonl:append"
    )
    ran = run_graph(
        tmp_path, over("urls", {"dag": "t:page"}), body, settings={"urls": urls, **PLAIN, **settings}
    )
    return {each["url"]: each["heading"] for each in ran.records} | {
        each["item"]: each["message"] for each in ran.failures
    }


def tls_of(authority, name="127.0.0.1", **certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name, **certificate).configure_cert(context)
    return context


def test_no_way_out_of_a_public_page_leads_to_a_private_address(tmp_path, monkeypatch, chromium):  # noqa: F811
    """The page is public because a proxy stands for its name. That is SOCKS, with a password."""

    async def resolve(hostname):
        assert hostname == "turned.test"
        return ["127.0.0.1"]

    monkeypatch.setattr(destinations, "system_resolve", resolve)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with ExitStack() as stack:
        hidden = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        named, proxy = stack.enter_context(Site({"*": ""})), stack.enter_context(Proxy("socks5"))
        port = hidden.getsockname()[1]
        places = {"hidden": f"http://127.0.0.1:{port}", "port": port, "named": named.origin}
        places["udp"] = udp.getsockname()[1]
        script = Reply(WORKER % places, type="text/javascript")
        routes = {"/": page("", body=WAYS_OUT % places), "*": script}
        site = stack.enter_context(Site(routes, tls=tls_of(authority, "shop.test")))
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("socks5", "socks"))
        monkeypatch.setenv("NO_PROXY", f"[::1]:80,fd00::/8,127.0.0.1:{named.port},turned.test")
        url = f"https://shop.test:{site.port}/"
        assert rendered(tmp_path, [url], {"baseUrl": named.origin, **chromium.launching}) == {url: "done"}
        assert set(named.paths) == {"/socket", "/dedicated", "/shared", "/service"}
        assert set(proxy.hosts) == {"shop.test"}
        for listener, take in ((hidden, hidden.accept), (udp, lambda: udp.recv(9))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()


def test_ssl_cert_file_and_a_cookies_file_reach_the_browser(tmp_path, monkeypatch, chromium):  # noqa: F811
    ours, soon = trustme.CA(), int(time.time()) + 9999
    ours.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    expiries = {
        "ms": soon * 1000,
        "__Host-bad": 0,
        "us": soon * 10**6,
        "never": 2**63,
        "old_ms": 1_500_000_000_000,
    }
    lines = (f"127.0.0.1\tFALSE\t/\tFALSE\t{expiry}\t{name}\t1\n" for name, expiry in expiries.items())
    (tmp_path / "cookies.txt").write_text("".join(lines))
    contexts = {
        "ms never us": tls_of(ours),
        "IP address mismatch": tls_of(ours, "other.test"),
        "certificate has expired": tls_of(ours, not_after=datetime(2020, 1, 1, tzinfo=UTC)),
        "an authority of your own": tls_of(trustme.CA()),
    }
    routes = {"*": lambda hit: f"<h1>{' '.join(sorted(hit.cookies))}</h1>"}
    with ExitStack() as stack:
        sites = {told: stack.enter_context(Site(routes, tls=tls)) for told, tls in contexts.items()}
        settings = {"cookiesFile": str(tmp_path / "cookies.txt"), **chromium.launching}
        (closed := stack.enter_context(socket.socket())).bind(("127.0.0.1", 0))
        nobody = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        found = rendered(tmp_path, [nobody, *(site.url() for site in sites.values())], settings)
    assert "cannot be reached: connection refused." in found[nobody]
    for told, site in sites.items():
        assert told in found[site.url()]
    assert found[sites["ms never us"].url()] == "ms never us"
    assert [bool(site.log) for site in sites.values()] == [True, False, False, False]


def test_a_profile_keeps_its_preferences_and_loses_the_authorities(tmp_path):
    (file := tmp_path / "Default" / "Preferences").parent.mkdir()
    file.write_text('{"intl": {"accept_languages": "de"}}')
    set_authorities(tmp_path, ["QUJD"])
    set_authorities(tmp_path, ())
    assert json.loads(file.read_text()) == {
        "intl": {"accept_languages": "de"},
        "certificates": {"ca_certificates": []},
    }


async def by_socks(relay, host, port):
    """What Chromium would get for a request, through a relay that has no proxy."""
    relay_port = int(relay.for_playwright["server"].rpartition(":")[2])
    reader, writer = await asyncio.open_connection("127.0.0.1", relay_port)
    writer.write(b"\5\1\0\5\1\0\3%c%b%b" % (len(host), host.encode(), port.to_bytes(2)))
    writer.write(b"GET / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
    answer = await reader.read()
    writer.close()
    return answer


@pytest.mark.anyio
async def test_a_private_address_is_reached_until_a_public_site_is_read_or_if_a_tab_may(tmp_path):
    with Site({"*": Reply("inside", close=True)}) as site:
        async with opened(tmp_path) as web, Relay(load_settings({})).running() as relay:
            relay.destinations.scheduler = web.fetcher.scheduler
            assert b"inside" in await by_socks(relay, "localhost", site.port)
            web.fetcher.scheduler.addresses.record_read("https://shop.test/")
            for host in ("localhost", "127.0.0.1", "::ffff:127.0.0.1", "2130706433"):
                assert b"inside" not in await by_socks(relay, host, site.port)
            assert "a public site led to" in relay.why_failed(site.url())
            relay.destinations.allow(site.url())
            assert b"inside" in await by_socks(relay, "127.0.0.1", site.port)


@pytest.mark.anyio
@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("password", [PASSWORD, "another"])
async def test_one_proxy_gets_its_password_and_a_wrong_one_is_told(scheme, password):
    with Site({"*": page("through", close=True)}) as site, Proxy(scheme, password) as proxy:
        async with Relay(load_settings({"proxy": proxy.url})).running() as relay:
            given, url = relay.for_playwright, f"http://shop.test:{site.port}/"
            async with httpx.AsyncClient(proxy=given["server"]) as stranger:
                assert (await stranger.get(url)).status_code == 407
            login = httpx.Proxy(given["server"], auth=(given["username"], given["password"]))
            async with httpx.AsyncClient(proxy=login) as browser:
                if password == PASSWORD:
                    assert "through" in (await browser.get(url)).text
                else:
                    with pytest.raises(httpx.TransportError):
                        await browser.get(url)
                    assert relay.why_failed(url).startswith(
                        f"the proxy {proxy.endpoint} cannot be used: {WRONG_LOGIN}"
                    )


@pytest.mark.anyio
@pytest.mark.parametrize("scheme", ["socks4", "socks4a"])
async def test_socks4_carries_plain_requests_and_the_browsers_alike(tmp_path, monkeypatch, scheme):
    asked = []

    async def serve(reader, writer):
        start, _ = await reader.readexactly(8), await reader.readuntil(b"\0")
        is_named = start[4:7] == bytes(3)
        asked.append(
            (await reader.readuntil(b"\0"))[:-1].decode() if is_named else socket.inet_ntoa(start[4:])
        )
        writer.write(b"\0\x5a" + bytes(6))
        assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"GET /a HTTP")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")

    host = "shop.test" if scheme == "socks4a" else "127.0.0.1"
    async with listening(serve) as port:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{port}")
        async with opened(tmp_path, **PLAIN) as web, Relay(load_settings({})).running() as relay:
            async with httpx.AsyncClient(proxy=relay.for_playwright["server"]) as browser:
                assert (await browser.get(f"http://{host}:{port}/a")).text == "hi"
            assert await web.text(f"http://{host}:{port}/a") == "hi"
    assert asked == [host, host]
