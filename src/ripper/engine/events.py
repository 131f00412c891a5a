"""The events that the engine sends to its listeners, such as the progress display and the server.

For an item that runs in a worker, the coordinator's listeners get `ItemEnded` but no `StepEnded`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ripper.engine.protocols import Outcome, TraceEntry


@dataclass(frozen=True, slots=True)
class ScatterStarted:
    placement: str
    parent: bytes  # the key of the item that entered the scatter
    expected: Callable[[], int | None]  # how many items its source is now known to hold


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class ItemEnded:
    placement: str
    parent: bytes
    value: Any
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class StepEnded:
    key: bytes  # the item's
    step: TraceEntry


Event = ScatterStarted | ItemEnded | StepEnded
Listener = Callable[[Event], None]
