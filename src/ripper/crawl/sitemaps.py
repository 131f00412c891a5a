"""Reading a sitemap in any form that sitemaps.org allows: XML, an index, a feed or text, gzipped or not."""

from __future__ import annotations

import gzip
import io
import re
import zlib
from dataclasses import dataclass, field

from ripper.http.charsets import decode
from ripper.http.urls import absolute

MAX_SITEMAP_BYTES = 100 * 1024 * 1024  # twice what sitemaps.org allows

_CDATA_OR_BARE_AMPERSAND = re.compile(
    r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)", re.DOTALL
)
_DECLARATION = re.compile(r"<\?xml[^>]*>")
_PAGES = {("url", "loc"), ("item", "link"), ("entry", "link")}


@dataclass
class Sitemap:
    pages: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)


def read_sitemap(body: bytes, url: str) -> Sitemap:
    """Raises ValueError, with the cause, for what is too large or no sitemap at all."""
    text = decode(_unzipped(body))[1].lstrip().removeprefix("\ufeff").strip()
    if re.match(r"<!doctype html|<html", text, re.IGNORECASE):
        raise ValueError("it is an HTML page")
    if text.startswith("<"):
        return _from_xml(text, url)
    pages = [page for line in text.splitlines() if (page := absolute(line))]
    if text and not pages:
        raise ValueError("it holds no URL")
    return Sitemap(pages)


def _unzipped(body: bytes) -> bytes:
    if body.startswith(b"\x1f\x8b"):
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_SITEMAP_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"its gzip data is damaged ({error})") from None
    if len(body) > MAX_SITEMAP_BYTES:
        raise ValueError(f"it is larger than {MAX_SITEMAP_BYTES >> 20} MiB")
    return body


def _from_xml(text: str, url: str) -> Sitemap:
    from lxml import etree

    text = _CDATA_OR_BARE_AMPERSAND.sub(lambda found: found[1] or "&amp;", _DECLARATION.sub("", text, 1))
    sitemap, path = Sitemap(), []
    events = etree.iterparse(
        io.BytesIO(text.encode()),
        ("start", "end"),
        recover=True,
        resolve_entities=False,
        remove_comments=True,
    )
    try:
        for event, element in events:
            if event == "start":
                path.append(str(element.tag).rpartition("}")[2].rpartition(":")[2].lower())
                continue
            place = tuple(path[-2:])
            written = (element.text or "").strip() or (
                element.get("rel", "alternate") == "alternate" and element.get("href")
            )
            if (
                (place in _PAGES or place == ("sitemap", "loc"))
                and written
                and (found := absolute(written, url))
            ):
                (sitemap.pages if place in _PAGES else sitemap.sitemaps).append(found)
            path.pop()
            element.clear()
    except etree.XMLSyntaxError as error:
        if not sitemap.pages and not sitemap.sitemaps and text.strip():
            raise ValueError(f"it is not XML ({error})") from None
    return sitemap
