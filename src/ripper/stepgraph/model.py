"""The service file (`*.steps.json`): its types, how it is read and written, and what is refused."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ripper.errors import Fault, InputError, did_you_mean
from ripper.jsonfile import read_json
from ripper.schemacheck import schema_faults, schema_problems, shown
from ripper.textfile import shown_path

if TYPE_CHECKING:
    pass

TERMINATE = "TERMINATE"
EDGES = ("onSuccess", "onFailure")
DEFAULT_TIMEOUT_MS = 30_000
DEFAULT_MAX_STEP_ITERATIONS = 50
DEFAULT_INTERVAL_MS = 250

Json = Mapping[str, Any]

_TEXT = {"type": "string", "minLength": 1}
_COUNT = {"type": ["integer", "null"], "minimum": 1}
_OPTIONAL_TEXT = {"type": ["string", "null"]}
# Both are open, because keys that Ripper does not use are kept.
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
_SERVICE_SCHEMA: Json = {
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
                "origins": {
                    "type": ["array", "null"],
                    "items": {"type": "string", "pattern": "^https?://[^/?#]+/?$"},
                },
            },
        },
        "steps": {"type": "array", "minItems": 1},
    },
}
_STEP_FIELDS = {
    "id": "id",
    "name": "name",
    "condition": "condition",
    "script": "script",
    "onSuccess": "on_success",
    "onFailure": "on_failure",
    "maxIterations": "max_iterations",
    "intervalMs": "interval_ms",
}
_SERVICE_FIELDS = {
    "name": "name",
    "targetUrl": "target_url",
    "inputSchema": "input_schema",
    "outputSchema": "output_schema",
    "config": "config",
}


@dataclass(frozen=True, kw_only=True)
class Step:
    """`None` means that the file leaves the key out. An edge that is left out leads to `TERMINATE`."""

    id: str
    script: str
    name: str | None = None
    on_success: str | None = None
    on_failure: str | None = None
    condition: str | None = None
    max_iterations: int | None = None
    interval_ms: int | None = None
    extra: Json = field(default_factory=dict)  # keys that Ripper does not use, and those written as null

    @property
    def edges(self) -> dict[str, str]:
        return dict(zip(EDGES, (self.on_success or TERMINATE, self.on_failure or TERMINATE), strict=True))

    def as_json(self) -> dict[str, Any]:
        return _written(self, _STEP_FIELDS)


@dataclass(frozen=True, kw_only=True)
class StepGraph:
    name: str
    target_url: str
    steps: tuple[Step, ...]
    input_schema: Json | None = None
    output_schema: Json | None = None
    config: Json | None = None
    extra: Json = field(default_factory=dict)
    file: str = field(default="", compare=False)  # where it was read from, for messages

    @property
    def timeout_ms(self) -> int:
        return int((self.config or {}).get("timeoutMs") or DEFAULT_TIMEOUT_MS)

    @property
    def max_step_iterations(self) -> int:
        return int((self.config or {}).get("maxStepIterations") or DEFAULT_MAX_STEP_ITERATIONS)

    @property
    def auto_repair(self) -> bool:
        return bool((self.config or {}).get("autoRepair"))

    @property
    def origins(self) -> Sequence[str] | None:
        """Where its tabs may go besides `targetUrl`'s origin. None is anywhere."""
        return (self.config or {}).get("origins")

    def step(self, step_id: str) -> Step:
        """The step with this id. Raises InputError if there is none."""
        steps = {step.id: step for step in self.steps}
        if step_id not in steps:
            cure = did_you_mean(step_id, steps) or f"Its steps are: {', '.join(steps)}."
            raise InputError(Fault(f"{self.name} has no step {shown(step_id)}.", cure, file=self.file))
        return steps[step_id]

    def as_json(self) -> dict[str, Any]:
        return _written(self, _SERVICE_FIELDS) | {"steps": [step.as_json() for step in self.steps]}


def read_step_graphs(path: Path) -> list[StepGraph]:
    return parse_step_graphs(read_json(path), shown_path(path))


def parse_step_graphs(value: Any, file: str = "") -> list[StepGraph]:
    """One service or a list of them. Raises InputError with every fault."""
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
        if step_graphs.setdefault(step_graph.name, step_graph) is not step_graph:
            faults.append(Fault(f"two services are named {shown(step_graph.name)}.", "Rename one of them."))
    if faults:
        raise InputError(*(fault.within(file=file) for fault in faults))
    return list(step_graphs.values())


def parse_step_graph(value: Any, file: str = "") -> StepGraph:
    """A service from its JSON. Raises InputError with every fault."""
    faults = header_faults(value)
    listed = value.get("steps") if isinstance(value, Mapping) else None
    steps: list[Step] = []
    for position, each in enumerate(listed if isinstance(listed, list) else ()):
        try:
            steps.append(parse_step(each, position))
        except InputError as error:
            faults += error.faults
    if steps and len(steps) == len(listed or ()):
        faults += chain_faults(steps)
    if faults:
        raise InputError(*(fault.within(file=file) for fault in faults))
    return step_graph_of(value, steps, file)


def step_graph_of(value: Json, steps: Sequence[Step] = (), file: str = "") -> StepGraph:
    """A service from JSON that has no `header_faults`."""
    header = {key: each for key, each in value.items() if key != "steps"}
    return StepGraph(**_read(header, _SERVICE_FIELDS), steps=tuple(steps), file=file)


def parse_step(value: Any, position: int | None = None) -> Step:
    """One step from its JSON, without a look at where its edges lead."""
    if faults := schema_faults(value, STEP_SCHEMA):
        raise InputError(*(fault.within(_label("step", value, "id", position)) for fault in faults))
    return Step(**_read(value, _STEP_FIELDS))


def header_faults(value: Any) -> list[Fault]:
    """What is wrong with a service apart from its steps."""
    faults = schema_faults(value, _SERVICE_SCHEMA)
    if not isinstance(value, Mapping):
        return faults
    for key in ("inputSchema", "outputSchema"):
        if value.get(key) is not None:
            faults += [fault.within(key) for fault in schema_problems(value[key])]
    return faults


def chain_faults(steps: Sequence[Step]) -> list[Fault]:
    """Duplicate ids, missing targets, edges to the same step, orphans, and loops with no way out."""
    faults = [*id_faults(steps), *_edge_faults(steps)]
    if faults:
        return faults  # orphans would only be echoes of these
    reached = {steps[0].id} | reachable(steps, steps[0].id)
    for step in steps:
        if step.id not in reached:
            cause = f"it is an orphan: no edge leads to it from the first step, {shown(steps[0].id)}."
            faults.append(
                Fault(cause, "Point an onSuccess or onFailure at it, or remove it.", place(step.id))
            )
        elif TERMINATE not in reachable(steps, step.id):
            faults.append(
                Fault("no path leads from it to TERMINATE.", "Give its loop a way out.", place(step.id))
            )
    return faults


def reachable(steps: Sequence[Step], start: str) -> set[str]:
    """Where one edge or more lead from `start`. It holds `start` itself only if that is inside a loop."""
    edges = {step.id: set(step.edges.values()) for step in steps}
    found: set[str] = set()
    pending = [start]
    while pending:
        new = edges.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def place(step_id: str) -> str:
    """How every message names a step."""
    return f"step {shown(step_id)}"


def id_faults(steps: Sequence[Step]) -> Iterator[Fault]:
    seen: set[str] = set()
    for step in steps:
        if step.id in seen:
            yield Fault("duplicate id: two steps have it.", "Rename one of them.", place(step.id))
        if step.id == "SELF" or step.id.partition(":")[0] == TERMINATE:
            yield Fault("this id is a reserved word.", "Choose another.", place(step.id))
        seen.add(step.id)


def _edge_faults(steps: Sequence[Step]) -> Iterator[Fault]:
    targets = dict.fromkeys([*(step.id for step in steps), TERMINATE])
    for step in steps:
        for edge, target in step.edges.items():
            if target in ("SELF", step.id):
                cause = f"{edge} is {shown(target)}, but a step cannot lead to itself."
                cure = 'To repeat a step, set its "maxIterations" above 1 and return {done: false}.'
                yield Fault(cause, cure, place(step.id))
            elif target not in targets:
                cure = did_you_mean(target, targets) or "An edge names a step's id, or TERMINATE."
                yield Fault(f"{edge} leads to {shown(target)}, which is no step.", cure, place(step.id))


def _label(kind: str, value: Any, key: str, position: int | None) -> str:
    name = value.get(key) if isinstance(value, Mapping) else None
    if name and isinstance(name, str | int):
        return f"{kind} {shown(name)}"
    return f"the {kind}" if position is None else f"{kind} number {position + 1}"


def _read(value: Json, fields: Mapping[str, str]) -> dict[str, Any]:
    used = {key for key in fields if value.get(key) is not None}
    extra = {key: each for key, each in value.items() if key not in used}
    return {fields[key]: value[key] for key in used} | {"extra": extra}


def _written(value: Step | StepGraph, fields: Mapping[str, str]) -> dict[str, Any]:
    used = {key: each for key, name in fields.items() if (each := getattr(value, name)) is not None}
    return used | {key: each for key, each in value.extra.items() if key not in used}
