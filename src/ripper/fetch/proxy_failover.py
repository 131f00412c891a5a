"""Sending a request by a list of proxies: by the host's own, or by the next while one is down.

The transport comes here only if `proxy` is a list. `proxy_pool` knows the order, and which proxies are down.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from ripper.fetch.proxy_pool import ProxyPool
from ripper.fetch.transport_errors import ProxyLoginRefused, TransportError
from ripper.http.outages import WRONG_LOGIN, proxy_unreachable
from ripper.http.response import Response
from ripper.http.urls import hostname_of

if TYPE_CHECKING:
    from ripper.fetch.transport import BodyStream

Answer = tuple[Response, "BodyStream"]
SendBy = Callable[[str], Coroutine[Any, Any, Answer]]  # sends the request by the proxy that it is given


async def send_with_failover(pool: ProxyPool, url: str, send_by: SendBy) -> Answer:
    """Try each proxy in turn, while one is down and cannot have passed the request on."""
    for proxy in pool.candidates(hostname_of(url)):
        if answer := await _send_unless_down(pool, proxy, url, send_by):
            return answer
    # One may have come back meanwhile.
    cause = pool.all_down() or proxy_unreachable(None, "each was down when it was tried")
    raise TransportError(cause, sent=False, permanent=pool.refuses_every_login)


async def _send_unless_down(pool: ProxyPool, proxy: str, url: str, send_by: SendBy) -> Answer | None:
    """None if the proxy is down, and the request may go by another at once."""
    sending = asyncio.create_task(send_by(proxy))
    try:
        await asyncio.wait([sending], timeout=pool.patience)
        if not sending.done() and await pool.is_down(proxy) and not sending.done():
            raise TransportError(pool.blame(proxy))
        await asyncio.wait([sending])
    finally:
        if not sending.cancel() and not sending.cancelled():
            sending.exception()  # which asyncio would log as never retrieved
    try:
        response, body = sending.result()
    except ProxyLoginRefused:
        pool.mark_down(proxy, WRONG_LOGIN)
        return None
    except TransportError as error:
        if error.kind == "invalid" or not await pool.is_down(proxy):
            raise
        if error.sent:  # whether it may be sent again, and when, is for the layers above
            raise TransportError(pool.blame(proxy)) from None
        return None
    if response.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED and url.startswith("http:"):
        body.close()
        pool.mark_down(proxy, WRONG_LOGIN)
        return None
    pool.mark_up(proxy)
    return response, body
