"""Opening a connection: the name's addresses, a proxy's tunnel, and TLS."""

from __future__ import annotations

import asyncio
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from aiohappyeyeballs import start_connection

from ripper.fetch.addresses import REFUSAL, Resolve, evident_addresses, is_private
from ripper.fetch.headers import basic_login
from ripper.fetch.wires.connection import Connection
from ripper.fetch.wires.protocol import WireError, reason_for, untrusted

ADDRESSES_KEPT_FOR = 60.0
NEXT_ADDRESS_AFTER = 0.25  # RFC 8305 5


def proxy_login(proxy: str) -> str:
    """The header line for the user and password in a proxy's URL, if it has them."""
    userinfo, at, _ = _split(proxy).netloc.rpartition("@")
    return f"Proxy-Authorization: {basic_login(userinfo)}\r\n" if at else ""


class Dialer:
    def __init__(self, resolve: Resolve, tls: Callable[[], ssl.SSLContext]) -> None:
        self._resolve = resolve
        self._tls = tls
        self._lookups: dict[str, tuple[float, asyncio.Future[Sequence[str]]]] = {}  # the oldest first

    async def dial(self, origin: str, proxy: str | None, *, public_only: bool) -> Connection:
        """A connection for requests to `origin`. Through a proxy, plain HTTP's ends at the proxy."""
        hostname, port, secure = _endpoint(proxy or origin)
        whom = f"{'the proxy ' if proxy else ''}{hostname}:{port}"
        try:
            addresses = await self._addresses(hostname)
            # These are the very addresses connected to: a name can change after the desk's check.
            if public_only and not proxy and any(map(is_private, addresses)):
                raise WireError(REFUSAL, kind="invalid", sent=False, lasting=True)
            connection = await _connect(addresses, port)
            try:
                if secure:
                    await connection.secure(self._tls(), hostname.rstrip("."))
                if proxy and origin.startswith("https"):
                    whom = f"{origin.partition('//')[2]} through {whom}"
                    await self._tunnel(connection, origin, proxy)
            except BaseException:
                connection.abort()
                raise
        except ssl.SSLCertVerificationError as error:
            raise untrusted(error) from error
        except (OSError, ValueError) as error:
            raise WireError(f"cannot connect to {whom}: {reason_for(error)}", sent=False) from error
        return connection

    async def _addresses(self, hostname: str) -> Sequence[str]:
        # "localhost" is left to the system, which knows whether it has an IPv6 address too.
        if hostname != "localhost" and (evident := evident_addresses(hostname)):
            return evident
        lookups, now = self._lookups, time.monotonic()
        while lookups and lookups[oldest := next(iter(lookups))][0] < now:
            del lookups[oldest]
        if hostname not in lookups:
            lookup = asyncio.ensure_future(self._resolve(hostname))
            lookup.add_done_callback(lambda _: _has_failed(lookup) and lookups.pop(hostname, None))
            lookups[hostname] = now + ADDRESSES_KEPT_FOR, lookup
        return await asyncio.shield(lookups[hostname][1])

    async def _tunnel(self, connection: Connection, origin: str, proxy: str) -> None:
        hostname, port, _ = _endpoint(origin)
        target = f"[{hostname}]:{port}" if ":" in hostname else f"{hostname}:{port}"
        request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{proxy_login(proxy)}\r\n"
        try:
            await connection.ask(request.encode(), head_only=True)
        except WireError as error:
            raise OSError(str(error)) from error
        if (status := connection.status) >= 300:
            raise WireError(f"the proxy answered HTTP {status}", sent=False, lasting=status < 500)
        await connection.secure(self._tls(), hostname.rstrip("."))

    def close(self) -> None:
        for _, lookup in self._lookups.values():
            lookup.cancel()


async def _connect(addresses: Sequence[str], port: int) -> Connection:
    stream = (socket.SOCK_STREAM, socket.IPPROTO_TCP, "")
    choices = [
        (socket.AF_INET6 if ":" in address else socket.AF_INET, *stream, (address, port))
        for address in dict.fromkeys(addresses)
    ]
    opened = await start_connection(choices, happy_eyeballs_delay=NEXT_ADDRESS_AFTER)
    _, connection = await asyncio.get_running_loop().create_connection(Connection, sock=opened)
    return connection


def _endpoint(url: str) -> tuple[str, int, bool]:
    """The host's name, its port, and whether it speaks TLS."""
    parts = _split(url)
    secure = parts.scheme == "https"
    return parts.hostname or "", parts.port or (443 if secure else 80), secure


def _split(url: str) -> SplitResult:
    """Only a proxy's URL can fail here, and the library's words for that may quote its password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        hostname, _ = parts.hostname, parts.port  # the port is checked as it is read
        if hostname:
            return parts
    cause = (
        "the proxy's URL is not valid. Write it as http://user:password@host:port, with / as %2F and so on"
    )
    raise WireError(cause, kind="invalid", sent=False, lasting=True)


def _has_failed(lookup: asyncio.Future[Sequence[str]]) -> bool:
    return lookup.cancelled() or lookup.exception() is not None
