"""Builds step graphs from the JSON of a `*.steps.json` file.

Every step graph enters the program here, whether from a file, the API, a model or an edit. The `parse_`
functions apply the rules in `validation`, and raise one InputError that lists all the faults.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ripper.errors import Fault, InputError
from ripper.jsonfile import read_json
from ripper.schemacheck import shown
from ripper.stepgraph.model import HEADER_FIELDS, STEP_FIELDS, Json, Step, StepGraph
from ripper.stepgraph.validation import header_faults, link_faults, step_faults
from ripper.textfile import shown_path


def read_step_graphs(path: Path) -> list[StepGraph]:
    return parse_step_graphs(read_json(path), shown_path(path))


def parse_step_graphs(value: Any, file: str = "") -> list[StepGraph]:
    """Parse the whole of a file, which holds one step graph or a list of them with different names."""
    if not isinstance(value, list):
        return [parse_step_graph(value, file)]
    step_graphs: dict[str, StepGraph] = {}
    faults = [] if value else [Fault("the list holds no service.")]
    for position, each in enumerate(value):
        try:
            step_graph = parse_step_graph(each, file)
        except InputError as error:
            faults += [fault.within(_label("service", each, "name", position)) for fault in error.faults]
            continue
        if step_graph.name in step_graphs:
            faults.append(Fault(f"two services are named {shown(step_graph.name)}.", "Rename one of them."))
        step_graphs[step_graph.name] = step_graph
    if faults:
        raise InputError(*(fault.within(file=file) for fault in faults))
    return list(step_graphs.values())


def parse_step_graph(value: Any, file: str = "") -> StepGraph:
    """Parse one step graph. `file` is only used in messages."""
    faults = header_faults(value)
    listed = value.get("steps") if isinstance(value, Mapping) else None
    steps: list[Step] = []
    for position, each in enumerate(listed if isinstance(listed, list) else ()):
        try:
            steps.append(parse_step(each, position))
        except InputError as error:
            faults += error.faults
    # If a step did not parse, the edges that lead to it would wrongly be reported too.
    if steps and len(steps) == len(listed or ()):
        faults += link_faults(steps)
    if faults:
        raise InputError(*(fault.within(file=file) for fault in faults))
    return build_step_graph(value, steps, file)


def parse_step(value: Any, position: int | None = None) -> Step:
    """Parse one step, without checking where its edges lead. `position` names a step that has no id."""
    if faults := step_faults(value):
        raise InputError(*(fault.within(_label("step", value, "id", position)) for fault in faults))
    return Step(**_attributes(value, STEP_FIELDS))


def build_step_graph(value: Json, steps: Sequence[Step] = (), file: str = "") -> StepGraph:
    """Build a step graph from JSON that has already passed `header_faults`."""
    header = {key: each for key, each in value.items() if key != "steps"}
    return StepGraph(**_attributes(header, HEADER_FIELDS), steps=tuple(steps), file=file)


def _attributes(value: Json, fields: Mapping[str, str]) -> dict[str, Any]:
    present = {key for key in fields if value.get(key) is not None}
    extra = {key: each for key, each in value.items() if key not in present}
    return {fields[key]: value[key] for key in present} | {"extra": extra}


def _label(kind: str, value: Any, key: str, position: int | None) -> str:
    """Name an invalid step or step graph in a message: by its `key` if it has one, or else by position."""
    name = value.get(key) if isinstance(value, Mapping) else None
    if name and isinstance(name, str | int):
        return f"{kind} {shown(name)}"
    return f"the {kind}" if position is None else f"{kind} number {position + 1}"
