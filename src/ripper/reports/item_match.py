"""When two texts name the same page or item, and which come near."""

from __future__ import annotations

import heapq
import re
import unicodedata
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import Any
from urllib.parse import unquote

from ripper.http.urls import absolute, identity

SUGGESTIONS = 3
_SHORTLIST = 40
_LONGEST_COMPARED = 300
_HOST = re.compile(r"^(https?://)?(www\.)?")


def exact(text: str, base: str | None) -> str:
    """The spelling that a URL shares with those that request the same thing."""
    url = absolute(text, base) if text.strip() else None
    return identity(url) if url else text.strip()


def loose(text: str, base: str | None) -> str:
    """Less what people leave out or reorder when they type a URL or a wiki title."""
    path, _, query = exact(text, base).partition("?")
    path = _HOST.sub("", unquote(path).replace("_", " ").casefold()).removesuffix("/index.html").rstrip("/")
    pairs = sorted(unquote(pair.replace("+", " ")) for pair in query.split("&") if pair)
    return unicodedata.normalize("NFC", "?".join([path, *pairs]))


def texts_in(value: Any) -> Iterator[str]:
    """An item itself, or the values inside it."""
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, dict | list):
            pending += each.values() if isinstance(each, dict) else each
        elif isinstance(each, str | int) and not isinstance(each, bool):
            yield str(each)


def nearest(asked: str, known: Iterable[str]) -> list[str]:
    """Trigrams make a shortlist in one pass, because comparing in full takes too long for a large run."""
    asked = _tail(asked)
    trigrams = {asked[at : at + 3] for at in range(max(len(asked) - 2, 1))}

    def overlap(text: str) -> tuple[int, int]:
        tail = _tail(text)
        return sum(map(tail.__contains__, trigrams)), -len(tail)

    def likeness(text: str) -> float:
        tail = _tail(text)
        last = tail.rstrip("/").rpartition("/")[2]
        return max(asked in tail, *(SequenceMatcher(None, asked, each).ratio() for each in (tail, last)))

    shortlist = dict.fromkeys(heapq.nlargest(_SHORTLIST, known, key=overlap))
    ranked = sorted(((likeness(text), text) for text in shortlist), key=lambda pair: -pair[0])
    return [text for score, text in ranked[:SUGGESTIONS] if score >= max(0.6, ranked[0][0] - 0.15)]


def _tail(text: str) -> str:
    """Without the origin, which all of a site's URLs have in common."""
    path = re.sub(r"^https?://[^/]*(?=/.)", "", text)
    return unquote(path).casefold()[-_LONGEST_COMPARED:]
