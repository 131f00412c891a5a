"""`context.http`: httpx's interface over the fetcher."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from ripper.fetch.headers import is_credential
from ripper.fetch.redirects import MAX_REDIRECTS, leaves_origin
from ripper.fetch.retries import IDEMPOTENT
from ripper.http.charsets import codec_of, decode
from ripper.http.messages import FetchError, Live, Request, Response
from ripper.http.urls import checked, host_of

_FRAMING = ("host", "content-length", "transfer-encoding")
_CHAIN = "ripper.chain"


# Both at once: code written for httpx can catch them, and if it does not, failures.json has their kind.
class _Failed(FetchError, httpx.TransportError):
    _request = None


class _TimedOut(FetchError, httpx.TimeoutException):
    _request = None


class _Transport(httpx.AsyncBaseTransport):
    """Makes one hop. httpx follows the redirects, so that `history` and `follow_redirects` work."""

    def __init__(self, fetch: Callable[[Request], Awaitable[Response]], live: Live) -> None:
        self._fetch = fetch
        self._live = live

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            response = await self._fetch(await self._translated(request))
        except FetchError as error:
            failed = _TimedOut if error.kind == "timeout" else _Failed
            raise failed(
                str(error), kind=error.kind, status=error.status, attempts=error.attempts, url=error.url
            ) from None
        # httpx copies a request's extensions to the one that follows its redirect.
        request.extensions = {
            **request.extensions,
            _CHAIN: (*request.extensions.get(_CHAIN, ()), response.url),
        }
        # The body is decoded already, so the coding and the length that it came in no longer describe it.
        stale = ("content-encoding", "content-length") if response.header("content-encoding") else ()
        headers = [(name.encode(), value.encode()) for name, value in response.headers if name not in stale]
        return httpx.Response(response.status, headers=headers, stream=httpx.ByteStream(response.body))

    async def _translated(self, request: httpx.Request) -> Request:
        url = checked(str(request.url))
        chain: tuple[str, ...] = request.extensions.get(_CHAIN, ())
        away = any(leaves_origin(each, url) for each in chain)
        headers = tuple(
            (name, value)
            for name, value in (
                (name.decode(), value.decode(errors="replace")) for name, value in request.headers.raw
            )
            if name.lower() not in _FRAMING and not (away and is_credential(name))
        )
        return Request(
            url,
            request.method,
            headers,
            await request.aread() or None,
            live=self._live,
            referrer=chain[-1] if chain else None,
            vouched=not chain or host_of(chain[0]) == host_of(url),
            binary=True,
            any_status=True,
            follow=False,
            repeatable=request.method in IDEMPOTENT,
        )


def make_client(fetch: Callable[[Request], Awaitable[Response]], live: Live) -> httpx.AsyncClient:
    client = httpx.AsyncClient(
        transport=_Transport(fetch, live),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),  # takes none: the desk has the run's jar
        follow_redirects=True,
        max_redirects=MAX_REDIRECTS,
        default_encoding=lambda body: codec_of(decode(body, "text/html", "")[1]),
        trust_env=False,
    )
    client.headers.clear()
    return client
