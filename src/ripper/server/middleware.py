"""The ASGI middleware that decides which requests get in, and adds security headers to every response.

`app` wraps all routes in it, so no handler checks access for itself.
"""

from __future__ import annotations

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Set

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ripper.server.options import ServerOptions
from ripper.server.responses import HttpError

_AUTHORITY = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::[0-9]{1,5})?")
_SECURITY_HEADERS = {
    # Scraped files are served too, and must never run as a page of this origin. The web page sets its own.
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class SecurityMiddleware:
    """Checks the Host, the Origin and the API key before routing. `public_paths` need no key."""

    def __init__(self, app: ASGIApp, options: ServerOptions, public_paths: Set[str]) -> None:
        self._app = app
        self._options = options
        self._public_paths = public_paths
        self._key_digest = _digest(options.key.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        error = self._check(scope)
        app = error.response() if error else self._app
        await app(scope, receive, send_with_headers)

    def _check(self, scope: Scope) -> HttpError | None:
        """Return the error to respond with, or None if the request may go on."""
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not is_allowed_host(host, self._options):
            return HttpError(403, f'This server does not answer to the Host "{host}". See --allow-host.')
        origin = headers.get("origin")
        if origin is not None and not is_allowed_origin(origin.lower(), host, self._options):
            return HttpError(403, f'Pages of the Origin "{origin}" may not call this server.')
        if scope["path"] in self._public_paths:
            return None
        key = headers.get("x-api-key")
        # Digests are compared so that the time taken does not reveal even the key's length.
        if key is None or not hmac.compare_digest(_digest(key.encode("latin-1")), self._key_digest):
            message = "Send the API key in the X-API-Key header." if key is None else "The API key is wrong."
            return HttpError(401, message, headers={"WWW-Authenticate": 'ApiKey header="X-API-Key"'})
        return None


def is_allowed_host(authority: str, options: ServerOptions) -> bool:
    """Check a Host header, as a defence against DNS rebinding.

    A name must be localhost or one that the operator gave, since any other may be a hostile page's own,
    pointed at this address. An IP address cannot be rebound. It passes if it is loopback, or if the server
    listens beyond loopback.
    """
    name = _host_of(authority)
    if name is None:
        return False
    if name in ("localhost", options.host.lower(), *options.allowed_hosts):
        return True
    try:
        return ipaddress.ip_address(name).is_loopback or not is_loopback(options.host)
    except ValueError:
        return False


def is_allowed_origin(origin: str, host: str, options: ServerOptions) -> bool:
    """Check that an Origin header names the server's own web page, and not another site's."""
    scheme, _, authority = origin.partition("://")
    if scheme not in ("http", "https"):
        return False
    # A proxy in front of us may rewrite Host, but passes on the browser's Origin.
    return authority == host or authority in options.allowed_hosts


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _host_of(authority: str) -> str | None:
    match = _AUTHORITY.fullmatch(authority)
    return (match["v6"] or match["name"]) if match else None


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
