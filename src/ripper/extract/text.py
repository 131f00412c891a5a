"""The text of an element as a person sees it in a browser.

Scripts and hidden elements are left out, blocks are separated by spaces, and white space is collapsed.
This runs for nearly every field, so it is written for speed.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode


def names(spaced: str) -> frozenset[str]:
    """Return the set of the words in a string, which keeps long lists of names short in the source."""
    return frozenset(spaced.split())


BLOCKS = names(
    "address article aside blockquote body br caption center dd details dialog dir div dl dt "
    "fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main "
    "menu nav ol optgroup option p pre search section summary table tbody td tfoot th thead tr ul"
)
UNSEEN = names(
    "annotation annotation-xml audio canvas datalist desc head iframe noembed noframes noscript "
    "rp script style template title video"
)

_NO_DISPLAY = re.compile(r"(?:^|;)\s*display\s*:\s*none", re.IGNORECASE)
# A parser never leaves NUL in text, so it can mark where an element's edge was.
_EDGE = "\0"
_EDGE_IN_DIGITS = re.compile(r"(?<=\d)\s*\0[\s\0]*(?=\d)")


def fold(text: str) -> str:
    """Replace each run of white space by one space, and strip the ends."""
    return " ".join(text.split())


def is_hidden(node: LexborNode) -> bool:
    """Whether an element's own attributes hide it. Style sheets are not read."""
    attributes = node.attributes
    if "hidden" in attributes:
        return attributes["hidden"] != "until-found"
    style = attributes.get("style")
    return bool(style and _NO_DISPLAY.search(style))


def visible_text(node: LexborNode) -> str:
    """Return the visible text in `node`.

    The element itself is read even if it is hidden, since it was selected.
    """
    child = node.first_child
    if child is None:
        return ""
    if child.next is not None or (text := child.text_content) is None:
        text = _collect_text(child, " ", "")
    return fold(text.replace("\N{SOFT HYPHEN}", ""))


def text_of_figures(node: LexborNode) -> str:
    """Like `visible_text`, but digits that are set apart stay apart: 19<sup>99</sup> is not 1999."""
    text = _collect_text(node.first_child, f" {_EDGE}", _EDGE)
    return fold(_EDGE_IN_DIGITS.sub(" | ", text).replace(_EDGE, ""))


def _collect_text(first: LexborNode | None, block_edge: str, raised_edge: str) -> str:
    """Join the visible text of `first` and its later siblings.

    `block_edge` is put around each block, and `raised_edge` around each `<sup>` and `<sub>`. It does not
    recurse, because pages can nest very deeply.
    """
    pieces: list[str] = []
    resume: list[tuple[LexborNode | None, str]] = [(first, "")]
    while resume:
        node, edge = resume.pop()
        pieces.append(edge)
        while node is not None:
            if (text := node.text_content) is not None:
                pieces.append(text)
            elif node.is_element_node and (tag := node.tag) not in UNSEEN and not is_hidden(node):
                edge = block_edge if tag in BLOCKS else raised_edge if tag in ("sup", "sub") else ""
                pieces.append(edge)
                resume.append((node.next, edge))
                node = node.first_child
                continue
            node = node.next
    return "".join(pieces)
