"""Tells from a URL whether it is the page at which the run logged in. `session` asks about redirects."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from ripper.http.urls import host_of

_LOGIN_WORD = re.compile(r"(?i)(log|sign)[-_]?(in|on)(?![a-z])|/(auth|authorize|sso)/?$")
_USUAL_PATH = re.compile(r"(?i)(/(users?|accounts?|auth|admin|customer))*/(log|sign)[-_]?in(\.\w+)?/?")
_WAY_BACK = re.compile(r"(?i)next|return|redir|continue|dest|back|goto|from|came")


@dataclass(frozen=True, slots=True)
class LoginPage:
    """A login's address, without the parameters that say where to go afterwards."""

    place: tuple[str, str]  # the host and the path
    parameters: frozenset[tuple[str, str]]  # which tell it from other pages, as in index.php?title=Login
    is_only_for_login: bool  # if not, as with a home page that has the form, only its content can tell

    @classmethod
    def at(cls, url: str, *, landing: str = "", has_password: bool = False) -> LoginPage:
        """`landing` is the URL at which the login ended, and `has_password` describes its form."""
        place = _place(url)
        is_landing = bool(landing) and place == _place(landing)
        if _LOGIN_WORD.search(place[1]):
            return cls(place, frozenset(), True)
        parameters = frozenset(pair for pair in _parameters(url) if not _WAY_BACK.search(pair[0]))
        is_named = any(_LOGIN_WORD.search(f"{name}={value}") for name, value in parameters)
        return cls(place, parameters, is_named or (has_password and bool(place[1]) and not is_landing))

    def matches(self, url: str) -> bool:
        return _place(url) == self.place and self.parameters <= _parameters(url)


def is_usual_login_path(url: str) -> bool:
    """Whether the path is one such as /login or /users/sign_in, which sites use for nothing else."""
    return _USUAL_PATH.fullmatch(urlsplit(url).path) is not None


def _place(url: str) -> tuple[str, str]:
    return host_of(url), urlsplit(url).path.partition(";")[0].rstrip("/")


def _parameters(url: str) -> set[tuple[str, str]]:
    return set(parse_qsl(urlsplit(url).query, keep_blank_values=True))
