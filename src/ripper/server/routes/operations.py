"""A route is declared once. The declaration checks its requests and writes its OpenAPI description."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from ripper.errors import Fault, did_you_mean
from ripper.schemacheck import Schema, schema_faults, shown
from ripper.server.options import ServerOptions
from ripper.server.replies import invalid
from ripper.server.routes.bodies import read_json

if TYPE_CHECKING:
    from ripper.server.catalog import ServiceCatalog
    from ripper.server.jobs.queue import JobQueue
    from ripper.server.jobs.warm_browser import WarmBrowser

API = "/api/v1"
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")


@dataclass(frozen=True)
class Parts:
    """What there is to answer a request with."""

    catalog: ServiceCatalog
    queue: JobQueue
    browser: WarmBrowser
    options: ServerOptions


@dataclass(frozen=True)
class ApiCall(Parts):
    """One request that has passed its route's checks."""

    request: Request
    query: Mapping[str, Any]
    body: Any

    def __getitem__(self, name: str) -> Any:
        """A part of the path."""
        return self.request.path_params[name]


Handler = Callable[[ApiCall], Awaitable[Response]]


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    handler: Handler
    gives: Mapping[str, Schema] | str  # the keys beside `success`, or a media type that is not our JSON
    statuses: Sequence[int] = (200,)
    refuses: Sequence[int] = ()
    query: Mapping[str, Schema] = field(default_factory=dict)
    body: Schema | None = None

    async def answer(self, request: Request, parts: Parts) -> Response:
        query = self._read_query(request.query_params)
        body = None
        if self.body is not None:
            body = await read_json(request, parts.options.max_body_bytes)
            # What a $ref describes is checked by the handler, in the words of its own format.
            if faults := schema_faults(body, _without_refs(self.body)):
                raise invalid(*(fault if fault.place else fault.within("body") for fault in faults))
        return await self.handler(ApiCall(**vars(parts), request=request, query=query, body=body))

    def _read_query(self, given: Mapping[str, str]) -> dict[str, Any]:
        query = {name: schema.get("default") for name, schema in self.query.items()}
        # A key that is ignored would give the wrong jobs, or the first page for ever.
        faults = [self._unknown(name) for name in given if name not in self.query]
        for name in filter(given.get, self.query):
            query[name] = _typed(given[name], self.query[name])
            faults += [fault.within(name) for fault in schema_faults(query[name], self.query[name])]
        if faults:
            raise invalid(*faults)
        return query

    def _unknown(self, name: str) -> Fault:
        takes = f"This route takes {', '.join(self.query) or 'none'}."
        return Fault(f"unknown parameter {shown(name)}.", did_you_mean(name, self.query) or takes, "query")


def operation(method: str, path: str, **declared: Any) -> Callable[[Handler], Operation]:
    """Declare a route under /api/v1. The handler's docstring describes it."""
    return lambda handler: Operation(method, API + path, handler, **declared)


def api_path(*parts: object) -> str:
    return "/".join((API, *(quote(str(part), safe=":") for part in parts)))


def _typed(text: str, schema: Schema) -> object:
    if schema["type"] == "string" or not _NUMBER.fullmatch(text):
        return text
    return int(float(text)) if schema["type"] == "integer" and float(text).is_integer() else float(text)


def _without_refs(schema: Schema) -> Schema:
    if "$ref" in schema:
        return {"type": "object"}
    inner = {name: _without_refs(each) for name, each in schema.get("properties", {}).items()}
    return {**schema, "properties": inner}
