"""Replies that browsers read and a strict parser refuses: a repeated length, a line with no colon."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from io import BytesIO
from typing import Literal

from ripper.fetch.wires.protocol import WireError, header_pairs
from ripper.http.replies import HeaderPairs

# A few stray bytes may come first, such as a script's byte-order mark.
_STATUS_LINE = re.compile(rb".{0,4}HTTP/[0-9.]+\s+([0-9]{3})(?![0-9])", re.IGNORECASE)
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,15})\s*(;|$)")
_TO_SPACES = bytes.maketrans(b"\r\0", b"  ")  # RFC 9110 5.5
_BLANK_LINE = re.compile(rb"\n\r*\n")


def read_head(received: bytes) -> tuple[int, HeaderPairs, bytes] | None:
    """The final status, its headers and the bytes that follow them. None if more is needed."""
    while b"\n" in (received := received.lstrip()):
        status = _STATUS_LINE.match(received)
        if status is None:
            raise not_http(received)
        end = _BLANK_LINE.search(received)
        if end is None:
            break
        head, received = received[: end.start()], received[end.end() :]
        if int(status[1]) >= 200:
            return int(status[1]), _headers(head.translate(_TO_SPACES).split(b"\n")[1:]), received
    return None


def not_http(received: bytes) -> WireError:
    return WireError(f"the reply is not HTTP: it begins {received[:40]!r}")


def _headers(lines: list[bytes]) -> HeaderPairs:
    fields: list[tuple[bytes, bytes]] = []
    for line in lines:
        name, colon, value = line.partition(b":")
        if line[:1] in b" \t" and fields:  # RFC 9112 5.2: a folded line
            fields[-1] = fields[-1][0], fields[-1][1] + b" " + line.strip()
        elif colon:
            fields.append((name.strip(), value.strip()))
    return header_pairs(fields)


def body_length(headers: HeaderPairs) -> int | Literal["chunked"] | None:
    """RFC 9112 6.3. None: the body ends with the connection."""
    if any(name == "transfer-encoding" and "chunked" in value.lower() for name, value in headers):
        return "chunked"
    lengths = {
        each.strip() for name, value in headers if name == "content-length" for each in value.split(",")
    }
    if len(lengths) > 1:
        raise WireError("the reply gives two different lengths for its body")
    return next((int(each) for each in lengths if re.fullmatch("[0-9]{1,18}", each)), None)


class UntidyBody:
    """Takes the place of llhttp after a head, or a first chunk, that it refused."""

    def __init__(self, status: int, headers: HeaderPairs) -> None:
        length = 0 if status in (204, 304) else body_length(headers)
        self.is_whole = length == 0
        self._is_chunked = length == "chunked"
        self._left = 0 if length == "chunked" else length or sys.maxsize  # of the body, or of this chunk
        self._next_line: Literal["size", "blank", "trailer"] = "size"
        self._unended = b""

    def feed(self, data: bytes) -> Iterator[bytes]:
        stream = BytesIO(self._unended + data)
        self._unended = b""
        while not self.is_whole and (part := stream.read(self._left) if self._left else stream.readline()):
            if self._left:
                self._left -= len(part)
                self.is_whole = not (self._left or self._is_chunked)
                yield part
            elif part.endswith(b"\n"):
                self._read_line(part.strip())
            else:
                self._unended = part

    def _read_line(self, line: bytes) -> None:
        if self._next_line == "trailer":
            self.is_whole = not line
        elif self._next_line == "blank" and not line:
            self._next_line = "size"
        elif self._next_line == "size" and (size := _CHUNK_SIZE.match(line)):
            self._left = int(size[1], 16)
            self._next_line = "blank" if self._left else "trailer"
        else:
            raise WireError(f"the body is not valid HTTP: {line[:40]!r} stands between its chunks")
