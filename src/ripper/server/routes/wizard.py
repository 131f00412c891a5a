"""The routes behind the web page's wizard, which work on a step graph that is not saved.

They have a model draft one, and they preview, edit, check and try one. Except for a draft, the client sends
the step graph or its code with each request.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from ripper.errors import Fault, InputError
from ripper.http.urls import absolute
from ripper.server.jobs.model import JobSpec
from ripper.server.responses import HttpError, invalid_request, success
from ripper.server.routes.jobs import INPUT, submit_job
from ripper.server.routes.operations import ApiRequest, operation
from ripper.server.routes.schemas import ACCEPTED, OBJECT, TEXT, TEXT_OR_NULL, closed, many, record, ref
from ripper.server.routes.services import drawings
from ripper.server.services.model import StepGraphService
from ripper.stepgraph import edits
from ripper.stepgraph.model import StepGraph
from ripper.stepgraph.parser import parse_step_graph

_SHORT_TEXT = {"type": "string", "minLength": 1, "maxLength": 4000}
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
    body=closed(record({"url": _SHORT_TEXT, "description": _SHORT_TEXT}, {"input": OBJECT})),
    returns=ACCEPTED,
    statuses=(202,),
)
async def draft(request: ApiRequest) -> Response:
    """Queue a job in which a model writes a step graph for a page. Its result is `{service, sample}`."""
    from ripper.llm.endpoint import Endpoint

    if absolute(request.body["url"]) is None:
        raise invalid_request(
            Fault("this is not an http or https URL.", 'For example "https://shop.example/".', "url")
        )
    try:
        Endpoint.from_environment(os.environ)
    except InputError as error:
        raise HttpError(409, f"The server has no model. {error}") from None
    return submit_job(request, JobSpec("untitled", "draft", request.body))


@operation(
    "POST",
    "/previews",
    body=closed(record({"service": ref("StepGraph")}, {"edit": _EDIT})),
    returns={"service": ref("StepGraph"), "inputSchema": OBJECT, "graphs": many(ref("Drawing"))},
)
async def preview(request: ApiRequest) -> Response:
    """Check and draw a step graph, after one `edit` if that is given. Nothing is saved."""
    service = StepGraphService(
        _apply_edit(_step_graph_in_body(request), request.body.get("edit", {})), request.options.settings
    )
    checked = {"service": service.step_graph.as_json(), "inputSchema": service.input_schema}
    return success({**checked, "graphs": drawings(service.dags)})


@operation(
    "POST",
    "/trials",
    body=closed(record({"service": ref("StepGraph")}, {"input": INPUT})),
    returns=ACCEPTED,
    statuses=(202,),
)
async def try_out(request: ApiRequest) -> Response:
    """Queue a job for a step graph that is not saved."""
    service = StepGraphService(_step_graph_in_body(request), request.options.settings)
    return submit_job(request, service.job_spec(request.body.get("input") or {}))


@operation("POST", "/checks", body=closed(record({"script": TEXT}, {"condition": TEXT_OR_NULL})), returns={})
async def check_script(request: ApiRequest) -> Response:
    """Look for syntax errors and unknown primitives in a step's code, without running it."""
    if faults := await request.browser.faults_in(request.body["script"], request.body.get("condition")):
        raise invalid_request(*faults)
    return success({})


def _step_graph_in_body(request: ApiRequest) -> StepGraph:
    return parse_step_graph({"name": "untitled", **request.body["service"]})


def _apply_edit(step_graph: StepGraph, edit: Mapping[str, Any]) -> StepGraph:
    if "update" in edit:
        return edits.update_step(step_graph, edit["update"], edit["step"])
    if "after" in edit:
        return edits.add_step(step_graph, edit["step"], after=edit["after"])
    return edits.remove_step(step_graph, edit["remove"]) if edit else step_graph
