"""Mending a field whose values changed with the layout, by its label, its names and the look of its values."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import StatisticsError, correlation, median
from typing import Any

from ripper.extract.landmarks import ancestors, signature, words_in, wrappers
from ripper.extract.text import visible_text
from ripper.heal.by_value import CURRENT
from ripper.heal.case import Candidate, Case, Verdict, elements_of
from ripper.heal.finding import Options, field_of, read_at
from ripper.heal.names import own_words
from ripper.heal.selectors import is_positional
from ripper.runner.drift_pages import Pick
from ripper.runner.drift_rows import Row
from ripper.runner.drift_values import (
    DATES,
    TEXT,
    commonest,
    hashable,
    is_blank,
    kind_of,
    magnitude,
    pattern_of,
    share_of,
)

LABEL, NAME, LOOK = 3, 2, 1  # how much each kind of evidence counts

_FILLER = frozenset(
    [
        "value",
        "val",
        "text",
        "txt",
        "amount",
        "main",
        "primary",
        "item",
        "product",
        "card",
        "cell",
        "field",
        "info",
        "detail",
        "details",
        "data",
        "content",
        "box",
        "tag",
        "label",
        "line",
        "block",
        "wrap",
        "wrapper",
        "inner",
        "meta",
        "display",
        "span",
        "styles",
        "style",
        "module",
        "ui",
        "js",
        "the",
        "of",
        "is",
    ]
)
_SYNONYMS = (
    {"name", "title", "heading", "headline"},
    {"price", "cost"},
    {"author", "byline", "by", "writer"},
    {"stock", "availability"},
    {"date", "published", "posted"},
    {"description", "summary", "desc", "excerpt", "teaser"},
    {"rating", "stars", "score"},
    {"image", "img", "photo", "thumbnail", "thumb", "picture"},
    {"link", "url", "href"},
)
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_ROWS_SEARCHED = 6
_SELECTORS_TRIED = 60


@dataclass(frozen=True)
class _Lead:
    weight: int
    reason: str
    candidate: Candidate


class ByStructure:
    """`taken` are the elements that the record's other fields read."""

    def __init__(self, case: Case, taken: Collection[tuple[int, str | None]]) -> None:
        self._case, self._taken = case, taken
        self.doubt: str | None = None

    def verdict(self) -> Verdict | None:
        leads = list(self._leads())
        top = max((lead.weight for lead in leads), default=0)
        best = sorted(
            (lead for lead in leads if lead.weight == top), key=lambda lead: -len(lead.candidate.filled)
        )
        if not best:
            return None
        rivals = [lead for lead in best[1:] if _disagree(best[0].candidate, lead.candidate)]
        if rivals:
            shown = [str(lead.candidate.options.get("css")) for lead in (best[0], rivals[0])]
            self.doubt = f"its values changed too, and {shown[0]} and {shown[1]} fit it equally"
            return None
        count = len(best[0].candidate.filled)
        evidence = f"its values changed too, but {best[0].reason} in {count} record{'s' * (count != 1)}"
        return Verdict(best[0].candidate.options, False, evidence)

    def _leads(self) -> Iterator[_Lead]:
        case = self._case
        covered: set[int] = set()
        searched = _ROWS_SEARCHED if case.fill > 0.9 else 4 * _ROWS_SEARCHED
        for sample in case.samples[:searched]:
            for node, _ in case.texts.of(sample.now):
                pick = Pick(sample.now, node)
                reading = None if node.mem_id in covered else self._reading(pick)
                if reading is None or not self._is_free(pick) or not (support := self._support(pick)):
                    continue
                found = sorted(case.options_for(sample.now, node, reading), key=lambda each: each[0])
                read = filter(None, (case.read(options) for _, options in found[:_SELECTORS_TRIED]))
                candidate = next((each for each in read if self._holds(each, support[0])), None)
                covered.add(node.mem_id)
                if candidate:
                    covered |= {
                        node.mem_id
                        for cell in candidate.filled
                        for node in self._all(cell.sample.now, candidate)
                    }
                    yield _Lead(*support, candidate)

    def _all(self, row: Row, candidate: Candidate) -> list[Any]:
        field = field_of(candidate.options)
        return row.matches(field)[: None if self._case.was.many else 1] if field else []

    def _reading(self, pick: Pick) -> Options | None:
        """How to get a value like the old ones from an element."""
        given = self._case.reading
        readings = [given]
        if (
            "attr" not in given
            and "regex" not in given
            and (own := re.match(r"([^:\d]{2,30}:) ", visible_text(pick.node)))
        ):
            readings.insert(0, {**given, "regex": re.escape(own[1]).replace("\\ ", " ") + " (.+)"})
            readings = (
                readings[1:]
                if "as" in given or all(":" in str(each) for each in self._case.values)
                else readings[:1]
            )
        elif "regex" in given and "as" in given:
            readings.append({key: value for key, value in given.items() if key != "regex"})
        return next((each for each in readings if self._fits(read_at(pick.row, pick.node, each))), None)

    def _fits(self, value: Any) -> bool:
        if is_blank(value) or kind_of(value) not in self._case.kinds or hashable(value) in self._case.foreign:
            return False
        return not isinstance(value, str) or self._lengths[0] / 4 <= len(value) <= 2 * self._lengths[1] + 10

    @cached_property
    def _lengths(self) -> tuple[int, int]:
        lengths = [len(str(value)) for value in self._case.values]
        return min(lengths), max(lengths)

    def _is_free(self, pick: Pick) -> bool:
        """Not another field's, not a figure of another kind, and not a box with several things in it."""
        case, attr = self._case, self._case.reading.get("attr")
        was_set_apart = bool(case.picks) and all(each.qualifiers - {"hidden"} for each in case.picks)
        if pick.qualifiers - case.qualifiers or (was_set_apart and not pick.qualifiers):
            return False
        if any(each.tag in ("head", "nav", "footer") for each in ancestors(pick.node, pick.row.node)):
            return False
        inside = [pick.node] if attr else [*pick.node.css("*"), *wrappers(pick.node)]
        if any((each.mem_id, attr) in self._taken for each in inside):
            return False
        text = visible_text(pick.node).casefold().strip(" :")
        if pick.node.tag in ("th", "dt", "label") and text in (case.label, case.name):
            return False
        return bool(attr) or _parts(pick) <= max(map(_parts, case.picks[:10]), default=1) + (
            "as" in case.reading or TEXT not in case.kinds
        )

    @cached_property
    def _words(self) -> set[str]:
        """What the field was called: by the user, by its label, and by the old page."""
        case = self._case
        words = {*words_in(case.name), *words_in(case.label or "")}
        for pick in case.picks[:1]:
            words |= self._telling(pick)
        words -= _FILLER - set(words_in(case.name))
        words |= {word.removesuffix("s") for word in words}
        return words.union(*(group for group in _SYNONYMS if group & words))

    def _telling(self, pick: Pick) -> set[str]:
        """An element's own words, less those of its block, as "product" is in `product__price`."""
        own = set().union(
            *map(own_words, (each for each in wrappers(pick.node) if each.mem_id != pick.row.node.mem_id))
        )
        top = list(wrappers(pick.node))[-1]
        around = Counter(word for each in (top.parent or top).css("*")[:60] for word in own_words(each))
        outer = set().union(*(own_words(each) for each in ancestors(top)))
        named = set(words_in(self._case.name))
        return {word for word in own if word in named or (word not in outer and around[word] < 3)}

    def _support(self, pick: Pick) -> tuple[int, str] | None:
        case = self._case
        label = set(words_in(pick.label or ""))
        if pick.label and (pick.label == case.label or label == set(words_in(case.name))):
            return LABEL, f'it is labelled "{pick.label}"'
        neutral = self._words | _FILLER | (CURRENT if "price" in self._words else set())
        own = self._telling(pick)
        if label - neutral and self._is_caption(pick):
            return None
        if named := (own | label) & self._words:
            return (NAME, f'it is called "{min(named)}"') if own <= neutral else None
        if own - neutral and not self._is_lone_heading(pick):
            return None
        return self._look(pick)

    def _is_caption(self, pick: Pick) -> bool:
        """The text before a value is its label only if other rows have it too."""
        others = [sample.now for sample in self._case.samples[:4] if sample.now is not pick.row]
        return not others or any(
            text.casefold().startswith(pick.label or "")
            for row in others
            for _, text in self._case.texts.of(row)
        )

    def _is_lone_heading(self, pick: Pick) -> bool:
        old = self._case.picks
        return (
            pick.node.tag == "h1"
            and bool(old)
            and old[0].node.tag == "h1"
            and len(pick.row.node.css("h1")) == 1
        )

    def _look(self, pick: Pick) -> tuple[int, str] | None:
        case, text = self._case, visible_text(pick.node)
        if self._is_lone_heading(pick):
            return NAME, "it is still the page's one main heading"
        if len(case.samples) < 3 or not case.picks:
            return None
        if case.reading.get("attr") in ("href", "src"):
            value = read_at(pick.row, pick.node, case.reading)
            return (
                (LOOK, "it is the one address of that form")
                if _folder(value) in map(_folder, case.values)
                else None
            )
        if "attr" in case.reading:
            return (LOOK, "it has the same attribute") if case.reading["attr"].startswith("data-") else None
        if (
            text in case.values
            and len(set(map(hashable, case.values))) <= len(case.values) / 2
            and not text.isdigit()
        ):
            return LOOK, "it is the one place that has the same few values"
        if _is_heading(pick) and all(map(_is_heading, case.picks[:5])) and pick.row.scope is not None:
            return LOOK, "it is still the row's one heading"
        if all(kind_of(visible_text(each.node)) == DATES for each in (pick, case.picks[0])):
            return LOOK, "it is the one date"
        pattern, share = commonest(pattern_of(visible_text(each.node)) for each in case.picks)
        if pattern and share.rate >= 0.8 and pattern_of(text) == pattern:
            return LOOK, f'it is the one figure of the form "{pattern}"'
        return None

    def _holds(self, candidate: Candidate, weight: int) -> bool:
        """Whether what speaks for one element speaks for all that its selector finds."""
        case, filled = self._case, candidate.filled
        rate = len(filled) / len(candidate.cells)
        if not filled or rate < case.fill * (0.85 if case.fill > 0.9 else 0.4) or rate > case.fill + 0.45:
            return False
        values = [each for cell in filled for each in elements_of(cell.value)]
        if share_of(map(self._fits, values)).rate < (0.8 if weight > LOOK else 1):
            return False
        if len(values) >= 4 and len(set(map(hashable, values))) == 1 < len(set(map(hashable, case.values))):
            return False
        some = candidate.picks[:40]
        supports = [self._support(pick) if self._is_free(pick) else None for pick in some]
        if any(map(case.is_decoy, candidate.picks)) or not all(
            each and each[0] >= weight for each in supports
        ):
            return False
        if weight == LABEL:
            return True
        if (
            is_positional(candidate.options.get("css", ""))
            and len({signature(pick.node) for pick in some}) > 3
        ):
            return False
        return not self._was_something_else(candidate) and self._has_like_sizes(candidate, weight)

    def _was_something_else(self, candidate: Candidate) -> bool:
        """Whether the old rows had the same text too, in a place that was not the field's."""
        case, seen = self._case, []
        for cell in candidate.filled[:12]:
            if cell.sample.before and cell.value != case.old(cell.sample):
                value = elements_of(cell.value)[0]
                seen.append(
                    value not in elements_of(case.old(cell.sample))
                    and any(
                        each.cost < 3 for each in case.texts.holders(cell.sample.before, value, case.reading)
                    )
                )
        return bool(seen) and share_of(seen).rate >= 0.5

    def _has_like_sizes(self, candidate: Candidate, weight: int) -> bool:
        case = self._case
        old = [size for value in case.values if (size := magnitude(value))]
        new = [size for cell in candidate.filled if (size := magnitude(cell.value))]
        if not old or not new or case.kinds <= {DATES, "URLs"} or len(old) < 0.8 * len(case.values):
            return weight > LOOK or not self._had_a_twin()
        ratio = median(new) / median(old)
        if weight > LOOK:
            return 0.25 <= ratio <= 4
        pairs = [(magnitude(case.old(cell.sample)), magnitude(cell.value)) for cell in candidate.filled]
        in_step = _in_step([(one, other) for one, other in pairs if one and other])
        bare = pattern_of(visible_text(candidate.picks[0].node)) == "#"
        return not self._had_a_twin() and (0.5 <= ratio <= 2 if in_step else not bare and 0.7 <= ratio <= 1.4)

    def _had_a_twin(self) -> bool:
        """Whether the old rows had something else of the same look, which may be all that is left."""
        for pick in self._case.picks[:3]:
            own = {each.mem_id for each in (*pick.node.css("*"), *ancestors(pick.node))}
            own |= {
                node.mem_id
                for field in self._case.others
                for found in pick.row.matches(field)
                for node in (*found.css("*"), *wrappers(found))
            }
            for node, text in self._case.texts.of(pick.row):
                other = Pick(pick.row, node)
                if node.mem_id not in own and text and "attr" not in self._case.reading and self._look(other):
                    if not other.qualifiers and other.label in (None, pick.label):
                        return True
        return False


def _in_step(pairs: list[tuple[float, float]]) -> bool:
    try:
        return len(pairs) >= 5 and correlation(*zip(*pairs, strict=True)) >= 0.85
    except StatisticsError:
        return False


def _disagree(one: Candidate, other: Candidate) -> bool:
    return any(
        a.value != b.value and not is_blank(b.value) for a, b in zip(one.cells, other.cells, strict=True)
    )


def _parts(pick: Pick) -> int:
    """How many separate pieces of text an element has, leaving out a caption of its own."""
    texts = [
        text for each in pick.node.traverse(include_text=True) if (text := (each.text_content or "").strip())
    ]
    return min(4, sum(not text.endswith(":") for text in texts))


def _is_heading(pick: Pick) -> bool:
    return any(each.tag in _HEADINGS for each in wrappers(pick.node))


def _folder(url: Any) -> str:
    return re.sub(r"\d+", "#", re.sub(r"[^/=]+/?$", "", str(url)))
