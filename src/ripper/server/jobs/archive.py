"""A job's files as they are sent: all in a zip archive that is made on the way, or one that still grows."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from ripper.server.jobs.outputs import all_files

_CHUNK_BYTES = 256 * 1024
# What Windows reads as a separator, a drive or a device, or refuses, and what is not printable text.
_UNSAFE = re.compile(r'[\\/:*?"<>|\x00-\x1f\x7f-\x9f\ud800-\udfff]|[. ]\Z')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|\Z)", re.IGNORECASE)


def safe_name(name: str) -> str:
    """Return `name` as the name of one file, which means no other place on any system."""
    name = _UNSAFE.sub("_", name)
    return f"_{name}" if not name or _DEVICE.match(name) else name


def zip_chunks(out: Path) -> Iterator[bytes]:
    """Yield the archive of the files in `out`. It holds about one chunk in memory, and each file's name."""
    unsent = _Unsent()
    taken: set[str] = set()
    with ZipFile(unsent, "w") as archive:
        for file in all_files(out):
            try:
                entry = ZipInfo.from_file(file.path, _free_name(file.name, taken), strict_timestamps=False)
                source = file.path.open("rb")
            except FileNotFoundError:  # a running job has moved it
                continue
            entry.compress_type = ZIP_DEFLATED
            with source, archive.open(entry, "w") as member:
                for chunk in _chunks(source, entry.file_size):
                    member.write(chunk)
                    if len(unsent.data) >= _CHUNK_BYTES:
                        yield unsent.take()
    yield unsent.take()


def file_chunks(path: Path) -> Iterator[bytes]:
    """Yield what a file holds as it is opened."""
    with path.open("rb") as source:
        yield from _chunks(source, os.fstat(source.fileno()).st_size)


def _chunks(source: BinaryIO, size: int) -> Iterator[bytes]:
    """Yield the first `size` bytes, since a running job may go on adding to the file."""
    while chunk := source.read(min(size, _CHUNK_BYTES)):
        size -= len(chunk)
        yield chunk


def _free_name(name: str, taken: set[str]) -> str:
    """Return a safe path for an entry, and add it to `taken`. Many disks ignore case, so this does too."""
    path = first = PurePosixPath(*map(safe_name, name.split("/")))
    number = 1
    while str(path).lower() in taken:
        number += 1
        path = first.with_name(f"{first.stem} ({number}){first.suffix}")
    taken.add(str(path).lower())
    return str(path)


class _Unsent(io.RawIOBase):
    """Collects what `ZipFile` writes. It cannot seek, so `ZipFile` never goes back to what has been sent."""

    def __init__(self) -> None:
        self.data = bytearray()

    def write(self, chunk: Any) -> int:
        self.data += chunk
        return len(chunk)

    def take(self) -> bytes:
        data, self.data = self.data, bytearray()
        return bytes(data)
