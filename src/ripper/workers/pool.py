"""The worker pool: assigns items to workers, and retries the items of a worker that dies.

The engine calls `WorkerPool.run_item`, and `supervisor` adds and removes workers. When a worker dies, any
item that it held may be the cause. These suspects run again in ever smaller groups, until the one that
kills workers is alone and can be failed without failing the others.
"""

from __future__ import annotations

import asyncio
import math
from collections import deque
from dataclasses import dataclass, field

from ripper.engine.protocols import Commit, Failure, ItemTask, Journal, Outcome
from ripper.errors import NodeError
from ripper.workers.capacity import MIN_CAPACITY
from ripper.workers.messages import RUN, Packer
from ripper.workers.rpc import ConnectionLost, RpcConnection

# An item fails once this many workers have died while they held it, and it was alone in this many of them.
MAX_DEATHS = 3
MAX_DEATHS_ALONE = 2
GROUP_DIVISOR = 4  # the items of a dead worker run again in groups this many times smaller
MAX_SUSPECT_CHILDREN = 3  # if a different child is running at each death, the outer item is blamed


@dataclass(eq=False)
class PendingItem:
    """An unfinished item, with its history of worker deaths."""

    task: ItemTask
    assigned: asyncio.Future[Worker] = field(init=False)
    max_group_size: float = math.inf  # the most items, itself included, that its worker may hold
    deaths: int = 0
    deaths_alone: int = 0
    suspect_children: set[bytes] = field(default_factory=set)  # its children that were running at a death

    @property
    def watched(self) -> bool:
        """Whether its children run one at a time.

        That is slow, so it waits until one more death could fail the item.
        """
        return self.deaths >= MAX_DEATHS - 1 and self.max_group_size == 1


@dataclass(eq=False)
class Worker:
    """The coordinator's record of one worker process."""

    connection: RpcConnection
    capacity: int = MIN_CAPACITY
    load: int = 0  # how many items it holds
    suspects: set[PendingItem] = field(default_factory=set)  # its items that were in a worker that died
    packer: Packer = field(default_factory=Packer)
    # The children of a watched item that it is running now, outermost first.
    running_children: dict[bytes, ItemTask] = field(default_factory=dict)
    load_at_death: int = 0
    exit_reason: str = ""  # how it ended, such as "was killed by SIGKILL"
    exited: asyncio.Event = field(default_factory=asyncio.Event)  # set once `exit_reason` is known

    def has_room(self, limit: float) -> bool:
        """Whether one more item fits within `limit`, its capacity and its suspects' group size."""
        if self.suspects:
            limit = min(limit, *(item.max_group_size for item in self.suspects))
        return self.load < min(limit, self.capacity)


class WorkerPool:
    """The engine's `Container` for "worker" scatters.

    An item's last commit comes back as the result of its call and is written here. So when a worker dies,
    each of its items is either finished or can safely run again.
    """

    def __init__(self, journal: Journal) -> None:
        self.workers: list[Worker] = []
        self.starting = 0  # how many workers are still starting; a share of the items is kept for them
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
        item, commit = PendingItem(task), None
        self._unfinished += 1
        try:
            while commit is None:
                commit = await self._attempt(item)
        finally:
            self._unfinished -= 1
        await self._journal.commit(commit)
        assert commit.outcome is not None
        return commit.outcome

    def add(self, worker: Worker) -> None:
        self.workers.append(worker)
        self.dispatch()

    def remove(self, worker: Worker) -> None:
        if worker in self.workers:
            self.workers.remove(worker)
            worker.load_at_death = worker.load

    def fail(self, error: Exception) -> None:
        """Raise `error` from every item that waits for a worker, now or later."""
        self._error = self._error or error
        self.dispatch()

    def dispatch(self) -> None:
        """Assign waiting items, suspects first, to the workers that hold the fewest."""
        if self._error:
            for queue in (self._suspects, self._waiting):
                while _peek(queue):
                    queue.popleft().assigned.set_exception(self._error)
        workers = self.workers
        while workers and (item := _peek(self._suspects)):
            worker = min(workers, key=_load)
            if not worker.has_room(item.max_group_size):
                # Give this worker nothing else, so that it drains and can take the suspect.
                workers = [each for each in workers if each is not worker]
                break
            worker.suspects.add(item)
            _assign(self._suspects.popleft(), worker)
        # Items that wait now may compute later, so the first worker to be idle must not take them all.
        share = self._unfinished / max(1, len(self.workers) + self.starting)
        while _peek(self._waiting) and (free := [each for each in workers if each.has_room(share)]):
            _assign(self._waiting.popleft(), min(free, key=_load))

    async def _attempt(self, item: PendingItem) -> Commit | None:
        """Run the item in a worker once. Return its last commit, or None if it has to run again."""
        item.assigned = asyncio.get_running_loop().create_future()
        (self._suspects if item.deaths else self._waiting).append(item)
        self.dispatch()
        try:
            worker = await item.assigned
            packed = worker.packer.pack(item.task)
            commit: Commit = await worker.connection.call(RUN, worker.load, item.watched, *packed)
            return commit
        except NodeError as error:
            return _failure_commit(item.task, str(error))
        except ConnectionLost:
            self.remove(worker)
        finally:
            self._release(item)
        await worker.exited.wait()
        return None if self._error else await self._after_death(item, worker)

    def _release(self, item: PendingItem) -> None:
        if item.assigned.done() and not item.assigned.cancelled() and not item.assigned.exception():
            worker = item.assigned.result()
            worker.load -= 1
            worker.suspects.discard(item)
            self.dispatch()

    async def _after_death(self, item: PendingItem, worker: Worker) -> Commit | None:
        """Count a death against the item. Return the commit that fails it, or None if it should run again.

        A child that was running at two deaths is failed in its place.
        """
        item.deaths += 1
        item.deaths_alone += worker.load_at_death == 1
        item.max_group_size = max(1, worker.load_at_death // GROUP_DIVISOR)
        message = f"{item.deaths} workers died while they ran this item; the last {worker.exit_reason}"
        if child := next(reversed(worker.running_children.values()), None):
            if child.key in item.suspect_children:
                await self._journal.commit(_failure_commit(child, message, item.deaths))
                item.deaths, item.deaths_alone, item.suspect_children = 1, 1, set()
                return None
            item.suspect_children.add(child.key)
            if len(item.suspect_children) < MAX_SUSPECT_CHILDREN:
                return None
        if item.deaths < MAX_DEATHS or item.deaths_alone < MAX_DEATHS_ALONE:
            return None
        return _failure_commit(item.task, message, item.deaths)


def _peek(queue: deque[PendingItem]) -> PendingItem | None:
    """Return the first item of the queue, after dropping those that were cancelled."""
    while queue and queue[0].assigned.cancelled():
        queue.popleft()
    return queue[0] if queue else None


def _assign(item: PendingItem, worker: Worker) -> None:
    worker.load += 1
    item.assigned.set_result(worker)


def _load(worker: Worker) -> int:
    return worker.load


def _failure_commit(task: ItemTask, message: str, attempts: int = 1) -> Commit:
    failure = Failure(task.value, task.placement, "node", message, attempts=attempts, referrer=task.referrer)
    return Commit(task.key, task.parent, task.value, outcome=Outcome(failure))
