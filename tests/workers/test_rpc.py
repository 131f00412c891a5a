import asyncio
import socket
import threading
from contextlib import asynccontextmanager

import pytest

from ripper.errors import NodeError, RunError
from ripper.workers.rpc import ConnectionLost, RpcConnection, SocketChannel

pytestmark = pytest.mark.anyio


class Counting(SocketChannel):
    frames = 0

    async def send(self, frame):
        self.frames += 1
        await super().send(frame)


@asynccontextmanager
async def connected(**handlers):
    near, far = [await Counting.open(each) for each in socket.socketpair()]
    connection = RpcConnection(near, {})
    serving = [asyncio.create_task(each.serve()) for each in (connection, RpcConnection(far, handlers))]
    try:
        yield connection, near, far
    finally:
        near.close()
        far.close()
        await asyncio.gather(*serving)


async def echo(value):
    return value


async def test_the_calls_of_one_tick_travel_in_one_frame_each_way():
    async with connected(echo=echo) as (connection, near, far):
        answers = await asyncio.gather(*(connection.call("echo", number) for number in range(100)))

    assert (answers, near.frames, far.frames) == (list(range(100)), 1, 1)


async def test_a_value_that_cannot_travel_fails_only_its_own_call():
    async with connected(echo=echo) as (connection, _, _):
        large = bytes(5_000_000)
        calls = (connection.call("echo", threading.Lock()), connection.call("echo", large))
        refused, answer = await asyncio.gather(*calls, return_exceptions=True)

    assert isinstance(refused, TypeError)
    assert answer == large


async def test_errors_keep_their_kind_even_when_their_class_is_a_plugins():
    class Fatal(RunError):
        pass

    async def fail(fatal):
        raise Fatal("no disk") if fatal else NodeError("gone", kind="http", status=410)

    async with connected(fail=fail) as (connection, _, _):
        with pytest.raises(RunError, match="no disk"):
            await connection.call("fail", True)
        with pytest.raises(NodeError, match="gone") as raised:
            await connection.call("fail", False)

    assert (raised.value.kind, raised.value.status) == ("http", 410)


async def test_a_cancelled_call_still_starts_and_is_then_cancelled():
    cancelled = asyncio.Event()

    async def wait():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    async with connected(wait=wait) as (connection, _, _):
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0):
                await connection.call("wait")
        await asyncio.wait_for(cancelled.wait(), 60)


async def test_a_lost_connection_fails_open_calls_and_later_ones():
    async def hang_up():
        far.close()

    async with connected(hang_up=hang_up) as (connection, _, far):
        for _ in range(2):
            with pytest.raises(ConnectionLost):
                await connection.call("hang_up")
