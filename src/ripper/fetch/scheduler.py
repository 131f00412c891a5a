"""The real desk, in the process that owns the run's stores."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace

import anyio

from ripper.fetch.addresses import REFUSAL, Resolve, system_resolve
from ripper.fetch.cache_policy import confirmed, validators_of
from ripper.fetch.desk import Ask, Turn
from ripper.fetch.fetcher import open_fetcher
from ripper.fetch.replywords import cause_of
from ripper.fetch.shared import Log, Shared
from ripper.fetch.throttle import GIVEN_UP_FOR, Host
from ripper.http.replies import Cookie, HeaderPairs, Reply
from ripper.http.urls import host_of, identity, origin_of
from ripper.settings.model import Settings
from ripper.store.pages import PageStore


@dataclass(slots=True)
class _Hold:
    """What one ticket has."""

    ask: Ask
    claim: tuple[str, str] | None = None
    host: Host | None = None
    turn: asyncio.Future[Reply | None] | None = None
    stale: Reply | None = None  # the cached page that is being revalidated
    public_only: bool = False
    starts: list[float] = field(default_factory=list)
    abandoned: bool = False


class CoordinatorDesk:
    """A `Desk`. Give each client that can die its own `client()`."""

    def __init__(self, shared: Shared) -> None:
        self.replaying = shared.replay
        self._shared = shared
        self._holds: dict[bytes, _Hold] = {}

    @property
    def requests(self) -> int:
        """How many requests all clients have sent, retries, robots.txt and mirrors included."""
        return self._shared.requests

    def client(self) -> CoordinatorDesk:
        return CoordinatorDesk(self._shared)

    def close(self) -> None:
        """Give back every turn and claim that this client still holds or waits for."""
        for hold in self._holds.values():
            hold.abandoned = True
            if hold.turn:
                hold.turn.cancel()  # first, so that no turn that is freed below comes to this client
        for ticket in list(self._holds):
            self._release(ticket)

    async def begin(self, ticket: bytes, ask: Ask, /) -> Reply | Turn:
        if stored := self._shared.archive.stored(ask):
            return stored
        hold = self._holds[ticket] = _Hold(ask)
        answer: Reply | Turn | None = None
        try:
            answer = await self._claim(hold) or await self._settle(hold) or await self._turn(hold)
            return answer
        finally:
            if not isinstance(answer, Turn):
                self._release(ticket)

    async def retry(self, ticket: bytes, reply: Reply, delay: float, /) -> Reply | Turn:
        self._hear(self._holds[ticket], reply)
        return await self._turn_again(ticket, delay)

    async def defer(self, ticket: bytes, /) -> Reply | Turn:
        """Give back a turn that came too late to use, and wait at the front of the line for another."""
        self._shared.requests -= 1
        self._holds[ticket].starts.pop()
        return await self._turn_again(ticket, 0)

    async def _turn_again(self, ticket: bytes, delay: float) -> Reply | Turn:
        hold = self._holds[ticket]
        answer: Reply | Turn | None = None
        try:
            _end_turn(hold)
            await asyncio.sleep(delay)
            answer = await self._turn(hold)
            return answer
        finally:
            if not isinstance(answer, Turn):
                self._release(ticket)

    async def finish(self, ticket: bytes, reply: Reply, /) -> Reply | None:
        shared, hold = self._shared, self._holds[ticket]
        try:
            self._hear(hold, reply)
            if hold.host and hold.host.lose(reply, hold.starts[0]):
                message = "%s keeps failing (%s). Its requests fail at once for the next %d s."
                shared.log.warning(message, host_of(reply.url), cause_of(reply), GIVEN_UP_FOR)
            if reply.status in (401, 403) and (names := shared.headers.withheld_from(reply.url)):
                shared.warn_once(
                    f"{origin_of(reply.url)} refuses us. {', '.join(names)} was not sent, since the settings "
                    'do not name that origin. If it is meant for it, name it in "baseUrl" or "urls".'
                )
            revalidated = confirmed(hold.stale, reply) if hold.stale and reply.status == 304 else None
            self._keep(hold.ask, revalidated or reply, cache=True)
            return revalidated
        finally:
            self._release(ticket)

    async def abandon(self, ticket: bytes, /) -> None:
        self._release(ticket)

    async def check(self, ask: Ask, /) -> Reply | Turn:
        hold = _Hold(replace(ask, variant=None, turn=True))
        return await self._settle(hold) or self._leave(hold)

    async def refusal(self, ask: Ask, /) -> Reply | None:
        return await self._refusal(_Hold(ask))

    async def recall(self, url: str, variant: str = "", /) -> Reply | None:
        ask = Ask(url, variant, turn=False)
        return self._shared.archive.stored(ask) or await self._settle(_Hold(ask))

    async def keep(self, url: str, reply: Reply, variant: str = "", /) -> None:
        self._shared.archive.keep(Ask(url, variant), reply, cache=reply.status == 200)

    async def sitemaps(self, url: str, /) -> list[str]:
        return list((await self._shared.robots.rules(url)).sitemaps)

    async def cookies(self) -> list[Cookie]:
        return self._shared.jar.everything()

    async def set_cookies(self, cookies: Sequence[Cookie], /) -> None:
        for cookie in () if self._shared.replay else cookies:
            self._shared.jar.put(cookie)

    async def _claim(self, hold: _Hold) -> Reply | None:
        """Become the one who fetches this page, or get the reply of whoever is.

        A claim covers one hop and ends before the next is asked for, so redirects cannot deadlock.
        """
        ask, claims = hold.ask, self._shared.claims
        if ask.variant is None or ask.live:
            return None
        key = identity(ask.url), ask.variant
        while key in claims:
            claims[key].append(ended := asyncio.get_running_loop().create_future())
            await ended
            if answer := _gone(hold) or self._shared.archive.stored(ask):
                return answer
        claims[key], hold.claim = [], key
        return None

    async def _settle(self, hold: _Hold) -> Reply | None:
        """The reply, if there is one without a request: a refusal, or the mirror's or the cache's."""
        shared, ask = self._shared, hold.ask
        if shared.replay:
            return shared.archive.missing(ask)
        reply = await self._refusal(hold) if ask.turn else None
        if reply is None and shared.mirrors.covers(ask.url):
            if not ask.turn:
                return None
            shared.requests += 1
            reply = shared.mirrors.answer(ask.url, ask.method)
        if reply is None:
            cached, usable = shared.archive.cached(ask)
            if usable:
                reply = cached
            elif shared.archive.offline:
                reply = shared.archive.missing(ask)
            elif cached and cached.status == 200:
                hold.stale = cached
        if reply is not None:
            self._keep(ask, reply)
        return reply

    async def _refusal(self, hold: _Hold) -> Reply | None:
        shared, ask = self._shared, hold.ask
        public_only = await shared.guard.admit(ask)
        if public_only is None:
            return Reply(ask.url, failure="invalid", message=REFUSAL, attempts=0)
        hold.public_only = public_only
        if not (ask.robots and shared.settings.robots) or ask.url.partition("?")[0] == shared.api_url:
            return None
        rules = await shared.robots.rules(ask.url, vouched=not public_only)
        if rules.crawl_delay * 1000 > shared.settings.max_retry_after_ms:
            cause = f"robots.txt asks for {rules.crawl_delay:g} s between requests, more than maxRetryAfterMs"
            return Reply(ask.url, 200, failure="robots", message=cause, attempts=0)
        if rules.crawl_delay and (host := shared.host(ask.url)).crawl_delay < rules.crawl_delay:
            host.crawl_delay = rules.crawl_delay
            shared.log.info("%s asks for %g s between requests.", host_of(ask.url), rules.crawl_delay)
        return rules.refusal(ask.url)

    async def _turn(self, hold: _Hold) -> Reply | Turn:
        shared, ask = self._shared, hold.ask
        if hold.abandoned or not ask.turn:
            return _gone(hold) or self._leave(hold)
        first = hold.host is not None or ask.arrival != "first"  # these have stood in line once already
        hold.host = shared.host(ask.url)
        hold.turn = hold.host.take(shared.limits[ask.pace], first=first)
        if last := await hold.turn:
            cause = f"{host_of(ask.url)} was given up after failing again and again: {cause_of(last)}"
            reply = Reply(ask.url, last.status, (), None, last.failure or "http", cause, len(hold.starts))
            self._keep(ask, reply)
            return reply
        shared.requests += 1
        hold.starts.append(time.monotonic())
        return _gone(hold) or self._leave(hold)

    def _leave(self, hold: _Hold) -> Turn:
        shared, ask = self._shared, hold.ask
        if ask.renew:
            shared.jar.end_restored_login(ask.url)
        own: HeaderPairs = ask.headers + validators_of(hold.stale) if hold.stale else ask.headers
        cookies = shared.jar.header(ask.url, restored=not ask.renew)
        gap = hold.host.gap(shared.limits[ask.pace]) if hold.host else 0.0
        return Turn(shared.headers.make(ask.url, own, cookies), hold.public_only, gap)

    def _hear(self, hold: _Hold, reply: Reply) -> None:
        if hold.host is None:
            return
        self._shared.jar.take(reply, by_form=hold.ask.method != "GET")
        if (pause := hold.host.hear(reply, hold.starts[-1])) and pause >= 1:
            self._shared.log.info("%s asks for a pause of %.0f s.", host_of(reply.url), pause)

    def _keep(self, ask: Ask, reply: Reply, *, cache: bool = False) -> None:
        if reply.status and reply.failure is None and ask.turn:
            self._shared.guard.has_read(ask.url)
        self._shared.archive.keep(ask, reply, cache=cache)

    def _release(self, ticket: bytes) -> None:
        hold = self._holds.pop(ticket, None)
        if hold is None:
            return
        hold.abandoned = True
        _end_turn(hold)
        for waiter in self._shared.claims.pop(hold.claim) if hold.claim else ():
            if not waiter.done():
                waiter.set_result(None)


def _end_turn(hold: _Hold) -> None:
    turn, hold.turn = hold.turn, None
    if hold.host and turn and not turn.cancel() and not turn.cancelled() and turn.result() is None:
        hold.host.give_back()


def _gone(hold: _Hold) -> Reply | None:
    """The answer, which no one will read, to a ticket that was abandoned while it waited."""
    return Reply(hold.ask.url, failure="network", message="abandoned") if hold.abandoned else None


@asynccontextmanager
async def open_desk(
    settings: Settings,
    pages: PageStore,
    *,
    replay: bool = False,
    log: Log | None = None,
    resolve: Resolve = system_resolve,
) -> AsyncIterator[CoordinatorDesk]:
    shared = Shared(settings, pages, replay, resolve, log or logging.getLogger("ripper"))
    desk = CoordinatorDesk(shared)
    async with AsyncExitStack() as stack:
        stack.callback(shared.archive.close)
        shared.fetcher = await stack.enter_async_context(open_fetcher(settings, desk, resolve=resolve))
        try:
            yield desk
        finally:
            shared.guard.close()
            with anyio.CancelScope(shield=True):
                await shared.robots.close()
            desk.close()
