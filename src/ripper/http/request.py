"""`Request`: what to fetch and how. The same type goes from a node down to the transport."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ripper.http.response import HeaderPairs

Pace = Literal["pages", "crawler"]

IDEMPOTENT_METHODS = ("GET", "HEAD", "OPTIONS", "PUT", "DELETE")


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class Request:
    """One HTTP request. Following a redirect makes a new `Request`, with a longer `history`."""

    url: str
    """Only the browser makes use of a fragment."""
    method: str = "GET"
    headers: HeaderPairs = ()
    """The request's own headers. The scheduler adds the defaults, the settings' headers and the cookies."""
    body: bytes | None = None

    # Where it comes from, and what it may reach.
    referrer: str | None = None
    """The page that gave this URL. It is sent as Referer, and a public page may not lead to a private one."""
    trusted: bool = False
    """The user's own document or code names this host, so its address may be private."""
    robots: bool = True
    """Whether robots.txt applies."""
    pace: Pace = "pages"
    """Whose concurrency and delays apply: the top-level settings' or those under `crawler`."""
    repeatable: bool = True
    """If false, the request is retried only when the server cannot have acted on it."""

    # Which responses are acceptable.
    binary: bool = False
    """Accept a body of any type. Otherwise one that is not text fails as "not-text"."""
    max_bytes: int | None = None
    """The largest body, in place of the setting `maxBytes`."""
    truncate: bool = False
    """Keep the first `max_bytes` of a longer body instead of failing."""
    any_status: bool = False
    """Return a 3xx, 4xx or 5xx response, after any retries, instead of raising FetchError."""

    # Redirects.
    follow_redirects: bool = True
    """Follow redirects, `<meta http-equiv=refresh>` included."""
    may_redirect: Callable[[str], bool] | None = None
    """Called with each redirect's target before it is requested. False raises RedirectDeclined."""
    history: tuple[str, ...] = ()
    """The URLs that redirected to this one, oldest first."""
    redirected_by_server: bool = False
    """The last redirect in `history` came from the network just now, and not from a store."""

    # The page store and the cache.
    store: bool = True
    """If false, the request is always sent and its response is never kept, so a replay cannot answer it."""
    variant: str = ""
    """Keeps the stored response apart from those of other requests for the same URL."""
    live_id: str | None = None
    """Makes the request live: it always goes to the server, and is recorded under this id for a replay."""
    max_age: float | None = None
    """Maximum age of a stored response, in seconds. With it, a stored failure is not used either."""
    renew: bool = False
    """Use no response and no cookie from before the run last started, as a login form needs."""
