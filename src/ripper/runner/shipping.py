"""A project's plugins as files in memory, for workers that share no disk with the coordinator."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from ripper.errors import RunError

MOST_BYTES = 64 * 1024 * 1024


def pack_plugins(folder: Path, out: Path) -> dict[str, bytes]:
    """All of `plugins/`, and the modules and packages beside it, which a plugin can import. Never `out`."""
    roots = [folder / "plugins", *(marker.parent for marker in folder.glob("*/__init__.py"))]
    paths = {*folder.glob("*.py"), *(path for root in roots for path in _files_in(root, out.resolve()))}
    sizes = {path: path.stat().st_size for path in paths if path.is_file()}
    if sum(sizes.values()) > MOST_BYTES:
        raise RunError(
            f"the plugins are more than {MOST_BYTES >> 20} MiB, too much to send to every worker.\n"
            f"  The largest file is {max(sizes, key=sizes.__getitem__)}. Install such files on the workers."
        )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sizes}


def unpack_plugins(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _files_in(root: Path, out: Path) -> Iterator[Path]:
    seen = {out}
    for parent, folders, names in os.walk(root, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        yield from (Path(parent, name) for name in names if not name.startswith("."))
