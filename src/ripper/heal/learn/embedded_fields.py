"""Finds an example of `ripper learn` in the page's embedded data.

A short value may be under a key by chance, as a 5 is under `bestRating`. So the key must have the field's
name, unless the example is the thing's title, a long text or a list.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ripper.drift.rows import Row
from ripper.extract.text import fold, visible_text
from ripper.heal.selectors.embedded import properties_for
from ripper.heal.selectors.fields import Options, field_of
from ripper.heal.selectors.likeness import SAME_TEXT, letters, likeness
from ripper.heal.selectors.value_search import is_same

_LONG_TEXT = 30  # characters
_SHORTEST_START = 12  # letters, for an example that is only the start of an item


def embedded_fields(name: str, values: Sequence[Any], reading: Options, page: Row) -> Iterator[Options]:
    """The fields that give the example `values` by `reading`, best first. Several values make a list."""
    is_list = len(values) > 1
    is_telling = sum(len(value) for value in values if isinstance(value, str) and " " in value) >= _LONG_TEXT
    for each in properties_for(name, page):
        options = {**each.options, **reading, **({"all": True} if is_list else {})}
        field = field_of(options)
        if field is None or not (each.is_called(name) or each.is_title or is_telling):
            continue
        if is_list:
            items = page.value(field) or ()
            if all(any(_is_item(value, item) for item in items) for value in values):
                yield options
        elif each.query is None and _is_value(values[0], page.value(field)):
            yield options


def is_page_subject(options: Options, page: Row) -> bool:
    """Whether a field reads the thing that the page is named after, and not a featured item of a list."""
    field = field_of({"schema": options["schema"], "jmespath": "name || headline"})
    name = letters(str((field and page.value(field)) or ""))
    return bool(name) and any(name in letters(visible_text(each)) for each in page.node.css("h1, title"))


def _is_value(example: Any, value: Any) -> bool:
    if isinstance(example, str) and isinstance(value, str | int):
        return example.casefold() == fold(str(value)).casefold()
    return is_same(example, value)


def _is_item(example: Any, item: Any) -> bool:
    """The page and its data often punctuate an item differently, and only the page has its tick box."""
    if not isinstance(example, str) or not isinstance(item, str) or "://" in item[:8]:
        return is_same(example, item)
    is_start = len(letters(example)) >= _SHORTEST_START and letters(item).startswith(letters(example))
    return is_start or likeness(example, item) >= SAME_TEXT
