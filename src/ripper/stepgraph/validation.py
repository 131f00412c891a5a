"""The rules that a step graph must meet.

Each function returns all the faults that it finds, and `parser` raises them together. The syntax of scripts
is not checked here, because that takes a browser: see `session.code_faults`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ripper.browser.script import Dialect
from ripper.errors import Fault, did_you_mean
from ripper.schemacheck import schema_faults, schema_problems, shown
from ripper.stepgraph.model import TERMINATE, Json, Step, place, reachable

_TEXT = {"type": "string", "minLength": 1}
_COUNT = {"type": ["integer", "null"], "minimum": 1}
_OPTIONAL_TEXT = {"type": ["string", "null"]}
# Both schemas allow unknown keys, which are kept in `extra`.
STEP_SCHEMA: Json = {
    "type": "object",
    "required": ["id", "script"],
    "properties": {
        "id": _TEXT,
        "name": _OPTIONAL_TEXT,
        "condition": _OPTIONAL_TEXT,
        "script": {"type": "string"},
        "onSuccess": _OPTIONAL_TEXT,
        "onFailure": _OPTIONAL_TEXT,
        "maxIterations": _COUNT,
        "intervalMs": {"type": ["integer", "null"], "minimum": 0},
    },
}
_HEADER_SCHEMA: Json = {
    "type": "object",
    "required": ["name", "targetUrl", "steps"],
    "properties": {
        "name": _TEXT,
        "targetUrl": _TEXT,
        "config": {
            "type": ["object", "null"],
            "properties": {
                "timeoutMs": _COUNT,
                "maxStepIterations": _COUNT,
                "autoRepair": {"type": ["boolean", "null"]},
                "dialect": {"enum": [*(each.value for each in Dialect), None]},
                "origins": {
                    "type": ["array", "null"],
                    "items": {"type": "string", "pattern": "^https?://[^/?#]+/?$"},
                },
            },
        },
        "steps": {"type": "array", "minItems": 1},
    },
}


@dataclass(frozen=True)
class StepKeyFault(Fault):
    """A fault that is placed at a step, and is mended by changing this key of it."""

    key: str = ""


def step_faults(value: Any) -> list[Fault]:
    """Check the JSON of one step, without regard to where its edges lead."""
    return schema_faults(value, STEP_SCHEMA)


def header_faults(value: Any) -> list[Fault]:
    """Check the JSON of a step graph, apart from the contents of its steps."""
    faults = schema_faults(value, _HEADER_SCHEMA)
    if not isinstance(value, Mapping):
        return faults
    for key in ("inputSchema", "outputSchema"):
        if value.get(key) is not None:
            faults += [fault.within(key) for fault in schema_problems(value[key])]
    return faults


def link_faults(steps: Sequence[Step]) -> list[Fault]:
    """Check how steps fit together: their ids, their edges, and that each lies on a path to the end."""
    faults = [*id_faults(steps), *_edge_faults(steps)]
    # A bad id or edge also cuts steps off, and reporting those steps would bury the cause.
    return faults or list(_path_faults(steps))


def id_faults(steps: Sequence[Step]) -> Iterator[Fault]:
    """Find ids that are used twice or are reserved words."""
    seen: set[str] = set()
    for step in steps:
        if step.id in seen:
            yield StepKeyFault(
                "duplicate id: two steps have it.", "Rename one of them.", place(step.id), key="id"
            )
        if step.id == "SELF" or step.id.partition(":")[0] == TERMINATE:
            yield StepKeyFault("this id is a reserved word.", "Choose another.", place(step.id), key="id")
        seen.add(step.id)


def _edge_faults(steps: Sequence[Step]) -> Iterator[Fault]:
    targets = dict.fromkeys([*(step.id for step in steps), TERMINATE])
    for step in steps:
        for edge, target in step.edges.items():
            if target in ("SELF", step.id):
                cause = f"{edge} is {shown(target)}, but a step cannot lead to itself."
                cure = 'To repeat a step, set its "maxIterations" above 1 and return {done: false}.'
                yield StepKeyFault(cause, cure, place(step.id), key=edge)
            elif target not in targets:
                cure = did_you_mean(target, targets) or "An edge names a step's id, or TERMINATE."
                cause = f"{edge} leads to {shown(target)}, which is no step."
                yield StepKeyFault(cause, cure, place(step.id), key=edge)


def _path_faults(steps: Sequence[Step]) -> Iterator[Fault]:
    first = steps[0].id
    reached = {first} | reachable(steps, first)
    for step in steps:
        if step.id not in reached:
            cause = f"it is an orphan: no edge leads to it from the first step, {shown(first)}."
            yield Fault(cause, "Point an onSuccess or onFailure at it, or remove it.", place(step.id))
        elif TERMINATE not in reachable(steps, step.id):
            cause = "no path leads from it to TERMINATE."
            yield StepKeyFault(cause, "Give its loop a way out.", place(step.id), key="onSuccess")
