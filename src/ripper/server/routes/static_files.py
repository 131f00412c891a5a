"""Serves the web page from `server/static/`. Its files hold no data, so they need no API key."""

from __future__ import annotations

import secrets
from importlib.resources import files
from pathlib import PurePath

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# The frame that shows a snapshot inherits this policy. The nonce lets the snapshot's own styles apply.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self' blob: data:;"
    " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def page_routes() -> list[Route]:
    static = files("ripper.server") / "static"
    shell = (static / "index.html").read_text("utf-8")

    async def index(_: Request) -> Response:
        nonce = secrets.token_urlsafe(16)
        headers = {"Content-Security-Policy": _POLICY.format(nonce=nonce)}
        return Response(shell.replace("{nonce}", nonce), headers=headers, media_type="text/html")

    assets = {
        file.name: file.read_bytes() for file in static.iterdir() if PurePath(file.name).suffix in _TYPES
    }
    # The page uses the same palette as the HTML report.
    colours = files("ripper.reports.html") / "colours.css"
    assets["base.css"] = colours.read_bytes() + assets["base.css"]
    return [Route("/", index), *(_asset(name, content) for name, content in assets.items())]


def _asset(name: str, content: bytes) -> Route:
    async def serve(_: Request) -> Response:
        return Response(content, media_type=_TYPES[PurePath(name).suffix])

    return Route(f"/static/{name}", serve)
