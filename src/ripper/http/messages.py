"""What is asked of the fetcher, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, Protocol

from ripper.errors import FailureKind, NodeError
from ripper.http.charsets import decode
from ripper.http.replies import HeaderPairs, Source

Pace = Literal["pages", "crawler"]


class Live:
    """Numbers one item's live requests, so that a replay answers each with what it got at the time."""

    __slots__ = ("_counts", "_key")

    def __init__(self, item_key: bytes) -> None:
        self._key = item_key
        self._counts: dict[bytes, int] = {}

    def next_name(self, method: str, url: str, body: bytes | None) -> str:
        digest = blake2b(b"\0".join((self._key, method.encode(), url.encode(), body or b"")), digest_size=16)
        nth = self._counts[digest.digest()] = self._counts.get(digest.digest(), 0) + 1
        return f"live:{digest.hexdigest()}:{nth}"


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class Request:
    url: str
    method: str = "GET"
    headers: HeaderPairs = ()  # a GET with other headers is another page
    body: bytes | None = None
    # Not answered by the page store or the cache, and recorded for replay. Any method but GET is live too.
    live: Live | None = None
    # The page that gave this URL: sent as Referer, and a public one may not lead to a private address.
    referrer: str | None = None
    vouched: bool = False  # the user's own document or code names this host, so it may be private
    pace: Pace = "pages"  # "crawler" goes by the crawler's own concurrency and delays
    robots: bool = True
    binary: bool = False  # read a body of any type; otherwise one that is not text fails as "not-text"
    max_bytes: int | None = None  # in place of the setting
    truncate: bool = False  # keep the first `max_bytes` of a longer body instead of failing
    any_status: bool = False  # give a 4xx or 5xx response (after any retries) instead of failing
    follow: bool = True  # redirects and meta refresh
    # Asked about each redirect's target before it is requested. False raises RedirectDeclined.
    may_redirect: Callable[[str], bool] | None = None
    repeatable: bool = True  # false: sent again only if the server cannot have acted on it
    renew: bool = False  # take nothing, page or cookie, from before the run last started
    max_age: float | None = None  # take no stored failure, and no stored page older than these seconds
    store: bool = True  # false: always sent, never stored, cached or recorded, and so refused in a replay
    variant: str = ""  # keeps its replies apart from other requests' for the same URL


class Sink(Protocol):
    """Takes a body piece by piece, so that it need not fit in memory."""

    async def write(self, chunk: bytes) -> None: ...

    async def restart(self) -> None:
        """Forget what was written: the request is being tried again."""


class Response:
    """The end of a chain of redirects. `url` is the last URL, and `redirects` are those before it."""

    __slots__ = (
        "_decoded",
        "attempts",
        "body",
        "headers",
        "media_type",
        "redirects",
        "source",
        "status",
        "url",
    )

    def __init__(
        self,
        url: str,
        status: int,
        headers: HeaderPairs,
        body: bytes,
        media_type: str,
        source: Source = "network",
        redirects: tuple[str, ...] = (),
        attempts: int = 1,
    ) -> None:
        self.url = url
        self.status = status
        self.headers = headers  # names in lower case
        self.body = body
        self.media_type = media_type  # such as "text/html"; sniffed when the server does not say
        self.source = source
        self.redirects = redirects
        self.attempts = attempts
        self._decoded: tuple[str, str] | None = None

    def header(self, name: str) -> str | None:
        return next((value for each, value in self.headers if each == name.lower()), None)

    @property
    def is_html(self) -> bool:
        return self.media_type in ("text/html", "application/xhtml+xml")

    @property
    def text(self) -> str:
        return (self._decoded or self._decode())[0]

    @property
    def encoding(self) -> str:
        """The WHATWG name of the encoding that `text` was read in."""
        return (self._decoded or self._decode())[1]

    def _decode(self) -> tuple[str, str]:
        types = [value for name, value in self.headers if name == "content-type"]
        self._decoded = decode(self.body, self.media_type, ", ".join(types))
        return self._decoded

    def __repr__(self) -> str:
        return f"Response({self.url!r}, {self.status}, from {self.source})"


class FetchError(NodeError):
    """Why a request gave no response. `url` is where it ended, which may be after redirects.

    Kind "robots" has no `status` when a rule forbids the URL, and robots.txt's own when that is down.
    Kind "not-text" has the `media_type`.
    """

    def __init__(
        self,
        message: str,
        *,
        kind: FailureKind = "network",
        status: int | None = None,
        attempts: int = 1,
        url: str = "",
        media_type: str | None = None,
    ) -> None:
        super().__init__(message, kind=kind, status=status, attempts=attempts)
        self.url = url
        self.media_type = media_type


class RedirectDeclined(FetchError):
    """`Request.may_redirect` said no to `url`, which was not requested."""
