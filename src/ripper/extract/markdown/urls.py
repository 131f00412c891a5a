"""Finds the address that a link or an image should have in Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from ripper.extract.document import absolute_url
from ripper.extract.text import names

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_SCHEME = re.compile(r"([^/?#:]*):")
_IN_FOLDER = re.compile(r"[\w./~-][^:]*")
_FOLDER = re.compile(r"https?://[^?#]*/")
_MAX_CACHED = 500  # characters; a `data:` address can be megabytes
_LINK_SCHEMES = names("http https ftp mailto tel")
_NOT_IN_DESTINATION = re.compile(r"[\x00-\x20\x7f<>|`\\]")
# Scripts that load images lazily keep the address in an attribute such as `data-src` or `data-lazy-srcset`.
_LAZY = re.compile(r"(?:data-(?:[a-z]+-?)?|lazy-?)src(?:set)?|data-(?:original(?:-set)?|lazy|echo)")
_PLACEHOLDER = re.compile(r"\b(?:blank|spacer|placeholder|transparent|pixel|loading|1x1)\.\w+(?:\?|$)", re.I)


def safe_url(base: str | None, written: str | None) -> str:
    """Return an absolute URL, or "" for a scheme that could run code, such as `javascript:`."""
    if written is None:
        return ""
    # A site's pages share most of their links, and this kind means the same throughout a folder.
    if base and _IN_FOLDER.fullmatch(written) and (folder := _FOLDER.match(base)):
        base = folder[0]
    return _resolved(base, written) if len(written) < _MAX_CACHED else _resolved.__wrapped__(base, written)


@lru_cache(maxsize=8192)
def _resolved(base: str | None, written: str) -> str:
    url = absolute_url(base, written)
    scheme = _SCHEME.match(url)
    if scheme and scheme[1].lower() not in _LINK_SCHEMES:
        return ""
    return _NOT_IN_DESTINATION.sub(lambda match: f"%{ord(match[0]):02X}", url)


def image_url(base: str | None, image: LexborNode) -> str:
    """Return the address of the picture that a browser shows once its scripts have run, or ""."""
    urls = [url for written in _sources(image) if (url := safe_url(base, written))]
    return min(urls, key=lambda url: bool(_PLACEHOLDER.search(url)), default="")


def _sources(image: LexborNode) -> Iterator[str]:
    """Yield the addresses of an image, best first. A lazy image's `src` is only a stand-in."""
    parent = image.parent
    for node in (image, *(parent.css("source") if parent is not None and parent.tag == "picture" else ())):
        attributes = node.attributes
        lazy = sorted(filter(_LAZY.fullmatch, attributes), key=lambda name: (name.endswith("set"), len(name)))
        for name in (*lazy, "src", "srcset"):
            if value := (attributes.get(name) or "").strip():
                if name.endswith("set"):
                    yield value.split()[0].rstrip(",")
                elif name.endswith("src") or "." in value or "/" in value:  # not a flag: data-lazy="true"
                    yield value
