"""One attempt: a request sent over the transport and its body read, within the limits of time and size."""

from __future__ import annotations

import asyncio
import re
from contextlib import suppress
from typing import Protocol

from ripper.fetch import block_pages
from ripper.fetch.codings import CodingError, Decoder
from ripper.fetch.proxies import silence_message
from ripper.fetch.scheduler import Slot
from ripper.fetch.transport import OnDeparture
from ripper.fetch.transport_errors import TransportError
from ripper.http.mediatypes import SNIFFED_BYTES, declared_type, is_pdf, is_text, may_be_text, media_type_of
from ripper.http.request import Request
from ripper.http.response import Response
from ripper.settings.model import Settings

MAX_KEPT_DOWNLOAD = 4 * 1024 * 1024  # a larger body that goes to a sink is not copied into the page store
MAX_ERROR_BODY = 1024 * 1024
_ERROR_PAGE_SECONDS = 2.0
_PROGRESS_BYTES = 64 * 1024  # a download gets the whole timeout again each time that this much has come


class Sink(Protocol):
    """Takes a body piece by piece, so that it need not fit in memory."""

    async def write(self, chunk: bytes) -> None: ...

    async def restart(self) -> None:
        """Forget what was written, because the request is being retried."""

    async def keep(self, url: str) -> None:
        """Keep what was written as the whole body of `url`, which is too large for the page store."""

    async def restore(self, url: str) -> bool:
        """Take the body that was kept for `url`. Return whether there is one."""


class BodyStream(Protocol):
    async def read(self) -> bytes:
        """The next bytes, which are empty at the end."""

    def close(self) -> None: ...


class Sender(Protocol):
    """Gives a response's head and a stream of its body: the transport, or middleware's own answer."""

    async def send(
        self,
        request: Request,
        headers: dict[str, str],
        *,
        public_only: bool,
        on_departure: OnDeparture = None,
    ) -> tuple[Response, BodyStream]: ...


def too_large(limit: int) -> str:
    """The message of a "too-large" failure."""
    return f"the body is larger than {limit:,} bytes (maxBytes)"


async def download(
    transport: Sender, request: Request, slot: Slot, settings: Settings, sink: Sink | None
) -> tuple[Response, TransportError | None]:
    """Make one attempt. If it breaks off, the response has its `failure` set, and the error comes with it."""
    seconds = settings.timeout_ms / 1000
    response = Response(request.url)
    try:
        async with asyncio.timeout(seconds) as deadline:
            response, stream = await transport.send(
                request, slot.headers, public_only=slot.public_only, on_departure=slot.on_departure
            )
            try:
                buffer = _buffer_for(request, response, settings)
                if buffer:
                    is_download = sink is not None and response.status < 300
                    await _read(stream, response, buffer, sink if is_download else None, deadline, seconds)
                body = buffer.content() if buffer else None
                if not buffer and response.status >= 300 and response.location is None:
                    deadline.reschedule(None)
                    body = await _error_page(stream, response, deadline, seconds)
            finally:
                stream.close()
    except TimeoutError:
        too_slow = f"no whole response within {seconds:g} s (timeoutMs)"
        cause = too_slow if response.status else silence_message(request.url, settings)
        error = TransportError(cause, kind="timeout")
    except CodingError as damage:
        error = TransportError(f"the compressed body is damaged: {damage}")
    except TransportError as raised:
        error = raised
    else:
        response.body, response.body_omitted = body or b"", body is None
        return response, None
    response.failure, response.message = error.kind, str(error)
    return response, error


class _BodyBuffer:
    """Collects the decoded pieces of a body, and says when to stop reading."""

    __slots__ = ("_declared_type", "_kept", "_limit", "_pdf_url", "_pieces", "_size", "_truncate")

    def __init__(
        self,
        limit: int,
        *,
        truncate: bool,
        declared_type: str | None = None,
        pdf_url: str | None = None,
        kept: int = MAX_KEPT_DOWNLOAD,
    ) -> None:
        """With a `declared_type`, the body must be text, and reading stops once it is seen not to be.

        With `pdf_url`, which is its URL, it may also be a PDF. A download is kept up to `kept` bytes.
        """
        self._pdf_url, self._kept = pdf_url, kept
        self._limit = limit
        self._truncate = truncate
        self._declared_type = declared_type
        self._pieces: list[bytes] = []
        self._size = 0

    def add(self, piece: bytes, *, is_download: bool) -> bool:
        """Add a piece, and return whether more is wanted."""
        self._size += len(piece)
        if self._size > self._limit and not self._truncate:
            raise TransportError(too_large(self._limit), kind="too-large", permanent=True)
        if is_download and self._size > self._kept:
            self._pieces.clear()
            return True
        self._pieces.append(piece)
        if self._declared_type is not None and self._size >= SNIFFED_BYTES:
            declared, start = self._declared_type, b"".join(self._pieces)
            is_wanted_pdf = self._pdf_url is not None and is_pdf(declared, self._pdf_url, start)
            if not is_wanted_pdf and not is_text(media_type_of(declared, start)):
                # Keep just enough for each later reader of the stored response to see what it is.
                self._limit, self._truncate = SNIFFED_BYTES, True
            self._declared_type = None
        return self._size <= self._limit

    def content(self) -> bytes | None:
        """The body, or None if it was a download too large to keep."""
        return b"".join(self._pieces)[: self._limit] if self._pieces or not self._size else None


def _buffer_for(request: Request, response: Response, settings: Settings) -> _BodyBuffer | None:
    """Decide from the response's head how its body is read. None means that it is not read at all."""
    if response.status >= 300:
        is_redirect = response.status < 400 and response.header("location") is not None
        return _BodyBuffer(MAX_ERROR_BODY, truncate=True) if request.any_status and not is_redirect else None
    if response.status == 206 and _is_unrequested_part(request, response):
        raise TransportError("the server sent only a part of the body (206)")
    declared = None if request.binary else declared_type(response.headers)
    pdf_url = request.url if request.accepts_pdf else None
    if declared is not None and not may_be_text(declared) and not (pdf_url and "application/" in declared):
        return None
    limit = request.max_bytes or settings.max_bytes
    # A body of a vague type is read a little first: if it is no text, its size does not matter.
    is_wanted = request.method != "HEAD" and not request.truncate and (declared is None or is_text(declared))
    length = response.header("content-length") or ""
    if is_wanted and length.isdecimal() and float(length) > limit:
        raise TransportError(too_large(limit), kind="too-large", permanent=True)
    kept = max(MAX_KEPT_DOWNLOAD, settings.max_bytes) if pdf_url else MAX_KEPT_DOWNLOAD
    return _BodyBuffer(limit, truncate=request.truncate, declared_type=declared, pdf_url=pdf_url, kept=kept)


async def _read(
    stream: BodyStream,
    response: Response,
    buffer: _BodyBuffer,
    sink: Sink | None,
    deadline: asyncio.Timeout,
    seconds: float,
) -> None:
    coding = ",".join([value for name, value in response.headers if name == "content-encoding"])
    decoder = Decoder(coding) if coding else None
    progress = 0
    while chunk := await stream.read():
        response.size += len(chunk)
        for piece in decoder.feed(chunk) if decoder else (chunk,):
            if not buffer.add(piece, is_download=sink is not None):
                return
            if sink:
                await sink.write(piece)
        progress += len(chunk)
        if sink and progress >= _PROGRESS_BYTES:
            progress = 0
            deadline.reschedule(asyncio.get_running_loop().time() + seconds)
    if decoder:
        decoder.end()


async def _error_page(
    stream: BodyStream, response: Response, deadline: asyncio.Timeout, seconds: float
) -> bytes | None:
    """As much of an error's body as comes promptly, to tell a block by. The status stands if none does."""
    buffer = _BodyBuffer(block_pages.MAX_BYTES, truncate=True)
    with suppress(TimeoutError, CodingError, TransportError):
        async with asyncio.timeout(min(seconds, _ERROR_PAGE_SECONDS)):
            await _read(stream, response, buffer, None, deadline, seconds)
    return buffer.content() or None


def _is_unrequested_part(request: Request, response: Response) -> bool:
    if any(name.lower() == "range" for name, _ in request.headers):
        return False
    whole = re.fullmatch(r"bytes 0-(\d{1,18})/(\d{1,18})", (response.header("content-range") or "").strip())
    return not whole or int(whole[1]) + 1 != int(whole[2])
