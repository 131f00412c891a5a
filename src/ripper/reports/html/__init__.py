"""`ripper report`: how one run went, as a single HTML file that loads and runs nothing.

- `page`: the whole page, and its smaller sections.
- `survey`: the counts and examples that the sections show, gathered in one pass.
- `failures`, `steps`, `graphs`, `timeline`, `times` and `records`: one section each.
- `sources`: the commands that give the rest of whatever is cut short.
- `markup`: building HTML with all scraped text escaped.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from ripper.errors import RipperError, cure_for_write
from ripper.reports.html.page import page_of
from ripper.store.folder import OutFolder
from ripper.store.history import History, kept_run, open_runs
from ripper.store.spool import new_spool_name


def write_report(out: OutFolder, run: int | None = None) -> Path:
    """Write `<out>/report.html` for a run, by default the last, and return its path."""
    with open_runs(out, "report on") as runs:
        text = page_of(History(runs, kept_run(runs, run)))
    # Not through the spool, which a run that starts now would clear.
    path, unfinished = out.path / "report.html", out.path / f".report-{new_spool_name()}"
    try:
        unfinished.write_text(text, encoding="utf-8")
        unfinished.replace(path)
    except OSError as error:
        with suppress(OSError):  # a read-only mount refuses this even for a file that is not there
            unfinished.unlink()
        raise RipperError(f"{path}: cannot write: {error.strerror}.\n  {cure_for_write(error)}.") from error
    return path
