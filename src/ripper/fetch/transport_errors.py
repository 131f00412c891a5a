"""`TransportError`, and the reading of wreq's errors, which are Rust debug text, as one."""

from __future__ import annotations

import re

from ripper.errors import FailureKind
from ripper.fetch.proxies import proxy_endpoint
from ripper.http.urls import hostname_of, port_of

CUT_SHORT = "the connection broke before the end of the body"


class TransportError(Exception):
    """An attempt broke off.

    `sent` says that the server may have seen the request, and `permanent` that a retry would end the same.
    """

    def __init__(
        self, message: str, *, kind: FailureKind = "network", sent: bool = True, permanent: bool = False
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.sent = sent
        self.permanent = permanent


class ProxyLoginRefused(TransportError):
    """A proxy answered a request for a tunnel with 407."""


def lookup_error(error: Exception, url: str) -> TransportError:
    """A failure to resolve the URL's host."""
    reason = getattr(error, "strerror", None) or error
    return TransportError(f"cannot connect to {_endpoint(url)}: {reason}", sent=False)


def body_error(error: Exception) -> TransportError:
    """A failure after the response's head, in words."""
    cause = "the body is not valid HTTP" if "kind: Invalid" in debug_text(error) else CUT_SHORT
    return TransportError(cause + _detail_of(error))


def debug_text(error: Exception) -> str:
    """wreq's account of an error, without the URL, whose words must not be taken for wreq's."""
    return re.sub(r"uri: \S*", "", str(error))


def head_error(error: Exception, url: str, proxy: str | None) -> TransportError:
    """A failure before the response's head, in words."""
    text, target = debug_text(error), _endpoint(url)
    if proxy:
        target += f" through the proxy {proxy_endpoint(proxy)}"
    if "ProxyAuthRequired" in text:
        cause = f"cannot connect to {target}: the proxy answered HTTP 407, so check its user and password"
        return ProxyLoginRefused(cause, sent=False, permanent=True)
    if "kind: Connect," in text or "kind: ProxyConnect," in text:
        return TransportError(f"cannot connect to {target}{_detail_of(error) or ': it hung up'}", sent=False)
    if "Parse(" in text:
        return TransportError(f"the response is not valid HTTP{_detail_of(error)}")
    return TransportError(f"the connection broke before the response{_detail_of(error)}")


_DETAILS = (
    (r'reason: "([A-Z0-9_]+)"', "TLS failed ({})"),
    (r'(?:message|error): "([^"]+)"', "{}"),
    (r"Parse\((TooLarge)", "its headers are too large"),
    (r"Parse\(Header\((ContentLength)", "its Content-Length is not one number"),
    (r"Parse\((Header)", "one of its headers is malformed"),
    (r"Parse\((Version|Status)", "it does not begin with a status line"),
    # wreq does not give the status, and some proxies answer a wrong password with 401 or 403.
    (r"(TunnelUnsuccessful)", "the proxy refused to open a tunnel, so check its user, password and rules"),
    (r"Socks\((\w+)", "the SOCKS handshake failed ({})"),
)


def _detail_of(error: Exception) -> str:
    """What wreq's debug text says of the cause, to append to a message. It is empty if that says nothing."""
    for pattern, words in _DETAILS:
        if found := re.search(pattern, debug_text(error)):
            return ": " + words.format(found[1].lower().replace("_", " ") if found[1].isupper() else found[1])
    return ""


def _endpoint(url: str) -> str:
    return f"{hostname_of(url)}:{port_of(url)}"
