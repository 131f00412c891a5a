"""Makes a DAG of a document's JSON: as much of one as can be made out, and what is misshapen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from ripper.errors import Fault, InputError, did_you_mean
from ripper.graph.jsonld import plain_form
from ripper.graph.model import (
    DAG,
    Body,
    EmbeddedDAGNode,
    Gather,
    Placement,
    Reservoir,
    ScatterNode,
    SingleNode,
    StateMapping,
    TerminalNode,
)
from ripper.jsonfile import read_json
from ripper.schemacheck import Schema, either, located_faults, shipped_schema, shown, without
from ripper.settings.declaration import camel_case
from ripper.textfile import shown_path

# Each kind of placement, and stand-ins for its required keys.
_KINDS: Mapping[str, tuple[type, Mapping[str, Any]]] = {
    "SingleNode": (SingleNode, {"node": "", "outputs": {}}),
    "EmbeddedDAGNode": (EmbeddedDAGNode, {"dag": "", "outputs": {}}),
    "ScatterNode": (ScatterNode, {"source": "", "body": {}, "outputs": {}}),
    "TerminalNode": (TerminalNode, {"outcome": "completed"}),
}
_PARTS: Mapping[str, type] = {
    "stateMapping": StateMapping,
    "body": Body,
    "gather": Gather,
    "reservoir": Reservoir,
}


def read_document(path: Path | str) -> tuple[DAG | None, list[Fault]]:
    """The DAG in a file, and the faults of its shape. `validate` finds the rest, without repeating these."""
    try:
        document = read_json(Path(path))
    except InputError as error:
        return None, list(error.faults)
    return read_value(document, shown_path(Path(path)))


def read_value(document: Any, file: str = "") -> tuple[DAG | None, list[Fault]]:
    """`read_document` for JSON that is already parsed."""
    try:
        document = plain_form(document)
        _refuse_other_files(document)
    except InputError as error:
        return None, [fault.within(file=file) for fault in error.faults]
    reader = _Reader()
    dag = reader.dag(document, file)
    return dag, [fault.within(file=file) for fault in reader.faults]


def place_of(name: str) -> str:
    return f"placement {shown(name)}"


def _refuse_other_files(document: Any) -> None:
    if not isinstance(document, dict):
        raise InputError(Fault(f"a document must be an object, not {shown(document)}."))
    if not document.keys() & {"@type", "nodes", "entrypoint"}:
        cure = 'A document has "@type": "DAG", a "name", an "entrypoint" and "nodes".'
        raise InputError(Fault("this is not a DAG document.", cure))


class _Reader:
    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self._unread: set[tuple[str, str]] = set()
        self._schema = shipped_schema("dag")

    def dag(self, document: dict[str, Any], file: str) -> DAG | None:
        # Placements are checked one by one, against their own kind, for plainer messages.
        properties = {
            **self._schema["properties"],
            "nodes": {**self._schema["properties"]["nodes"], "items": {}},
        }
        top = self._sound(document, {**self._schema, "properties": properties}, "", "")
        placements = [self._placement(each, index) for index, each in enumerate(top.get("nodes", ()))]
        if None in placements:
            self._unread.add(("", "nodes"))
        if not any(placements):
            return None
        values = _values(DAG, {"name": "", "entrypoint": ""} | top)
        values |= {"nodes": tuple(filter(None, placements)), "file": file, "unread": frozenset(self._unread)}
        return DAG(**values)

    def _placement(self, data: Any, index: int) -> Placement | None:
        place = f"nodes[{index}]"
        if not isinstance(data, dict):
            self.faults.append(Fault(f"a placement must be an object, not {shown(data)}.", place=place))
            return None
        name = data.get("name")
        if isinstance(name, str) and name:
            place = place_of(name)
        else:
            name = ""
        kind = self._kind(data, place)
        if kind is None:
            self._unread.add((name, "outputs"))
            return TerminalNode(name=name, outcome="completed") if name else None
        if "@type" not in data:
            data = {key: value for key, value in data.items() if key != "type"}
        data = self._sound(data | {"@type": kind}, self._schema["$defs"][kind], name, place)
        model, stand_ins = _KINDS[kind]
        return model(**_values(model, {**stand_ins, **data})) if "name" in data else None

    def _kind(self, data: dict[str, Any], place: str) -> str | None:
        """The placement's `@type`, or failing that the one that its keys point to."""
        given = data.get("@type")
        if isinstance(given, str) and given in _KINDS:
            return given
        guess = next((kind for kind, (_, keys) in _KINDS.items() if next(iter(keys)) in data), None)
        cure = f'Write "@type": "{guess}".' if guess else f"It is {either(_KINDS)}."
        if "@type" in data:
            cure = did_you_mean(str(given), _KINDS) or cure
            self.faults.append(Fault(f"unknown @type {shown(given)}.", cure, place))
        else:
            self.faults.append(Fault('the key "@type" is missing.', cure, place))
        return guess

    def _sound(self, data: dict[str, Any], schema: Schema, name: str, place: str) -> dict[str, Any]:
        """The parts of `data` that meet `schema`, with misspelt keys read as they were meant."""
        located = located_faults(data, schema)
        if not located:
            return data
        self.faults += [fault.within(place) for _, fault in located]
        absent = {did_you_mean(key, [key]): key for key in schema["properties"] if key not in data}
        meant = {path[0]: absent[f.cure] for path, f in located if len(path) == 1 and f.cure in absent}
        data = {meant.get(key, key): value for key, value in data.items()}
        paths = [path for path, _ in located_faults(data, schema) if path]
        self._unread.update((name, str(path[0])) for path in paths)
        sound: dict[str, Any] = without(data, paths)
        return sound


def _values(model: type, data: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for field in fields(model):
        key = camel_case(field.name)
        if key in data:
            value = data[key]
            if key in _PARTS:
                value = _PARTS[key](**_values(_PARTS[key], value))
            # JSON Schema counts 5.0 as a whole number.
            values[field.name] = int(value) if isinstance(value, float) else value
    return values
