"""Builds the OpenAPI 3.1 description from the routes' declarations. `app` serves it as `/openapi.json`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from ripper.schemacheck import Schema
from ripper.server.routes.operations import Operation
from ripper.server.routes.schemas import COMPONENTS, TEXT, record, ref

_PARAMETER = re.compile(r"\{(\w+)(?::\w+)?\}")
_ERRORS = {
    400: "The body is not JSON.",
    401: "The key is missing or wrong.",
    403: "The Host or Origin is not this server's.",
    404: "There is no such thing.",
    409: "It cannot be done in the present state.",
    413: "The body is too large.",
    422: "Something in the request is invalid. Nothing was changed.",
    429: "The queue is full.",
    503: "The server cannot use its disk, or has no browser.",
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A request that repeats a key gets the first one's job, and starts no other.",
    "schema": {"type": "string", "maxLength": 255},
}
_HEALTH = {
    "operationId": "health",
    "summary": "Whether the server is up.",
    "security": [],
    "responses": {"200": {"description": "OK"}},
}


def describe_api(operations: Iterable[Operation]) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {"/health": {"get": _HEALTH}}
    for each in operations:
        paths.setdefault(_PARAMETER.sub(r"{\1}", each.path), {})[each.method.lower()] = _describe(each)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Ripper", "version": version("ripper-dag")},
        "security": [{"apiKey": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"apiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key"}},
            "schemas": COMPONENTS,
        },
    }


def _describe(operation: Operation) -> dict[str, Any]:
    summary, _, description = inspect.cleandoc(operation.handler.__doc__ or "").partition("\n\n")
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": TEXT}
        for name in _PARAMETER.findall(operation.path)
    ]
    parameters += [{"name": name, "in": "query", "schema": each} for name, each in operation.query.items()]
    described: dict[str, Any] = {
        "operationId": operation.handler.__name__,
        "summary": summary,
        "description": description,
        "parameters": [*parameters, _IDEMPOTENCY_KEY] if 202 in operation.statuses else parameters,
        "responses": _responses(operation),
    }
    if operation.body is not None:
        required = "$ref" in operation.body or bool(operation.body.get("required"))
        described["requestBody"] = {"required": required, "content": _json(operation.body)}
    return described


def _responses(operation: Operation) -> dict[str, Any]:
    """Describe an operation's successes, its declared errors, and the errors that its shape implies."""
    if isinstance(operation.returns, str):
        content: dict[str, Any] = {operation.returns: {}}
    else:
        content = _json(record({"success": {"const": True}, **operation.returns}))
    errors = {401, 403, 422, 503, *operation.errors}
    errors |= {404} if "{" in operation.path else set()
    errors |= {400, 413} if operation.body is not None else set()
    errors |= {409, 429} if 202 in operation.statuses else set()
    responses = {
        str(ok): {"description": HTTPStatus(ok).phrase, "content": content} for ok in operation.statuses
    }
    for status in sorted(errors):
        responses[str(status)] = {"description": _ERRORS[status], "content": _json(ref("Error"))}
    return responses


def _json(schema: Schema) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
