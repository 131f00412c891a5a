"""Finds the links of a page and resolves them as a browser would, for `link_loader`."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING
from urllib.parse import quote

from ripper.http.charsets import output_codec
from ripper.http.urls import absolute
from ripper.page import Page

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

MAX_CACHED_LINKS = 20_000

# Matches a link whose meaning depends only on its base's origin (group 1) or folder, so that it can be
# cached. Any other link, such as "?page=2" or "https:", may depend on the whole of its base.
_FROM_ORIGIN_OR_FOLDER = re.compile(r"(/|https?://)|[\w.%~-]++(?![\w+.\s-]*:)")
_CANONICAL_HEADER = re.compile(r'<([^<>]*)>[^,<]*;\s*rel="?canonical\b', re.IGNORECASE)
_ASCII = bytes(range(0x21, 0x7F))


class LinkReader:
    """Caches resolved links by origin or folder, since a site's pages share most of their links."""

    def __init__(self) -> None:
        self._resolved: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._size = 0

    def links(self, page: Page, encoding: str = "utf-8") -> list[str]:
        """Return the page's links as absolute HTTP URLs without fragments. `encoding` is the page's own."""
        base, hrefs = _base_and_hrefs(page)
        if self._size > MAX_CACHED_LINKS:
            self._resolved.clear()
            self._size = 0
        folder = base.partition("?")[0].rpartition("/")[0] + "/"
        self._size += folder not in self._resolved
        in_folder, in_origin = self._resolved[folder], self._resolved["/".join(base.split("/", 3)[:3])]
        found = []
        for href in hrefs:
            url = in_folder.get(href) or in_origin.get(href)
            if url is None:
                url = absolute(href if href.isascii() else _with_query_in(encoding, href), base)
                if url is None:
                    continue
                if href.isascii() and (kind := _FROM_ORIGIN_OR_FOLDER.match(href)):
                    (in_origin if kind[1] else in_folder)[href] = url
                    self._size += 1
            found.append(url)
        return found


def canonical_of(page: Page) -> str | None:
    """Return the URL that the page, or its Link header, names as canonical."""
    url = page.url or ""
    if "anonical" in (page.html or ""):  # far quicker than a search of the tree
        for element in page.tree.tags("link"):
            if "canonical" in (element.attrs.get("rel") or "").lower().split():
                return absolute(element.attrs.get("href") or "", _base_of(page))
    header = _CANONICAL_HEADER.search(page.headers.get("link", ""))
    return absolute(header[1], url) if header else None


def _base_of(page: Page) -> str:
    url = page.url or ""
    bases = [href for each in page.tree.tags("base") if (href := _href_of(each)) is not None]
    return (absolute(bases[0], url) if bases else None) or url


def _base_and_hrefs(page: Page) -> tuple[str, dict[str, None]]:
    """The page's base URL, and its links as written, each once and without its fragment."""
    tree = page.tree
    # A search by tag for each kind is quicker than one by a selector for all.
    written = [each.attrs.get("href") or _href_of(each) for each in (*tree.tags("a"), *tree.tags("area"))]
    for frame in tree.tags("iframe") if tree.body else tree.css("frame, iframe"):
        written.append(frame.attrs.sget("src") if "src" in frame.attrs else None)
    hrefs = dict.fromkeys([href.partition("#")[0] for href in written if href is not None])
    return _base_of(page), hrefs


def _href_of(element: LexborNode) -> str | None:
    attributes = element.attributes
    name = "href" if "href" in attributes else "xlink:href"
    return attributes[name] or "" if name in attributes else None


def _with_query_in(encoding: str, href: str) -> str:
    """WHATWG URL: a query is escaped in the page's own encoding, though the path is always UTF-8."""
    path, mark, query = href.strip().partition("?")
    codec = output_codec(encoding) or "utf-8"
    if query.isascii() or codec == "utf-8":
        return href
    escaped = ""
    for char in query:
        try:
            escaped += char if char.isascii() else quote(char.encode(codec), safe=_ASCII)
        except UnicodeError:
            escaped += f"%26%23{ord(char)}%3B"
    return path + mark + escaped
