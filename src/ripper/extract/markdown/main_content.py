"""Cuts a page down to its main content, for the option `main`.

A page that `genre` calls an article goes to `article`. Any other keeps all that is inside its landmark, such
as `<main>`, but for what `boilerplate` finds. Prose here means text that is not inside a link.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import filterfalse, islice
from typing import TYPE_CHECKING, NamedTuple

from ripper.extract.markdown.article import keep_article
from ripper.extract.markdown.boilerplate import boilerplate_in
from ripper.extract.markdown.prose import Measure
from ripper.extract.text import UNSEEN

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

# Selectors for the content, most reliable first, each with the share of the page's prose that it must hold.
_LANDMARKS = (
    ("main, [role=main]", 0.0),
    ("article, [itemprop=articleBody]", 0.4),
    ("#content, #main, #main-content, #maincontent, .main-content, .content, .main, .post", 0.5),
)
# The formulas in these two are written out, so they stay.
_UNSEEN = ", ".join([*UNSEEN - {"script", "annotation", "rt"}, 'script:not([type^="math/tex"])'])
_WRAPPERS = ("div", "section", "center", "form", "table", "tbody", "tr", "td")
_HEADING = "h1, h2, h3"
_MIN_HEADLINE = 20  # letters; a shorter heading in `<title>` may be the name of the site or a section


class Content(NamedTuple):
    """The elements to convert, and those inside them to leave out."""

    nodes: list[LexborNode]
    skipped: list[LexborNode]


def main_content(root: LexborNode, body: LexborNode, skipped: list[LexborNode]) -> Content:
    """Return the content of a page that is no article. The tree is only read."""
    measure = Measure([*skipped, *body.css(_UNSEEN)])
    content = _landmark(body, measure)
    if content is None:
        skipped = [*skipped, *boilerplate_in(body, measure)]
        menus = _menus_around_prose(body, measure, {node.mem_id for node in skipped})
        return Content([body], [*skipped, *menus])
    title = None if content.css_first("h1") else _title(root, body, measure)
    return Content([*filter(None, [title]), content], [*skipped, *boilerplate_in(content, measure)])


def article_content(root: LexborNode, body: LexborNode, skipped: list[LexborNode], url: str) -> Content:
    """Return the content of an article. This edits the tree, so give it a copy."""
    for node in (*skipped, *body.css(_UNSEEN)):
        node.decompose(recursive=False)
    headline = _headline(root, body, _title(root, body, Measure()))
    if keep_article(body, headline, url):
        return Content([*filter(None, [headline]), body], [])
    return main_content(root, body, [])


def selected_content(nodes: list[LexborNode], skipped: list[LexborNode]) -> Content:
    """Return the parts that the user chose, without the menus inside them."""
    measure = Measure([*skipped, *(each for node in nodes for each in node.css(_UNSEEN))])
    return Content(nodes, [*skipped, *(each for node in nodes for each in boilerplate_in(node, measure))])


def _title(root: LexborNode, body: LexborNode, measure: Measure) -> LexborNode | None:
    """Return the `<h1>` that names the page: the only one, or else the longest that `<title>` repeats.

    One in the site's header or menus that is only a link is the site's name.
    """
    in_frame = {node.mem_id for node in body.css(":is(nav, footer, aside, body > header, #header) h1")}
    titles = [
        node
        for node in body.css("h1")
        if (measure.prose if node.mem_id in in_frame else measure.letters)(node)
    ]
    if len(titles) > 1:
        titles = _repeated_by_title(root, titles) or body.css("article h1")[:1]
    return max(titles, key=measure.letters, default=None)


def _headline(root: LexborNode, body: LexborNode, title: LexborNode | None) -> LexborNode | None:
    """Return an article's headline. Some sites keep `<h1>` for their own name, and give it an `<h2>`."""
    headings = _repeated_by_title(root, [*filter(None, [title]), *body.css("h1, h2, h3")])
    best = max(headings, key=lambda node: len(_letters(node.text())), default=None)
    is_better = best is not None and len(_letters(best.text())) >= _MIN_HEADLINE
    return best if is_better else title


def _repeated_by_title(root: LexborNode, headings: list[LexborNode]) -> list[LexborNode]:
    named = root.css('title, meta[property="og:title"]')
    stated = _letters(" ".join(node.attrs.get("content") or node.text() for node in named))
    return [node for node in headings if _letters(node.text()) in stated]


def _letters(text: str) -> str:
    return re.sub(r"\W+", "", text[:2000]).casefold()


def _landmark(body: LexborNode, measure: Measure) -> LexborNode | None:
    """Return the element that the markup names as the content, if there is a convincing one."""
    for selector, share in _LANDMARKS:
        found = [node for node in body.css(selector) if measure.letters(node)]
        if (best := max(found, key=measure.prose, default=None)) is None:
            continue
        size, inside = measure.prose(best), {node.mem_id for node in best.css(selector)}
        # Several matches of similar size are a listing, so no one of them is the content.
        rivals = any(measure.prose(node) * 3 > size and node.mem_id not in inside for node in found)
        if not share or (not rivals and size >= share * measure.prose(body)):
            return _narrowed(best, measure)
    return None


def _narrowed(landmark: LexborNode, measure: Measure) -> LexborNode:
    """Return the `<article>` that has a landmark's title and nearly all its text, or else the landmark."""
    titled = (node for node in landmark.css("article")[:3] if node.css_first("h1"))
    return next(
        (node for node in titled if measure.letters(node) > 0.9 * measure.letters(landmark)), landmark
    )


def _menus_around_prose(body: LexborNode, measure: Measure, gone: set[int]) -> Iterator[LexborNode]:
    """For a page with no landmarks, yield the blocks of links beside the block with the prose.

    `gone` holds the `mem_id` of elements that are left out already.
    """
    node = body
    while True:
        children = [child for child in node.iter() if child.is_element_node and child.mem_id not in gone]
        if len(children) == 1 and children[0].tag in _WRAPPERS:
            node = children[0]
            continue
        # Two titled blocks that are not menus, such as the sections of a chapter, are the content itself.
        titled = (child for child in children if child.css_first(_HEADING) and measure.letters(child))
        found = list(islice(filterfalse(measure.is_menu, titled), 2))
        if not found and (wrappers := [child for child in children if child.tag in _WRAPPERS]):
            found = [each for each in [max(wrappers, key=measure.prose)] if each.css_first(_HEADING)]
        if len(found) != 1 or (node := found[0]).tag not in _WRAPPERS:
            return
        if measure.prose(node) < 0.6 * measure.prose(body):
            return
        at = [child.mem_id for child in children].index(node.mem_id)
        yield from filter(measure.is_menu, children[:at])
        # Below a title, a longer list of links is what the page is for: an index or a table of contents.
        menus = filter(measure.is_menu, children[at + 1 :])
        yield from (menu for menu in menus if measure.letters(menu) < measure.letters(node))
