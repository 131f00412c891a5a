"""A DAG and its four kinds of placement. `None` means that the document leaves the key out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

RETRY = "retry"
ERROR = "error"
SUCCESS = "success"
LIKE_SUCCESS = ("cached", "skipped")
EMBEDDED_PORTS = (SUCCESS, ERROR)
SCATTER_PORTS = ("all-success", "partial", "all-error", "empty")

DEFAULT_MAX_STEPS = 1_000_000
DEFAULT_ITEM_KEY = "currentItem"
DEFAULT_IDLE_MS = 30_000


@dataclass(frozen=True, kw_only=True)
class StateMapping:
    input: Mapping[str, str] = field(default_factory=dict)  # child path -> parent path
    output: Mapping[str, str] = field(default_factory=dict)  # parent path -> child path


@dataclass(frozen=True, kw_only=True)
class Body:
    """What a scatter runs for each item: exactly one of a DAG and a node."""

    dag: str | None = None
    node: str | None = None


@dataclass(frozen=True, kw_only=True)
class Gather:
    strategy: Literal["partition", "collect", "discard"] = "discard"
    partitions: Mapping[str, str] = field(default_factory=dict)  # "success" or "error" -> path
    field: str | None = None
    target: str | None = None


@dataclass(frozen=True, kw_only=True)
class Reservoir:
    key_field: str | None = None
    capacity: int | None = None
    idle_ms: int | None = None


@dataclass(frozen=True, kw_only=True)
class Routed:
    """A placement that control leaves through a port."""

    name: str
    outputs: Mapping[str, str]
    meta: Mapping[str, Any] | None = None

    def route(self, port: str) -> str | None:
        """The placement that follows `port`, or None if it is unwired."""
        if port in LIKE_SUCCESS and port not in self.outputs:
            port = SUCCESS
        return self.outputs.get(port)


@dataclass(frozen=True, kw_only=True)
class SingleNode(Routed):
    node: str
    config: Mapping[str, Any] | None = None
    max_iterations: int | None = None
    interval_ms: int | None = None
    timeout_ms: int | None = None


@dataclass(frozen=True, kw_only=True)
class EmbeddedDAGNode(Routed):
    dag: str
    state_mapping: StateMapping = field(default_factory=StateMapping)


@dataclass(frozen=True, kw_only=True)
class ScatterNode(Routed):
    source: str
    body: Body
    item_key: str | None = None
    state_mapping: StateMapping = field(default_factory=StateMapping)
    gather: Gather | None = None
    reducer: str | None = None
    container: str | None = None
    concurrency: int | None = None
    reservoir: Reservoir | None = None


@dataclass(frozen=True, kw_only=True)
class TerminalNode:
    name: str
    outcome: Literal["completed", "failed"]
    meta: Mapping[str, Any] | None = None


Placement = SingleNode | EmbeddedDAGNode | ScatterNode | TerminalNode


@dataclass(frozen=True, kw_only=True)
class DAG:
    name: str
    version: str = "1.0"
    entrypoint: str
    nodes: tuple[Placement, ...]
    max_steps: int | None = None
    meta: Mapping[str, Any] | None = None
    file: str = field(default="", compare=False)  # where it was loaded from, for messages
    # (placement, key) of what a faulty document did not yield, so that validation does not blame it twice.
    unread: frozenset[tuple[str, str]] = field(default=frozenset(), compare=False, repr=False)

    @cached_property
    def placements(self) -> Mapping[str, Placement]:
        return {placement.name: placement for placement in self.nodes}

    @property
    def dags_used(self) -> tuple[str, ...]:
        """The DAGs that this one embeds or scatters over, each once."""
        names = (
            p.dag if isinstance(p, EmbeddedDAGNode) else p.body.dag if isinstance(p, ScatterNode) else None
            for p in self.nodes
        )
        return tuple(dict.fromkeys(filter(None, names)))

    @property
    def nodes_used(self) -> tuple[str, ...]:
        """The nodes that this DAG places or scatters over, each once."""
        names = (
            p.node if isinstance(p, SingleNode) else p.body.node if isinstance(p, ScatterNode) else None
            for p in self.nodes
        )
        return tuple(dict.fromkeys(filter(None, names)))
