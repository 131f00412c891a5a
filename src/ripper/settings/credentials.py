"""Tells credentials from ordinary values, in settings, input and a node's config.

A value is judged by its place (a header, a URL's userinfo), by its name and, if the name leaves doubt, by its
looks. `secrets.Secrets` then keeps what is found here out of everything that is stored or printed.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

# Sites invent their own names for keys (X-Api-Key, X-Auth), so the harmless headers are listed instead.
HARMLESS_HEADER = re.compile(
    r"accept(-\w+)?|user-agent|from|referer|dnt|cache-control|pragma|priority|content-(type|language)|range"
    r"|upgrade-insecure-requests|x-requested-with|sec-(ch|fetch|gpc)[\w-]*",
    re.IGNORECASE,
)

LOGIN = "login"  # the name of a URL's `user:password`

# These are matched against the end of a name, written as words_in_lower_case.
_CURSOR = re.compile(r"(?:page|next|continuation|cursor|sync)_?(?:token|key)$")
_SURE = re.compile(
    r"(?:pass(?:word|wort|wd|phrase|code)|secret|token|credential|authorization|cookie"
    r"|(?:api|access|secret|private|app|auth|licen[cs]e|subscription|consumer)_?key"
    r"|(?<![a-z])(?:pass|pwd?|jwt|bearer|t?otp))s?$"
)
_DOUBTFUL = re.compile(r"(?<![a-z])(?:key|auth|sig|signature|session|(?:session|sess|s|app)_?id|pin|pat)s?$")
_MAY_BE_ORDINARY = re.compile(r"(?:token|pass|cookie)s?", re.IGNORECASE)

_PLAIN = re.compile(r"[^\W\d]{1,15}(?:[ ,/-]+[^\W\d]{1,15})*|[\d .:/TZ+-]{1,25}")
_OPAQUE = re.compile(r"(?=.*\d)(?:(?=.*[a-z])(?=.*[A-Z])\S{8,}|(?=.*[A-Za-z])\S{16,})")
_USERINFO = re.compile(r"[a-z][a-z0-9+]*://([^/?#\s]+)@", re.IGNORECASE)
_PARAMETER = re.compile(r"[?&#;]([\w.\[\]-]+)=([^&#;\s]+)")
_FILLED_LATER = re.compile(r"\{\{|\$\{")
_MOST_LINK_TOKENS = 50  # beyond that, each link has its own, and searching for them all would slow the run


class Naming(Enum):
    """What a name says about its value."""

    CREDENTIAL = "password, api_key"
    DOUBTFUL = "key, session"
    ORDINARY = "query, page_token"


class Credential(NamedTuple):
    name: str
    value: str
    # If a list holds more values than this under the name, they identify its entries and are no credentials.
    most_in_a_list: float = math.inf
    site: str = ""  # of the URL that held it
    lead_in: str = ""  # the text before it in a URL. There it is hidden even if it is short or a plain word


@lru_cache(maxsize=1024)
def naming(name: str) -> Naming:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower().rstrip("_0123456789")
    if _CURSOR.search(words):
        return Naming.ORDINARY
    if _SURE.search(words):
        return Naming.CREDENTIAL
    return Naming.DOUBTFUL if _DOUBTFUL.search(words) else Naming.ORDINARY


def is_surely_credential(name: str) -> bool:
    """Whether a name leaves no doubt, whatever its value. A token may be a currency, and a pass a number."""
    return naming(name) is Naming.CREDENTIAL and not _MAY_BE_ORDINARY.fullmatch(name.rpartition(".")[2])


def is_plain(value: str) -> bool:
    """Whether `value` is words, a number or a date, which any page may hold by chance."""
    return bool(_PLAIN.fullmatch(value))


def is_credential_variable(name: str, value: str) -> bool:
    """Whether an environment variable's own name says that it holds a credential."""
    return naming(name) is Naming.CREDENTIAL or (naming(name) is Naming.DOUBTFUL and not is_plain(value))


def credentials_in(value: Any, name: str = "", *, is_secret: bool = False) -> Iterator[Credential]:
    """The credentials in a JSON value whose key is `name`. With `is_secret`, all of its texts are."""
    if isinstance(value, Mapping):
        for key, each in value.items():
            if key == "headers" and isinstance(each, Mapping):
                yield from _in_headers(each)
            else:
                yield from credentials_in(each, str(key), is_secret=is_secret)
                if naming(name) is not Naming.ORDINARY and isinstance(each, str) and _OPAQUE.fullmatch(each):
                    yield from _named(str(key), each, "", is_secret=True)  # as in "tokens": {"shop": ...}
    elif isinstance(value, list | tuple | Iterator):
        found = (one for each in value for one in credentials_in(each, name, is_secret=is_secret))
        yield from _without_identifiers(found)
    elif isinstance(value, str):
        yield from _in_url(value)
        yield from _named(name, value, "", is_secret=is_secret)
    elif type(value) is int and value >= 1000 and not name.endswith("s"):  # a PIN, but not "maxTokens"
        yield from _named(name, str(value), "", is_secret=is_secret)


def credentials_in_input(given: Mapping[str, Any], secret_keys: Iterable[str]) -> Iterator[Credential]:
    """The credentials in an input, whose schema marks `secret_keys` as such."""
    yield from credentials_in(given)
    yield from credentials_in({key: given.get(key) for key in secret_keys}, is_secret=True)


def secret_keys_of(schema: Mapping[str, Any]) -> tuple[str, ...]:
    """The properties that a JSON Schema marks as `writeOnly`, or as a password."""
    declared = (
        (key, each) for key, each in schema.get("properties", {}).items() if isinstance(each, Mapping)
    )
    return tuple(key for key, each in declared if each.get("writeOnly") or each.get("format") == "password")


def _without_identifiers(found: Iterable[Credential]) -> list[Credential]:
    """Leave out the values of a name that varies, as `key` does in a list of documents' URLs."""
    distinct = dict.fromkeys(found)
    counts = Counter((each.site, each.name) for each in distinct)
    return [each for each in distinct if counts[each.site, each.name] <= each.most_in_a_list]


def _named(name: str, value: str, site: str, *, is_secret: bool = False) -> Iterator[Credential]:
    if not value or _FILLED_LATER.search(value):
        return
    if is_secret:
        yield Credential(name, value)
    elif naming(name) is Naming.CREDENTIAL:
        may_be_a_name = name.lower() == "token" and is_plain(value)  # of a word, or of a currency
        yield Credential(name, value, 1 if may_be_a_name else _MOST_LINK_TOKENS if site else math.inf, site)
    elif naming(name) is Naming.DOUBTFUL and _OPAQUE.fullmatch(value):
        yield Credential(name, value, 1, site)


def _in_url(text: str) -> Iterator[Credential]:
    if "@" in text and (match := _USERINFO.match(text)):
        user, _, password = match[1].partition(":")
        yield from _named(LOGIN, match[1], "", is_secret=True)
        for secret in (password or user, unquote(password or user)):
            if not is_plain(secret):
                yield from _named("password", secret, "", is_secret=True)
    if "=" in text and text.startswith(("http", "ws", "/", "postgres")):
        site = text.partition("://")[2].partition("/")[0]
        for name, value in _PARAMETER.findall(text):
            for found in _named(name, value, site):
                yield found._replace(lead_in=f"{name}=") if is_surely_credential(name) else found


def _in_headers(headers: Mapping[str, Any]) -> Iterator[Credential]:
    for name, value in headers.items():
        if not isinstance(value, str) or HARMLESS_HEADER.fullmatch(name):
            yield from credentials_in(value)  # a Referer is a URL
        elif name.lower() == "cookie":
            yield from _named(name, value, "", is_secret=True)
            for cookie, _, content in (each.strip().partition("=") for each in value.split(";")):
                yield from _named(cookie, content, "", is_secret=bool(_OPAQUE.fullmatch(content)))
        elif naming(name) is not Naming.ORDINARY or _OPAQUE.fullmatch(value.rpartition(" ")[2]):
            scheme, _, rest = value.strip().partition(" ")
            yield from _named(name, rest if rest and scheme.isalpha() else value, "", is_secret=True)
