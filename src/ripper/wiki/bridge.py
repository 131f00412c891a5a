"""mwclient, which blocks, over a fetcher that does not.

mwclient runs in a thread whose only wait is for the task that started it, and that task makes the request.
So cancelling the task ends both, and no socket, retry or sleep is left to mwclient.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from urllib.parse import urlencode

Send = Callable[[str], Awaitable[str]]  # the encoded parameters -> the reply's text


@dataclass(frozen=True)
class _Answer:
    """As much of a `requests.Response` as mwclient reads. With no lag header it leaves waiting to us."""

    text: str
    status_code: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


class _Pool:
    """Stands in for mwclient's `requests.Session`, for one request."""

    def __init__(self) -> None:
        self.asked: Future[str] = Future()
        self.answer: Future[str] = Future()

    def request(self, method: str, url: str, *, data: Mapping[str, str], **_: object) -> _Answer:
        self.asked.set_result(urlencode(data))
        return _Answer(self.answer.result())


async def call_api(send: Send, action: str, parameters: Mapping[str, str]) -> object:
    """The API's decoded reply, or None if it is not JSON."""
    pool = _Pool()
    # Not the loop's executor: these threads wait for requests that need it to look up names.
    thread = ThreadPoolExecutor(1, "ripper-wiki")
    try:
        result = thread.submit(_call, pool, action, parameters)
        pool.answer.set_result(await send(await asyncio.wrap_future(pool.asked)))
        return await asyncio.wrap_future(result)
    finally:
        pool.answer.cancel()
        thread.shutdown(wait=False)


def _call(pool: _Pool, action: str, parameters: Mapping[str, str]) -> object:
    try:
        import mwclient

        # The host is never used, and "POST" only hands the parameters over: `send` chooses the method.
        site = mwclient.Site("", pool=pool, max_retries=0, do_init=False)
        with contextlib.suppress(mwclient.errors.InvalidResponse, mwclient.errors.APIDisabledError):
            return site.raw_api(action, "POST", retry_on_error=False, **parameters)
        return None
    except Exception as error:
        if not pool.asked.done():
            pool.asked.set_exception(error)
        raise
