"""Which wire a URL goes by. httpx is imported only if it is needed."""

from __future__ import annotations

from functools import cache

from ripper.fetch.addresses import Resolve
from ripper.fetch.proxies import Proxies
from ripper.fetch.wires.http1 import Http1Wire
from ripper.fetch.wires.protocol import Wire, allow_many_sockets, tls_context
from ripper.settings.model import Settings


class Wires:
    def __init__(self, settings: Settings, resolve: Resolve) -> None:
        allow_many_sockets()
        self._http2 = settings.http2
        self._proxies = Proxies(settings.proxy)
        self._http1 = Http1Wire(resolve, cache(tls_context))
        self._httpx: Wire | None = None

    def route(self, url: str) -> tuple[Wire, str | None]:
        """The wire, and the proxy to give it."""
        proxy = self._proxies.for_url(url)
        # HTTP/2 is agreed on in the TLS handshake, so plain HTTP has no use for it.
        if not ((self._http2 and url.startswith("https")) or (proxy and proxy.startswith("socks"))):
            return self._http1, proxy
        if self._httpx is None:
            from ripper.fetch.wires.by_httpx import HttpxWire

            self._httpx = HttpxWire(http2=self._http2)
        return self._httpx, proxy

    async def close(self) -> None:
        await self._http1.close()
        if self._httpx:
            await self._httpx.close()
