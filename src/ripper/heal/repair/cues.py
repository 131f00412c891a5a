"""What speaks for and against one element being a field's, when its old values are of no help."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import Any

from ripper.drift.landmarks import ancestors, is_cell, vocabulary, words_in, wrappers
from ripper.drift.pages import Pick
from ripper.drift.values import (
    DATES,
    TEXT,
    commonest,
    hashable,
    is_blank,
    is_money,
    kind_of,
    magnitude,
    pattern_of,
    share_of,
)
from ripper.extract.text import visible_text
from ripper.heal.repair.by_value import PRICE_WORDS
from ripper.heal.repair.field_history import FieldHistory
from ripper.heal.selectors.fields import Options, read_at
from ripper.heal.selectors.simple import own_words

LABEL, NAME, LOOK = 3, 2, 1  # how much each kind of evidence counts

_FILLER = vocabulary(
    "value val text txt amt amount main primary item product card cell field info detail details data "
    "content box tag label line block wrap wrapper inner meta display span styles style module ui js "
    "the of is"
)
_SYNONYMS = (
    {"name", "title", "heading", "headline"},
    {"price", "cost", "money"},
    {"author", "byline", "by", "writer"},
    {"salary", "pay", "wage", "compensation"},
    {"company", "employer", "organisation", "organization", "org"},
    {"location", "city", "place"},
    {"brand", "manufacturer", "maker"},
    {"stock", "availability"},
    {"date", "published", "posted"},
    {"description", "summary", "desc", "excerpt", "teaser"},
    {"rating", "stars", "score"},
    {"image", "img", "photo", "thumbnail", "thumb", "picture"},
    {"link", "url", "href"},
)
_OUT_OF = r"(\d[\d.,]*) ?(?:out of|/) ?(?:5|10)\b"
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")


class Cues:
    """`taken` are the elements that the record's other fields read."""

    def __init__(self, history: FieldHistory, taken: Collection[tuple[int, str | None]]) -> None:
        self._history, self._taken = history, taken
        self._weights: dict[int, int] = {}
        self._old = {sample.now: history.old(sample) for sample in history.samples}

    def weight(self, pick: Pick) -> int:
        if pick.node.mem_id not in self._weights:
            support = self.support(pick) if self._is_free(pick) else None
            self._weights[pick.node.mem_id] = support[0] if support else 0
        return self._weights[pick.node.mem_id]

    def reading(self, pick: Pick) -> Options | None:
        """How to get a value like the old ones from an element."""
        given = self._history.reading
        readings = [given]
        caption = re.match(r"[^:\d]{2,30}: ", visible_text(pick.node))
        if caption and not given and not all(":" in str(each) for each in self._history.values):
            readings = [{"regex": re.escape(caption[0]).replace("\\ ", " ") + "(.+)"}]
        elif "regex" in given and "as" in given:
            readings.append({key: value for key, value in given.items() if key != "regex"})
        elif given.get("as") == "number" and re.search(_OUT_OF, visible_text(pick.node)):
            readings.append({**given, "regex": _OUT_OF})
        return next((each for each in readings if self.fits(read_at(pick.row, pick.node, each))), None)

    def fits(self, value: Any) -> bool:
        if (
            is_blank(value)
            or kind_of(value) not in self._history.kinds
            or hashable(value) in self._history.foreign
        ):
            return False
        return not isinstance(value, str) or self._lengths[0] / 4 <= len(value) <= 2 * self._lengths[1] + 10

    @cached_property
    def _lengths(self) -> tuple[int, int]:
        lengths = [len(str(value)) for value in self._history.values]
        return min(lengths), max(lengths)

    def _is_free(self, pick: Pick) -> bool:
        """Not another field's, not a figure of another kind, and not a box with several things in it."""
        history, attr = self._history, self._history.reading.get("attr")
        was_set_apart = bool(history.picks) and all(each.qualifiers - {"hidden"} for each in history.picks)
        if (
            pick.qualifiers - history.qualifiers
            or (was_set_apart and not pick.qualifiers)
            or history.is_elsewhere(pick)
        ):
            return False
        if any(each.tag in ("head", "nav", "footer") for each in ancestors(pick.node, pick.row.node)):
            return False
        inside = [pick.node] if attr else [*pick.node.css("*"), *wrappers(pick.node)]
        if any((each.mem_id, attr) in self._taken for each in inside):
            return False
        text = visible_text(pick.node).casefold().strip(" :")
        if pick.node.tag in ("th", "dt", "label") and text in (history.label, history.name):
            return False
        if attr or (len(text) < 20 and magnitude(text) is not None and not re.search(r"[^\W\d]{4}", text)):
            return True  # one figure, however it is marked up
        return _parts(pick) <= max(map(_parts, history.picks[:10]), default=1) + (
            "as" in history.reading or TEXT not in history.kinds
        )

    @cached_property
    def _words(self) -> set[str]:
        """What the field was called: by the user, by its label, and by the old page."""
        history = self._history
        words = {*words_in(history.name), *words_in(history.label or "")}
        for pick in history.picks[:1]:
            words |= self._telling(pick)
        words -= _FILLER - set(words_in(history.name))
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
        named = set(words_in(self._history.name))
        return {word for word in own if word in named or (word not in outer and around[word] < 3)}

    def support(self, pick: Pick) -> tuple[int, str] | None:
        history = self._history
        label = set(words_in(pick.label or ""))
        if pick.label and (pick.label == history.label or label == set(words_in(history.name))):
            return LABEL, f'it is labelled "{pick.label}"'
        neutral = self._words | _FILLER | (PRICE_WORDS if "price" in self._words else set())
        own = self._telling(pick)
        if label - neutral and self._is_caption(pick):
            return None
        if named := (own | label) & self._words:
            return (NAME, f'it is called "{min(named)}"') if own <= neutral else None
        if "rating" in self._words and own <= neutral and "★" in visible_text(pick.node):
            return NAME, "it has a star"
        if own - neutral and not self._is_lone_heading(pick):
            return None
        if history.label and label - neutral and is_cell(pick.node):
            return None  # "Open" looks just like "High"
        return self._look(pick)

    def _is_caption(self, pick: Pick) -> bool:
        """The text before a value is its label only if other rows have it too."""
        others = [sample.now for sample in self._history.samples[:8] if sample.now is not pick.row]
        having = (
            any(text.casefold().startswith(pick.label or "") for _, text in self._history.texts.of(row))
            for row in others
        )
        return not others or share_of(having).rate >= 0.6

    def _is_lone_heading(self, pick: Pick) -> bool:
        old = self._history.picks
        return (
            pick.node.tag == "h1"
            and bool(old)
            and old[0].node.tag == "h1"
            and len(pick.row.node.css("h1")) == 1
        )

    def _look(self, pick: Pick) -> tuple[int, str] | None:
        history, text = self._history, visible_text(pick.node)
        if self._is_lone_heading(pick):
            return NAME, "it is still the page's one main heading"
        if self._is_respelled(pick, text):
            return LOOK, "it has the old value in another spelling"
        if len(history.samples) < 3 or not history.picks:
            return None
        if history.reading.get("attr") in ("href", "src"):
            value = read_at(pick.row, pick.node, history.reading)
            return (
                (LOOK, "it is the one address of that form")
                if _folder(value) in map(_folder, history.values)
                else None
            )
        if "attr" in history.reading:
            return (
                (LOOK, "it has the same attribute") if history.reading["attr"].startswith("data-") else None
            )
        if (
            text in history.values
            and len(set(map(hashable, history.values))) <= len(history.values) / 2
            and not text.isdigit()
        ):
            return LOOK, "it is the one place that has the same few values"
        was_title = "title" in self._words or all(map(_is_heading, history.picks[:5]))
        if _is_heading(pick) and was_title and pick.row.scope is not None:
            return LOOK, "it is the row's one heading"
        if all(kind_of(visible_text(each.node)) == DATES for each in (pick, history.picks[0])):
            return LOOK, "it is the one date"
        pattern, share = commonest(pattern_of(visible_text(each.node)) for each in history.picks)
        if pattern and share.rate >= 0.8 and pattern_of(text) == pattern:
            return LOOK, f'it is the one figure of the form "{pattern}"'
        return None

    def _is_respelled(self, pick: Pick, text: str) -> bool:
        """Capitals for small letters, or "24.90 USD" for "$24.90" where there is no other sum."""
        old = self._old.get(pick.row)
        if not isinstance(old, str) or old == text or self._history.reading:
            return False
        if not is_money(old) or not is_money(text):
            return old.casefold() == text.casefold()
        return {magnitude(each) for _, each in self._history.texts.of(pick.row) if is_money(each)} == {
            magnitude(old)
        }

    def had_a_twin(self) -> bool:
        """Whether the old rows had something else of the same look, which may be all that is left."""
        for pick in self._history.picks[:3]:
            own = {each.mem_id for each in (*pick.node.css("*"), *ancestors(pick.node))}
            own |= {
                node.mem_id
                for field in self._history.others
                for found in pick.row.matches(field)
                for node in (*found.css("*"), *wrappers(found))
            }
            for node, text in self._history.texts.of(pick.row):
                other = Pick(pick.row, node)
                if node.mem_id in own or not text or "attr" in self._history.reading or not self._look(other):
                    continue
                if (
                    not other.qualifiers
                    and other.label in (None, pick.label)
                    and not self._history.is_elsewhere(other)
                ):
                    return True
        return False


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
