"""Separates a page's article from boilerplate, such as menus, banners and footers.

`render` uses it for the option `main`. It goes by landmarks such as `<main>`, by class names, and by where
the prose is. Prose here means text that is not inside a link.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ripper.extract.document import closest_ancestor
from ripper.extract.text import UNSEEN, is_hidden

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

# Selectors for the article, most reliable first, each with the share of the page's prose that it must hold.
_LANDMARKS = (
    ("main, [role=main]", 0.0),
    ("article, [itemprop=articleBody]", 0.4),
    ("#content, #main, #main-content, #maincontent, .main-content, .content, .main, .post", 0.5),
)
_BOILERPLATE = (
    "nav, search, dialog, [role=navigation], [role=banner], [role=contentinfo], [role=search], "
    "[role=complementary], [role=dialog], [role=alertdialog], [role=menu], [role=menubar]"
)
_BOILERPLATE_NAME = re.compile(
    r"(?:(?:site|page|main|top|bottom|left|right|side|global|primary|mobile|post)[-_]?)?"
    r"(?:nav|navbar|navigation|menu|footer|sidebar|breadcrumbs?|pagination|pager|masthead)"
    r"|nav(?:header|footer|box)|(?:cookies?|consent|gdpr)[-_]?(?:banner|bar|notice|consent|popup)"
    r"|(?:social[-_])?(?:share|sharing)(?:[-_](?:buttons|links|bar))?|related[-_](?:posts|articles)"
    r"|ads?|advert(?:isement)?|newsletter|skip[-_]link|comments|noprint|printfooter|catlinks|mw-editsection"
    r"|mw-jump-link|mw-portlet",
    re.IGNORECASE,
)
_NOTE = re.compile("footnote|admonition|callout|note|warning|caution|tip|topic", re.IGNORECASE)
_MAYBE_BOILERPLATE = "aside, header, footer, :is(div, ul, ol, table, td, p, span, a, form):is([class], [id])"
_WRAPPERS = ("div", "section", "center", "form", "table", "tbody", "tr", "td")
_CONTENT = "h1, article, main"
_HEADING = "h1, h2, h3"


class MainContent:
    """Measures the text under one element, and judges the element's parts by it."""

    def __init__(self, body: LexborNode) -> None:
        self._body = body
        # By each element's `mem_id`: its visible characters, and those of them that are outside links.
        self._letters: Counter[int] = Counter()
        self._unlinked: Counter[int] = Counter()
        nodes = [(body, 0)]
        for node, _ in nodes:
            for child in node.iter(include_text=True):
                if text := child.text_content:
                    self._letters[node.mem_id] += (size := len("".join(text.split())))
                    self._unlinked[node.mem_id] += size
                elif child.is_element_node and child.tag not in UNSEEN and not is_hidden(child):
                    nodes.append((child, node.mem_id))
        for node, parent in reversed(nodes):
            self._letters[parent] += self._letters[node.mem_id]
            self._unlinked[parent] += 0 if node.tag == "a" and "href" in node.attrs else self._prose(node)

    def find(self) -> tuple[list[LexborNode], list[LexborNode]]:
        """Return the elements to keep, and those inside them to leave out."""
        body, article = self._body, self._landmark()
        if article is None:
            return [body], [*self.boilerplate_in(body), *self._menus_around_prose()]
        titles = [] if article.css_first("h1") else body.css("h1:not(header h1, nav h1, footer h1, aside h1)")
        return [*(titles if len(titles) == 1 else ()), article], self.boilerplate_in(article)

    def boilerplate_in(self, root: LexborNode) -> list[LexborNode]:
        """Return the elements under `root` whose tag, role or name marks them as boilerplate.

        One that holds most of the prose is kept, unless it is a `<nav>` or the article is clearly
        elsewhere.
        """
        named = [node for node in root.css(_MAYBE_BOILERPLATE) if self._looks_like_boilerplate(node, root)]
        return [
            node
            for node in (*root.css(_BOILERPLATE), *named)
            if node.mem_id != root.mem_id
            and (
                node.tag == "nav"
                or self._prose(node) * 2 <= self._prose(root)
                or _is_beside_article(node, root)
            )
        ]

    def _looks_like_boilerplate(self, node: LexborNode, root: LexborNode) -> bool:
        attributes = node.attributes
        labels = f"{attributes.get('class') or ''} {attributes.get('id') or ''}".split()
        if node.tag == "aside":
            is_note = _NOTE.search(" ".join([*labels, attributes.get("role") or ""]))
            return not is_note and (self._is_menu(node) or not _is_inside(node, "section"))
        if node.tag == "header" or "header" in labels or "site-header" in labels:
            # An article's own header holds its title and byline.
            is_the_sites = root.tag == "body" and not _is_inside(node, "article", "section", "table")
            return is_the_sites and not self._holds_the_title(node, root)
        if node.tag != "footer" and not any(map(_BOILERPLATE_NAME.fullmatch, labels)):
            return False
        if node.tag in ("span", "a") and not any(
            each.startswith(("mw-", "skip", "noprint")) for each in labels
        ):
            return False
        return not _is_inside(node, "blockquote", "figure", "pre") and not self._holds_the_title(node, root)

    def _holds_the_title(self, node: LexborNode, root: LexborNode) -> bool:
        """Whether `node` holds every `<h1>`. One that is only a link is the site's name, and no title."""
        title = node.css_first("h1")
        return title is not None and self._prose(title) > 0 and len(root.css("h1")) == len(node.css("h1"))

    def _landmark(self) -> LexborNode | None:
        """Return the element that the markup names as the article, if there is a convincing one."""
        for selector, share in _LANDMARKS:
            found = [node for node in self._body.css(selector) if self._letters[node.mem_id]]
            if (best := max(found, key=self._prose, default=None)) is None:
                continue
            size, inside = self._prose(best), {node.mem_id for node in best.css(selector)}
            # Several matches of similar size are a listing, so no one of them is the article.
            rivals = any(self._prose(node) * 3 > size and node.mem_id not in inside for node in found)
            if not share or (not rivals and size >= share * self._prose(self._body)):
                return best
        return None

    def _menus_around_prose(self) -> Iterator[LexborNode]:
        """For a page with no landmarks, yield the blocks of links beside the block with the prose."""
        node = self._body
        while children := [child for child in node.iter() if self._letters[child.mem_id]]:
            node = max(children, key=self._prose)
            if node.tag not in _WRAPPERS or self._prose(node) < 0.6 * self._prose(self._body):
                return
            at = [child is node for child in children].index(True)
            above, below = children[:at], children[at + 1 :]
            titled = any(child.css_first(_HEADING) and not self._is_menu(child) for child in above + below)
            if titled or node.css_first(_HEADING) is None:
                return
            # Below a title, a longer list of links is what the page is for: an index or a table of contents.
            below = [child for child in below if self._letters[child.mem_id] < self._letters[node.mem_id]]
            yield from filter(self._is_menu, above + below)

    def _is_menu(self, node: LexborNode) -> bool:
        return self._prose(node) * 2 < self._letters[node.mem_id] and len(node.css("a[href]")) > 1

    def _prose(self, node: LexborNode) -> int:
        """Return how many of the element's characters are not in links."""
        return self._unlinked[node.mem_id]


def _is_beside_article(node: LexborNode, root: LexborNode) -> bool:
    """Whether `node` is marked as a footer or sidebar, and the article, however short, is outside it."""
    attributes = node.attributes
    words = {node.tag, attributes.get("role"), attributes.get("id"), *(attributes.get("class") or "").split()}
    if words.isdisjoint(("footer", "site-footer", "contentinfo", "aside", "complementary")):
        return False
    return node.css_first(_CONTENT) is None and root.css_first(_CONTENT) is not None


def _is_inside(node: LexborNode, *tags: str) -> bool:
    return closest_ancestor(node, *tags) is not None
