"""The coordinator's scheduler, spool and files as a worker reaches them, by RPC over its side channel.

`serve_worker` is the coordinator's side. `remote_scheduler` and `remote_spool` give the worker stand-ins that
have the same coroutines as the real objects, so its fetcher and nodes need not know where they run.
`with_leases` puts `fetch.leases` in front of the scheduler's, so that plain requests need no call.
"""

from __future__ import annotations

import asyncio
import math
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, cast

from ripper.engine.lifetime import runs_on
from ripper.fetch.in_flight import PageKey
from ripper.fetch.leases.borrower import LeasedScheduler
from ripper.fetch.leases.lender import Lender, Lending
from ripper.fetch.leases.terms import LeaseKey, Underway
from ripper.fetch.scheduler import Scheduler, Slot
from ripper.http.request import Request
from ripper.http.response import Response
from ripper.settings.model import Settings
from ripper.store.run_files import RunFiles
from ripper.store.spool import Spool
from ripper.workers.rpc import Handlers, RpcConnection

# These may grant a slot, and answer with `_Timed`.
_SLOT_CALLS = ("acquire", "retry", "defer", "conclude", "reroute")
# These take a request's id first, as those do.
_REQUEST_CALLS = ("note_departure", "hand_back", "claim", "complete", "release")
_OTHER_CALLS = (
    *("admit", "refusal", "sitemaps", "lookup", "store", "cookies", "set_cookies"),
    *("distrust", "store_refusal", "report_rendered", "seconds_since_trouble"),
    *("add_login_page", "session_generation", "renew_session", "note_sent", "has_sent"),
    *("note_reply", "reply_to", "wait_for_gate", "note_lastmod"),
)
_LENDER_CALLS = (
    *("claim", "unclaim", "admit", "lease", "give_back", "answered"),
    *("note_departure", "note_state", "note_read"),
)
_BORROWER_CALLS = ("recall", "forget_admissions", "hurry")
_SPOOL_CALLS = ("append", "discard", "keep", "restore")
_PIECE = 1024 * 1024  # of a file that is copied to a worker

# A paced host waits this long to hear that a request has left, and a worker gives back a slot that took half
# as long to reach it. Each time that it does, both get twice as long, so no request is kept back for ever.
PATIENCE_SECONDS = 1.0
CLOCK_DRIFT = 0.001  # seconds a second: generous, for two machines' clocks


# An answer, and if it is a slot whose departure must be reported, the coordinator's time.
_Timed = tuple[Any, float | None]


@dataclass(frozen=True)
class _RemoteBorrower:
    connection: RpcConnection

    def recall(self, key: LeaseKey, slots: int | None) -> None:
        self.connection.notify("borrower.recall", key, slots)

    def forget_admissions(self) -> None:
        self.connection.notify("borrower.forget_admissions")

    def hurry(self, page: PageKey) -> None:
        self.connection.notify("borrower.hurry", page)


@dataclass(frozen=True)
class _RemoteLender:
    connection: RpcConnection

    def start_call(self, name: str, *arguments: Any) -> asyncio.Future[Any]:
        return self.connection.start_call(f"lender.{name}", *arguments)

    def notify(self, name: str, *arguments: Any) -> None:
        self.connection.notify(f"lender.{name}", *arguments)


@contextmanager
def serve_worker(lending: Lending, spool: Spool, connection: RpcConnection) -> Iterator[Handlers]:
    """The RPC handlers for one worker. Leaving releases every request and lease that the worker still has."""
    owner, scheduler = os.urandom(8), lending.scheduler
    lender = Lender(lending, _RemoteBorrower(connection))

    async def take_over(request_id: bytes, underway: Underway) -> None:
        await lender.take_over(owner + request_id, underway)

    async def hello() -> float:
        return time.monotonic()

    async def call_for_worker(name: str, request_id: bytes, *arguments: Any) -> Any:
        return await getattr(scheduler, name)(owner + request_id, *arguments)

    async def slot_for_worker(name: str, patience: float, request_id: bytes, *arguments: Any) -> _Timed:
        answer = await call_for_worker(name, request_id, *arguments)
        if not (isinstance(answer, Slot) and answer.on_departure):
            return answer, None
        scheduler.expect_departure(owner + request_id, patience)
        return replace(answer, on_departure=None), time.monotonic()

    try:
        yield {
            "scheduler.hello": hello,
            "files.read": _read_piece,
            "lender.take_over": take_over,
            **{f"lender.{name}": getattr(lender, name) for name in _LENDER_CALLS},
            **{f"scheduler.{name}": partial(call_for_worker, name) for name in _REQUEST_CALLS},
            **{f"scheduler.{name}": partial(slot_for_worker, name) for name in _SLOT_CALLS},
            **{f"scheduler.{name}": getattr(scheduler, name) for name in _OTHER_CALLS},
            **{f"spool.{name}": getattr(spool, name) for name in _SPOOL_CALLS},
        }
    finally:
        scheduler.release_all(owner)
        lender.close()


class Transit:
    """Measures how much longer than the quickest one a message took. The two clocks need not agree."""

    def __init__(self) -> None:
        self._least = math.inf
        self._read_at = 0.0

    def lateness(self, sent: float, now: float) -> float:
        self._least = min(now - sent, self._least + CLOCK_DRIFT * (now - self._read_at))
        self._read_at = now
        return now - sent - self._least


def remote_scheduler(connection: RpcConnection, *, replaying: bool) -> Scheduler:
    """A stand-in for the coordinator's scheduler."""
    transit = Transit()

    def on_hello(hello: asyncio.Future[float]) -> None:
        if not hello.cancelled() and not hello.exception():
            transit.lateness(hello.result(), time.monotonic())

    connection.start_call("scheduler.hello").add_done_callback(on_hello)

    async def fresh_slot(name: str, request_id: bytes, *arguments: Any) -> Response | Slot:
        """Defer a stale slot. Those that piled up while this worker computed would be used in one burst."""
        patience = PATIENCE_SECONDS
        answer, sent = await connection.call(f"scheduler.{name}", patience, request_id, *arguments)
        # A detour's slot cannot be deferred.
        while (
            sent is not None and name != "reroute" and transit.lateness(sent, time.monotonic()) > patience / 2
        ):
            patience *= 2
            answer, sent = await connection.call("scheduler.defer", patience, request_id)
        if sent is not None:
            answer.on_departure = partial(connection.notify, "scheduler.note_departure", request_id)
        return cast(Response | Slot, answer)

    async def acquire(request_id: bytes, request: Request) -> Response | Slot:
        return await fresh_slot("acquire", request_id, _portable(request))

    async def call_about(name: str, request: Request, *arguments: Any) -> None:
        await connection.call(f"scheduler.{name}", _portable(request), *arguments)

    calls: dict[str, object] = {
        name: partial(connection.call, f"scheduler.{name}") for name in (*_REQUEST_CALLS, *_OTHER_CALLS)
    }
    calls |= {name: partial(fresh_slot, name) for name in ("retry", "conclude", "reroute")}
    calls |= {name: partial(call_about, name) for name in ("store_refusal", "report_rendered")}
    calls["acquire"] = acquire
    return cast(Scheduler, SimpleNamespace(replaying=replaying, **calls))


def with_leases(
    remote: Scheduler, connection: RpcConnection, settings: Settings, *, has_listener: bool
) -> Scheduler:
    """A stand-in that calls `remote` only for the requests that a lease does not cover."""
    leased = LeasedScheduler(settings, remote, _RemoteLender(connection), has_listener=has_listener)
    connection.add_handlers({f"borrower.{name}": getattr(leased, name) for name in _BORROWER_CALLS})
    return cast(Scheduler, leased)


def _portable(request: Request) -> Request:
    """`request` without its function, which may not pickle. The body stays if a probe may repeat it."""
    if request.may_redirect or (request.body and not request.repeatable):
        return replace(request, body=request.body if request.repeatable else None, may_redirect=None)
    return request


def remote_spool(connection: RpcConnection) -> Spool:
    """A stand-in for the coordinator's spool."""
    calls = {name: partial(connection.call, f"spool.{name}") for name in _SPOOL_CALLS}
    return cast(Spool, SimpleNamespace(**calls))


async def _read_piece(path: str, offset: int) -> bytes | None:
    """The next piece of one of the run's files, or None if it cannot be read."""
    try:
        with Path(path).open("rb") as file:
            file.seek(offset)
            return file.read(_PIECE)
    except OSError:
        return None


@dataclass(frozen=True)
class _RemoteFiles(RunFiles):
    connection: RpcConnection
    loop: asyncio.AbstractEventLoop

    def _open(self, path: Path) -> BinaryIO:
        """Copy the file from the coordinator, which only a thread can wait for."""
        if runs_on(self.loop):
            raise OSError("on a cluster it must be copied first, so declare the node with blocking=True")
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        while piece := self._piece(path, copy.tell()):
            copy.write(piece)
        if piece is None:
            copy.close()
            raise OSError("the coordinator does not have it")
        copy.seek(0)
        return copy

    def _piece(self, path: Path, offset: int) -> bytes | None:
        reading = self.connection.call("files.read", str(path), offset)
        return cast(bytes | None, asyncio.run_coroutine_threadsafe(reading, self.loop).result())


def remote_files(files: RunFiles, connection: RpcConnection) -> RunFiles:
    """A stand-in for the run's files, in a worker that may be on another machine."""
    return _RemoteFiles(files.out, files.prefix, files.run_folder, connection, asyncio.get_running_loop())
