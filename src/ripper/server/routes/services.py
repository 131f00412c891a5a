"""The routes that list, export, import and edit services. The catalog saves each change at once."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Literal

from fastapi import Request, Response
from pydantic import Field, RootModel

from ripper.errors import Fault, InputError
from ripper.schemacheck import schema_faults, shown
from ripper.server.responses import HttpError, faults_json, invalid_request
from ripper.server.routes import models
from ripper.server.routes.dependencies import CatalogDep
from ripper.server.routes.models import Body, Drawings, JsonObject, Part, Reply, drawings
from ripper.server.routes.preconditions import ETAG_HEADER, Preconditions, PreconditionsDep, etag_of
from ripper.server.routes.router import Router, content, errors
from ripper.server.routes.service_docs import markdown_of
from ripper.server.services.catalog import ServiceCatalog
from ripper.server.services.importing import import_all
from ripper.stepgraph import edits
from ripper.stepgraph.model import StepGraph
from ripper.stepgraph.parser import parse_step_graph

router = Router()

_TAGGED = {"headers": ETAG_HEADER}
_CONFLICTS = errors(409, 412)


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


class Import(Body):
    services: list[Any] = Field(description="Step graphs, each with its name.")
    replace: list[str] = Field([], description="The names of the services that may be overwritten.")


class ImportedNames(Reply):
    created: list[str]
    replaced: list[str]


class WouldOverwrite(models.Error):
    existing: list[str] = Field(description="The services that `replace` would have to name as well.")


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


@router.get(
    "/services/{name}",
    response_model=Exported,
    responses={200: _TAGGED, 304: {"description": "`If-None-Match` names this version."}, **errors(412)},
)
async def export_service(
    name: str, catalog: CatalogDep, conditions: PreconditionsDep, response: Response
) -> Exported | Response:
    """A step graph as its file has it. Of a scraper, only its entry in the list: its settings stay here."""
    service = catalog.find(name)
    conditions.check_match(name, service)
    if conditions.is_excluded(service):
        return Response(status_code=304, headers={"ETag": etag_of(service)})
    response.headers["ETag"] = etag_of(service)
    return Exported(service=service.exported())


@router.put("/services/{name}", responses={200: _TAGGED, 201: {"model": Saved, **_TAGGED}, **_CONFLICTS})
async def import_service(
    name: str, body: Imported, catalog: CatalogDep, conditions: PreconditionsDep, response: Response
) -> Saved:
    """Create or replace a step graph. The reply of an export can be sent back as it is.

    From a list, as Scrapewright exports, the one that has this name is taken.
    """
    conditions.check_change(name, catalog.replaceable(name))
    given = _named_in(body.root, name) if isinstance(body.root, list) else body.root
    written = {"name": name, **_unwrapped(given.root, "service", "steps")}
    if written["name"] != name:
        cause = f"the body is named {shown(written['name'])}, and the address {shown(name)}."
        raise invalid_request(Fault(cause, "Make them agree, or leave it out of the body.", "name"))
    return _save(catalog, parse_step_graph(written), response)


@router.post("/imports", responses={409: {"model": WouldOverwrite, "description": "Nothing was imported."}})
async def import_services(body: Import, catalog: CatalogDep) -> ImportedNames:
    """Save several step graphs: all of them, or none. A service that exists must be named in `replace`."""
    members = [
        _unwrapped(each, "service", "steps") if isinstance(each, dict) else each for each in body.services
    ]
    is_new = import_all(catalog, members, body.replace)
    return ImportedNames(
        created=[name for name in is_new if is_new[name]],
        replaced=[name for name in is_new if not is_new[name]],
    )


@router.delete("/services/{name}", responses=_CONFLICTS)
async def remove_service(name: str, catalog: CatalogDep, conditions: PreconditionsDep) -> Reply:
    """Remove a step graph. Its jobs stay, and those that wait still run."""
    conditions.check_change(name, catalog.step_graph(name))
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


@router.post("/services/{name}/steps", status_code=201, responses={201: _TAGGED, **_CONFLICTS})
async def add_step(
    name: str,
    body: models.Step,
    catalog: CatalogDep,
    conditions: PreconditionsDep,
    response: Response,
    after: str | None = None,
    before: str | None = None,
) -> Saved:
    """Link a step in `after` or `before` another, or else at the end."""
    step_graph = _to_edit(catalog, name, conditions)
    given = {"after": after or body.root.get("after"), "before": before or body.root.get("before")}
    position = {key: step_id for key, step_id in given.items() if step_id is not None}
    if faults := schema_faults(position, {"additionalProperties": {"type": "string"}}):
        raise invalid_request(*faults)
    step = {key: each for key, each in _unwrapped(body.root, "step", "script").items() if key not in given}
    return _save(catalog, edits.add_step(step_graph, step, **position), response)


@router.put("/services/{name}/steps/{id:path}", responses={200: _TAGGED, **_CONFLICTS})
async def update_step(
    name: str,
    id: str,
    body: models.StepChanges,
    catalog: CatalogDep,
    conditions: PreconditionsDep,
    response: Response,
) -> Saved:
    """Change the keys that are given; null removes one. Edges follow a change of `id`."""
    step_graph = _having_step(_to_edit(catalog, name, conditions), id)
    return _save(
        catalog, edits.update_step(step_graph, id, _unwrapped(body.root, "step", "script")), response
    )


@router.delete("/services/{name}/steps/{id:path}", responses={200: _TAGGED, **_CONFLICTS})
async def remove_step(
    name: str, id: str, catalog: CatalogDep, conditions: PreconditionsDep, response: Response
) -> Saved:
    """Remove a step. Edges into it lead on to where its `onSuccess` led."""
    step_graph = _having_step(_to_edit(catalog, name, conditions), id)
    return _save(catalog, edits.remove_step(step_graph, id), response)


def _to_edit(catalog: ServiceCatalog, name: str, conditions: Preconditions) -> StepGraph:
    """Return a step graph if the request may change it. RFC 9110 13.2.1: a 404 or 409 comes before a 412."""
    service = catalog.step_graph(name)
    conditions.check_change(name, service)
    return service.step_graph


def _having_step(step_graph: StepGraph, step_id: str) -> StepGraph:
    """Return `step_graph`, or raise a 404 if it lacks the step."""
    try:
        step_graph.step(step_id)
    except InputError as error:
        raise HttpError(404, str(error)) from None
    return step_graph


def _named_in(graphs: list[models.StepGraph], name: str) -> models.StepGraph:
    """Return the step graph called `name` in a list. A list of one may leave the name out."""
    named = graphs if len(graphs) == 1 else [each for each in graphs if each.root.get("name") == name]
    if len(named) != 1:
        names = ", ".join(shown(each.root.get("name")) for each in graphs) or "no step graph"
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
    # The file keeps its own order of keys, so the reply and its tag are made from what a GET now finds.
    saved = catalog.step_graph(step_graph.name)
    response.headers["ETag"] = etag_of(saved)
    return Saved(service=models.StepGraph(saved.exported()))
