"""How one record differs from another, field by field."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Literal

from ripper.engine.item import canonical

DEEPEST = 32
LONGEST_ALIGNED = 2000  # aligning takes time that grows with the square of a list's length


@dataclass(frozen=True)
class FieldChange:
    field: str  # a path such as "specs[2].value"; "" for a record that is no object
    change: Literal["added", "removed", "changed"]
    before: Any = None
    after: Any = None

    @property
    def column(self) -> str:
        """The field, wherever in its lists it was."""
        return re.sub(r"\[\d+\]", "[]", self.field)


def field_changes(before: Any, after: Any, path: str = "", depth: int = 0) -> Iterator[FieldChange]:
    if isinstance(before, dict) and isinstance(after, dict) and depth < DEEPEST:
        for name in {**after, **before}:
            inner = f"{path}.{name}" if path else name
            if name not in before:
                yield FieldChange(inner, "added", after=after[name])
            elif name not in after:
                yield FieldChange(inner, "removed", before=before[name])
            elif not _is_same(before[name], after[name]):
                yield from field_changes(before[name], after[name], inner, depth + 1)
    elif isinstance(before, list) and isinstance(after, list) and depth < DEEPEST:
        yield from _list_changes(before, after, path, depth + 1)
    elif not _is_same(before, after):
        yield FieldChange(path, "changed", before, after)


def _is_same(before: Any, after: Any) -> bool:
    """To Python, true equals 1. Only texts can be taken at its word."""
    return bool(before == after) and (isinstance(before, str) or canonical(before) == canonical(after))


def _list_changes(before: list[Any], after: list[Any], path: str, depth: int) -> Iterator[FieldChange]:
    """Aligned first, so that one inserted element does not change all that follow it."""
    was, now = ([canonical(each) for each in side] for side in (before, after))
    is_long = max(len(was), len(now)) > LONGEST_ALIGNED
    for tag, start, end, new_start, new_end in SequenceMatcher(None, was, now, is_long).get_opcodes():
        if tag == "equal":
            continue
        both = min(end - start, new_end - new_start)
        for at in range(both):
            yield from field_changes(
                before[start + at], after[new_start + at], f"{path}[{new_start + at}]", depth
            )
        for at in range(start + both, end):
            yield FieldChange(f"{path}[{at}]", "removed", before=before[at])
        for at in range(new_start + both, new_end):
            yield FieldChange(f"{path}[{at}]", "added", after=after[at])
