"""Decides for both engines whether bold, italic or struck text can have Markdown's marks.

CommonMark ignores a mark between punctuation and a letter, as in `**Note:**text`. markdownify writes it
anyway, and turbohtml turns to HTML for the whole page. Here only that one emphasis becomes HTML.
"""

from __future__ import annotations

import unicodedata

MARKS = {"strong": "**", "em": "*", "del": "~~"}


def emphasised(tag: str, text: str, before: str | None, after: str | None, parent: str | None) -> str:
    """Return the Markdown `text` in the emphasis that `tag` names.

    `before` and `after` are the neighbouring characters, as `neighbour` gives them.
    """
    nested = parent in MARKS
    if _flanks(text[0], before, nested=nested) and _flanks(text[-1], after, nested=nested):
        return f"{MARKS[tag]}{text}{MARKS[tag]}"
    return f"<{tag}>{text}</{tag}>"


def neighbour(tag: str | None) -> str | None:
    """Return what an element counts as beside a mark: punctuation, or None if it has marks of its own."""
    return None if tag in MARKS else "["


def _flanks(inside: str, outside: str | None, *, nested: bool) -> bool:
    """Whether a mark works between two characters. `outside` is "" at the edge of the parent."""
    if outside is None or (nested and inside in "*~"):
        return False
    if not outside or outside.isspace() or unicodedata.category(outside)[0] == "P":
        return True
    return not nested and unicodedata.category(inside)[0] not in "PSC"
