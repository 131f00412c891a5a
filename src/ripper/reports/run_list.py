"""`ripper runs`: an overview of each run that a folder keeps, and accepting one that was held."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from datetime import datetime

from ripper.drift.detection import Drift
from ripper.drift.initial_rates import forget_rates
from ripper.errors import Fault, InputError
from ripper.runner.replay import is_partial
from ripper.store.database import writing
from ripper.store.folder import OutFolder
from ripper.store.history import History, kept_run, open_runs
from ripper.store.outbox import Outbox
from ripper.store.publishing import Publisher, summary_now
from ripper.store.runs import Run, Runs
from ripper.store.workspace import Workspace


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
    published: bool  # whether the output in <out> is this run's
    held: tuple[str, ...]  # why it was not published


def overview(history: History) -> Overview:
    run = history.run
    # An unfinished run's summary is of its last stop, and it may have gone on since.
    summary = (summary_now(history.runs, run.id) if run.ended is not None else None) or {}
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
        published=run == history.runs.published() and not Outbox(history.runs).is_waiting_for(run.id),
        held=tuple(summary.get("held", ())),
    )


def list_runs(out: OutFolder) -> list[Overview]:
    """Every run that is kept, oldest first."""
    with open_runs(out, "list") as runs:
        return [overview(History(runs, run)) for run in runs.all()]


def accept_run(out: OutFolder, number: int | None) -> int:
    """Publish a run whatever held it, and give its number. The default is the one that ran last."""
    with open_runs(out, "accept") as runs:
        latest = out.read_summary().get("run")
        if number is None and any(run.id == latest for run in runs.all()):
            number = latest
    with out.locked(), Runs(out) as runs:
        run, publisher, workspace = kept_run(runs, number), Publisher(runs), Workspace(runs)
        _check_acceptable(runs, run)
        publisher.complete(reported=run == runs.published())
        summary = runs.summary(run.id) or {}
        with writing(out.path):
            forget_rates(out)
        if run != runs.published() or not summary.get("published"):
            workspace.prepare()
            workspace.occupy(run)
            summary |= {"records": History(runs, run).records_written(), "published": True, "held": []}
            publisher.begin(run, summary, accepted=True)
            publisher.complete(reported=True)
        else:
            runs.make_only_baseline(run.id)
    return run.id


def why_not_acceptable(runs: Runs, run: Run) -> str | None:
    """Why `--accept` would refuse a run, if it would."""
    if run.ended is None:
        return "is unfinished"
    if run.item_limit:
        return "is a trial (--limit), which is never published"
    return "is a replay of an unfinished run" if is_partial(runs, run.id) else None


def _check_acceptable(runs: Runs, run: Run) -> None:
    if (cause := why_not_acceptable(runs, run)) is None:
        return
    listing = f"ripper runs --out {shlex.quote(str(runs.out.path))}"
    cure = f"Run the scraper to its end, or name a finished run with --run. `{listing}` lists them."
    raise InputError(Fault(f"run {run.id} {cause}.", cure))
