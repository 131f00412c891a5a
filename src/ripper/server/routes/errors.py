"""Turns any exception that a request meets into the API's error response. `app` installs the handler."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException

from ripper.errors import Fault, InputError, RunError
from ripper.schemacheck import dotted, schema_faults
from ripper.server.responses import API, HttpError, invalid_request
from ripper.server.routes.router import described, parameter_schemas

log = logging.getLogger("ripper.serve")

HANDLED = (HTTPException, RequestValidationError, HttpError, InputError, RunError, Exception)
_NUMBER = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,18})?")


async def error_response(request: Request, error: Exception) -> Response:
    return _as_api_error(request, error).response()


def _as_api_error(request: Request, error: Exception) -> HttpError:
    if isinstance(error, HttpError):
        return error
    if isinstance(error, InputError):
        return invalid_request(*error.faults)
    if isinstance(error, RequestValidationError):
        return invalid_request(*dict.fromkeys(_validation_faults(request, error)))
    if isinstance(error, RunError):
        log.error("%s", error)
        return HttpError(503, str(error))
    if not isinstance(error, HTTPException):
        return HttpError(500, "This is a bug in Ripper. The server's log has the traceback.")
    path = request.scope["path"][:200]
    if error.status_code == 405:
        allowed = _allowed_methods(request)
        message = f"{path} does not take {request.method}. Use {' or '.join(sorted(allowed - {'HEAD'}))}."
        return HttpError(405, message, headers={"Allow": ", ".join(sorted(allowed))})
    hint = _route_hint(path, request.app.openapi()["paths"])
    return HttpError(error.status_code, f"There is no route {path}. {hint}")


def _validation_faults(request: Request, error: RequestValidationError) -> Iterator[Fault]:
    """Word what pydantic refused as Ripper words any bad input, by checking it against its JSON Schema.

    pydantic's own messages have no cure, and give one for each member of a union. They are the fallback.
    """
    body_faults = _body_faults(request, error.body) if "requestBody" in described(request) else []
    for each in error.errors():
        source, *path = each["loc"]
        faults = (
            body_faults if source == "body" else _parameter_faults(request, source, path[0], each["input"])
        )
        yield from faults or [Fault(f"{each['msg']}.", place=dotted(path) or source)]


def _body_faults(request: Request, body: object) -> list[Fault]:
    schema = described(request)["requestBody"]["content"]["application/json"]["schema"]
    faults = schema_faults(body, {**schema, "components": request.app.openapi()["components"]})
    return [fault if fault.place else fault.within("body") for fault in faults]


def _parameter_faults(request: Request, source: str, name: str, given: object) -> list[Fault]:
    schema = parameter_schemas(request, source).get(name, {})
    schema = schema.get("anyOf", [schema])[0]  # an optional parameter can be left out, but cannot be null
    if schema.get("type") in ("integer", "number") and isinstance(given, str) and _NUMBER.fullmatch(given):
        given = float(given) if "." in given else int(given)
    return [fault.within(name) for fault in schema_faults(given, schema)]


def _allowed_methods(request: Request) -> set[str]:
    """Return the methods of every route on the request's path. FastAPI names only the first route's."""
    routes = iter_route_contexts(request.app.routes)
    on_path = (route for route in routes if route.path_regex.match(request.scope["path"]))
    return {method for route in on_path for method in route.methods or ()}


def _route_hint(path: str, templates: Iterable[str]) -> str:
    """Return a hint for a 404: follow `path` as far as any route matches, and say what can come next."""
    segments = [segment for segment in path.removeprefix(API).split("/") if segment]
    if segments == ["health"]:
        return 'Did you mean "/health"?'
    routes = [each.removeprefix(f"{API}/").split("/") for each in templates if each.startswith(API)]
    reached = API
    for segment in segments:
        matching = [
            route[1:] for route in routes if route and (route[0] == segment or route[0].startswith("{"))
        ]
        if not matching:
            break
        routes, reached = matching, f"{reached}/{segment}"
    else:
        if [] in routes:
            return f'Did you mean "{reached}"?'
    following = sorted({route[0] for route in routes if route})
    if following:
        return f"Under {reached} there are: {', '.join(following)}."
    return f'Did you mean "{reached}"?'
