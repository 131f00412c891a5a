"""Finds the link or cursor that leads to the next page, for `html:follow`.

The config is compiled as one field, so it selects in the same way as a field of `html:extract`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ripper import limits
from ripper.errors import NodeError
from ripper.extract.compiler import Checker, state_path
from ripper.extract.conversion import values_of
from ripper.extract.document import Document, Element, absolute_url, closest_ancestor
from ripper.extract.locales import ConversionError
from ripper.extract.selection import Lookup, select, spread
from ripper.extract.spec import Field
from ripper.page import Page

_FIELD_KEYS = ("css", "xpath", "jmespath", "from", "schema", "jsonld", "attr", "regex")
FOLLOW_KEYS = (*_FIELD_KEYS, "into")


@dataclass(frozen=True)
class Follow:
    """A compiled `html:follow` config."""

    field: Field
    into: str | None  # the state path that receives a cursor, or None if the value is a link


def compile_follow(config: Mapping[str, Any]) -> Follow:
    """Raises InputError with every fault."""
    checker = Checker()
    checker.known_keys(config, FOLLOW_KEYS, "")
    if not config.keys() & {"css", "xpath", "jmespath", "from"}:
        checker.fault(
            "it does not say where the next page is.",
            'Give it "css" or "jmespath", such as "css": "a.next".',
            "",
        )
    field = checker.field("next", "", {key: config[key] for key in _FIELD_KEYS if key in config}, None)
    into = checker.text(config, "into", "", state_path)
    return checker.passed(Follow(field, None if into == "page.url" else into))


@limits.one_page()
def next_value(follow: Follow, page: Page, lookup: Lookup) -> Any:
    """Return the next page's http(s) URL, or a cursor of any JSON type.

    None means that this is the last page.
    """
    document = Document(page)
    found = select(follow.field.selection, document, document, lookup)
    for each in spread(found) if follow.into is None else found:
        raw = _value_of_element(each, follow) if isinstance(each, Element) else each
        try:
            values = list(values_of(raw, follow.field, document, None))
        except ConversionError as error:
            raise NodeError(str(error), kind="invalid") from None
        for value in values:
            if value is None or value is False or value in ("", [], {}):
                continue
            if follow.into is not None:
                return value
            if url := _page_url(value, document):
                return url
    return None


def _value_of_element(element: Element, follow: Follow) -> Any:
    """Return what an element means without `attr`: a link's address or, for a cursor, an input's value."""
    node = element.node
    if follow.into is not None and follow.field.regex is None:
        return node.attrs.get("value") or (_href(element) if "href" in node.attrs else element)
    if "href" in node.attrs:
        return _href(element)
    if element.document.is_xml or follow.field.regex is not None:
        return element
    link = node.css_first("a[href]")  # as in <li class="next"><a href=…>
    if link is None:
        link = closest_ancestor(node, "a")  # as in <a href=…><i class="next">
    return None if link is None else _href(Element(link, element.document))


def _href(element: Element) -> str | None:
    href = (element.node.attrs.get("href") or "").strip()
    return absolute_url(element.base, href) if href and not href.startswith("#") else None


def _page_url(value: Any, document: Document) -> str | None:
    if not isinstance(value, str):
        raise NodeError(
            f'the next page is {value!r:.80}, which is no URL: for a cursor, set "into"', kind="invalid"
        )
    url = absolute_url(document.base, value)
    return url.partition("#")[0] if url.startswith(("http://", "https://")) else None
