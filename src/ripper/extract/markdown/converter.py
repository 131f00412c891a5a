"""markdownify, corrected where its Markdown would not read back as the same page.

It relies on the form of `simplify`'s HTML: white space is folded, and no mark is empty or holds a block.
"""

from __future__ import annotations

import re
from typing import Any

from bs4 import BeautifulSoup
from bs4.element import NavigableString, PageElement, Tag
from markdownify import MarkdownConverter

from ripper.extract.markdown.code import fenced
from ripper.extract.markdown.emphasis import emphasised, neighbour

_SAFE_FOR_LXML = 1_000_000  # characters; it is the quicker parser, but has limits on the length of a text
_MARKUP = re.compile(r"[\\`*\[\]<~]|&(?=#?\w*(?:;|$))|_(?:(?<![^\W_]_)|(?![^\W_]))")
_BLOCK_START = re.compile(r"(?:\d{1,9}(?=[.)](?: |$))|(?=[#>|+=-]|:[-|]))")
_IN_DESTINATION = re.compile(r"[()]|&(?=#?\w+;)")
_CLOSING_HASHES = re.compile(r"(?<= )(?=#+$)")


class _Tag(Tag):
    def find_parent(self, name: Any = None, *_: Any, **__: Any) -> Tag | None:
        """markdownify asks this of every element, by name alone, and Beautiful Soup's own search is slow."""
        parent = self.parent
        while parent is not None and parent.name != name:
            parent = parent.parent
        return parent


class Converter(MarkdownConverter):
    """markdownify calls `convert_<tag>` with an element, its children's Markdown and its ancestors' tags."""

    def __init__(self) -> None:
        super().__init__(heading_style="atx", bullets="-", sub_symbol="<sub>", sup_symbol="<sup>")

    def convert(self, html: str) -> str:
        parser = "lxml" if len(html) < _SAFE_FOR_LXML else "html.parser"
        return self.convert_soup(BeautifulSoup(html, parser, element_classes={Tag: _Tag}))

    def process_text(self, el: NavigableString, parent_tags: set[str]) -> str:
        if "_noformat" in parent_tags:
            return str(el)
        text, before, after = _escaped(el), el.previous_sibling, el.next_sibling
        if text.endswith("!") and _name(after) == "a":
            text = text[:-1] + "\\!"  # else the link becomes an image
        starts_line = _name(before) in ("br", "input") if before else _name(el.parent) in ("p", "li")
        if starts_line and "_inline" not in parent_tags and (start := _BLOCK_START.match(text)):
            return f"{start[0]}\\{text[start.end() :]}"
        return text

    def _emphasis(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        before, after = _beside(el.previous_sibling, -1), _beside(el.next_sibling, 0)
        return emphasised(el.name, text, before, after, _name(el.parent))

    convert_strong = convert_em = convert_del = _emphasis

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"[{text}]({_destination(el['href'])})"

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"![{_escaped(str(el['alt']))}]({_destination(el['src'])})"

    def convert_input(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return "[x] " if el.has_attr("checked") else "[ ] "

    def convert_br(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return "<br>" if "_inline" in parent_tags else "  \n"

    def convert_hN(self, n: int, el: Tag, text: str, parent_tags: set[str]) -> str:
        title = _CLOSING_HASHES.sub(r"\\", f" {text}")
        return f"\n\n{'#' * n}{title}\n\n"

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        classes = el.code.get_attribute_list("class") if el.code else []
        language = "".join(classes).removeprefix("language-")
        return "\n\n" + fenced(text.removesuffix("\n"), language) + "\n\n"

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # GFM splits a row at pipes before it reads anything else, even in code.
        return " " + text.replace("|", "\\|") + " |"

    convert_th = convert_td

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Count on from the item before. markdownify counts them all anew, which is slow in a long list."""
        bullet = "- "
        if el.parent is not None and el.parent.name == "ol":
            before = el.previous_sibling
            number = int(str(before["value"])) + 1 if isinstance(before, Tag) else el.parent["start"]
            el["value"] = str(number)
            bullet = f"{number}. "
        return bullet + re.sub(r"\n(?=[^\n])", "\n" + " " * len(bullet), text.strip("\n")) + "\n"

    def convert_ul(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if el.name == _name(el.previous_sibling) == "ol":
            return f"\n\n<!-- -->\n\n{text}\n"  # else the second list goes on counting
        # Only a list that starts at 1 may follow a line of text with no blank line between them.
        is_tight = _name(el.parent) == "li" and el.get("start", "1") == "1"
        return f"\n{text}" if is_tight else f"\n\n{text}\n"

    convert_ol = convert_ul


def _name(node: PageElement | None) -> str | None:
    return node.name if isinstance(node, Tag) else None


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _destination(url: object) -> str:
    return _IN_DESTINATION.sub(r"\\\g<0>", str(url))


def _beside(node: PageElement | None, at: int) -> str | None:
    if node is None:
        return ""
    return node[at] if isinstance(node, NavigableString) else neighbour(_name(node))
