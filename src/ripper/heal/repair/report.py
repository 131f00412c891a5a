"""A repair in words."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ripper.heal.patch import Change, Unmended
from ripper.heal.repair.project import Repair

_LONGEST_VALUE = 60


def repair_lines(repair: Repair) -> Iterator[str]:
    for patch in repair.patches:
        yield f'{patch.dag.file or patch.dag.name}: placement "{patch.placement.name}"'
        for change in patch.mending.changes:
            yield from change_lines(change)
        yield from map(_left_alone, patch.mending.unmended)
    for placement, unmended in repair.beyond:
        yield f'placement "{placement}"'
        yield _left_alone(unmended)
    for placement in repair.unreached:
        yield f'placement "{placement}"'
        yield "  NOT checked: the run did not get to its pages. Run the mended scraper, then repair again."


def change_lines(change: Change) -> Iterator[str]:
    yield f"  {change.field}: mended ({'sure' if change.sure else 'likely'}): {change.evidence}."
    yield f"    - {_json(change.before)}"
    yield f"    + {_json(change.after)}"
    for each in change.examples:
        yield f"    healthy {_value(each.healthy)}, before {_value(each.broken)}, after {_value(each.mended)}"


def _left_alone(unmended: Unmended) -> str:
    name = f"{unmended.field}: " if unmended.field else ""
    return f"  {name}NOT mended: {unmended.problem}.\n    Left alone: {unmended.why_not}."


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)


def _value(value: Any) -> str:
    text = _json(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
