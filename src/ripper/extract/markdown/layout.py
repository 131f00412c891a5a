"""Arranges the blocks of an outline as Markdown, with one of the two engines.

The blocks are written as simple HTML in which each text is a placeholder such as `x0x`. The engine
converts that, and the finished texts then replace the placeholders.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal

from ripper.extract.markdown.outline import Block

Engine = Literal["markdownify", "fast"]

_PLACEHOLDER = re.compile(r"x(\d+)x")
_GAP = re.compile(r"(?:^[> ]*\n)?^([> ]*?) *gap\n(?:[> ]*\n)?", re.MULTILINE)


def lay_out(blocks: Sequence[Block], engine: Engine) -> str:
    texts: list[str] = []
    html = _html(blocks, texts)
    lines = (_fast if engine == "fast" else _markdownify)(html).strip("\n").split("\n")
    return "".join(_fill_placeholders(line, texts) + "\n" for line in lines) if texts else ""


def _markdownify(html: str) -> str:
    from markdownify import markdownify

    return str(markdownify(html, heading_style="atx", bullets="-"))


def _fast(html: str) -> str:
    from html_to_markdown import ConversionOptions, convert

    # It leaves no blank line before a quote or after a quoted list, so blocks would run together.
    html = re.sub(r"(</\w+>(?=<blockquote>)|</[ou]l>(?=<\w))", r"\1<p>gap</p>", html)
    text = convert(html, ConversionOptions(bullets="-", extract_metadata=False)).content or ""
    return _GAP.sub(r"\1\n", text)


def _html(blocks: Sequence[Block], texts: list[str], *, in_item: bool = False) -> str:
    """Return the blocks as HTML with placeholders, and append the text of each placeholder to `texts`."""

    def placeholder(text: str) -> str:
        texts.append(text)
        return f"x{len(texts) - 1}x"

    # A <p> in one item puts blank lines through the whole list, so it is left off where that is safe.
    tight = (
        in_item
        and blocks[0].tag == "p"
        and (len(blocks) == 1 or (len(blocks) == 2 and _may_interrupt(blocks[1])))
    )
    parts: list[str] = []
    for at, block in enumerate(blocks):
        if at and block.tag == blocks[at - 1].tag == "ol":
            parts.append(f"<p>{placeholder('<!-- -->')}</p>")  # else the second list goes on counting
        if block.children:
            start = f' start="{block.start}"' if block.tag == "ol" else ""
            parts.append(
                f"<{block.tag}{start}>{_html(block.children, texts, in_item=block.tag == 'li')}</{block.tag}>"
            )
        else:
            tag = "p" if block.tag == "pre" else block.tag
            parts.append(placeholder(block.text) if tight else f"<{tag}>{placeholder(block.text)}</{tag}>")
    return "".join(parts)


def _may_interrupt(block: Block) -> bool:
    """Whether CommonMark lets this block follow a paragraph with no blank line between them."""
    return block.tag in ("ul", "ol") and block.start == 1


def _fill_placeholders(line: str, texts: list[str]) -> str:
    def text_for(match: re.Match[str]) -> str:
        first, *rest = texts[int(match[1])].split("\n")
        # Further lines stay inside the same items and quotes.
        margin = re.sub("[^>]", " ", line[: match.start()]) if rest else ""
        return "\n".join([first, *(margin + each if each else margin.rstrip() for each in rest)])

    return _PLACEHOLDER.sub(text_for, line)
