"""The headers of a request, and which of them may leave the origin that they were meant for."""

from __future__ import annotations

import re
from base64 import b64encode
from urllib.parse import unquote_to_bytes

from ripper import __version__
from ripper.fetch.trusted_origins import TrustedOrigins
from ripper.http.replies import HeaderPairs
from ripper.http.urls import origin_of, target_of, userinfo_of
from ripper.settings.model import Settings

# Sites invent their own names for keys (X-Api-Key, X-Auth), so the harmless headers are listed instead.
_HARMLESS = re.compile(
    r"accept(-\w+)?|user-agent|from|referer|dnt|cache-control|pragma|priority|content-(type|language)|range"
    r"|upgrade-insecure-requests|x-requested-with|sec-(ch|fetch|gpc)[\w-]*",
    re.IGNORECASE,
)
_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_NOT_IN_A_VALUE = re.compile("[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


def is_credential(name: str) -> bool:
    return not _HARMLESS.fullmatch(name)


def header_fault(name: str, value: str) -> str | None:
    if not _NAME.fullmatch(name):
        return f"{name!r} cannot be a header's name"
    if _NOT_IN_A_VALUE.search(value):
        return f"the header {name} holds a line break or a control character"
    return None


def user_agent(settings: Settings) -> str:
    own = next((value for name, value in settings.headers.items() if name.lower() == "user-agent"), None)
    agent = own or f"Ripper/{__version__}"
    return f"{agent} (+{settings.contact})" if settings.contact and settings.contact not in agent else agent


def basic_login(userinfo: str) -> str:
    """A header's value for the `user:password` of a URL."""
    pair = unquote_to_bytes(userinfo if ":" in userinfo else f"{userinfo}:")
    return f"Basic {b64encode(pair).decode()}"


def referer(page: str, url: str) -> str | None:
    """As browsers send it: the whole URL at home, its origin elsewhere, and nothing from HTTPS to HTTP."""
    origin = origin_of(page)
    if origin == origin_of(url):
        return origin + target_of(page)[:4000]
    return None if page.startswith("https") and not url.startswith("https") else f"{origin}/"


class HeaderMaker:
    def __init__(self, settings: Settings, named: TrustedOrigins) -> None:
        self._named = named
        self._anywhere = {
            "User-Agent": "",
            "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
            "Accept-Encoding": "gzip, deflate, br, zstd",
        }
        credentials = []
        for name, value in settings.headers.items():
            secret = settings.secrets.redact(value) != value and name.lower() != "user-agent"
            if secret or is_credential(name):
                credentials.append((name, value))
            else:
                _put(self._anywhere, name, value)
        _put(self._anywhere, "User-Agent", user_agent(settings))
        self._credentials = tuple(credentials)

    def withheld_from(self, url: str) -> list[str]:
        return (
            []
            if not self._credentials or self._named.origin(url)
            else [name for name, _ in self._credentials]
        )

    def make(self, url: str, own: HeaderPairs, cookies: str) -> dict[str, str]:
        headers = self._anywhere.copy()
        if self._credentials and self._named.origin(url):
            own = self._credentials + own
        if "@" in url and (userinfo := userinfo_of(url)):
            headers["Authorization"] = basic_login(userinfo)
        for name, value in own:
            if cookies and name.lower() == "cookie":
                cookies = _merged(value, cookies)
            else:
                _put(headers, name, value)
        if cookies:
            headers["Cookie"] = cookies
        return headers


def _put(headers: dict[str, str], name: str, value: str) -> None:
    folded = name.lower()
    headers[next((each for each in headers if each.lower() == folded), name)] = value


def _merged(written: str, from_jar: str) -> str:
    """A cookie that the site has set since replaces the one of that name in a written Cookie header."""
    newer = {pair.partition("=")[0] for pair in from_jar.split("; ")}
    pairs = filter(None, map(str.strip, written.split(";")))
    return "; ".join([*(pair for pair in pairs if pair.partition("=")[0] not in newer), from_jar])
