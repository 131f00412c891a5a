"""`DAGBuilder`, the public way to write a DAG in Python.

The builder assembles a document's JSON, and `build` passes that to `parser` and `validation`. So a built
DAG meets the same checks, with the same messages, as one that is loaded from a file.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Protocol, Self

from ripper.errors import Fault, InputError
from ripper.graph.document import require_valid
from ripper.graph.model import DAG
from ripper.graph.parser import place_of, read_value
from ripper.graph.validation import NodeSpec
from ripper.jsonfile import as_json

Routes = Mapping[str, str]
Json = Mapping[str, Any]


class HasName(Protocol):
    """A node or a DAG, given in place of its name."""

    @property
    def name(self) -> str: ...


class DAGBuilder:
    """Each method adds a placement and returns the builder. `build` reports every fault at once."""

    def __init__(
        self, name: str, version: str = "1.0", *, max_steps: int | None = None, meta: Json | None = None
    ) -> None:
        self._head = _without_none({"name": name, "version": version, "maxSteps": max_steps, "meta": meta})
        self._placements: list[dict[str, Any]] = []
        self._nodes: dict[str, NodeSpec] = {}
        self._faults: list[Fault] = []

    def entrypoint(self, name: str) -> Self:
        """Start at `name` rather than at the first placement."""
        self._head["entrypoint"] = name
        return self

    def node(
        self,
        name: str,
        node: HasName | str,
        routes: Routes,
        *,
        config: Json | None = None,
        max_iterations: int | None = None,
        interval_ms: int | None = None,
        timeout_ms: int | None = None,
        meta: Json | None = None,
    ) -> Self:
        """Run one node. Given the node itself rather than its name, `build` checks its ports and config."""
        limits = {"maxIterations": max_iterations, "intervalMs": interval_ms, "timeoutMs": timeout_ms}
        keys = {"node": self._name_of(node), "config": config, **limits, "outputs": routes}
        return self._add("SingleNode", name, keys, meta)

    def embedded_dag(
        self,
        name: str,
        dag: HasName | str,
        routes: Routes,
        *,
        inputs: Mapping[str, str] | None = None,
        outputs: Mapping[str, str] | None = None,
        meta: Json | None = None,
    ) -> Self:
        """Run another DAG once. `inputs` is {child path: parent path}; `outputs` is the other way round."""
        mapping = _without_none({"input": inputs, "output": outputs})
        keys = {"dag": self._name_of(dag), "stateMapping": mapping, "outputs": routes}
        return self._add("EmbeddedDAGNode", name, keys, meta)

    def scatter(
        self,
        name: str,
        source: str,
        body: Mapping[str, HasName | str],
        outputs: Routes,
        *,
        item_key: str | None = None,
        inputs: Mapping[str, str] | None = None,
        gather: Json | None = None,
        reducer: str | None = None,
        container: str | None = None,
        concurrency: int | None = None,
        reservoir: Json | None = None,
        meta: Json | None = None,
    ) -> Self:
        """Run `body`, `{"dag": ...}` or `{"node": ...}`, for each item at the state path `source`."""
        if isinstance(body, Mapping):
            names = {key: self._name_of(value) for key, value in body.items()}
        else:
            names = self._name_of(body)  # a mistake, which `build` reports
        keys = {
            "source": source,
            "body": names,
            "itemKey": item_key,
            "stateMapping": _without_none({"input": inputs}),
            "gather": gather,
            "reducer": reducer,
            "container": container,
            "concurrency": concurrency,
            "reservoir": reservoir,
            "outputs": outputs,
        }
        return self._add("ScatterNode", name, keys, meta)

    def terminal(
        self, name: str, outcome: Literal["completed", "failed"] = "completed", *, meta: Json | None = None
    ) -> Self:
        """End the DAG with this outcome."""
        return self._add("TerminalNode", name, {"outcome": outcome}, meta)

    def build(self) -> DAG:
        """Return the DAG, or raise InputError with every fault that it has."""
        first = self._placements[0].get("name") if self._placements else "start"
        document = {"@type": "DAG", "entrypoint": first, **self._head, "nodes": self._placements}
        label = f'DAG "{self._head.get("name")}"'
        dag, faults = read_value(as_json(document), label)
        unwritable = [fault.within(file=label) for fault in self._faults]
        return replace(require_valid(dag, unwritable + faults, self._nodes), file="")

    def _name_of(self, named: Any) -> Any:
        """Return the name of a node or DAG.

        A node object is remembered, so that `build` can check its use.
        """
        if hasattr(named, "ports_for"):
            self._nodes[named.name] = named
        return getattr(named, "name", named)

    def _add(self, kind: str, name: str, keys: Json, meta: Json | None) -> Self:
        placement = {"@type": kind}
        for key, value in _without_none({"name": name, **keys, "meta": meta}).items():
            try:
                # A copy, so that a dict that the caller goes on changing does not change the graph.
                placement |= as_json({key: value})
            except InputError as error:
                self._faults += [fault.within(place_of(name)) for fault in error.faults]
        self._placements.append(placement)
        return self


def _without_none(keys: Json) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
