"""One HTTP/1.1 connection, which carries one request at a time."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import Callable
from typing import cast

from ripper.fetch.wires.parsing import ReplyParser
from ripper.fetch.wires.protocol import WireError, reason_for
from ripper.http.replies import HeaderPairs

READ_AHEAD = 256 * 1024


class Unanswered(WireError):
    """The connection ended before the first byte of a reply."""


class Connection(asyncio.Protocol):
    """After `ask` it is that request's `Incoming`."""

    def __init__(self) -> None:
        self._tcp: asyncio.Transport
        self._transport: asyncio.Transport  # `_tcp`, or TLS over it
        self.status = 0
        self.headers: HeaderPairs = ()
        self.is_open = True
        self.on_free: Callable[[Connection], None] = Connection.abort  # when it can take another request
        self._reply: ReplyParser | None = None
        self._arrival: asyncio.Future[None] | None = None
        self._unread = 0

    async def secure(self, tls: ssl.SSLContext, hostname: str) -> None:
        """Speak TLS from here on. Raises OSError."""
        if self.is_open and not self._tcp.is_closing():
            loop = asyncio.get_running_loop()
            if secured := await loop.start_tls(self._transport, self, tls, server_hostname=hostname):
                self._transport = secured
                return
        raise ConnectionError

    async def ask(self, request: bytes, *, head_only: bool) -> None:
        """Send a request, and wait for the head of its reply."""
        self._reply = reply = ReplyParser(head_only=head_only)
        try:
            if self.is_open and not self._transport.is_closing():
                self._transport.write(request)
            else:
                reply.end()
            while not reply.status:
                if reply.fault:
                    raise Unanswered(str(reply.fault)) if reply.is_untouched else reply.fault
                await self._more()
        except BaseException:
            self.abort()
            raise
        self.status, self.headers = reply.status, reply.headers

    async def read(self) -> bytes:
        reply = self._reply
        assert reply is not None
        while not reply.pieces:
            if reply.is_whole:
                return b""
            if reply.fault:
                raise reply.fault
            await self._more()
        pieces, reply.pieces = reply.pieces, []
        return b"".join(pieces)

    async def close(self) -> None:
        reply, self._reply = self._reply, None
        # A server may answer before it has read all of a long request.
        if reply and reply.keeps_alive and not self._tcp.get_write_buffer_size():
            self._read_on()
            self.on_free(self)
        else:
            self.abort()

    def abort(self) -> None:
        if self.is_open:
            self.is_open = False
            self._transport.abort()

    def _more(self) -> asyncio.Future[None]:
        self._read_on()
        self._arrival = asyncio.get_running_loop().create_future()
        return self._arrival

    def _read_on(self) -> None:
        if self._unread > READ_AHEAD and not self._tcp.is_closing():
            self._tcp.resume_reading()
        self._unread = 0

    def _wake(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._tcp = self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._reply is None:
            self.abort()  # bytes that no one asked for
            return
        self._reply.feed(data)
        self._unread += len(data)
        if self._unread > READ_AHEAD:
            # Not TLS: paused, uvloop's reads on, and drops what it holds when the server hangs up.
            self._tcp.pause_reading()
        self._wake()

    def eof_received(self) -> None:
        if self._tcp.get_write_buffer_size():
            self.abort()  # or it stays open until the server has read all of the request
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        if self._reply is not None:
            self._reply.end(broken_by=None if exc is None else reason_for(exc))
        self._wake()
