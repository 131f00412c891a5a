"""The link to the next page: recognising one, and finding a selector for it that holds on every page."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ripper.drift.landmarks import ancestors, names_of, vocabulary, words_in
from ripper.drift.reextraction import links_to, next_url
from ripper.extract.document import Document, absolute_url
from ripper.extract.text import visible_text
from ripper.heal.selectors.candidates import is_positional, selectors_for
from ripper.heal.selectors.simple import CostedSelector, quoted, simple_selectors
from ripper.http.urls import origin_of
from ripper.page import Page

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_NEXT_WORDS = vocabulary(
    "next older weiter nächste suivant suivante siguiente próxima próximo seguinte successiva "
    "successivo avanti volgende nästa neste næste seuraava następna dalej další далее следующая 次へ "
    "次のページ 下一页 下一頁 다음"
)
_ARROWS = ("›", ">", "→", "»", "❯", "⟩", "▶")
_MORE = re.compile(r"(?:(?:load|show|view|see) )?more(?: results)?\W*", re.IGNORECASE)
_CURRENT = (
    "[aria-current]",
    ".current",
    ".active",
    ".is-active",
    ".is-current",
    ".selected",
    "span",
    "strong",
    "b",
)


def next_link(page: Page) -> str | None:
    """Where the page's own pagination leads on to, if it has any."""
    document = Document(page)
    best: tuple[int, str | None] = (0, None)
    for link in document.root.css("a[href], link[href]"):
        url = absolute_url(document.base, link.attrs.get("href") or "").partition("#")[0]
        here = (page.url or "").partition("#")[0]
        if url != here and url.startswith("http") and origin_of(url) == origin_of(here):
            best = max(best, (_says_next(link) or _is_next_number(link), url), key=lambda each: each[0])
    return best[1]


def _says_next(link: LexborNode) -> int:
    """How plainly, from 0."""
    attributes, text = link.attributes, visible_text(link)
    if "next" in (attributes.get("rel") or "").lower().split():
        return 5
    said = words_in(f"{text} {attributes.get('aria-label') or ''} {attributes.get('title') or ''}")
    if link.tag != "a":
        return 0
    if _NEXT_WORDS.intersection(said) and len(words_in(text)) <= 3 and set(said) <= _NEXT_WORDS | _PAGE_WORDS:
        return 4
    if any("next" in names_of(each) for each in (link, link.parent or link, *link.css("*"))):
        return 3
    if text in _ARROWS and "last" not in (*said, *names_of(link)):
        return 2 if text != "»" else 1
    return 1 if _MORE.fullmatch(text) and re.search(r"\d", attributes.get("href") or "") else 0


_PAGE_WORDS = vocabulary("page go to the posts entries results items seite página pagina strona страница")


def _is_next_number(link: LexborNode) -> int:
    """2 for the link "3" just after the "2" that marks the present page."""
    text = visible_text(link)
    step = link.parent if link.parent is not None and link.parent.tag == "li" else link
    before = step.prev
    while before is not None and not before.is_element_node:
        before = before.prev
    if not text.isdecimal() or before is None or visible_text(before) != str(int(text) - 1):
        return 0
    marked = {"current", "active", "selected"} & set(names_of(before)) or before.css_first("[aria-current]")
    return 2 if marked or before.css_first("a[href]") is None else 0


def follow_selector(steps: Sequence[tuple[Page, str | None]]) -> str | None:
    """The best selector that leads from each page to its next one, and nowhere from a last page."""
    page, url = next(((page, url) for page, url in steps if url), (None, None))
    if page is None or url is None:
        return None
    costed = [each for link in links_to(page, url)[:6] for each in _selectors(link)]
    for _, css in sorted(costed):
        if all(next_url({"css": css}, each) == target for each, target in steps):
            return css
    return None


def _selectors(link: LexborNode) -> list[CostedSelector]:
    """Only those that say "next": `.pager a` finds the link on a first page, and leads back on others."""
    text = visible_text(link)
    found: list[CostedSelector] = []
    if _says_next(link):
        own = selectors_for(link, None)
        found += [(cost, css) for cost, css in own if _names_next(css) and not is_positional(css)]
        found += [
            (2.0, f"a:has({css})")
            for each in link.css("*")[1:]
            for _, css in simple_selectors(each)
            if _names_next(css)
        ]
        if words := re.search(r"[^\W\d]+(?: [^\W\d]+)*|[^\s\w]", text):
            contains = f"a:contains({quoted(words[0])})"
            boxes = [each for parent in list(ancestors(link))[:3] for each in simple_selectors(parent)[:2]]
            found += [(4.5, contains), *((2 + cost, f"{css} {contains}") for cost, css in boxes)]
    if _is_next_number(link):
        in_list = link.parent is not None and link.parent.tag == "li"
        marks = [
            f"{mark} + li a"
            for mark in (*_CURRENT, "li:has([aria-current])", "li:has(.current)", "li:not(:has(a))")
        ]
        boxes = [
            each for parent in list(ancestors(link))[in_list:][:2] for each in simple_selectors(parent)[:2]
        ]
        for at, css in enumerate(marks if in_list else [f"{mark} + a" for mark in _CURRENT]):
            found += [(5 + cost + at / 10, f"{box} {css}") for cost, box in boxes]
    return found


def _names_next(css: str) -> bool:
    return (
        ":contains" not in css
        and ":not" not in css
        and not (_NEXT_WORDS | {"more"}).isdisjoint(words_in(css))
    )
