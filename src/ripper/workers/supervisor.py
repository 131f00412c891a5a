"""Keeps a worker running in every place that a launcher offers, for as long as the run lasts."""

from __future__ import annotations

import asyncio
import logging
import pickle
import time
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol

import anyio

from ripper.engine.lifetime import CLOSE_SECONDS
from ripper.engine.protocols import ItemTask, Journal
from ripper.errors import RipperError, RunError
from ripper.workers.pool import Pool, Worker
from ripper.workers.rpc import Channel, ConnectionLost, Handlers, RpcConnection
from ripper.workers.worker import Boot

ROLL_CALL_SECONDS = 0.5
START_SECONDS = 120.0
STARTS = 3  # tries at a place whose workers die before they are ready
EMPTY_SECONDS = 120.0  # how long to wait for a place when there is none
# How long a worker has to exit by itself, after it has closed in good order and otherwise.
GRACE_SECONDS = 5.0
SHORT_GRACE_SECONDS = 0.5


class Launched(Channel, Protocol):
    async def stop(self, grace: float) -> str:
        """Hang up, kill the worker if it is still there after `grace` seconds, and say how it ended."""


class Launcher(Protocol):
    async def places(self) -> Collection[str]:
        """The names of the places where a worker can run now. Raises RunError if there will be no more."""

    async def launch(self, place: str) -> Launched:
        """Start `ripper.workers.child`. Raises OSError if it is worth another try."""


class CannotStart(RunError):
    """No place gives a worker."""


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What workers are for."""

    boot: Boot  # pickled, and called in each worker
    journal: Journal
    # The coordinator's services for one worker. Leaving the context gives back what the worker held.
    services: Callable[[], AbstractContextManager[Handlers]]
    log: logging.LoggerAdapter[Any]


@asynccontextmanager
async def open_pool(launcher: Launcher, assignment: Assignment) -> AsyncIterator[Pool]:
    """A container, as soon as its first worker is ready. No worker outlives the context."""
    roster = Supervisor(launcher, assignment)
    try:
        await roster.start()
        yield roster.pool
        await roster.dismiss()
    finally:
        with anyio.CancelScope(shield=True):
            await roster.stop()


class Supervisor:
    def __init__(self, launcher: Launcher, assignment: Assignment) -> None:
        self.pool = Pool(assignment.journal)
        self._launcher = launcher
        self._assignment = assignment
        self._log = assignment.log
        self._boot = pickle.dumps(assignment.boot)
        self._tasks: set[asyncio.Task[None]] = set()
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._unfit: dict[str, str] = {}  # places that were given up, and why
        self._ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._reported: Exception | None = None  # what a worker's background task stopped the run with
        self._ending = False
        self._grace = SHORT_GRACE_SECONDS

    async def start(self) -> None:
        self._spawn(self._call_the_roll())
        await self._ready

    async def dismiss(self) -> None:
        """Let the workers close their resources. Raises what went wrong in their background tasks."""
        if self._reported:
            raise self._reported
        self._ending = True
        closing = [worker.link.call("close") for worker in self.pool.workers]
        with anyio.move_on_after(CLOSE_SECONDS + GRACE_SECONDS):
            for result in await asyncio.gather(*closing, return_exceptions=True):
                if isinstance(result, Exception) and not isinstance(result, ConnectionLost):
                    raise result
            self._grace = GRACE_SECONDS

    async def stop(self) -> None:
        self._ending = True
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self._ending = True
        self.pool.fail(error)
        for task in self._tasks:
            task.cancel()
        if not self._ready.done():
            self._ready.set_exception(error)

    async def _call_the_roll(self) -> None:
        empty_since: float | None = None
        while not self._ending:
            places = set(await self._launcher.places())
            for place in self._keepers.keys() - places:
                self._keepers.pop(place).cancel()
                self._unfit.pop(place, None)
            for place in sorted(places - self._keepers.keys()):
                self._keepers[place] = self._spawn(self._keep(place))
            if places and places <= self._unfit.keys():
                raise CannotStart(f"no worker could start: {next(iter(self._unfit.values()))}")
            if places or (self._ready.done() and not self.pool.has_items):
                empty_since = None
            elif empty_since is None:
                empty_since = time.monotonic()
                self._log.warning("the cluster has no workers: waiting up to %d s for one", EMPTY_SECONDS)
            elif time.monotonic() - empty_since > EMPTY_SECONDS:
                raise RunError(
                    f"the cluster had no workers for {EMPTY_SECONDS:.0f} s. Start some, and run again."
                )
            await asyncio.sleep(ROLL_CALL_SECONDS)

    async def _keep(self, place: str) -> None:
        """Start a worker at `place`, and another whenever it dies."""
        false_starts = 0
        while not self._ending:
            try:
                await self._employ(place)
                false_starts = 0
            except (OSError, RipperError) as error:
                false_starts += 1
                if false_starts == STARTS or not isinstance(error, OSError):
                    self._unfit[place] = str(error)
                    if self._keepers.keys() - self._unfit.keys() and self._ready.done():
                        self._log.warning("%s is not used, because it could not start: %s", place, error)
                    return
                await asyncio.sleep(ROLL_CALL_SECONDS)

    async def _employ(self, place: str) -> None:
        """One worker's life. Raises if it never became ready."""
        self.pool.starting += 1
        worker, launched, ready = None, None, False
        try:
            launched = await self._launcher.launch(place)
            with self._assignment.services() as services:
                worker = self._worker_on(launched, services)
                serving = asyncio.create_task(worker.link.serve())
                try:
                    ready = await self._boots(worker)
                    if ready:
                        self._welcome(worker)
                        await serving
                finally:
                    self.pool.remove(worker)
                    serving.cancel()
                    await asyncio.wait([serving])
                    await worker.link.wind_down()
        finally:
            self.pool.starting -= not ready
            self.pool.deal()
            if launched and worker:
                await self._bury(place, worker, launched, ready)
        if not ready:
            raise ConnectionError(f"it {worker.fate} before it was ready")

    async def _boots(self, worker: Worker) -> bool:
        with suppress(ConnectionLost, TimeoutError):
            async with asyncio.timeout(START_SECONDS):
                await worker.link.call("boot", self._boot)
            return True
        return False

    def _welcome(self, worker: Worker) -> None:
        self.pool.starting -= 1
        self.pool.add(worker)
        if not self._ready.done():
            self._ready.set_result(None)
            for place, why in self._unfit.items():
                self._log.warning("%s is not used, because it could not start: %s", place, why)

    async def _bury(self, place: str, worker: Worker, launched: Launched, was_ready: bool) -> None:
        worker.fate = "was lost"
        try:
            worker.fate = await launched.stop(self._grace if was_ready or not self._ending else 0)
        finally:
            worker.buried.set()
            if was_ready and not self._ending:
                self._log.warning("%s %s. Items that it held: %d", place, worker.fate, worker.load_at_death)

    def _worker_on(self, channel: Channel, services: Handlers) -> Worker:
        async def allow(allowance: int) -> None:
            worker.allowance = allowance
            self.pool.deal()

        async def enter(task: ItemTask) -> None:
            worker.inside[task.key] = task

        async def leave(key: bytes) -> None:
            worker.inside.pop(key, None)

        async def log(level: int, text: str) -> None:
            self._log.log(level, "%s", text)

        async def fail(error: Exception) -> None:
            self._reported = error
            self._fail(error)

        journal = self._assignment.journal
        handlers: Handlers = {
            "finished": journal.finished,
            "commit": journal.commit,
            "observe": journal.observe,
            "enter": enter,
            "leave": leave,
        }
        worker = Worker(
            RpcConnection(channel, {**services, **handlers, "allow": allow, "log": log, "fail": fail})
        )
        return worker
