"""Telling a page's article from the menus, banners and footers around it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ripper.extract.text import is_hidden, visible_text

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

# In order of trust, each with the share of the page's prose that it must hold to be believed.
_LANDMARKS = (
    ("main, [role=main]", 0.0),
    ("article, [itemprop=articleBody]", 0.4),
    ("#content, #main, #main-content, #maincontent, .main-content, .content, .main, .post", 0.5),
)
_CHROME = (
    "nav, search, dialog, [role=navigation], [role=banner], [role=contentinfo], [role=search], "
    "[role=complementary], [role=dialog], [role=alertdialog], [role=menu], [role=menubar]"
)
_CHROME_NAME = re.compile(
    r"(?:(?:site|page|main|top|bottom|left|right|side|global|primary|mobile|post)[-_]?)?"
    r"(?:nav|navbar|navigation|menu|footer|sidebar|breadcrumbs?|pagination|pager|masthead)"
    r"|nav(?:header|footer|box)|(?:cookies?|consent|gdpr)[-_]?(?:banner|bar|notice|consent|popup)"
    r"|(?:social[-_])?(?:share|sharing)(?:[-_](?:buttons|links|bar))?|related[-_](?:posts|articles)"
    r"|ads?|advert(?:isement)?|newsletter|skip[-_]link|comments|noprint|printfooter|catlinks|mw-editsection"
    r"|mw-jump-link|mw-portlet",
    re.IGNORECASE,
)
_NOTE = re.compile("footnote|admonition|callout|note|warning|caution|tip|topic", re.IGNORECASE)
_HEADING = "h1, h2, h3"


def find_article(body: LexborNode) -> tuple[list[LexborNode], list[LexborNode]]:
    """The elements to keep, and those inside them to leave out."""
    article = _landmark(body)
    if article is None:
        return [body], [*chrome_in(body), *_menus_around_prose(body)]
    titles = [] if article.css_first("h1") else body.css("h1:not(header h1, nav h1, footer h1, aside h1)")
    return [*(titles if len(titles) == 1 else ()), article], chrome_in(article)


def chrome_in(root: LexborNode) -> list[LexborNode]:
    """What is marked or named as not being content. Nothing that holds most of the prose counts."""
    suspects = root.css(_CHROME)
    for node in root.css(
        "aside, header, footer, :is(div, ul, ol, table, td, p, span, a, form):is([class], [id])"
    ):
        if _looks_like_chrome(node, root):
            suspects.append(node)
    limit = _prose(root) / 2 if suspects else 0
    return [
        node
        for node in suspects
        if node.mem_id != root.mem_id and (node.tag == "nav" or _prose(node) <= limit)
    ]


def _looks_like_chrome(node: LexborNode, root: LexborNode) -> bool:
    attributes = node.attributes
    labels = f"{attributes.get('class') or ''} {attributes.get('id') or ''}".split()
    if node.tag == "aside":
        is_note = _NOTE.search(" ".join([*labels, attributes.get("role") or ""]))
        return not is_note and (_is_menu(node) or not _is_inside(node, ("section",)))
    if node.tag == "header" or "header" in labels or "site-header" in labels:
        # An article's own header holds its title and byline.
        is_the_sites = root.tag == "body" and not _is_inside(node, ("article", "section", "table"))
        return is_the_sites and not _holds_only_title(node, root)
    if node.tag != "footer" and not any(map(_CHROME_NAME.fullmatch, labels)):
        return False
    if node.tag in ("span", "a") and not any(
        label.startswith(("mw-", "skip", "noprint")) for label in labels
    ):
        return False
    return not _is_inside(node, ("blockquote", "figure", "pre")) and not _holds_only_title(node, root)


def _holds_only_title(node: LexborNode, root: LexborNode) -> bool:
    """A heading that is a link is the site's name."""
    title = node.css_first("h1")
    return title is not None and _prose(title) > 0 and len(root.css("h1")) == len(node.css("h1"))


def _is_inside(node: LexborNode, tags: tuple[str, ...]) -> bool:
    parent = node.parent
    while parent is not None and parent.tag not in tags:
        parent = parent.parent
    return parent is not None


def _landmark(body: LexborNode) -> LexborNode | None:
    whole: int | None = None
    for selector, share in _LANDMARKS:
        found = [node for node in body.css(selector) if not is_hidden(node) and visible_text(node)]
        sizes = sorted(((_prose(node), -at) for at, node in enumerate(found)), reverse=True)
        if not sizes:
            continue
        size, best = sizes[0][0], found[-sizes[0][1]]
        if share:
            whole = _prose(body) if whole is None else whole
            inside = {node.mem_id for node in best.css(selector)}
            # Several of a size are a listing, and each is content.
            rivals = any(other * 3 > size and found[-at].mem_id not in inside for other, at in sizes)
            if rivals or size < share * whole:
                continue
        return best
    return None


def _menus_around_prose(body: LexborNode) -> Iterator[LexborNode]:
    """On a page with no landmarks: blocks that are mostly links, beside the block that holds the prose."""
    node, whole = body, _prose(body)
    for _ in range(12):
        children = [child for child in node.iter() if child.tag not in ("script", "style", "-comment")]
        core = max(children, key=_prose, default=None)
        if core is None or core.tag not in ("div", "section", "center", "form", "table", "tbody", "tr", "td"):
            return
        beside = [child for child in children if child is not core]
        titled = core.css_first(_HEADING) is not None
        if _prose(core) < 0.6 * whole or not titled:
            return
        if any(child.css_first(_HEADING) and not _is_menu(child) for child in beside):
            return
        # Below a title, a longer list of links is what the page is for: an index or a table of contents.
        size, at = len(visible_text(core)), [child is core for child in children].index(True)
        below = (child for child in children[at + 1 :] if len(visible_text(child)) < size)
        yield from filter(_is_menu, (*children[:at], *below))
        node = core


def _is_menu(node: LexborNode) -> bool:
    return len(node.css("a[href]")) > 1 and _prose(node) * 2 < len(visible_text(node).replace(" ", ""))


def _prose(node: LexborNode) -> int:
    """How many characters are not in links."""
    texts = [visible_text(each).replace(" ", "") for each in (node, *node.css("a[href]"))]
    return max(0, 2 * len(texts[0]) - sum(map(len, texts)))
