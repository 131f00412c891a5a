"""`ripper.run` and `ripper.arun`: the public way to run a scraper from Python. They load it and call
`execute`.
"""

from __future__ import annotations

import asyncio
from pathlib import Path

from ripper.errors import RipperError
from ripper.project.model import Source, load_project
from ripper.runner.event_loop import run_blocking
from ripper.runner.options import Options, Summary
from ripper.runner.run import execute


async def arun(
    settings: Source,
    *,
    out: Path | str | None = None,
    limit: int | None = None,
    fresh: bool = False,
    retry_failed: bool = False,
) -> Summary:
    """Run a state file, or a dict of settings whose paths start from here, and give the summary.

    Bad input raises InputError before any request. A run that ends as failed says so in its summary.
    """
    project = load_project(settings, out=None if out is None else Path(out))
    return (await execute(project, Options(limit=limit, fresh=fresh, retry_failed=retry_failed))).summary


def run(
    settings: Source,
    *,
    out: Path | str | None = None,
    limit: int | None = None,
    fresh: bool = False,
    retry_failed: bool = False,
) -> Summary:
    """`arun`, for code that has no event loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise RipperError("an event loop is already running here: use `await ripper.arun(...)`")
    return run_blocking(lambda: arun(settings, out=out, limit=limit, fresh=fresh, retry_failed=retry_failed))
