"""A job's request (`JobSpec`), its state (`Job`), and what it produced (`JobReport`)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal, get_args

from ripper.nodes.url_secrets import secret_input_keys
from ripper.settings.credentials import Credential, credentials_in, credentials_in_input
from ripper.settings.secrets import Secrets

Json = Mapping[str, Any]
Status = Literal["queued", "running", "completed", "failed", "cancelled"]
# "steps" runs a saved step graph, and "trial" one that is not saved. In a "draft", a model writes one.
Kind = Literal["steps", "scraper", "trial", "draft"]
# "partial" is a good run in which some items failed, and "empty" one with no records and no files.
HealthState = Literal["good", "partial", "empty", "bad"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class JobSpec:
    """What a client requested.

    `definition` is the JSON of a step graph as it was then, so that a later edit cannot change the job.
    """

    service: str
    kind: Kind
    input: Json
    definition: Json | None = None
    secret_keys: tuple[str, ...] = ()  # the keys of `input` that responses leave out
    retry_of: str | None = None  # the job whose failed items this one runs again

    @property
    def credentials(self) -> list[Credential]:
        found = list(credentials_in_input(self.input, self.secret_keys))
        if self.definition:
            found += credentials_in(self.definition.get("targetUrl"))
        if self.kind == "draft":  # its input holds the input of the step graph that it writes
            given = self.input.get("input") or {}
            found += credentials_in_input(given, secret_input_keys(self.input["url"], given))
        return found

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(found=self.credentials)

    @cached_property
    def public_input(self) -> Json:
        """The input as responses show it, and as it is kept once the job has ended."""
        kept = {key: each for key, each in self.input.items() if key not in self.secret_keys}
        return dict(self.secrets.redact_given(kept))

    @property
    def keys_with_secrets(self) -> tuple[str, ...]:
        """The keys whose values `public_input` leaves out or alters."""
        public = self.public_input
        return tuple(key for key, each in self.input.items() if key not in public or public[key] != each)


@dataclass
class JobReport:
    """What a job has produced. It is filled as the job runs, so a job that is cut short keeps its steps.

    The field names are keys in both the stored JSON and the API's responses.
    """

    result: Any = None
    error: str | None = None
    steps: Sequence[Json] = field(default_factory=list)
    pages: Sequence[Json] = field(default_factory=list)
    progress: Json | None = None
    repair: Json | None = None


@dataclass(frozen=True)
class Health:
    """Whether a job's output can be used, and why not. The field names are keys of the API."""

    state: HealthState
    reasons: Sequence[str] = ()
    succeeded: int = 0
    failed: int = 0
    records: int = 0


@dataclass(frozen=True)
class Job:
    """A job's row in the store, as it was when it was read. Times are Unix timestamps."""

    number: int  # rises in the order of arrival
    id: str
    spec: JobSpec
    status: Status
    created: float
    started: float | None
    ended: float | None
    attempts: int
    cancelling: bool  # a cancellation was requested while it ran
    error: str | None
    series: str | None  # equal for a scraper's jobs that have the same input: see `baselines`
    baseline: str | None  # the job that it is compared with
    accepted: float | None
    retried_by: str | None
    health: Health | None
    erased: tuple[str, ...]  # the keys of its input whose secrets went as it ended

    @property
    def has_ended(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def can_resume(self) -> bool:
        """Whether the job may run again after an interruption.

        A scraper resumes from its journal. A step graph may have pressed a button that must not be pressed
        twice.
        """
        return self.spec.kind == "scraper"

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "service": self.spec.service,
            "kind": self.spec.kind,
            "status": self.status,
            "input": self.spec.public_input,
            "withheld": list(self.erased or self.spec.keys_with_secrets),
            "error": self.error,
            "health": self.health and vars(self.health),
            "attempts": self.attempts,
            "retryOf": self.spec.retry_of,
            "retriedBy": self.retried_by,
            "comparedWith": self.baseline,
            "createdAt": _timestamp(self.created),
            "startedAt": _timestamp(self.started),
            "endedAt": _timestamp(self.ended),
            "acceptedAt": _timestamp(self.accepted),
        }


def _timestamp(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
