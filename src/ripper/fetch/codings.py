"""Undoes content codings (RFC 9110 8.4) for the downloader.

The output comes a bounded piece at a time, so that a compression bomb meets the size limit before it fills
the memory. HTTP clients' own decoders are not used, because each of those tried silently returned a part of
the body for a gzip stream of two members, for stacked codings or for a stream that was cut short.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Protocol

from ripper.http.mediatypes import has_binary_bytes

_PIECE = 256 * 1024
_GZIP = b"\x1f\x8b"
MAX_CODINGS = 4


class CodingError(Exception):
    """The body is not what its Content-Encoding says, or ends too soon."""


class _Decompressor(Protocol):
    """Undoes one coding. `complete` says whether the data so far ends where the coding does."""

    def feed(self, data: bytes) -> Iterator[bytes]: ...

    @property
    def complete(self) -> bool: ...


class _Zlib:
    """gzip and deflate. Servers mix up the two and their wrappers, so the first bytes decide."""

    def __init__(self, gzip: bool) -> None:
        self._gzip = gzip
        self._held = b""
        self._inflater: zlib._Decompress | None = None
        self._plain = False
        self._ended = False

    @property
    def complete(self) -> bool:
        return self._plain or (self._inflater is not None and self._inflater.eof)

    def feed(self, data: bytes) -> Iterator[bytes]:
        data, self._held = self._held + data, b""
        while data and not self._ended:
            if self._plain:
                yield data
                return
            if self._inflater is None or self._inflater.eof:
                if len(data) < 2:
                    self._held = data
                    return
                self._start(data)
                continue
            try:
                piece = self._inflater.decompress(data, _PIECE)
                while len(piece) == _PIECE and not self._inflater.eof:
                    yield piece
                    piece = self._inflater.decompress(self._inflater.unconsumed_tail, _PIECE)
            except zlib.error as error:
                raise CodingError(str(error)) from None
            yield piece
            data = self._inflater.unused_data

    def _start(self, data: bytes) -> None:
        if data.startswith(_GZIP):  # RFC 1952 2.2: a file is a series of members
            self._inflater = zlib.decompressobj(31)
        elif self._inflater is not None:
            self._ended = True  # padding or a stray line after the last member, which browsers ignore too
        elif data[0] & 0x8F == 8 and int.from_bytes(data[:2]) % 31 == 0:
            self._inflater = zlib.decompressobj(15)
        elif self._gzip and not has_binary_bytes(data):
            self._plain = True  # something on the way has undone the coding and left the header
        else:
            self._inflater = zlib.decompressobj(-15)


class _Brotli:
    def __init__(self) -> None:
        import brotli

        self._error = brotli.error
        self._decoder = brotli.Decompressor()

    @property
    def complete(self) -> bool:
        return bool(self._decoder.is_finished())

    def feed(self, data: bytes) -> Iterator[bytes]:
        try:
            while not self.complete and (piece := self._decoder.process(data, output_buffer_limit=_PIECE)):
                yield piece
                data = b""
        except self._error as error:
            raise CodingError(str(error)) from None


class _Zstd:
    # The decoder has no limit on its output, and four bytes can stand for 128 KiB: so it gets small bites.
    _BITE = 256

    def __init__(self) -> None:
        import zstandard

        self._error = zstandard.ZstdError
        self._frames = zstandard.ZstdDecompressor(max_window_size=1 << 27)
        self._frame = self._frames.decompressobj()

    @property
    def complete(self) -> bool:
        return self._frame.eof

    def feed(self, data: bytes) -> Iterator[bytes]:
        try:
            for start in range(0, len(data), self._BITE):
                bite = data[start : start + self._BITE]
                while bite:
                    if self._frame.eof:
                        self._frame = self._frames.decompressobj()
                    yield self._frame.decompress(bite)
                    bite = self._frame.unused_data
        except self._error as error:
            raise CodingError(str(error)) from None


class Decoder:
    """Undoes the codings of one body. Names that are no coding ("utf-8", "none") are passed over."""

    def __init__(self, content_encoding: str) -> None:
        names = [name.strip() for name in content_encoding.lower().split(",")]
        if len(names) > MAX_CODINGS:
            raise CodingError(f"it has more than {MAX_CODINGS} codings")
        self._decompressors = [each for name in reversed(names) if (each := _decompressor_for(name))]
        self._fed = False

    def feed(self, data: bytes, depth: int = 0) -> Iterator[bytes]:
        self._fed = True
        if depth == len(self._decompressors):
            yield data
            return
        for piece in self._decompressors[depth].feed(data):
            if piece:
                yield from self.feed(piece, depth + 1)

    def end(self) -> None:
        """Call at the end of the body. Raises CodingError if a coding is unfinished."""
        if self._fed and not all(each.complete for each in self._decompressors):
            raise CodingError("it ends too soon")


def _decompressor_for(name: str) -> _Decompressor | None:
    if name in ("gzip", "x-gzip", "deflate"):
        return _Zlib(gzip=name != "deflate")
    if name in ("compress", "x-compress", "dcb", "dcz"):
        raise CodingError(f"{name} is not supported")
    return _Brotli() if name == "br" else _Zstd() if name == "zstd" else None
