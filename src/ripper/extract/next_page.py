"""Where the next page is: the config of `html:follow`, and the value that it finds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ripper.errors import NodeError
from ripper.extract.compiler import Checker, state_path
from ripper.extract.conversion import values_of
from ripper.extract.document import Document, Element, absolute_url
from ripper.extract.locales import ConversionError
from ripper.extract.selection import Lookup, select, spread
from ripper.extract.spec import Field
from ripper.page import Page

_FIELD_KEYS = ("css", "xpath", "jmespath", "from", "attr", "regex")
FOLLOW_KEYS = (*_FIELD_KEYS, "into")


@dataclass(frozen=True)
class Follow:
    field: Field
    into: str | None  # None for a link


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


def next_value(follow: Follow, page: Page, lookup: Lookup) -> Any:
    """The next page's http(s) URL, or a cursor of any JSON type. None if there is none."""
    document = Document(page)
    found = select(follow.field.selection, document, document, lookup)
    for each in spread(found) if follow.into is None else found:
        written = _written(each, follow) if isinstance(each, Element) else each
        try:
            values = list(values_of(written, follow.field, document, None))
        except ConversionError as error:
            raise NodeError(str(error), kind="invalid") from None
        for value in values:
            if value is None or value is False or value in ("", [], {}):
                continue
            if follow.into is not None:
                return value
            if url := _link(value, document):
                return url
    return None


def _written(element: Element, follow: Follow) -> Any:
    """With no `attr`, a link gives its address, and for a cursor an input gives its value."""
    node = element.node
    if follow.into is not None and follow.field.regex is None:
        return node.attrs.get("value") or (_href(element) if "href" in node.attrs else element)
    if "href" in node.attrs:
        return _href(element)
    if element.document.is_xml or follow.field.regex is not None:
        return element
    inner = node.css_first("a[href]")  # as in <li class="next"><a href=…>
    while inner is None and (parent := node.parent) is not None:  # as in <a href=…><i class="next">
        node, inner = parent, parent if parent.tag == "a" else None
    return inner and _href(Element(inner, element.document))


def _href(element: Element) -> str | None:
    href = (element.node.attrs.get("href") or "").strip()
    return absolute_url(element.document.base, href) if href and not href.startswith("#") else None


def _link(value: Any, document: Document) -> str | None:
    if not isinstance(value, str):
        raise NodeError(
            f'the next page is {value!r:.80}, which is no URL: for a cursor, set "into"', kind="invalid"
        )
    url = absolute_url(document.base, value)
    return url.partition("#")[0] if url.startswith(("http://", "https://")) else None
