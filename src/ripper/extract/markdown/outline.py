"""Reduces an HTML tree to an outline: the blocks that Markdown has, each with its finished text.

`render` passes the outline on to `layout`. The tree is only read, and is walked with a stack, so that deep
nesting cannot overflow Python's.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from ripper.extract.document import absolute_url
from ripper.extract.markdown.code import code_of, fenced, language_of
from ripper.extract.markdown.inline import Span, Style, code_span, write_line
from ripper.extract.markdown.table import is_layout, write_table
from ripper.extract.tables import grid_of
from ripper.extract.text import BLOCKS, UNSEEN, is_hidden, names

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

MAX_NESTING = 32  # lists, items and quotes within each other; deeper ones keep their text as paragraphs

_HEADINGS = names("h1 h2 h3 h4 h5 h6")
_CODE = names("code kbd samp tt")
_STYLES = {
    **dict.fromkeys(("b", "strong", "dt", "summary"), Style(strong=True)),
    **dict.fromkeys(("i", "em", "cite", "dfn", "var"), Style(em=True)),
    **dict.fromkeys(("s", "del", "strike"), Style(struck=True)),
    **{tag: Style(raised=tag) for tag in ("sup", "sub")},
}
_CONTAINERS = {
    "ul": "ul",
    "menu": "ul",
    "dir": "ul",
    "ol": "ol",
    "li": "li",
    "dt": "li",
    "blockquote": "blockquote",
}
_LINE_NUMBERS = names("linenos lineno linenodiv rouge-gutter lnt hljs-ln-numbers line-numbers-rows")
_PERMALINKS = names("¶ # § 🔗 \u200b")
_SCHEME = re.compile(r"([^/?#:]*):")
_LINK_SCHEMES = names("http https ftp mailto tel")


@dataclass
class Block:
    """A container with `children`, or a leaf whose `text` is finished Markdown.

    Containers are `ul`, `ol` (numbered from `start`), `li` and `blockquote`. Leaves are `p`, the headings,
    and `pre`, which stands for a code block or a table.
    """

    tag: str
    text: str = ""
    children: list[Block] = field(default_factory=list)
    start: int = 1


def outline_of(nodes: Iterable[LexborNode], base: str | None, dropped: Set[int] = frozenset()) -> list[Block]:
    """Return the blocks of `nodes`. `dropped` holds the `mem_id` of each element to leave out."""
    return _OutlineBuilder(base, dropped, Style(), flat=False).build(nodes)


class _OutlineBuilder:
    """Walks a tree, and collects spans into lines, lines into paragraphs, and paragraphs into blocks.

    With `flat` it reads a heading or a table cell, where Markdown allows lines and no other block.
    """

    def __init__(self, base: str | None, dropped: Set[int], style: Style, *, flat: bool) -> None:
        self._base = base
        self._dropped = dropped
        self._flat = flat
        self._style = style
        self._in_code = False
        self._open = [Block("body")]  # the lists, items and quotes around the current node
        self._spans: list[Span] = []
        self._lines: list[str] = []
        # A stack of nodes to visit, and of actions to run when an element's children are done.
        self._pending: list[LexborNode | Callable[[], None]] = []

    def build(self, nodes: Iterable[LexborNode]) -> list[Block]:
        for top in nodes:
            if self._flat:
                self._descend(top)
            else:
                self._enter(top)
            while self._pending:
                node = self._pending.pop()
                if callable(node):
                    node()
                elif (text := node.text_content) is not None:
                    self._spans.append(Span("code" if self._in_code else "text", text, self._style))
                elif node.is_element_node and not self._is_excluded(node):
                    self._enter(node)
            self._end_paragraph()
        return self._open[0].children

    def _is_excluded(self, node: LexborNode) -> bool:
        """Whether an element is invisible, dropped, or the line numbers of a code listing."""
        if node.tag in UNSEEN or node.mem_id in self._dropped or is_hidden(node):
            return True
        classes = node.attrs.get("class")
        return bool(
            classes
            and not _LINE_NUMBERS.isdisjoint(classes.split())
            and not re.search(r"[^\d\s]", node.text())
        )

    def _enter(self, node: LexborNode) -> None:
        tag = node.tag or ""
        if tag == "br":
            self._break()
        elif tag == "img":
            self._image(node)
        elif tag == "input":
            self._checkbox(node)
        elif tag in BLOCKS:
            self._end_paragraph()
            if not self._add_whole_block(node, tag):
                opened = self._open_container(node, tag)
                self._pending.append(self._close_container if opened else self._end_paragraph)
                self._descend(node, None if opened else tag)
        elif tag != "a" or not _is_permalink(node):
            self._descend(node, tag)

    def _descend(self, node: LexborNode, tag: str | None = None) -> None:
        """Queue the children of `node`, to be read in the style that `tag` adds."""
        if tag in _STYLES or tag in _CODE or tag == "a":
            self._pending.append(partial(self._restyle, self._style, self._in_code))
            if tag in _CODE:
                self._in_code = True
            elif tag == "a":
                self._style = self._style._replace(link=self._url(node.attrs.get("href")) or self._style.link)
            elif tag in _STYLES and not self._in_code:
                self._style = Style._make(
                    new or old for new, old in zip(_STYLES[tag], self._style, strict=True)
                )
        self._pending += list(node.iter(include_text=True))[::-1]

    def _restyle(self, style: Style, in_code: bool) -> None:
        self._style, self._in_code = style, in_code

    def _url(self, written: str | None) -> str:
        """Return an absolute URL, or "" for a scheme that could run code, such as `javascript:`."""
        url = "" if written is None else absolute_url(self._base, written)
        scheme = _SCHEME.match(url)
        return "" if scheme and scheme[1].lower() not in _LINK_SCHEMES else url

    def _image(self, node: LexborNode) -> None:
        attributes = node.attributes
        # Until a script runs, a lazy image's `src` is a placeholder.
        written = (attributes.get(name) for name in ("data-src", "data-lazy-src", "data-original", "src"))
        choices = (attributes.get("data-srcset") or attributes.get("srcset") or "").split()[:1]
        candidates = [*filter(None, written), *(choice.rstrip(",") for choice in choices)]
        source = next(filter(None, map(self._url, candidates)), "")
        self._spans.append(
            Span("image" if source else "text", attributes.get("alt") or "", self._style, source)
        )

    def _checkbox(self, node: LexborNode) -> None:
        item = self._open[-1]
        is_first = not (item.children or self._lines or any(span.text.strip() for span in self._spans))
        if item.tag == "li" and is_first and node.attrs.get("type") == "checkbox":
            item.text = "[x] " if "checked" in node.attrs else "[ ] "

    def _break(self) -> None:
        if self._style.link:
            self._spans.append(Span("text", " ", self._style))
        elif not self._end_line():
            self._end_paragraph()

    def _end_line(self) -> bool:
        """Write the collected spans as a line, and return whether it has any content."""
        spans, self._spans = self._spans, []
        has_content = any(span.source or span.text.strip() for span in spans)
        if line := write_line(spans) if has_content else "":
            self._lines.append(line)
        return bool(line)

    def _end_paragraph(self) -> None:
        if self._spans:
            self._end_line()
        if self._lines:
            self._add(Block("p", ("<br>" if self._flat else "  \n").join(self._lines)))
            self._lines = []

    def _add(self, block: Block) -> None:
        parent = self._open[-1]
        if parent.tag in ("ul", "ol") and block.tag != "li":
            # A list put straight inside a list belongs to the item before it.
            if not parent.children:
                parent.children.append(Block("li"))
            parent = parent.children[-1]
        parent.children.append(block)

    def _open_container(self, node: LexborNode, tag: str) -> bool:
        """Start a list, item or quote if `node` is one and may nest here. Return whether it did."""
        kind = "ul" if tag == "dl" and _is_only_terms(node) else _CONTAINERS.get(tag)
        if kind is None or self._flat or (kind != "li" and len(self._open) > MAX_NESTING):
            return False
        if kind == "li" and self._open[-1].tag not in ("ul", "ol"):
            return False
        start = re.fullmatch("[0-9]{1,8}", node.attrs.get("start") or "") if kind == "ol" else None
        self._open.append(Block(kind, start=int(start[0]) if start else 1))
        return True

    def _close_container(self) -> None:
        self._end_paragraph()
        if (block := self._open.pop()).children:
            if block.children[0].tag == "p":
                block.children[0].text = block.text + block.children[0].text  # a task list's checkbox
            self._add(block)

    def _add_whole_block(self, node: LexborNode, tag: str) -> bool:
        """Add a code block, heading, rule or table in one step.

        Return False if `node` needs the ordinary walk.
        """
        if tag == "pre":
            self._code_block(node)
        elif self._flat:
            return False
        elif tag in _HEADINGS:
            if text := self._flattened(node).replace("<br>", " "):
                self._add(Block(tag, re.sub(r"(?<= )(?=#+$)", r"\\", text)))
        elif tag == "hr":
            # At the very top, it would read as the start of front matter.
            if len(self._open) == 1 and self._open[0].children:
                self._add(Block("p", "---"))
        else:
            return tag == "table" and self._table(node)
        return True

    def _code_block(self, node: LexborNode) -> None:
        code = code_of(node, self._is_excluded)
        if self._flat:
            self._lines = [code_span(line) for line in code.split("\n") if line.strip()]
            self._end_paragraph()
        elif code.strip():
            self._add(Block("pre", fenced(code, language_of(node))))

    def _flattened(self, node: LexborNode) -> str:
        """Return the content of a heading or cell as one line, with `<br>` between its paragraphs."""
        blocks = _OutlineBuilder(self._base, self._dropped, self._style, flat=True).build([node])
        return "<br>".join(block.text for block in blocks)

    def _table(self, node: LexborNode) -> bool:
        """Add a table with its captions. Return False for one that is only used for layout."""
        grid = grid_of(node, self._is_excluded)
        if is_layout(node, grid):
            return False
        captions = [each for each in node.iter() if each.tag == "caption" and not self._is_excluded(each)]
        for text in filter(None, [*map(self._flattened, captions), *write_table(grid, self._flattened)]):
            self._add(Block("pre", text))
        return True


def _is_only_terms(definitions: LexborNode) -> bool:
    """A `dl` that defines nothing is a list, as in DocBook's tables of contents."""
    parts = [part for part in definitions.iter() if part.is_element_node and part.tag != "dt"]
    return all(part.tag == "dd" and [each.tag for each in part.iter()] == ["dl"] for part in parts)


def _is_permalink(link: LexborNode) -> bool:
    return (link.attrs.get("href") or "").startswith("#") and link.text().strip() in _PERMALINKS
