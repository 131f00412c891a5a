"""Which certificate authorities the transport trusts, and why a server's certificate was refused."""

from __future__ import annotations

import asyncio
import os
import re
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ripper.errors import RunError
from ripper.http.outages import Cause

_DIAGNOSIS_SECONDS = 5
_REFUSED = "its TLS certificate is not trusted"
_OWN_AUTHORITY = "If it comes from an authority of your own, name that authority's PEM file in SSL_CERT_FILE"
UNTRUSTED = Cause(
    f"{_REFUSED}: it has expired, is for another name, lacks its intermediate certificate, "
    "or comes from an unknown authority",
    _OWN_AUTHORITY,
)
# For a browser that says this much itself.
EXPIRED = Cause(
    f"{_REFUSED}: it has expired or is not yet valid",
    "If this machine's clock is right, its owner must renew it",
)
OTHER_NAME = Cause(f"{_REFUSED}: it is for another name", "Check the host's name in the URL")
UNKNOWN_AUTHORITY = Cause(
    f"{_REFUSED}: it comes from an unknown authority",
    "If that authority is your own, have the browser trust it",
)

# OpenSSL's X509_V_ERR codes.
_NOT_YET_VALID, _EXPIRED, _SELF_SIGNED, _UNKNOWN_ROOT, _NO_ISSUER = 9, 10, 18, 19, 20
_NO_ROOT, _OTHER_NAME, _OTHER_ADDRESS = 2, 62, 64
_CURES = {
    **dict.fromkeys((_NOT_YET_VALID, _EXPIRED), EXPIRED.cure),
    **dict.fromkeys((_OTHER_NAME, _OTHER_ADDRESS), OTHER_NAME.cure),
    **dict.fromkeys((_UNKNOWN_ROOT, _NO_ISSUER), _OWN_AUTHORITY),
    _SELF_SIGNED: "If the server is your own, name its certificate's PEM file in SSL_CERT_FILE",
    _NO_ROOT: "SSL_CERT_FILE must hold the root authority too, and not only the intermediate one",
}


class Authorities:
    """What SSL_CERT_FILE and SSL_CERT_DIR name, or else Mozilla's authorities and the system's."""

    def __init__(self) -> None:
        import certifi

        self._file = os.environ.get("SSL_CERT_FILE") or None
        self._folders = os.environ.get("SSL_CERT_DIR") or None
        try:
            self.context = ssl.create_default_context(cafile=self._file, capath=self._folders)
        except OSError as error:
            raise RunError(
                f"SSL_CERT_FILE: {self._file} cannot be read as PEM certificates: {error}"
            ) from error
        if not (self._file or self._folders):
            self.context.load_verify_locations(certifi.where())

    def as_pem(self) -> bytes:
        if not (self._file or self._folders):
            return "".join(
                map(ssl.DER_cert_to_PEM_cert, self.context.get_ca_certs(binary_form=True))
            ).encode()
        # The context would list neither a folder's certificates nor a server's own self-signed one.
        paths = [Path(self._file)] if self._file else []
        for folder in filter(None, (self._folders or "").split(os.pathsep)):
            paths += Path(folder).glob("????????.[0-9]*")  # the names that `openssl rehash` gives
        return b"\n".join(path.read_bytes() for path in paths if path.is_file())

    async def why_untrusted(self, hostname: str, port: int, addresses: Sequence[str]) -> Cause | None:
        """What is wrong with a server's certificate, and the cure. None if nothing is seen to be.

        Neither wreq nor Chromium says, so the handshake is repeated with Python's TLS. Behind a proxy no
        addresses are known, and no connection is made.
        """
        for address in addresses:
            try:
                await _handshake(self.context, hostname, address, port)
            except ssl.SSLCertVerificationError as error:
                sent = await _chain_sent(hostname, address, port) if error.verify_code == _NO_ISSUER else []
                return _refusal(error.verify_code, error.verify_message.rstrip("."), sent)
            except (OSError, ValueError):
                continue
            break
        return None


def named_authorities() -> list[str]:
    """Each certificate that SSL_CERT_FILE and SSL_CERT_DIR name, as DER in base64. Raises RunError."""
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        return []
    bodies = re.findall(rb"-BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END", Authorities().as_pem())
    return list(dict.fromkeys(b"".join(body.split()).decode() for body in bodies))


def _refusal(code: int, reason: str, sent: Sequence[Mapping[str, Any]]) -> Cause:
    """The cause for OpenSSL's error `code`. `sent` is the server's chain, if the issuer was not found."""
    if len(sent) == 1:
        names = dict(pair for part in sent[0].get("issuer", ()) for pair in part)
        issuer = names.get("commonName") or names.get("organizationName") or ""
        source = "".join(f" (at {url[:200]!r})" for url in sent[0].get("caIssuers", ())[:1])
        return Cause(
            f"{_REFUSED}: {reason}. The server sent no intermediate certificate, so its issuer "
            f"{issuer[:100]!r} is not known",
            "Its owner should serve the full chain. Until then, add the "
            f"issuer's certificate{source} to a copy of your PEM file of authorities (python -m certifi "
            "shows one), and name that in SSL_CERT_FILE. The same goes for an authority of your own",
        )
    return Cause(f"{_REFUSED}: {reason}", _CURES.get(code, "Only the owner of the server can mend that"))


async def _handshake(context: ssl.SSLContext, hostname: str, address: str, port: int) -> Any:
    """Shake hands, hang up, and return the connection's `SSLObject`."""
    async with asyncio.timeout(_DIAGNOSIS_SECONDS):
        _, writer = await asyncio.open_connection(
            address, port, ssl=context, server_hostname=hostname.rstrip(".")
        )
    tls = writer.get_extra_info("ssl_object")
    writer.transport.abort()
    return tls


async def _chain_sent(hostname: str, address: str, port: int) -> list[Mapping[str, Any]]:
    """The certificates that a server sends, each as `getpeercert` would give it. No request is sent."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with suppress(OSError, ValueError, AttributeError):
        tls = await _handshake(context, hostname, address, port)
        # The public method came in Python 3.13, and gives the certificates undecoded.
        return [each.get_info() for each in tls._sslobj.get_unverified_chain() or ()]
    return []
