"""The ASGI application: the guards, then the API's routes and the page's."""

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
from ripper.server.responses import API, ApiError, invalid_request, json_response, success
from ripper.server.routes import jobs, services, wizard
from ripper.server.routes.openapi import describe_api
from ripper.server.routes.operations import Backend, Operation
from ripper.server.routes.static_files import page_routes

log = logging.getLogger("ripper.serve")

OPERATIONS = tuple(
    each
    for module in (services, jobs, wizard)
    for each in vars(module).values()
    if isinstance(each, Operation)
)


def create_app(backend: Backend) -> ASGIApp:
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
    for path, group in groupby(sorted(OPERATIONS, key=lambda each: each.path), lambda each: each.path):
        by_method = {each.method: each for each in group}
        routes.append(Route(path, endpoint(by_method), methods=list(by_method)))
    expected = (HTTPException, ApiError, InputError, RunError, Exception)
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(expected, _error_response))
    app.router.redirect_slashes = False
    return SecurityMiddleware(app, backend.options, {route.path for route in public})


async def _error_response(request: Request, error: Exception) -> Response:
    return _as_api_error(request, error).response()


def _as_api_error(request: Request, error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, InputError):
        return invalid_request(*error.faults)
    if isinstance(error, RunError):
        log.error("%s", error)
        return ApiError(503, str(error))
    if not isinstance(error, HTTPException):
        return ApiError(500, "This is a bug in Ripper. The server's log has the traceback.")
    path = request.scope["path"][:200]
    if error.status_code == 405:
        allowed = sorted(set((error.headers or {}).get("Allow", "").split(", ")) - {"HEAD"})
        message = f"{path} does not take {request.method}. Use {' or '.join(allowed)}."
        return ApiError(405, message, headers=error.headers)
    return ApiError(error.status_code, f"There is no route {path}. {_route_hint(path)}")


def _route_hint(path: str) -> str:
    """Follow the path for as long as some route does, and say what could have come next."""
    words = [word for word in path.removeprefix(API).split("/") if word]
    if words == ["health"]:
        return 'Did you mean "/health"?'
    routes = [each.path.removeprefix(f"{API}/").split("/") for each in OPERATIONS]
    reached = API
    for word in words:
        onward = [route[1:] for route in routes if route and (route[0] == word or route[0].startswith("{"))]
        if not onward:
            break
        routes, reached = onward, f"{reached}/{word}"
    else:
        if [] in routes:
            return f'Did you mean "{reached}"?'
    following = sorted({route[0] for route in routes if route})
    return (
        f"Under {reached} there are: {', '.join(following)}." if following else f'Did you mean "{reached}"?'
    )
