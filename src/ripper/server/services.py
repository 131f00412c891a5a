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
from ripper.server.jobs import inputs, origins
from ripper.server.jobs.model import JobSpec, Json
from ripper.server.replies import invalid
from ripper.settings.model import Settings
from ripper.stepgraph.conversion import to_dag
from ripper.stepgraph.model import StepGraph


@dataclass(frozen=True)
class StepGraphService:
    service: StepGraph
    settings: Settings
    path: Path | None = None  # None until it is saved

    @property
    def name(self) -> str:
        return self.service.name

    @property
    def dags(self) -> tuple[DAG, ...]:
        return (to_dag(self.service),)

    @cached_property
    def input_schema(self) -> Schema:
        return inputs.step_graph_schema(self.service, self.settings.input.keys())

    def summary(self) -> dict[str, Any]:
        service = self.service
        about = service.extra.get("description") or service.extra.get("displayName")
        return _summary(self, "steps", about, service.target_url, service.output_schema)

    def order(self, given: Json) -> JobSpec:
        _refuse(schema_faults(inputs.defaults_of(self.input_schema) | dict(given), self.input_schema))
        _refuse(list(origins.step_graph_faults(self.service, self.settings, given)))
        check_input(self.service, given, self.settings)
        secrets = inputs.secret_keys(self.input_schema)
        return JobSpec(self.name, "steps" if self.path else "trial", given, self.service.as_json(), secrets)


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
        return inputs.scraper_schema(self.project.settings.stored.get("input") or {})

    def summary(self) -> dict[str, Any]:
        about = (self.project.entry.meta or {}).get("description")
        # As written, so that what comes from the environment stays there.
        target = next(_written_urls(self.project.settings.stored), None)
        return _summary(self, "scraper", about, target, self.project.settings.output_schema)

    def order(self, given: Json) -> JobSpec:
        _refuse(schema_faults(given, self.input_schema))
        _refuse(list(origins.scraper_faults(self.project, given)))
        return JobSpec(self.name, "scraper", given, secret_keys=inputs.secret_keys(self.input_schema))


Offer = StepGraphService | ScraperService


def _summary(
    offer: Offer, kind: str, about: object, target: str | None, output: Json | None
) -> dict[str, Any]:
    return {
        "name": offer.name,
        "kind": kind,
        "description": about if isinstance(about, str) else "",
        "file": offer.path.name if offer.path else "",
        "targetUrl": target,
        "inputSchema": offer.input_schema,
        "outputSchema": output,
    }


def _written_urls(stored: Mapping[str, Any]) -> Iterator[str]:
    yield from filter(None, (stored.get("baseUrl"), stored.get("apiUrl")))
    for urls in (stored.get("crawler", {}).get("startUrls"), stored.get("urls")):
        yield from [urls] if isinstance(urls, str) else urls or ()


def _refuse(faults: list[Fault]) -> None:
    if faults:
        places = (f"input.{fault.place}" if fault.place else "input" for fault in faults)
        raise invalid(*(Fault(each.cause, each.cure, at) for each, at in zip(faults, places, strict=True)))
