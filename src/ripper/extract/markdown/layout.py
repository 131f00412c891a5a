"""An outline as Markdown, laid out by one of the two engines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal

from ripper.extract.markdown.outline import Block

Engine = Literal["markdownify", "fast"]

_STAND_IN = re.compile(r"x(\d+)x")
_GAP = re.compile(r"(?:^[> ]*\n)?^([> ]*?) *gap\n(?:[> ]*\n)?", re.MULTILINE)


def lay_out(blocks: Sequence[Block], engine: Engine) -> str:
    texts: list[str] = []
    html = _html(blocks, texts)
    lines = (_fast if engine == "fast" else _markdownify)(html).strip("\n").split("\n")
    return "".join(_filled(line, texts) + "\n" for line in lines) if texts else ""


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
    def stand_in(text: str) -> str:
        texts.append(text)
        return f"x{len(texts) - 1}x"

    # Paragraphs in items space a whole list out, so they are left off where nothing would run together.
    tight = (
        in_item
        and blocks[0].tag == "p"
        and (len(blocks) == 1 or (len(blocks) == 2 and _may_interrupt(blocks[1])))
    )
    parts: list[str] = []
    for at, block in enumerate(blocks):
        if at and block.tag == blocks[at - 1].tag == "ol":
            parts.append(f"<p>{stand_in('<!-- -->')}</p>")  # else the second list goes on counting
        if block.children:
            start = f' start="{block.start}"' if block.tag == "ol" else ""
            parts.append(
                f"<{block.tag}{start}>{_html(block.children, texts, in_item=block.tag == 'li')}</{block.tag}>"
            )
        else:
            tag = "p" if block.tag == "pre" else block.tag
            parts.append(stand_in(block.text) if tight else f"<{tag}>{stand_in(block.text)}</{tag}>")
    return "".join(parts)


def _may_interrupt(block: Block) -> bool:
    return block.tag in ("ul", "ol") and block.start == 1


def _filled(line: str, texts: list[str]) -> str:
    def text_for(match: re.Match[str]) -> str:
        first, *rest = texts[int(match[1])].split("\n")
        # Further lines stay inside the same items and quotes.
        margin = re.sub("[^>]", " ", line[: match.start()]) if rest else ""
        return "\n".join([first, *(margin + each if each else margin.rstrip() for each in rest)])

    return _STAND_IN.sub(text_for, line)
