"""Finds the secrets that input puts into a URL template, such as a step graph's `targetUrl`.

The template tells two things that a value does not. Whatever fills the place of a password is one, under any
name. And the text before a secret is known, so it can be hidden there even if it is short or a plain word.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from ripper.errors import NodeError
from ripper.nodes.templates import Lookup, as_text, fill_url, placeholders_in
from ripper.settings.credentials import (
    Credential,
    credentials_in,
    is_plain,
    is_surely_credential,
    secret_keys_of,
)

_PARAMETER = re.compile(r"[?&#;]([\w.\[\]-]+)=$")
# The password of `user:password@`, or a token that stands alone before the `@`.
_BEFORE_PASSWORD = re.compile(r"//[^/?#@]*:[^/?#@]*$")
_REST_OF_LOGIN = re.compile(r"[^/?#]*@")
_LEAD_IN = re.compile(r"(?<=[?&#;])[\w.\[\]-]+=$|(?://|[?&#])(?:(?!//)[^?&#])*$")


def secret_names(template: str, lookup: Lookup = lambda _: None) -> list[str]:
    """The placeholders that hold a credential, by their own name or by their place in the URL.

    Where the place leaves doubt, as `?key=` does, the looks of the value that `lookup` gives decide.
    """
    return [
        name
        for name, before, after in placeholders_in(template)
        if is_surely_credential(name) or _is_place_of_credential(before, after, lookup(name))
    ]


def secret_input_keys(template: str, given: Mapping[str, Any] | None = None) -> list[str]:
    """The keys of the input that fill those placeholders. A key whose value is an object is not one."""
    names = secret_names(template, lambda name: (given or {}).get(name.removeprefix("input.")))
    return [key for name in names if "." not in (key := name.removeprefix("input."))]


def all_secret_keys(
    given: Mapping[str, Any], schema: Mapping[str, Any], url_templates: Iterable[str]
) -> tuple[str, ...]:
    """The keys of an input that its schema marks as secret, and those that are so by their place in a URL."""
    in_urls = (key for template in url_templates for key in secret_input_keys(template, given))
    return tuple(dict.fromkeys([*secret_keys_of(schema), *in_urls]))


def credentials_filled_in(template: str, lookup: Lookup, known: Collection[str]) -> Iterator[Credential]:
    """The credentials in the filled URL, each with the text before it. `known` values are credentials."""
    secret = secret_names(template, lookup)
    for name, before, _ in placeholders_in(template):
        value = as_text(lookup(name))
        if value and (name in secret or value in known):
            key = name.rpartition(".")[2]
            yield Credential(key, value)
            with suppress(NodeError):  # the run reports a URL that cannot be filled
                if lead_in := _LEAD_IN.search(fill_url(before, lookup)):
                    yield Credential(key, value, lead_in=lead_in[0])


def _is_place_of_credential(before: str, after: str, value: object) -> bool:
    if parameter := _PARAMETER.search(before):
        is_opaque = isinstance(value, str) and not is_plain(value)
        return is_surely_credential(parameter[1]) or (is_opaque and any(credentials_in(value, parameter[1])))
    if before.endswith("//"):
        return after.startswith(("@", ":@"))
    return bool(_BEFORE_PASSWORD.search(before) and _REST_OF_LOGIN.match(after))
