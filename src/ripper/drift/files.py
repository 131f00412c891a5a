"""Noticing that a run would replace many different files with copies of one.

That is what an unknown maintenance or block page does to a scraper that saves pages or downloads. It has no
records whose fields could drift, and as many files as ever.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path

from ripper.store.folder import PENDING

# JSON files are not here, since they are compared as records.
GLOBS = {
    "markdown:write": ("markdown/*", f"*-{'[0-9a-f]' * 16}.md"),  # the second without output.splitByTaskName
    "html:write-raw": ("raw/*",),
    "file:download": ("files/*",),
}
FILES_COMPARED = 40

_LARGEST = 500_000  # bytes; a page that stands in for others is smaller
_FEWEST, _SHARE = 5, 0.25
# What copies of such a page differ in: the path that was asked for, a request's id, the time.
_INCIDENTAL = re.compile(rb"/[\w/.%?&=;~+-]*|\b(?=[\w-]{0,64}\d)[\w-]{8,}|\d\d?:\d\d(?::\d\d)?")


def collapse(published: Path, out: Path, paths: Sequence[str]) -> str | None:
    """The reason to give if many of these files are alike in the run in `out`, and differ as `published`.

    The two are one folder, except for a server's job. That has nothing to protect, so it writes in place.
    """
    prefix = PENDING if published == out or (out / PENDING).is_dir() else ""
    now = out / prefix
    replaced = [path for path in paths if (published / path).is_file() and (now / path).is_file()]
    alike = defaultdict(list)
    for path in replaced:
        size = (now / path).stat().st_size
        if size <= _LARGEST and size != (published / path).stat().st_size:
            alike[_gist(now / path)].append(path)
    copies = max(alike.values(), key=len, default=[])
    if not _are_many(len(copies), len(replaced)):
        return None
    if not _are_many(len({_gist(published / path) for path in copies}), len(replaced)):
        return None
    return f"{len(copies)} of {len(replaced)} files that differed are now alike, such as {prefix}{copies[0]}"


def _are_many(count: int, total: int) -> bool:
    return (count >= _FEWEST and count > _SHARE * total) or count == total >= 3


def _gist(file: Path) -> bytes:
    """A hash of a file's start, without its incidental parts."""
    with file.open("rb") as opened:
        return blake2b(_INCIDENTAL.sub(b"", opened.read(_LARGEST))).digest()
