"""HTTP/2, and connections through a SOCKS proxy. A request costs ten times the CPU here."""

from __future__ import annotations

import ssl

import anyio
import httpx
from h2.exceptions import H2Error
from socksio import SOCKSError

from ripper.fetch.desk import Turn
from ripper.fetch.redirects import Hop
from ripper.fetch.wires.protocol import WireError, header_pairs, tls_context, untrusted
from ripper.http.urls import origin_of, target_of

_FAULTS = (httpx.TransportError, H2Error, SOCKSError, OSError, anyio.ClosedResourceError)


class _Incoming:
    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._chunks = response.aiter_raw()
        self.status = response.status_code
        self.headers = header_pairs(response.headers.raw)

    async def read(self) -> bytes:
        try:
            return await anext(self._chunks, b"")
        except _FAULTS as error:
            raise WireError("the connection broke before the end of the body") from error

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._response.aclose()


class HttpxWire:
    def __init__(self, *, http2: bool) -> None:
        self._http2 = http2
        self._transports: dict[str | None, httpx.AsyncHTTPTransport] = {}

    async def send(self, hop: Hop, turn: Turn, proxy: str | None) -> _Incoming:
        try:
            request = httpx.Request(
                hop.method,
                origin_of(hop.url) + target_of(hop.url),
                headers=[(name.encode(), value.encode()) for name, value in turn.headers.items()],
                content=hop.body,
            )
            return _Incoming(await self._transport(proxy).handle_async_request(request))
        except (httpx.InvalidURL, httpx.LocalProtocolError) as error:
            raise WireError(f"cannot be sent: {error}", kind="invalid", sent=False, lasting=True) from error
        except _FAULTS as error:
            raise _explained(error) from error

    def _transport(self, proxy: str | None) -> httpx.AsyncHTTPTransport:
        if proxy not in self._transports:
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=64)
            self._transports[proxy] = httpx.AsyncHTTPTransport(
                verify=tls_context(), http2=self._http2, proxy=proxy, limits=limits
            )
        return self._transports[proxy]

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


def _explained(error: Exception) -> WireError:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return untrusted(cause)
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx.ConnectError | httpx.ProxyError | SOCKSError):
        return WireError(f"cannot connect: {error}", sent=False)
    return WireError(f"the connection broke before the reply ({type(error).__name__})")
