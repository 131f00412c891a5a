"""Turns the bytes of a user's local file into text, and names files in messages.

State files, documents and input lists are all decoded here: `read_text` reads a file whole, and `TextFile`
streams one that may be huge. A file may be UTF-8, UTF-16 or UTF-32, which `json.detect_encoding` tells
apart from the first four bytes of any text. A legacy code page is refused with the place of its first
non-ASCII byte. A detector could only guess which one it is, and reads Windows-1252's "£5" as "Ł5".
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from json import detect_encoding
from pathlib import Path

from ripper.errors import Fault, InputError, did_you_mean

MAX_BYTES = 32 * 1024 * 1024  # of a file that is read whole
MAX_LINE = 16 * 1024 * 1024  # characters in one line of a streamed file

Line = tuple[int, str]  # a line's number, from 1, and its text

_NEWLINE = re.compile(r"\r\n?|\n")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")  # what "surrogateescape" makes of a byte that it cannot decode


def read_text(path: Path, name: str = "") -> str:
    """The text of a file, without its byte-order mark and with its line ends as they are.

    Raises InputError if the file is unreadable, too large or not Unicode. `name` replaces the path there.
    """
    name = name or shown_path(path)
    with _reading(path, name), path.open("rb") as file:
        return decode_text(file.read(MAX_BYTES + 1), name)


def decode_text(data: bytes, file: str = "") -> str:
    """`read_text` for bytes that are already in memory."""
    check_size(data, file)
    encoding = detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace")
        cause = f"byte 0x{error.object[error.start]:02X} is not {encoding.removesuffix('-sig').upper()} text."
        raise InputError(
            Fault(cause, "Save the file as UTF-8.", place_in(before, len(before)), file)
        ) from None


def encode_like(text: str, original: bytes) -> bytes:
    """`text` in the encoding of `original`, with a byte-order mark if that has one."""
    return text.encode(detect_encoding(original))


def check_size(content: str | bytes, file: str) -> None:
    if len(content) > MAX_BYTES:
        cure = 'Keep long lists in a file of their own, named by "urlsFile" or "itemsFile".'
        raise InputError(Fault(f"larger than the limit of {MAX_BYTES >> 20} MiB.", cure, file=file))


@dataclass(frozen=True)
class TextFile:
    """A file that is read line by line, as often as needed. It holds no handle, so it can be pickled."""

    path: Path
    encoding: str
    head: bytes  # the first 4 KiB

    @classmethod
    def open(cls, path: Path) -> TextFile:
        with _reading(path, shown_path(path)), path.open("rb") as file:
            head = file.read(4096)
        return cls(path, detect_encoding(head), head)

    def lines(self) -> Iterator[Line]:
        """The numbered lines. Pass every piece of them that is used through `checked`.

        Bytes that are not UTF-8 are let through here, so that they do no harm in a column that nobody reads.
        """
        number = 0
        with (
            _reading(self.path, shown_path(self.path)),
            self.path.open(encoding=self.encoding, errors="surrogateescape") as file,
        ):
            try:
                for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
                    if len(line) > MAX_LINE:
                        cause = f"longer than the limit of {MAX_LINE:,} characters."
                        raise self.error(number, cause, "Put each entry on a line of its own.")
                    # Files that were joined end to end have a byte-order mark at each seam.
                    yield number, line.lstrip("\ufeff")
            except UnicodeError:
                cause = f"from about here on, this is not {self.encoding.upper()} text."
                raise self.error(number + 1, cause, "Save the file as UTF-8.") from None

    def checked(self, number: int, text: str) -> str:
        """Return `text`, a piece of line `number`. Raises InputError if some of its bytes were not UTF-8."""
        if not text.isascii() and (found := _ESCAPED_BYTE.search(text)):
            cause = f"byte 0x{ord(found[0]) - 0xDC00:02X} is not UTF-8 text."
            raise self.error(number, cause, 'Save the file as UTF-8 (in Excel, "CSV UTF-8").')
        return text

    def error(self, number: int, cause: str, cure: str = "") -> InputError:
        """An error at line `number` of this file."""
        return InputError(Fault(cause, cure, f"line {number}", shown_path(self.path)))


def place_in(text: str, position: int) -> str:
    """The line and column of `text[position]`, as a fault's place."""
    lines = _NEWLINE.split(text[:position])
    return f"line {len(lines)}, column {len(lines[-1]) + 1}"


def shown_path(path: Path) -> str:
    """A path for messages: relative when it is under the current folder."""
    try:
        return str(path.relative_to(Path.cwd()))
    except (ValueError, OSError):
        return str(path)


def near_file(path: Path) -> str:
    """A cure for a path that does not exist: a similar name in its folder, or else where Ripper looked."""
    try:
        near = did_you_mean(path.name, (each.name for each in path.parent.iterdir()))
    except OSError:
        near = ""
    return near or f"Ripper looked for {path.absolute()}."


@contextmanager
def _reading(path: Path, name: str) -> Iterator[None]:
    """Turn an OSError from reading `path` into an InputError."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(Fault("no such file.", near_file(path), file=name)) from None
    except IsADirectoryError:
        raise InputError(Fault("this is a folder.", "Name a file in it.", file=name)) from None
    except OSError as error:
        raise InputError(Fault(f"cannot be read: {error.strerror or error}.", file=name)) from None
