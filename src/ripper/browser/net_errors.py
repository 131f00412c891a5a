"""Chromium's names for failed connections, such as net::ERR_TIMED_OUT, in the words of `http.outages`."""

from __future__ import annotations

import re

from ripper.fetch.certificates import EXPIRED, OTHER_NAME, UNKNOWN_AUTHORITY, UNTRUSTED
from ripper.http import outages

CONNECTION_FAILED = "the connection failed"  # begins a message that knows no more than Chromium's event
_NAME = re.compile(r"net::ERR_(\w+)")
_CAUSES = {
    "FAILED": outages.UNTOLD,
    "CONNECTION_REFUSED": outages.REFUSED,
    "NAME_NOT_RESOLVED": outages.UNKNOWN_NAME,
    "NAME_RESOLUTION_FAILED": outages.NO_DNS,
    "ADDRESS_UNREACHABLE": outages.NO_ROUTE,
    "INTERNET_DISCONNECTED": outages.NO_ROUTE,
    "TIMED_OUT": outages.CONNECT_TIMEOUT,
    "CONNECTION_TIMED_OUT": outages.CONNECT_TIMEOUT,
    "CONNECTION_RESET": outages.RESET,
    "CONNECTION_ABORTED": outages.RESET,
    "CONNECTION_CLOSED": outages.HUNG_UP,
    "EMPTY_RESPONSE": outages.HUNG_UP,
    "CERT_DATE_INVALID": EXPIRED,
    "CERT_COMMON_NAME_INVALID": OTHER_NAME,
    "CERT_AUTHORITY_INVALID": UNKNOWN_AUTHORITY,
    "TUNNEL_CONNECTION_FAILED": outages.NO_TUNNEL,
    **dict.fromkeys(
        ("PROXY_CONNECTION_FAILED", "SOCKS_CONNECTION_FAILED"),
        outages.Cause("the browser's proxy made no connection", "Check the proxy and the address"),
    ),
}


def unreachable_by(text: str, url: str) -> str | None:
    """The message for the error that Chromium names in `text`, or None if that is no failure to connect."""
    name = found[1] if (found := _NAME.search(text)) else ""
    cause = _CAUSES.get(name)
    if cause is None and name.startswith("CERT_"):
        cause = UNTRUSTED
    if cause is None and name.startswith(("SSL_", "BAD_SSL_")):
        cause = outages.tls_failure(name.removeprefix("SSL_").replace("_", " ").lower())
    return outages.unreachable(url, cause) if cause else None


def net_error_of(reason: str) -> str:
    """The name for a `Network.ErrorReason` of the DevTools protocol, such as "ConnectionRefused"."""
    return "net::ERR" + re.sub("(?=[A-Z])", "_", reason).upper()


def is_untold(message: str) -> bool:
    """Whether a failure's message still lacks its cause. A paused request often tells only that it failed."""
    return outages.UNTOLD.why in message


def with_net_error(message: str, text: str, url: str) -> str:
    """A message that `is_untold`, with the error that Chromium has since named in `text`."""
    if (told := unreachable_by(text, url)) is None:
        return f"{CONNECTION_FAILED} ({text})" if text else message
    outage = outages.outage_in(told)
    is_site_up = outages.outage_in(message) is None  # as the scheduler found
    return outage.cause.why if outage and outage.may_be_one_page and is_site_up else told
