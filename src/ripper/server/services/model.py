"""The two kinds of service, as a caller sees them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ripper.errors import Fault
from ripper.graph.model import DAG
from ripper.project.model import Project
from ripper.runner.stepgraph_run import check_input
from ripper.schemacheck import Schema, schema_faults
from ripper.server.jobs.model import JobSpec, Json
from ripper.server.responses import invalid_request
from ripper.server.services import origins
from ripper.server.services.input_schema import defaults_of, scraper_schema, secret_keys, step_graph_schema
from ripper.settings.model import Settings
from ripper.stepgraph.conversion import to_dag
from ripper.stepgraph.model import StepGraph


@dataclass(frozen=True)
class StepGraphService:
    step_graph: StepGraph
    settings: Settings
    path: Path | None = None  # None until it is saved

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

    def job_spec(self, given: Json) -> JobSpec:
        _refuse(schema_faults(defaults_of(self.input_schema) | dict(given), self.input_schema))
        _refuse(list(origins.step_graph_faults(self.step_graph, self.settings, given)))
        check_input(self.step_graph, given, self.settings)
        secrets = secret_keys(self.input_schema)
        return JobSpec(
            self.name, "steps" if self.path else "trial", given, self.step_graph.as_json(), secrets
        )


@dataclass(frozen=True)
class ScraperService:
    name: str
    path: Path
    project: Project

    @property
    def dags(self) -> tuple[DAG, ...]:
        return self.project.dags[::-1]

    @cached_property
    def input_schema(self) -> Schema:
        return scraper_schema(self.project.settings.stored.get("input") or {})

    def summary(self) -> dict[str, Any]:
        about = (self.project.entry.meta or {}).get("description")
        # As written, so that what comes from the environment stays there.
        target = next(_written_urls(self.project.settings.stored), None)
        return _summary(self, "scraper", about, target, self.project.settings.output_schema)

    def job_spec(self, given: Json) -> JobSpec:
        _refuse(schema_faults(given, self.input_schema))
        _refuse(list(origins.scraper_faults(self.project, given)))
        return JobSpec(self.name, "scraper", given, secret_keys=secret_keys(self.input_schema))


Service = StepGraphService | ScraperService


def _summary(
    service: Service, kind: str, about: object, target: str | None, output: Json | None
) -> dict[str, Any]:
    return {
        "name": service.name,
        "kind": kind,
        "description": about if isinstance(about, str) else "",
        "file": service.path.name if service.path else "",
        "targetUrl": target,
        "inputSchema": service.input_schema,
        "outputSchema": output,
    }


def _written_urls(stored: Mapping[str, Any]) -> Iterator[str]:
    yield from filter(None, (stored.get("baseUrl"), stored.get("apiUrl")))
    for urls in (stored.get("crawler", {}).get("startUrls"), stored.get("urls")):
        yield from [urls] if isinstance(urls, str) else urls or ()


def _refuse(faults: list[Fault]) -> None:
    if faults:
        places = (f"input.{fault.place}" if fault.place else "input" for fault in faults)
        raise invalid_request(
            *(Fault(each.cause, each.cure, at) for each, at in zip(faults, places, strict=True))
        )
