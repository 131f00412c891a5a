"""The router on which the API's routes are declared. It adds to FastAPI's what the API promises of them all.

A body is JSON whatever its Content-Type, within limits of size and time. An empty query parameter counts as
left out, and an unknown one is refused. A GET route also takes HEAD.

A handler's name and docstring are public: they are its `operationId` and its description in `/openapi.json`.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode

import anyio
from fastapi import APIRouter, Request, Response, Security
from fastapi.datastructures import Headers
from fastapi.routing import APIRoute
from fastapi.security import APIKeyHeader
from starlette.requests import ClientDisconnect

from ripper.errors import Fault, InputError, did_you_mean
from ripper.jsonfile import parse_json
from ripper.schemacheck import shown
from ripper.server.responses import API, HttpError, invalid_request
from ripper.server.routes.dependencies import backend_of
from ripper.server.routes.models import Error, JsonObject
from ripper.textfile import decode_text

_READ_SECONDS = 30
_BODY_ERRORS = [400, 408, 413]
# This only describes the key. The middleware checks it, for unknown paths too.
_API_KEY = APIKeyHeader(name="X-API-Key", scheme_name="apiKey", auto_error=False)
_ERRORS = {
    400: "The body is not JSON.",
    401: "The key is missing or wrong.",
    403: "The Host or Origin is not this server's.",
    404: "There is no such thing.",
    408: "The body did not arrive in time.",
    409: "It cannot be done in the present state.",
    412: "A precondition failed, and nothing was changed. `ETag` has the present version, if there is one.",
    413: "The body is too large.",
    422: "Something in the request is invalid. Nothing was changed.",
    429: "The queue is full.",
    503: "The server cannot use its disk, or has no browser.",
}

Responses = dict[int | str, JsonObject]


def errors(*statuses: int) -> Responses:
    """Describe error statuses, for a route's `responses`. `Router` adds those that a route's form implies."""
    return {status: {"model": Error, "description": _ERRORS[status]} for status in statuses}


def content(media_type: str) -> Responses:
    """Describe a reply that is not JSON, for the `responses` of a route with `response_class=Response`."""
    return {200: {"content": {media_type: {}}}}


def described(request: Request) -> JsonObject:
    """Return the OpenAPI description of the operation that a request has reached."""
    methods: dict[str, JsonObject] = request.app.openapi()["paths"][request.scope["route"].path_format]
    return methods["get" if request.method == "HEAD" else request.method.lower()]


def parameter_schemas(request: Request, source: str) -> dict[str, JsonObject]:
    """Return the JSON Schema of each parameter that the request's route takes in "query" or "header"."""
    parameters = described(request).get("parameters", ())
    return {each["name"]: each["schema"] for each in parameters if each["in"] == source}


class Router(APIRouter):
    """Routes under /api/v1."""

    def __init__(self, *dependencies: Any) -> None:
        super().__init__(prefix=API, route_class=_Route, dependencies=[Security(_API_KEY), *dependencies])

    def add_api_route(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        implied = [401, 403, 422, 503]
        implied += [404] if "{" in path else []
        implied += _BODY_ERRORS if options["methods"] != ["GET"] else []
        implied += [409, 429] if options["status_code"] == 202 else []
        options["responses"] = dict(sorted((errors(*implied) | (options["responses"] or {})).items()))
        options["operation_id"] = endpoint.__name__
        super().add_api_route(path, endpoint, **options)
        if "GET" in options["methods"]:
            options.update(methods=["HEAD"], include_in_schema=False, responses=None, operation_id=None)
            super().add_api_route(path, endpoint, **options)


class _Route(APIRoute):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if not self.body_field:  # known only now that FastAPI has read the handler's signature
            self.responses = {key: each for key, each in self.responses.items() if key not in _BODY_ERRORS}

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            query = _checked_query(request)
            body = await _read_body(request) if self.body_field else b""
            return await handler(_ReadRequest(request, query, body))

        return handle


class _ReadRequest(Request):
    """A request as FastAPI is given it: its body is already parsed, and an empty one is `{}`."""

    def __init__(self, request: Request, query: str, body: bytes) -> None:
        headers = Headers(scope=request.scope).mutablecopy()
        headers["Content-Type"] = "application/json"  # `curl -d` sends JSON as a form
        scope = {**request.scope, "headers": headers.raw, "query_string": query.encode()}
        super().__init__(scope, request.receive)
        self._text = body or b"{}"
        self._value = _parse_body(self._text)

    async def body(self) -> bytes:
        return self._text

    async def json(self) -> Any:
        return self._value


def _checked_query(request: Request) -> str:
    """Return the query string without its empty parameters. Raises a 422 for an unknown one."""
    if not request.query_params:
        return ""
    known = parameter_schemas(request, "query")
    takes = f"This route takes {', '.join(known) or 'none'}."
    # A misspelt parameter is an error. Ignoring it would give the wrong jobs, or the first page for ever.
    if faults := [
        Fault(f"unknown parameter {shown(name)}.", did_you_mean(name, known) or takes, "query")
        for name in request.query_params
        if name not in known
    ]:
        raise invalid_request(*faults)
    return urlencode([(name, value) for name, value in request.query_params.multi_items() if value])


async def _read_body(request: Request) -> bytes:
    max_bytes = backend_of(request).options.max_body_bytes
    too_large = HttpError(413, f"The body is larger than {max_bytes} bytes.")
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
        raise HttpError(408, f"The body did not arrive within {_READ_SECONDS} s.") from None
    return bytes(body)


def _parse_body(body: bytes) -> Any:
    try:
        value = parse_json(body)
        json.dumps(value, ensure_ascii=False).encode()  # fails on a lone surrogate
    except InputError as error:
        raise HttpError(400, f"The body is not valid JSON: {error}") from None
    except UnicodeError:
        raise HttpError(400, "The body is not valid JSON: it holds half of a surrogate pair.") from None
    json.loads(decode_text(body, "").lstrip("\ufeff"), parse_float=_refuse_if_rounded)
    return value


def _refuse_if_rounded(written: str) -> None:
    """Raise a 422 unless a float holds every digit of a number. It holds those of 0.10000000000000001."""
    number = float(written)
    digits = written.lower().partition("e")[0].replace(".", "").strip("-0")
    held = f"{abs(number):.{max(len(digits) - 1, 0)}e}".partition("e")[0].replace(".", "").strip("0")
    if digits not in (held, repr(abs(number)).partition("e")[0].replace(".", "").strip("0")):
        cure = "Write a whole number without a point or an exponent, or send the number as text."
        raise invalid_request(Fault(f"{written[:40]} would be rounded to {number!r}.", cure, "body"))
