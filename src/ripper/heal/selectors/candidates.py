"""Selectors that might single out an element, cheapest first, to be tried on other rows and pages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from ripper.drift.landmarks import ancestors, children, label_of, names_of
from ripper.extract.text import fold, visible_text
from ripper.heal.selectors.simple import CostedSelector, class_selector, quoted, simple_selectors, tag_of

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

POSITION = 4.0  # added for each step that counts siblings
_ANCESTORS = 8
_CAPTIONS = ("th", "dt", "label", "legend", "b", "strong", "h4", "h5", "h6")
_STARTS_WITH_MONTH = re.compile(
    r"(?:[^\W\d]+,? ){0,3}(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.? \d"
    r"|(?:[^\W\d]+ ){0,2}(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day)?,? \d",
    re.IGNORECASE,
)
_ONLY_PLAIN_TAGS = re.compile(r"(?:(?:div|span|p|a|b|i|li|ul|td)\b(?::(?:nth|last)-\S+)?[ >+]*)+")


def is_positional(css: str) -> bool:
    return bool(re.search(r":(?:nth|first|last)-", css)) or (" + " in css and ":contains" not in css)


def selectors_for(node: LexborNode, scope: LexborNode | None) -> list[CostedSelector]:
    """For one element inside `scope`, or inside the page."""
    own = _steps(node)
    found = [*own, *_by_label(node), *_by_sibling(node, own), *_on_sale_or_not(node)]
    path = [own]
    for depth, parent in enumerate(islice(_containers(node, scope), _ANCESTORS)):
        outer = [*_steps(parent), *(_by_label(parent) if depth < 3 else ())]
        found += _joined(_some(outer), " ", _some(own), 0.3 + 0.05 * depth)
        if depth == 0:
            found += _joined(_some(outer), " > ", _some(own), 0.4)
        else:
            found += _joined(outer[:2], " ", _joined(_some(path[1], 1), " > ", _some(own, 2), 0), 0.5)
        path.append(outer)
    if scope is not None and node.parent is not None and node.parent.mem_id == scope.mem_id:
        found += [(cost + 0.5, f"> {css}") for cost, css in own]
    return _in_order([*found, *_paths(node, scope)], scope)


def row_selectors(node: LexborNode, scope: LexborNode | None) -> list[CostedSelector]:
    """For an element and those like it."""
    own = simple_selectors(node)[:6]
    own += [] if any(css == tag_of(node) for _, css in own) else [(2.2, tag_of(node))]
    narrowed = [(cost + more, css + test) for cost, css in _some(own, 2) for more, test in _row_tests(node)]
    found = [*own, *narrowed]
    between = ""
    for depth, parent in enumerate(islice(_containers(node, scope), 4)):
        outer = _some([*_steps(parent), *_by_label(parent)])
        found += _joined(outer, " ", [*_some(own), *narrowed], 0.3 + 0.05 * depth)
        found += _joined(outer, f" > {between}", [*_some(own), *narrowed], 0.4 + 0.5 * depth)
        between = f"{tag_of(parent)} > {between}"
    if node.parent is not None and scope is not None and node.parent.mem_id == scope.mem_id:
        found += [(cost + 0.5, f"> {css}") for cost, css in own]
    elif node.parent is not None:
        found += _joined(list(_paths(node.parent, scope)), " > ", [(2.2, tag_of(node))], 0)
    return _in_order(found, scope)


def _row_tests(node: LexborNode) -> Iterator[CostedSelector]:
    """Ways to leave out headings, adverts and spacers that stand among the rows."""
    leaves = [each for each in node.css("*")[1:40] if not children(each) and each.text().strip()]
    for inner in [*children(node)[:2], *node.css("h2, h3, h4")[:1], *leaves[:2]]:
        cost, css = simple_selectors(inner)[0]
        yield 0.6 + cost / 2, f":has({css})"
    if (parts := len(children(node))) > 1:
        yield POSITION, f":has(> :nth-child({min(parts, 3)}))"
    yield from _exclusions(node)


def _exclusions(node: LexborNode) -> Iterator[CostedSelector]:
    """Ways to leave out the page's other elements of the same class, such as `.price.old`."""
    own = _classes(node)
    kind = next(filter(None, map(class_selector, sorted(own))), None)
    root = [node, *ancestors(node)][-1]
    others = root.css(kind)[:300] if kind else children(node.parent or node)[:200]
    extra = {name for each in others if own & _classes(each) or not own for name in _classes(each) - own}
    yield from ((1.5, f":not({css})") for css in [*filter(None, map(class_selector, sorted(extra)))][:4])
    for tag in ("del", "s"):
        if root.css_first(f"{tag} {kind or tag_of(node)}"):
            yield 1.5, f":not({tag} *)"


def _classes(node: LexborNode) -> set[str]:
    return set((node.attributes.get("class") or "").split())


def _containers(node: LexborNode, scope: LexborNode | None) -> Iterator[LexborNode]:
    return (each for each in ancestors(node, scope) if each.tag not in ("html", "body"))


def _steps(node: LexborNode) -> list[CostedSelector]:
    simple = simple_selectors(node)
    narrowed = [(cost + more, css + test) for cost, css in simple[:1] for more, test in _exclusions(node)]
    return sorted([*simple, *narrowed, *_positions(node)])


def _positions(node: LexborNode) -> list[CostedSelector]:
    tag = tag_of(node)
    alike = [each.mem_id for each in children(node.parent) if each.tag == node.tag] if node.parent else []
    if len(alike) < 2:
        return []
    at, back = alike.index(node.mem_id) + 1, len(alike) - alike.index(node.mem_id)
    from_end = f"{tag}:last-of-type" if back == 1 else f"{tag}:nth-last-of-type({back})"
    return [(POSITION + 1.0, f"{tag}:nth-of-type({at})"), (POSITION + 1.2, from_end)]


def _some(steps: list[CostedSelector], named: int = 4) -> list[CostedSelector]:
    """The best named steps, and those that every element has: its tag and its position."""
    plain = [step for step in steps if re.fullmatch(r"\w+(?::(?:nth|last)-.*)?", step[1])]
    return [*sorted(step for step in steps if step not in plain)[:named], *plain]


def _joined(
    outer: list[CostedSelector], combinator: str, inner: list[CostedSelector], extra: float
) -> list[CostedSelector]:
    return [
        (one + other + extra, f"{left}{combinator}{right}") for one, left in outer for other, right in inner
    ]


def _by_label(node: LexborNode) -> Iterator[CostedSelector]:
    """By the caption before it or in it: `th:contains("Weight") + td`."""
    before = _element_before(node)
    if before is not None and (words := _caption(before)) and visible_text(before).strip(" :：") == words:
        extra, test = _doubt(before), f":contains({quoted(words)})"
        for cost, css in [*simple_selectors(before)[:2], (2.2, tag_of(before))]:
            yield 1.6 + cost / 10 + extra, f"{css}{test} + {tag_of(node)}"
        # ":contains" also finds "Weight" in "Weight limit".
        for longer in _longer_captions(before, words):
            yield 2.4 + extra, f"{tag_of(before)}{test}:not(:contains({quoted(longer)})) + {tag_of(node)}"
    first = node.first_child
    while first is not None and not _text(first):
        first = first.next
    if first is not None and (words := _caption(first)) and len(words) < len(visible_text(node)) - 1:
        for cost, css in _some(simple_selectors(node), 1):
            yield 1.8 + cost / 2 + _doubt(first), f"{css}:contains({quoted(words)})"


def _doubt(caption: LexborNode) -> float:
    """Words that may be this page's own, such as a product's name, are worse than a position."""
    if not caption.is_element_node or caption.tag in _CAPTIONS or visible_text(caption).endswith((":", "：")):
        return 0
    if {"label", "key", "term"} & set(names_of(caption)):
        return 0
    pair = caption.parent
    pairs = children(pair.parent) if pair is not None and pair.parent is not None else []
    is_one_of_many = pair is not None and len(children(pair)) == 2 <= sum(
        len(children(each)) == 2 and each.tag == pair.tag for each in pairs
    )
    return 0.5 if is_one_of_many and len(visible_text(pair or caption)) < 80 else 3 * POSITION


def _text(node: LexborNode) -> str:
    return visible_text(node) if node.is_element_node else fold(node.text_content or "")


def _longer_captions(caption: LexborNode, words: str) -> list[str]:
    box = next((each for each in ancestors(caption) if each.tag in ("table", "dl")), None)
    texts = [_caption(each) for each in box.css(tag_of(caption))[:100]] if box is not None else []
    return [text for text in texts if text and words in text and text != words][:2]


def _caption(node: LexborNode) -> str | None:
    """The words that a caption starts with, as they are written in the page."""
    text = _text(node)
    match = re.match(r"[^\W\d][^\d:：]{1,30}(?=$|[:：]| \d| \W\d)", text)
    if match is None or node.tag in ("a", "h1") or (node.tag in ("td", "dd") and label_of(node) is not None):
        return None
    # The "Mar" of "Mar 3, 2026" is part of the value.
    return None if _STARTS_WITH_MONTH.match(text) else match[0].strip()


def _element_before(node: LexborNode) -> LexborNode | None:
    before = node.prev
    while before is not None and not before.is_element_node:
        before = before.prev
    return before


def _by_sibling(node: LexborNode, own: list[CostedSelector]) -> list[CostedSelector]:
    before = _element_before(node)
    if before is not None and before.tag in ("del", "s", "strike"):
        return []  # it goes when the sale ends
    return _joined(simple_selectors(before)[:2], " + ", _some(own, 1)[:2], 1.5) if before is not None else []


def _on_sale_or_not(node: LexborNode) -> Iterator[CostedSelector]:
    """For `<p><del>£30</del> <ins>£24</ins></p>`, where other records have a bare `<p>£30</p>`."""
    box = node.parent
    old = next((each for each in children(box) if each.tag in ("del", "s")), None) if box else None
    if box is not None and old is not None and old.mem_id != node.mem_id and len(children(box)) == 2:
        cost, css = simple_selectors(box)[0]
        if cost < 2:
            # The cheapest, since one page on sale cannot show that it is needed.
            yield cost / 2, f"{css} > {tag_of(node)}, {css}:not(:has({old.tag}, {tag_of(node)}))"


def _paths(node: LexborNode, scope: LexborNode | None) -> Iterator[CostedSelector]:
    """Step by step from the scope, or from an ancestor that has a name."""
    cost, css = 0.0, ""
    for each in (node, *_containers(node, scope)):
        if css and (named := simple_selectors(each)[0])[0] < 2:
            yield cost + named[0], f"{named[1]} > {css}"
        more, step = next(iter(_positions(each)), (1.0, tag_of(each)))
        cost, css = cost + more, f"{step} > {css}" if css else step
    yield cost + 2, f"> {css}" if scope is not None else f"body > {css}"


def _in_order(found: Iterable[CostedSelector], scope: LexborNode | None) -> list[CostedSelector]:
    if scope is None:
        # Any page has many of these, so one that has just the right ones today has them by luck.
        found = [(cost + 3 * bool(_ONLY_PLAIN_TAGS.fullmatch(css)), css) for cost, css in found]
    cheapest: dict[str, float] = {}
    for cost, css in sorted(found, key=lambda each: (each[0], len(each[1]), each[1])):
        cheapest.setdefault(css, cost)
    return [(cost, css) for css, cost in cheapest.items()]
