"""`DAGBuilder`: a DAG written in Python, under the same checks as a document."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Protocol, Self

from ripper.errors import Fault, InputError
from ripper.graph.document import accepted
from ripper.graph.model import DAG
from ripper.graph.parser import place_of, read_value
from ripper.graph.validation import NodeSpec
from ripper.jsonfile import as_json

Routes = Mapping[str, str]
Json = Mapping[str, Any]


class HasName(Protocol):
    @property
    def name(self) -> str: ...


class DAGBuilder:
    """Each method adds a placement and returns the builder. `build` reports every fault at once."""

    def __init__(
        self, name: str, version: str = "1.0", *, max_steps: int | None = None, meta: Json | None = None
    ) -> None:
        self._head = _given({"name": name, "version": version, "maxSteps": max_steps, "meta": meta})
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
        mapping = _given({"input": inputs, "output": outputs})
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
        names = (
            {k: self._name_of(v) for k, v in body.items()}
            if isinstance(body, Mapping)
            else self._name_of(body)
        )
        keys = {
            "source": source,
            "body": names,
            "itemKey": item_key,
            "stateMapping": _given({"input": inputs}),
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
        """End the DAG."""
        return self._add("TerminalNode", name, {"outcome": outcome}, meta)

    def build(self) -> DAG:
        """The DAG, or InputError with all that is wrong with it."""
        first = self._placements[0].get("name") if self._placements else "start"
        document = {"@type": "DAG", "entrypoint": first, **self._head, "nodes": self._placements}
        label = f'DAG "{self._head.get("name")}"'
        dag, faults = read_value(as_json(document), label)
        unwritable = [fault.within(file=label) for fault in self._faults]
        return replace(accepted(dag, unwritable + faults, self._nodes), file="")

    def _name_of(self, named: Any) -> Any:
        if hasattr(named, "ports_for"):
            self._nodes[named.name] = named
        return getattr(named, "name", named)

    def _add(self, kind: str, name: str, keys: Json, meta: Json | None) -> Self:
        placement = {"@type": kind}
        for key, value in _given({"name": name, **keys, "meta": meta}).items():
            try:
                # A copy, so that a dict that the caller goes on changing does not change the graph.
                placement |= as_json({key: value})
            except InputError as error:
                self._faults += [fault.within(place_of(name)) for fault in error.faults]
        self._placements.append(placement)
        return self


def _given(keys: Json) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
