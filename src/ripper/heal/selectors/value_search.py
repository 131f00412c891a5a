"""Finding a known value in a page: the elements that hold it, and how to read it from each."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ripper.drift.landmarks import ancestors
from ripper.drift.rows import Row
from ripper.extract.document import URL_ATTRIBUTES, absolute_url
from ripper.extract.text import UNSEEN, visible_text
from ripper.heal.selectors.fields import Options, read_at

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode


_SURROUNDING = 60  # the most text around a value that a regex is asked to cut off
_SPOKEN = ("aria-label", "title", "alt")  # "Rated 4.5 out of 5", on a picture of stars
_NOT_VALUES = (
    "class",
    "style",
    "width",
    "height",
    "colspan",
    "rowspan",
    "tabindex",
    "loading",
    "lang",
    "type",
)


class Occurrence(NamedTuple):
    node: LexborNode
    reading: Options  # `attr`, `regex`, `as`, `locale`
    cost: float  # how far that is from the reading that was asked for


class TextIndex:
    """The elements of rows with their text, each row worked out once."""

    def __init__(self) -> None:
        self._known: dict[Row, list[tuple[LexborNode, str]]] = {}

    def of(self, row: Row) -> list[tuple[LexborNode, str]]:
        if row not in self._known:
            skipped = UNSEEN - {"title", "video", "audio", "iframe"} | {"html", "body"}
            nodes = [node for node in row.node.css("*") if node.tag not in skipped]
            self._known[row] = [(node, visible_text(node)) for node in nodes]
        return self._known[row]

    def occurrences(self, row: Row, value: Any, reading: Options) -> list[Occurrence]:
        """Every way to get exactly `value` from an element of `row`, starting from `reading`."""
        found: list[Occurrence] = []
        for node, text in self.of(row):
            # A text is often cut short in other rows, while its `title` never is, so both are kept.
            ways: dict[bool, Occurrence] = {}
            for cost, options in _readings(row, node, text, value, reading):
                is_title = options.get("attr") == "title"
                if is_title not in ways and is_same(read_at(row, node, options), value):
                    ways[is_title] = Occurrence(node, options, cost)
            found += ways.values()
        return _innermost(found)


def _innermost(found: list[Occurrence]) -> list[Occurrence]:
    """Without the boxes that give the value only because nothing else in them looks like it."""
    boxes = set()
    for each in found:
        if "attr" not in each.reading:
            text = visible_text(each.node)
            boxes |= {box.mem_id for box in ancestors(each.node) if visible_text(box) != text}
    return [each for each in found if "attr" in each.reading or each.node.mem_id not in boxes]


def is_same(one: Any, other: Any) -> bool:
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def is_cut_short(value: Any) -> bool:
    return isinstance(value, str) and value.endswith(("...", "…"))


def _readings(
    row: Row, node: LexborNode, text: str, value: Any, given: Options
) -> Iterator[tuple[float, Options]]:
    plain = {key: given[key] for key in ("as", "locale") if key in given}
    attributes = [(key, raw) for key, raw in node.attributes.items() if raw and key not in _NOT_VALUES]
    if given.get("attr") in _NOT_VALUES:
        attributes.append((given["attr"], node.attributes.get(given["attr"]) or ""))
    places: list[tuple[str | None, str]] = [(None, text), *attributes]
    for attr, written in sorted(places, key=lambda place: place[0] != given.get("attr")):
        if attr in URL_ATTRIBUTES and str(value)[-1:] in written + "/":
            written = absolute_url(row.sheet.document.base, written)
        is_stamp = attr is None and given.get("as") == "date" and "datetime" in node.attributes
        if not is_stamp and not _may_hold(written, value, given):
            continue
        cost = 0.0 if attr == given.get("attr") else 1.5 if attr is None else 3.0
        options = plain | ({"attr": attr} if attr else {})
        if "regex" in given:
            yield cost, options | {"regex": given["regex"]}
        yield cost + 0.2 * ("regex" in given), options
        if attr in (None, given.get("attr")) or (attr in _SPOKEN and "as" in given):
            yield from ((cost + 3, options | {"regex": regex}) for regex in _cuts(written, value, given))


def _may_hold(written: str, value: Any, given: Options) -> bool:
    if "as" not in given:
        return str(value) in written and ("regex" in given or len(written) <= len(str(value)) + _SURROUNDING)
    if len(written) > 2 * _SURROUNDING and "regex" not in given:
        return False
    digits = re.sub(r"\D", "", written)
    if given["as"] == "date":
        return str(value)[2:4] in digits
    return bool(digits) and (not digits.isascii() or re.sub(r"\D", "", str(value)).strip("0") in digits)


def _cuts(text: str, value: Any, given: Options) -> Iterator[str]:
    """Regexes that cut a value out of `text` by the words around it."""
    if given.get("as") == "date":
        spans = [
            match.span()
            for match in re.finditer(r"\d[\d./-]{6,8}\d|(?:\d\d?\.? \w+|\w+ \d\d?),? \d{4}", text)
        ]
        body = r"(.*?\d{4}[\d-]*)"
    elif "as" in given:
        spans = [match.span() for match in re.finditer(r"\d+(?:[.,]\d+)*", text)]
        body = r"(\d+(?:[.,]\d+)*)"
    else:
        spans = [match.span() for match in re.finditer(rf"(?<!\w){re.escape(str(value))}(?!\w)", text)]
        body = ""
    for start, end in spans[:4]:
        if not body and (regex := _between_separators(text[:start], text[end:])):
            yield regex
        lead = _literal(re.search(r"(?:[^\W\d]+\W*|\W+)?$", text[:start]))
        tail = _literal(re.match(r"(?:\W*[^\W\d]+|\W+)?", text[end:]))
        if body:
            yield from filter(lambda regex: regex != body or start == 0, (lead + body, body + tail))
        elif lead or tail:
            mark = _literal(re.match(r"\s*[^\w\s]", text[end:])) or tail
            yield f"{lead or '^'}(.+?){mark}" if tail else f"{lead}(.+)"


def _between_separators(before: str, after: str) -> str | None:
    """In "Acme · Leeds" the words beside a value are other values, so only separators are relied on."""
    mark = re.search(r"(?: ?[·•|]| [-–—/]|,) ?$", before)
    if mark is None:
        return None
    separator = _literal(mark)
    if not after:
        return f".*{separator}(.+)"
    if not after.startswith(mark[0]):
        return None
    skipped = before.count(mark[0])
    lead = f".*?{separator}" if skipped == 1 else f"(?:.*?{separator}){{{skipped}}}"
    return f"^{lead}(.+?){separator}"


def _literal(match: re.Match[str] | None) -> str:
    return re.escape(match[0]).replace("\\ ", " ") if match else ""
