"""Whether a failed attempt is repeated, and after how long. `retry_delay` is the whole decision."""

from __future__ import annotations

import random
import re
import time
from typing import TYPE_CHECKING

from ripper.http.request import Request
from ripper.http.response import FetchError, Response
from ripper.settings.model import Settings

if TYPE_CHECKING:
    from ripper.fetch.transport_errors import TransportError

_SECONDS = re.compile(r"\+?([0-9]+(?:\.[0-9]*)?)\s*(?:,.*)?")
_NOT_ACTED_ON = (408, 429, 503)  # with these statuses the server says that it did nothing


def retry_delay(
    request: Request, response: Response, settings: Settings, error: TransportError | None = None
) -> float | None:
    """The seconds to wait before another attempt, or None if `response` is final.

    `error` is what broke the attempt off, if anything did. A Retry-After is not part of the delay: the
    throttle pauses the whole host for it.
    """
    if response.attempts > settings.max_retries or not may_repeat(request, response, settings, error):
        return None
    if request.purpose == "probe" or (response.failure == "blocked" and request.history):
        return None  # a redirect may have been part of the block, so the fetcher begins at the first URL
    return backoff(response.attempts, settings)


def may_repeat(
    request: Request, response: Response, settings: Settings, error: TransportError | None = None
) -> bool:
    """Whether another attempt could succeed, and could do no harm."""
    if error:
        may_help, is_safe = not error.permanent, not error.sent
    else:
        may_help = response.failure == "blocked" or is_transient(response.status)
        is_safe = response.status in _NOT_ACTED_ON
    return may_help and (is_safe or request.repeatable) and not asks_too_long(response, settings)


def backoff(attempts: int, settings: Settings) -> float:
    """Seconds to wait after that many attempts. It doubles, and jitter keeps items from retrying together."""
    delay = settings.retry_base_delay_ms * 2.0 ** min(attempts - 1, 40) * random.uniform(1, 1.25)
    return min(delay, settings.retry_max_delay_ms) / 1000


def is_transient(status: int) -> bool:
    return status in (408, 429) or 500 <= status < 600


def is_outage(error: FetchError) -> bool:
    """Whether the server was out of reach, in trouble or refusing us, so that its answer is still unknown."""
    return error.kind in ("network", "timeout", "blocked", "session") or is_transient(error.status or 0)


def retry_after(response: Response) -> float | None:
    """The seconds that a transient error's Retry-After asks for (RFC 9110 10.2.3)."""
    value = response.header("retry-after") if is_transient(response.status) else None
    if value is None:
        return None
    if match := _SECONDS.fullmatch(value.strip()):
        return float(match[1])
    until = timestamp_of(value)
    if until is None:
        return None
    # A date is read against the server's own clock where it gives one, since ours may differ.
    return max(0.0, until - (timestamp_of(response.header("date") or "") or time.time()))


def asks_too_long(response: Response, settings: Settings) -> bool:
    """Whether the response's Retry-After is longer than the setting `maxRetryAfterMs`."""
    return (retry_after(response) or 0) * 1000 > settings.max_retry_after_ms


def timestamp_of(http_date: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz  # slow to import

    try:
        parts = parsedate_tz(http_date)
        return mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None
