"""The links of a page, resolved as a browser would."""

from __future__ import annotations

from collections.abc import Iterator
from urllib.parse import quote

from ripper.engine.page import Page
from ripper.web.urls import absolute

REMEMBERED = 20_000

_LINKS = "a[href], area[href], frame[src], iframe[src]"
_ASCII = bytes(range(0x21, 0x7F))


class LinkReader:
    """Pages in one folder share most of their links, so each is resolved once."""

    def __init__(self) -> None:
        self._resolved: dict[tuple[str, str], str | None] = {}

    def links(self, page: Page, encoding: str = "utf-8") -> list[str]:
        base = _base_of(page)
        folder = base.partition("?")[0].rpartition("/")[0]
        if len(self._resolved) > REMEMBERED:
            self._resolved.clear()
        found = []
        for href in dict.fromkeys(_hrefs(page)):
            if not href.isascii():
                href = _with_query_in(encoding, href)
            # Only these depend on more of the base than its folder.
            key = (base if href[:1] in "?" or href[0] <= " " or ":" in href[:6] else folder, href)
            if key not in self._resolved:
                self._resolved[key] = absolute(href, base)
            if url := self._resolved[key]:
                found.append(url)
        return found


def _hrefs(page: Page) -> Iterator[str]:
    for element in page.tree.css(_LINKS):
        attributes = element.attrs
        yield (attributes.get("href") or attributes.get("src") or "").partition("#")[0]


def _base_of(page: Page) -> str:
    url = page.url or ""
    element = page.tree.css_first("base[href]")
    return (element and absolute(element.attrs.get("href") or "", url)) or url


def _with_query_in(encoding: str, href: str) -> str:
    """WHATWG URL: a query is escaped in the page's own encoding, though the path is always UTF-8."""
    path, mark, query = href.strip().partition("?")
    if query.isascii() or encoding.lower().startswith("utf"):
        return href
    import webencodings

    codec = webencodings.lookup(encoding)
    if codec is None:
        return href
    escaped = ""
    for char in query:
        try:
            escaped += char if char.isascii() else quote(codec.codec_info.encode(char)[0], safe=_ASCII)
        except UnicodeError:
            escaped += f"%26%23{ord(char)}%3B"
    return path + mark + escaped
