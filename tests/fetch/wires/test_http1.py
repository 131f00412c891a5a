"""Keeping connections, against servers that see each byte."""

import asyncio
import socket

import pytest

from ripper.fetch.redirects import Hop
from ripper.fetch.wires import http1
from ripper.fetch.wires.protocol import WireError
from ripper.http.messages import Request
from tests.support.fetching import opened
from tests.support.sockets import listening

pytestmark = pytest.mark.anyio

HI = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
ONCE = {"robots": False, "maxRetries": 0}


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
    monkeypatch.setattr(http1, "IDLE_SECONDS", 0.02)
    async with listening(server := Server(HI)) as port, opened(tmp_path, **ONCE) as web:
        await web.get(f"http://127.0.0.1:{port}/a")
        await server.hung_up.wait()
        assert await web.text(f"http://127.0.0.1:{port}/b") == "hi"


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

    async with listening(serve) as port, opened(tmp_path, maxBytes=size, **ONCE) as web:
        await web.fetcher.fetch(Request(f"http://127.0.0.1:{port}/", binary=True), Slow())
    assert sum(taken) == size
    assert max(taken) <= 1 << 20


async def test_a_server_that_answers_a_long_post_unread_and_stops_is_hung_up_on(tmp_path, monkeypatch):
    transports, done = [], asyncio.Event()
    made = http1.Connection.connection_made
    monkeypatch.setattr(
        http1.Connection, "connection_made", lambda self, tcp: (made(self, tcp), transports.append(tcp))
    )

    async def serve(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n" + await reader.readexactly(4))
        writer.write_eof()
        await done.wait()

    async with listening(serve) as port, opened(tmp_path, **ONCE) as web:
        assert await web.text(f"http://127.0.0.1:{port}/", method="POST", body=bytes(24 << 20)) == "POST"
        await asyncio.sleep(0)
        assert transports[0].get_write_buffer_size() == 0
        done.set()


async def test_a_name_is_looked_up_once_and_its_next_address_is_tried(tmp_path):
    asked = []

    async def resolve(hostname):
        asked.append(hostname)
        return ["127.0.0.2", "127.0.0.1"]

    async with listening(Server(*[HI] * 5)) as port, opened(tmp_path, resolve=resolve, **ONCE) as web:
        replies = await web.all((f"http://shop.test:{port}/{n}" for n in range(5)), vouched=True)
    assert [reply.text for reply in replies] == ["hi"] * 5
    assert len(asked) == 2  # by the private-address rule, and to connect


async def test_a_failed_look_up_is_not_remembered(tmp_path):
    known = []

    async def resolve(hostname):
        if not known:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        return known

    async with listening(Server(HI)) as port, opened(tmp_path, resolve=resolve, **ONCE) as web:
        assert "Temporary failure" in str(await web.failure(f"http://shop.test:{port}/a", vouched=True))
        known.append("127.0.0.1")
        assert await web.text(f"http://shop.test:{port}/b", vouched=True) == "hi"


def test_a_request_is_framed_by_its_own_body_and_has_one_host():
    headers = {"HOST": "b.test", "content-length": "99", "Transfer-Encoding": "chunked", "X": "é"}
    assert http1.request_bytes(Hop("http://me:pw@a.test/p?q", "POST", (), b"hi"), headers, None) == (
        "POST /p?q HTTP/1.1\r\nHost: b.test\r\nX: é\r\nContent-Length: 2\r\n\r\nhi".encode()
    )


@pytest.mark.parametrize(
    ("method", "headers"),
    [("GET", {"Cookie": "a\r\nX: 1"}), ("GET", {"Cookie": "a\nb"}), ("GET", {"Host": "a\r"}), ("GET /x", {})],
)
def test_nothing_can_add_a_line_to_a_request(method, headers):
    with pytest.raises(WireError, match="cannot be sent"):
        http1.request_bytes(Hop("http://a.test/", method, (), None), headers, None)
