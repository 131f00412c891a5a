"""What a run's requests came to, for summary.json. The scheduler counts it, and the journal keeps it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from ripper.values import decode, encode


class TimeUse(StrEnum):
    """What a stretch of a run went on. The values are stored."""

    FETCHING = "fetching"
    PACED = "paced"  # fetching, while the host's next request waits for its gap
    RATE_LIMIT = "rateLimit"
    CRAWL_DELAY = "crawlDelay"
    RETRY_AFTER = "retryAfter"
    BACK_OFF = "backOff"
    OUTAGE = "outage"
    WORKING = "working"


@dataclass(slots=True)
class Traffic:
    """Counts that can be added up: over the parts of a resumed run, or over processes."""

    statuses: Counter[int] = field(default_factory=Counter)
    retries: int = 0
    bytes: int = 0
    seconds: dict[TimeUse, float] = field(default_factory=dict)  # for the report: see `fetch.time_use`

    def add_response(self, status: int, size: int) -> None:
        """A `status` of 0 is an attempt that got no answer."""
        if status:
            self.statuses[status] += 1
        self.bytes += size

    def __add__(self, other: Traffic) -> Traffic:
        uses = self.seconds | other.seconds
        seconds = {use: self.seconds.get(use, 0) + other.seconds.get(use, 0) for use in uses}
        statuses = self.statuses + other.statuses
        return Traffic(statuses, self.retries + other.retries, self.bytes + other.bytes, seconds)

    def as_json(self) -> dict[str, object]:
        """Its keys in summary.json."""
        statuses = {str(status): count for status, count in sorted(self.statuses.items())}
        return {"statuses": statuses, "retries": self.retries, "bytes": self.bytes}

    def stored(self) -> str:
        seconds = {use.value: round(each, 3) for use, each in self.seconds.items()}
        return encode({**self.as_json(), "seconds": seconds}).decode()

    @classmethod
    def from_stored(cls, text: str) -> Traffic:
        found = decode(text)
        statuses = Counter({int(status): count for status, count in found.get("statuses", {}).items()})
        seconds = {TimeUse(use): each for use, each in found.get("seconds", {}).items()}
        return cls(statuses, found.get("retries", 0), found.get("bytes", 0), seconds)
