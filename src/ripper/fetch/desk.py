"""The desk: all that a fetcher asks of the coordinator. Arguments are positional, and everything pickles.

One request is `begin` and, if that gives a Turn, any number of `retry` and then `finish` or `abandon`.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from ripper.http.messages import Pace
from ripper.http.replies import Cookie, HeaderPairs, Reply

# How a chain of redirects came to a URL: it starts there, a stored or a just-fetched redirect led there,
# or it has been there before.
Arrival = Literal["first", "stored", "fetched", "again"]


def new_ticket() -> bytes:
    """The caller names its request, so that it can abandon one whose `begin` it did not wait out."""
    return os.urandom(12)


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class Ask:
    """One URL, with no redirect followed. Fields that `Request` has too mean the same."""

    url: str  # from `urls.absolute`
    variant: str | None = ""  # the reply is stored under the URL and this; None only takes a turn
    live: bool = False  # what is stored answers it only in a replay
    method: str = "GET"
    headers: HeaderPairs = ()
    referrer: str | None = None
    vouched: bool = False
    pace: Pace = "pages"
    robots: bool = True
    binary: bool = False
    renew: bool = False
    max_age: float | None = None
    arrival: Arrival = "first"
    turn: bool = True  # false: only claim the URL and variant, for a reply that the caller makes itself


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class Turn:
    """Leave to send one request now."""

    headers: dict[str, str]  # all to send: the defaults, the settings', the ask's, cookies and validators
    public_only: bool  # no connection may be made to a private address
    gap: float = 0.0  # the seconds now kept between this host's requests


class Desk(Protocol):
    replaying: bool  # in a replay no turn is ever given

    async def begin(self, ticket: bytes, ask: Ask, /) -> Reply | Turn:
        """A stored reply, a refusal (`Reply.failure`), or the host's turn once it has come.

        While one ticket holds a URL and variant, others who ask for them wait for its reply.
        """

    async def retry(self, ticket: bytes, reply: Reply, delay: float, /) -> Reply | Turn:
        """Report a failed try and wait for another turn. A Reply ends the ticket: the host was given up."""

    async def finish(self, ticket: bytes, reply: Reply, /) -> Reply | None:
        """End the turn, take the reply's cookies and store it. Gives the cached page if it was confirmed."""

    async def abandon(self, ticket: bytes, /) -> None:
        """Give back whatever the ticket holds or waits for, if anything."""

    async def check(self, ask: Ask, /) -> Reply | Turn:
        """As `begin` with nothing stored and no wait, for what a browser loads beside a page."""

    async def refusal(self, ask: Ask, /) -> Reply | None:
        """The failure that robots.txt or the private-address rule would give. The URL is not requested."""

    async def recall(self, url: str, variant: str = "", /) -> Reply | None:
        """The page store's or the cache's reply, a "missing" failure if the network is off, else None."""

    async def keep(self, url: str, reply: Reply, variant: str = "", /) -> None:
        """Store a reply that the caller made itself. The cache takes it too if its status is 200."""

    async def sitemaps(self, url: str, /) -> list[str]:
        """The `Sitemap:` lines in the robots.txt of the URL's origin, made absolute."""

    async def cookies(self) -> list[Cookie]:
        """Every cookie in the jar."""

    async def set_cookies(self, cookies: Sequence[Cookie], /) -> None:
        """Put cookies in the jar. One that has expired removes its namesake."""
