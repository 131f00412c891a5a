"""The two kinds of service, behind one interface.

The catalog makes them. Routes use them to describe a service, and to turn a client's input into a `JobSpec`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ripper.errors import Fault, InputError
from ripper.graph.model import DAG
from ripper.nodes.url_secrets import all_secret_keys
from ripper.project.model import Project
from ripper.runner.stepgraph_run import check_input
from ripper.schemacheck import Schema, schema_faults
from ripper.server.jobs.model import JobSpec, Json, Kind
from ripper.server.responses import invalid_request
from ripper.server.services import origins
from ripper.server.services.hiding import public_schema, public_url, without_secrets
from ripper.server.services.input_schema import defaults_of, scraper_schema, step_graph_schema
from ripper.settings.model import Settings
from ripper.stepgraph.conversion import to_dag
from ripper.stepgraph.model import StepGraph


@dataclass(frozen=True)
class StepGraphService:
    """A step graph, which runs with the server's own settings."""

    step_graph: StepGraph
    settings: Settings
    path: Path | None = None  # None for one that is not saved, as in a trial

    @property
    def name(self) -> str:
        return self.step_graph.name

    @property
    def dags(self) -> tuple[DAG, ...]:
        return (to_dag(self.step_graph),)

    @cached_property
    def input_schema(self) -> Schema:
        return step_graph_schema(self.step_graph, self.settings.input.keys())

    def summary(self) -> dict[str, Any]:
        step_graph = self.step_graph
        about = step_graph.extra.get("description") or step_graph.extra.get("displayName")
        return _summary(self, "steps", about, step_graph.target_url, step_graph.output_schema)

    def exported(self) -> dict[str, Any]:
        return self.step_graph.as_json()

    def validate_input(self, given: Json) -> None:
        """Raise HttpError or InputError if the service does not accept this input."""
        _check_schema(defaults_of(self.input_schema) | dict(given), self.input_schema)
        _raise_input_faults(origins.step_graph_faults(self.step_graph, self.settings, given))
        try:
            check_input(self.step_graph, given, self.settings)
        except InputError as error:
            url = self.step_graph.target_url
            raise InputError(*without_secrets(error.faults, given, self.input_schema, url)) from None

    def job_spec(self, given: Json) -> JobSpec:
        """Validate the input, and return the job that runs the service on it."""
        self.validate_input(given)
        kind: Kind = "steps" if self.path else "trial"
        secret_keys = all_secret_keys(given, self.input_schema, [self.step_graph.target_url])
        return JobSpec(self.name, kind, given, self.step_graph.as_json(), secret_keys)


@dataclass(frozen=True)
class ScraperService:
    """A project, named after its `*.state.json` file."""

    name: str
    path: Path
    project: Project

    @property
    def dags(self) -> tuple[DAG, ...]:
        """The project's DAGs, the entry first."""
        return self.project.dags[::-1]

    @cached_property
    def input_schema(self) -> Schema:
        return scraper_schema(
            self.project.settings.stored.get("input") or {}, origins.url_templates(self.project.documents)
        )

    def summary(self) -> dict[str, Any]:
        about = (self.project.entry.meta or {}).get("description")
        # `stored` has each `${NAME}` unexpanded, so no value from the environment reaches a client.
        target = next(_written_urls(self.project.settings.stored), None)
        return _summary(self, "scraper", about, target, self.project.settings.output_schema)

    def exported(self) -> dict[str, Any]:
        """Only its summary, because its settings stay on the server."""
        return self.summary()

    def validate_input(self, given: Json) -> None:
        """Raise HttpError if the service does not accept this input."""
        _check_schema(given, self.input_schema)
        _raise_input_faults(origins.scraper_faults(self.project, given))

    def job_spec(self, given: Json) -> JobSpec:
        """Validate the input, and return the job that runs the service on it."""
        self.validate_input(given)
        secret_keys = all_secret_keys(given, self.input_schema, origins.url_templates(self.project.documents))
        return JobSpec(self.name, "scraper", given, secret_keys=secret_keys)


Service = StepGraphService | ScraperService


def _summary(
    service: Service, kind: str, about: object, target: str | None, output: Json | None
) -> dict[str, Any]:
    """Return a service's entry in the response to `GET /services`."""
    return {
        "name": service.name,
        "kind": kind,
        "description": about if isinstance(about, str) else "",
        "file": service.path.name if service.path else "",
        "targetUrl": target and public_url(target),
        "inputSchema": public_schema(service.input_schema),
        "outputSchema": output,
    }


def _written_urls(stored: Mapping[str, Any]) -> Iterator[str]:
    yield from filter(None, (stored.get("baseUrl"), stored.get("apiUrl")))
    for urls in (stored.get("crawler", {}).get("startUrls"), stored.get("urls")):
        yield from [urls] if isinstance(urls, str) else urls or ()


def _check_schema(given: Json, schema: Schema) -> None:
    _raise_input_faults(without_secrets(schema_faults(given, schema), given, schema))


def _raise_input_faults(faults: Iterable[Fault]) -> None:
    """Raise a 422 if there are any faults, with their places given as paths in the request's body."""
    placed = [
        Fault(each.cause, each.cure, f"input.{each.place}" if each.place else "input") for each in faults
    ]
    if placed:
        raise invalid_request(*placed)
