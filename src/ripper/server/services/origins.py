"""Keeps a job's input from sending a service to an origin that the service does not declare.

Input may fill a service's URLs. Without this check, a client could use that to send the service, with its
credentials, to any site. The services in `model` call it before a job is accepted. It makes no request: it
fills the URL templates as a run would, and compares origins. The place of each fault is the input key to
blame.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Set
from typing import Any

from ripper.engine.state import State
from ripper.errors import Fault, NodeError
from ripper.graph.model import EmbeddedDAGNode, ScatterNode
from ripper.http.urls import absolute, origin_of
from ripper.nodes.step_input import names_in
from ripper.nodes.templates import as_text, fill_url
from ripper.project.model import Project
from ripper.schemacheck import KeyPath, Schema, dotted
from ripper.server.jobs.model import Json
from ripper.server.services.input_schema import defaults_of, merged
from ripper.settings.model import Settings
from ripper.stepgraph.model import StepGraph

# A template in which a placeholder makes part of the host: "https://{{x}}/" or "{{x}}.example/".
_IN_AUTHORITY = re.compile(r"\s*(?:(?:[^/?#]*:)?//[^/?#]*\{\{|\{\{[^{}]*\}\}[^/?#])")
_LOCAL = re.compile(r"\s*(?:file:[/\\]|view-source:|chrome://)", re.IGNORECASE)
# Text is resolved against both, because `http:host` is a relative URL under one scheme and an absolute one
# under the other. Neither is ever requested.
_BASES = ("http://one.invalid/", "https://two.invalid/")
_CONSTRAINTS = ("enum", "const", "pattern")
_CAUSE = "leads to an origin that this service does not declare."
_STEP_GRAPH_CURE = (
    'The service can allow others in "config.origins", or with an "enum" or "pattern" for this key.'
)
_SCRAPER_CURE = 'The service can allow one by naming it in "baseUrl", "urls", "crawler.startUrls" or "input".'


def step_graph_faults(step_graph: StepGraph, settings: Settings, given: Json) -> Iterator[Fault]:
    """Find input that changes the origin of `targetUrl`, or that `$openTab` could open on another origin.

    A key is trusted to choose an origin if its schema limits it by `enum`, `const` or `pattern`.
    """
    schema = step_graph.input_schema or {}
    unconstrained = {key: value for key, value in given.items() if not _is_constrained(schema, key)}
    trusted = {
        **defaults_of(schema),
        **settings.input,
        **{key: given[key] for key in given.keys() - unconstrained},
    }

    def reached(more: Json) -> set[str]:
        values = {**trusted, **more}
        return _template_origins(step_graph.target_url, {"input": values, **values})

    allowed = reached({}).union(*map(_origins, (settings.base_url or "", *(step_graph.origins or ()))))
    if reached(unconstrained) - allowed:
        blamed = [key for key, value in unconstrained.items() if reached({key: value}) - allowed]
        yield from (Fault(_CAUSE, _STEP_GRAPH_CURE, key) for key in blamed or [""])
    elif any("$openTab" in step.script for step in step_graph.steps):
        declared = allowed.union(*(_origins(text) for _, text in _strings_in(trusted)))
        yield from (
            Fault(_CAUSE, _STEP_GRAPH_CURE, place) for place in _undeclared_urls(unconstrained, declared)
        )


def scraper_faults(project: Project, given: Json) -> Iterator[Fault]:
    """Find input that leads to an origin which the scraper's settings and documents do not name.

    A plugin may request any value that looks like a URL, so all values are checked, as well as the documents'
    URL templates.
    """
    settings, templates = project.settings, list(url_templates(project.documents))
    defaults = {"input": settings.input}
    named = [
        settings.base_url,
        settings.api_url,
        *settings.urls,
        *settings.crawler.start_urls,
        *settings.mirror,
    ]
    declared = set[str]().union(
        *(_origins(text) for _, text in _strings_in([named, settings.input])),
        *(_template_origins(template, defaults) for template in templates),
    )

    def leads_elsewhere(part: Json) -> bool:
        values = {"input": merged(settings.input, part)}
        return any(_template_origins(template, values) - declared for template in templates)

    places = list(_undeclared_urls(given, declared))
    if not places:
        places = [key for key, value in given.items() if leads_elsewhere({key: value})][:1]
    if not places and leads_elsewhere(given):
        places = [""]  # no single key is to blame
    places += _indirect_hosts(project, templates, given)
    yield from (Fault(_CAUSE, _SCRAPER_CURE, place) for place in dict.fromkeys(places))


def _indirect_hosts(project: Project, templates: list[str], given: Json) -> Iterator[str]:
    """Find input that may become a host by way of a scatter's item or a state mapping.

    Such a template cannot be filled before the run. So a value that is passed down to a child DAG is only
    accepted if it is among the values of the `input` setting.
    """
    hosts = [name for template in templates for name in _authority_names(template)]
    if all(name.startswith("input.") for name in hosts) and not _maps_input(project):
        return
    passed_down = {*_paths_passed_down(project), *(f"input.{name}" for name in hosts)} if hosts else set()
    known = {text for _, text in _strings_in(project.settings.input, numbers=True)}
    for path, text in _strings_in(given, numbers=True):
        whole = ".".join(map(str, ("input", *path, "")))
        if text not in known and any(whole.startswith(f"{source}.") for source in passed_down):
            yield dotted(path)


def _authority_names(template: str) -> list[str]:
    """Return the placeholders that make up the host of a URL template."""
    if not _IN_AUTHORITY.match(template):
        return []
    return names_in(re.split(r"[/?#]", template.replace("//", "", 1))[0])


def _nesting_placements(project: Project) -> list[ScatterNode | EmbeddedDAGNode]:
    return [p for dag in project.dags for p in dag.nodes if isinstance(p, ScatterNode | EmbeddedDAGNode)]


def _paths_passed_down(project: Project) -> Iterator[str]:
    """Yield the state paths whose values reach a child DAG."""
    for placement in _nesting_placements(project):
        yield from placement.state_mapping.input.values()
        if isinstance(placement, ScatterNode):
            yield placement.source


def _maps_input(project: Project) -> bool:
    """Whether some child DAG has its `input` mapped, so that it may differ from the job's."""
    children = (child for each in _nesting_placements(project) for child in each.state_mapping.input)
    return any(child.partition(".")[0] == "input" for child in children)


def url_templates(documents: Json) -> Iterator[str]:
    return (text for path, text in _strings_in(documents) if path[-1] in ("url", "targetUrl"))


def _is_constrained(schema: Schema, key: str) -> bool:
    """Whether the schema limits the values of `key`, or of its items if it is an array."""
    inner = schema.get("properties", {}).get(key)
    while isinstance(inner, Mapping) and not any(word in inner for word in _CONSTRAINTS):
        inner = inner.get("items")
    return isinstance(inner, Mapping)


def _undeclared_urls(values: Json, declared: Set[str]) -> Iterator[str]:
    """Yield the path of each value that is a URL of an undeclared origin, or of a local resource."""
    for path, text in _strings_in(values):
        if _origins(text) - declared or _LOCAL.match(text):
            yield dotted(path)


def _template_origins(template: str, values: Json) -> set[str]:
    """Return the `_origins` of a URL template, filled as a run would fill it."""
    state = State(dict(values))
    try:
        return _origins(fill_url(template, lambda name: as_text(state.get(name))))
    except NodeError:  # the run will refuse it too
        return set()


def _origins(text: str) -> set[str]:
    """Return the origins that text may lead to if it is used as a URL. A relative URL has none."""
    return {origin_of(url) for base in _BASES if (url := absolute(text, base)) and not url.startswith(base)}


def _strings_in(value: Any, path: KeyPath = (), *, numbers: bool = False) -> Iterator[tuple[KeyPath, str]]:
    """Yield each string in a JSON value, with its path. `numbers` adds numbers and booleans, as text."""
    if isinstance(value, Mapping | list | tuple):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _strings_in(inner, (*path, key), numbers=numbers)
    elif isinstance(value, str) or (numbers and value is not None):
        yield path, str(value).lower() if isinstance(value, bool) else str(value)
