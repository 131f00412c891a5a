"""Shortens a page for a prompt: the structure that selectors need, within a size, and nothing private.

The HTML is first copied into a tree without scripts, styles, form values and most attributes. The tree is
then written at lower and lower levels of detail until it fits. At each level, only the first few siblings of
one shape are shown and long texts are cut. If the lowest level is still too long, its middle is left out.
JSON is shortened in the same way. Every text and attribute value goes through the `Redactor`.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ripper.extract.document import Document
from ripper.llm.redactor import HIDDEN, SENSITIVE_NAME, Redactor
from ripper.page import Page
from ripper.parsing import parse_html

# Elements that are left out altogether, and elements that are shown without their content.
_DROPPED = frozenset({"script", "style", "noscript", "template", "base", "param", "source", "track"})
_EMPTIED = frozenset({"textarea", "svg", "math", "canvas", "iframe", "object", "noembed", "noframes", "xmp"})
_VOID = frozenset({"area", "br", "col", "embed", "hr", "img", "input", "link", "meta", "wbr"})
_NAVIGATION = frozenset({"nav", "header", "footer", "aside"})
_CELLS = frozenset({"td", "th", "dt", "dd"})  # more are shown: they look alike, but differ in meaning
# Attributes that selectors use, and attributes whose values may be wanted. `data-` ones are a case apart.
_NAMING = re.compile(r"id|class|name|type|role|rel|for|itemprop|property|data-(?:test-?id|test|qa|cy)")
_DESCRIPTIVE = re.compile(
    r"href|src|alt|title|datetime|content|placeholder|lang|hidden|disabled|itemtype|aria-(?:label|current|expanded)"
)
_DATA = re.compile(r"data-[\w-]{1,40}")
_PLAIN_DATA = re.compile(r"[\d.,:/ -]{0,10}|[a-z]{1,12}")
_PUBLIC_META = re.compile(
    r"description|keywords|author|(?:og|article|product|book|twitter):[\w:]+", re.IGNORECASE
)
# These bound the work on a hostile page.
_DEEPEST = 120
_MOST_ELEMENTS = 60_000
_MOST_REMEMBERED = 300


class _Detail(NamedTuple):
    repeats: int  # how many siblings of one shape are shown
    chars: int  # of one text or attribute
    navigation: bool = True  # whether menus, headers and footers are shown


_DETAILS = (_Detail(5, 200), _Detail(3, 100), _Detail(2, 60), _Detail(2, 40, False), _Detail(1, 24, False))


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str]
    children: list[_Element | str] = field(default_factory=list)
    shape: int = 0  # the same for siblings that one selector would read alike
    has_next_link: bool = False  # such an element is shown even where its siblings are folded


def snapshot(page: Page, redactor: Redactor, most_chars: int) -> str:
    """The page in `<page>` tags, in about `most_chars` characters.

    The redactor learns the page's cookies and hidden values, so call this before redacting other text.
    """
    for name, value in page.headers.items():
        if name.lower() == "set-cookie":
            redactor.hide_credential(value.partition(";")[0])
    drafts: Iterator[str]
    if Document(page).is_json:
        drafts = (_json_text(page.html or "", redactor, detail) for detail in _DETAILS)
    else:
        drafts = _html_drafts(page.html or "", redactor)
    for text in drafts:
        if len(text) <= most_chars:
            break
    else:
        # Pagination comes last, so both ends are kept.
        gap = "\n…(part of the page is left out)…\n"
        room = max(most_chars - len(gap), 0)
        text = text[: room - room // 4] + gap + text[len(text) - room // 4 :]
    text = re.sub(r"<(/?page\b)", r"&lt;\1", text, flags=re.IGNORECASE)
    return f'<page url="{escape(redactor.text(page.url or "")[:300])}">\n{text}\n</page>'


def _html_drafts(html: str, redactor: Redactor) -> Iterator[str]:
    """The page at each level of detail, longest first."""
    tree = parse_html(html)
    for value in list(dict.fromkeys(_private_values(tree)))[:_MOST_REMEMBERED]:
        redactor.hide(value)
    for node in tree.css("input[value], textarea")[:_MOST_REMEMBERED]:
        redactor.withhold(node.attributes.get("value") or node.text())
    assert tree.root is not None
    root = _TreeBuilder().element(tree.root, 0)
    linked = [script.text() for script in tree.css('script[type*="ld+json" i]')[:3]]
    for detail in _DETAILS:
        data = [
            _json_text(each, redactor, detail._replace(repeats=1))[: detail.chars * 10] for each in linked
        ]
        notes = "".join(f"\nEmbedded JSON-LD: {each}" for each in data if each)
        yield "".join(_markup(root, redactor, detail)) + notes if root else ""


def _private_values(tree: LexborHTMLParser) -> Iterator[str]:
    """The values of secret form fields and meta tags, which the page may repeat elsewhere."""
    for node in tree.css("input[type=hidden i], input[type=password i], meta[content]"):
        attributes = node.attributes
        value = attributes.get("value") or attributes.get("content") or ""
        name = attributes.get("name") or attributes.get("http-equiv") or ""
        is_secret = SENSITIVE_NAME.search(name) or (attributes.get("type") or "").lower() == "password"
        if 6 <= len(value) <= 500 and is_secret:
            yield value


class _TreeBuilder:
    """Copies the parts of a parsed page that may be shown."""

    def __init__(self) -> None:
        self._remaining = _MOST_ELEMENTS

    def element(self, node: LexborNode, depth: int) -> _Element | None:
        tag, raw = node.tag or "", {name: value or "" for name, value in node.attributes.items()}
        self._remaining -= 1
        if self._remaining < 0 or not re.fullmatch(r"[\w:-]{1,40}", tag) or _is_dropped(tag, raw):
            return None
        element = _Element(tag, dict(_attributes(tag, raw)))
        if depth < _DEEPEST and not _is_emptied(node, raw):
            for child in node.iter(include_text=True):
                if child.is_text_node:
                    element.children.append(re.sub(r"\s+", " ", child.text_content or ""))
                elif child.is_element_node and (inner := self.element(child, depth + 1)):
                    element.children.append(inner)
        inside = [each for each in element.children if isinstance(each, _Element)]
        label = _label_of(element)
        classes = re.sub(r"\d+", "", raw.get("class", ""))
        names = (raw.get(name) for name in ("name", "property", "itemprop", "rel"))
        element.shape = hash((tag, classes, label, *names, frozenset(each.shape for each in inside)))
        own_text = " ".join(
            [*element.attributes.values(), *(each for each in element.children if isinstance(each, str))]
        )
        element.has_next_link = any(each.has_next_link for each in inside) or bool(
            tag in ("a", "button", "li") and re.search(r"\bnext\b|[›»→]", own_text[:200], re.IGNORECASE)
        )
        return element


def _label_of(element: _Element) -> str:
    """The label of a name-and-value row. It counts in the row's shape, so that no such row is folded."""
    cells = [each for each in element.children if isinstance(each, _Element)]
    if [each.tag for each in cells] in (["th", "td"], ["dt", "dd"]):
        return "".join(each for each in cells[0].children if isinstance(each, str))
    return ""


def _is_dropped(tag: str, raw: dict[str, str]) -> bool:
    if tag == "meta":
        name = raw.get("name") or raw.get("property") or raw.get("itemprop") or ""
        return bool(SENSITIVE_NAME.search(name)) or not ("itemprop" in raw or _PUBLIC_META.fullmatch(name))
    if tag == "link":
        return "itemprop" not in raw and raw.get("rel", "").lower() not in ("next", "canonical")
    return tag in _DROPPED or (tag == "input" and raw.get("type", "").strip().lower() == "hidden")


def _is_emptied(node: LexborNode, raw: dict[str, str]) -> bool:
    is_typed_in = raw.get("contenteditable", "false").lower() != "false" or raw.get("role") == "textbox"
    names = f"{raw.get('id', '')} {raw.get('class', '')}"
    holds_a_token = re.search(
        r"csrf|xsrf|nonce|api.?key|(?:auth|access|session).?(?:token|id\b)|(?:^|\s)(?:token|secret)\s*$",
        names,
        re.IGNORECASE,
    )
    return node.tag in _EMPTIED or is_typed_in or bool(holds_a_token and len(node.css("*")) <= 2)


def _attributes(tag: str, raw: dict[str, str]) -> Iterator[tuple[str, str]]:
    for name, value in raw.items():
        if name in ("href", "src") and re.match(r"\s*(?:javascript|data|blob):", value, re.IGNORECASE):
            yield name, "…"
        elif _NAMING.fullmatch(name) or _DESCRIPTIVE.fullmatch(name):
            yield name, value
        elif _DATA.fullmatch(name) and not SENSITIVE_NAME.search(name):
            # Pages keep all manner of state here. A selector needs the name, and seldom the value.
            is_plain = tag not in ("input", "textarea", "select") and _PLAIN_DATA.fullmatch(value)
            yield name, value if is_plain else "…"


def _markup(element: _Element, redactor: Redactor, detail: _Detail) -> Iterator[str]:
    """An element as HTML, with the surplus siblings of each shape folded into "[+N more x]"."""
    yield f"<{element.tag}"
    for name, value in list(element.attributes.items())[:12]:
        if _NAMING.fullmatch(name):
            value = redactor.code(value[:1000])[: max(detail.chars * 2, 100)]
        else:
            value = _short(value, redactor, detail.chars)
        yield f' {name}="{escape(value)}"' if value else f" {name}"
    yield ">"
    if element.tag in _VOID:
        return
    seen: Counter[int] = Counter()
    folded: Counter[str] = Counter()
    for child in element.children:
        if isinstance(child, str):
            if child.strip() and not folded:
                yield escape(_short(child, redactor, detail.chars), quote=False)
            continue
        seen[child.shape] += 1
        is_navigation = not detail.navigation and child.tag in _NAVIGATION and element.tag in ("body", "div")
        most = 0 if is_navigation else _most_shown(child, detail)
        if seen[child.shape] > most and not (child.has_next_link and seen[child.shape] < 50):
            folded[child.tag] += 1
            continue
        yield from _flush_folded(folded)
        yield from _markup(child, redactor, detail)
    yield from _flush_folded(folded)
    yield f"</{element.tag}>"


def _most_shown(element: _Element, detail: _Detail) -> int:
    is_leaf = not any(isinstance(each, _Element) for each in element.children)
    return detail.repeats * (8 if element.tag in _CELLS else 2 if is_leaf else 1)


def _flush_folded(folded: Counter[str]) -> Iterator[str]:
    yield from (f"[+{count} more {tag}]" for tag, count in folded.items())
    folded.clear()


def _short(text: str, redactor: Redactor, most: int) -> str:
    # It is redacted before it is cut, because half of a secret would not be recognised.
    redacted = redactor.text(text[:20_000])
    return redacted if len(redacted) <= most else redacted[:most] + "…"


def _json_text(text: str, redactor: Redactor, detail: _Detail) -> str:
    with suppress(ValueError, RecursionError):
        return json.dumps(_trimmed(json.loads(text), redactor, detail), ensure_ascii=False)
    return ""


def _trimmed(value: Any, redactor: Redactor, detail: _Detail) -> Any:
    if isinstance(value, dict):
        return {
            redactor.code(key)[:100]: HIDDEN
            if SENSITIVE_NAME.search(key)
            else _trimmed(each, redactor, detail)
            for key, each in list(value.items())[: detail.repeats * 40]
        }
    if isinstance(value, list):
        more = [f"[+{len(value) - detail.repeats} more]"] if len(value) > detail.repeats else []
        return [_trimmed(each, redactor, detail) for each in value[: detail.repeats]] + more
    if isinstance(value, str):
        return _short(value, redactor, detail.chars)
    return value if redactor.text(str(value)) == str(value) else HIDDEN
