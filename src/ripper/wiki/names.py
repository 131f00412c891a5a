"""Normalises page titles as a particular wiki does.

Each wiki has its own names for namespaces, and its own interwiki prefixes. `client` fetches them once, and
`article`, `plaintext` and `listing` use them to compare titles.
"""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

MEDIA, MAIN, FILE, TEMPLATE, CATEGORY = -2, 0, 6, 10, 14

_CANONICAL = {MEDIA: "Media", MAIN: "", FILE: "File", TEMPLATE: "Template", CATEGORY: "Category"}
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")
_CALL_PREFIX = re.compile(r"\s*(?:(?:safe)?subst|msg(?:nw)?|raw):", re.IGNORECASE)


class Title(NamedTuple):
    """A normalised title. `name` is without the namespace's prefix."""

    namespace: int
    name: str


@dataclass(frozen=True)
class Names:
    """One wiki's namespaces and interwiki prefixes. The defaults are those that every wiki accepts."""

    prefixes: Mapping[int, str] = field(default_factory=_CANONICAL.copy)
    # The number of a namespace by each of its names and aliases, in lower case.
    namespaces: Mapping[str, int] = field(
        default_factory=lambda: {"image": FILE} | {name.lower(): n for n, name in _CANONICAL.items() if name}
    )
    case_sensitive: frozenset[int] = frozenset()  # in other namespaces, titles start with a capital
    interwikis: frozenset[str] = frozenset()
    languages: frozenset[str] = frozenset()  # the interwikis whose links go to the sidebar, not the text

    def title(self, text: str, default: int = MAIN) -> Title:
        """Return the page that a link or a call means. With a leading colon, `default` does not apply."""
        text = unicodedata.normalize("NFC", html.unescape(unquote(text))).partition("#")[0]
        text = " ".join(_DIRECTION_MARKS.sub("", text).replace("_", " ").split())
        if text.startswith(":"):
            text, default = text[1:].lstrip(), MAIN
        prefix, colon, rest = text.partition(":")
        if colon and (known := self.namespaces.get(prefix.rstrip().lower())) is not None:
            text, default = rest.lstrip(), known
        first = text[:1].upper()
        if default not in self.case_sensitive and len(first) == 1:  # "ß" does not become "SS"
            text = first + text[1:]
        return Title(default, text)

    def template(self, call: str) -> Title:
        """Return the page that `{{call}}` includes, ignoring prefixes such as `subst:`."""
        while prefix := _CALL_PREFIX.match(call):
            call = call[prefix.end() :]
        return self.title(call, TEMPLATE)

    def full(self, title: Title) -> str:
        """Return the title with the wiki's own prefix for its namespace."""
        prefix = self.prefixes.get(title.namespace)
        return f"{prefix}:{title.name}" if prefix else title.name

    def interwiki(self, link: str) -> str | None:
        """Return the prefix of a link that leads to another wiki, or None for any other link."""
        prefix, colon, _ = link.strip().lstrip(":").partition(":")
        prefix = prefix.strip().lower()
        return prefix if colon and prefix in self.interwikis and prefix not in self.namespaces else None


def names_of(site: Mapping[str, Any]) -> Names:
    """Build a wiki's `Names` from the API's reply to `meta=siteinfo`."""
    usual = Names()
    spaces, interwikis = site.get("namespaces", {}).values(), site.get("interwikimap", ())
    named = [(each.get(key), each["id"]) for each in spaces for key in ("name", "canonical")]
    named += [(each.get("alias"), each["id"]) for each in site.get("namespacealiases", ())]
    return Names(
        {**usual.prefixes, **{each["id"]: each["name"] for each in spaces}},
        {**usual.namespaces, **{name.lower(): number for name, number in named if name}},
        frozenset(each["id"] for each in spaces if each.get("case") == "case-sensitive"),
        frozenset(each["prefix"] for each in interwikis),
        frozenset(each["prefix"] for each in interwikis if "language" in each),
    )
