"""The spool: a folder where a file grows until it is complete and can be renamed into `<out>`.

A download is appended here chunk by chunk, and then staged as an `effects.Spooled`. The methods that nodes
call are async because a worker reaches them by RPC.
"""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ripper.store.database import writing


def new_spool_name() -> str:
    return os.urandom(12).hex()


class Spool:
    """The coordinator's unfinished files. They are on the disk of `<out>`, so a rename finishes one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    async def append(self, name: str, chunk: bytes) -> None:
        with writing(self.folder), self.path(name).open("ab") as file:
            file.write(chunk)

    async def discard(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)

    def path(self, name: str) -> Path:
        return self.folder / Path(name).name

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)
