"""Routes that list, export, import and edit services."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from starlette.responses import Response

from ripper.errors import Fault, InputError
from ripper.graph.draw.svg import svg
from ripper.graph.model import DAG
from ripper.schemacheck import schema_faults, shown
from ripper.server.replies import Refusal, faults_json, invalid, success
from ripper.server.routes.operations import ApiCall, operation
from ripper.server.routes.schemas import OBJECT, TEXT, TEXT_OR_NULL, many, record, ref
from ripper.server.routes.service_docs import markdown_of
from ripper.server.services import StepGraphService
from ripper.stepgraph import edits
from ripper.stepgraph.model import StepGraph
from ripper.stepgraph.parser import parse_step_graph

_SAVED = {"service": ref("StepGraph")}
_PLACES = {"after": TEXT, "before": TEXT}
_BROKEN = record({"file": TEXT, "error": TEXT, "faults": many(ref("Fault"))})


def drawings(dags: Iterable[DAG]) -> list[dict[str, str]]:
    return [{"name": dag.name, "svg": svg(dag)} for dag in dags]


@operation(
    "GET",
    "/services",
    gives={"services": many(ref("Service")), "broken": many(_BROKEN), "model": TEXT_OR_NULL},
)
async def list_services(call: ApiCall) -> Response:
    """List the services with their schemas, the files that do not load, and the model that writes drafts."""
    offers, broken = call.catalog.scan()
    return success(
        {
            "services": [offers[name].summary() for name in sorted(offers, key=str.casefold)],
            "broken": [
                {"file": file, "error": str(InputError(*faults)), "faults": faults_json(faults)}
                for file, faults in broken.items()
            ],
            "model": os.environ.get("RIPPER_MODEL") or None,
        }
    )


@operation("GET", "/services/{name}", gives={"service": OBJECT})
async def export_service(call: ApiCall) -> Response:
    """A step graph as its file has it. Of a scraper, only its entry in the list: its settings stay here."""
    offer = call.catalog.find(call["name"])
    return success(
        {"service": offer.service.as_json() if isinstance(offer, StepGraphService) else offer.summary()}
    )


@operation(
    "PUT", "/services/{name}", body=ref("StepGraph"), gives=_SAVED, statuses=(200, 201), refuses=(409,)
)
async def import_service(call: ApiCall) -> Response:
    """Create or replace a step graph. The reply of an export can be sent back as it is."""
    written = {"name": call["name"], **_unwrapped(call.body, "service", "steps")}
    if written["name"] != call["name"]:
        cause = f"the body is named {shown(written['name'])}, and the address {shown(call['name'])}."
        raise invalid(Fault(cause, "Make them agree, or leave it out of the body.", "name"))
    return _save(call, parse_step_graph(written))


@operation("DELETE", "/services/{name}", gives={}, refuses=(409,))
async def remove_service(call: ApiCall) -> Response:
    """Remove a step graph. Its jobs stay, and those that wait still run."""
    call.catalog.remove(call["name"])
    return success({})


@operation("GET", "/services/{name}/graph", gives={"graphs": many(ref("Drawing"))})
async def draw_service(call: ApiCall) -> Response:
    """Each of the service's DAGs as SVG, the entry first."""
    return success({"graphs": drawings(call.catalog.find(call["name"]).dags)})


@operation("GET", "/services/{name}/markdown", gives="text/markdown")
async def describe_service(call: ApiCall) -> Response:
    """How to call this service, in Markdown."""
    base = str(call.request.base_url).rstrip("/")
    return Response(markdown_of(call.catalog.find(call["name"]).summary(), base), media_type="text/markdown")


@operation(
    "POST",
    "/services/{name}/steps",
    query=_PLACES,
    body=ref("Step"),
    gives=_SAVED,
    statuses=(201,),
    refuses=(409,),
)
async def add_step(call: ApiCall) -> Response:
    """Link a step in `after` or `before` another, or else at the end."""
    step = _unwrapped(call.body, "step", "script")
    places = {key: given for key in _PLACES if (given := call.query[key] or call.body.get(key)) is not None}
    if faults := schema_faults(places, record({}, _PLACES)):
        raise invalid(*faults)
    step = {key: value for key, value in step.items() if key not in _PLACES}
    return _save(call, edits.add_step(call.catalog.step_graph(call["name"]).service, step, **places), 201)


@operation("PUT", "/services/{name}/steps/{id:path}", body=ref("StepChanges"), gives=_SAVED, refuses=(409,))
async def update_step(call: ApiCall) -> Response:
    """Change the keys that are given; null removes one. Edges follow a change of `id`."""
    changes = _unwrapped(call.body, "step", "script")
    return _save(call, edits.update_step(_holding_the_step(call), call["id"], changes))


@operation("DELETE", "/services/{name}/steps/{id:path}", gives=_SAVED, refuses=(409,))
async def remove_step(call: ApiCall) -> Response:
    """Remove a step. Edges into it lead on to where its `onSuccess` led."""
    return _save(call, edits.remove_step(_holding_the_step(call), call["id"]))


def _holding_the_step(call: ApiCall) -> StepGraph:
    service = call.catalog.step_graph(call["name"]).service
    try:
        service.step(call["id"])
    except InputError as error:
        raise Refusal(404, str(error)) from None
    return service


def _unwrapped(body: Mapping[str, Any], wrapper: str, own_key: str) -> Mapping[str, Any]:
    inner = body.get(wrapper)
    return inner if isinstance(inner, Mapping) and own_key not in body else body


def _save(call: ApiCall, service: StepGraph, status: int = 200) -> Response:
    is_new = call.catalog.save(service)
    return success({"service": service.as_json()}, 201 if is_new else status)
