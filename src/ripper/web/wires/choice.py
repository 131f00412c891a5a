"""Which wire a URL goes by. Each is imported when it is first needed."""

from __future__ import annotations

from functools import cache
from typing import Literal

from ripper.settings import Settings
from ripper.web.addresses import Resolve
from ripper.web.desk import Turn
from ripper.web.proxies import Proxies
from ripper.web.redirects import Hop
from ripper.web.urls import origin_of
from ripper.web.wires.protocol import Incoming, Malformed, Wire, allow_many_sockets, tls_context

_Kind = Literal["aiohttp", "httpx", "lenient"]


class Wires:
    def __init__(self, settings: Settings, resolve: Resolve) -> None:
        self._http2 = settings.http2
        self._resolve = resolve
        self._proxies = Proxies(settings.proxy)
        self._tls = cache(tls_context)
        self._open: dict[_Kind, Wire] = {}
        self._untidy: set[str] = set()  # origins that have sent what aiohttp cannot read

    def wire_for(self, url: str) -> Wire:
        proxy = self._proxies.for_url(url)
        kind: _Kind = "aiohttp"
        if self._untidy and origin_of(url) in self._untidy:
            kind = "lenient"
        # HTTP/2 is agreed on in the TLS handshake, so plain HTTP has no use for it.
        elif (self._http2 and url.startswith("https")) or (proxy and proxy.startswith("socks")):
            kind = "httpx"
        if kind not in self._open:
            self._open[kind] = self._make(kind)
        return self._open[kind]

    async def send(self, wire: Wire, hop: Hop, turn: Turn) -> Incoming:
        proxy = self._proxies.for_url(hop.url)
        try:
            return await wire.send(hop, turn, proxy)
        except Malformed:
            if proxy:
                raise
            self._untidy.add(origin_of(hop.url))
            if hop.method != "GET":
                raise
        return await self.wire_for(hop.url).send(hop, turn, None)

    def _make(self, kind: _Kind) -> Wire:
        allow_many_sockets()
        if kind == "httpx":
            from ripper.web.wires.by_httpx import HttpxWire

            return HttpxWire(http2=self._http2)
        if kind == "lenient":
            from ripper.web.wires.lenient import LenientWire

            return LenientWire(self._resolve, self._tls)
        from ripper.web.wires.by_aiohttp import AiohttpWire

        return AiohttpWire(self._resolve, self._tls)

    async def close(self) -> None:
        for wire in self._open.values():
            await wire.close()
