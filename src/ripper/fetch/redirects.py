"""Where a reply sends its reader next, and what is sent there."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ripper.fetch.headers import is_credential
from ripper.http.messages import Response
from ripper.http.replies import HeaderPairs, Reply
from ripper.http.urls import absolute, identity, origin_of

MAX_REDIRECTS = 20
MAX_VISITS = 3  # a cookie gate leads back to where it began, and there may be two gates
LONGEST_REFRESH = 10  # seconds; a page that waits longer is meant to be read

_HEAD_BYTES = 64 * 1024
_HTTP_EQUIV = re.compile(rb"""-(?i:equiv\s*=\s*["']?\s*refresh)""")  # one fixed byte first is quick to find
_REFRESH = re.compile(r"\s*([0-9]+|(?=\.))[0-9.]*(?:\s*[;,]\s*|\s+)(?:url\s*=\s*)?(.+)", re.I | re.S)


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class Hop:
    url: str
    method: str
    headers: HeaderPairs
    body: bytes | None


def next_hop(hop: Hop, status: int, url: str) -> Hop:
    """By the Fetch standard. `status` is 303 for a refresh."""
    method, headers, body = hop.method, hop.headers, hop.body
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        method, body = "GET", None
        headers = tuple(pair for pair in headers if not pair[0].lower().startswith(("content-", "origin")))
    if leaves_origin(hop.url, url):
        headers = tuple(pair for pair in headers if not is_credential(pair[0]))
    return Hop(url, method, headers, body)


def leaves_origin(url: str, target: str) -> bool:
    origin = origin_of(url)
    upgraded = origin if origin.rpartition(":")[2].isdigit() else origin.replace("http:", "https:", 1)
    return origin_of(target) not in (origin, upgraded)


def refresh_target(reply: Reply, response: Response) -> str | None:
    """The other page that a Refresh header or `<meta http-equiv=refresh>` soon moves to."""
    base, content = response.url, reply.header("refresh")
    if content is None and response.is_html and _HTTP_EQUIV.search(response.body, 0, _HEAD_BYTES):
        base, content = _meta_refresh(response)
    match = _REFRESH.fullmatch(content) if content else None
    if match is None or float(match[1] or 0) > LONGEST_REFRESH:
        return None
    written = match[2].strip()
    if written[:1] in ("'", '"'):
        written = written[1:].partition(written[0])[0]
    target = absolute(written, base) if written else None
    return target if target and identity(target) != identity(response.url) else None


def _meta_refresh(response: Response) -> tuple[str, str | None]:
    from selectolax.lexbor import LexborHTMLParser

    # <noscript> usually leads to a plea to turn scripts on, away from the content that is already here.
    text = re.sub(
        r"(?is)<noscript\b.*?(?:</noscript|\Z)", "<noscript></noscript", response.text[:_HEAD_BYTES]
    )
    tree = LexborHTMLParser(text)
    meta, base = tree.css_first('meta[http-equiv="refresh" i][content]'), tree.css_first("base[href]")
    base_url = absolute(base.attributes["href"] or "", response.url) if base else None
    return base_url or response.url, meta.attributes["content"] if meta else None
