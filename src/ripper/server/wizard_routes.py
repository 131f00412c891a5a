"""Routes for a step graph that is not saved: have it written, check and edit it, and try it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from ripper.browser.service import Service, parse_service
from ripper.runner import steps_edit
from ripper.server.job_routes import INPUT, accept
from ripper.server.offers import StepGraph
from ripper.server.replies import success
from ripper.server.routing import Call, operation
from ripper.server.service_routes import drawings
from ripper.server.shapes import ACCEPTED, OBJECT, TEXT, closed, many, record, ref

_EDIT = {
    "anyOf": [
        closed(record({"update": TEXT, "step": OBJECT})),
        closed(record({"after": TEXT, "step": OBJECT})),
        closed(record({"remove": TEXT})),
    ]
}


@operation(
    "POST",
    "/previews",
    body=closed(record({"service": ref("StepGraph")}, {"edit": _EDIT})),
    gives={"service": ref("StepGraph"), "inputSchema": OBJECT, "graphs": many(ref("Drawing"))},
)
async def preview(call: Call) -> Response:
    """Check and draw a step graph, after one `edit` if that is given. Nothing is saved."""
    offer = StepGraph(_edited(_unsaved(call), call.body.get("edit", {})), call.options.settings)
    checked = {"service": offer.service.as_json(), "inputSchema": offer.input_schema}
    return success({**checked, "graphs": drawings(offer.dags)})


@operation(
    "POST",
    "/trials",
    body=closed(record({"service": ref("StepGraph")}, {"input": INPUT})),
    gives=ACCEPTED,
    statuses=(202,),
)
async def try_out(call: Call) -> Response:
    """Queue a job for a step graph that is not saved."""
    offer = StepGraph(_unsaved(call), call.options.settings)
    return accept(call, offer.order(call.body.get("input") or {}))


def _unsaved(call: Call) -> Service:
    return parse_service({"name": "untitled", **call.body["service"]})


def _edited(service: Service, edit: Mapping[str, Any]) -> Service:
    if "update" in edit:
        return steps_edit.update_step(service, edit["update"], edit["step"])
    if "after" in edit:
        return steps_edit.add_step(service, edit["step"], after=edit["after"])
    return steps_edit.remove_step(service, edit["remove"]) if edit else service
