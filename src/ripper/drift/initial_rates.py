"""The fill and success rates that a scraper started with, kept in `.runs/drift.json`.

A slow decay is too small to see between one run and the next, and old runs are pruned, so `detection`
compares with these too.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress

from ripper.drift.values import Share
from ripper.errors import RunError
from ripper.store.folder import RUNS, OutFolder

FILE = f"{RUNS}/drift.json"
VERSION = 1


def first_rates(out: OutFolder, latest: Mapping[str, Share], earlier: OutFolder) -> dict[str, Share]:
    """The earliest recorded value of each rate. Those in `latest` that are new are recorded.

    They are read from `earlier`, the baseline's folder, which is `out` itself except for a server's job.
    """
    known: dict[str, Share] = {}
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        stored = json.loads((earlier.path / FILE).read_bytes())
        if stored["version"] != VERSION:
            return dict(latest)
        known = {name: Share(*share) for name, share in stored["rates"].items()}
    if latest.keys() - known.keys() or earlier.path != out.path:
        known = {**latest, **known}
        with suppress(RunError):
            out.write(FILE, [json.dumps({"version": VERSION, "rates": known}).encode()])
    return known


def forget_rates(out: OutFolder) -> None:
    """Start again from the next baseline, as when the user accepts a run."""
    (out.path / FILE).unlink(missing_ok=True)
