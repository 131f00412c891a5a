"""Parses wikitext so that an HTML tag never reaches past the template parameter that it opens in.

MediaWiki splits a call at its pipes before it looks at HTML, so `|a=<small>x|b=y</small>` is two parameters.
mwparserfromhell would read one. Extension tags such as `<ref>` and `<nowiki>` do protect their pipes.
"""

from __future__ import annotations

import re

import mwparserfromhell
from mwparserfromhell import nodes
from mwparserfromhell.wikicode import Wikicode

# The tags with an end tag that MediaWiki allows in wikitext.
_NAMES = (
    "abbr|b|bdi|bdo|big|blockquote|caption|center|cite|code|data|dd|del|dfn|div|dl|dt|em|font|h[1-6]|i|ins|kbd"
    "|li|mark|ol|p|q|rb|rp|rt|ruby|s|samp|small|span|strike|strong|sub|sup|table|td|th|time|tr|tt|u|ul|var"
)
STRAY_TAG = re.compile(rf"</?({_NAMES})(?:\s[^<>]*)?>", re.IGNORECASE)

_HIDDEN = "\x01"  # stands for a tag's "<". MediaWiki never stores this character.
_TAG_START = re.compile(rf"<(?=/?(?:{_NAMES})(?:\s[^<>]*)?(?<!/)>)", re.IGNORECASE)
_HIDDEN_TAG = re.compile(rf"{_HIDDEN}(/?)(\w+)")
_SIGN_OF_A_CALL = re.compile(r"\||\{\{|\}\}")


def parse(wikitext: str) -> Wikicode:
    code = _parse(wikitext)
    # A call that a tag has broken leaves its pipes or braces in plain text.
    if not any(
        _SIGN_OF_A_CALL.search(each.value) or STRAY_TAG.search(each.value) for each in code.ifilter_text()
    ):
        return code
    code = _parse(_TAG_START.sub(_HIDDEN, wikitext))
    for call in code.filter_templates():
        for parameter in call.params:
            _balance(parameter.value)
    return _parse(str(code).replace(_HIDDEN, "<"))


def _parse(wikitext: str) -> Wikicode:
    # With style tags on, one unclosed '' in a field makes the parser give up on the whole infobox.
    return mwparserfromhell.parse(wikitext, skip_style_tags=True)


def _balance(value: Wikicode) -> None:
    """Close the hidden tags that a value leaves open, and open those that it only closes."""
    unclosed: list[str] = []
    unopened: list[str] = []
    text = "".join(each.value for each in value.nodes if isinstance(each, nodes.Text))
    for slash, name in _HIDDEN_TAG.findall(text.lower()):
        if not slash:
            unclosed.append(name)
        elif name not in unclosed:
            unopened.append(name)
        else:
            while unclosed.pop() != name:
                pass
    value.nodes.insert(0, nodes.Text("".join(f"<{name}>" for name in reversed(unopened))))
    value.nodes.append(nodes.Text("".join(f"</{name}>" for name in reversed(unclosed))))
