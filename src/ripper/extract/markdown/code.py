"""Reads the exact text and the language of a `<pre>`, and writes it as a fenced block, for `outline`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from ripper.extract.markdown.inline import longest_backticks
from ripper.extract.text import BLOCKS

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_NAME = r"([\w+#.-]+)"
_OWN_CLASS = re.compile(rf"(?:^|\s)(?:lang-|brush:\s*|sourceCode\s+|hljs\s+(?!language-)){_NAME}", re.ASCII)
# Highlighters put these on the code, or on a wrapper or two around it.
_ANY_CLASS = re.compile(rf"(?:^|\s)(?:language-|(?:mw-)?highlight-(?:source-|lang-)?){_NAME}", re.ASCII)


def code_of(pre: LexborNode, left_out: Callable[[LexborNode], bool]) -> str:
    """Return the text of a `<pre>`. Highlighters may end its lines with `<br>`, or make each one a block."""
    pieces: list[str] = []
    pending: list[LexborNode | None] = [*reversed(list(pre.iter(include_text=True)))]
    while pending:
        node = pending.pop()
        if node is None:  # a block's edge
            pieces += "\n" if pieces and not pieces[-1].endswith("\n") else ""
        elif text := node.text_content:
            pieces.append(text)
        elif node.tag == "br":
            pieces.append("\n")
        elif node.is_element_node and node.tag != "button" and not left_out(node):
            edge = [None] if node.tag in BLOCKS and node.tag != "td" else []
            pending += [*edge, *list(node.iter(include_text=True))[::-1], *edge]
    return re.sub(r"\r\n?", "\n", "".join(pieces)).removesuffix("\n")


def language_of(pre: LexborNode) -> str:
    """Return the language that a highlighter's class or attribute names, or ""."""
    own = [node for node in (pre.css_first("code"), pre) if node is not None]
    around: list[LexborNode] = [pre]
    while len(around) < 4 and (parent := around[-1].parent) is not None and parent.tag in ("div", "figure"):
        around.append(parent)
    for at, node in enumerate(own + around[1:]):
        attributes = node.attributes
        classes = attributes.get("class") or ""
        named = attributes.get("data-language") or attributes.get("data-lang") or ""
        found = _ANY_CLASS.search(classes) or re.fullmatch(_NAME, named, re.ASCII)
        if found := found or (_OWN_CLASS.search(classes) if at < len(own) else None):
            return "" if found[1] in ("default", "none") else found[1]
    return ""


def fenced(code: str, language: str = "") -> str:
    """Return a code block whose fence is longer than any run of backticks in the code."""
    fence = "`" * max(3, longest_backticks(code) + 1)
    return f"{fence}{language}\n{code}\n{fence}"
