"""The writes that a node can stage with `context.stage`, and the links that a crawl reports.

These are plain values that pickle, so a worker can send them. Nothing reaches the disk until
`journal.RunJournal` commits them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from ripper.engine.protocols import Effect
from ripper.errors import NodeError
from ripper.values import encode

RecordFormat = Literal["jsonl", "csv", "json"]
RECORDS_NAME = r"\w[\w-]{0,63}"


@dataclass(frozen=True, slots=True)
class Records(Effect):
    """Records for `<out>/<name>.<format>`, encoded when staged so that later edits cannot reach them."""

    lines: tuple[bytes, ...]
    format: RecordFormat = "jsonl"  # "json" is kept in the journal only: a `File` holds its text
    name: str = "records"
    identities: tuple[bytes, ...] | None = None  # for each line, the JSON list of its key fields' values
    changed_only: bool = False

    def __post_init__(self) -> None:
        if self.name != "records" and not re.fullmatch(RECORDS_NAME, self.name):
            raise NodeError(f"{self.name!r} cannot name a file of records: use letters, digits, - and _")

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
        """Encode records. `key` names the fields that identify one, so that repeats are dropped."""
        identities = tuple(_identity(record, key) for record in records) if key else None
        try:
            return cls(tuple(map(encode, records)), format, name, identities, changed_only)
        except TypeError as error:
            raise NodeError(f"a record cannot be written as JSON: {error}", kind="invalid") from None


def _identity(record: Any, key: Sequence[str]) -> bytes:
    values = [record.get(field) if isinstance(record, dict) else None for field in key]
    if all(value is None for value in values):
        # Such records would all count as repeats of the first, and vanish.
        raise NodeError(f"a record has no value for its key ({', '.join(key)})", kind="invalid")
    return encode(values, orjson.OPT_SORT_KEYS)


@dataclass(frozen=True, slots=True)
class File(Effect):
    """A whole file at `path` under `<out>`, which appears all at once."""

    path: str
    content: bytes
    distinct: bool = False  # if another item has put something else at `path`, go beside it, not over it

    def __post_init__(self) -> None:
        _check_inside(self.path)
        if not isinstance(self.content, bytes):
            raise TypeError(f"a File's content must be bytes, not {type(self.content).__name__}")


@dataclass(frozen=True, slots=True)
class Spooled(Effect):
    """A file that is already in the run's spool under `name`, to be renamed to `path` under `<out>`."""

    path: str
    name: str

    def __post_init__(self) -> None:
        _check_inside(self.path)


def _check_inside(path: str) -> None:
    parts = path.split("/")
    if re.search(r"[\\:\0]", path) or any(
        part in ("", ".", "..") or len(part.encode()) > 255 for part in parts
    ):
        raise NodeError(f"{path!r} is not a path inside the output folder")


REDIRECTS_TO = "redirects to "  # begins `SeenLink.skipped` for a link that is known by its final URL


class SeenLink(NamedTuple):
    """A URL that a crawl saw, the page that linked to it, and why it was skipped, if it was.

    If a URL is reported again, the journal keeps the first referrer and the last `skipped`.
    """

    url: str
    referrer: str | None
    skipped: str | None = None
    counted: bool = True  # whether `skipped` goes into summary.json; links that are out of scope do not
    original: str | None = None  # if it was skipped as a repeat, the URL that gives its page
    marks: str | None = None  # by which a resumed crawl knows this page's repeats: see crawl/repeats.py

    @property
    def was_taken(self) -> bool:
        """Whether the crawl queued this URL, and has not skipped it since."""
        return self.skipped is None or self.skipped.startswith(REDIRECTS_TO)


@dataclass(frozen=True)
class EarlierLinks:
    """A service: `read()` gives the links seen before this run was resumed, or in the run it replays."""

    read: Callable[[], Sequence[SeenLink]] = tuple
