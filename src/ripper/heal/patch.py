"""What a repair found: the changes that it proposes, and what it leaves alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ripper.page import Page

Config = Mapping[str, Any]
PagePair = tuple[Page | None, Page | None]  # one URL in the healthy run and now; either run may lack it


@dataclass(frozen=True)
class Example:
    """One record's value in the healthy run, with the present selector, and with the new one."""

    healthy: Any
    broken: Any
    repaired: Any


@dataclass(frozen=True)
class Change:
    field: str  # a path such as "specs.key", or "each", or "css" for html:follow
    before: Any  # as the document has it
    after: Any
    sure: bool
    evidence: str
    examples: tuple[Example, ...] = ()


@dataclass(frozen=True)
class Unrepaired:
    field: str | None  # None when it is about the whole placement
    problem: str
    why_not: str


@dataclass(frozen=True)
class ConfigPatch:
    """`config` is the placement's, with `changes` made."""

    config: Config
    changes: tuple[Change, ...] = ()
    unrepaired: tuple[Unrepaired, ...] = ()
