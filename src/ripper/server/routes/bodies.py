"""Reading a request's JSON within bounds."""

from __future__ import annotations

import json
from typing import Any

import anyio
from starlette.requests import ClientDisconnect, Request

from ripper.errors import InputError
from ripper.jsonfile import parse_json
from ripper.server.replies import Refusal

_READ_SECONDS = 30


async def read_json(request: Request, max_bytes: int) -> Any:
    """The body, whatever its Content-Type says: `curl -d` calls it a form. An empty body is `{}`."""
    too_large = Refusal(413, f"The body is larger than {max_bytes} bytes.")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > max_bytes:
        raise too_large
    body = bytearray()
    try:
        with anyio.fail_after(_READ_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_bytes:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, f"The body did not arrive within {_READ_SECONDS} s.") from None
    return _parse(bytes(body)) if body else {}


def _parse(body: bytes) -> Any:
    try:
        value = parse_json(body)
        json.dumps(value, ensure_ascii=False).encode()
    except InputError as error:
        raise Refusal(400, f"The body is not valid JSON: {error}") from None
    except UnicodeError:
        raise Refusal(400, "The body is not valid JSON: it holds half of a surrogate pair.") from None
    return value
