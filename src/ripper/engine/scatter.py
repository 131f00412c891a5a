"""A scatter runs its body once for each value of a source, with a bounded number of items in flight.

That bound is the window. A value is read from the source only when the window has room, so the source may be
endless. `lanes` keeps one host's items from filling the window, and `gather` collects the results. A scatter
is innermost if its body has no scatter of its own. Otherwise its items are called outer.

Items may enqueue more values. Those come from a `backlog`, and share the window with the source.
"""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Generator,
    Iterable,
    Mapping,
    Sequence,
    Sized,
)
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio
import anyio.lowlevel

from ripper.engine.backlog import Backlog
from ripper.engine.events import ItemEnded, ScatterStarted
from ripper.engine.gather import Gatherer
from ripper.engine.lanes import Lanes, ListLanes, LiveSource
from ripper.engine.node_call import call_interruptibly
from ripper.engine.protocols import ROOT, Commit, Enqueued, Failure, HandOver, ItemTask, Outcome
from ripper.engine.task_pool import TaskPool, open_task_pool
from ripper.engine.transfer import round_trip
from ripper.errors import InputError, NodeError, RunError
from ripper.graph.model import (
    DEFAULT_IDLE_MS,
    DEFAULT_ITEM_KEY,
    ERROR,
    EmbeddedDAGNode,
    Reservoir,
    ScatterNode,
)
from ripper.values import LongList, decode

if TYPE_CHECKING:
    from ripper.engine.execution import Execution
    from ripper.engine.plan import Plan

# Default windows. An item that waits for its host costs a few kilobytes, but an outer item holds its page
# while its children run, and nested windows multiply.
TOP_WINDOW = 1024
NESTED_WINDOW = 128
# How much of a window the items of one host may take.
OUTER_LANE_WIDTH = 32
LANE_WIDTH = 64
WORKER_LANE_WIDTH = 768  # for each worker, which has two batches
WORKER_WINDOW = 1024
MOST_WORKERS_FOR_A_LANE = 8

LARGEST_BATCH = 64  # the most items that are started in one tick of the event loop
QUICK_TICK_SECONDS = 0.1

_END: Any = object()
_TaskMaker = Callable[[bytes, Any, str | None], ItemTask]


class Scatter:
    """One entry of a scatter placement."""

    def __init__(self, execution: Execution, placement: ScatterNode) -> None:
        self._execution = execution
        self._engine = engine = execution.engine
        self._placement = placement
        self._reservoir = placement.reservoir or Reservoir()
        body = engine.plans.of_body(placement.body, placement.name)
        self._innermost = not body.scatters
        self._queue = execution.item.next_queue(execution.path_to(placement.name))
        self._backlog = Backlog(engine.journal, self._queue.id, self._is_busy, polls=bool(body.back_edges))
        self._source_has_ended = False
        self._queue_has_ended = asyncio.Event()
        self._next_in_line = asyncio.Lock()  # makes the source and the queue take turns at a full window
        self._wants_workers = placement.container == "worker"
        # The limit is counted here, so under one only innermost items may leave this process.
        may_leave = self._wants_workers and (self._innermost or not engine.limit)
        self._workers = engine.workers if may_leave else None
        self._hand_over: HandOver | None = None
        self._early_source: LiveSource | None = None
        self._gatherer = Gatherer(placement.gather, engine.scratch)
        self._item_ended = asyncio.Event()
        self._idle = anyio.CancelScope()
        self._idle_clock: asyncio.Task[None] | None = None
        self._lanes: Lanes | None = None
        self._batch, self._next_pause = 1, 0
        self._may_idle = False
        self._pulling = False
        self._window = self._started = self._in_flight = self._succeeded = self._failed = 0
        self._repeats = 0  # values that were both in the source and enqueued

    def _window_and_lane_width(self, source: object) -> tuple[int, int | None]:
        """Return how many items may be in flight, and how many for one host (None for no lanes)."""
        engine, at_top = self._engine, self._execution.item.key == ROOT
        if engine.limit and not self._innermost:
            return 1, None  # or pages would be fetched for outer items whose children the limit leaves out
        if cap := self._reservoir.capacity or self._placement.concurrency:
            return cap, None
        per_host = engine.settings.concurrency
        reads_ahead = isinstance(source, Sequence) and not engine.limit
        in_lanes = at_top and (reads_ahead or isinstance(source, LiveSource))
        if not self._innermost:
            lane = max(OUTER_LANE_WIDTH, per_host)
            return (4 * lane, lane) if in_lanes else (lane, None)
        workers = max(1, self._workers.count) if self._workers else 0
        # An item that has ended in a worker keeps its place until its batch reports, so workers add room.
        lane = max(LANE_WIDTH, 2 * per_host) + WORKER_LANE_WIDTH * min(workers, MOST_WORKERS_FOR_A_LANE)
        window = max(TOP_WINDOW, 4 * per_host) + WORKER_WINDOW * workers
        return window if at_top else max(NESTED_WINDOW, 4 * per_host), lane if in_lanes else None

    async def run(self) -> tuple[str, Failure | None]:
        """Run every item and gather the results. Return the port, and the cause if anything failed."""
        placement, item = self._placement, self._execution.item
        item.outer = True
        source = self._source()
        make = self._task_maker()
        if self._workers and not await self._workers.are_ready():
            self._workers = None
        self._window, lane = self._window_and_lane_width(source)
        if queue_lane := self._window_and_lane_width(())[1]:  # the queue can be read ahead, as a list can
            self._backlog.set_width(queue_lane)
        self._engine.emit(ScatterStarted(placement.name, item.key, lambda: self._expected(source)))
        with ExitStack() as stack:
            if self._workers:
                like = make(b"", None, self._execution.state.get("page.url"))
                self._hand_over = stack.enter_context(self._workers.hand_over(like))
                if isinstance(source, LiveSource) and self._may_run_early():
                    self._early_source, source.runs_early = source, self._hand_over
                    stack.callback(self._stop_running_early)
            source_error = await self._run_items(source, lane, make)
        if self._idle.cancelled_caught:
            self._engine.log.warning(
                'scatter "%s" ended because "%s" gave nothing for %s ms (reservoir.idleMs)',
                *(placement.name, placement.source, self._idle_ms()),
            )
        self._gatherer.write(self._execution.state)
        return (
            (ERROR, self._engine.failure_from(source_error, placement.name)) if source_error else self._port()
        )

    def _may_run_early(self) -> bool:
        """Whether nothing here has to count an item before it starts, and it commits only as it ends."""
        placement = self._placement
        is_counted = self._engine.limit or self._reservoir.capacity or placement.concurrency
        body = self._engine.plans.of_body(placement.body, placement.name)
        return self._innermost and not is_counted and not self._loops(body)

    def _loops(self, plan: Plan) -> bool:
        embedded = (each.dag for each in plan.dag.nodes if isinstance(each, EmbeddedDAGNode))
        return bool(plan.back_edges) or any(self._loops(self._engine.plans.of_dag(each)) for each in embedded)

    def _stop_running_early(self) -> None:
        if self._early_source:
            self._early_source.runs_early = None

    async def _run_items(self, source: Any, lane: int | None, make: _TaskMaker) -> Exception | None:
        """Run every item to its end. Return the error with which the source broke off, if it did."""
        source_error: Exception | None = None
        async with open_task_pool("item") as pool:
            pool.start(self._start_enqueued, make, pool)
            if self._hand_over:
                pool.start(self._hand_over.wait)
            try:
                with self._idle:
                    await self._start_items(source, lane, make, pool)
            except (RunError, InputError) as error:
                # A bad line far down a list file: the user can mend it, and resume.
                raise RunError(str(error)) from error
            except SystemExit as stop:
                source_error = NodeError(f'the source "{self._placement.source}" called exit({stop.code!r})')
            except Exception as error:
                source_error = error
            self._source_has_ended = True
            self._backlog.wake()
            await self._queue_has_ended.wait()
            if self._hand_over:
                self._hand_over.close()
        return source_error

    def _source(self) -> Iterable[Any] | AsyncIterable[Any]:
        path = self._placement.source
        source = self._execution.state.get(path)
        if source is None:
            raise NodeError(
                f'the source "{path}" is not set. Set it, or map it into this DAG, before the scatter'
            )
        if isinstance(source, str | bytes | Mapping) or not isinstance(source, Iterable | AsyncIterable):
            raise NodeError(f'the source "{path}" is a {type(source).__name__}, not a list or an iterator')
        return source

    def _inputs(self) -> dict[str, Any]:
        """Return the values that `stateMapping.input` gives to every item, by their paths in its state."""
        state = self._execution.state
        inputs = {
            there: state[here] for there, here in self._placement.state_mapping.input.items() if here in state
        }
        if not self._wants_workers:
            return inputs
        return {path: round_trip(value, f'the input "{path}"') for path, value in inputs.items()}

    def _task_maker(self) -> _TaskMaker:
        """Return a function that adds what all the items share to one's key, value and referrer."""
        placement, execution = self._placement, self._execution
        parent, name, body, queue = execution.item.key, placement.name, placement.body, self._queue
        item_key, collect = placement.item_key or DEFAULT_ITEM_KEY, self._gatherer.collects
        inherited, inputs = execution.state.shared_with_children(), self._inputs()
        return lambda key, value, referrer: ItemTask(
            key, parent, name, body, value, item_key, inherited, inputs, collect, referrer, queue
        )

    def _expected(self, source: Any) -> int | None:
        length = _length(source)
        return None if length is None else length + self._backlog.length - self._repeats

    def _is_busy(self) -> bool:
        return bool(self._in_flight) or not self._source_has_ended

    async def _start_items(self, source: Any, lane: int | None, make: _TaskMaker, pool: TaskPool) -> None:
        """Start an item for each value as the window allows, until the source or `--limit` runs out."""
        parent, referrer = self._execution.item, self._execution.state.get("page.url")
        is_async = isinstance(source, AsyncIterable)
        self._may_idle = is_async and not isinstance(source, LiveSource)
        pull: Any = anext if is_async else partial(call_interruptibly, next)
        if self._may_idle:
            pull = self._next_or_idle
        values: Any = aiter(source) if is_async else iter(source)
        if lane:
            self._lanes = source if isinstance(source, LiveSource) else ListLanes(values, self._lane_of)
            self._lanes.set_width(lane)
        try:
            for position in itertools.count():
                if not await self._wait_for_room():
                    return
                if self._lanes:
                    place, value = await self._lanes.take() or (position, _END)
                else:
                    place, value = position, await pull(values, _END)
                # An enqueued item may have taken the room meanwhile.
                if value is _END or (self._backlog.length and not await self._wait_for_room()):
                    return
                if key := parent.child_key(self._queue.path, value):
                    await self._start(pool, place, make(key, value, referrer), None)
                else:
                    self._repeats += 1
                    if self._lanes:
                        self._lanes.release(value)
        finally:
            await _close(values)

    async def _start_enqueued(self, make: _TaskMaker, pool: TaskPool) -> None:
        """Start an item for each enqueued value, until none is running or queued, or `--limit` runs out."""
        execution = self._execution
        while (taken := await self._backlog.take()) and await self._wait_for_room():
            found: Enqueued = taken[1]
            self._stop_running_early()  # the source may have the same value, which must run only once
            may_be_in_a_source = not self._source_has_ended or execution.may_loop
            if execution.item.claim_enqueued(found.key, remember=may_be_in_a_source):
                await self._start(
                    pool, found.place, make(found.key, decode(found.json), found.referrer), found
                )
            else:
                self._repeats += 1
                self._backlog.release(found)
        self._queue_has_ended.set()

    async def _wait_for_room(self) -> bool:
        """Wait until the window has room, and return whether `--limit` allows another item."""
        if self._in_flight >= self._window or self._next_in_line.locked():
            async with self._next_in_line:
                while self._in_flight >= self._window:
                    self._item_ended.clear()
                    await self._item_ended.wait()
        return self._engine.limit is None or self._engine.limit.allows()

    async def _start(self, pool: TaskPool, place: int, task: ItemTask, found: Enqueued | None) -> None:
        if self._engine.limit and self._innermost:
            self._engine.limit.take()
        self._in_flight += 1
        self._started += 1
        try:
            sent = round_trip(task.value, 'an item of a "worker" scatter') if self._wants_workers else None
        except NodeError as error:
            pool.start(self._fail_unsendable, place, task, found, error)
        else:
            if self._hand_over:
                await self._hand_over.add(task, sent, partial(self._end_item, place, task, found))
            else:
                pool.start(self._run_item, place, task, found)
        if self._started > self._next_pause:
            await self._pause()

    async def _pause(self) -> None:
        """Let the items just started run. The next batch is larger if they were quick, and smaller if not."""
        began = time.perf_counter()
        await anyio.lowlevel.checkpoint()
        quick = time.perf_counter() - began < QUICK_TICK_SECONDS
        self._batch = min(2 * self._batch, LARGEST_BATCH) if quick else max(self._batch // 2, 1)
        self._next_pause += self._batch

    def _lane_of(self, value: Any) -> str | None:
        # Outer items are costly, so those that name no host share a lane too.
        return self._engine.services.lane_of(value) or (None if self._innermost else "")

    async def _next_or_idle(self, values: Any, end: Any) -> Any:
        """Wait for an async source's next value, under the limit of `reservoir.idleMs`."""
        self._pulling = True
        self._update_idle_deadline()
        try:
            return await anext(values, end)
        finally:
            self._pulling = False
            self._update_idle_deadline()

    def _idle_ms(self) -> int:
        return DEFAULT_IDLE_MS if self._reservoir.idle_ms is None else self._reservoir.idle_ms

    def _update_idle_deadline(self) -> None:
        """Run the idle clock only while the scatter waits for its source and no item is in flight."""
        if self._idle_clock:
            self._idle_clock.cancel()
        is_idle = self._may_idle and self._pulling and not self._in_flight
        self._idle_clock = asyncio.create_task(self._end_when_idle()) if is_idle else None

    async def _end_when_idle(self) -> None:
        """A source may be quiet because its host is down, so such a wait sets the clock back."""
        left = seconds = self._idle_ms() / 1000
        while left > 0:
            await asyncio.sleep(left)
            left = seconds - await self._engine.services.seconds_since_trouble()
        self._idle.cancel()

    async def _run_item(self, place: int, task: ItemTask, found: Enqueued | None) -> None:
        self._end_item(place, task, found, await self._engine.run_item(task))

    def _end_item(self, place: int, task: ItemTask, found: Enqueued | None, outcome: Outcome) -> None:
        self._gatherer.add(place, task.value, outcome, was_enqueued=found is not None)
        if outcome.failure:
            self._failed += 1
        else:
            self._succeeded += 1
        if self._engine.limit and outcome.counted and not self._innermost:
            self._engine.limit.take()
        self._engine.emit(ItemEnded(task.placement, task.parent, task.value, outcome))
        if found:
            self._backlog.release(found)
        elif self._lanes:
            self._lanes.release(task.value)
        self._in_flight -= 1
        self._backlog.wake(may_have_grown=outcome.may_have_enqueued)
        self._update_idle_deadline()
        self._item_ended.set()

    async def _fail_unsendable(
        self, place: int, task: ItemTask, found: Enqueued | None, error: NodeError
    ) -> None:
        """Fail an item that could not be sent to a worker, also when there are no workers."""
        outcome = Outcome(Failure(repr(task.value), task.placement, "node", str(error)))
        await self._engine.journal.commit(Commit(task.key, task.parent, repr(task.value), outcome=outcome))
        self._end_item(place, task, found, outcome)

    def _port(self) -> tuple[str, Failure | None]:
        if not self._failed:
            cut = self._engine.limit and self._engine.limit.cut
            return "all-success" if self._succeeded or self._repeats or cut else "empty", None
        message = f"{self._failed} of {self._failed + self._succeeded} items failed"
        cause = Failure(None, self._placement.name, "node", message, reported=True)
        return "partial" if self._succeeded else "all-error", cause


def _length(source: Any) -> int | None:
    if isinstance(source, LongList | LiveSource):
        return source.known_length()
    return len(source) if isinstance(source, Sized) else None


async def _close(values: Iterable[Any] | AsyncIterator[Any]) -> None:
    if isinstance(values, Generator):
        values.close()
    elif isinstance(values, AsyncGenerator):
        await values.aclose()
