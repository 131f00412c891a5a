"""Plugins' middleware, around one attempt. The fetcher imports this only if a run has any.

Middleware works in httpx's `Request` and `Response`. A request that it sends once, to the same URL, uses the
slot that the attempt was given. Any other is put to the scheduler again, as is one that a mirror answers.
Whatever middleware does, the response is stored and reported under the request as it first was. `rewriting`
holds the decisions.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import httpx

from ripper.engine.dispatcher import Middleware
from ripper.engine.user_code import line_in
from ripper.errors import NodeError, RunError, primary_error
from ripper.fetch import rewriting
from ripper.fetch.downloader import MAX_KEPT_DOWNLOAD, Sink, download
from ripper.fetch.headers import header_fault, referer_for
from ripper.fetch.httpx_client import decoded_headers, header_pairs
from ripper.fetch.redirects import leaves_origin
from ripper.fetch.reservation import Reservation
from ripper.fetch.scheduler import Slot
from ripper.fetch.transport import OnDeparture, Transport
from ripper.fetch.transport_errors import TransportError
from ripper.http.outages import prefixed
from ripper.http.request import Request
from ripper.http.response import HeaderPairs, MiddlewareError, Response
from ripper.http.urls import absolute, host_of, origin_of
from ripper.settings.model import Settings

Result = tuple[Response, TransportError | None]  # as `download` gives it

_NOT_IN_MEMORY = f"a download of more than {MAX_KEPT_DOWNLOAD:,} bytes goes to disk, and cannot be read here"


class _Failed(httpx.NetworkError):
    """What `call_next` raises if there is no response. Left to pass, it is the attempt's own failure."""

    result: Result


class _TimedOut(_Failed, httpx.TimeoutException):
    pass


class _OnDisk(httpx.AsyncByteStream):
    """Stands for the body of a large download."""

    def __aiter__(self) -> AsyncIterator[bytes]:
        raise httpx.StreamError(_NOT_IN_MEMORY)


@dataclass
class _Exchange:
    """The latest response from `call_next`, in both forms."""

    response: Response
    shown: httpx.Response

    def has_body_of(self, answer: httpx.Response) -> bool:
        if answer.status_code != self.response.status:
            return False
        if isinstance(self.shown.stream, _OnDisk):
            return answer.stream is self.shown.stream
        return answer.is_stream_consumed and answer.content == self.response.body


class _Answer:
    """A response that middleware made, as a transport and its stream, to be read within the limits."""

    def __init__(self, answer: httpx.Response, headers: HeaderPairs) -> None:
        self._status = answer.status_code
        self._headers = tuple(
            pair for pair in headers if pair[0] not in ("content-encoding", "content-length")
        )
        self._chunks = answer.aiter_bytes()

    async def send(
        self,
        request: Request,
        headers: dict[str, str],
        *,
        public_only: bool,
        on_departure: OnDeparture = None,
    ) -> tuple[Response, _Answer]:
        return Response(request.url, self._status, self._headers), self

    async def read(self) -> bytes:
        return await anext(self._chunks, b"")

    def close(self) -> None:
        pass


@dataclass
class Attempt:
    """One attempt at `request`, made through the middleware. The first of `chain` is the outermost."""

    chain: Sequence[Middleware]
    transport: Transport
    settings: Settings
    reservation: Reservation
    request: Request
    slot: Slot
    sink: Sink | None

    def __post_init__(self) -> None:
        self._calls = 0  # of the innermost `call_next`
        self._is_rerouted = self._was_sent = self._has_ended = False
        self._received: Response | None = None  # by the slot that is held, as it came
        self._latest: _Exchange | None = None
        self._edits: rewriting.Edits = {}  # of the latest request that was sent
        self._passed: list[httpx.Request] = []
        self._one_at_a_time = asyncio.Lock()

    async def run(self) -> Result:
        """Return what `download` would. Raises MiddlewareError if middleware is at fault."""
        request = self.request
        try:
            headers = [(name.encode(), value.encode()) for name, value in self.slot.headers.items()]
            shown = httpx.Request(request.method, request.url, headers=headers, content=request.body)
        except (httpx.InvalidURL, UnicodeError) as error:
            cause = f"{request.url}: it cannot be given to middleware: {error}"
            raise MiddlewareError(cause, kind="invalid", url=request.url) from None
        self._shown_url = shown.url
        try:
            result = await self._read(await self._call(0, shown))
        except _Failed as failed:
            result = failed.result
        finally:
            self._has_ended = True
        result[0].headers = rewriting.without_echoes(result[0].headers, self._edits)
        if self._is_rerouted or not self._calls:
            await self.reservation.hand_back(self._received)
        return result

    async def _call(self, depth: int, request: httpx.Request) -> httpx.Response:
        """The `call_next` of the middleware before `depth`."""
        if not isinstance(request, httpx.Request):
            raise TypeError(f"call_next takes an httpx.Request, not {type(request).__name__}")
        self._passed.append(request)
        if depth == len(self.chain):
            async with self._one_at_a_time:
                return await self._send(request)
        middleware = self.chain[depth]
        try:
            answer = await middleware(request, partial(self._call, depth + 1))
        except (Exception, SystemExit, asyncio.CancelledError) as raised:
            error, task = primary_error(raised), asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and (task is None or task.cancelling()):
                raise
            if isinstance(error, _Failed | MiddlewareError | RunError):
                raise error from None
            raise self._blame(middleware, f"raised {_described(error)}", error) from None
        if not isinstance(answer, httpx.Response):
            cure = "End it with: return await call_next(request)"
            what = "None" if answer is None else f"a {type(answer).__name__}"
            raise self._blame(middleware, f"returned {what}, not an httpx.Response. {cure}")
        return answer

    async def _send(self, shown: httpx.Request) -> httpx.Response:
        if self._has_ended:
            raise RuntimeError("call_next was called after the middleware had returned")
        first, url = self.request, self._url_of(shown)
        if url is None:
            raise ValueError("the request's URL must begin with http:// or https:// and a host")
        edits = self._edits = self._edits_in(shown, url)
        for name, value in edits.items():
            if fault := header_fault(name, value or ""):
                raise ValueError(fault)
        body = await shown.aread() or None
        self._calls += 1
        self._latest = None
        if self.sink and self._calls > 1:
            await self.sink.restart()
        request, slot = first, self.slot
        answer: Response | Slot = slot
        if url != first.url or self._calls > 1 or slot.is_local:
            request = rewriting.rerouted(first, url, public_only=slot.public_only)
            if slot.is_local:  # its answer depends on the method
                request = replace(request, method=shown.method)
            received, self._received, self._is_rerouted = self._received, None, True
            answer = await self.reservation.reroute(request, received)
        if isinstance(answer, Slot):
            if request.referrer != first.referrer:  # that one was only for the address rule
                edits = {"Referer": first.referrer and referer_for(first.referrer, url), **edits}
            slot = replace(answer, headers=rewriting.edited(answer.headers, edits))
            request = replace(request, method=shown.method, body=body)
            response, error = await download(self.transport, request, slot, self.settings, self.sink)
            self._received = response
            self._was_sent = self._was_sent or error is None or error.sent
        else:
            response, error = await self._answered_locally(answer, url)
        return self._shown(shown, url, response, error)

    async def _answered_locally(self, response: Response, url: str) -> Result:
        """A refusal of the changed request, or a mirror's answer to it."""
        if response.failure:
            message = response.message
            if url != self.request.url:
                message = prefixed(
                    f"middleware sent it to a URL on {host_of(url)}", message, "Middleware sent it there."
                )
            return replace(response, message=message), TransportError(message, permanent=True)
        if self.sink and response.status < 300:
            await self.sink.write(response.body)
        return replace(response, source="network"), None

    def _shown(
        self, request: httpx.Request, url: str, received: Response, error: TransportError | None
    ) -> httpx.Response:
        """What `call_next` gives or raises for a response to `url`. It now answers the first URL."""
        first, headers = self.request.url, received.headers
        if url != first:
            headers = rewriting.without_parameters(headers, rewriting.added_parameters(first, url))
        if leaves_origin(first, url):  # the jar has them under their own origin
            headers = tuple(pair for pair in headers if pair[0] != "set-cookie")
        response = replace(received, url=first, headers=headers)
        if error:
            error.sent = self._was_sent
            failed = (_TimedOut if response.failure == "timeout" else _Failed)(str(error), request=request)
            failed.result = response, error
            raise failed
        is_on_disk = self.sink is not None and response.body_omitted and response.status < 300
        stream = _OnDisk() if is_on_disk else httpx.ByteStream(response.body)
        shown = httpx.Response(
            response.status, headers=decoded_headers(response), stream=stream, request=request
        )
        shown.default_encoding = lambda _: response.encoding
        if not is_on_disk:
            shown.read()
        self._latest = _Exchange(response, shown)
        return shown

    async def _read(self, answer: httpx.Response) -> Result:
        """The response that the outermost middleware returned, in our own form."""
        headers = tuple((name.lower(), value) for name, value in header_pairs(answer.headers))
        try:
            if self._latest and self._latest.has_body_of(answer):
                return replace(self._latest.response, headers=headers), None
            if self.sink:
                await self.sink.restart()
            return await download(_Answer(answer, headers), self.request, self.slot, self.settings, self.sink)
        except RunError:
            raise
        except Exception as error:
            cause = f"returned a response whose body raised {_described(error)}"
            raise self._blame(self.chain[0], cause, error) from None
        finally:
            if isinstance(answer.stream, httpx.AsyncByteStream):
                await answer.aclose()

    def _url_of(self, shown: httpx.Request) -> str | None:
        """httpx spells some URLs in its own way, which is no change."""
        return self.request.url if shown.url == self._shown_url else absolute(str(shown.url))

    def _edits_in(self, shown: httpx.Request, url: str) -> rewriting.Edits:
        return rewriting.header_edits(self.slot.headers, header_pairs(shown.headers), self.request.url, url)

    def _blame(
        self, middleware: Middleware, cause: str, error: BaseException | None = None
    ) -> MiddlewareError:
        """The error for a fault of `middleware`. An exception's text may quote the key that it added."""
        first, added = self.request.url, set[str]()
        for shown in self._passed:
            url = self._url_of(shown) or origin_of(first)
            added.update(rewriting.additions(first, url, self._edits_in(shown, url)))
        for text in sorted(added, key=len, reverse=True) if error else ():
            cause = cause.replace(text, "***")
        name = getattr(middleware, "__name__", type(middleware).__name__)
        message = f"{line_in(middleware, error)}: the middleware {name}, given {first}, {cause}"
        if isinstance(error, NodeError):
            return MiddlewareError(message, kind=error.kind, status=error.status, url=first)
        return MiddlewareError(message, kind="node", url=first)


def _described(error: BaseException) -> str:
    text = _NOT_IN_MEMORY if isinstance(error, httpx.ResponseNotRead) else str(error)
    return f"{type(error).__name__}: {text}".removesuffix(": ")
