"""One try: a request sent and its body read, within the limits of time and size."""

from __future__ import annotations

import asyncio
import re

from ripper.fetch.codings import CodingError, Decoder
from ripper.fetch.desk import Turn
from ripper.fetch.redirects import Hop
from ripper.fetch.retries import is_transient, was_declined
from ripper.fetch.wires.choice import Wires
from ripper.fetch.wires.protocol import Incoming, WireError
from ripper.http.mediatypes import SNIFFED_BYTES, declared_type, is_text, may_be_text, media_type_of
from ripper.http.messages import Request, Sink
from ripper.http.replies import HeaderPairs, Reply
from ripper.settings.model import Settings

MAX_KEPT_DOWNLOAD = 4 * 1024 * 1024  # a larger streamed body is not copied into the page store
MAX_ERROR_BODY = 1024 * 1024
_PROGRESS = 64 * 1024  # a download gets the whole timeout again for each of these


def too_large(limit: int) -> str:
    return f"the body is larger than {limit:,} bytes (maxBytes)"


def _is_unasked_part(hop: Hop, headers: HeaderPairs) -> bool:
    if any(name.lower() == "range" for name, _ in hop.headers):
        return False
    whole = re.fullmatch(r"bytes 0-(\d{1,18})/(\d{1,18})", dict(headers).get("content-range", "").strip())
    return not whole or int(whole[1]) + 1 != int(whole[2])


class _Body:
    """Gathers decoded pieces, and says when to stop."""

    __slots__ = ("_declared", "_pieces", "_size", "limit", "truncate")

    def __init__(self, limit: int, truncate: bool, must_be_text_as: str | None) -> None:
        self.limit = limit
        self.truncate = truncate
        self._declared = must_be_text_as
        self._pieces: list[bytes] = []
        self._size = 0

    def add(self, piece: bytes, *, streamed: bool) -> bool:
        """Whether more is wanted."""
        self._size += len(piece)
        if self._size > self.limit and not self.truncate:
            raise WireError(too_large(self.limit), kind="too-large", lasting=True)
        if streamed and self._size > MAX_KEPT_DOWNLOAD:
            self._pieces.clear()
            return True
        self._pieces.append(piece)
        if self._declared is not None and self._size >= SNIFFED_BYTES:
            head, declared, self._declared = b"".join(self._pieces), self._declared, None
            if not is_text(media_type_of(declared, head)):
                # Enough for each reader of the stored reply to see what it is.
                self.limit, self.truncate = SNIFFED_BYTES, True
        return self._size <= self.limit

    def whole(self) -> bytes | None:
        return b"".join(self._pieces)[: self.limit] if self._pieces or not self._size else None


class Exchanger:
    def __init__(self, settings: Settings, wires: Wires) -> None:
        self._settings = settings
        self._wires = wires

    async def attempt(
        self, hop: Hop, turn: Turn, request: Request, sink: Sink | None, attempts: int
    ) -> tuple[Reply, bool]:
        """The reply, and whether another try might do better and is safe."""
        wire, proxy = self._wires.route(hop.url)  # outside the deadline, since it may import a library
        seconds = self._settings.timeout_ms / 1000
        status = 0
        headers: HeaderPairs = ()
        try:
            async with asyncio.timeout(seconds) as deadline:
                incoming = await wire.send(hop, turn, proxy)
                try:
                    status, headers = incoming.status, incoming.headers
                    body = await self._read(incoming, hop, request, sink, deadline)
                finally:
                    await incoming.close()
        except TimeoutError:
            fault = WireError(f"no whole response within {seconds:g} s (timeoutMs)", kind="timeout")
        except CodingError as error:
            fault = WireError(f"the compressed body is damaged: {error}")
        except WireError as error:
            fault = error
        else:
            again = is_transient(status) and (request.repeatable or was_declined(status))
            return Reply(hop.url, status, headers, body, attempts=attempts), again
        again = not fault.lasting and (request.repeatable or not fault.sent)
        return Reply(hop.url, status, headers, None, fault.kind, str(fault), attempts), again

    async def _read(
        self, incoming: Incoming, hop: Hop, request: Request, sink: Sink | None, deadline: asyncio.Timeout
    ) -> bytes | None:
        body = self._body_for(incoming, hop, request)
        if body is None:
            return None
        sink = sink if incoming.status < 300 else None
        coding = ",".join([value for name, value in incoming.headers if name == "content-encoding"])
        decoder = Decoder(coding) if coding else None
        progress = 0
        while chunk := await incoming.read():
            for piece in decoder.feed(chunk) if decoder else (chunk,):
                if not body.add(piece, streamed=sink is not None):
                    return body.whole()
                if sink:
                    await sink.write(piece)
            if sink and (progress := progress + len(chunk)) >= _PROGRESS:
                progress = 0
                deadline.reschedule(asyncio.get_running_loop().time() + self._settings.timeout_ms / 1000)
        if decoder:
            decoder.end()
        return body.whole()

    def _body_for(self, incoming: Incoming, hop: Hop, request: Request) -> _Body | None:
        """None if the body is not to be read."""
        status, headers = incoming.status, incoming.headers
        if status >= 300:
            is_redirect = status < 400 and any(name == "location" for name, _ in headers)
            return None if is_redirect or not request.any_status else _Body(MAX_ERROR_BODY, True, None)
        if status == 206 and _is_unasked_part(hop, headers):
            raise WireError("the server sent only a part of the body (206)")
        declared = None if request.binary else declared_type(headers)
        if declared is not None and not may_be_text(declared):
            return None
        limit = request.max_bytes or self._settings.max_bytes
        length = next((value for name, value in headers if name == "content-length"), "")
        # A body of a vague type is read a little first: if it is no text, its size does not matter.
        is_wanted = hop.method != "HEAD" and not request.truncate and (declared is None or is_text(declared))
        if is_wanted and length.isdecimal() and float(length) > limit:
            raise WireError(too_large(limit), kind="too-large", lasting=True)
        return _Body(limit, request.truncate, declared)
