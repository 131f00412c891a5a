"""The seam between the fetcher and the libraries that hold connections."""

from __future__ import annotations

import os
import socket
import ssl
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol
from urllib.parse import quote

from ripper.errors import FailureKind, RunError
from ripper.fetch.desk import Turn
from ripper.fetch.redirects import Hop
from ripper.http.replies import HeaderPairs

_ASCII = bytes(range(0x20, 0x7F))
_OPEN_FILES = 16_384


class WireError(Exception):
    def __init__(
        self, message: str, *, kind: FailureKind = "network", sent: bool = True, lasting: bool = False
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.sent = sent  # the server may have seen the request
        self.lasting = lasting  # another try would end the same


class Incoming(Protocol):
    """A response whose head has arrived."""

    status: int
    headers: HeaderPairs

    async def read(self) -> bytes:
        """The next bytes of the body, still in their content coding; empty at its end."""

    async def close(self) -> None: ...


class Wire(Protocol):
    async def send(self, hop: Hop, turn: Turn, proxy: str | None) -> Incoming:
        """Raises WireError, as `Incoming.read` does."""

    async def close(self) -> None: ...


def header_pairs(raw: Iterable[tuple[bytes, bytes]]) -> HeaderPairs:
    return tuple(
        [
            (
                name.decode("latin-1").lower(),
                value.decode() if value.isascii() else _beyond_ascii(name, value),
            )
            for name, value in raw
        ]
    )


def _beyond_ascii(name: bytes, value: bytes) -> str:
    if name.lower() == b"location":
        return quote(value, safe=_ASCII)  # whatever their encoding, the server gets its own bytes back
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")


def tls_context() -> ssl.SSLContext:
    """Trusts what SSL_CERT_FILE or SSL_CERT_DIR names, else Mozilla's authorities and the system's."""
    import certifi

    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    try:
        context = ssl.create_default_context(cafile=file, capath=folder)
    except OSError as error:
        raise RunError(f"SSL_CERT_FILE: {file} cannot be read as PEM certificates: {error}") from error
    if not (file or folder):
        context.load_verify_locations(certifi.where())
    return context


def untrusted(error: BaseException) -> WireError:
    reason = str(getattr(error, "verify_message", None) or error).rstrip(".")
    cure = "If it comes from an authority of your own, name that authority's PEM file in SSL_CERT_FILE"
    return WireError(f"the server's certificate is not trusted: {reason}. {cure}", sent=False, lasting=True)


def reason_for(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return f"TLS failed ({error.reason.lower().replace('_', ' ')})"
    if error.errno and not isinstance(error, socket.gaierror | ssl.SSLError):
        return os.strerror(error.errno)
    return error.strerror or str(error) or "it closed the connection"


def allow_many_sockets() -> None:
    """A run over many hosts has more connections than the usual soft limit of 256 or 1,024 open files."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES, hard)
            )
