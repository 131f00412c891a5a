"""What the page store and the cache hold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ripper.errors import FailureKind

HeaderPairs = tuple[tuple[str, str], ...]
# "store" was fetched since the run last started, "resumed" before that. "cache" stays "cache" once stored.
Source = Literal["network", "mirror", "store", "resumed", "cache"]


@dataclass(slots=True)  # not frozen, which costs too much at one for each page
class Reply:
    """The answer to one request, with no redirect followed, or the reason why there is none."""

    url: str
    status: int = 0  # 0 when nothing was heard
    headers: HeaderPairs = ()  # names in lower case
    body: bytes | None = None  # without its content coding; None when it was not read or not kept
    failure: FailureKind | None = None  # an error status is no failure here: some callers want to read it
    message: str = ""
    attempts: int = 1
    source: Source = "network"
    fetched_at: float = 0.0  # set when it is stored

    def header(self, name: str) -> str | None:
        """The first value of the header `name`, given in lower case."""
        for each, value in self.headers:
            if each == name:
                return value
        return None

    @property
    def location(self) -> str | None:
        """Where it redirects to, if it does."""
        return self.header("location") if self.status in (301, 302, 303, 307, 308) else None


@dataclass(frozen=True, slots=True)
class Cookie:
    name: str
    value: str
    domain: str  # no leading dot
    path: str = "/"
    host_only: bool = True
    secure: bool = False
    http_only: bool = False
    expires: float | None = None  # seconds since 1970; None lasts for the run
