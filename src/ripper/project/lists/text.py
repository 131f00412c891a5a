"""The lines of a list file, whatever saved it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ripper.errors import Fault, InputError
from ripper.jsonfile import shown_path, unreadable

MAX_LINE = 16 * 1024 * 1024

Line = tuple[int, str]

# What copying from a page, joining files or DOS leaves around a value, besides white space.
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060\x1a"
_UNDECODED = re.compile("[\udc80-\udcff]")
_OTHER_FORMATS = (
    ((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), "a spreadsheet or archive", 'Save the sheet as "CSV UTF-8".'),
    ((b"{\\rtf",), "rich text (RTF)", "Save it as plain text."),
    ((b"\x1f\x8b", b"\x28\xb5\x2f\xfd"), "compressed", "Unpack it first."),
    ((b"```",), "a Markdown code block", "Remove the ``` lines around the list."),
    ((b"%PDF-",), "a PDF", "Save the list as text or CSV."),
    ((b"<?xml", b"<!doctype", b"<html"), "XML or HTML", 'A sitemap\'s URL goes in "crawler.sitemaps".'),
)


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    @classmethod
    def open(cls, path: Path) -> TextFile:
        """The file, if it holds text."""
        name = shown_path(path)
        try:
            if path.exists() and not (path.is_file() or path.is_dir()):
                cure = "A run reads its list again when it resumes: save the list in a file."
                raise InputError(Fault("this is a pipe or device.", cure, file=name))
            with path.open("rb") as file:
                head = file.read(4096)
        except OSError as error:
            raise InputError(unreadable(path, error).within(file=name)) from None
        for marks, what, cure in _OTHER_FORMATS:
            if head.startswith(marks) or head.lower().startswith(marks):
                raise InputError(Fault(f"this is {what}, not text, CSV or JSON Lines.", cure, file=name))
        encoding = json.detect_encoding(head)
        if "\0" in head.decode(encoding, "ignore"):
            raise InputError(Fault("this is not text: it holds NUL bytes.", "Save it as UTF-8.", file=name))
        return cls(path, encoding)

    def lines(self) -> Iterator[Line]:
        """Numbered lines. Bytes that are not UTF-8 are let through, to matter only where a value is used."""
        number = 0
        try:
            with self.path.open(encoding=self.encoding, errors="surrogateescape") as file:
                for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
                    if len(line) > MAX_LINE:
                        cause = f"longer than the limit of {MAX_LINE:,} characters."
                        raise self.error(number, cause, "Put each entry on a line of its own.")
                    yield number, line.lstrip("\ufeff")
        except UnicodeError:
            cause = f"from about here on, this is not {self.encoding.upper()} text."
            raise self.error(number + 1, cause, "Save the file as UTF-8.") from None
        except OSError as error:
            raise InputError(unreadable(self.path, error).within(file=shown_path(self.path))) from None

    def decoded(self, number: int, text: str) -> str:
        """`text`, unless some of its bytes were not UTF-8: which legacy encoding they are in is a guess."""
        if not text.isascii() and (found := _UNDECODED.search(text)):
            cause = f"byte 0x{ord(found[0]) - 0xDC00:02X} is not UTF-8 text."
            raise self.error(number, cause, 'Save the file as UTF-8 (in Excel, "CSV UTF-8").')
        return text

    def error(self, number: int, cause: str, cure: str = "") -> InputError:
        return InputError(Fault(cause, cure, f"line {number}", shown_path(self.path)))


def trimmed(text: str) -> str:
    return text.strip().strip(_INVISIBLE).strip()
