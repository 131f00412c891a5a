"""The input of a step graph: its defaults, its checks, and the URL that it leads to.

`step_runner` uses these at the start of an execution. The runner, the server and `llm` use them to refuse bad
input before a browser is started.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ripper.engine.state import State
from ripper.errors import Fault, InputError, NodeError
from ripper.http.urls import absolute, origin_of, with_fragment
from ripper.nodes.templates import fill, fill_url
from ripper.schemacheck import schema_faults

if TYPE_CHECKING:
    from ripper.stepgraph.model import StepGraph


def names_in(target_url: str) -> list[str]:
    """The `{{name}}`s of a `targetUrl`."""
    names: list[str] = []
    fill(target_url, names.append)
    return list(dict.fromkeys(names))


def checked_input(step_graph: StepGraph, given: Any) -> Any:
    """`given` with the defaults of `inputSchema`. Raises InputError if it does not meet the schema."""
    if isinstance(given, Mapping):
        declared = _declared(step_graph).items()
        given = {name: each["default"] for name, each in declared if "default" in each} | dict(given)
    if step_graph.input_schema and (faults := schema_faults(given, step_graph.input_schema)):
        raise InputError(*(fault.within("input") for fault in faults))
    return given


def target_of(step_graph: StepGraph, given: Any, base_url: str | None) -> str:
    """`targetUrl`, filled from a checked input. Raises InputError."""
    names = names_in(step_graph.target_url)
    if not isinstance(given, Mapping):  # a scatter's plain item fills a template that has one name
        given = {names[0]: given} if len(names) == 1 else {}
    lookup = State({"input": given, **given}).get
    if missing := [name for name in names if lookup(name) is None and name not in _declared(step_graph)]:
        cure = f"targetUrl needs it: {step_graph.target_url}"
        raise InputError(*(Fault(f'the key "{name}" is missing.', cure, "input") for name in missing))
    try:
        return with_fragment(fill_url(step_graph.target_url, lookup), base_url)
    except NodeError as error:
        raise InputError(Fault(f"{error}.", place="targetUrl")) from None


def bounds_of(step_graph: StepGraph, target: str) -> Callable[[str], bool] | None:
    """A test of whether `config.origins` lets a tab go to a URL, or None if it may go anywhere."""
    if step_graph.origins is None:
        return None
    allowed = {origin_of(url) for url in map(absolute, (target, *step_graph.origins)) if url}
    return lambda url: origin_of(url) in allowed


def _declared(step_graph: StepGraph) -> dict[str, Mapping[str, Any]]:
    """The schema of each property of `inputSchema`, by its name."""
    properties = (step_graph.input_schema or {}).get("properties", {})
    return {name: each for name, each in properties.items() if isinstance(each, Mapping)}
