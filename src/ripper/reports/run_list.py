"""`ripper runs`: an overview of each run that a folder keeps, and accepting one as the baseline."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

from ripper.drift.detection import Drift, accept
from ripper.store.folder import OutFolder
from ripper.store.history import History, kept_run, open_runs
from ripper.store.runs import Runs


@dataclass(frozen=True)
class Overview:
    """One row of `ripper runs`. Its fields are also the keys of `--json`."""

    run: int
    started: str  # ISO 8601, local time
    seconds: float | None
    outcome: str  # completed, failed or unfinished
    succeeded: int
    failed: int
    records: int
    requests: int
    replay_of: int | None  # the run that fetched its pages
    limit: int | None
    baseline: bool  # whether the next run is compared with it
    drift: tuple[Drift, ...]
    error: str | None


def overview(history: History) -> Overview:
    run = history.run
    # An unfinished run's summary is of its last stop, and it may have gone on since.
    summary = (history.runs.summary(run.id) if run.ended is not None else None) or {}
    succeeded, failed = (summary["succeeded"], summary["failed"]) if summary else history.item_counts()
    return Overview(
        run=run.id,
        started=datetime.fromtimestamp(run.started).astimezone().isoformat(timespec="seconds"),
        seconds=summary.get("seconds"),
        outcome=summary.get("outcome", "unfinished"),
        succeeded=succeeded,
        failed=failed,
        records=summary["records"] if summary else history.records_written(),
        requests=run.requests,
        replay_of=run.pages if run.is_replay else None,
        limit=run.item_limit,
        baseline=run == history.runs.baseline(),
        drift=tuple(Drift(**each) for each in summary.get("drift", ())),
        error=summary.get("error"),
    )


def list_runs(out: OutFolder) -> list[Overview]:
    """Every run that is kept, oldest first."""
    with open_runs(out, "list") as runs:
        return [overview(History(runs, run)) for run in runs.all()]


def accept_run(out: OutFolder, number: int | None) -> int:
    """Make a run, by default the last, the one that later runs are compared with. Gives its number."""
    with open_runs(out, "accept") as runs:
        run = kept_run(runs, number)
    with out.locked(), closing(Runs(out)) as runs:
        accept(runs, run.id)
    return run.id
