"""A job, and how one ends."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, get_args

Json = Mapping[str, Any]
Status = Literal["queued", "running", "completed", "failed", "cancelled"]
# A trial runs a step graph that is not saved; a draft asks a model to write one.
Kind = Literal["steps", "scraper", "trial", "draft"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class JobSpec:
    """What was asked for. A step graph's `definition` is kept, so that a later edit cannot change the job."""

    service: str
    kind: Kind
    input: Json
    definition: Json | None = None
    secret_keys: tuple[str, ...] = ()  # of `input`: they are never given back


@dataclass
class JobReport:
    """What a job has to show. The work fills it as it goes, so a job that is cut short keeps its steps."""

    result: Any = None
    error: str | None = None
    steps: Sequence[Json] = field(default_factory=list)
    pages: Sequence[Json] = field(default_factory=list)
    progress: Json | None = None
    repair: Json | None = None


@dataclass(frozen=True)
class Job:
    number: int  # its place in the order of arrival
    id: str
    spec: JobSpec
    status: Status
    created: float
    started: float | None
    ended: float | None
    attempts: int
    cancelling: bool
    error: str | None

    @property
    def is_over(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def can_resume(self) -> bool:
        """A scraper has a journal. A step graph may have pressed a button that must not be pressed twice."""
        return self.spec.kind == "scraper"

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "service": self.spec.service,
            "kind": self.spec.kind,
            "status": self.status,
            "input": {key: each for key, each in self.spec.input.items() if key not in self.spec.secret_keys},
            "error": self.error,
            "attempts": self.attempts,
            "createdAt": _timestamp(self.created),
            "startedAt": _timestamp(self.started),
            "endedAt": _timestamp(self.ended),
        }


def _timestamp(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
