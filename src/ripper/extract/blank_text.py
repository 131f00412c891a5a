"""Tells a page with nothing to read, such as the shell of an app whose scripts have not run."""

from __future__ import annotations

import re

_LONGEST = 1000  # characters, with front matter. No longer text is looked at
_FRONT_MATTER = re.compile(r"\A---\nurl: .*\ntitle: .*\n---\n")
_PICTURE = re.compile(r"!\[[^\]]*\]\([^)]*\)")
_LONGEST_NOTICE = 200
_WAIT = re.compile(r"(?:\W*(?:loading(?: the)?(?: app\w*| page| content)?|please wait))+\W*", re.IGNORECASE)
_NEEDS_SCRIPTS = re.compile(
    r"(?:please|need to|must) (?:enable|turn on) javascript|requires javascript|without javascript enabled"
    r"|javascript (?:is (?:required|disabled)|must be enabled)",
    re.IGNORECASE,
)


def is_blank_text(text: str) -> bool:
    """Whether a page's text or Markdown is empty, or only says to wait or to turn on JavaScript."""
    if len(text) > _LONGEST:
        return False
    if not (text := _FRONT_MATTER.sub("", text).strip()):
        return True
    words = _PICTURE.sub("", text)  # a picture alone is content, but beside "Loading" it is a spinner
    return len(words) <= _LONGEST_NOTICE and bool(_WAIT.fullmatch(words) or _NEEDS_SCRIPTS.search(words))
