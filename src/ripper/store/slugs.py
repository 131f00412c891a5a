"""File names for pages: readable, safe on any file system, and different for different pages.

The nodes that write a file for each page name it here.
"""

from __future__ import annotations

import re
import unicodedata
from hashlib import blake2b
from urllib.parse import unquote

from ripper.errors import NodeError
from ripper.page import Page
from ripper.settings.secrets import Secrets

READABLE_BYTES = 96  # leaves room for the hash, an extension and a deep <out> within Windows' 260

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/?#]*@)?([^/?#]*)", re.IGNORECASE)
_PAGE_SUFFIX = re.compile(r"\.(?:[sx]?html?|php|aspx?|jsp)$", re.IGNORECASE)


def url_slug(url: str) -> str:
    """`https://shop.test/tea/Sencha.html` gives `tea-sencha-` and a hash of the whole URL."""
    url = url.partition("#")[0]
    origin = _ORIGIN.match(url)
    path, _, query = url[origin.end() if origin else 0 :].partition("?")
    words = f"{_PAGE_SUFFIX.sub('', path).strip('/') or 'index'} {query}"
    return _slug(unquote(words), url)


def title_slug(title: str) -> str:
    return _slug(title, title)


def page_slug(page: Page, secrets: Secrets) -> str:
    """The file name for a page, without an extension: by its title for a wiki page, else by its URL."""
    if page.url and page.wikitext is None:
        return url_slug(secrets.redact_credentials(page.url))
    if page.title:
        return title_slug(page.title)
    raise NodeError("there is no page to name the file after: place a fetch before this node")


def _slug(words: str, identity: str) -> str:
    # The hash is always there: whether two names clash cannot be known from one URL alone. It also keeps
    # a name from ever being one that Windows reserves.
    folded = unicodedata.normalize("NFKC", words[:1000]).lower()
    kept = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in folded)
    readable = "-".join(kept.split()).encode()[:READABLE_BYTES].decode(errors="ignore").rstrip("-")
    digest = blake2b(identity.encode(errors="surrogatepass"), digest_size=8).hexdigest()
    return f"{readable or 'page'}-{digest}"
