"""A connection to a proxy itself, to learn whether it is up and for the browser's relay.

wreq's errors do not always tell a proxy that is down from a site that is, and a timeout never does. So the
proxy is asked something that needs no site.
"""

from __future__ import annotations

import asyncio
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from ripper.fetch.certificates import Authorities
from ripper.http.outages import WRONG_LOGIN

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

DEFAULT_PORTS = {"http": 80, "https": 443, **dict.fromkeys(("socks4", "socks4a", "socks5", "socks5h"), 1080)}

# RFC 1928 and RFC 1929.
_SOCKS_VERSION, _NO_LOGIN, _BY_PASSWORD = b"\5", b"\0", b"\2"
_SOCKS_CONNECT_TO_NAME = b"\5\1\0\3"
_SOCKS_ADDRESS_BYTES = {1: 4, 4: 16}  # by type. A name begins with its length
_SOCKS4_CONNECT, _SOCKS4_GRANTED = b"\4\1", 90


class ProxyDown(Exception):
    """The proxy itself cannot be used. The message says why, and holds no password."""


def is_socks(proxy: str) -> bool:
    return proxy.lower().startswith("socks")


async def connect(proxy: str, seconds: float) -> Streams:
    """Connect to a proxy, and log in if it speaks SOCKS5. Raises ProxyDown."""
    parts = urlsplit(proxy)
    tls = _tls(os.environ.get("SSL_CERT_FILE")) if parts.scheme == "https" else None
    with _as_proxy_down(seconds):
        async with asyncio.timeout(seconds):
            port = parts.port or DEFAULT_PORTS[parts.scheme]
            reader, writer = await asyncio.open_connection(parts.hostname, port, ssl=tls)
            try:
                if parts.scheme.startswith("socks5"):
                    await _socks_login(parts, reader, writer)
            except BaseException:
                writer.transport.abort()
                raise
    return reader, writer


async def why_down(proxy: str, seconds: float) -> str | None:
    """Why the proxy cannot be used, or None if it answers within `seconds`."""
    try:
        reader, writer = await connect(proxy, seconds)
        try:
            if not is_socks(proxy):
                # RFC 9110 7.6.2: this is for the proxy alone. Any answer will do, also an error.
                host = urlsplit(proxy).netloc.rpartition("@")[2]
                writer.write(f"OPTIONS * HTTP/1.1\r\nHost: {host}\r\nMax-Forwards: 0\r\n\r\n".encode())
                with _as_proxy_down(seconds):
                    await asyncio.wait_for(reader.readexactly(1), seconds)
        finally:
            writer.transport.abort()
    except ProxyDown as error:
        return str(error)
    return None


async def open_socks_tunnel(proxy: str, streams: Streams, hostname: str, port: int) -> bool:
    """Have a SOCKS proxy connect to a site. Return whether it could."""
    reader, writer = streams
    if (parts := urlsplit(proxy)).scheme.startswith("socks4"):
        writer.write(await _socks4_request(parts, hostname, port))
        return (await reader.readexactly(8))[1] == _SOCKS4_GRANTED
    writer.write(_SOCKS_CONNECT_TO_NAME + _counted(hostname.encode()) + port.to_bytes(2))
    _, refusal, _, address_type = await reader.readexactly(4)
    if refusal:
        return False
    await reader.readexactly((_SOCKS_ADDRESS_BYTES.get(address_type) or (await reader.readexactly(1))[0]) + 2)
    return True


async def _socks4_request(parts: SplitResult, hostname: str, port: int) -> bytes:
    """SOCKS4 takes only an IPv4 address. In SOCKS4a, the address 0.0.0.1 says that a name follows."""
    start, user = _SOCKS4_CONNECT + port.to_bytes(2), unquote_to_bytes(parts.username or "") + b"\0"
    if parts.scheme == "socks4a":
        return start + (1).to_bytes(4) + user + hostname.encode() + b"\0"
    found = await asyncio.get_running_loop().getaddrinfo(hostname, None, family=socket.AF_INET)
    return start + socket.inet_aton(str(found[0][4][0])) + user


async def _socks_login(
    parts: SplitResult, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    writer.write(_SOCKS_VERSION + _counted(_NO_LOGIN + _BY_PASSWORD if parts.username else _NO_LOGIN))
    answer = await reader.readexactly(2)
    if answer[:1] != _SOCKS_VERSION:
        raise ProxyDown("it does not speak SOCKS5")
    if answer[1:] == _BY_PASSWORD:
        login = (_counted(unquote_to_bytes(each or "")) for each in (parts.username, parts.password))
        writer.write(b"\1" + b"".join(login))
        answer = await reader.readexactly(2)
    if answer[1]:
        raise ProxyDown(WRONG_LOGIN)


def _counted(data: bytes) -> bytes:
    return bytes([len(data[:255])]) + data[:255]


@contextmanager
def _as_proxy_down(seconds: float) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise ProxyDown(f"no answer within {seconds:g} s") from None
    except ssl.SSLCertVerificationError:
        raise ProxyDown("its certificate is not trusted") from None
    except ssl.SSLError:
        raise ProxyDown("TLS failed") from None
    except (EOFError, ConnectionResetError):
        raise ProxyDown("it hangs up") from None
    except ConnectionRefusedError:
        raise ProxyDown("connection refused") from None
    except (OSError, UnicodeError) as error:
        raise ProxyDown(getattr(error, "strerror", None) or "it cannot be reached") from None


@cache
def _tls(_authorities_file: str | None) -> ssl.SSLContext:
    return Authorities().context
