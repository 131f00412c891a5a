"""What a node can ask the run to write. Nothing reaches the disk until the journal commits it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from ripper.errors import NodeError
from ripper.values import encode

RecordFormat = Literal["jsonl", "csv", "json"]


@dataclass(frozen=True, slots=True)
class Records:
    """Records for `<out>/<name>.<format>`, encoded when staged so that later edits cannot reach them."""

    lines: tuple[bytes, ...]
    format: RecordFormat = "jsonl"  # "json" is kept in the journal only: a `File` holds its text
    name: str = "records"
    identities: tuple[bytes, ...] | None = None  # for each line, the JSON list of its key fields' values
    changed_only: bool = False

    @classmethod
    def of(
        cls,
        records: Sequence[Any],
        *,
        format: RecordFormat = "jsonl",
        name: str = "records",
        key: Sequence[str] = (),
        changed_only: bool = False,
    ) -> Records:
        identities = tuple(_identity(record, key) for record in records) if key else None
        return cls(tuple(map(encode, records)), format, name, identities, changed_only)


def _identity(record: Any, key: Sequence[str]) -> bytes:
    values = [record.get(field) if isinstance(record, dict) else None for field in key]
    if all(value is None for value in values):
        # Such records would all count as repeats of the first, and vanish.
        raise NodeError(f"a record has no value for its key ({', '.join(key)})", kind="invalid")
    return encode(values, orjson.OPT_SORT_KEYS)


@dataclass(frozen=True, slots=True)
class File:
    """A whole file at `path` under `<out>`, which appears all at once."""

    path: str
    content: bytes


@dataclass(frozen=True, slots=True)
class Spooled:
    """A file that is already in the run's spool under `name`, to be renamed to `path` under `<out>`."""

    path: str
    name: str


@dataclass(frozen=True, slots=True)
class Sighting:
    """Who linked to a URL, and why the crawl left it out, if it did. A later one replaces `skipped`."""

    url: str
    referrer: str | None
    skipped: str | None = None
    counted: bool = True  # whether `skipped` goes into summary.json; links that are out of scope do not
