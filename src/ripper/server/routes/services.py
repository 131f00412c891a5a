"""The routes that list, export, import and edit services. The catalog saves each change at once."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Literal

from fastapi import Request, Response
from pydantic import RootModel

from ripper.errors import Fault, InputError
from ripper.schemacheck import schema_faults, shown
from ripper.server.responses import HttpError, faults_json, invalid_request
from ripper.server.routes import models
from ripper.server.routes.dependencies import CatalogDep
from ripper.server.routes.models import Drawings, JsonObject, Part, Reply, drawings
from ripper.server.routes.router import Router, content, errors
from ripper.server.routes.service_docs import markdown_of
from ripper.server.services.catalog import ServiceCatalog
from ripper.server.services.model import StepGraphService
from ripper.stepgraph import edits
from ripper.stepgraph.model import StepGraph
from ripper.stepgraph.parser import parse_step_graph

router = Router()


class Service(Part):
    name: str
    kind: Literal["steps", "scraper"]
    description: str
    file: str
    target_url: str | None
    input_schema: JsonObject
    output_schema: JsonObject | None


class BrokenFile(Part):
    file: str
    error: str
    faults: list[models.Fault]


class Services(Reply):
    services: list[Service]
    broken: list[BrokenFile]
    model: str | None


class Exported(Reply):
    service: JsonObject


class Imported(RootModel[models.StepGraph | list[models.StepGraph]]):
    """A step graph, or a list that holds it."""


class Saved(Reply):
    service: models.StepGraph


@router.get("/services")
async def list_services(catalog: CatalogDep) -> Services:
    """List the services with their schemas, the files that do not load, and the model that writes drafts."""
    services, broken = catalog.scan()
    return Services(
        services=[Service(**services[name].summary()) for name in sorted(services, key=str.casefold)],
        broken=[
            BrokenFile.model_validate(
                {"file": file, "error": str(InputError(*faults)), "faults": faults_json(faults)}
            )
            for file, faults in broken.items()
        ],
        model=os.environ.get("RIPPER_MODEL") or None,
    )


@router.get("/services/{name}")
async def export_service(name: str, catalog: CatalogDep) -> Exported:
    """A step graph as its file has it. Of a scraper, only its entry in the list: its settings stay here."""
    service = catalog.find(name)
    exported = service.step_graph.as_json() if isinstance(service, StepGraphService) else service.summary()
    return Exported(service=exported)


@router.put("/services/{name}", responses={201: {"model": Saved}, **errors(409)})
async def import_service(name: str, body: Imported, catalog: CatalogDep, response: Response) -> Saved:
    """Create or replace a step graph. The reply of an export can be sent back as it is.

    From a list, as Scrapewright exports, the one that has this name is taken.
    """
    given = (
        _named_in([each.root for each in body.root], name) if isinstance(body.root, list) else body.root.root
    )
    written = {"name": name, **_unwrapped(given, "service", "steps")}
    if written["name"] != name:
        cause = f"the body is named {shown(written['name'])}, and the address {shown(name)}."
        raise invalid_request(Fault(cause, "Make them agree, or leave it out of the body.", "name"))
    return _save(catalog, parse_step_graph(written), response)


@router.delete("/services/{name}", responses=errors(409))
async def remove_service(name: str, catalog: CatalogDep) -> Reply:
    """Remove a step graph. Its jobs stay, and those that wait still run."""
    catalog.remove(name)
    return Reply()


@router.get("/services/{name}/graph")
async def draw_service(name: str, catalog: CatalogDep) -> Drawings:
    """Each of the service's DAGs as SVG, the entry first."""
    return Drawings(graphs=drawings(catalog.find(name).dags))


@router.get("/services/{name}/markdown", response_class=Response, responses=content("text/markdown"))
async def describe_service(name: str, catalog: CatalogDep, request: Request) -> Response:
    """How to call this service, in Markdown."""
    text = markdown_of(catalog.find(name).summary(), str(request.base_url).rstrip("/"))
    return Response(text, media_type="text/markdown")


@router.post("/services/{name}/steps", status_code=201, responses=errors(409))
async def add_step(
    name: str,
    body: models.Step,
    catalog: CatalogDep,
    response: Response,
    after: str | None = None,
    before: str | None = None,
) -> Saved:
    """Link a step in `after` or `before` another, or else at the end."""
    given = {"after": after or body.root.get("after"), "before": before or body.root.get("before")}
    position = {key: step_id for key, step_id in given.items() if step_id is not None}
    if faults := schema_faults(position, {"additionalProperties": {"type": "string"}}):
        raise invalid_request(*faults)
    step = {key: each for key, each in _unwrapped(body.root, "step", "script").items() if key not in given}
    return _save(catalog, edits.add_step(catalog.step_graph(name).step_graph, step, **position), response)


@router.put("/services/{name}/steps/{id:path}", responses=errors(409))
async def update_step(
    name: str, id: str, body: models.StepChanges, catalog: CatalogDep, response: Response
) -> Saved:
    """Change the keys that are given; null removes one. Edges follow a change of `id`."""
    step_graph = _having_step(catalog.step_graph(name).step_graph, id)
    return _save(
        catalog, edits.update_step(step_graph, id, _unwrapped(body.root, "step", "script")), response
    )


@router.delete("/services/{name}/steps/{id:path}", responses=errors(409))
async def remove_step(name: str, id: str, catalog: CatalogDep, response: Response) -> Saved:
    """Remove a step. Edges into it lead on to where its `onSuccess` led."""
    step_graph = _having_step(catalog.step_graph(name).step_graph, id)
    return _save(catalog, edits.remove_step(step_graph, id), response)


def _having_step(step_graph: StepGraph, step_id: str) -> StepGraph:
    """Return `step_graph`, or raise a 404 if it lacks the step."""
    try:
        step_graph.step(step_id)
    except InputError as error:
        raise HttpError(404, str(error)) from None
    return step_graph


def _named_in(listed: list[Any], name: str) -> Mapping[str, Any]:
    """Return the step graph called `name` in a list. A list of one may leave the name out."""
    graphs = [each for each in listed if isinstance(each, Mapping)]
    named = graphs if len(listed) == 1 else [each for each in graphs if each.get("name") == name]
    if len(named) != 1:
        names = ", ".join(shown(each.get("name")) for each in graphs) or "no step graph"
        cause = f"the list must hold one service named {shown(name)}, but holds {names}."
        raise invalid_request(Fault(cause, "Send it once to the address of each.", "body"))
    return named[0]


def _unwrapped(body: Mapping[str, Any], wrapper: str, own_key: str) -> Mapping[str, Any]:
    """Accept an object either bare or inside the key `wrapper`. A body that has `own_key` is bare."""
    inner = body.get(wrapper)
    return inner if isinstance(inner, Mapping) and own_key not in body else body


def _save(catalog: ServiceCatalog, step_graph: StepGraph, response: Response) -> Saved:
    if catalog.save(step_graph):
        response.status_code = 201
    return Saved(service=models.StepGraph(step_graph.as_json()))
