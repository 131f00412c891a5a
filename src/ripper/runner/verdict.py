"""Judging a run that has reached its end: whether it is good, why not, and its exit code.

These are pure decisions. `run.py` gathers the facts, and acts on the result. docs/runs.md gives the rules.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ripper.drift.detection import Finding, Weight
from ripper.drift.volume import Volume
from ripper.engine.protocols import Failure
from ripper.http.outages import Outage, outage_in
from ripper.runner.blank_fields import BlankFields
from ripper.settings.model import FailWhenSettings, Settings

FEWEST = 5  # fewer failures, or a smaller drop, break no rule
DEFAULT_RECORDS_DROP = 0.25
TRIAL = "it is a trial (--limit)"
FAILED, CHANGED = 1, 3  # exit codes
_NEEDS_A_BROWSER = "If scripts draw the site, add --set useJsdom=true --set crawler.render=true"


class Rules(NamedTuple):
    """The setting `failWhen`, with its defaults filled in. None turns a rule off."""

    failed_ratio: float | None = None
    records_drop: float | None = None
    drift: bool = False

    @classmethod
    def of(cls, settings: Settings) -> Rules:
        given = settings.fail_when
        drop = not settings.output.append if given.records_drop is None else given.records_drop
        ratio = _share(given.failed_ratio, FailWhenSettings().failed_ratio)
        return cls(ratio, _share(drop, DEFAULT_RECORDS_DROP), given.drift)


def _share(given: float | bool, default: float) -> float | None:
    if isinstance(given, bool):
        return default if given else None
    return given


@dataclass(frozen=True, kw_only=True)
class RunVerdict:
    """The facts of a finished run, and what follows from them."""

    rules: Rules
    strict: bool = False
    failure: Failure | None = None  # of the entry DAG itself
    outage: Outage | None = None  # that most of the failed items met
    succeeded: int = 0
    failed: int = 0  # items, without the bad rows
    dead: int = 0  # those of `failed` that gave a 404 or 410
    bad_rows: int = 0
    rows: int = 0  # good and bad
    records: int = 0  # with those that `changedOnly` held back
    scattered: bool = True  # whether the entry DAG entered a scatter
    volumes: Sequence[Volume] = ()
    drift: Sequence[Finding] | None = ()  # None if the check itself failed
    blank: BlankFields = field(default_factory=BlankFields)  # only with no run to compare with
    blank_pages: int = 0  # how many pages were read for their text, if none had any
    never_published: str | None = None  # why, for a trial and for some replays

    @property
    def error(self) -> str | None:
        """Why the run counts as failed, or None if it completed. A site that is down is told first."""
        if self.failure and outage_in(self.failure.message):
            return self.failure.message
        error = self.failure.message if self.failure else self._broken_rule()
        if error and self.outage:
            return f"{self.outage}\n  As a result, {error}."
        return f'placement "{self.failure.placement}": {error}' if self.failure else error

    def _broken_rule(self) -> str | None:
        # An entry DAG with no scatter has no items that could succeed, so its records speak for it.
        if self.failed and not self.succeeded and (self.scattered or not self.records):
            return "nothing succeeded"
        items = self.succeeded + self.failed
        for what, bad, total in (
            ("items", self.failed - self.dead, items),
            ("rows", self.bad_rows, self.rows),
        ):
            limit = self.rules.failed_ratio
            if limit is not None and bad >= FEWEST and bad / total > limit:
                cause = (
                    f"{bad:,} of {total:,} {what} failed, over the {limit * 100:g}% of failWhen.failedRatio"
                )
                has_dead = what == "items" and self.dead
                return f"{cause} (not counting {self.dead:,} that gave a 404 or 410)" if has_dead else cause
        return None

    @property
    def held(self) -> list[str]:
        """The reasons not to publish the run. A good run has none."""
        return [*self._failures(), *self._changes(), *filter(None, [self.never_published])]

    @property
    def exit_code(self) -> int:
        return FAILED if self._failures() else CHANGED if self._changes() else 0

    @property
    def warning(self) -> str | None:
        """What to say about fields that were never found, unless there were too few records to tell."""
        blank = self.blank
        if not blank.is_everything and blank.records < FEWEST:
            return None
        names = ", ".join(f'"{name}"' for name in blank.names)
        return f"No record has a value for {names}. To test a selector: ripper try URL --css SELECTOR"

    def _failures(self) -> list[str]:
        if self.error:
            return [self.error]
        if self.strict and (failed := self.failed + self.bad_rows):
            return [f"{failed:,} failed, and --strict allows none"]
        if self.strict and self.drift is None:
            return ["it could not be checked for drift, which --strict requires"]
        return []

    def _changes(self) -> list[str]:
        reasons, limit = [], self.rules.records_drop
        dropped = {each.kind: each for each in reversed(self.volumes) if _has_dropped(each, limit)}
        for each in dropped.values():
            baseline = each.baseline_name or f"run {each.baseline}"
            reasons.append(
                f"{each.kind} fell to {each.now:,} from the {each.expected:,.0f} expected after"
                f" {baseline}, by over the {(limit or 0) * 100:g}% of failWhen.recordsDrop"
            )
        # A scraper whose output may vary in size may also vary in its number of pages.
        holding = {Weight.DECISIVE, *([] if limit is None else [Weight.SIZE])}
        drifted = [each.drift for each in self.drift or () if each.weight in holding]
        if self.rules.drift and drifted:
            places = dict.fromkeys(each.field or each.placement for each in drifted)
            reasons.append(f"the records drifted (failWhen.drift): {', '.join(places)}")
        if self.rules.drift and self.blank.is_everything and self.blank.records >= FEWEST:
            reasons.append(f"none of its {self.blank.records:,} records has any value (failWhen.drift)")
        if self.rules.drift and self.blank_pages:
            pages = "its only page has" if self.blank_pages == 1 else f"its {self.blank_pages:,} pages have"
            reasons.append(f"{pages} no text to read (failWhen.drift). {_NEEDS_A_BROWSER}")
        return reasons


def _has_dropped(volume: Volume, limit: float | None) -> bool:
    lost = volume.expected - volume.now
    return limit is not None and lost >= FEWEST and lost / volume.expected > limit
