"""Items on their way to a worker, and commits on their way back. They hold only JSON and pages."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ripper.engine.protocols import Commit, ItemTask, TraceEntry
from ripper.engine.transfer import crossed
from ripper.graph.model import Body
from ripper.values import decode, encode


class SharedInputs(NamedTuple):
    """What all the items of one scatter have in common. It may be large, so it is not sent with each."""

    parent: bytes
    placement: str
    body: Body
    item_key: str
    inherited: Mapping[str, Any]
    inputs: Mapping[str, Any]
    collect: str | None
    referrer: str | None


Parcel = tuple[bytes, Any, SharedInputs | None]


class Packer:
    """The coordinator's end of one worker's stream of items."""

    def __init__(self) -> None:
        self._last: ItemTask | None = None

    def pack(self, task: ItemTask) -> Parcel:
        """Raises NodeError if the item or its inputs cannot cross."""
        value, last = crossed(task.value, 'an item of a "worker" scatter'), self._last
        if last and last.inputs is task.inputs and last.inherited is task.inherited:
            return task.key, value, None
        inherited = {name: crossed(each, f'"{name}"') for name, each in task.inherited.items()}
        self._last = task
        where = (task.parent, task.placement, task.body, task.item_key)
        return task.key, value, SharedInputs(*where, inherited, task.inputs, task.collect, task.referrer)


class Unpacker:
    """The worker's end."""

    _shared: SharedInputs

    def unpack(self, key: bytes, value: Any, shared: SharedInputs | None) -> ItemTask:
        self._shared = shared or self._shared
        return ItemTask(key=key, value=value, **self._shared._asdict())


def plain(commit: Commit) -> Commit:
    """A commit with no object of a plugin's in it. The journal would keep the same JSON for them."""
    outcome = commit.outcome
    if outcome and outcome.failure:
        outcome = replace(outcome, failure=replace(outcome.failure, item=as_json(outcome.failure.item)))
    trace = [TraceEntry(*step[:-1], as_json(step.detail)) if step.detail else step for step in commit.trace]
    return Commit(commit.key, commit.parent, as_json(commit.value), commit.effects, trace, outcome)


def as_json(value: Any) -> Any:
    return value if type(value) is str else decode(encode(value, lenient=True))
