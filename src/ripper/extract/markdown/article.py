"""Cuts a news story or a blog post down to its own text, for `main_content`.

trafilatura says which text is the article. Its output is not used, since it loses the form of code, tables
and links. Instead the paragraphs that it did not choose are removed from the page's own tree.
"""

from __future__ import annotations

import re
import warnings
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate, compress
from typing import TYPE_CHECKING
from unicodedata import normalize

from ripper.extract.document import absolute_url, ancestors
from ripper.extract.markdown.boilerplate import boilerplate_in
from ripper.extract.markdown.limits import MAX_ARTICLE_CHARACTERS, MAX_ARTICLE_ELEMENTS, count_elements
from ripper.extract.markdown.prose import Measure
from ripper.extract.text import BLOCKS, names

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_MIN_LETTERS = 150  # less is trafilatura's last resort, and no article
_SURE_LETTERS = 40  # a shorter text may be in the article by chance, as a menu's word is
_PIECE = 20  # letters that are looked for together
_NOT_LETTER = re.compile(r"[\W_]+")
_HEADINGS = names("h1 h2 h3 h4 h5 h6")
_NEARLY_ALL = 0.85
_RUNNING_TEXT = names("p ul ol li dl dt dd blockquote pre table h2 h3 h4 h5 h6")
_FILE = re.compile(r"\.(?!html?|php|aspx?|jsp|cms|ece)[a-z][a-z0-9]{1,3}(?:\?|$)", re.IGNORECASE)
_WHOLE = names("pre img math script")  # kept or removed in one piece


@dataclass(eq=False)
class _Paragraph:
    """The text and images between two edges of blocks, or a whole listing, table of data or rule."""

    block: LexborNode
    nodes: list[LexborNode] = field(default_factory=list)
    letters: str = ""
    linked: int = 0  # how many of the letters are in links to other pages of the site
    leads_away: bool = False  # whether there is such a link, if only around a picture


def keep_article(body: LexborNode, title: LexborNode | None, url: str) -> bool:
    """Remove all but the article from `body`, and take `title` out of it whole.

    Return False, with nothing removed, if no article is found.
    """
    html = body.html or ""
    if len(html) > MAX_ARTICLE_CHARACTERS or count_elements(html) > MAX_ARTICLE_ELEMENTS:
        return False
    lines = list(map(_letters, _extract(f"<html>{html}</html>").split("\n")))
    everything = _paragraphs(body, title, url)
    headline = _letters(title.text()) if title else ""
    paragraphs = [each for each in everything if not headline or each.letters != headline]
    chosen = _chosen(paragraphs, lines)
    size = sum(len(paragraphs[at].letters) for at in chosen)
    if size < max(_MIN_LETTERS, sum(map(len, lines)) / 2) or _is_listing(paragraphs, chosen, size):
        return False
    holder = _holder([paragraphs[at] for at in sorted(chosen)], size)
    text = _body_text(paragraphs, chosen, _article_blocks(body, holder))
    kept = set(_without_teasers(_without_repeats(text, lines)))
    unwanted = [node for each in everything if each not in kept for node in each.nodes]
    for node in [*unwanted, *filter(None, [title])]:
        node.decompose(recursive=False)
    return True


def _extract(html: str) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # urllib3 misses SOCKS, which only trafilatura's downloads use
        from trafilatura import extract

    return extract(html, include_comments=False) or ""


def _letters(text: str) -> str:
    return _NOT_LETTER.sub("", normalize("NFC", text))


def _paragraphs(body: LexborNode, title: LexborNode | None, url: str) -> list[_Paragraph]:
    paragraphs = [_Paragraph(body)]
    # Each entry has a node, or None for the end of a block; the block around it; and whether it is in a link.
    pending: list[tuple[LexborNode | None, LexborNode, bool]] = [(body, body, False)]
    while pending:
        node, block, in_link = pending.pop()
        if node is None:
            paragraphs.append(_Paragraph(block))
        elif title is not None and node.mem_id == title.mem_id:
            continue
        elif node.tag in ("pre", "hr") or _is_data_table(node):
            paragraphs += [_Paragraph(node, [node], _letters(node.text())), _Paragraph(block)]
        elif node.tag in BLOCKS and node.tag != "br":
            paragraphs.append(_Paragraph(node))
            pending.append((None, block, in_link))
            pending += [(child, node, in_link) for child in node.iter(include_text=True)][::-1]
        elif node.is_text_node or node.tag in _WHOLE:
            letters = _letters(node.text())
            paragraphs[-1].nodes.append(node)
            paragraphs[-1].letters += letters
            paragraphs[-1].linked += len(letters) * in_link
            paragraphs[-1].leads_away |= in_link
        else:
            in_link = in_link or (node.tag == "a" and _leads_to_sibling(node, url))
            pending += [(child, block, in_link) for child in node.iter(include_text=True)][::-1]
    return [
        each for each in paragraphs if any(node.is_element_node or node.text().strip() for node in each.nodes)
    ]


def _leads_to_sibling(link: LexborNode, url: str) -> bool:
    """Whether a link leads to another page of the same site, and not to a file or a place in this page."""
    target, page = absolute_url(url, link.attrs.get("href") or "").partition("#")[0], url.partition("#")[0]
    host, own_host = ("".join(each.split("/")[2:3]).removeprefix("www.") for each in (target, page))
    return host == own_host and target != page and not _FILE.search(target)


def _is_data_table(node: LexborNode) -> bool:
    return node.tag == "table" and not node.css_first("td table, h1, h2, h3") and len(node.css("tr")) > 1


def _chosen(paragraphs: list[_Paragraph], lines: list[str]) -> set[int]:
    """Return the numbers of the paragraphs whose text trafilatura gave.

    Most are one of its lines. The rest are sought in the lines that are left, so that a teaser which
    repeats the article's opening is not taken for it.
    """
    whole = set(lines).intersection(each.letters for each in paragraphs)
    text = "".join(line for line in lines if line not in whole)
    pieces = {text[at : at + _PIECE] for at in range(len(text))}

    def is_given(letters: str) -> bool:
        if letters in whole or len(letters) < _SURE_LETTERS:
            return bool(letters) and letters in whole
        own = [letters[at : at + _PIECE] for at in range(0, len(letters) - _PIECE + 1, _PIECE)]
        return sum(piece in pieces for piece in own) > 0.6 * len(own)

    return {at for at, paragraph in enumerate(paragraphs) if is_given(paragraph.letters)}


def _holder(chosen: list[_Paragraph], size: int) -> LexborNode:
    """Return the innermost element that holds nearly all of the chosen text, which is `size` letters."""
    held: Counter[int] = Counter()
    for paragraph in chosen:
        for node in (paragraph.block, *ancestors(paragraph.block)):
            held[node.mem_id] += len(paragraph.letters)
    ends = list(accumulate(len(each.letters) for each in chosen))
    middle = chosen[bisect_left(ends, size / 2)].block
    around = (node for node in (middle, *ancestors(middle)) if node.tag not in _RUNNING_TEXT)
    return next(node for node in around if held[node.mem_id] >= _NEARLY_ALL * size)


def _article_blocks(body: LexborNode, holder: LexborNode) -> set[int]:
    """Identify the elements in `holder`, and in others like it, that are not boilerplate.

    An article that adverts divide lies in several elements of one class.
    """
    classes = holder.attrs.get("class")
    parts = (
        [node for node in body.css(holder.tag or "") if node.attrs.get("class") == classes] if classes else []
    )
    inside: set[int] = set()
    for part in (holder, *parts):
        if part.mem_id not in inside:
            inside.update(node.mem_id for node in part.css("*"))
            for node in boilerplate_in(part, Measure(), of_article=True):
                inside.difference_update(each.mem_id for each in node.css("*"))
    return inside


def _body_text(paragraphs: list[_Paragraph], chosen: set[int], inside: set[int]) -> list[_Paragraph]:
    """Return the article's paragraphs, of those whose block is `inside`.

    trafilatura passes over pictures, and over some code, tables, headings and lists. Those that stand
    among the chosen text are put back.
    """
    columns = {_column(paragraphs[at].block) for at in chosen if len(paragraphs[at].letters) >= _SURE_LETTERS}
    first, last = min(chosen), max(chosen)

    def belongs(at: int, paragraph: _Paragraph) -> bool:
        if at in chosen or paragraph.block.tag in ("pre", "table"):
            return True
        if paragraph.block.tag == "hr":
            return first < at < last
        if not paragraph.letters:
            return not paragraph.leads_away and first - 2 <= at <= last + 1
        if paragraph.block.tag in _HEADINGS and at + 1 in chosen:
            return True
        return (
            paragraph.block.tag in _RUNNING_TEXT and first < at < last and _column(paragraph.block) in columns
        )

    return [each for at, each in enumerate(paragraphs) if each.block.mem_id in inside and belongs(at, each)]


def _column(block: LexborNode) -> int:
    """Identify the element in which a paragraph, or the list or quote around it, stands."""
    return next(node for node in (block, *ancestors(block)) if node.tag not in _RUNNING_TEXT).mem_id


def _is_listing(paragraphs: list[_Paragraph], chosen: set[int], size: int) -> bool:
    """Whether most of the chosen text is summaries, each under a headline that leads to another page."""
    headlines = [at for at, each in enumerate(paragraphs) if each.block.tag in _HEADINGS and _is_teaser(each)]
    summaries = chosen.intersection(at + step for at in headlines for step in range(4))
    summed_up = sum(not chosen.isdisjoint(range(at + 1, at + 4)) for at in headlines)
    return summed_up > 2 and sum(len(paragraphs[at].letters) for at in summaries) > 0.6 * size


def _without_repeats(paragraphs: list[_Paragraph], lines: list[str]) -> list[_Paragraph]:
    """Leave out the copies of a paragraph beyond those that trafilatura gave."""
    given, seen = Counter(lines), Counter[str]()
    kept = []
    for each in paragraphs:
        seen[each.letters] += 1
        may_repeat = len(each.letters) < _SURE_LETTERS or each.block.tag in ("pre", "table", "li")
        if may_repeat or seen[each.letters] <= max(1, given[each.letters]):
            kept.append(each)
    return kept


def _is_teaser(paragraph: _Paragraph) -> bool:
    """Whether a paragraph is little but a link to another page of the site, such as "Related: …"."""
    return paragraph.linked > 0.7 * len(paragraph.letters) and paragraph.block.tag not in ("pre", "table")


def _without_teasers(paragraphs: list[_Paragraph]) -> list[_Paragraph]:
    """Leave out the teasers and their labels, unless there are so many that they are what the post is for."""
    teasers = [_is_teaser(each) for each in paragraphs]
    sizes = [len(each.letters) for each in paragraphs]
    if sum(compress(sizes, teasers)) * 3 > sum(sizes):
        return paragraphs
    kept: list[_Paragraph] = []
    for each, is_teaser in zip(paragraphs, teasers, strict=True):
        if not is_teaser:
            kept.append(each)
        elif kept and _is_label(kept[-1]):
            kept.pop()
    # These led on to teasers or comments that are gone.
    while kept and (kept[-1].block.tag in _HEADINGS or kept[-1].block.tag == "hr"):
        kept.pop()
    return kept


def _is_label(paragraph: _Paragraph) -> bool:
    """Whether a paragraph could be such as "Read more:" or "DON'T MISS"."""
    if not 0 < len(paragraph.letters) < _PIECE or paragraph.block.tag in ("pre", "table", "li"):
        return False
    return paragraph.letters.isupper() or paragraph.block.text().strip().endswith(":")
