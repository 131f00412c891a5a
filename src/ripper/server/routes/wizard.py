"""Routes for a step graph that is not saved: have it written, check and edit it, and try it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from ripper.errors import Fault, InputError
from ripper.http.urls import absolute
from ripper.server.jobs.model import JobSpec
from ripper.server.replies import Refusal, invalid, success
from ripper.server.routes.jobs import INPUT, accept
from ripper.server.routes.operations import ApiCall, operation
from ripper.server.routes.schemas import ACCEPTED, OBJECT, TEXT, TEXT_OR_NULL, closed, many, record, ref
from ripper.server.routes.services import drawings
from ripper.server.services import StepGraphService
from ripper.stepgraph import edits
from ripper.stepgraph.model import StepGraph
from ripper.stepgraph.parser import parse_step_graph

_WORDS = {"type": "string", "minLength": 1, "maxLength": 4000}
_EDIT = {
    "anyOf": [
        closed(record({"update": TEXT, "step": OBJECT})),
        closed(record({"after": TEXT, "step": OBJECT})),
        closed(record({"remove": TEXT})),
    ]
}


@operation(
    "POST",
    "/drafts",
    body=closed(record({"url": _WORDS, "description": _WORDS}, {"input": OBJECT})),
    gives=ACCEPTED,
    statuses=(202,),
)
async def draft(call: ApiCall) -> Response:
    """Queue a job in which a model writes a step graph for a page. Its result is `{service, sample}`."""
    from ripper.llm.endpoint import Endpoint

    if absolute(call.body["url"]) is None:
        raise invalid(
            Fault("this is not an http or https URL.", 'For example "https://shop.example/".', "url")
        )
    try:
        Endpoint.from_environment(os.environ)
    except InputError as error:
        raise Refusal(409, f"The server has no model. {error}") from None
    return accept(call, JobSpec("untitled", "draft", call.body))


@operation(
    "POST",
    "/previews",
    body=closed(record({"service": ref("StepGraph")}, {"edit": _EDIT})),
    gives={"service": ref("StepGraph"), "inputSchema": OBJECT, "graphs": many(ref("Drawing"))},
)
async def preview(call: ApiCall) -> Response:
    """Check and draw a step graph, after one `edit` if that is given. Nothing is saved."""
    offer = StepGraphService(_edited(_unsaved(call), call.body.get("edit", {})), call.options.settings)
    checked = {"service": offer.service.as_json(), "inputSchema": offer.input_schema}
    return success({**checked, "graphs": drawings(offer.dags)})


@operation(
    "POST",
    "/trials",
    body=closed(record({"service": ref("StepGraph")}, {"input": INPUT})),
    gives=ACCEPTED,
    statuses=(202,),
)
async def try_out(call: ApiCall) -> Response:
    """Queue a job for a step graph that is not saved."""
    offer = StepGraphService(_unsaved(call), call.options.settings)
    return accept(call, offer.order(call.body.get("input") or {}))


@operation("POST", "/checks", body=closed(record({"script": TEXT}, {"condition": TEXT_OR_NULL})), gives={})
async def check_script(call: ApiCall) -> Response:
    """Look for syntax errors and unknown primitives in a step's code, without running it."""
    if faults := await call.browser.faults_in(call.body["script"], call.body.get("condition")):
        raise invalid(*faults)
    return success({})


def _unsaved(call: ApiCall) -> StepGraph:
    return parse_step_graph({"name": "untitled", **call.body["service"]})


def _edited(service: StepGraph, edit: Mapping[str, Any]) -> StepGraph:
    if "update" in edit:
        return edits.update_step(service, edit["update"], edit["step"])
    if "after" in edit:
        return edits.add_step(service, edit["step"], after=edit["after"])
    return edits.remove_step(service, edit["remove"]) if edit else service
