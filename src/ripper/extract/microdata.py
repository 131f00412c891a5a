"""Reads a page's microdata and RDFa into objects of the same shape as JSON-LD's, for `schema`.

Both mark items and their properties with attributes, so one walk of the tree serves both. It runs on the
tree that selectors use, so a property's text is what a `css` field would give.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ripper.errors import NodeError
from ripper.extract.document import absolute_url
from ripper.extract.jsonld import last_name
from ripper.extract.text import fold, names, text_of_figures, visible_text

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode


@dataclass(frozen=True)
class Syntax:
    """The names of the attributes with which a syntax marks its data."""

    scopes: tuple[str, ...]  # any of these starts an item
    type: str
    property: str
    id: str


MICRODATA = Syntax(("itemscope", "itemtype"), "itemtype", "itemprop", "itemid")
RDFA = Syntax(("typeof",), "typeof", "property", "resource")

_LINKS = {"a": "href", "area": "href", "link": "href", "object": "data"} | dict.fromkeys(
    ("audio", "embed", "iframe", "img", "source", "track", "video"), "src"
)
_VALUES = {"data": "value", "input": "value", "meter": "value", "time": "datetime"}
# Sites put these on links, and mean the link's text.
_TEXTS = names("name headline sku price brand author category recipeIngredient ingredients recipeCategory")
_PRICES = names("price lowPrice highPrice")
# An item has one of each of these. A second belongs to something inside it that has no scope of its own.
_SINGLE = names("name headline description url sku productID priceCurrency availability")
# Sites may mark the whole list, and not each entry.
_LISTS = names("recipeIngredient ingredients")
_STRUCK_OUT = names("del s strike")
# Properties that nest are read once for each level, so the work is counted and not only the elements.
_MOST_STEPS = 1_000_000
_STEPS_FOR_A_PROPERTY = 5
_CHARACTERS_IN_A_STEP = 50

_Property = tuple["LexborNode", "dict[str, Any] | None"]  # its element, and the item that this starts


@dataclass
class _Item:
    data: dict[str, Any]
    properties: dict[str, list[_Property]] = field(default_factory=lambda: defaultdict(list))


def read_items(root: LexborNode, syntax: Syntax, base: str | None) -> list[dict[str, Any]]:
    """Return the top-level items. Raises NodeError if there is too much to read."""
    if root.css_first(f"[{syntax.type}]") is None:
        return []
    return _Walk(syntax, base).items(root)


class _Walk:
    def __init__(self, syntax: Syntax, base: str | None) -> None:
        self._syntax = syntax
        self._base = base
        self._steps = 0

    def items(self, root: LexborNode) -> list[dict[str, Any]]:
        syntax = self._syntax
        referrers = self._referrers(root)
        items: list[_Item] = []
        top: list[dict[str, Any]] = []
        referred: list[tuple[int, str, _Property]] = []
        by_element: dict[int, _Item] = {}
        # Each element goes with the item around it, and with the elements whose `itemref` leads to it.
        pending: list[tuple[LexborNode, _Item | None, list[int]]] = [(root, None, [])]
        while pending:
            node, owner, borrowers = pending.pop()
            attributes = node.attributes
            borrowers = referrers.get(attributes.get("id") or "", borrowers)
            properties = self._property_names(attributes.get(syntax.property) or attributes.get("rel"), node)
            item = None
            if any(scope in attributes for scope in syntax.scopes):
                item = by_element[node.mem_id] = _Item(self._identity(attributes))
                items.append(item)
                if not (properties and (owner or borrowers)):
                    top.append(item.data)
            self._spend(1 + _STEPS_FOR_A_PROPERTY * len(properties) * (1 + len(borrowers)))
            for name in properties:
                found = (node, item.data if item else None)
                if owner is not None:
                    owner.properties[name].append(found)
                referred += [(borrower, name, found) for borrower in borrowers]
            inner = (item, []) if item else (owner, borrowers)
            pending += [(child, *inner) for child in node.iter() if child.is_element_node][::-1]
        for borrower, name, found in referred:
            # An item that borrows from others is not lent in turn, since the two could form a cycle.
            if borrower in by_element and "itemref" not in found[0].attributes:
                by_element[borrower].properties[name].append(found)
        for item in items:
            for name, all_found in item.properties.items():
                if values := self._values(name, all_found):
                    item.data[name] = values if len(values) > 1 else values[0]
            if link := _link_of_name(item):
                item.data.setdefault("url", absolute_url(self._base, link))
        return top

    def _referrers(self, root: LexborNode) -> dict[str, list[int]]:
        """Return the items that name each element id in their `itemref`."""
        referrers = defaultdict(list)
        for node in root.css("[itemscope][itemref]") if self._syntax is MICRODATA else ():
            for name in (node.attrs.get("itemref") or "").split():
                referrers[name].append(node.mem_id)
        return referrers

    def _property_names(self, written: str | None, node: LexborNode) -> list[str]:
        if not written:
            return []
        # RDFa may also link one item to another with `rel`.
        if self._syntax.property not in node.attrs and not (self._syntax is RDFA and "typeof" in node.attrs):
            return []
        own = (
            each for each in written.split() if not each.startswith(("og:", "fb:", "twitter:", "product:"))
        )
        return list(dict.fromkeys(map(last_name, own)))

    def _identity(self, attributes: dict[str, str | None]) -> dict[str, Any]:
        data: dict[str, Any] = {}
        if types := [last_name(each) for each in (attributes.get(self._syntax.type) or "").split()]:
            data["@type"] = types if len(types) > 1 else types[0]
        if name := attributes.get(self._syntax.id):
            data["@id"] = name
        return data

    def _values(self, name: str, found: list[_Property]) -> list[Any]:
        if name in _PRICES:
            found = [each for each in found if not _is_struck_out(each[0])]
        elif name in ("name", "headline"):
            found = sorted(found, key=lambda each: each[0].tag != "h1")
        elif name in _LISTS and len(found) == 1 and found[0][1] is None:
            found = [(entry, None) for entry in found[0][0].css("li")] or found
        values = [value for node, item in found if (value := item or self._value(name, node))]
        if name in _PRICES and len(values) > 1:
            stated = [each for node, _ in found if (each := fold(node.attrs.get("content") or ""))] or values
            return stated[:1] if all(each == stated[0] for each in stated) else []
        return values[:1] if name in _SINGLE else values

    def _value(self, name: str, node: LexborNode) -> str:
        attributes, tag = node.attributes, node.tag or ""
        if stated := fold(attributes.get("content") or attributes.get(_VALUES.get(tag, "")) or ""):
            return stated
        link = attributes.get(_LINKS.get(tag, "")) or attributes.get("resource")
        if link and name not in _TEXTS:
            return absolute_url(self._base, link)
        self._spend(sum(1 for _ in node.traverse()))
        text = text_of_figures(node) if name in _PRICES else visible_text(node)
        self._spend(len(text) // _CHARACTERS_IN_A_STEP)
        return text

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise NodeError('the page has too much microdata or RDFa to read: use "css"', kind="invalid")


def _link_of_name(item: _Item) -> str | None:
    """Return where an item's name leads. That is how a related product's card shows that it is one."""
    names = [node for node, inner in item.properties.get("name", ()) if inner is None]
    if len(names) != 1:
        return None
    for node in (names[0], names[0].parent, next(names[0].iter(), None)):
        if node is not None and node.tag == "a" and (link := node.attrs.get("href")):
            return None if link.startswith(("#", "javascript:")) else link
    return None


def _is_struck_out(node: LexborNode) -> bool:
    return node.tag in _STRUCK_OUT or (node.parent is not None and node.parent.tag in _STRUCK_OUT)
