"""Making a scraped page safe to show in report.html and on the server's page.

Nothing in the result runs, loads or leads anywhere. The frame's sandbox and policy forbid all that too, but
they do not stop `preconnect` hints, and they would fill the console with refusals.
"""

from __future__ import annotations

import re

from selectolax.lexbor import LexborNode

from ripper.limits import LimitError
from ripper.parsing import parse_html

_DROPPED = ["script", "link", "meta", "base", "iframe", "frame", "object", "embed", "noscript", "template"]
_ADDRESSES = frozenset(
    {"src", "srcset", "href", "xlink:href", "poster", "background", "action", "formaction", "ping", "data"}
)
_CSS_REQUEST = re.compile(r"@import[^;]*;?|url\((?!\s*['\"]?data:image/)[^)]*\)", re.IGNORECASE)
_POLICY = (
    '<meta http-equiv="Content-Security-Policy"'
    " content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
)


def inert_html(html: str) -> str:
    """`html` without its scripts, handlers and addresses. Its own styles and `data:` images are kept."""
    try:
        tree = parse_html(html)
    except LimitError as error:
        tree = parse_html(f"<p>This page cannot be shown: {error}.")
    tree.strip_tags(_DROPPED)
    rules = ["a { color: LinkText; text-decoration: underline }"]
    for element in tree.css("*"):
        attributes = element.attributes
        for name, value in attributes.items():
            is_picture = name == "src" and element.tag == "img" and (value or "").startswith("data:image/")
            if name.startswith("on") or name in ("style", "nonce") or (name in _ADDRESSES and not is_picture):
                del element.attrs[name]
        if style := attributes.get("style"):
            # A nonce can allow a style sheet but no attribute. `:not(#_#_)` gives the rule its weight back.
            element.attrs["data-style"] = str(len(rules))
            rules.append(f'[data-style="{len(rules)}"]:not(#_#_) {{ {re.sub("[{}]", "", style)} }}')
    for field in tree.css('input[type="password" i][value]:not([value=""])'):
        field.attrs["value"] = "•" * 8
    sheets = [sheet for element in tree.css("style") if (sheet := _sheet_of(element))]
    tree.strip_tags(["style"])
    styles = "".join(f"<style>{_inert_css(css)}</style>" for css in (*sheets, "\n".join(rules)))
    return f"<!doctype html>{_POLICY}{styles}{tree.root.html if tree.root else ''}"


def _sheet_of(style: LexborNode) -> str:
    """The rules of a <style>, under its media query. A snapshot turns the page's own off with "not all"."""
    media = re.sub("[{};]", "", style.attributes.get("media") or "")
    if media == "not all":
        return ""
    return f"@media {media} {{ {style.text()} }}" if media else style.text()


def _inert_css(css: str) -> str:
    without_requests = _CSS_REQUEST.sub(lambda match: "" if match[0][0] == "@" else "none", css)
    return without_requests.replace("</", "<\\/")
