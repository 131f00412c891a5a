"""Whether what a job produced can be used, in the terms of docs/runs.md.

A status only says how a job ended: one that found nothing has `completed` too. The store works out a job's
health as it ends, and keeps it beside the status, so that a list of jobs reads no reports.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ripper.runner.verdict import FEWEST, Rules, RunVerdict
from ripper.server.jobs.model import Health, JobReport, Json, Kind, Status
from ripper.server.jobs.tables import ResultTables
from ripper.settings.model import FailWhenSettings
from ripper.values import decode

_DEAD_LINK = (404, 410)


def health_of(kind: Kind, status: Status, report: JobReport) -> Health | None:
    """The health of a job that has ended. A cancelled job has none, and nor has a model's draft."""
    if status == "cancelled" or kind == "draft":
        return None
    error = report.error if status == "failed" else None
    if kind == "scraper":
        return _of_run(report.result if isinstance(report.result, Mapping) else {}, error)
    if error is not None:
        return Health("bad", (error,), failed=1)
    if _is_nothing(report.result):
        return Health("empty", ("its last step returned nothing",), succeeded=1)
    return Health("good", succeeded=1, records=_record_count(report.result))


def _record_count(result: Any) -> int:
    """The rows of a step graph's tables, as its page shows them. Any other result is a record or a list."""
    tables = ResultTables(result)
    return sum(map(tables.count, tables.names())) or (len(result) if isinstance(result, list) else 1)


def health_of_unjudged(kind: Kind, status: Status, report: JobReport, out: Path) -> Health | None:
    """The health of a job in version 1 of the store, which completed however many of its items failed."""
    summary = report.result
    if kind != "scraper" or status != "completed" or "held" in summary or summary["failed"] < FEWEST:
        return health_of(kind, status, report)
    failures: Sequence[Json] = summary["failures"]  # only the first few
    with suppress(OSError, ValueError):
        failures = decode((out / "failures.json").read_bytes())
    verdict = RunVerdict(
        rules=Rules(failed_ratio=FailWhenSettings().failed_ratio),
        succeeded=summary["succeeded"],
        failed=summary["failed"],
        dead=sum(each.get("status") in _DEAD_LINK for each in failures),
    )
    return _of_run(summary, verdict.error)


def _of_run(summary: Json, error: str | None) -> Health:
    """`summary` is empty if the run could not start."""
    counts = succeeded, failed, records = [summary.get(key, 0) for key in ("succeeded", "failed", "records")]
    if error is not None:
        held = summary.get("held", ())
        return Health("bad", tuple(held) if error in (*held, "; ".join(held)) else (error,), *counts)
    reasons = (f"{failed:,} of {succeeded + failed:,} items failed",) if failed else ()
    if not records and not summary.get("files"):
        return Health("empty", (summary.get("hint") or "it wrote no records and no files", *reasons), *counts)
    return Health("partial" if failed else "good", reasons, *counts)


def _is_nothing(value: Any) -> bool:
    """Whether a result holds no value at any depth, as `{"items": []}` does not. 0 and false are values."""
    unseen = [value]
    while unseen:
        if isinstance(each := unseen.pop(), dict | list):
            unseen += each.values() if isinstance(each, dict) else each
        elif each is not None and each != "":
            return False
    return True
