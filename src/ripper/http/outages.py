"""The one wording of a site that cannot be reached: who, why, and then what to do.

    shop.example cannot be reached: connection refused.
      Check the address, or run again later.
      URL: https://shop.example/p/7

A failure travels as text: through the page store, the journal, workers and step scripts. So this module also
knows its own messages again. A layer that would put its place before a message calls `prefixed`, which leaves
an outage first, and whoever groups failures calls `outage_in`.
"""

from __future__ import annotations

import errno
import os
import re
import socket
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

WRONG_LOGIN = "it does not accept the user and password"  # of a proxy

_LATER = "Check the address, or run again later"
_CHECK_PROXY = 'Check the proxy, which the setting "proxy" or a variable such as HTTPS_PROXY names'
_OUTAGE = re.compile(
    r"((?:the proxy \S+|the proxies|\S+) (?:cannot be (?:reached|used)|is failing)): (.+)\.\n  (.+)\."
)


class Cause(NamedTuple):
    """Why a connection gave no response, and what to do about that. Neither has a full stop."""

    why: str
    cure: str = _LATER


REFUSED = Cause("connection refused")
UNKNOWN_NAME = Cause(
    "its name was not found (DNS)", "Check the address's spelling, and this machine's network"
)
NO_DNS = Cause("its name could not be looked up (DNS)", "Check this machine's network, or run again later")
NO_ROUTE = Cause(
    "there is no route to it", "Check the address and this machine's network, or run again later"
)
CONNECT_TIMEOUT = Cause("the connection timed out", "Check the address and any firewall, or run again later")
RESET = Cause("the connection was reset before any answer")
HUNG_UP = Cause("the connection was closed before any answer")
UNTOLD = Cause("the connection failed before any answer")  # while a browser has yet to say how
NOT_TLS = Cause(
    "TLS failed, as this port does not speak it", "Try http:// in place of https://, or another port"
)
NO_TUNNEL = Cause(
    "the proxy refused to open a tunnel", "Check the address, and the proxy's user, password and rules"
)

_URL = "URL: "
_NO_ANSWER = "no answer within"
_BY_ERRNO = {
    errno.ECONNREFUSED: REFUSED,
    errno.ETIMEDOUT: CONNECT_TIMEOUT,
    **dict.fromkeys((errno.ENETUNREACH, errno.EHOSTUNREACH, errno.ENETDOWN, errno.EHOSTDOWN), NO_ROUTE),
    **dict.fromkeys((errno.ECONNRESET, errno.ECONNABORTED, errno.EPIPE), RESET),
}


def no_answer(seconds: float, setting: str = "timeoutMs") -> Cause:
    cure = f'{_LATER}. If it is only slow, raise "{setting}"'
    return Cause(f"{_NO_ANSWER} {seconds:g} s ({setting})", cure)


def tls_failure(detail: str) -> Cause:
    cure = "Check that the address serves HTTPS with TLS 1.2 or later. If it does not, use an http:// address"
    return Cause(f"TLS failed ({detail})", cure)


def cause_of_errno(number: int) -> Cause:
    """The cause for the system's error in connecting. One that is not listed is this machine's own."""
    return _BY_ERRNO.get(number) or Cause(
        os.strerror(number).lower(), "Check this machine's network and limits"
    )


def cause_of(error: OSError | ValueError) -> Cause:
    """The cause for Python's error in resolving a name or connecting. A ValueError is an impossible name."""
    if isinstance(error, socket.gaierror):
        return NO_DNS if error.errno in (socket.EAI_AGAIN, socket.EAI_FAIL) else UNKNOWN_NAME
    if not isinstance(error, OSError):
        return UNKNOWN_NAME
    if error.errno:
        return cause_of_errno(error.errno)
    return (
        CONNECT_TIMEOUT if isinstance(error, TimeoutError) else Cause(str(error) or "the connection failed")
    )


def unreachable(url: str, cause: Cause, proxy: str | None = None) -> str:
    """The message for a URL's site. `proxy` is the host and port of a proxy that may share the blame."""
    if proxy is None:
        return _message(f"{_site_of(url)} cannot be reached", cause)
    cure = cause.cure.replace(_LATER, "Check the address and the proxy, or run again later")
    return unreachable(url, Cause(f"{cause.why}, through the proxy {proxy}", cure))


def proxy_unreachable(proxy: str | None, why: str) -> str:
    """The message for a proxy that is itself at fault, by its host and port. None stands for a whole list."""
    who = f"the proxy {proxy}" if proxy else "the proxies"
    if why.startswith(WRONG_LOGIN):
        return _message(f"{who} cannot be used", Cause(why, "Check the user and password in the proxy's URL"))
    return _message(f"{who} cannot be reached", Cause(why, _CHECK_PROXY))


def server_failing(url: str, reason: str) -> str:
    """The message for a site that answers the request for its robots.txt with a 5xx."""
    cure = "Run again later: no page may be requested while the site's rules cannot be read"
    return _message(
        f"{_site_of(url)} is failing", Cause(f"its server answered {reason} for robots.txt", cure)
    )


def _site_of(url: str) -> str:
    """The host and port of an absolute URL. `urls.host_of` cannot be used, as that module rests on this."""
    return re.split("[/?#]", url.partition("://")[2], maxsplit=1)[0].rpartition("@")[2]


def _message(subject: str, cause: Cause) -> str:
    return f"{subject}: {cause.why}.\n  {cause.cure}."


class Outage(NamedTuple):
    """The first two lines of a message of this module. They are equal for all items of one dead host."""

    subject: str
    cause: Cause

    @property
    def headline(self) -> str:
        return f"{self.subject}: {self.cause.why}."

    @property
    def may_be_one_page(self) -> bool:
        """Whether a site that is up can do this to a single page."""
        is_site = not self.subject.startswith("the prox")
        return is_site and self.cause.why.startswith((RESET.why, HUNG_UP.why, UNTOLD.why, _NO_ANSWER))

    def __str__(self) -> str:
        return _message(*self)


def outage_in(message: str) -> Outage | None:
    """The outage that `message` begins with, if it does."""
    found = _OUTAGE.match(message)
    return Outage(found[1], Cause(found[2], found[3])) if found else None


def prefixed(prefix: str, message: str, note: str = "") -> str:
    """`prefix: message`. An outage stays first instead, and gets any `note` as its last line."""
    if outage_in(message) is None:
        return f"{prefix}: {message}"
    return f"{message}\n  {note}" if note else message


def at_url(place: str, message: str) -> str:
    """A failure's message with the URL that it happened at."""
    return prefixed(place, message, f"{_URL}{place}")


def without_place(message: str, url: str) -> str:
    """Undo `at_url`, for a view that shows the URL already."""
    return message.removeprefix(f"{url}: ").removesuffix(f"\n  {_URL}{url}")


def main_outage(messages: Iterable[str]) -> Outage | None:
    """The outage that accounts for more than half of these failures, if one does."""
    counts = Counter(map(outage_in, messages))
    return next((each for each, count in counts.most_common(1) if 2 * count > counts.total()), None)
