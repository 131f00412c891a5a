"""Handing published records to sinks: emptying `store.outbox` through the factories that plugins register.

A delivery leaves the outbox once its sink's context manager has exited cleanly. Until then each command that
can tries it again, with the same id and the same batches. One sink's failure does not hold up another, but a
sink never gets a later run's records before an earlier one's.
"""

from __future__ import annotations

import asyncio
import copy
import inspect
import shlex
import threading
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
import anyio.lowlevel

from ripper.engine.seams import Sink, SinkRun
from ripper.errors import RipperError, RunError
from ripper.nodes.records import targets_of
from ripper.project.model import Project
from ripper.runner.sink_feeding import feed
from ripper.store.folder import OutFolder
from ripper.store.outbox import Delivery, Outbox
from ripper.store.publishing import Publisher
from ripper.store.runs import Runs
from ripper.store.targets import SQL_SINK, Target, successor
from ripper.textfile import shown_path
from ripper.values import decode

_COMMAND_LINES = ("  Mend the sink, then", "  To deliver it", "  To give it up", "  `ripper run`")


class SinkError(RunError):
    """A sink has not taken its records. They stay in the outbox."""

    @property
    def without_commands(self) -> str:
        """The message without the lines that say what to run, for a caller that is no terminal."""
        return "\n".join(line for line in str(self).splitlines() if not line.startswith(_COMMAND_LINES))


class _Stopped(BaseException):
    """Raised within a sink's context manager when the command is interrupted, so that it rolls back."""


@dataclass(frozen=True)
class Report:
    """How one attempt to empty the outbox went."""

    delivered: Sequence[Delivery] = ()
    failures: Sequence[tuple[Delivery, str]] = ()  # each with the message for the user
    unclaimed: Sequence[tuple[Delivery, str]] = ()  # likewise: their sinks are not at hand

    def error_for(self, run: int | None) -> SinkError | None:
        """The error to end with, if a sink has failed or any of that run's records are still waiting."""
        own = (each for each in self.unclaimed if each[0].run == run)
        messages = [message for _, message in (*self.failures, *own)]
        return SinkError("\n".join(messages)) if messages else None


async def deliver(runs: Runs, project: Project | None, *, is_stored: bool = False) -> Report:
    """Give each waiting delivery to its sink. The caller holds the folder's lock.

    A project that `is_stored` was made from the journal's documents, which lack their credentials.
    """
    if not Outbox(runs).waiting():
        return Report()
    courier = _Courier(runs.out, project, is_stored)
    try:
        # One thread for all of it, since a sink may block, and its connection may belong to one thread.
        return await anyio.to_thread.run_sync(courier.deliver_all)
    except _Stopped:
        await anyio.lowlevel.checkpoint()  # which raises the cancellation that stopped it
        raise
    finally:
        courier.stopped.set()


class _Courier:
    """Empties the outbox from a thread, with its own connection to the journal."""

    def __init__(self, out: OutFolder, project: Project | None, is_stored: bool) -> None:
        self._out, self._project = out, project
        self._targets = targets_of(project.dags, project.dispatcher) if project and not is_stored else []
        self.stopped = threading.Event()

    def deliver_all(self) -> Report:
        delivered: list[Delivery] = []
        failures: list[tuple[Delivery, str]] = []
        unclaimed: list[tuple[Delivery, str]] = []
        held_up: set[tuple[str, str]] = set()
        with Runs(self._out) as runs:
            outbox = Outbox(runs)
            for delivery in outbox.waiting():
                # Today's config comes first, as the user may have mended the one that failed.
                target = successor(delivery.target, delivery.others, self._targets) or delivery.target
                sink = self._project.dispatcher.sinks.get(target.sink) if self._project else None
                if target.output in held_up:
                    unclaimed.append((delivery, f"{describe(delivery)} waits behind an earlier one."))
                elif sink is None or target.config is None:
                    unclaimed.append(
                        (
                            delivery,
                            self._not_at_hand(
                                delivery, is_loaded=sink is not None or target.sink == SQL_SINK
                            ),
                        )
                    )
                elif failure := self._try(sink, target, delivery, outbox.batches(delivery)):
                    failures.append((delivery, failure))
                else:
                    outbox.remove(delivery, target)
                    delivered.append(delivery)
                    continue
                held_up.add(target.output)
        return Report(delivered, failures, unclaimed)

    def _try(
        self, sink: Sink, target: Target, delivery: Delivery, batches: Iterable[list[bytes]]
    ) -> str | None:
        """Feed a sink, and return the message for its failure if it fails."""
        assert self._project is not None
        settings = self._project.settings
        run = SinkRun(delivery.run, delivery.started, self._out.path, settings)
        self._stop_if_interrupted()
        try:
            feed(
                sink.open(copy.deepcopy(dict(target.config or {})), delivery.id, run), self._decoded(batches)
            )
        except _Stopped:
            raise
        except BaseException as error:  # a sink that calls sys.exit() has failed too
            accept = self._runs_command(*self._project.arguments[:1], "--accept")
            return settings.secrets.redact(
                f'The sink "{target.sink}" failed:{_explained(error)}\n'
                f"Nothing is lost: {describe(delivery)} is kept.\n"
                "  Mend the sink, then run the same command again: it delivers that before it scrapes.\n"
                f"  To deliver it and scrape nothing: {accept}\n"
                f"  To give it up: {self._discard_command(delivery)}"
            )
        return None

    def _decoded(self, batches: Iterable[list[bytes]]) -> Iterator[list[Any]]:
        for batch in batches:
            yield decode(b"[%s]" % b",".join(batch))  # one call is several times faster than one a line
            self._stop_if_interrupted()

    def _stop_if_interrupted(self) -> None:
        try:
            anyio.from_thread.check_cancelled()
        except BaseException:
            raise _Stopped from None
        if self.stopped.is_set():
            raise _Stopped

    def _not_at_hand(self, delivery: Delivery, *, is_loaded: bool) -> str:
        cause = "its credentials are not stored" if is_loaded else "its plugin is not loaded"
        return (
            f"{describe(delivery)} is kept, since {cause}.\n"
            "  `ripper run` delivers it first, if the scraper writes to that sink.\n"
            f"  To give it up: {self._discard_command(delivery)}"
        )

    def _discard_command(self, delivery: Delivery) -> str:
        return self._runs_command("--discard", delivery.id)

    def _runs_command(self, *arguments: str) -> str:
        return shlex.join(["ripper", "runs", *arguments, "--out", shown_path(self._out.path)])


def describe(delivery: Delivery) -> str:
    """A delivery in words, for messages."""
    records = f"{delivery.records:,} record{'s' * (delivery.records != 1)}"
    return f'run {delivery.run}\'s delivery of {records} for the sink "{delivery.target.sink}"'


def settle(runs: Runs, run: int, report: Report) -> None:
    """Have summary.json say how a run's deliveries went. Raises SinkError if they are not all done."""
    error = report.error_for(run)
    if error or report.delivered:
        Publisher(runs).write_summary(run, str(error) if error else None)
    if error:
        raise error


def _explained(error: BaseException) -> str:
    """Ripper's own error as its message, and any other with the traceback through the user's code."""
    if isinstance(error, RipperError):
        return f" {error}"
    shown = traceback.TracebackException.from_exception(error)
    own = (str(Path(__file__).parents[1]), inspect.getfile(AbstractContextManager), *asyncio.__path__)
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith((*own, "<frozen"))]
    return "\n" + "".join(shown.format()).rstrip()
