"""Finding the rows of a list in a redesigned page, and which old row each one is."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from ripper.drift.landmarks import ancestors, children, signature
from ripper.drift.rows import Row
from ripper.extract.document import Element, absolute_url
from ripper.extract.spec import Selection
from ripper.extract.text import fold
from ripper.heal.selectors.candidates import row_selectors
from ripper.heal.selectors.rows import is_advert, is_alike, rows_by

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_PAGES_TRIED = 12


def marks_in(row: Row, node: LexborNode) -> Iterator[tuple[str, LexborNode]]:
    """The texts and addresses under `node`, which a redesign tends to keep, each with its element."""
    for each in node.traverse(include_text=True):
        if each.is_element_node:
            if address := each.attributes.get("href") or each.attributes.get("src"):
                yield absolute_url(row.sheet.document.base, address), each
        elif (
            (text := fold(each.text_content or ""))
            and each.parent
            and each.parent.tag not in ("script", "style")
        ):
            yield text, each.parent


class RowMatcher:
    """One page's old rows, and the place in the new page where they should be."""

    def __init__(self, before: Row, old_rows: Sequence[Row], now: Row) -> None:
        self.now = now
        self.old_rows = old_rows
        self._old = [{mark for mark, _ in marks_in(row, row.node)} for row in old_rows]
        counts = Counter(mark for marks in self._old for mark in marks)
        # A price may pass from one row to another, so figures identify rows only where no words do.
        unique = [(at, mark) for at, marks in enumerate(self._old) for mark in marks if counts[mark] == 1]
        worded = [
            (at, mark)
            for at, mark in unique
            if len(re.findall(r"[^\W\d]", mark)) >= 3 or (not mark.isascii() and mark.isalpha())
        ]
        self._owner = {mark: at for at, mark in worded or unique if worded or len(mark) >= 4}
        self._elsewhere = {mark for mark, _ in marks_in(before, before.node)} - counts.keys()
        self._marks: dict[int, set[str]] = {}
        self.anchors: defaultdict[int, list[LexborNode]] = defaultdict(list)
        for mark, node in marks_in(now, now.node):
            if mark in self._owner:
                self.anchors[self._owner[mark]].append(node)

    def marks(self, row: Row) -> set[str]:
        if row.node.mem_id not in self._marks:
            self._marks[row.node.mem_id] = {mark for mark, _ in marks_in(row, row.node)}
        return self._marks[row.node.mem_id]

    def _votes(self, row: Row) -> Counter[int]:
        votes: Counter[int] = Counter()
        for mark in self.marks(row) & self._owner.keys():
            votes[self._owner[mark]] += min(len(mark), 30)
        return votes

    def align(self, rows: Sequence[Row]) -> dict[int, int]:
        """The old row that each of `rows` is, by position, where that is plain."""
        claims = []
        # One word in common may be chance, such as an author's name, unless nearly every old row has one.
        enough = 1 if len(self.anchors) >= 0.75 * len(self._old) else 2
        for at, row in enumerate(rows):
            (old, most), (_, second), *_ = [*self._votes(row).most_common(2), (-1, 0), (-1, 0)]
            if most > 1.5 * second and len(self.marks(row) & self._old[old]) >= min(
                enough, len(self._old[old])
            ):
                claims.append((most, at, old))
        taken: dict[int, int] = {}
        for _, at, old in sorted(claims, key=lambda claim: -claim[0]):
            taken.setdefault(old, at)
        return {at: old for old, at in taken.items()}

    def fit(self, rows: Sequence[Row]) -> tuple[int, int] | None:
        """How many old rows `rows` hold, and how much of them. None if something else is among them."""
        ids = {row.node.mem_id for row in rows}
        aligned = self.align(rows)
        known = [rows[at].node for at in aligned]
        homes = {signature(node.parent) for node in known if node.parent is not None}
        taken = {old: rows[at] for at, old in aligned.items()}
        was_nested = _are_nested(self.old_rows)
        for at, row in enumerate(rows):
            if not was_nested and any(each.mem_id in ids for each in ancestors(row.node)):
                return None
            if (
                at not in aligned
                and known
                and (self._is_repeat(row, taken) or not self._is_new_row(row, known, homes))
            ):
                return None
        if self.anchors and not aligned:
            return None
        return len(aligned), self.coverage(rows, aligned)

    def coverage(self, rows: Sequence[Row], aligned: Mapping[int, int]) -> int:
        return sum(len(self.marks(rows[at]) & self._old[old]) for at, old in aligned.items())

    def _is_new_row(self, row: Row, known: list[LexborNode], homes: set[tuple[str, str]]) -> bool:
        node, marks = row.node, self.marks(row)
        if node.parent is None or signature(node.parent) not in homes or not marks:
            return False
        if marks <= self._elsewhere or (is_advert(node) and not any(map(is_advert, known))):
            return False
        shared = set.intersection(*map(_traits, known[:12]))
        missing = shared - _traits(node)
        if (len(known) > 2 and missing & {"a figure", "an address"}) or len(missing) > len(shared) / 3:
            return False  # a heading, say
        return _place(node) in map(_place, known) and any(is_alike(node, other) for other in known[:8])

    def _is_repeat(self, row: Row, taken: Mapping[int, Row]) -> bool:
        """An old row shown a second time, as in a box of featured items."""
        marks = self.marks(row)
        return any(
            old in taken and len(marks & self.marks(taken[old])) > 0.7 * len(marks)
            for old in self._votes(row)
        )


def _traits(node: LexborNode) -> set[str]:
    traits = {each.tag or "" for each in node.css("*")}
    traits |= {"a figure"} if re.search(r"\d", node.text()) else set()
    return traits | ({"an address"} if node.css_first("[href]") else set())


def _place(node: LexborNode) -> tuple[object, ...]:
    return tuple(each.tag for each in ancestors(node))


def _are_nested(rows: Sequence[Row]) -> bool:
    ids = {row.node.mem_id for row in rows}
    return any(each.mem_id in ids for row in rows for each in ancestors(row.node))


@dataclass(frozen=True)
class RowMatch:
    css: str | None  # None: the present selector will do
    found: int  # old rows that it finds again


def find_rows(listings: Sequence[RowMatcher], present: Selection) -> RowMatch | None:
    """The selector that finds the old rows again, learned from one page. None if too few are still there."""
    tried = sorted(listings, key=lambda listing: -len(listing.anchors))[:_PAGES_TRIED]
    there = sum(len(listing.anchors) for listing in tried)
    if not there or there < 0.15 * sum(len(listing.old_rows) for listing in tried):
        return None
    best: tuple[int, int] = (0, 0)
    choice: str | None = None
    alone_best, reach = (0, 0), 0  # on the first page: the choice's fit, and the most that any rows hold
    fits: dict[tuple[int, ...], tuple[int, int] | None] = {}
    for css in _candidates(tried[0]):
        first = rows_by(tried[0].now, css)
        key = tuple(row.node.mem_id for row in first)
        if key not in fits:
            fits[key] = tried[0].fit(first)
            reach = max(reach, tried[0].coverage(first, tried[0].align(first)))
        alone = fits[key]
        if alone is None or (choice and alone <= alone_best and best[0] >= there):
            continue
        fit = _total([listing.fit(rows_by(listing.now, css)) for listing in tried])
        if fit and fit > best:
            best, choice, alone_best = fit, css, alone
    kept = [listing.now.rows(present) for listing in tried]
    if all(isinstance(row.scope, Element) for rows in kept for row in rows):
        fit = _total([listing.fit(rows) for listing, rows in zip(tried, kept, strict=True)])
        if fit and fit[0] and fit[0] >= best[0] and fit[1] >= 0.9 * best[1]:
            return RowMatch(None, fit[0])
    return (
        RowMatch(choice, best[0])
        if choice and best[0] >= 0.6 * there and alone_best[1] >= 0.75 * reach
        else None
    )


def _total(fits: list[tuple[int, int] | None]) -> tuple[int, int] | None:
    known = [fit for fit in fits if fit is not None]
    return (sum(fit[0] for fit in known), sum(fit[1] for fit in known)) if len(known) == len(fits) else None


def _candidates(listing: RowMatcher) -> list[str]:
    scope = listing.now.node if listing.now.scope is not None else None
    holds: defaultdict[int, set[int]] = defaultdict(set)
    for old, nodes in listing.anchors.items():
        for node in nodes:
            for each in (node, *ancestors(node, scope)):
                holds[each.mem_id].add(old)
    seeds = [node for nodes in islice(listing.anchors.values(), 3) for node in nodes[:6]]
    boxes = {
        each.mem_id: each
        for node in seeds
        for each in (node, *ancestors(node, scope))
        if len(holds[each.mem_id]) <= max(1, min(2, len(listing.anchors) - 2))
        and each.tag not in ("html", "body")
    }
    costed = sorted(each for box in boxes.values() for each in row_selectors(box, scope))
    return list(dict.fromkeys(css for _, css in costed))


def repeated_groups(scope: Row, fewest: int = 2) -> Iterator[tuple[str, list[Row]]]:
    """Each run of like elements in `scope`, with the cheapest selector that finds just those."""
    within = scope.node if scope.scope is not None else None
    for parent in scope.node.css("*"):
        inner = [
            each for each in children(parent) if each.tag not in ("script", "style", "option", "meta", "link")
        ]
        middle = inner[len(inner) // 2] if len(inner) >= fewest and parent.tag != "head" else None
        if middle is None:
            continue
        group = [
            each.mem_id
            for each in inner
            if each.tag == middle.tag and is_alike(each, middle) and not is_advert(each)
        ]
        if len(group) < fewest:
            continue
        for _, css in row_selectors(middle, within):
            rows = rows_by(scope, css)
            if [row.node.mem_id for row in rows] == group:
                yield css, rows
                break
