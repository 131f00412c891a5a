"""HTTP/1.1, direct or through an HTTP proxy, over connections that are kept for the next request."""

from __future__ import annotations

import asyncio
import re
import ssl
from collections.abc import Callable
from functools import partial

from ripper.fetch.addresses import Resolve
from ripper.fetch.desk import Turn
from ripper.fetch.redirects import Hop
from ripper.fetch.retries import IDEMPOTENT
from ripper.fetch.wires.connection import Connection, Unanswered
from ripper.fetch.wires.dialer import Dialer, proxy_login
from ripper.fetch.wires.protocol import WireError
from ripper.http.urls import host_of, origin_of, target_of, without_empty_query

IDLE_SECONDS = 15.0  # an unused connection is closed after one to two times this

_FRAMING = ("content-length", "transfer-encoding")
_METHOD = re.compile(r"[A-Za-z-]+")

# The origin, and `public_only`, so that no connection is shared between two rules.
_Route = tuple[str, bool]


class Http1Wire:
    def __init__(self, resolve: Resolve, tls: Callable[[], ssl.SSLContext]) -> None:
        self._dialer = Dialer(resolve, tls)
        self._idle: dict[_Route, dict[Connection, bool]] = {}  # with whether a sweep has seen it idle
        self._sweeper: asyncio.TimerHandle | None = None
        self._closed = False

    async def send(self, hop: Hop, turn: Turn, proxy: str | None) -> Connection:
        origin, head_only = origin_of(hop.url), hop.method == "HEAD"
        route = origin, turn.public_only
        request = request_bytes(hop, turn.headers, None if origin.startswith("https") else proxy)
        if connection := self._take(route):
            try:
                await connection.ask(request, head_only=head_only)
                return connection
            except Unanswered:
                # RFC 9112 9.3.1: a server may close an idle connection just as it is used again.
                if hop.method not in IDEMPOTENT:
                    raise
        connection = await self._dialer.dial(origin, proxy, public_only=turn.public_only)
        connection.on_free = partial(self._keep, route)
        await connection.ask(request, head_only=head_only)
        return connection

    def _take(self, route: _Route) -> Connection | None:
        idle = self._idle.get(route)
        while idle:
            connection, _ = idle.popitem()
            if connection.is_open:
                return connection
        return None

    def _keep(self, route: _Route, connection: Connection) -> None:
        if self._closed:
            connection.abort()
            return
        self._idle.setdefault(route, {})[connection] = False
        self._sweeper = self._sweeper or asyncio.get_running_loop().call_later(IDLE_SECONDS, self._sweep)

    def _sweep(self) -> None:
        before, self._idle, self._sweeper = self._idle, {}, None
        for route, idle in before.items():
            for connection, was_idle in idle.items():
                if was_idle:
                    connection.abort()
                else:
                    self._keep(route, connection)
                    self._idle[route][connection] = True

    async def close(self) -> None:
        self._closed = True
        self._dialer.close()
        if self._sweeper:
            self._sweeper.cancel()
        for idle in self._idle.values():
            for connection in idle:
                connection.abort()
        self._idle.clear()
        await asyncio.sleep(0)  # in which the transports let go of their sockets


def request_bytes(hop: Hop, headers: dict[str, str], proxy: str | None) -> bytes:
    """`proxy` is given if it is the one to read the request."""
    target, host = target_of(without_empty_query(hop.url)), host_of(hop.url)
    lines = []
    for name, value in headers.items():
        if (folded := name.lower()) == "host":
            host = value
        elif folded not in _FRAMING:
            lines.append(f"{name}: {value}\r\n")
    if hop.body is not None or hop.method in ("POST", "PUT", "PATCH"):
        lines.append(f"Content-Length: {len(hop.body or b'')}\r\n")
    if proxy:
        target = origin_of(hop.url) + target
        lines += filter(None, [proxy_login(proxy)])
    head = f"{hop.method} {target} HTTP/1.1\r\nHost: {host}\r\n{''.join(lines)}\r\n"
    if not head.count("\r") == head.count("\n") == len(lines) + 3 or not _METHOD.fullmatch(hop.method):
        cause = "cannot be sent: its method is no word, or a header holds a line break"
        raise WireError(cause, kind="invalid", sent=False, lasting=True)
    return head.encode(errors="replace") + (hop.body or b"")
