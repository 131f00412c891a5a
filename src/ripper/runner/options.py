"""What a caller passes to `run.execute`, and what it gets back while the run goes on and at its end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ripper.engine.events import Listener
from ripper.engine.state import State
from ripper.events import Listener as PublicListener
from ripper.export.destination import Written
from ripper.runner.feed import RecordFeed

EXIT_INTERRUPTED = 130


@dataclass(frozen=True)
class Progress:
    """A run's counts so far, as `Options.on_progress` receives them a few times a second."""

    succeeded: int
    failed: int
    records: int
    requests: int
    # The outermost items, which are the only ones whose number is known ahead.
    outer_done: int = 0
    outer_total: int | None = None
    hosts_down: tuple[str, ...] = ()  # whose items are waiting


@dataclass(frozen=True)
class Baseline:
    """Another `<out>`, whose last good run a run is compared with. Each of a server's jobs has its own."""

    out: Path
    name: str  # for messages, such as "job 5dd0"


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to carry out one run. The first five are the flags of `ripper run`."""

    limit: int | None = None
    fresh: bool = False
    retry_failed: bool = False
    strict: bool = False
    output: str | None = None  # -o
    print_lines: Callable[[Iterable[bytes]], None] = lambda _: None  # for `-o -`
    replay_of: int | None = None  # the run whose pages to read, with no network
    baseline: Baseline | None = None
    text_field: str | None = None  # of the ready-made records of `ripper crawl`: the one with the page's text
    listeners: Sequence[Listener] = ()  # of the engine's private events
    public_listeners: Sequence[PublicListener] = ()  # besides those that plugins register
    feed: RecordFeed | None = None  # of a stream
    on_progress: Callable[[Progress], None] | None = None
    on_time_up: Callable[[], None] = lambda: None  # called in another thread, as `maxDurationMs` is reached


class Summary(dict[str, Any]):
    """What summary.json holds. Its keys can be read as attributes too."""

    run: int
    outcome: str  # completed, failed or interrupted
    succeeded: int
    failed: int
    records: int
    leftOut: int  # the records that did not pass a `where`
    files: int
    requests: int
    statuses: dict[str, int]  # how many responses had each
    retries: int
    bytes: int  # of their bodies, as they were sent
    skipped: dict[str, int]
    drift: list[dict[str, Any]]
    error: str | None
    hint: str | None  # why there are no records
    published: bool
    held: list[str]  # why it is not published
    seconds: float
    out: str

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


@dataclass(frozen=True)
class Result:
    summary: Summary
    exit_code: int
    state: State  # the entry DAG's, as it ended
    written: Sequence[Written] = ()  # by -o
