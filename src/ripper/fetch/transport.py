"""The transport: connections, TLS, HTTP/1.1, HTTP/2 and proxies, all by wreq.

It sends one request and returns the response's head and a stream of its raw body. Redirects, cookies, content
codings, retries and deadlines belong to the layers above, so wreq's own are turned off. This is the only
module that imports wreq, whose API is young. `transport_errors` reads its errors.
"""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property, lru_cache, partial
from ipaddress import ip_address
from typing import Any
from urllib.parse import quote

import wreq

from ripper.fetch.addresses import REFUSAL, Resolve, evident_addresses, is_private
from ripper.fetch.certificates import UNTRUSTED, Authorities
from ripper.fetch.proxies import INVALID_PROXY, Proxies, proxy_endpoint
from ripper.fetch.proxy_failover import send_with_failover
from ripper.fetch.proxy_pool import ProxyPool
from ripper.fetch.transport_errors import (
    CUT_SHORT,
    TransportError,
    body_error,
    certificate_error,
    debug_text,
    head_error,
    lookup_error,
)
from ripper.http.request import IDEMPOTENT_METHODS, Request
from ripper.http.response import HeaderPairs, Response
from ripper.http.urls import hostname_of, origin_of, port_of, target_of, without_empty_query
from ripper.settings.model import Settings

ADDRESSES_KEPT_SECONDS = 60.0
IDLE_SECONDS = 15.0
# An idle connection takes about 40 kB and a file descriptor, and a broad crawl leaves one at each host.
MOST_ROUTES = 2048
MOST_IDLE_AT_A_PROXY = 1024
OPEN_FILES = 16_384
CONNECT_SECONDS = 1.0  # after which the first request on a route counts as sent, if it has no answer yet

OnDeparture = Callable[[], None] | None

_METHODS = {
    name: getattr(wreq.Method, name)
    for name in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE")
}
_WREQ_ERRORS = tuple(getattr(wreq.exceptions, name) for name in wreq.exceptions.__all__)
_PRINTABLE_ASCII = bytes(range(0x20, 0x7F))


class BodyStream:
    """The body of a response whose head has arrived, still in its content coding."""

    __slots__ = ("_bytes_left", "_chunks")

    def __init__(self, response: wreq.Response, *, is_empty: bool) -> None:
        self._bytes_left = 0 if is_empty else response.content_length or 0
        self._chunks = response.stream()

    async def read(self) -> bytes:
        """The next bytes, which are empty at the end."""
        try:
            async for chunk in self._chunks:
                if isinstance(chunk, memoryview) and chunk:  # trailers come this way too
                    self._bytes_left -= len(chunk)
                    return bytes(chunk)
        except _WREQ_ERRORS as error:
            raise body_error(error) from None
        if self._bytes_left > 0:  # wreq takes an HTTP/2 reset with no error code for the end
            raise TransportError(CUT_SHORT)
        return b""

    def close(self) -> None:
        """Let go of the body. The connection is kept if the body was read to its end."""
        self._chunks.__exit__(None, None, None)


@dataclass(slots=True)
class _Route:
    """A wreq client, with its pool of connections, for one host's addresses or for one proxy."""

    client: wreq.Client
    addresses: list[str]  # all that it can connect to; none are known behind a proxy
    is_private: bool
    used_ports: set[int] = field(default_factory=set)  # the local ends of connections that have answered
    has_answered: bool = False
    keeps_alive: bool = False

    def had_to_connect(self, port: int) -> bool:
        """Whether the request answered at `port` waited for a connection, as the next one may not."""
        if port in self.used_ports:
            self.keeps_alive = True
            return False
        return self.keeps_alive or not self.used_ports


class Transport:
    """wreq has no hook for resolving names, so each host gets a client that is pinned to its addresses.

    The address rule is thereby applied to the very addresses that are connected to.
    """

    def __init__(self, settings: Settings, resolve: Resolve) -> None:
        _allow_many_sockets()
        self._http2 = settings.http2
        self._proxies = Proxies(settings.proxy)
        is_list = isinstance(settings.proxy, tuple)
        self._pool = ProxyPool(settings.proxy or (), settings.timeout_ms) if is_list else None
        self._resolve = resolve
        # By origin, with when each expires, the oldest first.
        self._direct: dict[str, tuple[float, asyncio.Task[_Route]]] = {}
        self._proxied: dict[str, _Route] = {}

    async def send(
        self,
        request: Request,
        headers: dict[str, str],
        *,
        public_only: bool,
        on_departure: OnDeparture = None,
    ) -> tuple[Response, BodyStream]:
        """Send `request` with exactly `headers`, and return once the head has come. Raises TransportError.

        wreq does not say when a request leaves, so `on_departure` is called whenever it may just have.
        """
        if self._pool:
            send_by = partial(self._send, request, headers, on_departure=on_departure, public_only=False)
            return await send_with_failover(self._pool, request.url, send_by)
        proxy = self._proxies.for_url(request.url)
        return await self._send(request, headers, proxy, on_departure, public_only=public_only)

    async def _send(
        self,
        request: Request,
        headers: dict[str, str],
        proxy: str | None,
        on_departure: OnDeparture,
        *,
        public_only: bool,
    ) -> tuple[Response, BodyStream]:
        route = self._route_through(proxy) if proxy else await self._route_to(request.url)
        if public_only and route.is_private:  # a name can change after the scheduler has checked it
            raise TransportError(REFUSAL, kind="invalid", sent=False, permanent=True)
        try:
            try:
                raw = await _request(route, request, headers, on_departure)
            except _WREQ_ERRORS as error:
                # RFC 9112 9.3.1: a server may close an idle connection just as it is used again.
                if request.method not in IDEMPOTENT_METHODS or not _was_stale(route, error):
                    raise
                raw = await _request(route, request, headers, on_departure)
        except _WREQ_ERRORS as error:
            if "CERTIFICATE_VERIFY_FAILED" in debug_text(error):
                raise await self._untrusted(error, request.url, route, proxy) from None
            raise head_error(error, request.url, proxy) from None
        route.has_answered = True
        if local := raw.local_addr:
            if on_departure and route.had_to_connect(local.port()):
                on_departure()
            route.used_ports.add(local.port())
        response = Response(request.url, raw.status.as_int(), _header_pairs(raw.headers))
        if "chunked," in (response.header("transfer-encoding") or "").lower():
            # wreq would hand over the chunks' framing as part of the page.
            raise TransportError("the response is not valid HTTP: chunked is not its last transfer coding")
        return response, BodyStream(raw, is_empty=request.method == "HEAD" or response.status in (204, 304))

    def close(self) -> None:
        """Drop the clients and their runtime. wreq then closes the connections and ends its thread."""
        for _, lookup in self._direct.values():
            lookup.cancel()
        self._direct.clear()
        self._proxied.clear()
        if self._pool:
            self._pool.close()
        with suppress(AttributeError):  # there is none if nothing was sent
            del self._runtime

    async def _route_to(self, url: str) -> _Route:
        routes, origin, now = self._direct, origin_of(url), time.monotonic()
        while routes and routes[oldest := next(iter(routes))][0] < now:
            del routes[oldest]
        if origin not in routes:
            if len(routes) >= MOST_ROUTES:
                del routes[next(iter(routes))]
            # A task of its own, so that one request's timeout does not fail the others that wait for it.
            lookup = asyncio.create_task(self._look_up(url))
            lookup.add_done_callback(lambda _: _has_failed(lookup) and routes.pop(origin, None))
            routes[origin] = now + ADDRESSES_KEPT_SECONDS, lookup
        lookup = routes[origin][1]
        return lookup.result() if lookup.done() else await asyncio.shield(lookup)

    async def _look_up(self, url: str) -> _Route:
        hostname = hostname_of(url)
        # "localhost" is left to the system, which knows whether it has an IPv6 address too.
        evident = evident_addresses(hostname) if hostname != "localhost" else None
        try:
            addresses = evident or list(dict.fromkeys(await self._resolve(hostname)))
        except (OSError, ValueError) as error:
            raise lookup_error(error, url) from error
        dns = wreq.DnsOptions(system_dns=True)
        dns.add_resolve(hostname, [ip_address(each) for each in addresses])
        client = self._client(uses_tls=url.startswith("https"), no_proxy=True, dns_options=dns)
        return _Route(client, addresses, any(map(is_private, addresses)))

    def _route_through(self, proxy: str) -> _Route:
        if proxy not in self._proxied:
            # Checked first, because wreq connects directly when it does not understand a proxy's URL.
            if proxy_endpoint(proxy) is None:
                raise TransportError(INVALID_PROXY, kind="invalid", sent=False, permanent=True)
            scheme, _, rest = proxy.partition("://")
            # With "socks5h" the proxy resolves the site's name, so that no look-up leaves this machine.
            url = f"{'socks5h' if scheme.lower() == 'socks5' else scheme.lower()}://{rest}"
            dns = wreq.DnsOptions(system_dns=True)
            client = self._client(
                uses_tls=True,
                proxies=[wreq.Proxy.all(url)],
                dns_options=dns,
                pool_max_size=MOST_IDLE_AT_A_PROXY,
            )
            self._proxied[proxy] = _Route(client, [], is_private=False)
        return self._proxied[proxy]

    async def _untrusted(
        self, error: Exception, url: str, route: _Route, proxy: str | None
    ) -> TransportError:
        cause = await self._authorities.why_untrusted(hostname_of(url), port_of(url), route.addresses)
        return certificate_error(error, url, proxy, cause or UNTRUSTED)

    def _client(self, *, uses_tls: bool, **route: Any) -> wreq.Client:
        return wreq.Client(
            runtime=self._runtime,
            http1_only=not self._http2,
            http1_options=wreq.Http1Options(
                max_headers=1000,
                allow_spaces_after_header_name_in_responses=True,
                allow_obsolete_multiline_headers_in_responses=True,
                ignore_invalid_headers_in_responses=True,
            ),
            tls_verify=self._cert_store if uses_tls else True,
            tls_min_version=wreq.TlsVersion.TLS_1_2,
            pool_idle_timeout=timedelta(seconds=IDLE_SECONDS),
            redirect=wreq.redirect.Policy.none(),
            # wreq's decoders silently return a part of some bodies, such as a gzip stream of two members.
            gzip=False,
            deflate=False,
            brotli=False,
            zstd=False,
            **route,
        )

    @cached_property
    def _runtime(self) -> wreq.Runtime:
        return wreq.Runtime(workers=1)  # one thread keeps up with the event loop, and more only cost wake-ups

    @cached_property
    def _authorities(self) -> Authorities:
        return Authorities()

    @cached_property
    def _cert_store(self) -> wreq.CertStore:
        return wreq.CertStore.from_pem_stack(self._authorities.as_pem())


async def _request(
    route: _Route, request: Request, headers: dict[str, str], on_departure: OnDeparture
) -> wreq.Response:
    method = _METHODS.get(request.method)
    if method is None:
        cause = f"cannot be sent: the method must be one of {', '.join(_METHODS)}"
        raise TransportError(cause, kind="invalid", sent=False, permanent=True)
    options: dict[str, Any] = {"body": request.body} if request.body else {}
    if not request.body and request.method in ("POST", "PUT", "PATCH"):
        headers = {**headers, "Content-Length": "0"}  # wreq leaves it out, and servers then answer 411
    if "host" in map(str.lower, headers):
        # Over HTTP/2, wreq would send it beside the URL's host as :authority, and nginx then answers 400.
        options["version"] = wreq.Version.HTTP_11
    url = without_empty_query(request.url)
    if "@" in url:
        url = origin_of(url) + target_of(url)  # the user and password are in the headers already
    try:
        # `orig_headers` keeps the names' letter case and order, which some servers look at.
        sending = route.client.request(
            method, url, headers=headers, orig_headers=["Host", *headers], **options
        )
        if on_departure is None:
            return await sending
        with _leaving(route, on_departure):
            return await sending
    except (wreq.exceptions.BuilderError, RuntimeError, UnicodeError) as error:
        cause = "cannot be sent: its URL or one of its headers holds a character that HTTP does not allow"
        raise TransportError(cause, kind="invalid", sent=False, permanent=True) from error


@contextmanager
def _leaving(route: _Route, on_departure: Callable[[], None]) -> Iterator[None]:
    """Report once that the request which is given to wreq in this context has left."""

    async def report() -> None:
        if route.has_answered:
            # wreq's one thread takes requests in order, and can be far behind on a busy machine. This one has
            # no host, so it is refused there without any I/O, once the real one is on its way.
            with suppress(*_WREQ_ERRORS):
                await route.client.request(wreq.Method.GET, "/")
        else:
            await asyncio.sleep(CONNECT_SECONDS)
        on_departure()

    reporting = asyncio.create_task(report())
    try:
        yield
    finally:
        if reporting.cancel():
            on_departure()


def _was_stale(route: _Route, error: Exception) -> bool:
    """Whether a connection that had answered before was closed instead of answering again."""
    text = debug_text(error)
    local = re.search(r"local_addr: \S+:(\d+)", text)
    return local is not None and int(local[1]) in route.used_ports and "Parse(" not in text


def _header_pairs(raw: Iterable[tuple[memoryview, memoryview]]) -> HeaderPairs:
    return tuple([_header_pair(name.tobytes(), value.tobytes()) for name, value in raw])


@lru_cache(maxsize=256)  # most of a site's headers are the same on every page
def _header_pair(name: bytes, value: bytes) -> tuple[str, str]:
    if name == b"location":  # whatever their encoding, the server gets its own bytes back
        return "location", quote(value, safe=_PRINTABLE_ASCII)
    try:
        return name.decode(), value.decode()
    except UnicodeDecodeError:
        return name.decode(), value.decode("latin-1")


def _has_failed(task: asyncio.Task[Any]) -> bool:
    return task.cancelled() or task.exception() is not None


def _allow_many_sockets() -> None:
    """A run over many hosts has more connections than the usual soft limit of 256 or 1,024 open files."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(hard, OPEN_FILES) if hard > 0 else OPEN_FILES, hard)
            )
