"""The routes behind the web page's wizard, which work on a step graph that is not saved.

They have a model draft one, and they preview, edit, check and try one. Except for a draft, the client sends
the step graph or its code with each request.
"""

from __future__ import annotations

import os
from typing import Annotated

from pydantic import Field

from ripper.errors import Fault, InputError
from ripper.http.urls import absolute
from ripper.server.jobs.model import JobSpec
from ripper.server.responses import HttpError, invalid_request
from ripper.server.routes import models
from ripper.server.routes.dependencies import BrowserDep, OptionsDep
from ripper.server.routes.jobs import Accepted, SubmitterDep
from ripper.server.routes.models import Body, Drawings, JsonObject, Reply, drawings
from ripper.server.routes.router import Router
from ripper.server.services.model import StepGraphService
from ripper.stepgraph import edits
from ripper.stepgraph.model import StepGraph
from ripper.stepgraph.parser import parse_step_graph

router = Router()

ShortText = Annotated[str, Field(min_length=1, max_length=4000)]


class Draft(Body):
    url: ShortText
    description: ShortText
    input: JsonObject = Field(default_factory=dict)


class UpdateStep(Body):
    update: str
    step: JsonObject


class AddStep(Body):
    after: str
    step: JsonObject


class RemoveStep(Body):
    remove: str


Edit = UpdateStep | AddStep | RemoveStep


class Preview(Body):
    service: models.StepGraph
    edit: Edit | None = None


class Previewed(Drawings):
    service: models.StepGraph
    input_schema: JsonObject


class Trial(Body):
    service: models.StepGraph
    input: JsonObject | None = None


class Check(Body):
    script: str
    condition: str | None = None


@router.post("/drafts", status_code=202)
async def draft(body: Draft, submitter: SubmitterDep) -> Accepted:
    """Queue a job in which a model writes a step graph for a page. Its result is `{service, sample}`."""
    from ripper.llm.endpoint import Endpoint

    if absolute(body.url) is None:
        raise invalid_request(
            Fault("this is not an http or https URL.", 'For example "https://shop.example/".', "url")
        )
    try:
        Endpoint.from_environment(os.environ)
    except InputError as error:
        raise HttpError(409, f"The server has no model. {error}") from None
    return submitter.submit(JobSpec("untitled", "draft", body.model_dump(exclude_unset=True)))


@router.post("/previews")
async def preview(body: Preview, options: OptionsDep) -> Previewed:
    """Check and draw a step graph, after one `edit` if that is given. Nothing is saved."""
    service = StepGraphService(_edited(_parsed(body.service), body.edit), options.settings)
    return Previewed(
        service=models.StepGraph(service.step_graph.as_json()),
        input_schema=dict(service.input_schema),
        graphs=drawings(service.dags),
    )


@router.post("/trials", status_code=202)
async def try_out(body: Trial, options: OptionsDep, submitter: SubmitterDep) -> Accepted:
    """Queue a job for a step graph that is not saved."""
    service = StepGraphService(_parsed(body.service), options.settings)
    return submitter.submit(service.job_spec(body.input or {}))


@router.post("/checks")
async def check_script(body: Check, browser: BrowserDep) -> Reply:
    """Look for syntax errors and unknown primitives in a step's code, without running it."""
    if faults := await browser.faults_in(body.script, body.condition):
        raise invalid_request(*faults)
    return Reply()


def _parsed(service: models.StepGraph) -> StepGraph:
    return parse_step_graph({"name": "untitled", **service.root})


def _edited(step_graph: StepGraph, edit: Edit | None) -> StepGraph:
    match edit:
        case UpdateStep():
            return edits.update_step(step_graph, edit.update, edit.step)
        case AddStep():
            return edits.add_step(step_graph, edit.step, after=edit.after)
        case RemoveStep():
            return edits.remove_step(step_graph, edit.remove)
    return step_graph
