"""Puts streamed content in its place, as the page's own scripts would.

React sends a slow part of a page last, in a hidden element, with a call that swaps it for a stand-in:
`$RC(place, content)` replaces a fallback such as "Loading", and `$RS(content, place)` an empty template.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_CALL = re.compile(r"""\$R([CRS])\(\s*["']([^"']+)["']\s*,\s*["']([^"']+)["']""")


def may_be_streamed(root: LexborNode, source: str) -> bool:
    return "$R" in source and root.css_first("template[id]") is not None


def place_streamed(root: LexborNode) -> None:
    """Edit the tree under `root`."""
    by_id = {node.id: node for node in root.css("template[id], [hidden][id], [hidden] [id]")}
    moves: list[tuple[LexborNode, LexborNode]] = []
    for script in root.css("script"):
        for call, first, second in _CALL.findall(script.text()):
            place_id, content_id = (second, first) if call == "S" else (first, second)
            if place_id != content_id and place_id in by_id and content_id in by_id:
                moves.append((by_id.pop(place_id), by_id.pop(content_id)))
    # Moving copies the content, so the places inside it are filled first. Those were sent later.
    for place, content in reversed(moves):
        _remove_fallback(place)
        for child in list(content.iter(include_text=True)):
            place.insert_before(child)
        content.decompose(recursive=False)


def _remove_fallback(place: LexborNode) -> None:
    """Remove what lies between a template after `<!--$?-->` and the matching `<!--/$-->`."""
    if place.prev is None or place.prev.comment_content != "$?":
        return
    fallback: list[LexborNode] = []
    depth, node = 1, place.next
    while node is not None:
        comment = node.comment_content or ""
        depth += comment.startswith("$") - (comment == "/$")
        if not depth:
            for each in fallback:
                each.decompose(recursive=False)
            return
        fallback.append(node)
        node = node.next
