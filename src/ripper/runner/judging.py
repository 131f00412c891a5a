"""Gathers the evidence on a run that has ended, from its journal and from that of the last good run.

`verdict` has the rules that are then applied to it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ripper.drift.detection import Finding, comparable_baseline, find_drift
from ripper.drift.volume import Volume, compare_volumes, compare_with_published
from ripper.engine.protocols import Failure, Outcome
from ripper.graph.model import ScatterNode, SingleNode, placements_of
from ripper.http.outages import Outage, main_outage
from ripper.project.model import Project
from ripper.runner.blank_fields import BlankFields, blank_fields
from ripper.runner.blank_pages import blank_pages
from ripper.runner.options import Options
from ripper.runner.replay import is_unreached
from ripper.runner.services import RunLog
from ripper.runner.verdict import FEWEST, TRIAL, Rules, RunVerdict
from ripper.store.folder import OutFolder
from ripper.store.history import History
from ripper.store.journal import RunJournal
from ripper.store.runs import Runs
from ripper.values import decode


@dataclass(frozen=True, kw_only=True)
class EndedRun:
    """A run whose entry DAG has ended, and whose journal has been flushed."""

    project: Project
    options: Options
    journal: RunJournal
    log: RunLog
    is_limited: bool
    is_partial_replay: bool  # it replays a run that is unfinished
    is_older_replay: bool
    has_scattered: bool  # a scatter of the entry DAG has started

    def judge(self, outcome: Outcome) -> RunVerdict:
        with self._baseline() as baseline:
            return self._verdict(outcome, baseline)

    @contextmanager
    def _baseline(self) -> Iterator[History | None]:
        """The run to compare this one with, if there is one."""
        history, other = self.journal.history, self.options.baseline
        if other:
            with Runs(OutFolder(other.out), read_only=True) as runs:
                yield comparable_baseline(history, runs)
        else:
            yield None if self.is_partial_replay else comparable_baseline(history)

    def _verdict(self, outcome: Outcome, baseline: History | None) -> RunVerdict:
        journal, history = self.journal, self.journal.history
        volumes: Iterable[Volume] = compare_volumes(baseline, history) if baseline else ()
        if other := self.options.baseline:
            volumes = (replace(each, baseline_name=other.name) for each in volumes)
        bad_rows, dead = history.failure_counts()
        records = history.output_total("records") if journal.failed else journal.records.written
        return RunVerdict(
            rules=Rules() if self.is_older_replay else Rules.of(self.project.settings),
            strict=self.options.strict,
            failure=self._entry_failure(outcome),
            outage=self._main_outage(outcome) if journal.failed else None,
            succeeded=journal.succeeded,
            failed=journal.failed - bad_rows,
            dead=dead,
            bad_rows=bad_rows,
            rows=max(history.rows_read(), records + bad_rows) if bad_rows >= FEWEST else 0,
            records=records,
            scattered=self.has_scattered,
            volumes=() if self.is_limited else [*volumes, *compare_with_published(history)],
            drift=self._find_drift(baseline) if baseline else (),
            blank=BlankFields()
            if baseline or self.options.text_field  # whose selectors are not the user's to mend
            else blank_fields(decode(each.line) for each in history.all_records()),
            blank_pages=self._blank_pages(baseline),
            never_published=self._why_never_published(),
        )

    def _blank_pages(self, baseline: History | None) -> int:
        """How many pages were blank, if all were and that makes the run's output useless."""
        history, dags, field = self.journal.history, self.project.dags, self.options.text_field
        count = blank_pages(history, dags, field)
        if not count or (baseline and blank_pages(baseline, dags, field)):  # such a run was accepted
            return 0
        if self.options.limit and self.options.limit <= count < FEWEST:
            return 0  # a short trial may have met only the pages that lead to the others
        # Data that is embedded in a shell, its HTML and the files that it links to are worth having.
        has_extracts = not field and any(
            self.project.dispatcher.role_of(each.node) == "extract"
            for each in placements_of(SingleNode, dags)
        )
        has_files = any(history.some_files(f"{folder}/*", 1) for folder in ("files", "raw"))
        return 0 if has_files or (has_extracts and history.output_total("records")) else count

    def _main_outage(self, outcome: Outcome) -> Outage | None:
        """The outage behind most failed items, unless the entry DAG has failed for a reason of its own."""
        failure, placements = outcome.failure, self.project.entry.placements
        if failure and not isinstance(placements.get(failure.placement), ScatterNode):
            return None
        return main_outage(each.message for each in self.journal.history.failures())

    def _why_never_published(self) -> str | None:
        if self.is_limited:
            return TRIAL
        if self.is_partial_replay:
            return "it is a replay of an unfinished run"
        return "it is a replay of an older run" if self.is_older_replay else None

    def _entry_failure(self, outcome: Outcome) -> Failure | None:
        """The entry DAG's failure, unless it is only that a replayed run had stopped early."""
        failure = outcome.failure
        if failure is None or not self.is_partial_replay:
            return failure
        only_unreached_items = failure.reported and not self.journal.failed
        return None if is_unreached(failure) or only_unreached_items else failure

    def _find_drift(self, baseline: History) -> list[Finding] | None:
        """The run's drift, or None if the check fails. A fault in it must not keep the run from ending."""
        try:
            return find_drift(
                baseline, self.journal.history, self.project.dispatcher, limited=self.is_limited
            )
        except Exception as error:
            self.log.warning("This run could not be checked for drift.", exc_info=error)
            return None
