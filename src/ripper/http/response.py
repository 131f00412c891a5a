"""`Response`: the answer to one request, as it is fetched, stored, cached and handed to a node."""

from __future__ import annotations

from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Literal

from ripper.errors import FailureKind, NodeError
from ripper.http.charsets import decode
from ripper.http.mediatypes import declared_type, is_pdf, media_type_of
from ripper.http.outages import at_url

HeaderPairs = tuple[tuple[str, str], ...]

Source = Literal["network", "mirror", "store", "resumed", "cache"]
"""Where a response came from.

From the page store, it is "store" if it was fetched since the run last started, and "resumed" if before that.
One that first came from the cache stays "cache".
"""


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class Response:
    """The answer to one request, or the reason why there is none.

    Inside the fetch layer a failure is a value, so that it can be stored and replayed like any other
    response. `Fetcher.fetch` raises it as a FetchError, so a node never sees `failure` set.
    """

    url: str
    status: int = 0
    """0 if no status line arrived."""
    headers: HeaderPairs = ()
    """The names are in lower case."""
    body: bytes = b""
    """The body, with its content coding undone."""
    failure: FailureKind | None = None
    """Why there is no usable answer. An error status alone is no failure, since some callers read it."""
    message: str = ""
    attempts: int = 1
    source: Source = "network"
    fetched_at: float = 0.0
    """When the server sent or confirmed it, in seconds since 1970. 0 until it is final."""
    body_omitted: bool = False
    """The body was not read, or was a download too large to keep in memory."""
    history: tuple[str, ...] = ()
    """The URLs that redirected to this one, oldest first."""
    is_session_renewed: bool = False
    """With the failure "session": there has been a new login since, so the request may be sent again."""
    generation: int | None = None
    """For a redirect that has just come: the number of the login that its request was sent under."""
    size: int = field(default=0, compare=False)
    """How many bytes of the body have just been received, before decompression. No store keeps it."""
    _media_type: str | None = field(default=None, init=False, repr=False, compare=False)
    _decoded: tuple[str, str] | None = field(default=None, init=False, repr=False, compare=False)

    def header(self, name: str) -> str | None:
        """The first value of the header `name`, which is given in lower case."""
        for each, value in self.headers:
            if each == name:
                return value
        return None

    @property
    def location(self) -> str | None:
        """Where the response redirects to, as the server wrote it."""
        return self.header("location") if self.status in (301, 302, 303, 307, 308) else None

    @property
    def media_type(self) -> str:
        """Such as "text/html". It is sniffed from the body when the server's header is missing or vague."""
        if self._media_type is None:
            self._media_type = media_type_of(declared_type(self.headers), self.body)
        return self._media_type

    @property
    def is_html(self) -> bool:
        return self.media_type in ("text/html", "application/xhtml+xml")

    @property
    def is_pdf(self) -> bool:
        return is_pdf(declared_type(self.headers), self.url, self.body)

    @property
    def text(self) -> str:
        return (self._decoded or self._decode())[1]

    @property
    def encoding(self) -> str:
        """The name of the Python codec that `text` was decoded with."""
        return (self._decoded or self._decode())[0]

    @property
    def reason(self) -> str:
        """The failure or the status, in words: "HTTP 404 Not Found"."""
        if self.failure:
            return self.message
        try:
            words = f"HTTP {self.status} {HTTPStatus(self.status).phrase}"
        except ValueError:
            words = f"HTTP {self.status}"
        return f"{words}: {self.message}" if self.message else words

    def error(self, requested: str | None = None) -> FetchError:
        """This response as the error to raise. `requested` is the URL that redirected here, if one did."""
        place = f"{requested} (redirected to {self.url})" if requested else self.url
        return FetchError(
            at_url(place, self.reason),
            kind=self.failure or "http",
            status=self.status or None,
            attempts=self.attempts,
            url=self.url,
        )

    def _decode(self) -> tuple[str, str]:
        content_type = ", ".join([value for name, value in self.headers if name == "content-type"])
        self._decoded = decode(self.body, content_type, self.url)
        return self._decoded


class FetchError(NodeError):
    """A request gave no usable response. `url` is where it ended, which may be after redirects.

    With the kind "robots", `status` is None if a rule forbids the URL, and robots.txt's own if that is down.
    """

    def __init__(
        self,
        message: str,
        *,
        kind: FailureKind = "network",
        status: int | None = None,
        attempts: int = 1,
        url: str = "",
    ) -> None:
        super().__init__(message, kind=kind, status=status, attempts=attempts)
        self.url = url


class MiddlewareError(FetchError):
    """A plugin's middleware raised, or returned no response. This says nothing of the server."""


class RedirectDeclined(FetchError):
    """`Request.may_redirect` refused `url`, which was not requested."""
