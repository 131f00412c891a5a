"""Parses scraped HTML and JSON within bounded time and memory. Use `parse_html`, never selectolax directly.

selectolax's parser, lexbor, follows the HTML standard to the letter and cannot be interrupted. That makes it
quadratic in the depth of nesting, in a tag's attributes, and in unclosed formatting tags, which are copied
into every later paragraph. An ordinary page is known by a quick scan and goes straight to lexbor. Any other
is first parsed by turbohtml, which bounds depth and copies, and the result is measured.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from ripper.limits import LimitError, scale_for

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

MAX_NODES = 2_000_000  # tags and attributes together; lexbor takes about 200 bytes for each
MAX_ATTRIBUTES = 1000  # of one element
MAX_NAMES = 100_000  # different tag and attribute names
MAX_REWRITTEN_BYTES = 100_000_000
MAX_JSON_CONTAINERS = 3_000_000

# However a page is nested, lexbor needs about a second for this many tags.
_FEW_TAGS = 20_000
_SMALL_BYTES = 1_000_000
_TOO_SHORT_FOR_MANY_ATTRIBUTES = 64_000
_STRIDE = 4096
_FEW_ADDED_TAGS = 1000
_DEEP = 500
_MOST_DEEP_STEPS = 1_000_000_000  # each tag may make lexbor look through all the open elements
_MOST_COPIED_BYTES = 500_000_000
_NODE_BYTES = 200
_MOST_REOPENED = 16  # formatting tags that turbohtml copies into one paragraph
_MOST_GROWTH = 50  # bytes of tree for a byte of markup

_ATTRIBUTE = rb"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?+"""
_CROWDED_TAG = re.compile(rb"<[a-zA-Z](?:%s){%d}" % (_ATTRIBUTE, MAX_ATTRIBUTES))
_FORMATTING = b"b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
# A formatting tag that is not closed straight after its text. Only one <a> can be open, so it counts only
# if it is long. A repeated <html> or <body> adds its attributes to the first. The look-ahead is for speed:
# it passes over most tags at their first two letters.
_LEFT_OPEN = re.compile(
    rb"<(?:[aA]\s[^>]{400}|(?=[bcefhinstuBCEFHINSTU][^padhrPADHR])"
    rb"((?i:%s|body|html))[\s/](?![^>]*+>[^<]*+</\1>))[^>]*+" % _FORMATTING
)
_FORMATTING_TAG = re.compile(rb"<(/?)(?:%s)[\s/>]" % _FORMATTING, re.IGNORECASE)
_WRITTEN_TAG = re.compile(
    rb"<(?:script\b.*?(?:</script>|\Z)|(?:area|br|col|embed|hr|img|input|link|meta|source|track|wbr)[ >]"
    rb"|(/)|([a-zA-Z]))",
    re.DOTALL,
)
_WRITTEN_NAME = re.compile(r'<[^\s/<>!]++| [^\s=<>"]++(?==")')
_WRITTEN_CROWDED_TAG = re.compile(rf'<[^\s<>]++(?: [^\s=>]++="[^"]*+"){{{MAX_ATTRIBUTES + 1}}}')


def parse_html(html: str | bytes) -> LexborHTMLParser:
    """Return the tree of a page or a fragment. Bytes must be UTF-8. Raises LimitError, a NodeError."""
    source = html.encode(errors="ignore") if isinstance(html, str) else html
    if not is_ordinary(source):
        source = _vetted(source)
    return _parser()(source)


@cache
def _parser() -> Callable[[bytes], LexborHTMLParser]:
    """Import the parser, when the first page needs it."""
    from selectolax.lexbor import LexborDocumentOptions

    from ripper.tree import Tree

    # With events, each <option> makes lexbor look through all the others.
    return partial(Tree, options=LexborDocumentOptions.WO_EVENTS.value)


def parse_json(text: str) -> Any:
    """Return the value in `text`. Raises ValueError if it is not JSON, and LimitError if it is too heavy."""
    if len(text) > 2 * MAX_JSON_CONTAINERS:
        most = MAX_JSON_CONTAINERS * scale_for(len(text))
        if text.count("[") + text.count("{") > most:
            raise LimitError(f"the JSON has more than {most:,} lists and objects")
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply; the limit is about 900 levels") from None


def is_ordinary(source: bytes) -> bool:
    """Whether lexbor can be given this markup as it is. A wrong "no" costs only a second parse."""
    size = len(source)
    if size > _SMALL_BYTES or (tags := source.count(b"<")) > _FEW_TAGS:
        return False
    if size > _TOO_SHORT_FOR_MANY_ATTRIBUTES and _has_crowded_tag(source):
        return False
    if size * _MOST_GROWTH * tags <= _MOST_COPIED_BYTES:
        return True
    # At worst, every tag makes the parser copy each one that was left open.
    return sum(_copy_sizes(source)) * tags <= _MOST_COPIED_BYTES


def _copy_sizes(source: bytes) -> list[int]:
    """Return the memory that one copy takes, for each different formatting tag that may be left open."""
    left_open = {match[0] for match in _LEFT_OPEN.finditer(source)}
    return [len(tag) + _NODE_BYTES * max(tag.count(b" "), tag.count(b"=")) + _NODE_BYTES for tag in left_open]


def _has_crowded_tag(source: bytes) -> bool:
    """Whether a tag has very many attributes. Only those before a long stretch without "<" are looked at."""
    starts = {
        source.rfind(b"<", 0, at)
        for at in range(0, len(source), _STRIDE)
        if source.find(b"<", at, at + _STRIDE) < 0
    }
    return any(_CROWDED_TAG.match(source, start) for start in starts)


def _vetted(source: bytes) -> bytes:
    """Return the markup if lexbor can bear it, or else turbohtml's rewriting, which has few copied tags."""
    import turbohtml

    scale = scale_for(len(source))
    too_many = LimitError(f"the page has more than {MAX_NODES * scale:,} tags and attributes")
    if _start_tags(source) > MAX_NODES * scale:
        raise too_many
    _check_copies(source, MAX_NODES * scale)
    text = source.decode(errors="replace")
    tree = turbohtml.parse(text, positions=False, allow_declarative_shadow_roots=False)
    del text
    written, nodes = bytearray(), 0
    names: set[str] = set()
    for chunk in tree.serialize_iter():
        found = _WRITTEN_NAME.findall(chunk)
        nodes += len(found)
        names.update(found)
        written += chunk.encode()
        if nodes > MAX_NODES * scale:
            raise too_many
        if len(found) > MAX_ATTRIBUTES and _WRITTEN_CROWDED_TAG.search(chunk):
            raise LimitError(f"an element has more than {MAX_ATTRIBUTES:,} attributes")
        if len(names) > MAX_NAMES:
            raise LimitError(f"the page has more than {MAX_NAMES:,} different tag and attribute names")
        if len(written) > MAX_REWRITTEN_BYTES * scale:
            raise LimitError(f"the page is over {MAX_REWRITTEN_BYTES * scale:,} bytes with its tags closed")
    if deep := _deep_tags(written):
        # turbohtml has flattened these, and moved their text out of them, so its rewriting would read wrong.
        tags = source.count(b"<")
        if deep * tags > _MOST_DEEP_STEPS or sum(_copy_sizes(source)) * tags > _MOST_COPIED_BYTES:
            raise LimitError(f"the page has {deep:,} elements that are nested more than {_DEEP} deep")
        return source
    # The source is preferred, since parsing written HTML again can change it: a form inside a form is lost.
    added = _start_tags(written) - _start_tags(source)
    if added > _FEW_ADDED_TAGS or added * max(_copy_sizes(source), default=0) > _MOST_COPIED_BYTES:
        return bytes(written)
    return source


def _deep_tags(written: bytearray) -> int:
    """Return how many elements lie very deep in markup where every one is closed."""
    depth = deep = 0
    for tag in _WRITTEN_TAG.finditer(written):
        if tag[2]:
            depth += 1
            deep += depth > _DEEP
        elif tag[1]:
            depth -= 1
    return deep


def _start_tags(source: bytes | bytearray) -> int:
    return source.count(b"<") - source.count(b"</")


def _check_copies(source: bytes, most_nodes: int) -> None:
    """Refuse a page so long that even turbohtml's few copies of unclosed tags could fill the memory."""
    room = 2 * most_nodes // max(_start_tags(source), 1)  # its nodes are half the size of lexbor's
    if room <= _MOST_REOPENED:
        slashes = _FORMATTING_TAG.findall(source)
        if (unclosed := len(slashes) - 2 * slashes.count(b"/")) >= room:
            raise LimitError(
                f"the page leaves {unclosed:,} formatting tags open, and their copies could take it past "
                f"{most_nodes:,} tags and attributes"
            )
