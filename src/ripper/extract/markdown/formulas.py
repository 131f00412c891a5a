"""Reads MathML as one line, in which a fraction or a power cannot pass for another number."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ripper.extract.text import fold

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_MAX_DEPTH = 50
_LAYOUTS = {
    "mfrac": "{}/{}",
    "msup": "{}^{}",
    "mover": "{}^{}",
    "msub": "{}_{}",
    "munder": "{}_{}",
    "msubsup": "{}_{}^{}",
    "munderover": "{}_{}^{}",
    "mroot": "{}^(1/{})",
}
_SEPARATORS = {"mtable": "; ", "mtr": ", ", "mfenced": ", ", "mmultiscripts": " "}
_UNSHOWN = ("annotation", "annotation-xml", "mphantom")
_ONE_TERM = re.compile(r"[\d.]+|[^\W\d]+|.|\([^()]*\)")


def tex_of(math: LexborNode) -> str:
    """Return the TeX that a `<math>` was made from, or "" if the page does not give it."""
    source = math.css_first('annotation[encoding*="tex" i]')
    return fold(source.text()) if source is not None else ""


def linear_text(node: LexborNode, depth: int = 0) -> str:
    """Return a formula as it would be typed, such as `(a+b)/2` or `x^2`."""
    children = [each for each in node.iter() if each.is_element_node and each.tag not in _UNSHOWN]
    if not children or depth > _MAX_DEPTH:
        return fold(node.text(separator=" "))
    tag, parts = node.tag or "", [linear_text(child, depth + 1) for child in children]
    if (layout := _LAYOUTS.get(tag)) and layout.count("{}") == len(parts):
        return layout.format(*map(_grouped, parts))
    text = ""
    for part in parts:
        # Two and a half is "2 1/2".
        apart = " " if text[-1:].isdigit() and part[:1].isdigit() else ""
        text += (_SEPARATORS.get(tag, apart) if text else "") + part
    if tag == "msqrt":
        return f"√{_grouped(text)}"
    return f"({text})" if tag in ("mfenced", "mtable") else text


def _grouped(text: str) -> str:
    return text if _ONE_TERM.fullmatch(text) else f"({text})"
