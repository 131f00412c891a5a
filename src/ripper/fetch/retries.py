"""Whether a try is repeated, and when."""

from __future__ import annotations

import random
import re
import time

from ripper.http.dates import parse_date
from ripper.http.messages import FetchError
from ripper.http.replies import Reply
from ripper.settings.model import Settings

IDEMPOTENT = ("GET", "HEAD", "OPTIONS", "PUT", "DELETE")

_SECONDS = re.compile(r"\+?([0-9]+(?:\.[0-9]*)?)\s*(?:,.*)?")


def is_transient(status: int) -> bool:
    return status in (408, 429) or 500 <= status < 600


def is_outage(error: FetchError) -> bool:
    """Whether the server was out of reach or in trouble, so that its answer is still unknown."""
    return error.kind in ("network", "timeout") or is_transient(error.status or 0)


def was_declined(status: int) -> bool:
    """Whether the status says that the server did not act on the request."""
    return status in (408, 429, 503)


def retry_after(reply: Reply) -> float | None:
    """The seconds that a transient error's Retry-After asks for (RFC 9110 10.2.3)."""
    value = reply.header("retry-after") if is_transient(reply.status) else None
    if value is None:
        return None
    if match := _SECONDS.fullmatch(value.strip()):
        return float(match[1])
    until = parse_date(value)
    if until is None:
        return None
    # The server's own clock, where it tells it, since ours may differ.
    return max(0.0, until - (parse_date(reply.header("date") or "") or time.time()))


def asks_too_long(reply: Reply, settings: Settings) -> bool:
    return (retry_after(reply) or 0) * 1000 > settings.max_retry_after_ms


def backoff(attempts: int, settings: Settings) -> float:
    """Seconds to wait after that many tries: doubling, and spread so that items do not return together."""
    delay = settings.retry_base_delay_ms * 2.0 ** min(attempts - 1, 40) * random.uniform(1, 1.25)
    return min(delay, settings.retry_max_delay_ms) / 1000
