"""The `urls` and `items` that a run starts from, streamed from their files.

The runner calls `url_list` and `item_list`, which check only the start of a file so that a run begins at
once. `ripper validate` calls `list_faults`, which reads to the end. `ripper.textfile` decodes the lines, and
`table` handles CSV.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from hashlib import blake2b, file_digest
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, overload

from ripper.errors import Fault, InputError
from ripper.jsonfile import parse_json, read_json
from ripper.project.lists.table import CsvTable, item_table, trimmed, url_table
from ripper.schemacheck import shown
from ripper.settings.model import Settings
from ripper.textfile import Line, TextFile, shown_path
from ripper.values import LongList

_SAMPLE_LINES = 200
_SEEN_IN_MEMORY = 20_000
_FAULTS_PER_FILE = 20
# Files that get mistaken for lists: how they start, what they are, and the cure.
_OTHER_FORMATS = (
    ((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), "a spreadsheet or archive", 'Save the sheet as "CSV UTF-8".'),
    ((b"{\\rtf",), "rich text (RTF)", "Save it as plain text."),
    ((b"\x1f\x8b", b"\x28\xb5\x2f\xfd"), "compressed", "Unpack it first."),
    ((b"```",), "a Markdown code block", "Remove the ``` lines around the list."),
    ((b"%PDF-",), "a PDF", "Save the list as text or CSV."),
    ((b"<?xml", b"<!doctype", b"<html"), "XML or HTML", 'A sitemap\'s URL goes in "crawler.sitemaps".'),
)

# A bad entry is yielded as an InputError rather than raised, so that `list_faults` can go on.
Entries = Iterator[Any]
_Form = CsvTable | Literal["lines", "json-lines", "json-list"]


def url_list(settings: Settings) -> Sequence[str]:
    """`urls`, then the URLs of `urlsFile`, each once."""
    return InputList(
        settings.urls, _open_source(settings.urls_file, urls=True) if settings.urls_file else None
    )


def item_list(settings: Settings) -> Sequence[Any]:
    """The lines, rows or JSON values of `itemsFile`, each once."""
    return InputList((), _open_source(settings.items_file, urls=False) if settings.items_file else None)


def lists_digest(settings: Settings) -> str:
    """A hash that changes whenever `urls` or either file does."""
    digest = blake2b(json.dumps(list(map(settings.secrets.redact, settings.urls))).encode(), digest_size=16)
    for path in filter(None, (settings.urls_file, settings.items_file)):
        with path.open("rb") as file:
            digest.update(file_digest(file, "sha256").digest())
    return digest.hexdigest()


def list_faults(settings: Settings) -> list[Fault]:
    """What is wrong anywhere in the two files, up to twenty faults for each."""
    faults: list[Fault] = []
    for path, urls in ((settings.urls_file, True), (settings.items_file, False)):
        try:
            entries = _open_source(path, urls=urls, check=False).entries() if path else iter(())
            for error in islice((each for each in entries if isinstance(each, InputError)), _FAULTS_PER_FILE):
                faults += error.faults
        except InputError as error:
            faults += error.faults
    return list(dict.fromkeys(faults))


@dataclass(frozen=True)
class _Source:
    """A list file whose format is known. `urls` says whether its entries are URLs or items."""

    file: TextFile
    urls: bool
    form: _Form
    estimate: int  # of the number of entries

    def entries(self) -> Entries:
        if isinstance(self.form, CsvTable):
            return self._read_each(self.form.rows(self.file), self._row_reader(self.form))
        if self.form == "json-list":
            return self._json_list()
        lines = ((number, text) for number, line in self.file.lines() if (text := trimmed(line)))
        return self._read_each(lines, self._line if self.form == "lines" else self._json_line)

    def _read_each(self, numbered: Iterable[tuple[int, Any]], read: Callable[[int, Any], Any]) -> Entries:
        for number, raw in numbered:
            try:
                entry = read(number, raw)
            except InputError as error:
                entry = error
            if entry is not None:
                yield entry

    def _row_reader(self, table: CsvTable) -> Callable[[int, list[str]], Any]:
        keys = table.keys
        if self.urls:
            column = keys.index("url")
            return lambda number, cells: self._url(number, cells[column])
        return lambda number, cells: {
            key: self.file.checked(number, cell)
            for key, name, cell in zip(keys, table.header, cells, strict=True)
            if name or cell
        }

    def _line(self, number: int, text: str) -> str | None:
        if not self.urls:
            return self.file.checked(number, text)
        if text[0] + text[-1] in ('""', "''", "<>", "“”"):
            text = trimmed(text[1:-1].replace('""', '"'))
        return self._url(number, text)

    def _url(self, number: int, text: str) -> str | None:
        if not text or text[0] == "#":
            return None
        if "\n" in text or "\t" in text or " http://" in text or " https://" in text:
            cause = f"{shown(text)} is more than a URL."
            raise self.file.error(number, cause, "Put each URL alone on its line, or in its cell.")
        return self.file.checked(number, text)

    def _json_line(self, number: int, text: str) -> Any:
        self.file.checked(number, text)
        try:
            return self._json_value(parse_json(text))
        except InputError as error:
            fault = error.faults[0]
            cure = "JSON Lines has one whole value on each line, and no commas between them."
            broken = text.endswith((",", "{", "["))
            raise self.file.error(number, fault.cause, cure if broken else fault.cure) from None

    def _json_list(self) -> Entries:
        for index, value in enumerate(read_json(self.file.path)):
            try:
                entry = self._json_value(value)
            except InputError as error:
                entry = InputError(error.faults[0].within(f"element {index + 1}", shown_path(self.file.path)))
            if entry is not None:
                yield entry

    def _json_value(self, value: Any) -> Any:
        if not self.urls or value is None:
            return value
        if isinstance(value, dict):
            found = (
                [value["url"]]
                if "url" in value
                else [v for k, v in value.items() if k.strip().lower() == "url"]
            )
            if len(found) != 1:
                raise InputError(Fault('this object needs one key named "url".'))
            value = "" if found[0] is None else found[0]
        if not isinstance(value, str):
            raise InputError(Fault(f"a URL must be text, not {shown(value)}."))
        return trimmed(value) or None


def _open_list(path: Path) -> TextFile:
    """Open a list file. Raises InputError unless it is a regular file that holds plain text."""
    name = shown_path(path)
    if os.path.exists(path) and not (path.is_file() or path.is_dir()):  # noqa: PTH110 (never raises)
        cure = "A run reads its list again when it resumes: save the list in a file."
        raise InputError(Fault("this is a pipe or device.", cure, file=name))
    file = TextFile.open(path)
    for marks, what, cure in _OTHER_FORMATS:
        if file.head.startswith(marks) or file.head.lower().startswith(marks):
            raise InputError(Fault(f"this is {what}, not text, CSV or JSON Lines.", cure, file=name))
    if "\0" in file.head.decode(file.encoding, "ignore"):
        raise InputError(Fault("this is not text: it holds NUL bytes.", "Save it as UTF-8.", file=name))
    return file


def _open_source(path: Path, *, urls: bool, check: bool = True) -> _Source:
    """Recognise a file's format and estimate its length. With `check`, a bad entry near the top raises."""
    file = _open_list(path)
    head: list[Line] = []
    for line in file.lines():
        if head or trimmed(line[1]):
            head.append(line)
        if len(head) == _SAMPLE_LINES:
            break
    source = _Source(file, urls, _detect_form(file, head, urls), 0)
    sample = list(islice(source.entries(), _SAMPLE_LINES)) if check else []
    if errors := [each for each in sample if isinstance(each, InputError)]:
        raise errors[0]
    if len(sample) < _SAMPLE_LINES:
        return replace(source, estimate=len({_identity(each) for each in sample}))
    sampled = len("".join(text for _, text in head).encode(file.encoding, "replace"))
    filled = len(sample) if source.form == "json-list" else sum(bool(trimmed(text)) for _, text in head)
    return replace(source, estimate=max(len(sample), path.stat().st_size * filled // sampled))


def _detect_form(file: TextFile, head: Sequence[Line], urls: bool) -> _Form:
    """The file's format, by its extension or else by its first lines."""
    if not head:
        return "lines"
    suffix, first = file.path.suffix.lower(), trimmed(head[0][1])
    is_csv = suffix in (".csv", ".tsv", ".tab")
    if suffix in (".json", ".jsonl", ".ndjson") or (first[0] in "{[" and _is_json(first)):
        is_alone = suffix not in (".jsonl", ".ndjson") and not any(trimmed(text) for _, text in head[1:])
        return "json-list" if first[0] == "[" and (is_alone or not _is_json(first)) else "json-lines"
    return (url_table if urls else item_table)(file, head, is_csv=is_csv) or "lines"


def _is_json(text: str) -> bool:
    try:
        parse_json(text)
    except InputError:
        return False
    return True


def _identity(entry: Any) -> bytes:
    """A digest that is equal for equal entries, whatever the order of their keys."""
    text = "'" + entry if isinstance(entry, str) else json.dumps(entry, sort_keys=True)
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).digest()


def _without_repeats(entries: Entries) -> Entries:
    """Drop repeats. Past `_SEEN_IN_MEMORY` entries, digests go to a temporary database on disk."""
    seen: set[bytes] = set()
    for entry in entries:
        if (identity := _identity(entry)) not in seen:
            seen.add(identity)
            yield entry
            if len(seen) == _SEEN_IN_MEMORY:
                break
    else:
        return
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.executescript("PRAGMA journal_mode = OFF; CREATE TABLE seen (id PRIMARY KEY) WITHOUT ROWID")
        for entry in entries:
            identity = _identity(entry)
            if (
                identity not in seen
                and database.execute("INSERT OR IGNORE INTO seen VALUES (?)", (identity,)).rowcount
            ):
                yield entry


def _raise_errors(entries: Entries) -> Entries:
    for entry in entries:
        if isinstance(entry, InputError):
            raise entry
        yield entry


class InputList(LongList[Any]):
    """Entries given in the settings, then those of a file. `len` and indexing have to scan the file."""

    def __init__(self, given: Sequence[str], source: _Source | None) -> None:
        self._given = tuple(dict.fromkeys(filter(None, map(trimmed, given))))
        self._source = source
        self._length = None if source else len(self._given)

    def __iter__(self) -> Iterator[Any]:
        if self._source is None:
            yield from self._given
            return
        count = 0
        for entry in _without_repeats(chain(self._given, _raise_errors(self._source.entries()))):
            count += 1
            yield entry
        self._length = count

    def __len__(self) -> int:
        return sum(1 for _ in self) if self._length is None else self._length

    def __bool__(self) -> bool:
        return bool(self.known_length())

    def known_length(self) -> int | None:
        if self._length is None and self._source is not None:
            return len(self._given) + self._source.estimate
        return self._length

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            if all(bound is None or bound >= 0 for bound in (index.start, index.stop, index.step)):
                return list(islice(self, index.start, index.stop, index.step))
            return list(self)[index]
        position = index if index >= 0 else index + len(self)
        if position >= 0:
            for entry in islice(self, position, None):
                return entry
        raise IndexError("list index out of range")

    def __reversed__(self) -> Iterator[Any]:
        yield from reversed(list(self))

    def __repr__(self) -> str:
        return f"<list from {self._source.file.path}>" if self._source else repr(list(self._given))
