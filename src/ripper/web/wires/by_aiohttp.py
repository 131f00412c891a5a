"""HTTP/1.1 connections, direct or through an HTTP proxy. aiohttp takes a tenth of httpx's CPU for these."""

from __future__ import annotations

import os
import socket
import ssl
from collections.abc import Callable

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.http import HttpProcessingError
from yarl import URL

from ripper.web.addresses import REFUSAL, Resolve, evident_addresses, is_private
from ripper.web.desk import Turn
from ripper.web.redirects import Hop
from ripper.web.wires.protocol import (
    MAX_HEADER_BYTES,
    MAX_HEADERS,
    Malformed,
    WireError,
    header_pairs,
    untrusted,
    without_userinfo,
)

_FAULTS = (aiohttp.ClientError, HttpProcessingError, OSError)


class _PrivateAddress(OSError):
    pass


class CheckingResolver(AbstractResolver):
    """Checks the very addresses that are connected to, since a name can change after the desk's check."""

    def __init__(self, resolve: Resolve, *, public_only: bool) -> None:
        self._resolve = resolve
        self._public_only = public_only

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        # "localhost" is left to the system, which knows whether it has an IPv6 address too.
        addresses = (host != "localhost" and evident_addresses(host)) or await self._resolve(host)
        if self._public_only and any(map(is_private, addresses)):
            raise _PrivateAddress(f"{host} has a private address")
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for address in addresses
        ]

    async def close(self) -> None:
        pass


class _Incoming:
    __slots__ = ("_response", "headers", "status")

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self.status = response.status
        self.headers = header_pairs(response.raw_headers)

    async def read(self) -> bytes:
        try:
            return await self._response.content.readany()
        except _FAULTS as error:
            raise WireError("the connection broke before the end of the body") from error

    async def close(self) -> None:
        self._response.release()  # which drops the connection if some of the body is still to come


class AiohttpWire:
    def __init__(self, resolve: Resolve, tls: Callable[[], ssl.SSLContext]) -> None:
        self._resolve = resolve
        self._tls = tls
        self._sessions: dict[
            bool, aiohttp.ClientSession
        ] = {}  # by `public_only`, so that no connection is shared

    async def send(self, hop: Hop, turn: Turn, proxy: str | None) -> _Incoming:
        public_only = turn.public_only and proxy is None
        session = self._sessions.get(public_only) or self._open(public_only)
        try:
            response = await session.request(
                hop.method,
                URL(without_userinfo(hop.url), encoded=True),
                headers=turn.headers,
                data=hop.body,
                allow_redirects=False,
                proxy=proxy,
                ssl=self._tls() if hop.url[4] == "s" or (proxy and proxy[4] == "s") else True,
            )
        except _FAULTS as error:
            raise _explained(error) from error
        except ValueError as error:
            raise WireError(f"cannot be sent: {error}", kind="invalid", sent=False, lasting=True) from error
        return _Incoming(response)

    def _open(self, public_only: bool) -> aiohttp.ClientSession:
        resolver = CheckingResolver(self._resolve, public_only=public_only)
        session = self._sessions[public_only] = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, resolver=resolver, ttl_dns_cache=60),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            auto_decompress=False,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
        )
        return session

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()


def _explained(error: Exception) -> WireError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return untrusted(error.certificate_error)
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = error.os_error
        if isinstance(cause, _PrivateAddress):
            return WireError(REFUSAL, kind="invalid", sent=False, lasting=True)
        is_errno = cause.errno and not isinstance(cause, socket.gaierror | ssl.SSLError)
        reason = os.strerror(cause.errno or 0) if is_errno else cause.strerror or str(cause)
        whom = "the proxy " if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
        return WireError(f"cannot connect to {whom}{error.host}:{error.port}: {reason}", sent=False)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return WireError(f"the proxy answered HTTP {error.status}", sent=False, lasting=error.status < 500)
    if isinstance(error, aiohttp.ClientResponseError | HttpProcessingError):
        return Malformed(f"the reply is not valid HTTP: {' '.join(error.message.split())[:200]}")
    return WireError(f"the connection broke before the reply ({type(error).__name__})")
