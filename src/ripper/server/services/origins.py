"""A job's input may fill a service's URLs, but may not turn them to an origin that it does not declare."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Set
from typing import Any

from ripper.engine.state import State
from ripper.errors import Fault, NodeError
from ripper.graph.model import EmbeddedDAGNode, ScatterNode
from ripper.http.urls import absolute, origin_of
from ripper.nodes.stepinput import names_in
from ripper.nodes.templates import as_text, fill_url
from ripper.project.model import Project
from ripper.schemacheck import KeyPath, Schema, dotted
from ripper.server.jobs.model import Json
from ripper.server.services.input_schema import defaults_of, merged
from ripper.settings.model import Settings
from ripper.stepgraph.model import StepGraph

# A placeholder after `//` and before the path, or one whose value is followed by more of the address.
_IN_AUTHORITY = re.compile(r"\s*(?:(?:[^/?#]*:)?//[^/?#]*\{\{|\{\{[^{}]*\}\}[^/?#])")
_LOCAL = re.compile(r"\s*(?:file:[/\\]|view-source:|chrome://)", re.IGNORECASE)
# Text is tried against two bases: `http:host` is a relative URL under one scheme, and not under the other.
_BASES = ("http://one.invalid/", "https://two.invalid/")
_PINS = ("enum", "const", "pattern")
_ELSEWHERE = "leads to an origin that this service does not declare."
_PIN_IT = 'The service can allow others in "config.origins", or with an "enum" or "pattern" for this key.'
_NAME_IT = 'The service can allow one by naming it in "baseUrl", "urls", "crawler.startUrls" or "input".'


def step_graph_faults(step_graph: StepGraph, settings: Settings, given: Json) -> Iterator[Fault]:
    """Only a key whose schema bounds it may choose the origin of `targetUrl`, or of a tab that is opened."""
    schema = step_graph.input_schema or {}
    free = {key: value for key, value in given.items() if not _is_pinned(schema, key)}
    trusted = {**defaults_of(schema), **settings.input, **{key: given[key] for key in given.keys() - free}}

    def reached(more: Json) -> set[str]:
        values = {**trusted, **more}
        return _reached(step_graph.target_url, {"input": values, **values})

    allowed = reached({}).union(*map(_origins, (settings.base_url or "", *(step_graph.origins or ()))))
    if reached(free) - allowed:
        blamed = [key for key, value in free.items() if reached({key: value}) - allowed]
        yield from (Fault(_ELSEWHERE, _PIN_IT, key) for key in blamed or [""])
    elif any("$openTab" in step.script for step in step_graph.steps):
        declared = allowed.union(*(_origins(text) for _, text in _texts(trusted)))
        yield from (Fault(_ELSEWHERE, _PIN_IT, place) for place in _strangers(free, declared))


def scraper_faults(project: Project, given: Json) -> Iterator[Fault]:
    """A plugin may take any value for a URL, so every one is looked at, and then the documents' templates."""
    settings, templates = project.settings, list(_url_templates(project.documents))
    defaults = {"input": settings.input}
    named = [
        settings.base_url,
        settings.api_url,
        *settings.urls,
        *settings.crawler.start_urls,
        *settings.mirror,
    ]
    declared = set[str]().union(
        *(_origins(text) for _, text in _texts([named, settings.input])),
        *(_reached(template, defaults) for template in templates),
    )
    places = list(_strangers(given, declared))
    for key, value in given.items():
        values = {"input": merged(settings.input, {key: value})}
        if not places and any(_reached(template, values) - declared for template in templates):
            places.append(key)
    everything = {"input": merged(settings.input, given)}
    if not places and any(_reached(template, everything) - declared for template in templates):
        places.append("")
    places += _handed_to_a_host(project, templates, given)
    yield from (Fault(_ELSEWHERE, _NAME_IT, place) for place in dict.fromkeys(places))


def _handed_to_a_host(project: Project, templates: list[str], given: Json) -> Iterator[str]:
    """Where a host is made from an item or a mapped value, what is handed on must be among the defaults."""
    hosts = [name for template in templates for name in _authority_names(template)]
    if all(name.startswith("input.") for name in hosts) and not any(_maps_input(project)):
        return
    handed = {*_handed_on(project), *(f"input.{name}" for name in hosts)} if hosts else set()
    known = {text for _, text in _texts(project.settings.input, numbers=True)}
    for path, text in _texts(given, numbers=True):
        whole = ".".join(map(str, ("input", *path, "")))
        if text not in known and any(whole.startswith(f"{source}.") for source in handed):
            yield dotted(path)


def _authority_names(template: str) -> list[str]:
    if not _IN_AUTHORITY.match(template):
        return []
    return names_in(re.split(r"[/?#]", template.replace("//", "", 1))[0])


def _handing(project: Project) -> list[ScatterNode | EmbeddedDAGNode]:
    return [p for dag in project.dags for p in dag.nodes if isinstance(p, ScatterNode | EmbeddedDAGNode)]


def _handed_on(project: Project) -> Iterator[str]:
    for placement in _handing(project):
        yield from placement.state_mapping.input.values()
        if isinstance(placement, ScatterNode):
            yield placement.source


def _maps_input(project: Project) -> Iterator[bool]:
    """Whether a child's `input` may be something other than the job's."""
    for placement in _handing(project):
        yield any(child.partition(".")[0] == "input" for child in placement.state_mapping.input)


def _url_templates(documents: Json) -> Iterator[str]:
    return (text for path, text in _texts(documents) if path[-1] in ("url", "targetUrl"))


def _is_pinned(schema: Schema, key: str) -> bool:
    inner = schema.get("properties", {}).get(key)
    while isinstance(inner, Mapping) and not any(word in inner for word in _PINS):
        inner = inner.get("items")
    return isinstance(inner, Mapping)


def _strangers(values: Json, declared: Set[str]) -> Iterator[str]:
    for path, text in _texts(values):
        if _origins(text) - declared or _LOCAL.match(text):
            yield dotted(path)


def _reached(template: str, values: Json) -> set[str]:
    """Where a template leads when it is filled as a run would fill it."""
    state = State(dict(values))
    try:
        return _origins(fill_url(template, lambda name: as_text(state.get(name))))
    except NodeError:  # the run will refuse it too
        return set()


def _origins(text: str) -> set[str]:
    """Where text leads if it is taken for a URL. A relative one leads nowhere new."""
    return {origin_of(url) for base in _BASES if (url := absolute(text, base)) and not url.startswith(base)}


def _texts(value: Any, path: KeyPath = (), *, numbers: bool = False) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, Mapping | list | tuple):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _texts(inner, (*path, key), numbers=numbers)
    elif isinstance(value, str) or (numbers and value is not None):
        yield path, str(value).lower() if isinstance(value, bool) else str(value)
