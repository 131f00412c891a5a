"""The plugins that installed packages declare as entry points, for the loader.

Finding them reads a file of every installed package. A server loads a project for each job, so the answer is
kept until a folder of `sys.path` changes, as it does when a package is installed or removed.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINTS = "ripper.plugins"


def installed_plugins() -> Mapping[str, EntryPoint]:
    """By namespace. Of two with one name, the first on `sys.path` counts."""
    return _plugins_in(tuple((each, _changed_at(each)) for each in sys.path))


@lru_cache(maxsize=1)
def _plugins_in(_folders: tuple[tuple[str, int | None], ...]) -> Mapping[str, EntryPoint]:
    from importlib.metadata import entry_points

    return {each.name: each for each in reversed(list(entry_points(group=ENTRY_POINTS)))}


def _changed_at(folder: str) -> int | None:
    try:
        return Path(folder).stat().st_mtime_ns
    except OSError:
        return None
