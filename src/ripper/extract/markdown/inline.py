"""Writes one line of styled text as Markdown that reads back as the same text.

`outline` collects the line as `Span`s. This module escapes them, and adds the marks for links, emphasis
and code.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple

_MARKUP = re.compile(r"[\\`*\[\]<~]|&(?=#?\w*(?:;|$))|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(?:[#>|+=-]|:(?=-))")
_LIST_NUMBER = re.compile(r"^(\d{1,9})(?=[.)](?: |$))")
_SPACES = re.compile(r"\s+")
_UNPRINTED = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufeff]")
_IN_DESTINATION = re.compile(r"[()\\]|&(?=#?\w+;)")
_NOT_IN_DESTINATION = re.compile(r"[\x00-\x20\x7f<>|`]")
# Punctuation that may be moved outside an emphasis, if its marks would not work otherwise.
_EDGE_PUNCTUATION = "\"',.:;?%/«»“”‘’„—–…、。，：；！？「」『』（）《》【】"


class Style(NamedTuple):
    """The styles in force on a span.

    The fields are in the order in which their marks nest, outermost first.
    """

    link: str = ""
    strong: bool = False
    em: bool = False
    struck: bool = False
    raised: str = ""  # "sup" or "sub"


class Span(NamedTuple):
    """A run of text or code in one style, or an image with its alternative text."""

    kind: Literal["text", "code", "image"]
    text: str
    style: Style
    source: str = ""  # an image's URL


def write_line(spans: Sequence[Span]) -> str:
    """Return the spans as Markdown, escaped so that the line cannot start a heading, list or quote."""
    line = _styled(_normalized(spans), 0, " ", " ").strip()
    return _LIST_NUMBER.sub(r"\1\\", _BLOCK_START.sub(r"\\\g<0>", line))


def code_span(code: str) -> str:
    fence = "`" * (longest_backticks(code) + 1)
    pad = " " if "`" in (code[0], code[-1]) or code[0] == code[-1] == " " else ""
    return f"{fence}{pad}{code}{pad}{fence}"


def longest_backticks(code: str) -> int:
    return max(map(len, re.findall("`+", code))) if "`" in code else 0


def _normalized(spans: Sequence[Span]) -> list[Span]:
    """Fold white space across spans, and join neighbours that would run together when written."""
    tidy: list[Span] = []
    spaced = True
    for span in spans:
        text = _SPACES.sub(" ", _UNPRINTED.sub("", span.text))
        if span.kind == "image":
            tidy.append(span._replace(text=text.strip()))
            spaced = False
        elif text := text.lstrip() if spaced else text:
            spaced = text[-1] == " "
            last = tidy[-1] if tidy else None
            if last and last.kind == span.kind and _joins(last, span):
                tidy[-1] = Span(last.kind, last.text + text, last.style)
            else:
                tidy.append(Span(span.kind, text, span.style))
    return tidy


def _joins(last: Span, span: Span) -> bool:
    return last.style == span.style or (span.kind == "code" and last.style.link == span.style.link)


def _styled(spans: Sequence[Span], level: int, before: str, after: str) -> str:
    """Write the spans with the styles from field number `level` of `Style` inwards.

    `before` and `after` are the characters around them, which decide whether `*` can mark emphasis.
    """
    while level < len(Style._fields) and not any(span.style[level] for span in spans):
        level += 1
    if level == len(Style._fields):
        return _joined(list(map(_plain, spans)))
    groups = [list(group) for _, group in groupby(spans, lambda span: span.style[level])]
    written: list[str] = []
    for at, group in enumerate(groups):
        style = group[0].style
        following = _first_character(groups[at + 1][0], level) if at + 1 < len(groups) else after
        if level == 0 and style.link:
            text = _link(_styled(group, 1, "[", "]"), style.link)
        else:
            text = _styled(group, level + 1, before, following)
            text = _emphasised(text, Style._fields[level], style, before, following) if style[level] else text
        written.append(text)
        before = text[-1:] or before
    return _joined(written)


def _joined(pieces: list[str]) -> str:
    for at in range(1, len(pieces)):
        if pieces[at].startswith("[") and pieces[at - 1].endswith("!"):
            pieces[at - 1] = pieces[at - 1][:-1] + "\\!"  # else the link becomes an image
    return "".join(pieces)


def _first_character(span: Span, level: int) -> str:
    """Return a character of the same class as the one that the span's Markdown will start with."""
    if span.kind == "image" or span.text[0] != " ":
        return "[" if span.kind != "text" or (level == 0 and span.style.link) else span.text[0]
    return " "


def _plain(span: Span) -> str:
    if span.kind == "code":
        lead, code, trail = _edges(span.text, " ")
        return lead + code_span(code) + trail if code else span.text
    text = _MARKUP.sub(r"\\\g<0>", span.text)
    return f"![{text}]({_destination(span.source)})" if span.kind == "image" else text


def _link(text: str, url: str) -> str:
    lead, label, trail = _edges(text, " ")
    return f"{lead}[{label}]({_destination(url)}){trail}" if label else text


def _destination(url: str) -> str:
    return _IN_DESTINATION.sub(
        r"\\\g<0>", _NOT_IN_DESTINATION.sub(lambda match: f"%{ord(match[0]):02X}", url)
    )


def _emphasised(text: str, name: str, style: Style, before: str, after: str) -> str:
    """Return `text` between marks that CommonMark's flanking rules accept, or bare if there are none."""
    if name == "raised":
        lead, core, trail = _edges(text, " ")
        return f"{lead}<{style.raised}>{core}</{style.raised}>{trail}" if core else text
    em_marks = ("_", "*") if style.strong else ("*", "_")
    marks = {"strong": ("**", "__"), "em": em_marks, "struck": ("~~",)}[name]
    for outside in (" ", " " + _EDGE_PUNCTUATION):
        lead, core, trail = _edges(text, outside)
        left, right = lead[-1:] or before, trail[:1] or after
        for mark in marks if core else ():
            apart = mark[0] not in (left, core[0], core[-1])
            if apart and _flanks(mark, core[0], left) and _flanks(mark, core[-1], right):
                return f"{lead}{mark}{core}{mark}{trail}"
    return text


def _flanks(mark: str, inside: str, outside: str) -> bool:
    """Whether `mark` opens or closes an emphasis when it stands between these two characters."""
    if outside == " " or _is_punctuation(outside, symbols=outside.isascii()):
        return True
    return mark[0] != "_" and not _is_punctuation(inside, symbols=True)


def _is_punctuation(char: str, *, symbols: bool) -> bool:
    # Versions of CommonMark differ on symbols such as €, so they are taken whichever way is safe.
    return unicodedata.category(char)[0] in ("PS" if symbols else "P")


def _edges(text: str, characters: str) -> tuple[str, str, str]:
    """Split `text` into its leading `characters`, its middle, and its trailing `characters`."""
    rest = text.lstrip(characters)
    core = rest.rstrip(characters)
    return text[: len(text) - len(rest)], core, rest[len(core) :]
