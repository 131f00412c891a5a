"""Field configs as a document writes them, and the configs that read a given element.

A field's options fall in two parts. Its locator (`css`, `jmespath` and so on) says where the value is. Its
*reading* (`attr`, `regex`, `as`, `locale`) says how to get the value from that element. `value_search` works
out the reading, and `options_for` adds the selectors of `candidates` to it.
"""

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
from ripper.heal.selectors.candidates import POSITION_COST, row_selectors, selectors_for

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

Options = Mapping[str, Any]  # a field's config in its object form, such as {"css": "a", "attr": "href"}


def options_of(config: str | Options) -> dict[str, Any]:
    """A field's config in its object form. A bare string is a CSS selector."""
    return {"css": config} if isinstance(config, str) else dict(config)


def shortest(options: Options) -> str | Options:
    """The inverse of `options_of`: a bare selector if there is no other option."""
    return options["css"] if options.keys() == {"css"} else options


def field_of(options: Options) -> Field | None:
    """The compiled field, or None if it is invalid, as a selector made from a page's odd names may be."""
    return _compiled(orjson.dumps(options))


@lru_cache(maxsize=4096)
def _compiled(options: bytes) -> Field | None:
    try:
        return compile_field(orjson.loads(options))
    except InputError:
        return None


def read_at(row: Row, node: LexborNode, reading: Options) -> Any:
    """The value that `reading` gets from `node` itself."""
    field = field_of(reading)
    return field and row.at(node).value(field)


def options_for(
    row: Row, node: LexborNode, reading: Options, *, many: bool = False
) -> Iterator[tuple[float, Options]]:
    """The field configs that read `node` in `row`, each with its cost.

    With `many`, the node need only be among the matches; the caller adds the `all` option.
    """
    scope = row.node if row.scope is not None else None
    if scope is not None and node.mem_id == scope.mem_id:
        yield 1.0, reading
        return
    if many and node.tag in ("ul", "ol", "div", "p", "section", "td", "dd") and node.css_first("li, a"):
        return  # this is the list itself, which has the same text as its only item
    costed = selectors_for(node, scope)
    if many:
        costed += row_selectors(node, scope)
        for parent in list(ancestors(node, scope))[:1]:
            costed += [(cost + 1, f"{css} > {node.tag}") for cost, css in row_selectors(parent, scope)[:40]]
    for cost, css in costed:
        options = {"css": css, **reading}
        field = field_of(options)
        if field is None or not (found := row.matches(field)):
            continue
        if many and any(each.mem_id == node.mem_id for each in found):
            yield cost, options
        elif (first := row.source(field)) is not None and first.mem_id == node.mem_id:
            # Being the first of several matches is as fragile as a position.
            yield cost + (POSITION_COST if len(found) > 1 else 0), options
