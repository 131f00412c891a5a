"""The types that describe a repair: the changes that it proposes, and the faults that it leaves.

`heal.repair` and `ripper.llm` make them, `heal.repair.report` prints them, and `heal.repair.documents`
applies them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ripper.engine.node import Config
from ripper.graph.model import DAG, SingleNode
from ripper.page import Page

PagePair = tuple[Page | None, Page | None]  # one URL in the healthy run and now; either run may lack it


@dataclass(frozen=True)
class Example:
    """One record's value in the healthy run, with the present selector, and with the new selector."""

    healthy: Any
    broken: Any
    repaired: Any

    @classmethod
    def of_row_counts(cls, *counts: int) -> Example:
        """The example for a change to `each`, from the three numbers of rows."""
        return cls(*(f"{count} rows" for count in counts))


@dataclass(frozen=True)
class Change:
    """A new selector for one field. `before` and `after` are written as a document has them."""

    field: str  # a path such as "specs.key", or "each", or "css" for html:follow
    before: Any
    after: Any
    sure: bool  # the report says "sure" if true, and "likely" if not
    evidence: str
    examples: tuple[Example, ...] = ()


@dataclass(frozen=True)
class Unrepaired:
    """Something that is broken, and why no change is proposed for it."""

    field: str | None  # None when it is about the whole placement
    problem: str
    why_not: str


@dataclass(frozen=True)
class ConfigPatch:
    """The result of repairing one config. `config` already has the `changes` made."""

    config: Config
    changes: tuple[Change, ...] = ()
    unrepaired: tuple[Unrepaired, ...] = ()


@dataclass(frozen=True)
class PlacementPatch:
    """A `ConfigPatch`, with the placement that it is for and the pages that it was worked out on."""

    dag: DAG
    placement: SingleNode
    config_patch: ConfigPatch
    pages: Sequence[PagePair] = ()
