"""Mending a `jmespath` whose key was renamed or moved, by finding the old values in the new JSON."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from ripper.drift.landmarks import is_former, words_in
from ripper.drift.rows import Row
from ripper.drift.values import Share, hashable, is_blank
from ripper.errors import NodeError
from ripper.heal.repair.field_history import FieldHistory, RowPair, Verdict
from ripper.heal.selectors.value_search import is_same

_MOST_PATHS = 2000


def _data(row: Row) -> Any:
    try:
        return row.sheet.page.json if row.scope is None else row.scope
    except NodeError:
        return None


def _paths(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each path into objects, with its value. A list is not entered by position, which would not last."""
    if path:
        yield path, value
    if isinstance(value, dict) and depth < 8:
        for key, inner in value.items():
            step = key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key)
            yield from _paths(inner, f"{path}.{step}" if path else step, depth + 1)


def _texts(data: Any) -> set[str]:
    return {str(each) for _, each in _paths(data) if isinstance(each, str | int) and len(str(each)) > 2}


def list_path(scopes: Sequence[RowPair], old_rows: Mapping[Row, list[Row]]) -> str | None:
    """The one list that holds most of the old rows."""
    for scope in scopes:
        before = old_rows[scope.before] if scope.before else []
        data = _data(scope.now)
        lists = [(path, each) for path, each in [("@", data), *_paths(data)] if isinstance(each, list)]
        rows = {path: [Row(scope.now.sheet, one) for one in each if one is not None] for path, each in lists}
        found = [
            path for path in rows if before and 2 * len(PathFinder.align(before, rows[path])) >= len(before)
        ]
        if found:
            return found[0] if len(found) == 1 else None
    return None


class PathFinder:
    def __init__(self, history: FieldHistory) -> None:
        self._history = history
        self.doubt: str | None = "its old values are under no key of the new JSON"

    @staticmethod
    def align(before: Sequence[Row], now: Sequence[Row]) -> list[tuple[int, int]]:
        """The positions of the rows that share values which no other row has."""
        old = [_texts(row.scope) for row in before]
        counts = Counter(text for texts in old for text in texts)
        owner = {text: at for at, texts in enumerate(old) for text in texts if counts[text] == 1}
        votes = (Counter(owner[text] for text in _texts(row.scope) & owner.keys()) for row in now)
        return [(each.most_common(1)[0][0], at) for at, each in enumerate(votes) if each]

    def verdict(self) -> Verdict | None:
        history = self._history
        known = [sample for sample in history.samples if not is_blank(history.old(sample))]
        if not known or "attr" in history.reading:
            return None
        fits = []
        for path, _ in islice(_paths(_data(known[0].now)), _MOST_PATHS):
            options = {"jmespath": path, **history.reading, **({"all": True} if history.was.many else {})}
            candidate = history.read(options)
            agreed = (
                [cell.value for cell in candidate.filled if is_same(cell.value, history.old(cell.sample))]
                if candidate
                else []
            )
            telling = sum(len(str(value)) for value in set(map(hashable, agreed))) >= 6
            if (
                telling
                and len(agreed) >= 0.7 * len(known)
                and is_former(words_in(path)) <= is_former(words_in(history.name))
            ):
                fits.append((Share(len(agreed), len(known)), options))
        named = [fit for fit in fits if set(words_in(str(fit[1]["jmespath"]))) & set(words_in(history.name))]
        if len(best := named or fits) != 1:
            self.doubt = "its old values are under several keys" if best else self.doubt
            return None
        share, options = best[0]
        return Verdict(options, share.hits > 1, f"it reads the old value in {share} records")
