"""The URLs that the running item has read, so that none of them is trusted again if the item fails.

Lower packages call `note_read`. The engine hands a failed item's URLs to `Services.distrust`.
"""

from __future__ import annotations

from contextvars import ContextVar

READS: ContextVar[list[str] | None] = ContextVar("ripper.reads", default=None)


def has_read_several() -> bool:
    return len(READS.get() or ()) > 1


def note_read(url: str) -> None:
    if (reads := READS.get()) is not None:
        reads.append(url)
