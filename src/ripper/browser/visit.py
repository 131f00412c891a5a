"""What a tab is asked to open."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ripper.http.messages import Pace
from ripper.http.replies import HeaderPairs
from ripper.http.urls import checked


@dataclass(frozen=True)
class Navigation:
    """The fields mean what they do in a `Request`."""

    url: str  # from `whole_url`
    referrer: str | None = None
    vouched: bool = False
    headers: HeaderPairs = ()
    pace: Pace = "pages"
    may_redirect: Callable[[str], bool] | None = (
        None  # also asked about clicks and scripts that leave the page
    )
    method: str = "GET"
    body: bytes | None = None


def whole_url(url: str, base: str | None = None) -> str:
    """An http(s) URL that keeps its fragment, by which an application may route. Raises FetchError."""
    return checked(url, base) + "".join(url.strip().partition("#")[1:])
