"""A step's script: its code, the result of running it once, and the errors that can end it.

`stepgraph.session` produces a `ScriptResult`, and `nodes.step_runner` stores it and chooses a port by it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from ripper.errors import FailureKind, NodeError


class Dialect(StrEnum):
    """Whose rules a step graph follows, where Ripper's and Scrapewright's differ."""

    RIPPER = "ripper"
    SCRAPEWRIGHT = "scrapewright"


class ScriptError(NodeError):
    """An error that a script can catch, or one that it threw."""


class BrowserCrash(NodeError):
    """The tab or the whole browser is gone. Another try, in a new one, may work."""


@dataclass(frozen=True)
class StepCode:
    """The JavaScript of one step. If `condition` is false in the page, `script` is not run."""

    script: str
    condition: str | None = None


@dataclass
class ScriptResult:
    """The outcome of one try of a step.

    It is stored as JSON, so that a replay needs no browser. The names of its fields and the values of
    `ending` are therefore part of the page store's format.
    """

    # "unmet": the condition was false. "refused": a script of the graph is invalid. "unopened": the graph's
    # first page did not load. The last two end the execution, whatever routes the step has.
    ending: Literal["returned", "unmet", "threw", "refused", "unopened"] = "returned"
    value: Any = None
    message: str = ""
    kind: FailureKind = "node"
    status: int | None = None
    logs: list[str] = field(default_factory=list)
    opened: list[tuple[str, str | None]] = field(default_factory=list)  # by $openTab: URL and snapshot
    url: str | None = None  # with `html`, the page as the step left it
    html: str | None = None
    snapshot: str | None = None  # that page as it looked, without secrets. Version 1 stored none

    def fail(self, error: NodeError, ending: Literal["threw", "unopened"] = "threw") -> ScriptResult:
        """Record `error` as the outcome, and return this result."""
        self.ending, self.message, self.kind, self.status = ending, str(error), error.kind, error.status
        return self
