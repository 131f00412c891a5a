"""The links of a page, resolved as a browser would."""

from __future__ import annotations

from urllib.parse import quote

from ripper.engine.page import Page
from ripper.web.urls import absolute

REMEMBERED = 20_000

_LINKS = "a, area, frame, iframe, base"
_ASCII = bytes(range(0x21, 0x7F))


class LinkReader:
    """Pages in one folder share most of their links, so each is resolved once."""

    def __init__(self) -> None:
        self._resolved: dict[tuple[str, str], str | None] = {}

    def links(self, page: Page, encoding: str = "utf-8") -> list[str]:
        base, hrefs = _read(page)
        folder = base.partition("?")[0].rpartition("/")[0]
        if len(self._resolved) > REMEMBERED:
            self._resolved.clear()
        found = []
        for href in hrefs:
            if not href.isascii():
                href = _with_query_in(encoding, href)
            # Only these depend on more of the base than its folder.
            key = (base if href[:1] in "?" or href[0] <= " " or ":" in href[:6] else folder, href)
            if key not in self._resolved:
                self._resolved[key] = absolute(href, base)
            if url := self._resolved[key]:
                found.append(url)
        return found


def _read(page: Page) -> tuple[str, dict[str, None]]:
    """The page's base URL, and its links as written, each once and without its fragment."""
    url, base = page.url or "", None
    hrefs: dict[str, None] = {}
    for element in page.tree.css(_LINKS):
        attributes, tag = element.attributes, element.tag
        name = "src" if tag in ("frame", "iframe") else "href" if "href" in attributes else "xlink:href"
        if name not in attributes:
            continue
        href = attributes[name] or ""
        if tag != "base":
            hrefs[href.partition("#")[0]] = None
        elif base is None:
            base = absolute(href, url) or url
    return base or url, hrefs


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
