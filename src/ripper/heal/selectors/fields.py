"""Helpers for a field's config as a document writes it, and the configs that read a given element."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import orjson

from ripper.drift.landmarks import ancestors
from ripper.drift.rows import Row
from ripper.errors import InputError
from ripper.extract.compiler import compile_field
from ripper.extract.spec import Field
from ripper.heal.selectors.candidates import POSITION, row_selectors, selectors_for

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

Options = Mapping[str, Any]  # a field's config in its object form, such as {"css": "a", "attr": "href"}


def options_of(config: str | Options) -> dict[str, Any]:
    return {"css": config} if isinstance(config, str) else dict(config)


def shortest(options: Options) -> str | Options:
    return options["css"] if options.keys() == {"css"} else options


def field_of(options: Options) -> Field | None:
    """None if the options are not valid, as a selector made from a page's odd names may not be."""
    return _compiled(orjson.dumps(options))


@lru_cache(maxsize=4096)
def _compiled(options: bytes) -> Field | None:
    try:
        return compile_field(orjson.loads(options))
    except InputError:
        return None


def read_at(row: Row, node: LexborNode, reading: Options) -> Any:
    field = field_of(reading)
    return field and row.at(node).value(field)


def options_for(
    row: Row, node: LexborNode, reading: Options, *, many: bool = False
) -> Iterator[tuple[float, Options]]:
    scope = row.node if row.scope is not None else None
    if scope is not None and node.mem_id == scope.mem_id:
        yield 1.0, reading
        return
    if many and node.tag in ("ul", "ol", "div", "p", "section", "td", "dd") and node.css_first("li, a"):
        return  # a list of one element has the same text as that element
    costed = selectors_for(node, scope)
    if many:
        costed += row_selectors(node, scope)
        for parent in list(ancestors(node, scope))[:1]:
            costed += [(cost + 1, f"{css} > {node.tag}") for cost, css in row_selectors(parent, scope)[:40]]
    for cost, css in costed:
        options = {"css": css, **reading}
        field = field_of(options)
        found = row.matches(field) if field else []
        if field and many and any(each.mem_id == node.mem_id for each in found):
            yield cost, options
        elif field and found and (first := row.source(field)) is not None and first.mem_id == node.mem_id:
            # One that is right only because it comes first would break with the next thing that is added.
            yield cost + (POSITION if len(found) > 1 else 0), options
