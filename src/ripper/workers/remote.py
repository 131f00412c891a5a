"""The coordinator's desk and spool, as it lends them over a link and as a worker borrows them."""

from __future__ import annotations

import inspect
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from ripper.fetch.desk import Desk, Turn
from ripper.http.replies import Reply
from ripper.store.spool import Spool
from ripper.workers.rpc import Handlers, RpcConnection

if TYPE_CHECKING:
    from ripper.fetch.scheduler import CoordinatorDesk

DESK_CALLS = tuple(name for name, member in vars(Desk).items() if inspect.iscoroutinefunction(member))
TURN_CALLS = ("begin", "retry", "defer")
SPOOL_CALLS = ("append", "discard")

# A turn is stale once it is later than this share of the host's gap, and than these seconds.
STALE_SHARE = 0.1
STALE_SECONDS = 0.01
MOST_DEFERRALS = 8  # so that an erratic network cannot keep a request back for ever
CLOCK_DRIFT = 0.001  # generous, for two machines' clocks


@contextmanager
def lend(desk: CoordinatorDesk, spool: Spool) -> Iterator[Handlers]:
    """One worker's handlers. Leaving gives back every turn and claim that it held."""

    async def hello() -> tuple[bool, float]:
        return desk.replaying, time.monotonic()

    async def stamped(call: Callable[..., Awaitable[Any]], *arguments: Any) -> tuple[Any, float]:
        return await call(*arguments), time.monotonic()

    with closing(desk.client()) as client:
        yield {
            "desk.hello": hello,
            **{f"desk.{name}": getattr(client, name) for name in DESK_CALLS},
            **{f"desk.{name}": partial(stamped, getattr(client, name)) for name in TURN_CALLS},
            **{f"spool.{name}": getattr(spool, name) for name in SPOOL_CALLS},
        }


class Transit:
    """How much longer than the quickest one a message took. The two clocks need not agree."""

    def __init__(self) -> None:
        self._least = math.inf
        self._read_at = 0.0

    def lateness(self, sent: float, now: float) -> float:
        self._least = min(now - sent, self._least + CLOCK_DRIFT * (now - self._read_at))
        self._read_at = now
        return now - sent - self._least


async def borrow_desk(link: RpcConnection) -> Desk:
    transit = Transit()
    replaying, sent = await link.call("desk.hello")
    transit.lateness(sent, time.monotonic())

    async def timely(name: str, ticket: bytes, *arguments: Any) -> Reply | Turn:
        """Turns that piled up while this worker computed would reach the host in one burst."""
        answer, sent = await link.call(name, ticket, *arguments)
        for _ in range(MOST_DEFERRALS):
            late = transit.lateness(sent, time.monotonic())
            gap = answer.gap if isinstance(answer, Turn) else 0.0
            if not gap or late <= max(STALE_SECONDS, STALE_SHARE * gap):
                break
            answer, sent = await link.call("desk.defer", ticket)
        return cast(Reply | Turn, answer)

    calls = {
        name: partial(timely if name in TURN_CALLS else link.call, f"desk.{name}") for name in DESK_CALLS
    }
    return cast(Desk, SimpleNamespace(replaying=replaying, **calls))


def borrow_spool(link: RpcConnection) -> Spool:
    return cast(Spool, SimpleNamespace(**{name: partial(link.call, f"spool.{name}") for name in SPOOL_CALLS}))
