"""A run's one browser: started on first use, started again if it dies, and lending tabs and sandboxes."""

from __future__ import annotations

from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import anyio
from playwright.async_api import BrowserContext, Error

from ripper.browser.cookies import SharedCookies
from ripper.browser.interceptor import RequestInterceptor
from ripper.browser.javascript import source
from ripper.browser.launch import Chromium, Starter, start
from ripper.browser.sandbox import Sandbox
from ripper.browser.script import BrowserCrash
from ripper.browser.tab import CLOSE_SECONDS, Tab, cause_in
from ripper.engine.deadline import queueing
from ripper.fetch.scheduler import Scheduler
from ripper.settings.model import Settings

MOST_TABS = 16  # a tab costs a process, so a `concurrency` that suits plain requests is too much here
LOADS_PER_TAB = 50  # a long-lived tab keeps what its pages leak
OPEN_SECONDS = 60


@dataclass
class _Session:
    """What lasts as long as one Chromium does."""

    chromium: Chromium
    cookies: SharedCookies
    offline: BrowserContext | None = None
    idle_tabs: list[Tab] = field(default_factory=list)
    idle_sandboxes: list[Sandbox] = field(default_factory=list)
    broken: bool = False

    async def close(self) -> None:
        for tab in self.idle_tabs:
            await tab.close()
        if self.offline:
            with anyio.move_on_after(CLOSE_SECONDS, shield=True), suppress(Error):
                await self.offline.close()
        await self.chromium.close()


class Browser:
    def __init__(self, settings: Settings, scheduler: Scheduler, starter: Starter = start) -> None:
        self._start = starter
        self.settings = settings
        self.scheduler = scheduler
        self._session: _Session | None = None
        self._starting = anyio.Lock()
        self._slots: dict[Hashable, anyio.Semaphore] = {}

    async def __aenter__(self) -> Browser:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._session:
            await self._session.close()

    @asynccontextmanager
    async def slot(self, purpose: Hashable) -> AsyncIterator[None]:
        """Leave to hold a tab. Each purpose has its own bound, so one can wait for another."""
        slots = self._slots.setdefault(purpose, anyio.Semaphore(min(self.settings.concurrency, MOST_TABS)))
        with queueing():
            await slots.acquire()
        try:
            yield
        finally:
            slots.release()

    @asynccontextmanager
    async def new_tab(self) -> AsyncIterator[Tab]:
        async with self._opening() as session:
            tab = await self._open_tab(session)
        try:
            yield tab
        finally:
            await tab.close()

    @asynccontextmanager
    async def borrowed_tab(self) -> AsyncIterator[Tab]:
        """A tab that may have been used before, which saves starting a process."""
        async with self._opening() as session:
            idle = session.idle_tabs
            tab = idle.pop() if idle else await self._open_tab(session)
        keep = False
        try:
            yield tab
            await tab.gate.shut()
            keep = tab.loads < LOADS_PER_TAB and not tab.is_lost
        finally:
            if keep:
                idle.append(tab)
            else:
                await tab.close()

    @asynccontextmanager
    async def sandbox(self) -> AsyncIterator[Sandbox]:
        async with self._opening() as session:
            async with self._starting:
                session.offline = session.offline or await session.chromium.browser.new_context(
                    offline=True, service_workers="block", accept_downloads=False
                )
            idle = session.idle_sandboxes
            idle[:] = [each for each in idle if not each.is_unusable]
            sandbox = idle.pop() if idle else await Sandbox.open(session.offline)
        try:
            yield sandbox
        finally:
            if sandbox.is_unusable:
                await sandbox.close()  # nothing else stops an endless loop at once
            else:
                idle.append(sandbox)

    async def copy_cookies_to_jar(self) -> None:
        if self._session:
            with anyio.move_on_after(CLOSE_SECONDS), suppress(Error):
                await self._session.cookies.take_back()

    async def _open_tab(self, session: _Session) -> Tab:
        context = session.chromium.context
        # Shielded, because a page whose opening is cancelled still opens, and then nobody would close it.
        with anyio.fail_after(OPEN_SECONDS, shield=True):
            page = await context.new_page()
            gate = RequestInterceptor(
                await context.new_cdp_session(page), self.settings, self.scheduler, session.cookies
            )
            await gate.start()
            await page.add_init_script(source("timers") + source("popups"))
        return Tab(page, gate)

    @asynccontextmanager
    async def _opening(self) -> AsyncIterator[_Session]:
        """The live session. If it cannot open a page, the next caller gets a new one."""
        with queueing():
            session = await self._live_session()
            try:
                yield session
            except (Error, TimeoutError) as error:
                session.broken = True
                cause = cause_in(error) if isinstance(error, Error) else "it does not answer"
                raise BrowserCrash(f"the browser could not open a tab: {cause}") from None

    async def _live_session(self) -> _Session:
        async with self._starting:
            old = self._session
            if old and not old.broken and old.chromium.browser.is_connected():
                return old
            self._session = None
            if old:
                await old.close()
            with anyio.CancelScope(shield=True):
                chromium = await self._start(self.settings)
                session = self._session = _Session(chromium, SharedCookies(chromium.context, self.scheduler))
            return session
