"""What all of a run's desks have in common."""

from __future__ import annotations

import asyncio
import logging

from ripper.fetch.addresses import AddressPolicy, Resolve
from ripper.fetch.cache_policy import CachePolicy
from ripper.fetch.fetcher import Fetcher
from ripper.fetch.headers import HeaderMaker, user_agent
from ripper.fetch.jar import Jar
from ripper.fetch.mirror import Mirrors
from ripper.fetch.proxies import Proxies
from ripper.fetch.robots import Robots
from ripper.fetch.throttle import Host, limits_of
from ripper.fetch.trusted_origins import TrustedOrigins
from ripper.http.messages import Request, Response
from ripper.http.urls import absolute, host_of
from ripper.settings.model import Settings
from ripper.store.pages import PageStore

Log = logging.Logger | logging.LoggerAdapter[logging.Logger]


class Shared:
    def __init__(
        self, settings: Settings, pages: PageStore, replay: bool, resolve: Resolve, log: Log
    ) -> None:
        named, proxies = TrustedOrigins(settings), Proxies(settings.proxy)
        self.settings, self.replay, self.log = settings, replay, log
        self.requests = 0
        self.limits = limits_of(settings)
        self.api_url = (absolute(settings.api_url or "") or "").partition("?")[0]
        self.hosts: dict[str, Host] = {}
        self.claims: dict[tuple[str, str], list[asyncio.Future[None]]] = {}  # with those who wait for each
        self.headers = HeaderMaker(settings, named)
        self.jar = Jar(pages, None if replay else settings.cookies_file)
        self.mirrors = mirrors = Mirrors(settings.mirror)
        self.robots = Robots(self._fetch, user_agent(settings))
        self.archive = archive = CachePolicy(settings, pages, replay)
        self.guard = AddressPolicy(
            named,
            pages,
            resolve,
            lambda url: archive.offline or mirrors.covers(url) or bool(proxies.for_url(url)),
        )
        self.fetcher: Fetcher | None = None
        self._warned: set[str] = set()

    async def _fetch(self, request: Request) -> Response:
        assert self.fetcher is not None
        return await self.fetcher.fetch(request)

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.log.warning("%s", message)

    def host(self, url: str) -> Host:
        name = host_of(url)
        return self.hosts.get(name) or self.hosts.setdefault(name, Host(self.settings))
