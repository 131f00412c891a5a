"""`TransportError`, and the reading of wreq's errors, which are Rust debug text, as one."""

from __future__ import annotations

import re

from ripper.errors import FailureKind
from ripper.fetch.proxies import proxy_endpoint
from ripper.http import outages
from ripper.http.outages import WRONG_LOGIN, Cause

CUT_SHORT = "the connection broke before the end of the body"
_AT_THE_PROXY = "kind: ProxyConnect,"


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


def lookup_error(error: OSError | ValueError, url: str) -> TransportError:
    """A failure to resolve the URL's host."""
    return TransportError(outages.unreachable(url, outages.cause_of(error)), sent=False)


def certificate_error(error: Exception, url: str, proxy: str | None, cause: Cause) -> TransportError:
    """A certificate that was refused for `cause`. It may be the proxy's own."""
    if proxy and _AT_THE_PROXY in debug_text(error):
        message = outages.proxy_unreachable(proxy_endpoint(proxy), "its certificate is not trusted")
    else:
        message = outages.unreachable(url, cause)
    return TransportError(message, sent=False, permanent=True)


def body_error(error: Exception) -> TransportError:
    """A failure after the response's head, in words."""
    cause = "the body is not valid HTTP" if "kind: Invalid" in debug_text(error) else CUT_SHORT
    return TransportError(cause + _detail_of(error))


def debug_text(error: Exception) -> str:
    """wreq's account of an error, without the URL, whose words must not be taken for wreq's."""
    return re.sub(r"uri: \S*", "", str(error))


def head_error(error: Exception, url: str, proxy: str | None) -> TransportError:
    """A failure before the response's head, in words."""
    text, through = debug_text(error), proxy_endpoint(proxy) if proxy else None
    if "ProxyAuthRequired" in text:
        message = outages.proxy_unreachable(through, f"{WRONG_LOGIN} (HTTP 407)")
        return ProxyLoginRefused(message, sent=False, permanent=True)
    if _AT_THE_PROXY in text:
        return TransportError(_proxy_fault(text, url, through), sent=False)
    if "kind: Connect," in text:
        cause = _connection_cause(text) or Cause(_detail_of(error).removeprefix(": ") or outages.HUNG_UP.why)
        return TransportError(outages.unreachable(url, cause, through), sent=False)
    if "Parse(" in text:
        return TransportError(f"the response is not valid HTTP{_detail_of(error)}")
    if broken := _connection_cause(text):
        return TransportError(outages.unreachable(url, broken, through))
    return TransportError(f"the connection broke before the response{_detail_of(error)}")


def _connection_cause(text: str) -> Cause | None:
    """What wreq's debug text says went wrong with a connection, if it says."""
    if tls := re.search(r'reason: "([A-Z0-9_]+)"', text):
        is_plain = tls[1] == "WRONG_VERSION_NUMBER"
        return outages.NOT_TLS if is_plain else outages.tls_failure(tls[1].lower().replace("_", " "))
    if system := re.search(r"Os \{ code: (\d+)", text):
        return outages.cause_of_errno(int(system[1]))
    if "dns error" in text or "DnsFailure" in text:
        return outages.UNKNOWN_NAME
    return outages.HUNG_UP if "IncompleteMessage" in text or "UnexpectedEof" in text else None


def _proxy_fault(text: str, url: str, proxy: str | None) -> str:
    """The message for a failure on the way to a tunnel. A proxy that refuses one may have tried the site."""
    # wreq does not give the status, and some proxies answer a wrong password with 401 or 403.
    if "TunnelUnsuccessful" in text or "Socks(Command" in text:
        return outages.unreachable(url, outages.NO_TUNNEL, proxy)
    if "Socks(Auth" in text:
        return outages.proxy_unreachable(proxy, WRONG_LOGIN)
    cause = _connection_cause(text)
    return outages.proxy_unreachable(proxy, cause.why if cause else "its handshake failed")


_DETAILS = (
    (r'reason: "([A-Z0-9_]+)"', "TLS failed ({})"),
    (r'(?:message|error): "([^"]+)"', "{}"),
    (r"Parse\((TooLarge)", "its headers are too large"),
    (r"Parse\(Header\((ContentLength)", "its Content-Length is not one number"),
    (r"Parse\((Header)", "one of its headers is malformed"),
    (r"Parse\((Version|Status)", "it does not begin with a status line"),
)


def _detail_of(error: Exception) -> str:
    """What wreq's debug text says of the cause, to append to a message. It is empty if that says nothing."""
    for pattern, words in _DETAILS:
        if found := re.search(pattern, debug_text(error)):
            return ": " + words.format(found[1].lower().replace("_", " ") if found[1].isupper() else found[1])
    return ""
