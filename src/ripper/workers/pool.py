"""The container: deals items to whichever workers there are, and settles what a dead one held."""

from __future__ import annotations

import asyncio
import math
from collections import deque
from dataclasses import dataclass, field

from ripper.engine.protocols import Commit, Failure, ItemTask, Journal, Outcome
from ripper.errors import NodeError
from ripper.workers.capacity import FEWEST
from ripper.workers.messages import Packer
from ripper.workers.rpc import ConnectionLost, RpcConnection

# An item fails once it has been in this many workers when they died, and alone in this many of them.
DEATHS = 3
DEATHS_ALONE = 2
NARROWING = 4  # after a death, its items run in groups this many times smaller
MOST_CULPRITS = 3  # when it is another child each time, the outer item itself is to blame


@dataclass(eq=False)
class PendingItem:
    task: ItemTask
    seat: asyncio.Future[Worker] = field(init=False)
    company: float = math.inf  # the most items, itself included, that its worker may hold
    deaths: int = 0
    deaths_alone: int = 0
    culprits: set[bytes] = field(default_factory=set)  # its children that were running at a death

    @property
    def watched(self) -> bool:
        """Its children run one at a time, which is slow, so only when another death could fail it."""
        return self.deaths >= DEATHS - 1 and self.company == 1


@dataclass(eq=False)
class Worker:
    link: RpcConnection
    allowance: int = FEWEST
    load: int = 0
    suspects: set[PendingItem] = field(default_factory=set)
    packer: Packer = field(default_factory=Packer)
    inside: dict[bytes, ItemTask] = field(default_factory=dict)  # a watched item's children, outermost first
    load_at_death: int = 0
    fate: str = ""  # how it ended, such as "was killed by SIGKILL"
    buried: asyncio.Event = field(default_factory=asyncio.Event)

    def has_room(self, most: float) -> bool:
        if self.suspects:
            most = min(most, *(job.company for job in self.suspects))
        return self.load < min(most, self.allowance)


class Pool:
    """An item's last commit comes back as its answer, so a death leaves it either finished or not."""

    def __init__(self, journal: Journal) -> None:
        self.workers: list[Worker] = []
        self.starting = 0  # workers that are on their way, for whom items are kept back
        self._journal = journal
        self._waiting: deque[PendingItem] = deque()
        self._suspects: deque[PendingItem] = deque()
        self._unfinished = 0
        self._error: Exception | None = None

    @property
    def has_items(self) -> bool:
        return self._unfinished > 0

    async def run_item(self, task: ItemTask) -> Outcome:
        if outcome := await self._journal.finished(task.key):
            return outcome
        job, commit = PendingItem(task), None
        self._unfinished += 1
        try:
            while commit is None:
                commit = await self._try(job)
        finally:
            self._unfinished -= 1
        await self._journal.commit(commit)
        assert commit.outcome is not None
        return commit.outcome

    def add(self, worker: Worker) -> None:
        self.workers.append(worker)
        self.deal()

    def remove(self, worker: Worker) -> None:
        if worker in self.workers:
            self.workers.remove(worker)
            worker.load_at_death = worker.load

    def fail(self, error: Exception) -> None:
        """Raise `error` from every item that waits for a worker, now or later."""
        self._error = self._error or error
        self.deal()

    def deal(self) -> None:
        """Seat waiting items with the workers that hold the fewest."""
        if self._error:
            for line in (self._suspects, self._waiting):
                while _first(line):
                    line.popleft().seat.set_exception(self._error)
        workers = self.workers
        while workers and (job := _first(self._suspects)):
            worker = min(workers, key=_load)
            if not worker.has_room(job.company):
                # It gets nothing else, so that it drains while the others go on.
                workers = [each for each in workers if each is not worker]
                break
            worker.suspects.add(job)
            _seat(self._suspects.popleft(), worker)
        # Items that wait now may compute later, so the first worker to be idle must not take them all.
        share = self._unfinished / max(1, len(self.workers) + self.starting)
        while _first(self._waiting) and (free := [each for each in workers if each.has_room(share)]):
            _seat(self._waiting.popleft(), min(free, key=_load))

    async def _try(self, job: PendingItem) -> Commit | None:
        """The item's last commit, or None if it has to run again."""
        job.seat = asyncio.get_running_loop().create_future()
        (self._suspects if job.deaths else self._waiting).append(job)
        self.deal()
        try:
            worker = await job.seat
            parcel = worker.packer.pack(job.task)
            commit: Commit = await worker.link.call("run", worker.load, job.watched, *parcel)
            return commit
        except NodeError as error:
            return _failed(job.task, str(error))
        except ConnectionLost:
            self.remove(worker)
        finally:
            self._unseat(job)
        await worker.buried.wait()
        return None if self._error else await self._after_death(job, worker)

    def _unseat(self, job: PendingItem) -> None:
        if job.seat.done() and not job.seat.cancelled() and not job.seat.exception():
            worker = job.seat.result()
            worker.load -= 1
            worker.suspects.discard(job)
            self.deal()

    async def _after_death(self, job: PendingItem, worker: Worker) -> Commit | None:
        job.deaths += 1
        job.deaths_alone += worker.load_at_death == 1
        job.company = max(1, worker.load_at_death // NARROWING)
        message = f"{job.deaths} workers died while they ran this item; the last {worker.fate}"
        if child := next(reversed(worker.inside.values()), None):
            if child.key in job.culprits:
                await self._journal.commit(_failed(child, message, job.deaths))
                job.deaths, job.deaths_alone, job.culprits = 1, 1, set()
                return None
            job.culprits.add(child.key)
            if len(job.culprits) < MOST_CULPRITS:
                return None
        if job.deaths < DEATHS or job.deaths_alone < DEATHS_ALONE:
            return None
        return _failed(job.task, message, job.deaths)


def _first(line: deque[PendingItem]) -> PendingItem | None:
    while line and line[0].seat.cancelled():
        line.popleft()
    return line[0] if line else None


def _seat(job: PendingItem, worker: Worker) -> None:
    worker.load += 1
    job.seat.set_result(worker)


def _load(worker: Worker) -> int:
    return worker.load


def _failed(task: ItemTask, message: str, attempts: int = 1) -> Commit:
    failure = Failure(task.value, task.placement, "node", message, attempts=attempts, referrer=task.referrer)
    return Commit(task.key, task.parent, task.value, outcome=Outcome(failure))
