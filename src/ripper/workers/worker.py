"""A worker's side of the link: boot an engine, run the items that arrive, and say how many it can hold."""

from __future__ import annotations

import asyncio
import logging
import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, cast

import anyio

from ripper.engine.protocols import Commit, Journal, Outcome
from ripper.errors import RipperError, RunError, chief_of
from ripper.workers.capacity import FEWEST, TICK_SECONDS, next_allowance, recent_load
from ripper.workers.messages import SharedInputs, Unpacker, plain
from ripper.workers.nested_items import WorkerEngine
from ripper.workers.rpc import Channel, RpcConnection, portable

# Gives a running engine, whose journal is the one given and whose services call through the link.
Boot = Callable[[RpcConnection, Journal], AbstractAsyncContextManager[WorkerEngine]]


class RemoteJournal:
    """The coordinator's journal. It answers for the items that the coordinator dealt without asking it."""

    def __init__(self, link: RpcConnection) -> None:
        self.dealt: dict[bytes, Commit | None] = {}  # an item's last commit, once it has made it
        self._link = link

    async def finished(self, key: bytes) -> Outcome | None:
        return None if key in self.dealt else await self._link.call("finished", key)

    async def commit(self, commit: Commit) -> None:
        if commit.outcome and commit.key in self.dealt:
            self.dealt[commit.key] = plain(commit)
        else:
            await self._link.call("commit", plain(commit))

    async def observe(self, facts: Sequence[object]) -> None:
        await self._link.call("observe", facts)


class _ForwardedLog(logging.Handler):
    def __init__(self, link: RpcConnection) -> None:
        super().__init__()
        self._link = link
        self._loop = asyncio.get_running_loop()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            # Blocking nodes log from threads.
            self._loop.call_soon_threadsafe(self._link.tell, "log", record.levelno, self.format(record))
        except Exception:
            if not self._loop.is_closed():
                self.handleError(record)


class WorkerSide:
    def __init__(self, channel: Channel) -> None:
        self._link = RpcConnection(channel, {"boot": self._boot, "run": self._run, "close": self._close})
        self._journal = RemoteJournal(self._link)
        self._unpacker = Unpacker()
        self._engine: WorkerEngine | None = None
        self._life: asyncio.Task[Exception | None] | None = None
        self._scope = anyio.CancelScope()
        self._booted = asyncio.Event()
        self._closing = asyncio.Event()
        self._busy = asyncio.Event()
        self._most_held = 0

    async def serve(self) -> None:
        """Work until the coordinator hangs up."""
        logging.getLogger().addHandler(_ForwardedLog(self._link))
        governor = asyncio.create_task(self._govern())
        await self._link.serve()
        governor.cancel()
        await self._link.wind_down()
        self._scope.cancel()
        if self._life:
            await self._life

    async def _boot(self, pickled: bytes) -> None:
        self._life = asyncio.create_task(self._live(pickled))
        await self._booted.wait()
        if self._engine is None:
            error = await self._life
            raise RunError(
                str(error) if isinstance(error, RipperError) else f"{type(error).__name__}: {error}"
            )

    async def _live(self, pickled: bytes) -> Exception | None:
        """Hold the engine open. Gives the error that ended it, if one did."""
        try:
            boot: Boot = pickle.loads(pickled)
            with self._scope:
                async with boot(self._link, self._journal) as self._engine:
                    self._booted.set()
                    await self._closing.wait()
        except Exception as raised:
            error = cast(Exception, chief_of(raised))
            if self._engine:
                self._link.tell("fail", portable(error))
            return error
        finally:
            self._booted.set()
        if self._engine and (failed := self._engine.lifetime.error):
            return RunError(f"a background task or a resource failed in a worker: {failed}")
        return None

    async def _run(
        self, held: int, watched: bool, key: bytes, value: Any, shared: SharedInputs | None
    ) -> Commit | None:
        assert self._engine is not None
        task, dealt = self._unpacker.unpack(key, value, shared), self._journal.dealt
        dealt[key] = None
        self._most_held = max(self._most_held, held)
        self._busy.set()
        try:
            with self._engine.watching(key) if watched else nullcontext():
                await self._engine.run_item(task)
            return dealt[key]
        except ExceptionGroup as group:
            raise chief_of(group) from None
        finally:
            del dealt[key]

    async def _close(self) -> None:
        self._closing.set()
        if self._life and (error := await asyncio.shield(self._life)):
            raise error

    async def _govern(self) -> None:
        allowance, load = FEWEST, 0.0
        while await self._busy.wait():
            started, computed = time.monotonic(), time.process_time()
            await asyncio.sleep(TICK_SECONDS)
            seconds, cpu_seconds = time.monotonic() - started, time.process_time() - computed
            load = recent_load(load, seconds=seconds, cpu_seconds=cpu_seconds)
            cpu_seconds = max(cpu_seconds, load * seconds)
            wanted = next_allowance(allowance, held=self._most_held, seconds=seconds, cpu_seconds=cpu_seconds)
            if wanted != allowance:
                self._link.tell("allow", allowance := wanted)
            self._most_held = len(self._journal.dealt)
            if not self._most_held:
                self._busy.clear()
