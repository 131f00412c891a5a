"""Lets mwclient, which blocks, make its API calls through Ripper's async fetcher. `api` calls it.

mwclient runs in a thread. Instead of sending a request, it hands the parameters to the task that started
it, and waits for the reply. So cancelling the task ends both, and mwclient never opens a socket, retries
or sleeps.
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
class _SessionResponse:
    """As much of a `requests.Response` as mwclient reads. It has no lag header, so mwclient never waits."""

    text: str
    status_code: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


class _SessionAdapter:
    """Stands in for mwclient's `requests.Session`, for one request."""

    def __init__(self) -> None:
        self.parameters_sent: Future[str] = Future()
        self.reply_text: Future[str] = Future()

    def request(self, method: str, url: str, *, data: Mapping[str, str], **_: object) -> _SessionResponse:
        self.parameters_sent.set_result(urlencode(data))
        return _SessionResponse(self.reply_text.result())


async def call_api(send: Send, action: str, parameters: Mapping[str, str]) -> object:
    """Make one API call through `send`. Return the decoded reply, or None if it is not JSON."""
    session = _SessionAdapter()
    # Not the loop's executor: this thread waits for a request that needs that executor for its DNS lookup.
    thread = ThreadPoolExecutor(1, "ripper-wiki")
    try:
        result = thread.submit(_call, session, action, parameters)
        session.reply_text.set_result(await send(await asyncio.wrap_future(session.parameters_sent)))
        return await asyncio.wrap_future(result)
    finally:
        session.reply_text.cancel()
        thread.shutdown(wait=False)


def _call(session: _SessionAdapter, action: str, parameters: Mapping[str, str]) -> object:
    try:
        import mwclient

        # The host is never used, and "POST" only hands the parameters over: `send` chooses the method.
        site = mwclient.Site("", pool=session, max_retries=0, do_init=False)
        with contextlib.suppress(mwclient.errors.InvalidResponse, mwclient.errors.APIDisabledError):
            return site.raw_api(action, "POST", retry_on_error=False, **parameters)
        return None
    except Exception as error:
        if not session.parameters_sent.done():
            session.parameters_sent.set_exception(error)
        raise
