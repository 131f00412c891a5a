"""A step's code, and the ways in which one try of it can end."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from ripper.errors import FailureKind, NodeError


class ScriptError(NodeError):
    """An error that a script can catch, or one that it threw."""


class BrowserCrash(NodeError):
    """The tab or the whole browser is gone. Another try, in a new one, may work."""


@dataclass(frozen=True)
class StepCode:
    script: str
    condition: str | None = None


@dataclass
class ScriptResult:
    """What one try came to. It is JSON, so that a replay can give it again without a browser."""

    # "refused" is bad input, and "unopened" a target that did not load. No route can mend either.
    ending: Literal["returned", "unmet", "threw", "refused", "unopened"] = "returned"
    value: Any = None
    message: str = ""
    kind: FailureKind = "node"
    status: int | None = None
    logs: list[str] = field(default_factory=list)
    opened: list[tuple[str, str | None]] = field(default_factory=list)  # by $openTab: URL and HTML
    url: str | None = None
    html: str | None = None

    def fail(self, error: NodeError, ending: Literal["threw", "unopened"] = "threw") -> ScriptResult:
        self.ending, self.message, self.kind, self.status = ending, str(error), error.kind, error.status
        return self
