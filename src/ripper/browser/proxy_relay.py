"""The relay on loopback through which a Chromium that Ripper starts makes every connection.

It applies the private-address rule (`destinations`) and chooses proxies just as plain requests do. Chromium
by itself takes one proxy, knows no SOCKS password, and reads NO_PROXY in a way of its own.

With no proxy to pass on to, the relay speaks SOCKS5, which leaves HTTP untouched. Otherwise it is an HTTP
proxy, with a password if the proxies have one, so that other users of the machine cannot use them through it.
"""

from __future__ import annotations

import asyncio
import secrets
from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes, urlsplit

from ripper.browser.destinations import Destinations, connect_to_any, endpoint_of
from ripper.fetch.addresses import evident_addresses
from ripper.fetch.certificates import Authorities
from ripper.fetch.proxies import INVALID_PROXY, Proxies, proxy_endpoint
from ripper.fetch.proxy_connections import (
    ProxyDown,
    Streams,
    connect,
    is_socks,
    open_socks_tunnel,
)
from ripper.fetch.proxy_pool import ProxyPool
from ripper.http.outages import NO_TUNNEL, WRONG_LOGIN, Cause, cause_of, proxy_unreachable, unreachable
from ripper.http.urls import absolute
from ripper.settings.model import Settings

if TYPE_CHECKING:
    from playwright.async_api import ProxySettings

_END = b"\r\n\r\n"
_HOP_HEADERS = (b"proxy-authorization:", b"proxy-connection:", b"connection:", b"keep-alive:")
_CLOSE = b"Connection: close"  # or Chromium would send another host's request on the same connection
_ASK_FOR_LOGIN = b'HTTP/1.1 407 Who\r\nProxy-Authenticate: Basic realm="ripper"\r\nContent-Length: 0\r\n'
_BROKEN = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)
# RFC 1928.
_SOCKS_NO_LOGIN, _SOCKS_CONNECTED = b"\5\0", b"\5\0\0\1" + bytes(6)
_SOCKS_ADDRESS_BYTES = {1: 4, 4: 16}  # by type. A name begins with its length

_Fault = str | tuple[Cause, str | None]  # a whole message, or why a site was not reached and by which proxy


class Relay:
    """Serves one browser context. If a connection fails, the browser's is closed with no answer."""

    def __init__(self, settings: Settings) -> None:
        self.destinations = Destinations()
        self._seconds = settings.timeout_ms / 1000
        self._proxies = Proxies(settings.proxy)
        is_list = isinstance(settings.proxy, tuple)
        self._pool = ProxyPool(settings.proxy or (), settings.timeout_ms) if is_list else None
        self._password = secrets.token_hex(16) if is_list or self._proxies.have_login else None
        self._port = 0
        # By host and port: why the latest connection failed, and where the latest direct one went.
        self._faults: dict[tuple[str, int], _Fault] = {}
        self._addresses: dict[tuple[str, int], Sequence[str]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Relay]:
        tasks: set[asyncio.Task[None]] = set()

        async def serve(browser: Streams) -> None:
            with closing(browser[1]), suppress(*_BROKEN):
                await (self._serve_http if self._proxies else self._serve_socks)(browser)

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            tasks.add(task := asyncio.create_task(serve((reader, writer))))
            task.add_done_callback(tasks.discard)

        with closing(await asyncio.start_server(accept, "127.0.0.1", 0)) as server:
            self._port = server.sockets[0].getsockname()[1]
            try:
                yield self
            finally:
                for task in tasks:
                    task.cancel()
                if self._pool:
                    self._pool.close()

    @property
    def for_playwright(self) -> ProxySettings:
        # Without this "bypass", Chromium would connect to loopback and link-local addresses by itself.
        server = f"{'http' if self._proxies else 'socks5'}://127.0.0.1:{self._port}"
        proxy: ProxySettings = {"server": server, "bypass": "<-loopback>"}
        if self._proxies and self._password:
            proxy["username"], proxy["password"] = "ripper", self._password
        return proxy

    def why_failed(self, url: str) -> str | None:
        """Why Chromium's request got no response, if that is known. Chromium says only that it failed."""
        if all_down := self._pool and self._pool.all_down():
            return all_down
        fault = self._faults.get(endpoint_of(url))
        return unreachable(url, *fault) if isinstance(fault, tuple) else fault

    async def why_untrusted(self, url: str) -> str | None:
        """What is wrong with the certificate of a server that was reached with no proxy, if anything."""
        addresses = self._addresses.get(endpoint_of(url)) if url.startswith("https:") else None
        cause = await Authorities().why_untrusted(*endpoint_of(url), addresses) if addresses else None
        return unreachable(url, cause) if cause else None

    async def _serve_socks(self, browser: Streams) -> None:
        reader, writer = browser
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(_SOCKS_NO_LOGIN)
        size = _SOCKS_ADDRESS_BYTES.get((await reader.readexactly(4))[3])
        host = await reader.readexactly(size or (await reader.readexactly(1))[0])
        port = int.from_bytes(await reader.readexactly(2))
        upstream = await self._connect(_url_of(str(ip_address(host)) if size else host.decode(), port))
        with closing(upstream[1]):
            await _pass_on(_SOCKS_CONNECTED, browser, upstream)

    async def _serve_http(self, browser: Streams) -> None:
        """Pass one request or tunnel on."""
        head = await _read_head(browser[0])
        if self._password:
            login = _authorization(f"http://ripper:{self._password}@relay")[0]
            if not any(secrets.compare_digest(line, login) for line in head):
                browser[1].write(_ASK_FOR_LOGIN + _CLOSE + _END)
                return
        method, target, _ = head[0].decode("latin-1").split(" ")
        site = urlsplit(f"//{target}" if method == "CONNECT" else target)
        hostname, port = site.hostname or "", site.port or 80
        url = _url_of(hostname, port, is_secure=method == "CONNECT" and port != 80)
        if (chosen := self._proxies.for_url(url)) is None:
            upstream = await self._connect(url)
            with closing(upstream[1]):
                await self._exchange(url, head, browser, upstream, None)
            return
        await self.destinations.check(url, evident_addresses(hostname) or ())  # the proxy resolves names
        has_body = any(line.lower().startswith((b"content-length:", b"transfer-encoding:")) for line in head)
        self._faults.pop(endpoint_of(url), None)
        for proxy in self._pool.candidates(hostname) if self._pool else (chosen,):
            if (through := await self._connect_to_proxy(url, proxy)) is None:
                continue
            with closing(through[1]):
                if is_socks(proxy) and not await open_socks_tunnel(proxy, through, hostname, port):
                    self._note_fault(url, NO_TUNNEL, proxy)
                    return
                if await self._exchange(url, head, browser, through, proxy):
                    return
            if method not in ("CONNECT", "GET", "HEAD") or has_body:  # it may have reached the site
                return

    async def _connect(self, url: str) -> Streams:
        """Connect to the URL's host with no proxy. Raises OSError."""
        endpoint = endpoint_of(url)
        try:
            async with asyncio.timeout(self._seconds):
                addresses = await self.destinations.addresses_of(url)
                streams = await connect_to_any(addresses, endpoint[1])
        except OSError as error:
            is_forbidden = isinstance(error, PermissionError) and error.errno is None  # by the address rule
            self._faults[endpoint] = str(error) if is_forbidden else (cause_of(error), None)
            raise
        self._faults.pop(endpoint, None)
        self._addresses[endpoint] = addresses
        return streams

    async def _connect_to_proxy(self, url: str, proxy: str) -> Streams | None:
        if proxy_endpoint(proxy) is None:
            self._faults[endpoint_of(url)] = INVALID_PROXY
            return None
        try:
            streams = await connect(proxy, self._pool.patience if self._pool else self._seconds)
        except ProxyDown as error:
            self._blame(proxy, url, str(error))
            return None
        if self._pool and is_socks(proxy):
            self._pool.mark_up(proxy)
        return streams

    async def _exchange(
        self, url: str, head: list[bytes], browser: Streams, upstream: Streams, proxy: str | None
    ) -> bool:
        """Send the request and pass its answer back. False if the proxy is to blame for there being none."""
        method, target, _ = head[0].split(b" ")
        is_tunnel, http_proxy = method == b"CONNECT", proxy if proxy and not is_socks(proxy) else None
        if http_proxy:
            request = [*_end_to_end(head), *_authorization(http_proxy)]
        elif is_tunnel:
            await _pass_on(b"HTTP/1.1 200 OK" + _END, browser, upstream)
            return True
        else:
            request = [b"%b /%b HTTP/1.1" % (method, target.split(b"/", 3)[3]), *_end_to_end(head[1:])]
        upstream[1].write(b"\r\n".join(request if is_tunnel else [*request, _CLOSE]) + _END)
        sending = asyncio.create_task(_copy(browser[0], upstream[1]))
        try:
            pool = self._pool
            answer = await (_answer(pool, proxy, upstream[0]) if pool and proxy else _read_head(upstream[0]))
            status = b"".join(answer[0].split(b" ")[1:2]) if answer else None
            if proxy and status == b"407":
                self._blame(proxy, url, WRONG_LOGIN)
            elif answer:
                if pool and proxy:
                    pool.mark_up(proxy)
                if proxy and is_tunnel and status != b"200":
                    self._note_fault(url, NO_TUNNEL, proxy)
                browser[1].write(b"\r\n".join(answer if is_tunnel else [*_end_to_end(answer), _CLOSE]) + _END)
                await _copy(upstream[0], browser[1])
                return True
        finally:
            sending.cancel()
        await asyncio.wait([sending])
        return False

    def _blame(self, proxy: str, url: str, reason: str) -> None:
        if self._pool:
            self._pool.mark_down(proxy, reason)
        else:
            self._faults[endpoint_of(url)] = proxy_unreachable(proxy_endpoint(proxy), reason)

    def _note_fault(self, url: str, cause: Cause, proxy: str) -> None:
        self._faults[endpoint_of(url)] = cause, proxy_endpoint(proxy)


def _url_of(hostname: str, port: int, *, is_secure: bool = False) -> str:
    """A URL that stands for a connection, spelled as the settings would name it. Raises ValueError."""
    host = f"[{hostname.strip('[]')}]" if ":" in hostname else hostname
    url = absolute(f"{'https' if is_secure or port == 443 else 'http'}://{host}:{port}/")
    if url is None:
        raise ValueError("not a host")
    return url


async def _answer(pool: ProxyPool, proxy: str, reader: asyncio.StreamReader) -> list[bytes] | None:
    """The head of the answer, or None if the proxy is to blame for there being none."""
    reading = asyncio.create_task(_read_head(reader))
    try:
        await asyncio.wait([reading], timeout=pool.patience)
        if (not reading.done() or reading.exception()) and await pool.is_down(proxy):
            return None
        return await reading
    finally:
        if not reading.cancel() and not reading.cancelled():
            reading.exception()  # which asyncio would log as never retrieved


async def _pass_on(greeting: bytes, browser: Streams, upstream: Streams) -> None:
    browser[1].write(greeting)
    await asyncio.gather(_copy(browser[0], upstream[1]), _copy(upstream[0], browser[1]))


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    """Copy until either end closes, and then close `sink`."""
    with closing(sink), suppress(*_BROKEN):
        while (data := await source.read(64 * 1024)) and not sink.is_closing():
            sink.write(data)
            await sink.drain()


async def _read_head(reader: asyncio.StreamReader) -> list[bytes]:
    return (await reader.readuntil(_END)).removesuffix(_END).split(b"\r\n")


def _end_to_end(head: list[bytes]) -> list[bytes]:
    return [line for line in head if not line.lower().startswith(_HOP_HEADERS)]


def _authorization(proxy: str) -> list[bytes]:
    """The header with the user and password in a proxy's URL, if it has them."""
    parts = urlsplit(proxy)
    login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    return [b"Proxy-Authorization: Basic " + b64encode(login)] if parts.username else []
