"""Tells what a page is about from what it only mentions, such as related products, for `schema`.

The evidence is a thing's name against the page's headings, and its address against the page's own.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ripper.extract.document import absolute_url
from ripper.extract.jsonld import listed, property_of
from ripper.extract.text import visible_text

if TYPE_CHECKING:
    from ripper.extract.document import Document
    from ripper.extract.opengraph import Tags

ELSEWHERE = -1  # the weight of a thing that belongs to another page

_LONGEST_NAME = 500
_MOST_HEADINGS = 3
_TITLE_PARTS = re.compile(r" [-|–—·:»] |: ")


def words(text: Any) -> str:
    """Return a name in lower case and without punctuation, for comparing."""
    return " ".join(re.findall(r"\w+", text[:_LONGEST_NAME].casefold())) if isinstance(text, str) else ""


def without_site(title: Any) -> str:
    """Return the `words` of a page's title, less what follows a separator as in "Kettle | Shop"."""
    return words(_TITLE_PARTS.split(title, maxsplit=1)[0]) if isinstance(title, str) else ""


def name_of(thing: dict[str, Any]) -> str:
    return words(next(iter(listed(property_of(thing, "name") or thing.get("headline"))), None))


def alike(one: str, other: str) -> bool:
    """Whether two names, as `words` gives them, share most of the shorter one's words."""
    these, those = set(one.split()), set(other.split())
    return 2 * len(these & those) > min(len(these), len(those)) or one in other or other in one


@dataclass(frozen=True)
class Subject:
    """What a page says of itself."""

    base: str | None
    urls: frozenset[str]  # its address, and the canonical one
    titles: frozenset[str]  # its headings and titles, whole and without the site's name

    @classmethod
    def of(cls, document: Document, tags: Tags) -> Subject:
        urls, titles = [document.page.url, *tags.get("og:url", ())[:1]], tags.get("og:title", [])[:1]
        if not document.is_json:
            root = document.root
            urls += [link.attrs.get("href") for link in root.css('link[rel="canonical"]')[:1]]
            titles += map(visible_text, [*root.css("head > title")[:1], *root.css("h1")[:_MOST_HEADINGS]])
        titles += [without_site(title) for title in titles]
        return cls(
            document.base,
            frozenset(_address(document.base, url) for url in urls if url),
            frozenset(filter(None, map(words, titles))),
        )

    def weigh(self, thing: dict[str, Any], *, is_listed: bool) -> int:
        """Return how much says that the page is about `thing`: 0 if nothing does, or else `ELSEWHERE`.

        `is_listed` says that the page's data has it in a list, or as related to something else.
        """
        name = name_of(thing)
        addresses = self._addresses(thing)
        paths = {each.partition("?")[0] for each in addresses}
        is_here = any(
            url in addresses or url.partition("?")[0] in addresses or url in paths for url in self.urls
        )
        if name in self.titles:
            return 3 + is_here + bool(addresses & self.urls)
        if is_here:
            return 2
        if is_listed:
            return ELSEWHERE
        is_named = bool(name) and any(f" {name} " in f" {title} " for title in self.titles)
        if paths and not paths & {url.partition("?")[0] for url in self.urls}:
            # Sites also give stale and short addresses, so the name must be foreign too.
            is_foreign = name and self.titles and not any(alike(name, title) for title in self.titles)
            return ELSEWHERE if is_foreign else 0
        return int(is_named)

    def _addresses(self, thing: dict[str, Any]) -> set[str]:
        offers = [each.get("url") for each in listed(thing.get("offers")) if isinstance(each, dict)]
        page = thing.get("mainEntityOfPage")
        written = [*listed(thing.get("url")), page.get("@id") if isinstance(page, dict) else page, *offers]
        return {_address(self.base, each) for each in written if isinstance(each, str) and each.strip("# ")}


def _address(base: str | None, url: str) -> str:
    """Return the path and query of a URL. Hosts are not compared, since a site has several."""
    path, mark, query = absolute_url(base, url).partition("#")[0].partition("?")
    return "".join(path.split("/", 3)[3:]).rstrip("/").lower() + mark + query
