"""What the scheduler does after a request's last attempt has failed: find the cause, and wait it out.

The cause may be a session that has ended (`session`), a block, or a host that is down (`health`). Once a new
login has been made or the host is back, the request is sent again.
"""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ripper.fetch.cache_policy import CachePolicy
from ripper.fetch.cookie_jar import CookieJar
from ripper.fetch.headers import HeaderPolicy
from ripper.fetch.health import HostHealth, is_no_answer
from ripper.fetch.in_flight import InFlight
from ripper.fetch.session import Session, ended, is_logging_in
from ripper.fetch.throttle import TRIPPED_SECONDS
from ripper.http.outages import outage_in
from ripper.http.request import Request
from ripper.http.response import Response
from ripper.http.urls import host_of, origin_of
from ripper.settings.model import Settings

MAX_OUTAGES = 3  # that one request waits out. Beyond that, it may be what brings its host down


@dataclass(eq=False)
class Recovery:
    """Shares the scheduler's session, headers, cookies and cache. It counts the requests that wait."""

    _settings: Settings
    _session: Session
    _headers: HeaderPolicy
    _jar: CookieJar
    _cache: CachePolicy
    _log: logging.Logger | logging.LoggerAdapter[logging.Logger]
    _checked_hosts: dict[str, HostHealth] = field(default_factory=dict)  # those that a request has waited for
    _troubled: int = 0  # requests that wait for a retry, for a host or for a login
    _trouble_ended: float = -math.inf
    _warned_origins: set[str] = field(default_factory=set)

    async def close(self) -> None:
        for host in list(self._checked_hosts.values()):
            await host.close()

    def hosts_down(self) -> tuple[str, ...]:
        return tuple(name for name, host in self._checked_hosts.items() if host.is_down)

    def seconds_since_trouble(self) -> float:
        return 0.0 if self._troubled else time.monotonic() - self._trouble_ended

    async def renew_session(self, generation: int, logins: int) -> bool:
        with self.in_trouble():
            return not is_logging_in() and await self._session.renew(generation, logins)

    async def examine(self, entry: InFlight, response: Response, may_repeat: bool) -> tuple[Response, bool]:
        """Find out whether the session or the host is to blame for a response, and wait until that is over.

        Returns the response as it is then understood, and whether to send the request again.
        """
        request, host = entry.request, entry.host
        assert host is not None
        sent_login = self._headers.has_session_header(request) or self._jar.has_login_for(request.url)
        if not is_logging_in() and (
            sign := self._session.sign_of_end(request, response, sent_login=sent_login)
        ):
            response = ended(response, sign)
        if request.purpose == "probe":
            return response, False
        if response.failure == "session":
            return await self._renew_session_for(entry, response)
        if response.failure == "blocked":
            if not request.history or request.blocks >= self._settings.max_retries:
                entry.free_slot()
                await host.record_block(request, response)
            return response, False
        if may_repeat and is_no_answer(response) and await self._waited_out(entry, host, response):
            return response, True
        outage = outage_in(response.message)
        if not entry.outages and host.throttle.record_failure(response, entry.starts[0]):
            site = host_of(response.url)
            trouble = outage.headline if outage else f"{site} keeps failing ({response.reason})."
            self._log.warning("%s Its requests fail at once for the next %d s.", trouble, TRIPPED_SECONDS)
        elif outage and outage.may_be_one_page and host.seems_up(entry.starts[0]):
            response = replace(response, message=outage.cause.why)  # the page is at fault, and not its site
        if response.status in (401, 403):
            self._warn_of_withheld_credentials(response.url)
        return response, False

    async def _waited_out(self, entry: InFlight, host: HostHealth, failure: Response) -> bool:
        request = entry.request
        if request.purpose == "robots" or entry.outages >= MAX_OUTAGES:
            return False
        entry.free_slot()
        self._checked_hosts[host_of(request.url)] = host
        with self.in_trouble():
            if not await host.waited_out(
                request, failure, entry.starts[0], is_first=not entry.outages, is_sequel=entry.is_sequel
            ):
                return False
        entry.outages += 1
        entry.starts.clear()
        return True

    async def _renew_session_for(self, entry: InFlight, refusal: Response) -> tuple[Response, bool]:
        request = entry.request
        if not self._session.can_renew:
            return replace(
                refusal, message=f'{refusal.message}. With "session.dag" Ripper logs in again'
            ), False
        entry.free_slot()
        if not await self.renew_session(entry.generation, entry.logins + request.logins):
            return replace(refusal, message=f"{refusal.message}. Logging in again did not help"), False
        if request.history:  # the redirects may have been part of the refusal
            self._cache.evict(request.history)
            return replace(refusal, is_session_renewed=True), False
        entry.logins += 1
        return refusal, request.repeatable or refusal.status == 401

    @contextmanager
    def in_trouble(self) -> Iterator[None]:
        """Count a request as waiting for a retry, a host or a login."""
        self._troubled += 1
        try:
            yield
        finally:
            self._troubled -= 1
            self._trouble_ended = time.monotonic()

    def outdated(self, request: Request) -> Response | None:
        """Stop redirects that began before the latest login. The old session's end may have caused them."""
        if request.generation is None or request.generation == self._session.generation:
            return None
        self._cache.evict(request.history)
        cause = "the session ended during its redirects"
        return Response(request.url, failure="session", message=cause, is_session_renewed=True)

    def _warn_of_withheld_credentials(self, url: str) -> None:
        origin, names = origin_of(url), self._headers.withheld_from(url)
        if names and origin not in self._warned_origins:
            self._warned_origins.add(origin)
            self._log.warning(
                "%s refuses us. %s was not sent, since the settings do not name that origin. "
                'If it is meant for it, name it in "baseUrl" or "urls".',
                *(origin, ", ".join(names)),
            )
