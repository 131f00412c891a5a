"""CSS selectors that search inside an element as a browser's `querySelectorAll` does.

selectolax's engine, lexbor, does the matching. This module adds what it lacks: `:scope`, a leading
combinator as in `> li`, and `:contains()`. `Tree` refuses a search that would take too long.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ripper.errors import Fault, InputError

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

# lexbor has no `:scope`, so the scope element is given this attribute for the length of one search.
_SCOPE = "data-ripper-scope"
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(
    rf""":contains\(\s*(?P<text>{_STRING}|[^()"']+?)\s*\)|:scope\b|{_STRING}|\\.|.""", re.DOTALL
)
_NOT_EARLY = re.compile(r":nth-(?!(?:child|of-type)\(\s*[1-9]\d{0,2}\s*\))")
_CHAIN_TOKEN = re.compile(
    rf"{_STRING}|/\*.*?\*/|\\[\da-fA-F]{{1,6}}\s?|\\.|\s*[>+~]\s*|\s+|.", re.DOTALL | re.ASCII
)


_PLACEHOLDER = re.compile(r"\{\{\s*[A-Za-z_][\w.-]*\s*\}\}")


def without_placeholder(source: str) -> str:
    """Return a selector of any language, but refuse one with `{{path}}`: it would quietly match nothing."""
    if found := _PLACEHOLDER.search(source):
        cure = (
            'Read a value from state with "from", or choose among the matches in a node of your own.'
            " To match the braces themselves in CSS or a regex, write \\{\\{."
        )
        raise InputError(Fault(f"{found[0]} is not filled in a selector.", cure))
    return source


class Compound(NamedTuple):
    """The part of a selector that describes one element, such as `li.new:nth-child(2)`."""

    combinator: str  # the one before it, or "" for the first
    query: str
    counted: str | None  # selects the elements whose place among their siblings must be counted


Chain = tuple[Compound, ...]


@dataclass(frozen=True, slots=True)
class Css:
    """A selector that is known to be valid. Make one with `compile`."""

    source: str
    tag: str | None  # set if the selector is a bare tag name, which a whole page finds at half the cost
    _query: str  # the selector as lexbor is given it
    _scoped: bool  # it refers to the scope element, by `:scope` or a leading combinator
    _from_sibling: bool  # it leads from the scope element to a sibling, so the search starts at the parent
    _chains: tuple[Chain, ...]  # those of its selectors that can be slow
    _chains_to_first: tuple[Chain, ...]  # the same, for a search that stops at its first match

    @classmethod
    @lru_cache(maxsize=4096)  # a repair tries the same candidates on page after page
    def compile(cls, source: str) -> Css:
        """Raises InputError for a selector that is not valid."""
        from selectolax.lexbor import LexborHTMLParser, SelectolaxError

        without_placeholder(source)
        query = ", ".join(
            f"[{_SCOPE}] {part}" if part[:1] in (">", "+", "~") else part for part in _parts(source)
        )
        try:
            LexborHTMLParser("").css(query)
        except (SelectolaxError, UnicodeError):
            raise InputError(Fault(f'"{source}" is not a valid CSS selector.', _cure(source))) from None
        tag = query if re.fullmatch(r"[a-z][a-z0-9]{0,15}", query) else None
        from_sibling = bool(re.search(rf"{_SCOPE}\]\S*?\s*[+~]", query))
        chains = [_chain(part) for part in _parts(query)]
        slow, slow_to_first = (tuple(filter(_can_be_slow, each)) for each in (chains, map(_to_first, chains)))
        return cls(source, tag, query, _SCOPE in query, from_sibling, slow, slow_to_first)

    def all(self, node: LexborNode, *, with_self: bool = False) -> list[LexborNode]:
        """Return the matches inside `node`, each once and in document order.

        `with_self` lets `node` match.
        """
        if not self._scoped:
            if self._chains:
                self._check(node, self._chains)
            found = node.css(self._query)
            if found and not with_self and found[0].mem_id == node.mem_id:
                found = [each for each in found if each.mem_id != node.mem_id]
        else:
            node.attrs[_SCOPE] = ""
            try:
                self._check(node, self._chains)
                found = ((node.parent or node) if self._from_sibling else node).css(self._query)
            finally:
                del node.attrs[_SCOPE]
        # lexbor gives an element once for each selector of a list that it matches.
        return list({each.mem_id: each for each in found}.values()) if "," in self._query else found

    def first(self, node: LexborNode, *, with_self: bool = False) -> LexborNode | None:
        if not self._scoped:
            if self._chains_to_first:
                self._check(node, self._chains_to_first)
            found = node.css_first(self._query)
            if found is None or with_self or found.mem_id != node.mem_id:
                return found
        return next(iter(self.all(node, with_self=with_self)), None)

    def _check(self, node: LexborNode, chains: tuple[Chain, ...]) -> None:
        # Only a `Tree` can check, and importing that class here would load the parser at start-up.
        if check := getattr(node.parser, "check_search", None):
            check(self.source, chains, node)


def _chain(selector: str) -> Chain:
    """Split a valid selector, which is not a list, at its combinators."""
    parts, depth = [["", ""]], 0
    for token in _CHAIN_TOKEN.findall(selector):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        sign = token.strip(" \t\r\n\f")
        if not depth and sign in ("", ">", "+", "~"):
            parts.append([sign or " ", ""])
        elif not token.startswith("/*"):
            parts[-1][1] += token
    return tuple(Compound(combinator, query, _counted(query)) for combinator, query in parts)


def _counted(query: str) -> str | None:
    """Return what stands before a compound's `:nth-`, or None if it has none."""
    depth = outer = 0
    for token in _CHAIN_TOKEN.finditer(query):
        if token[0] == ":" and not depth:
            outer = token.start()
        if query.startswith(":nth-", token.start()):
            return query[:outer] or "*"
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
    return None


def _to_first(chain: Chain) -> Chain:
    """A place such as `:nth-child(2)` is found early in a list, before much has been counted."""
    return tuple(each if _NOT_EARLY.search(each.query) else each._replace(counted=None) for each in chain)


def _can_be_slow(chain: Chain) -> bool:
    """One descendant combinator alone is not, at any depth that `parse_html` lets in."""
    upward = sum(each.combinator == " " for each in chain)
    is_whole = all(each.query for each in chain)  # a comment can hide a combinator's place
    return is_whole and (upward > 1 or any(each.combinator == "~" or each.counted for each in chain))


def _parts(source: str) -> list[str]:
    """Split a selector list, and rewrite `:scope` and `:contains()` in terms that lexbor has."""
    parts, depth = [""], 0
    for match in _TOKEN.finditer(source):
        token = match[0]
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token == "," and not depth:
            parts.append("")
        elif token == ":scope":
            parts[-1] += f"[{_SCOPE}]"
        elif text := match["text"]:
            own = f":lexbor-contains({text})" if text[0] in "\"'" else f':lexbor-contains("{text}")'
            parts[-1] += f":is({own}, :has({own}))"
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def _cure(source: str) -> str:
    """Return advice for an invalid selector that looks like Scrapy's CSS, XPath or JMESPath."""
    if "::text" in source:
        return "Leave out ::text: a field gives its element's text."
    if source.startswith(("/", "./", "(/")):
        return 'XPath is written as {"xpath": …}.'
    if re.search(r"\[(?:\*|\d*|\?.*)\]", source):
        return 'JMESPath is written as {"jmespath": …}.'
    if attribute := re.search(r"::attr\((.*?)\)|@([\w-]+)$", source):
        name = attribute[1] or attribute[2]
        apart = f'the attribute apart: {{"css": …, "attr": "{name}"}}.'
        if name == "href":
            return f"Leave out {attribute[0]}: to follow a link, select its element. In a field, name {apart}"
        return f"Name {apart}"
    return ""
