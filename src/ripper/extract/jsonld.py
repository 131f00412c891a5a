"""Reads the JSON-LD that a page embeds, for the option `jsonld`.

Sites often break the standard, so this is not a JSON-LD processor: it ignores contexts, compares types by
their last name, and tolerates common mistakes in the JSON. Ripper's own documents are read by
`graph.jsonld`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from jmespath.visitor import TreeInterpreter

from ripper.extract.jsonquery import JsonQuery

# Trailing commas and comments. Strings are matched too, so that nothing inside one is removed.
_STRING_OR_JUNK = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])|/\*.*?\*/|//[^\n]*', re.DOTALL)
_WRAPPING = re.compile(r"\A(?:\s|<!--|<!\[CDATA\[)+")


class LinkedData:
    """All the objects in a page's JSON-LD blocks, which can be found by type and by `@id`."""

    def __init__(self, blocks: Iterable[str]) -> None:
        self.broken = 0  # how many blocks could not be parsed
        level: list[Any] = []
        for block in blocks:
            try:
                level += _values_in(block)
            except (ValueError, RecursionError):
                self.broken += 1
        self._levels: list[list[dict[str, Any]]] = []  # the objects by depth, outermost first
        while objects := list(_objects_in(level)):
            self._levels.append(objects)
            level = [
                value for each in objects for key, value in each.items() if key not in ("@context", "@graph")
            ]
        self._by_id: dict[str, dict[str, Any]] = {}  # the fullest object with each @id
        for objects in self._levels:
            for each in objects:
                if isinstance(name := each.get("@id"), str) and len(each) > len(self._by_id.get(name, ())):
                    self._by_id[name] = each

    def of_type(self, wanted: str) -> list[dict[str, Any]]:
        """Return the outermost objects of a type: a page's product, but not related ones inside it."""
        wanted = _short(wanted)
        for objects in self._levels:
            if found := [self.resolve(each) for each in objects if wanted in _types_of(each)]:
                return list({id(each): each for each in found}.values())
        return []

    def resolve(self, value: Any) -> Any:
        """Return what a reference or a `@value` object stands for. Any other value is returned as it is."""
        if not isinstance(value, dict):
            return value
        if "@value" in value:
            return value["@value"]
        if value.keys() <= {"@id", "@type"} and isinstance(value.get("@id"), str):
            return self._by_id.get(value["@id"], value)
        return value

    def search(self, query: JsonQuery, data: Any) -> list[Any]:
        """Return the results of a query. There are several if a plain path runs through a list."""
        result = query.search(data, _Interpreter(self))
        return list(result) if isinstance(result, _Branches) else [result]


class _Branches(list[Any]):
    """The values of one key in each object of a list."""


class _Interpreter(TreeInterpreter):
    """JMESPath that follows references, and treats a value and a list of one value alike, as JSON-LD does.

    So `offers.price` and `offers[0].price` both work, whichever way the page writes `offers`.
    """

    def __init__(self, data: LinkedData) -> None:
        super().__init__()
        self._data = data

    def visit_field(self, node: Any, value: Any) -> Any:
        if isinstance(value, list):
            inner = (self.visit_field(node, self._data.resolve(each)) for each in value)
            return _Branches(each for one in inner for each in _listed(one)) or None
        found = value.get(node["value"]) if isinstance(value, dict) else None
        return list(map(self._data.resolve, found)) if isinstance(found, list) else self._data.resolve(found)

    def visit_index(self, node: Any, value: Any) -> Any:
        return super().visit_index(node, _listed(value))

    def visit_flatten(self, node: Any, value: Any) -> Any:
        return super().visit_flatten(*self._over_list(node, value))

    def visit_projection(self, node: Any, value: Any) -> Any:
        return super().visit_projection(*self._over_list(node, value))

    def visit_filter_projection(self, node: Any, value: Any) -> Any:
        return super().visit_filter_projection(*self._over_list(node, value))

    def _over_list(self, node: Any, value: Any) -> tuple[Any, Any]:
        """Evaluate a projection's left side as a list, and return the arguments for the base class."""
        left, *rest = node["children"]
        base = self.visit(left, value)
        return {**node, "children": [{"type": "identity"}, *rest]}, None if base is None else _listed(base)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _values_in(block: str) -> list[Any]:
    """Parse a block, allowing raw line breaks, comments, trailing commas and several values in a row."""
    decoder = json.JSONDecoder(strict=False)
    with suppress(ValueError):
        return [decoder.decode(block)]
    text = _WRAPPING.sub("", _STRING_OR_JUNK.sub(lambda match: match[1] or "", block))
    values: list[Any] = []
    while text and (not values or text[0] in "{["):
        value, end = decoder.raw_decode(text)
        values.append(value)
        text = text[end:].lstrip(" \t\r\n,;")
    return values


def _objects_in(values: list[Any]) -> Iterator[dict[str, Any]]:
    """Yield the objects among `values`, looking inside lists and `@graph` but no other key."""
    pending = values[::-1]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += reversed(value)
        elif isinstance(value, dict):
            yield value
            pending.append(value.get("@graph"))


def _types_of(value: dict[str, Any]) -> list[str]:
    return [_short(each) for each in _listed(value.get("@type")) if isinstance(each, str)]


def _short(name: str) -> str:
    """Reduce a type such as `https://schema.org/Product` or `schema:Product` to `product`."""
    return re.split("[/#:]", name)[-1].strip().casefold()
