"""Reply heads that browsers read and a strict parser refuses: a repeated length, a line with no colon."""

from __future__ import annotations

import re
from typing import Literal

from ripper.store.replies import HeaderPairs
from ripper.web.wires.protocol import WireError, header_pairs

_STATUS_LINE = re.compile(rb"HTTP/[0-9.]+\s+([0-9]{3})\b", re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\n\r*\n")


def read_head(received: bytes) -> tuple[int, HeaderPairs, bytes] | None:
    """The final status, its headers and the bytes that follow them. None if more is needed."""
    while b"\n" in (received := received.lstrip()):
        status = _STATUS_LINE.match(received)
        if status is None:
            raise WireError(f"the reply is not HTTP: it begins {received[:40]!r}")
        end = _BLANK_LINE.search(received)
        if end is None:
            break
        head, received = received[: end.start()], received[end.end() :]
        if int(status[1]) >= 200:
            return int(status[1]), _headers(head.split(b"\n")[1:]), received
    return None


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


def tidy_head(status: int, headers: HeaderPairs) -> bytes:
    """A head after which a strict parser reads the body in the same way."""
    length = 0 if status in (204, 304) else body_length(headers)
    framing = "Transfer-Encoding" if length == "chunked" else "Content-Length"
    line = "" if length is None else f"{framing}: {length}\r\n"
    return f"HTTP/1.1 200 OK\r\n{line}\r\n".encode()
