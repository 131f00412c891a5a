"""Runs a scraper's job on its own thread, so that a blocking plugin cannot stall the server."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from importlib.util import find_spec

import anyio

from ripper.errors import RunError

_WIND_DOWN_SECONDS = 5


async def run_in_thread(work: Callable[[], Awaitable[None]]) -> None:
    """Run `work` on a new thread and event loop, wait for it, and raise what it raised.

    Cancelling this call cancels the work. If the work has not stopped after a few seconds, its thread is
    abandoned.
    """
    stop: Future[None] = Future()
    ended: Future[Exception | None] = Future()
    ended.set_running_or_notify_cancel()  # so that a cancelled waiter cannot cancel the future

    async def main() -> None:
        loop = asyncio.get_running_loop()

        def cancel(_: object) -> None:
            with suppress(RuntimeError):  # its loop has just closed
                loop.call_soon_threadsafe(scope.cancel)

        with anyio.CancelScope() as scope:
            stop.add_done_callback(cancel)
            await work()

    def run() -> None:
        try:
            anyio.run(main, backend_options={"use_uvloop": find_spec("uvloop") is not None})
        except BaseException as error:
            # A plugin's sys.exit() ends its job, not the server.
            ended.set_result(error if isinstance(error, Exception) else RunError(repr(error)))
        else:
            ended.set_result(None)

    threading.Thread(target=run, name="ripper-job", daemon=True).start()
    try:
        failure = await asyncio.wrap_future(ended)
    except anyio.get_cancelled_exc_class():
        stop.set_result(None)
        with anyio.move_on_after(_WIND_DOWN_SECONDS, shield=True):
            await asyncio.wrap_future(ended)
        raise
    if failure:
        raise failure
