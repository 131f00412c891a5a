"""What the replies to one request for many titles say about each of them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from ripper.errors import NodeError

PARAMETERS = {
    "prop": "revisions|info",
    "rvprop": "content",
    "rvslots": "main",
    "inprop": "url",
    "redirects": "1",
    "converttitles": "1",
}

# These would split a list of titles or be rewritten in the reply. MediaWiki allows none of them in a title.
_UNSENDABLE = re.compile("[|\x00-\x1f\x7f\ud800-\udfff]")
_LONGEST = 2000  # a title has at most 255 bytes, but may be written with entities or a fragment


@dataclass(frozen=True, slots=True)
class WikiPage:
    title: str  # after normalising and redirects
    url: str | None
    wikitext: str


Answer = WikiPage | NodeError


def check_title(title: str) -> None:
    """Refuse what could spoil a batch for the other titles in it."""
    if found := _UNSENDABLE.search(title):
        raise _invalid(title, f"it holds {found[0]!a}")
    if not title.strip():
        raise _invalid(title, "it is empty")
    if len(title) > _LONGEST:
        raise _invalid(f"{title[:80]}...", "it is too long")


def _invalid(title: str, reason: str) -> NodeError:
    return NodeError(f'"{title}" is not a valid page title: {reason.rstrip(".")}', kind="invalid")


class BatchReplies:
    """Big pages come over several replies, each of which lists every page but has the text of only some."""

    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}
        self._redirects: dict[str, str] = {}
        self._elsewhere: set[str] = set()
        self._pages: dict[str, dict[str, Any]] = {}

    def add(self, query: Mapping[str, Any]) -> None:
        for step in (*query.get("normalized", ()), *query.get("converted", ())):
            written = unquote(step["from"]) if step.get("fromencoded") else step["from"]
            self._spellings[written] = step["to"]
        for step in query.get("redirects", ()):
            self._redirects[step["from"]] = step["to"]
            if "tointerwiki" in step:
                self._elsewhere.add(step["to"])
        self._elsewhere.update(each["title"] for each in query.get("interwiki", ()))
        for page in query.get("pages", ()):
            self._pages.setdefault(page["title"], {}).update({k: v for k, v in page.items() if v != []})

    def answer(self, asked: str) -> Answer:
        title, passed, redirected = asked, {asked}, False
        while (onward := self._spellings.get(title, self._redirects.get(title))) is not None:
            if onward in passed:
                return NodeError(f'"{asked}" leads into a loop of redirects', kind="redirects")
            redirected = redirected or title in self._redirects
            passed.add(title := onward)
        subject = f'"{asked}" redirects to "{title}", which' if redirected else f'"{asked}"'
        if title in self._elsewhere:
            return NodeError(f"{subject} is on another wiki", kind="invalid")
        page = self._pages.get(title)
        if page is None or page.get("invalid"):
            return _invalid(asked, (page or {}).get("invalidreason", "the wiki took it for no page"))
        if page.get("special"):
            return NodeError(f"{subject} is a special page, and has no wikitext", kind="invalid")
        if page.get("missing"):
            return NodeError(f"{subject} does not exist on this wiki", kind="missing")
        return _page(page, subject)


def _page(page: Mapping[str, Any], subject: str) -> Answer:
    if not page.get("revisions"):
        return NodeError(
            f"{subject} came without its text: it is more than the API will send", kind="too-large"
        )
    revision = page["revisions"][0]
    text = revision.get("slots", {}).get("main", revision).get("content")  # no slots before MediaWiki 1.32
    if not isinstance(text, str):
        return NodeError(f"{subject} has had its text hidden or lost", kind="missing")
    return WikiPage(page["title"], page.get("fullurl"), text)
