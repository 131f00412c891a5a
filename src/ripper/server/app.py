"""Builds the ASGI application from the routes, and turns any exception into a JSON error response.

`main` calls `create_app`, and hands the result to uvicorn.
"""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Mapping
from itertools import groupby

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ripper.errors import InputError, RunError
from ripper.server.middleware import SecurityMiddleware
from ripper.server.responses import API, HttpError, invalid_request, json_response, success
from ripper.server.routes import jobs, services, wizard
from ripper.server.routes.openapi import describe_api
from ripper.server.routes.operations import Backend, Operation
from ripper.server.routes.static_files import page_routes

log = logging.getLogger("ripper.serve")

# The `operation` decorator replaces each handler in its module by an Operation.
OPERATIONS = tuple(
    each
    for module in (services, jobs, wizard)
    for each in vars(module).values()
    if isinstance(each, Operation)
)


def create_app(backend: Backend) -> ASGIApp:
    """Return the API and the web page, wrapped in the security middleware."""
    description = describe_api(OPERATIONS)

    async def health(_: Request) -> Response:
        return success({"status": "ok"})

    async def openapi(_: Request) -> Response:
        return json_response(description)

    def endpoint(by_method: Mapping[str, Operation]) -> Callable[[Request], Awaitable[Response]]:
        async def handle(request: Request) -> Response:
            operation = by_method["GET" if request.method == "HEAD" else request.method]
            return await operation.handle(request, backend)

        return handle

    public = [Route("/health", health), *page_routes()]
    routes = [*public, Route("/openapi.json", openapi), Route(f"{API}/openapi.json", openapi)]
    # One Route for each path, so that a 405 can list all the methods that the path takes.
    for path, group in groupby(sorted(OPERATIONS, key=lambda each: each.path), lambda each: each.path):
        by_method = {each.method: each for each in group}
        routes.append(Route(path, endpoint(by_method), methods=list(by_method)))
    handled = (HTTPException, HttpError, InputError, RunError, Exception)
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(handled, _error_response))
    app.router.redirect_slashes = False
    return SecurityMiddleware(app, backend.options, {route.path for route in public})


async def _error_response(request: Request, error: Exception) -> Response:
    return _as_api_error(request, error).response()


def _as_api_error(request: Request, error: Exception) -> HttpError:
    if isinstance(error, HttpError):
        return error
    if isinstance(error, InputError):
        return invalid_request(*error.faults)
    if isinstance(error, RunError):
        log.error("%s", error)
        return HttpError(503, str(error))
    if not isinstance(error, HTTPException):
        return HttpError(500, "This is a bug in Ripper. The server's log has the traceback.")
    path = request.scope["path"][:200]
    if error.status_code == 405:
        allowed = sorted(set((error.headers or {}).get("Allow", "").split(", ")) - {"HEAD"})
        message = f"{path} does not take {request.method}. Use {' or '.join(allowed)}."
        return HttpError(405, message, headers=error.headers)
    return HttpError(error.status_code, f"There is no route {path}. {_route_hint(path)}")


def _route_hint(path: str) -> str:
    """Return a hint for a 404: follow `path` as far as any route matches, and say what can come next."""
    segments = [segment for segment in path.removeprefix(API).split("/") if segment]
    if segments == ["health"]:
        return 'Did you mean "/health"?'
    routes = [each.path.removeprefix(f"{API}/").split("/") for each in OPERATIONS]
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
