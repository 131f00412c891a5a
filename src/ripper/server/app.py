"""Builds the FastAPI application from the routers. `main` calls `create_app`, and hands it to uvicorn."""

from __future__ import annotations

from importlib.metadata import version
from typing import Literal

from fastapi import FastAPI
from starlette.types import ASGIApp

from ripper.server.middleware import SecurityMiddleware
from ripper.server.responses import API, JsonResponse
from ripper.server.routes import job_health, jobs, outputs, services, wizard
from ripper.server.routes.dependencies import Backend
from ripper.server.routes.errors import HANDLED, error_response
from ripper.server.routes.models import Reply
from ripper.server.routes.static_files import page_routes

_HEALTH = "/health"


class ServerHealth(Reply):
    status: Literal["ok"] = "ok"


def create_api() -> FastAPI:
    """Return the API alone. It can describe itself, but needs `create_app` to answer requests."""
    api = FastAPI(
        title="Ripper",
        version=version("ripper-dag"),
        docs_url=None,  # both pages load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        default_response_class=JsonResponse,
        exception_handlers=dict.fromkeys(HANDLED, error_response),
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    @api.get(_HEALTH, operation_id="health")
    @api.head(_HEALTH, include_in_schema=False)
    async def health() -> ServerHealth:
        """Whether the server is up."""
        return ServerHealth()

    @api.api_route(f"{API}/openapi.json", methods=["GET", "HEAD"], include_in_schema=False)
    async def openapi() -> JsonResponse:
        return JsonResponse(api.openapi())

    for module in (services, jobs, job_health, outputs, wizard):
        api.include_router(module.router)
    return api


def create_app(backend: Backend) -> ASGIApp:
    """Return the API and the web page, wrapped in the security middleware."""
    api, page = create_api(), page_routes()
    api.state.backend = backend
    api.routes.extend(page)
    # Not `add_middleware`, which would leave the response to a bug without the security headers.
    return SecurityMiddleware(api, backend.options, {_HEALTH, *(route.path for route in page)})
