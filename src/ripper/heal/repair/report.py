"""Writes a repair as the lines that `ripper repair` prints. docs/healing.md shows an example."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ripper.heal.patch import Change, PlacementPatch, Unrepaired
from ripper.heal.repair.plan import OtherDrift

_LONGEST_VALUE = 60


def repair_lines(
    patches: Iterable[PlacementPatch], other_drift: OtherDrift, unreached: Iterable[str] = ()
) -> Iterator[str]:
    """The lines may quote values from pages, so the caller redacts secrets."""
    for patch in patches:
        yield f'{patch.dag.file or patch.dag.name}: placement "{patch.placement.name}"'
        for change in patch.config_patch.changes:
            yield from _change_lines(change)
        yield from map(_left_alone, patch.config_patch.unrepaired)
    for placement, unrepaired in other_drift:
        yield f'placement "{placement}"'
        yield _left_alone(unrepaired)
    for placement in unreached:
        yield f'placement "{placement}"'
        yield "  NOT checked: the run did not get to its pages. Run the mended scraper, then repair again."


def _change_lines(change: Change) -> Iterator[str]:
    yield f"  {change.field}: mended ({'sure' if change.sure else 'likely'}): {change.evidence}."
    yield f"    - {_json(change.before)}"
    yield f"    + {_json(change.after)}"
    for each in change.examples:
        healthy, before, after = map(_value, (each.healthy, each.broken, each.repaired))
        yield f"    healthy {healthy}, before {before}, after {after}"


def _left_alone(unrepaired: Unrepaired) -> str:
    name = f"{unrepaired.field}: " if unrepaired.field else ""
    return f"  {name}NOT mended: {unrepaired.problem}.\n    Left alone: {unrepaired.why_not}."


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)


def _value(value: Any) -> str:
    text = _json(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
