"""HTTP/1.1 for the servers whose replies browsers read and strict parsers refuse.

A repeated Content-Length, a header line with no colon or bytes after the body are dangerous only on a
connection that is used again. So each request here has a connection of its own.
"""

from __future__ import annotations

import asyncio
import re
import ssl
from collections.abc import AsyncGenerator, Callable
from typing import Literal

from ripper.store.replies import HeaderPairs
from ripper.web.addresses import REFUSAL, Resolve, evident_addresses, is_private
from ripper.web.desk import Turn
from ripper.web.redirects import Hop
from ripper.web.urls import host_of, hostname_of, target_of
from ripper.web.wires.protocol import MAX_HEADER_BYTES, MAX_HEADERS, WireError, header_pairs, untrusted

_STATUS_LINE = re.compile(rb"\s*HTTP/[0-9.]+\s+([0-9]{3})\b", re.IGNORECASE)
_CHUNK_SIZE = re.compile(rb"\s*([0-9a-fA-F]{1,15})\s*(?:;.*)?\s*")
_FAULTS = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)
_PIECE = 64 * 1024


class _Incoming:
    def __init__(
        self, status: int, headers: HeaderPairs, body: AsyncGenerator[bytes], writer: asyncio.StreamWriter
    ) -> None:
        self.status = status
        self.headers = headers
        self._body = body
        self._writer = writer

    async def read(self) -> bytes:
        try:
            return await anext(self._body, b"")
        except _FAULTS as error:
            raise WireError("the connection broke before the end of the body") from error

    async def close(self) -> None:
        self._writer.transport.abort()
        await self._body.aclose()


class LenientWire:
    def __init__(self, resolve: Resolve, tls: Callable[[], ssl.SSLContext]) -> None:
        self._resolve = resolve
        self._tls = tls

    async def send(self, hop: Hop, turn: Turn, proxy: str | None) -> _Incoming:
        reader, writer = await self._connect(hop.url, turn.public_only)
        try:
            writer.write(_request(hop, turn))
            status, headers = await _head(reader)
            while status < 200:
                status, headers = await _head(reader)
            length = 0 if hop.method == "HEAD" or status in (204, 304) else _length(headers)
        except BaseException as error:
            writer.transport.abort()
            if isinstance(error, _FAULTS):
                raise WireError("the connection broke before the reply") from error
            raise
        return _Incoming(
            status, headers, _chunked(reader) if length == "chunked" else _plain(reader, length), writer
        )

    async def _connect(
        self, url: str, public_only: bool
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        hostname, port = hostname_of(url), host_of(url).rpartition("]")[2].partition(":")[2]
        tls = self._tls() if url.startswith("https") else None
        failure = OSError("it has no address")
        try:
            addresses = evident_addresses(hostname) or await self._resolve(hostname)
        except OSError as error:
            addresses, failure = [], error
        if public_only and any(map(is_private, addresses)):
            raise WireError(REFUSAL, kind="invalid", sent=False, lasting=True)
        for address in addresses:
            try:
                return await asyncio.open_connection(
                    address,
                    int(port or (443 if tls else 80)),
                    ssl=tls,
                    server_hostname=hostname if tls else None,
                    limit=MAX_HEADER_BYTES,
                )
            except ssl.SSLCertVerificationError as error:
                raise untrusted(error) from error
            except OSError as error:
                failure = error
        raise WireError(f"cannot connect to {host_of(url)}: {failure}", sent=False)

    async def close(self) -> None:
        pass


def _request(hop: Hop, turn: Turn) -> bytes:
    headers = {"Host": host_of(hop.url), **{name.title(): value for name, value in turn.headers.items()}}
    headers["Connection"] = "close"
    if hop.body is not None or hop.method in ("POST", "PUT", "PATCH"):
        headers["Content-Length"] = str(len(hop.body or b""))
    lines = [f"{hop.method} {target_of(hop.url)} HTTP/1.1", *map(": ".join, headers.items())]
    if any("\r" in line or "\n" in line for line in lines):
        raise WireError(
            "cannot be sent: a header holds a line break", kind="invalid", sent=False, lasting=True
        )
    return "\r\n".join([*lines, "", ""]).encode() + (hop.body or b"")


async def _head(reader: asyncio.StreamReader) -> tuple[int, HeaderPairs]:
    first = (await reader.readuntil()).strip() or await reader.readuntil()
    status = _STATUS_LINE.match(first)
    if status is None:
        raise WireError(f"the reply is not HTTP: it begins {first[:40]!r}")
    fields: list[tuple[bytes, bytes]] = []
    for _ in range(MAX_HEADERS):
        line = (await reader.readuntil()).rstrip(b"\r\n")
        if not line:
            return int(status[1]), header_pairs(fields)
        name, colon, value = line.partition(b":")
        if line[:1] in b" \t" and fields:  # RFC 9112 5.2: a folded line
            fields[-1] = fields[-1][0], fields[-1][1] + b" " + line.strip()
        elif colon:
            fields.append((name.strip(), value.strip()))
    raise WireError(f"the reply has more than {MAX_HEADERS:,} headers")


def _length(headers: HeaderPairs) -> int | Literal["chunked"] | None:
    """RFC 9112 6.3. None: the body ends with the connection."""
    if any(name == "transfer-encoding" and "chunked" in value.lower() for name, value in headers):
        return "chunked"
    lengths = {
        each.strip() for name, value in headers if name == "content-length" for each in value.split(",")
    }
    if len(lengths) > 1:
        raise WireError("the reply gives two different lengths for its body")
    return next((int(each) for each in lengths if each.isdecimal()), None)


async def _plain(reader: asyncio.StreamReader, left: int | None) -> AsyncGenerator[bytes]:
    while left != 0:
        piece = await reader.read(min(left or _PIECE, _PIECE))
        if not piece:
            if left is None:
                return
            raise EOFError
        left = None if left is None else left - len(piece)
        yield piece


async def _chunked(reader: asyncio.StreamReader) -> AsyncGenerator[bytes]:
    while size := _CHUNK_SIZE.fullmatch(await reader.readuntil()):
        left = int(size[1], 16)
        if not left:
            return
        while left:
            yield (piece := await reader.readexactly(min(left, _PIECE)))
            left -= len(piece)
        if (await reader.readuntil()).strip():
            break
    raise ValueError("a chunk is not the size that it says")
