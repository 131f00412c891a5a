"""The writes that a node can stage with `context.stage`, and the links that a crawl reports.

These are plain values that pickle, so a worker can send them. Nothing reaches the disk until
`journal.RunJournal` commits them.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from ripper.engine.protocols import Effect, FileEffect
from ripper.errors import FailureKind, NodeError
from ripper.store.folder import PENDING
from ripper.store.targets import TARGET_MARK
from ripper.values import encode

RECORDS_NAME = r"\w[\w-]{0,63}"
ROWS_READ = "rowsRead"  # the key under which an extraction notes, in its trace, how many rows it found
ROWS_KEPT, LEFT_OUT = "kept", "leftOut"  # and those for how many passed its `where`, and how many did not
BLANK = "blank"  # that under which a Markdown node notes that its page had nothing to read
# How the documents of `error:capture` are known. They stand for failures, so they do not count as output.
TYPE_FIELD, ERROR_TYPE = "_type", "error"
ERROR_LINE_START = f'{{"{TYPE_FIELD}":"{ERROR_TYPE}","url":'
ERROR_FILE_ENDING = ".error.json"
_FORMATS = ("jsonl", "csv", "json")


@dataclass(frozen=True, slots=True)
class BadRows(Effect):
    """Rows of a page that failed while others went on. Each becomes a failure of its own."""

    placement: str | None  # None for the one that made the records
    causes: tuple[tuple[FailureKind, str], ...]  # each row's kind of failure, and message


@dataclass(frozen=True, slots=True)
class Records(Effect):
    """Records for `<out>/<name>.<format>`, encoded when staged so that later edits cannot reach them."""

    lines: tuple[bytes, ...]
    format: str = "jsonl"  # "json" is kept in the journal only, and so is the format of a `targets.Target`
    name: str = "records"
    identities: tuple[bytes, ...] | None = None  # for each line, the JSON list of its key fields' values
    changed_only: bool = False
    blank_keys: BadRows | None = None  # the records that were left out because they have no key
    partly_blank: tuple[int, ...] = ()  # the positions in `lines` of those that lack a part of their key
    once_per_page: bool = False  # drop a line that another item has written from the same page
    ignore: tuple[str, ...] = ()  # the fields that `changed_only` does not compare

    def __post_init__(self) -> None:
        if self.format not in _FORMATS and TARGET_MARK not in self.format:
            cure = 'use "jsonl" or "csv", and the node records:append for other formats'
            raise NodeError(f"records cannot be written as {self.format!r}: {cure}")
        if self.name != "records" and not re.fullmatch(RECORDS_NAME, self.name):
            raise NodeError(f"{self.name!r} cannot name a file of records: use letters, digits, - and _")

    @classmethod
    def of(
        cls,
        records: Sequence[Any],
        *,
        format: str = "jsonl",
        name: str = "records",
        key: Sequence[str] = (),
        changed_only: bool = False,
        ignore: Sequence[str] = (),
    ) -> Records:
        """Encode records. `key` names the fields that identify one, so that repeats are dropped.

        A record whose key is blank fails alone. If all are, this raises NodeError.
        """
        key = [key] if isinstance(key, str) else key
        lines: list[bytes] = []
        identities, blank, partly_blank = [], [], []
        try:
            for number, record in enumerate(records, 1):
                values = [record.get(field) if isinstance(record, dict) else None for field in key]
                if key and all(map(_is_blank, values)):
                    blank.append(number)  # such records would all count as repeats of the first
                    continue
                if len(key) > 1 and any(map(_is_blank, values)):
                    partly_blank.append(len(lines))
                lines.append(_compact(encode(record)))
                if key:
                    identities.append(_compact(encode(values, orjson.OPT_SORT_KEYS)))
        except TypeError as error:
            raise NodeError(f"a record cannot be written as JSON: {error}", kind="invalid") from None
        problem = f"has no value for its key ({', '.join(key)})"
        if blank and not lines:
            raise NodeError(f"a record {problem}", kind="invalid")
        bad = BadRows(None, tuple(("invalid", f"record {n} {problem}") for n in blank)) if blank else None
        keys = tuple(identities) if key else None
        ignored = (ignore,) if isinstance(ignore, str) else tuple(ignore)
        return cls(tuple(lines), format, name, keys, changed_only, bad, tuple(partly_blank), ignore=ignored)


def bad_rows_of(effect: Effect) -> BadRows | None:
    """The failed rows that an effect reports, if any."""
    if isinstance(effect, Records):
        return effect.blank_keys
    return effect if isinstance(effect, BadRows) else None


def _is_blank(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value in ([], {})


def _compact(text: bytes) -> bytes:
    """A copy of what orjson returned, which holds on to a buffer of 4 kB however short it is."""
    return bytes(memoryview(text))


@dataclass(frozen=True, slots=True)
class File(FileEffect):
    """A whole file at `path` under `<out>`, which appears all at once."""

    path: str
    content: bytes
    distinct: bool = False  # if another item has put something else at `path`, go beside it, not over it

    def __post_init__(self) -> None:
        _check_inside(self.path)
        if not isinstance(self.content, bytes):
            raise TypeError(f"a File's content must be bytes, not {type(self.content).__name__}")


@dataclass(frozen=True, slots=True)
class Spooled(FileEffect):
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
    if f"{path}/".lower().startswith(PENDING):
        raise NodeError(
            f"{path!r} is in {PENDING}, which is for runs that are not yet published: use another name"
        )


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
    marks: str | None = None  # by which a replayed crawl knows this page's repeats: see crawl/repeats.py


@dataclass(frozen=True)
class LinkLog:
    """A service by which a crawl puts links in the journal at once. They have no key, and may be repeated."""

    observe: Callable[[Sequence[SeenLink]], Awaitable[None]] | None = None

    async def add(self, links: Sequence[SeenLink]) -> None:
        if self.observe:
            await self.observe(links)


@dataclass(frozen=True)
class EarlierLinks:
    """A service: `read()` gives the links that this run has seen so far, or the run that it replays."""

    read: Callable[[], Iterable[SeenLink]] = tuple
    is_replay: bool = False
