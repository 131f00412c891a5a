"""Checks whether the records that a model's answer gives are real data, or only hide the fault.

They apply both to an extraction config's records and to a step graph's result. Unlike drift detection they
need no large sample: a false alarm costs only another round, so doubt counts against the answer.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import median
from typing import Any

from ripper.drift.fields import FieldStats, columns_of
from ripper.drift.values import commonest, is_blank
from ripper.http.urls import absolute, origin_of

Records = Sequence[Mapping[str, Any]]

_MOST_GROWTH = 10  # the factor by which a field's median figure may change
JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


def as_records(result: Any) -> Records:
    """A result of any shape as a list of records. A value that is no object gets the key "result"."""
    listed = result if isinstance(result, list) else [result]
    return [each if isinstance(each, Mapping) else {"result": each} for each in listed]


def scalars_in(value: Any) -> Iterator[Any]:
    """The texts and numbers in a JSON value. True and false are left out, since they are mostly flags."""
    if isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from scalars_in(each)
    elif not is_blank(value) and not isinstance(value, bool):
        yield value


def has_data(value: Any) -> bool:
    return any(True for _ in scalars_in(value))


def outline(value: Any) -> str:
    """A value's keys and types, with none of its content."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {outline(each)}" for key, each in list(value.items())[:40]) + "}"
    if isinstance(value, list):
        return f"[{outline(value[0])}, …]" if value else "[]"
    return JSON_TYPES.get(type(value), "null")


def blank_fields(records: Records) -> Iterator[str]:
    """A fault for each field that is empty in every record."""
    for name, column in columns_of(records).items():
        if not column.cells:
            yield f'field "{name}" has no value in any record.'


def unlike_healthy(
    healthy: Records, now: Records, origins: Collection[str], *, is_same_pages: bool
) -> Iterator[tuple[str, str]]:
    """Each field whose values are unlike those of the healthy run, with how they differ.

    A link may lead only where the healthy ones did, or to `origins`, since a later node may follow it. The
    sizes of figures are compared only if both runs read the same pages.
    """
    before, after = columns_of(healthy), columns_of(now)
    for name, old in before.items():
        if not old.cells:
            continue
        new = after.get(name, FieldStats([]))
        if fault := _difference(old, new, origins, is_same_pages) or _copy_of_other_field(
            name, before, after
        ):
            yield name, fault


def _difference(
    old: FieldStats, new: FieldStats, origins: Collection[str], is_same_pages: bool
) -> str | None:
    if not new.cells:
        return "it has no value in any record"
    if old.filled.rate >= 0.9 and new.filled.rate < 0.7:
        return f"it is filled in {new.filled} records, and was in {old.filled}"
    kind = commonest(new.kinds)[0]
    if kind and kind not in old.kinds:
        return f"it gives {kind}, and gave {commonest(old.kinds)[0]} when the scraper worked"
    if len(new.counts) == 1 < len(new.cells) and len(old.counts) > max(1, len(old.cells) / 2):
        return "it is the same in every record, and was not when the scraper worked"
    if is_same_pages and old.sizes and new.sizes and _is_far(median(old.sizes), median(new.sizes)):
        return f"its figures are about {median(new.sizes):g}, and were about {median(old.sizes):g}"
    known = _origins_in(old)
    if new_origins := sorted(_origins_in(new) - known - set(origins)):
        # A field that already led to many sites is a list of external links, and may well gain another.
        return f"it leads to another site, {new_origins[0]}" if len(known) <= 2 else None
    return None


def _is_far(one: float, other: float) -> bool:
    return 0 < min(one, other) * _MOST_GROWTH < max(one, other)


def _origins_in(column: FieldStats) -> set[str]:
    urls = (absolute(each) for each in scalars_in(column.cells) if isinstance(each, str))
    return {origin_of(url) for url in urls if url}


def _copy_of_other_field(
    name: str, before: Mapping[str, FieldStats], after: Mapping[str, FieldStats]
) -> str | None:
    for other in before.keys() & after.keys() - {name}:
        if after[other].cells == after[name].cells != before[name].cells != before[other].cells:
            return f'it gives the values of "{other}"'
    return None


def blank_result_fields(result: Any) -> Iterator[str]:
    """`blank_fields` for a step graph's result.

    If the result is an object with a list of records, only the records are checked: beside them, a null or an
    empty list is often right, as for "no next page" or "no errors".
    """
    inner = (
        [each for each in result.values() if isinstance(each, list)] if isinstance(result, Mapping) else []
    )
    if not any(inner):
        yield from blank_fields(as_records(result))
    for listed in inner:
        yield from blank_fields(as_records(listed))
