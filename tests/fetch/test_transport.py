"""Connections and the bytes of a request, against servers that see each byte."""

import asyncio
import socket
import struct

import pytest

from ripper.fetch import transport
from ripper.http.cookies import Cookie
from ripper.http.request import Request
from ripper.http.response import FetchError
from tests.support.fetching import opened
from tests.support.sockets import listening

pytestmark = pytest.mark.anyio

HI = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
ONCE = {"robots": False, "maxRetries": 0, "maxOutageMs": 0}  # no retry, and no probe for an outage


@pytest.fixture(params=[False, True], ids=["asyncio", "uvloop"])
def anyio_backend(request):
    return "asyncio", {"use_uvloop": request.param}


class Server:
    """Gives `replies` in turn on each connection. None hangs up."""

    def __init__(self, *replies):
        self.replies, self.paths, self.writers = replies, [], []
        self.hung_up = asyncio.Event()

    async def __call__(self, reader, writer):
        self.paths.append(paths := [])
        self.writers.append(writer)
        try:
            for reply in self.replies:
                paths.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
                if reply is None:
                    return
                writer.write(reply)
            await reader.read()
        finally:
            self.hung_up.set()


async def test_a_connection_carries_one_request_after_another(tmp_path):
    async with listening(server := Server(HI, HI, HI)) as port, opened(tmp_path, **ONCE) as web:
        assert [await web.text(f"http://127.0.0.1:{port}/{n}") for n in "abc"] == ["hi"] * 3
    assert server.paths == [["/a", "/b", "/c"]]


async def test_a_get_that_meets_a_closing_connection_is_sent_again_and_a_post_is_not(tmp_path):
    async with listening(server := Server(HI, None)) as port, opened(tmp_path, **ONCE) as web:
        assert [await web.text(f"http://127.0.0.1:{port}/{n}") for n in "ab"] == ["hi"] * 2
        assert (await web.failure(f"http://127.0.0.1:{port}/c", method="POST")).kind == "network"
    assert server.paths == [["/a", "/b"], ["/b", "/c"]]


async def test_bytes_sent_between_requests_never_become_the_next_reply(tmp_path):
    async with listening(server := Server(HI, HI)) as port, opened(tmp_path, **ONCE) as web:
        await web.get(f"http://127.0.0.1:{port}/a")
        server.writers[0].write(HI.replace(b"hi", b"no"))
        await server.hung_up.wait()
        assert await web.text(f"http://127.0.0.1:{port}/b") == "hi"


@pytest.mark.parametrize("first", [HI[:-1], b""], ids=["in the body", "before the head"])
async def test_a_connection_whose_reply_timed_out_is_dropped(tmp_path, first):
    async with listening(server := Server(first, HI)) as port, opened(tmp_path, timeoutMs=200, **ONCE) as web:
        assert (await web.failure(f"http://127.0.0.1:{port}/a")).kind == "timeout"
        await server.hung_up.wait()
    assert server.paths == [["/a"]]


async def test_an_unused_connection_is_closed_while_the_run_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(transport, "IDLE_SECONDS", 0.02)
    async with listening(server := Server(HI)) as port, opened(tmp_path, **ONCE) as web:
        await web.get(f"http://127.0.0.1:{port}/a")
        await server.hung_up.wait()
        assert await web.text(f"http://127.0.0.1:{port}/b") == "hi"


@pytest.mark.parametrize("limit", ["MOST_ROUTES", "MOST_IDLE_AT_A_PROXY"])
async def test_only_so_many_hosts_keep_an_idle_connection(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(transport, limit, 1)
    monkeypatch.setattr(transport, "IDLE_SECONDS", 3600)
    async with listening(first := Server(HI)) as port, listening(Server(HI)) as other:
        proxy = {"proxy": f"http://127.0.0.1:{port}"} if "PROXY" in limit else {}
        async with opened(tmp_path, **ONCE, **proxy) as web:
            assert [await web.text(f"http://127.0.0.1:{each}/") for each in (port, other)] == ["hi"] * 2
            await first.hung_up.wait()


async def test_a_slow_reader_is_not_sent_a_whole_download_at_once(tmp_path):
    size, taken = 48 << 20, []

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
        for _ in range(48):
            writer.write(bytes(1 << 20))
            await writer.drain()

    class Slow:
        async def write(self, chunk):
            taken.append(len(chunk))
            await asyncio.sleep(0.2 if len(taken) == 1 else 0)

        async def keep(self, url):
            pass

    async with listening(serve) as port, opened(tmp_path, maxBytes=size, **ONCE) as web:
        await web.fetcher.fetch(Request(f"http://127.0.0.1:{port}/", binary=True), Slow())
    assert sum(taken) == size
    assert max(taken) <= 1 << 20


async def test_a_name_is_looked_up_once_and_its_next_address_is_tried(tmp_path):
    asked = []

    async def resolve(hostname):
        asked.append(hostname)
        return ["127.0.0.2", "127.0.0.1"]

    async with listening(Server(*[HI] * 5)) as port, opened(tmp_path, resolve=resolve, **ONCE) as web:
        replies = await web.all((f"http://shop.test:{port}/{n}" for n in range(5)), trusted=True)
    assert [reply.text for reply in replies] == ["hi"] * 5
    assert len(asked) == 2  # by the private-address rule, and to connect


async def test_a_failed_look_up_is_not_remembered(tmp_path):
    known = []

    async def resolve(hostname):
        if not known:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        return known

    async with listening(Server(HI)) as port, opened(tmp_path, resolve=resolve, **ONCE) as web:
        assert "its name could not be looked up (DNS)" in str(
            await web.failure(f"http://shop.test:{port}/a", trusted=True)
        )
        known.append("127.0.0.1")
        assert await web.text(f"http://shop.test:{port}/b", trusted=True) == "hi"


async def head_of_request(tmp_path, path="/", user="", **request):
    heads = []

    async def serve(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n"))
        writer.write(HI)
        await reader.read()

    async with listening(serve) as port, opened(tmp_path, **ONCE) as web:
        await web.get(f"http://{user}127.0.0.1:{port}{path}", **request)
    return heads[0]


async def test_a_request_is_framed_by_its_own_body_and_has_one_host(tmp_path):
    headers = (
        ("HOST", "b.test"),
        ("content-length", "99"),
        ("Transfer-Encoding", "chunked"),
        ("X-Name", "é"),
    )
    head = await head_of_request(tmp_path, "/p?q", "me:pw@", method="POST", headers=headers, body=b"hi")
    framing = [line.lower() for line in head if line.lower().startswith(("host", "content-", "transfer-"))]
    assert (head[0], framing) == ("POST /p?q HTTP/1.1", ["host: b.test", "content-length: 2"])
    assert {"X-Name: é", "Authorization: Basic bWU6cHc="} <= set(head)


async def test_a_post_with_no_body_says_so(tmp_path):
    assert "Content-Length: 0" in await head_of_request(tmp_path, method="POST")


@pytest.mark.parametrize("path", ["/a%2Fb%7e?c=%26+[]", "/a|b[1]/%zz", "//a//b/?x={1}&y=^`|"])
async def test_a_path_is_sent_as_a_browser_sends_it(tmp_path, path):
    assert (await head_of_request(tmp_path, path))[0] == f"GET {path} HTTP/1.1"


@pytest.mark.parametrize(
    ("method", "cookie"), [("GET", "a\r\nX: 1"), ("GET", "a\nb"), ("GET /x", "a"), ("PROPFIND", "a")]
)
async def test_what_cannot_be_sent_fails_at_once(tmp_path, method, cookie):
    async with listening(server := Server(HI)) as port, opened(tmp_path, robots=False) as web:
        await web.scheduler.set_cookies([Cookie("name", cookie, "127.0.0.1")])
        error = await web.failure(f"http://127.0.0.1:{port}/", method=method)
    assert (error.kind, error.attempts, "cannot be sent" in str(error)) == ("invalid", 1, True)
    assert not any(server.paths)


async def test_a_new_connection_that_is_hung_up_on_is_not_tried_twice(tmp_path):
    async with listening(server := Server(None)) as port, opened(tmp_path, **ONCE) as web:
        assert "closed before any answer" in str(await web.failure(f"http://127.0.0.1:{port}/a"))
    assert server.paths == [["/a"]]


async def test_a_refused_connection_is_told_in_words(tmp_path):
    async with listening(Server()) as port:
        pass
    async with opened(tmp_path, **ONCE) as web:
        error = await web.failure(f"http://127.0.0.1:{port}/Parse(")
    assert str(error).startswith(f"127.0.0.1:{port} cannot be reached: connection refused.\n")


def reset(writer):
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


async def test_a_form_that_meets_a_reset_is_not_sent_again(tmp_path):
    heads = []

    async def serve(reader, writer):
        heads.append(await reader.readuntil(b"order"))
        reset(writer)

    async with listening(serve) as port, opened(tmp_path, robots=False) as web:
        error = await web.failure(f"http://127.0.0.1:{port}/", method="POST", body=b"order", repeatable=False)
    assert (error.attempts, len(heads)) == (1, 1)


async def test_a_body_with_no_length_is_not_whole_at_a_reset(tmp_path):
    begun = asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\nhalf")
        await begun.wait()
        reset(writer)

    class Sink:
        async def write(self, chunk):
            begun.set()

    async with listening(serve) as port, opened(tmp_path, **ONCE) as web:
        with pytest.raises(FetchError, match="before the end of the body: Connection reset"):
            await web.fetcher.fetch(Request(f"http://127.0.0.1:{port}/", binary=True), Sink())


async def test_connections_are_closed_when_the_run_ends(tmp_path):
    async with listening(server := Server(HI)) as port:
        async with opened(tmp_path, **ONCE) as web:
            await web.get(f"http://127.0.0.1:{port}/a")
        await asyncio.wait_for(server.hung_up.wait(), transport.IDLE_SECONDS / 2)
