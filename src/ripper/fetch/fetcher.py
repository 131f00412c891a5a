"""Fetching a URL to the end of its redirects. It runs in any process, and asks the desk at each hop."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from hashlib import blake2b
from typing import TYPE_CHECKING

import anyio

from ripper.engine.deadline import queueing
from ripper.fetch.addresses import Resolve, system_resolve
from ripper.fetch.desk import Arrival, Ask, Desk, Turn, new_ticket
from ripper.fetch.exchange import Exchanger, too_large
from ripper.fetch.headers import header_fault, referer
from ripper.fetch.redirects import MAX_REDIRECTS, MAX_VISITS, Hop, next_hop, refresh_target
from ripper.fetch.replywords import cause_of
from ripper.fetch.retries import asks_too_long, backoff
from ripper.fetch.wires.choice import Wires
from ripper.http.mediatypes import declared_type, is_text, media_type_of
from ripper.http.messages import FetchError, Live, RedirectDeclined, Request, Response, Sink
from ripper.http.replies import Reply
from ripper.http.urls import absolute, checked, host_of, identity
from ripper.settings.model import Settings

if TYPE_CHECKING:
    import httpx


class Fetcher:
    def __init__(self, settings: Settings, desk: Desk, exchanger: Exchanger) -> None:
        self.desk = desk
        self._settings = settings
        self._exchanger = exchanger
        self._unowned = Live(b"")  # numbers the live requests that belong to no item

    async def fetch(self, request: Request, sink: Sink | None = None) -> Response:
        """The response, or a FetchError. With a `sink` the body goes there instead."""
        hop = Hop(checked(request.url), request.method, request.headers, request.body)
        for name, value in request.headers:
            if fault := header_fault(name, value):
                raise FetchError(f"{hop.url}: {fault}", kind="invalid", attempts=0, url=hop.url)
        page = absolute(request.referrer) if request.referrer else None
        live = self._live_name(request, hop)
        chain: list[str] = []
        arrival: Arrival = "first"
        while True:
            ask = _ask(request, hop, live, page, chain, arrival)
            reply, streamed = await self._exchange(ask, hop, request, sink)
            target, status = reply.location if request.follow and not reply.failure else None, reply.status
            if target is None:
                response = self._response(request, hop, reply, chain)
                may_refresh = request.follow and not request.binary and status < 300
                target, status = refresh_target(reply, response) if may_refresh else None, 303
                if target is None:
                    if sink and not streamed:
                        await _deliver(reply, sink)
                    return response
            chain.append(hop.url)
            hop = next_hop(hop, status, _allowed(request, target, chain, reply))
            arrival = _arrival(hop.url, chain, reply)

    def http_client(self, item_key: bytes) -> httpx.AsyncClient:
        """An httpx client whose requests take this same path, live."""
        from ripper.fetch.httpx_client import make_client

        return make_client(self.fetch, Live(item_key + b" http"))

    def _live_name(self, request: Request, hop: Hop) -> str | None:
        if not request.store or (request.live is None and request.method == "GET"):
            return None
        # Without its secrets, a request is recognised in a replay even after a password has changed.
        redact = self._settings.secrets.redact
        body = hop.body and redact(hop.body.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        return (request.live or self._unowned).next_name(hop.method, redact(hop.url), body)

    async def _exchange(self, ask: Ask, hop: Hop, request: Request, sink: Sink | None) -> tuple[Reply, bool]:
        """One hop's reply, and whether its body has gone to the sink."""
        desk, settings, ticket = self.desk, self._settings, new_ticket()
        attempts = 0
        try:
            with queueing():
                answer = await desk.begin(ticket, ask)
            while isinstance(answer, Turn):
                attempts += 1
                reply, again = await self._exchanger.attempt(hop, answer, request, sink, attempts)
                if again and asks_too_long(reply, settings):
                    cause = f"Retry-After is {reply.header('retry-after')}, longer than maxRetryAfterMs"
                    reply, again = replace(reply, message=cause), False
                if not again or attempts > settings.max_retries:
                    revalidated = await desk.finish(ticket, reply)
                    return revalidated or reply, revalidated is None
                if sink:
                    await sink.restart()
                with queueing():
                    answer = await desk.retry(ticket, reply, backoff(attempts, settings))
        except BaseException:
            # If the desk is out of reach, it frees all that this client held by itself.
            with anyio.move_on_after(1, shield=True), suppress(Exception):
                await desk.abandon(ticket)
            raise
        return answer, False

    def _response(self, request: Request, hop: Hop, reply: Reply, chain: list[str]) -> Response:
        if reply.failure or not (200 <= reply.status < 300 or request.any_status):
            raise _failure(hop.url, reply, chain)
        body, limit = reply.body or b"", request.max_bytes or self._settings.max_bytes
        media_type = media_type_of(declared_type(reply.headers), body)
        if not request.binary and reply.status < 300 and not is_text(media_type):
            cause = f"it is {media_type}, not text. file:download saves such files"
            error = _failure(hop.url, replace(reply, failure="not-text", message=cause), chain)
            error.media_type = media_type
            raise error
        if len(body) > limit and not request.truncate:  # from a mirror or the cache
            raise _failure(hop.url, replace(reply, failure="too-large", message=too_large(limit)), chain)
        return Response(
            hop.url, reply.status, reply.headers, body, media_type, reply.source, tuple(chain), reply.attempts
        )


def _ask(
    request: Request, hop: Hop, live: str | None, page: str | None, chain: list[str], arrival: Arrival
) -> Ask:
    variant = request.variant or ("bytes" if request.binary else "")
    if live:
        variant = f"{live}:{len(chain)}"
    elif hop.headers:
        folded = sorted((name.lower(), value) for name, value in hop.headers)
        variant += " " + blake2b(repr(folded).encode(), digest_size=12).hexdigest()
    headers = hop.headers
    if page and (value := referer(page, hop.url)):
        headers = (("Referer", value), *headers)
    return Ask(
        hop.url,
        variant if request.store else None,
        live is not None,
        hop.method,
        headers,
        chain[-1] if chain else page,
        request.vouched and (not chain or host_of(hop.url) == host_of(chain[0])),
        request.pace,
        request.robots,
        request.binary,
        request.renew,
        request.max_age,
        arrival,
    )


def _allowed(request: Request, location: str, chain: list[str], reply: Reply) -> str:
    """The URL that a redirect from the end of `chain` leads to, if it may be followed."""

    def refuse(cause: str, url: str, kind: type[FetchError] = FetchError) -> FetchError:
        return kind(f"{chain[0]}: {cause}", kind="redirects", status=reply.status, url=url)

    url = absolute(location, chain[-1])
    if url is None:
        raise refuse(f'it redirects to "{location[:200]}", which is no http(s) URL', chain[-1])
    if request.may_redirect and not request.may_redirect(url):
        raise refuse(f"it redirects to {url}, which is out of scope", url, RedirectDeclined)
    if chain.count(url) >= MAX_VISITS:
        raise refuse(f"it redirects in a loop through {url}", url)
    if len(chain) > MAX_REDIRECTS:
        raise refuse(f"it redirects more than {MAX_REDIRECTS} times", url)
    return url


def _arrival(url: str, chain: list[str], redirect: Reply) -> Arrival:
    if identity(url) in map(identity, chain):
        return "again"
    return "fetched" if redirect.source == "network" else "stored"


def _failure(url: str, reply: Reply, chain: list[str]) -> FetchError:
    place = f"{chain[0]} (redirected to {url})" if chain else url
    return FetchError(
        f"{place}: {cause_of(reply)}",
        kind=reply.failure or "http",
        status=reply.status or None,
        attempts=reply.attempts,
        url=url,
    )


async def _deliver(reply: Reply, sink: Sink) -> None:
    if reply.body is None:
        cause = f"{reply.url}: the file was too large to be kept with the pages, and the network is off"
        raise FetchError(cause, kind="missing", attempts=0, url=reply.url)
    await sink.write(reply.body)


@asynccontextmanager
async def open_fetcher(
    settings: Settings, desk: Desk, *, resolve: Resolve = system_resolve
) -> AsyncIterator[Fetcher]:
    wires = Wires(settings, resolve)
    try:
        yield Fetcher(settings, desk, Exchanger(settings, wires))
    finally:
        with anyio.move_on_after(1, shield=True):
            await wires.close()
