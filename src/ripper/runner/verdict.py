"""Judging a run that has reached its end: whether it failed, its exit code, and whether it is healthy.

These are pure decisions. `run.py` gathers the facts, and acts on the result.
"""

from __future__ import annotations

from dataclasses import dataclass

from ripper.engine.protocols import Failure


@dataclass(frozen=True, kw_only=True)
class RunVerdict:
    """The facts of a finished run, and what follows from them."""

    failure: Failure | None  # of the entry DAG itself
    succeeded: int
    failed: int
    records: int
    scattered: bool  # whether the entry DAG entered a scatter
    cut_short: bool  # by --limit
    partial_replay: bool  # a replay of an unfinished run, which is not checked for drift
    drifted: bool | None  # None if it was not checked, or the check itself failed

    @property
    def error(self) -> str | None:
        """Why the run counts as failed, or None if it completed."""
        if self.failure:
            return f'placement "{self.failure.placement}": {self.failure.message}'
        # An entry DAG with no scatter has no items that could succeed, so its records speak for it.
        if self.failed and not self.succeeded and (self.scattered or not self.records):
            return "nothing succeeded"
        return None

    @property
    def is_healthy(self) -> bool:
        """Whether later runs may be compared with this one."""
        return self.drifted is False and not self.error and not self.cut_short

    def exit_code(self, *, strict: bool) -> int:
        """1 for a failed run. With `strict`, also 1 for a failed item or drift check, and 3 for drift."""
        if self.error:
            return 1
        if not strict:
            return 0
        drift_check_failed = self.drifted is None and not self.partial_replay
        if self.failed or drift_check_failed:
            return 1
        return 3 if self.drifted else 0
