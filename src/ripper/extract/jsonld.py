"""Reads the JSON-LD that a page embeds, for the option `jsonld`.

Sites often break the standard, so this is not a JSON-LD processor: it ignores contexts, compares types by
their last name, and lets `jsonld_blocks` mend the JSON. Ripper's own documents are read by `graph.jsonld`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

from jmespath.visitor import TreeInterpreter

from ripper.errors import NodeError
from ripper.extract.jsonld_blocks import values_in
from ripper.extract.jsonquery import JsonQuery
from ripper.extract.literals import Budget, TooLargeError

_MENTIONS = {"item", "itemListElement", "isRelatedTo", "isSimilarTo", "isAccessoryOrSparePartFor"}
_MOST_VALUES = 1_000_000
_MOST_KEYS_SEARCHED = 200


class LinkedData:
    """All the objects that a page has in one syntax, which can be found by type and by `@id`."""

    def __init__(self, level: list[Any], broken: int = 0, *, is_cut: bool = False) -> None:
        self.broken = broken  # how many blocks could not be parsed
        self._is_cut = is_cut  # whether a block was too large or too deep to parse
        self._handed_out = 0
        self._levels: list[list[dict[str, Any]]] = []  # the objects by depth, outermost first
        while objects := list(_objects_in(level)):
            self._levels.append(objects)
            level = [
                value for each in objects for key, value in each.items() if key not in ("@context", "@graph")
            ]
        self._by_id: dict[str, dict[str, Any]] = {}  # the fullest object with each @id
        for each in self.objects():
            if isinstance(name := each.get("@id"), str) and len(each) > len(self._by_id.get(name, ())):
                self._by_id[name] = each

    @classmethod
    def parse(cls, blocks: Iterable[str], *, in_html: bool = True) -> LinkedData:
        """Read blocks of JSON-LD, and count those that cannot be read. Raises NodeError if they are huge."""
        blocks = list(blocks)
        if (
            sum(block.count("{") + block.count("[") + block.count(",") // 3 for block in blocks)
            > _MOST_VALUES
        ):
            raise NodeError("the page's JSON-LD is too large to read", kind="invalid")
        values: list[Any] = []
        broken, is_cut, budget = 0, False, Budget()
        for block in blocks:
            try:
                values += values_in(block, budget, in_html=in_html)
            except (TooLargeError, RecursionError):
                is_cut = True
            except ValueError:
                broken += 1
        return cls(values, broken, is_cut=is_cut)

    @cached_property
    def listed_ids(self) -> set[int]:
        """The `id()` of each object that is an entry of a list, or is related to another object."""
        return {
            id(self.resolve(each))
            for holder in self.objects()
            for key in _MENTIONS & holder.keys()
            for each in listed(holder[key])
        }

    def objects(self) -> Iterator[dict[str, Any]]:
        """Yield every object, outermost first."""
        for objects in self._levels:
            yield from objects

    def of_type(self, wanted: str) -> list[dict[str, Any]]:
        """Return the outermost objects of a type: a page's product, but not related ones inside it."""
        return self.of_types({last_name(wanted).casefold()})

    def of_types(self, wanted: Collection[str]) -> list[dict[str, Any]]:
        """Like `of_type`, for any of several types as `types_of` gives them."""
        for objects in self._levels:
            typed = (self.resolve(each) for each in objects if any(t in wanted for t in types_of(each)))
            if found := [each for each in typed if isinstance(each, dict)]:  # a typed `@value` is no object
                return list({id(each): each for each in found}.values())
        if self._is_cut:
            raise NodeError("the page's JSON-LD is too large or too deeply nested to read", kind="invalid")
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

    def objects_at(self, holder: dict[str, Any], name: str) -> list[dict[str, Any]]:
        """Return the objects that a property has or refers to.

        Raises NodeError once too much has been handed out: references can make a small page vast.
        """
        values = [self.resolve(each) for one in listed(property_of(holder, name)) for each in listed(one)]
        objects = [each for each in values if isinstance(each, dict)]
        self._handed_out += len(values) + sum(map(len, objects))
        if self._handed_out > _MOST_VALUES:
            raise NodeError("the page's embedded data is too large to read", kind="invalid")
        return objects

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
            return _Branches(each for one in inner for each in listed(one)) or None
        found = property_of(value, node["value"]) if isinstance(value, dict) else None
        return list(map(self._data.resolve, found)) if isinstance(found, list) else self._data.resolve(found)

    def visit_index(self, node: Any, value: Any) -> Any:
        return super().visit_index(node, listed(value))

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
        return {**node, "children": [{"type": "identity"}, *rest]}, None if base is None else listed(base)


def listed(value: Any) -> list[Any]:
    """Return a property's values, whether it has none, one or a list of them."""
    return value if isinstance(value, list) else [] if value is None else [value]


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


def types_of(value: dict[str, Any]) -> list[str]:
    """Return an object's types, by their last names and in lower case."""
    return [last_name(each).casefold() for each in listed(value.get("@type")) if isinstance(each, str)]


def property_of(value: dict[str, Any], name: str) -> Any:
    """Return a property, also if its key has other capitals or a prefix, as in `Price` or `schema:price`."""
    if name in value:
        return value[name]
    if len(value) > _MOST_KEYS_SEARCHED:
        return None
    wanted = name.lower()
    endings = (f":{wanted}", f"schema.org/{wanted}")
    return next(
        (value[key] for key in value if (low := key.lower()) == wanted or low.endswith(endings)), None
    )


def last_name(name: str) -> str:
    """Reduce a type such as `https://schema.org/Product` or `schema:Product` to `Product`."""
    return re.split("[/#:]", name.strip().rstrip("/"))[-1].strip()
