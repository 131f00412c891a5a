"""TLS, HTTP/2 and proxies, each against a server of its own on loopback."""

import asyncio
import itertools
import socket
import ssl
from contextlib import suppress
from pathlib import Path

import h2.config
import h2.connection
import h2.errors
import h2.events
import pytest
import trustme

from ripper.fetch.proxies import Proxies, is_exempt
from ripper.http.request import Request
from tests.support.fetching import opened
from tests.support.site import Reply, Site
from tests.support.sockets import listening

pytestmark = pytest.mark.anyio


@pytest.fixture
def tls_for(tmp_path, monkeypatch):
    ours = trustme.CA()
    ours.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    def make(name, authority=ours, **certificate):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(name, **certificate).configure_cert(context)
        return context

    return make


@pytest.fixture(params=[False, True], ids=["asyncio", "uvloop"])
def anyio_backend(request):
    return "asyncio", {"use_uvloop": request.param}


async def relay(reader, writer, port):
    async def copy(source, sink):
        while data := await source.read(65536):
            sink.write(data)
        sink.close()

    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


@pytest.mark.parametrize("http2", [False, True])
async def test_certificates_are_verified(tmp_path, tls_for, http2):
    with (
        Site({"/": "safe"}, tls=tls_for("127.0.0.1")) as good,
        Site(tls=tls_for("other.test")) as misnamed,
        Site(tls=tls_for("127.0.0.1", trustme.CA())) as unknown,
    ):
        async with opened(tmp_path, http2=http2) as web:
            assert await web.text(good.url()) == "safe"
            for site, reason in ((misnamed, "IP address mismatch"), (unknown, "unable to get local issuer")):
                error = await web.failure(site.url())
                assert (error.kind, error.attempts, site.log) == ("network", 1, [])
                assert f"certificate is not trusted: {reason}" in str(error)


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="lists threads through /proc")
async def test_a_closed_fetcher_keeps_no_thread(tmp_path):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")
        await reader.read()

    def wreq_threads():
        found = set()
        for thread in Path("/proc/self/task").iterdir():
            with suppress(OSError):  # it may have just ended
                if (thread / "comm").read_text().startswith("wreq"):
                    found.add(thread)
        return found

    before = wreq_threads()
    async with listening(serve) as port, opened(tmp_path, robots=False) as web:
        await web.get(f"http://127.0.0.1:{port}/")
        started = wreq_threads() - before
    assert started
    async with asyncio.timeout(3):
        while started & wreq_threads():
            await asyncio.sleep(0.01)


async def test_a_server_with_only_rsa_key_exchange_is_fetched(tmp_path, tls_for):
    tls = tls_for("127.0.0.1", key_type=trustme.KeyType.RSA)
    tls.maximum_version = ssl.TLSVersion.TLSv1_2
    tls.set_ciphers("AES128-GCM-SHA256")
    with Site({"/": "old but sound"}, tls=tls) as site:
        async with opened(tmp_path) as web:
            assert await web.text(site.url()) == "old but sound"


async def test_a_folder_of_authorities_is_trusted(tmp_path, tls_for, monkeypatch):
    (tmp_path / "certs").mkdir()
    (tmp_path / "ca.pem").rename(tmp_path / "certs" / "0a1b2c3d.0")
    monkeypatch.delenv("SSL_CERT_FILE")
    with Site({"*": "safe"}, tls=tls_for("127.0.0.1")) as site:
        async with opened(tmp_path, robots=False) as web:
            assert "not trusted" in str(await web.failure(site.url("/before")))
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "certs"))
        async with opened(tmp_path, robots=False) as web:
            assert await web.text(site.url("/after")) == "safe"


async def test_a_name_is_resolved_and_one_that_is_unknown_is_told_as_such(tmp_path):
    async def resolve(hostname):
        if hostname != "intranet.test":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return ["127.0.0.1"]

    with Site({"/": lambda hit: hit.headers["host"]}) as site:
        async with opened(tmp_path, resolve=resolve) as web:
            assert await web.text(f"http://intranet.test:{site.port}/") == f"intranet.test:{site.port}"
            error = await web.failure("http://typo.test/")
    assert error.kind == "network"
    assert "typo.test cannot be reached: its name was not found (DNS)" in str(error)


async def test_an_untidy_server_is_read_over_tls_and_can_be_posted_to(tmp_path, tls_for):
    def untidy(hit):
        head = b"HTTP/1.1 200 OK\r\nno colon\r\nConnection: close\r\nContent-Length: 2\r\n\r\n"
        return Reply(raw=head + (hit.body or b"ok"))

    with Site({"*": untidy}, tls=tls_for("127.0.0.1")) as site:
        async with opened(tmp_path, maxRetries=0) as web:
            assert await web.text(site.url("/get")) == "ok"
            assert await web.text(site.url("/post"), method="POST", body=b"hi") == "hi"
    assert site.paths == ["/get", "/post"]


async def test_a_slow_reader_gets_the_end_of_a_body_although_the_server_has_hung_up(tmp_path, tls_for):
    taken, reading, hung_up = [], asyncio.Event(), asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\na")
        await reading.wait()
        for piece in (b"b" * 2000, b"c"):
            writer.write(piece)
            await asyncio.sleep(0.02)
        writer.transport.abort()
        await asyncio.sleep(0.02)
        hung_up.set()

    class Slow:
        async def write(self, chunk):
            taken.append(chunk)
            reading.set()
            await hung_up.wait()

    async with listening(serve, tls_for("127.0.0.1")) as port, opened(tmp_path, robots=False) as web:
        await web.fetcher.fetch(Request(f"https://127.0.0.1:{port}/", binary=True), Slow())
    assert b"".join(taken) == b"a" + b"b" * 2000 + b"c"


async def test_no_request_waits_behind_a_long_post_that_was_answered_unread(tmp_path, tls_for):
    done = asyncio.Event()

    async def serve(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n" + await reader.readexactly(3))
        await done.wait()
        writer.transport.abort()

    settings = {"robots": False, "maxRetries": 0, "timeoutMs": 3000}
    async with listening(serve, tls_for("127.0.0.1")) as port, opened(tmp_path, **settings) as web:
        assert await web.text(f"https://127.0.0.1:{port}/", method="PUT", body=bytes(24 << 20)) == "PUT"
        assert await web.text(f"https://127.0.0.1:{port}/") == "GET"
        done.set()


async def test_a_failure_of_tls_is_told_in_words(tmp_path):
    async def serve(reader, writer):
        await reader.read(9999)
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    async with listening(serve) as port, opened(tmp_path, robots=False, maxRetries=0) as web:
        assert f"{port} cannot be reached: TLS failed, as this port" in str(
            await web.failure(f"https://127.0.0.1:{port}/")
        )


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("password", ["hunter/2", "hunter[2"])
async def test_a_proxys_url_that_is_not_valid_is_told_without_its_password(
    tmp_path, monkeypatch, scheme, password
):
    monkeypatch.setenv(f"{scheme}_proxy", f"http://me:{password}@127.0.0.1:1")
    async with opened(tmp_path, robots=False) as web:
        told = str(await web.failure(f"{scheme}://shop.test/"))
    assert ("the proxy's URL is not valid" in told, "hunter" in told) == (True, False)


@pytest.mark.parametrize("scheme", ["socks6", "ftp"])
async def test_no_request_slips_past_a_proxy_of_an_unknown_kind(tmp_path, monkeypatch, scheme):
    with Site({"/": "direct"}) as site:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{site.port}")
        async with opened(tmp_path, robots=False) as web:
            assert "the proxy's URL is not valid" in str(await web.failure(site.url()))
    assert site.log == []


def http2_server(tls_for, answer, connections):
    async def serve(reader, writer):
        connections.append(peer := h2.connection.H2Connection(h2.config.H2Configuration(client_side=False)))
        peer.initiate_connection()
        while data := await reader.read(65536):
            for event in peer.receive_data(data):
                if isinstance(event, h2.events.RequestReceived) and answer(peer, event) == "hang up":
                    writer.write(peer.data_to_send())
                    return
            writer.write(peer.data_to_send())

    tls = tls_for("127.0.0.1")
    tls.set_alpn_protocols(["h2"])
    return listening(serve, tls)


async def test_a_request_with_its_own_host_header_is_not_sent_over_http2(tmp_path, tls_for):
    tls = tls_for("127.0.0.1")
    tls.set_alpn_protocols(["h2", "http/1.1"])
    with Site({"/": lambda hit: hit.headers["host"]}, tls=tls) as site:
        async with opened(tmp_path, http2=True, robots=False, maxRetries=0) as web:
            assert await web.text(site.url(), headers=(("host", "shop.test"),)) == "shop.test"


async def test_http2_carries_many_requests_on_one_connection(tmp_path, tls_for):
    def echo_path(peer, event):
        peer.send_headers(event.stream_id, [(":status", "200")])
        peer.send_data(event.stream_id, dict(event.headers)[b":path"], end_stream=True)

    paths, connections = ["/a%2Fb?c=%26+[]", *(f"/{n}" for n in range(9))], []
    async with http2_server(tls_for, echo_path, connections) as port, opened(tmp_path, http2=True) as web:
        responses = await web.all(f"https://127.0.0.1:{port}{path}" for path in paths)
    assert [response.text for response in responses] == paths
    assert len(connections) == 1


@pytest.mark.parametrize(
    ("length", "ending"),
    [
        *itertools.product([None, "99", "999999"], ["CANCEL", "INTERNAL_ERROR", "hang up"]),
        *itertools.product(["99", "999999"], ["NO_ERROR"]),
    ],
)
async def test_half_a_body_over_http2_is_never_a_page(tmp_path, tls_for, length, ending):
    def cut_short(peer, event):
        peer.send_headers(event.stream_id, [(":status", "200"), *[("content-length", length)] * bool(length)])
        peer.send_data(event.stream_id, b"half")
        if ending != "hang up":
            peer.reset_stream(event.stream_id, h2.errors.ErrorCodes[ending])
        return ending

    settings = {"http2": True, "robots": False, "maxRetries": 0}
    async with http2_server(tls_for, cut_short, []) as port, opened(tmp_path, **settings) as web:
        assert (await web.failure(f"https://127.0.0.1:{port}/")).kind == "network"


@pytest.mark.parametrize("by_variable", [False, True])
async def test_plain_requests_go_to_the_proxy_with_its_password(tmp_path, monkeypatch, by_variable):
    with Site({"http://shop.test/robots.txt": "", "http://shop.test/a": "proxied"}) as proxy:
        address = f"http://me:p%40ss@127.0.0.1:{proxy.port}"
        if by_variable:
            monkeypatch.setenv("HTTP_PROXY", address)
        async with opened(tmp_path, proxy=None if by_variable else address) as web:
            assert await web.text("http://shop.test/a") == "proxied"
    assert [hit.headers["proxy-authorization"] for hit in proxy.log] == ["Basic bWU6cEBzcw=="] * 2


@pytest.mark.parametrize("http2", [False, True])
@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_https_is_tunnelled_and_the_proxy_sees_no_credentials(tmp_path, tls_for, scheme, http2):
    heads = []

    async def serve(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await relay(reader, writer, site.port)

    settings = {"baseUrl": "https://shop.test", "headers": {"X-Key": "k"}, "http2": http2}
    with Site({"/": "tunnelled"}, tls=tls_for("shop.test")) as site:
        async with (
            listening(serve, tls_for("127.0.0.1") if scheme == "https" else None) as port,
            opened(tmp_path, proxy=f"{scheme}://me:pw@127.0.0.1:{port}", **settings) as web,
        ):
            assert await web.text("https://shop.test/") == "tunnelled"
    assert heads[0].startswith(b"CONNECT shop.test:443 ")
    assert b"Proxy-Authorization: Basic bWU6cHc=" in heads[0]
    assert b"X-Key" not in heads[0]
    assert "proxy-authorization" not in site.hits[0].headers


@pytest.mark.parametrize(
    ("answer", "told", "attempts"),
    [
        (
            b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n",
            "cannot be used: it does not accept the user and password (HTTP 407)",
            1,
        ),
        (b"HTTP/1.1 401 Who\r\n\r\n", "and the proxy's user, password and rules", 2),
        (b"HTTP/1.1 502 Down\r\n\r\n", "the proxy refused to open a tunnel", 2),
        (b"", "closed before any answer.\n  Check the proxy", 2),
    ],
)
async def test_a_tunnel_that_is_refused_is_told_as_the_proxys_doing(tmp_path, answer, told, attempts):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(answer)

    async with (
        listening(serve) as port,
        opened(tmp_path, proxy=f"http://127.0.0.1:{port}", robots=False, maxRetries=1) as web,
    ):
        error = await web.failure("https://shop.test/")
    assert (told in str(error), error.attempts) == (True, attempts)


async def test_a_certificate_is_verified_inside_a_tunnel(tmp_path, tls_for):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await relay(reader, writer, site.port)

    with Site({"/": "forged"}, tls=tls_for("127.0.0.1")) as site:
        async with listening(serve) as port, opened(tmp_path, proxy=f"http://127.0.0.1:{port}") as web:
            assert "certificate is not trusted" in str(await web.failure("https://shop.test/"))
    assert site.log == []


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks", "SOCKS"])
async def test_a_socks_proxy_is_given_the_name_to_resolve(tmp_path, monkeypatch, scheme):
    names = []

    async def serve(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        names.append((await reader.readexactly((await reader.readexactly(5))[4] + 2))[:-2])
        writer.write(b"\5\0\0\1" + bytes(6))
        await relay(reader, writer, site.port)

    with Site({"/": "through socks"}) as site:
        async with listening(serve) as port:
            monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{port}/")
            async with opened(tmp_path) as web:
                assert await web.text("http://shop.test/") == "through socks"
    assert set(names) == {b"shop.test"}


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("http://a.test/", "http://plain:1"),
        ("https://a.test/", "socks5://any:2"),
        ("http://www.corp.test/", None),
        ("http://notcorp.test/", "http://plain:1"),
        ("http://10.1.2.3:81/", None),
        ("http://b.test:81/", None),
        ("http://a.lan.test/", None),
        ("http://[::1]:81/", None),
        ("http://b.test/", "http://plain:1"),
    ],
)
def test_the_usual_variables_choose_the_proxy(monkeypatch, url, proxy):
    monkeypatch.setenv("http_proxy", "plain:1")
    monkeypatch.setenv("ALL_PROXY", "socks5://any:2")
    monkeypatch.setenv("NO_PROXY", ".corp.test, 10.0.0.0/8,b.test:81,*.lan.test ::1")
    assert Proxies(None).for_url(url) == proxy
    assert Proxies("http://mine:3").for_url(url) == "http://mine:3"


@pytest.mark.parametrize(
    ("no_proxy", "covered", "not_covered"),
    [
        ("::1", "[::1]:81", "[::2]"),
        ("[0:0::1]", "[::1]", "127.0.0.1"),
        ("[::1]:81", "[::1]:81", "[::1]:82"),
        ("FD00::/8", "[fd12::1]:81", "[fe80::1]"),
        ("[fd00::]/8", "[fd12::1]", "10.0.0.1"),
        ("fe80::1%eth0", "[fe80::1]", "[fe80::2]"),
        ("10.0.0.1:80", "10.0.0.1", "10.0.0.1:81"),
        ("0.1,[,:::,a:b,10.0.0.2", "10.0.0.2", "10.0.0.1"),
        ("Corp.Test:80", "www.corp.test.", "corp.test:81"),
    ],
)
def test_no_proxy_takes_each_spelling(no_proxy, covered, not_covered):
    assert is_exempt(f"http://{covered}/", no_proxy)
    assert not is_exempt(f"http://{not_covered}/", no_proxy)


async def test_each_fault_of_a_certificate_has_its_own_cure(tmp_path, tls_for, monkeypatch):
    root = trustme.CA()
    intermediate = root.create_child_ca()
    leaf = intermediate.issue_cert("127.0.0.1")
    (tmp_path / "leaf.pem").write_bytes(leaf.private_key_pem.bytes() + leaf.cert_chain_pems[0].bytes())
    alone = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    alone.load_cert_chain(tmp_path / "leaf.pem")
    (tmp_path / "ca.pem").write_bytes(root.cert_pem.bytes())
    with (
        Site({"*": "safe"}, tls=alone) as incomplete,
        Site(tls=tls_for("127.0.0.1", trustme.CA().create_child_ca())) as private,
        Site(tls=tls_for("other.test", root)) as misnamed,
    ):
        async with opened(tmp_path, robots=False) as web:
            told = [str(await web.failure(site.url())) for site in (incomplete, private, misnamed)]
        assert ["sent no intermediate" in each for each in told] == [True, False, False]
        assert ["SSL_CERT_FILE" in each for each in told] == [True, True, False]
        (tmp_path / "ca.pem").write_bytes(root.cert_pem.bytes() + intermediate.cert_pem.bytes())
        async with opened(tmp_path, robots=False) as web:
            assert await web.text(incomplete.url("/cured")) == "safe"
