"""Finds what a `Selection` matches, for `reader` and `next_page`.

A match is a whole `Document`, an `Element` or a JSON value, and so is the scope that is searched.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from ripper.errors import NodeError
from ripper.extract.document import URL_ATTRIBUTES, Document, Element, absolute_url
from ripper.extract.spec import Selection

Lookup = Callable[[str], Any]  # returns the value at a state path


def select(
    selection: Selection, scope: Any, document: Document, lookup: Lookup, *, first: bool = False
) -> list[Any]:
    """Return the matches of `selection` in `scope`. With `first`, it may stop after one."""
    if selection.schema is not None:
        return document.schema_data.select(selection.schema, selection.jmespath, selection.pick)
    if selection.state_path is not None:
        found = [lookup(selection.state_path)]
    elif selection.jsonld is not None:
        found = list(document.linked_data.of_type(selection.jsonld))
    else:
        found = [scope]
    if selection.css or selection.xpath:
        only_first = first and selection.attr is None and selection.jmespath is None
        found = _elements(selection, found[0], document, only_first) if found[0] is not None else []
    if selection.attr is not None:
        found = [_attribute(each, selection.attr) for each in found if each is not None]
    if (query := selection.jmespath) is not None:
        if selection.linked:
            found = [result for each in found for result in document.linked_data.search(query, each)]
        else:
            embedded = bool(selection.css or selection.xpath or selection.attr)
            found = [query.search(_data(each, embedded)) for each in found if each is not None]
    return [each for each in found if each is not None]


def spread(found: list[Any]) -> list[Any]:
    """Return the matches with each JSON list replaced by its elements, and without nulls."""
    return [each for one in found for each in (one if isinstance(one, list) else [one]) if each is not None]


def _elements(selection: Selection, scope: Any, document: Document, first: bool) -> list[Any]:
    """Run the CSS or XPath step. A scope that is a string is parsed as HTML."""
    if isinstance(scope, str):
        scope = document.fragment(scope)
    if whole := isinstance(scope, Document):
        node, owner = scope.root, scope
    elif isinstance(scope, Element):
        node, owner = scope
    else:
        raise NodeError('"css" and "xpath" cannot search a JSON value: use "jmespath"', kind="invalid")
    if selection.xpath is not None:
        return owner.xpath(selection.xpath, node)
    assert selection.css is not None
    if whole and selection.css.tag and not owner.is_xml:
        matches = owner.page.tree.tags(selection.css.tag)
        return [Element(match, owner) for match in (matches[:1] if first else matches)]
    if first:
        match = selection.css.first(node, with_self=whole)
        return [] if match is None else [Element(match, owner)]
    return [Element(match, owner) for match in selection.css.all(node, with_self=whole)]


def _attribute(found: Any, name: str) -> str | None:
    if isinstance(found, Document):
        found = Element(found.root, found)
    if not isinstance(found, Element):
        raise NodeError(f'only an element has attributes, so "attr": "{name}" cannot be read', kind="invalid")
    for key, value in found.node.attributes.items():
        if key.lower() == name:  # SVG's and XML's keep their capitals
            text = (value or "").strip()
            return absolute_url(found.document.base, text) if text and name in URL_ATTRIBUTES else text
    return None


def _data(found: Any, embedded: bool) -> Any:
    """Return the JSON that JMESPath should search.

    A string is parsed only if it came from markup (`embedded`).
    """
    if isinstance(found, Document):
        return found.page.json
    if isinstance(found, Element):
        return _embedded_json(found.node.text())
    return _embedded_json(found) if embedded and isinstance(found, str) else found


def _embedded_json(text: str) -> Any:
    """Parse the JSON that an element or attribute holds, alone or assigned as in `window.data = {…};`."""
    text = text.strip()
    if not text:
        return None
    assigned = None if text[0] in "{[" else re.search(r"=\s*(?=[{\[])", text)
    try:
        if assigned:
            return json.JSONDecoder(strict=False).raw_decode(text, assigned.end())[0]
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise NodeError(f"what it selects is not JSON: {error}", kind="invalid") from None
