"""Cookies as text: Set-Cookie by RFC 6265 5.2 and 5.3, and the Netscape file that browsers export."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import Any

from ripper.errors import Fault, InputError
from ripper.http.dates import parse_date
from ripper.http.replies import Cookie
from ripper.http.urls import hostname_of, path_of

MAX_COOKIE_LENGTH = 4096

_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_MAX_AGE = re.compile(r"-?[0-9]+")


def domains_of(hostname: str) -> list[str]:
    """The domains whose cookies a host can get: itself and, for a name, those above it."""
    if ":" in hostname or hostname.rpartition(".")[2].isdigit():
        return [hostname]
    labels = hostname.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


def path_matches(cookie_path: str, path: str) -> bool:
    rest = path[len(cookie_path) : len(cookie_path) + 1]
    return path.startswith(cookie_path) and (rest in ("", "/") or cookie_path.endswith("/"))


def parse_set_cookie(header: str, url: str, now: float) -> Cookie | None:
    pair, *rest = header.split(";")
    name, equals, value = (part.strip(" \t") for part in pair.partition("="))
    if not (name and equals) or len(pair) > MAX_COOKIE_LENGTH or _CONTROLS.search(header):
        return None
    parts = (attribute.partition("=") for attribute in rest)
    attributes = {key.strip().lower(): text.strip() for key, _, text in parts}
    hostname = hostname_of(url)
    domain = attributes.get("domain", "").removeprefix(".").lower()
    if domain and domain not in domains_of(hostname):
        return None
    if domain and _suffixes().is_public(domain):
        if domain != hostname:
            return None
        domain = ""
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = path_of(url).rpartition("/")[0] or "/"
    if _MAX_AGE.fullmatch(age := attributes.get("max-age", "")):
        expires: float | None = now + max(-1.0, min(float(age), 1e9))
    else:
        expires = parse_date(attributes["expires"]) if "expires" in attributes else None
    secure, http_only = "secure" in attributes, "httponly" in attributes
    return Cookie(name, value, domain or hostname, path, not domain, secure, http_only, expires)


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def read_cookies_file(path: Path) -> list[Cookie]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(Fault(f"cannot be read: {error.strerror}.", file=str(path))) from error
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    cookies = []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), start=1):
        entry = line.lstrip().removeprefix("#HttpOnly_")
        if not entry.strip() or entry.startswith("#"):
            continue
        cookie = _netscape_cookie(entry, http_only=line.lstrip() != entry)
        if cookie is None:
            cure = (
                "Export cookies in Netscape format (cookies.txt). A line has seven fields, split by tabs: "
                "domain, TRUE or FALSE, path, TRUE or FALSE, expiry, name, value."
            )
            raise InputError(Fault("is not a cookie.", cure, f"line {number}", str(path)))
        cookies.append(cookie)
    return cookies


def _netscape_cookie(entry: str, *, http_only: bool) -> Cookie | None:
    # Editors turn tabs into spaces, and strip the last one when the value is empty.
    fields = entry.split("\t", 6) if "\t" in entry else entry.split(None, 6)
    if len(fields) < 6 or _CONTROLS.search(entry):
        return None
    domain, subdomains, path, secure, expiry, name, value = map(str.strip, [*fields, ""][:7])
    flags = subdomains.upper(), secure.upper()
    if not {*flags} <= {"TRUE", "FALSE"} or not re.fullmatch(r"(-?[0-9]+(\.[0-9]*)?)?", expiry):
        return None
    expires = float(expiry) if expiry and float(expiry) > 0 else None
    host_only = flags[0] == "FALSE" and not domain.startswith(".")
    domain = re.sub(r"^([^:]*):[0-9]+$", r"\1", domain.lstrip(".").lower())  # wget writes the port
    return Cookie(name, value, domain, path or "/", host_only, flags[1] == "TRUE", http_only, expires)
