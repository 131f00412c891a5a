"""One HTTP/1.1 reply, read by llhttp from its bytes as they come. No I/O."""

from __future__ import annotations

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from ripper.store.replies import HeaderPairs
from ripper.web.wires.protocol import WireError, header_pairs
from ripper.web.wires.untidy import body_length, read_head, tidy_head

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
        self._is_tidy = True
        self._received = b""  # until the head is whole
        self._fields: list[tuple[bytes, bytes]] = []
        self._without_body = 0
        self._llhttp: HttpResponseParser | None = self._new_llhttp()

    @property
    def is_untouched(self) -> bool:
        return not self.status and not self._received

    def feed(self, data: bytes) -> None:
        if self.is_whole or self.fault:
            self.keeps_alive = False
            return
        self._without_body += len(data)
        if not self.status:
            self._received += data
        try:
            self._parse(data)
            if self._without_body > MAX_HEAD_BYTES and not self.is_whole:
                raise WireError(f"the reply has more than {MAX_HEAD_BYTES:,} bytes of headers")
        except WireError as fault:
            self.fault = fault
        if self.is_whole or self.fault:
            self._llhttp = None  # which refers to this, and would keep the body until the next collection

    def end(self, *, cleanly: bool) -> None:
        self.keeps_alive, self._llhttp = False, None
        if self.is_whole or self.fault:
            return
        if self.status and cleanly and body_length(self.headers) is None:
            self.is_whole = True
        else:
            missing = "the end of the body" if self.status else "the reply"
            self.fault = WireError(f"the connection broke before {missing}")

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
                self._llhttp, self._is_tidy, self.keeps_alive = None, False, False
                if self.is_whole:
                    return None
                if self.status:
                    raise WireError(f"the body is not valid HTTP: {error}") from None
        if head := read_head(self._received):
            self.status, self.headers, rest = head
            self.is_whole, self._received = self._head_only, b""
            self._llhttp = self._new_llhttp()
            self._parse(tidy_head(self.status, self.headers) + rest)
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
            self.is_whole, self._received = self._head_only, b""

    def on_body(self, piece: bytes) -> None:
        if self.status and not self.is_whole:
            self._without_body = 0
            self.pieces.append(piece)

    def on_message_complete(self) -> None:
        assert self._llhttp is not None
        if self.status and not self.is_whole:
            self.is_whole = True
            self.keeps_alive = self._is_tidy and self._llhttp.should_keep_alive()
