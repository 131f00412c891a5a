"""What a listener hears. Items that run in workers give `ItemEnded` but no `StepEnded` here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ripper.engine.protocols import Outcome, TraceEntry


@dataclass(frozen=True, slots=True)
class ScatterStarted:
    placement: str
    parent: bytes
    innermost: bool
    expected: Callable[[], int | None]  # how many items its source is now known to hold


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class ItemEnded:
    placement: str
    parent: bytes
    value: Any
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class StepEnded:
    key: bytes
    step: TraceEntry


Event = ScatterStarted | ItemEnded | StepEnded
Listener = Callable[[Event], None]
