"""One HTTP/1.1 reply, read by llhttp from its bytes as they come. No I/O."""

from __future__ import annotations

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from ripper.fetch.wires.protocol import WireError, header_pairs
from ripper.fetch.wires.untidy import UntidyBody, body_length, not_http, read_head
from ripper.http.replies import HeaderPairs

MAX_HEAD_BYTES = 256 * 1024  # as in Chromium. It bounds trailers and interim replies too


class ReplyParser:
    """Give it `feed` and, when the connection ends, `end`. The `on_` methods are llhttp's."""

    def __init__(self, *, head_only: bool = False) -> None:
        self.status = 0  # until the head is whole
        self.headers: HeaderPairs = ()
        self.pieces: list[bytes] = []  # of the body, for the reader to take
        self.is_whole = False
        self.fault: WireError | None = None
        # True only after one whole, tidy reply and nothing else, so that no byte can pass for the next one's.
        self.keeps_alive = False
        self._head_only = head_only
        self._untidy: UntidyBody | None = None
        self._received: bytes | None = b""  # until the body begins, to read again if llhttp refuses it
        self._fields: list[tuple[bytes, bytes]] = []
        self._without_body = 0
        self._llhttp: HttpResponseParser | None = self._new_llhttp()

    @property
    def is_untouched(self) -> bool:
        return self._received == b""

    def feed(self, data: bytes) -> None:
        if self.is_whole or self.fault:
            self.keeps_alive = False
            return
        self._without_body += len(data)
        if self._received is not None:
            self._received += data
        try:
            self._parse(data)
            if self._without_body > MAX_HEAD_BYTES and not self.is_whole:
                raise WireError(f"the reply has more than {MAX_HEAD_BYTES:,} bytes of headers")
        except WireError as fault:
            self.fault = fault
        if self.is_whole or self.fault:
            self._llhttp = None  # which refers to this, and would keep the body until the next collection

    def end(self, *, broken_by: str | None = None) -> None:
        """`broken_by` is the fault, unless the server closed the connection in good order."""
        self.keeps_alive, self._llhttp = False, None
        if self.is_whole or self.fault:
            return
        if self.status and broken_by is None and body_length(self.headers) is None:
            self.is_whole = True
        elif not self.status and self._received and not b"HTTP".startswith(self._received.lstrip()[:4]):
            self.fault = not_http(self._received)
        else:
            missing = "the end of the body" if self.status else "the reply"
            cause = f": {broken_by}" if broken_by else ""
            self.fault = WireError(f"the connection broke before {missing}{cause}")

    def _new_llhttp(self) -> HttpResponseParser:
        llhttp = HttpResponseParser(self)
        llhttp.set_dangerous_leniencies(
            lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )
        return llhttp

    def _parse(self, data: bytes) -> None:
        if self._llhttp is not None:
            try:
                return self._llhttp.feed_data(data)
            except (HttpParserError, HttpParserUpgrade) as error:
                self._llhttp, self.keeps_alive = None, False
                if self.is_whole:
                    return None
                if self._received is None:
                    raise WireError(f"the body is not valid HTTP: {error}") from None
        if self._untidy is None:
            if not (head := read_head(self._received or b"")):
                return None
            self.status, self.headers, data = head
            self._untidy, self._received = UntidyBody(self.status, self.headers), None
        if not self._head_only:
            for piece in self._untidy.feed(data):
                self.on_body(piece)
        self.is_whole = self._head_only or self._untidy.is_whole
        return None

    def on_message_begin(self) -> None:
        self.keeps_alive = False
        self._fields.clear()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._fields.append((name, value.rstrip()))

    def on_headers_complete(self) -> None:
        assert self._llhttp is not None
        if not self.status and (status := self._llhttp.get_status_code()) >= 200:
            self.status, self.headers = status, header_pairs(self._fields)
            self.is_whole = self._head_only

    def on_body(self, piece: bytes) -> None:
        if self.status and not self.is_whole:
            self._without_body, self._received = 0, None
            self.pieces.append(piece)

    def on_message_complete(self) -> None:
        assert self._llhttp is not None
        if self.status and not self.is_whole:
            self.is_whole = True
            self.keeps_alive = self._llhttp.should_keep_alive()
