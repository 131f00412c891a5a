"""The browser that a run's nodes share, with its pools of tabs and sandboxes.

`nodes.browser` makes one `Browser` in each process of a run. `render` and `stepgraph.session` take tabs and
sandboxes from it.
"""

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

MAX_TABS = 16  # a tab costs a process, so a `concurrency` that suits plain requests is too much here
LOADS_PER_TAB = 50  # a long-lived tab keeps what its pages leak
OPEN_SECONDS = 60


@dataclass
class _Instance:
    """What lasts as long as one Chromium does."""

    chromium: Chromium
    cookies: SharedCookies
    offline: BrowserContext | None = None  # holds the sandboxes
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
    """Starts Chromium when a tab or sandbox is first needed, and again if it has died.

    Whatever opens a tab or a sandbox raises BrowserCrash if it cannot.
    """

    def __init__(self, settings: Settings, scheduler: Scheduler, starter: Starter = start) -> None:
        self._start = starter
        self.settings = settings
        self.scheduler = scheduler
        self._instance: _Instance | None = None
        self._long_polls: set[str] = set()
        self._outages: dict[str, str] = {}
        self._starting = anyio.Lock()
        self._slots: dict[Hashable, anyio.Semaphore] = {}

    async def __aenter__(self) -> Browser:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._instance:
            await self._instance.close()

    @asynccontextmanager
    async def slot(self, purpose: Hashable) -> AsyncIterator[None]:
        """Wait for permission to hold a tab. This is not one of the scheduler's slots.

        Each purpose has its own limit, so that work that holds a tab can wait for other work that needs one
        without a deadlock.
        """
        slots = self._slots.setdefault(purpose, anyio.Semaphore(min(self.settings.concurrency, MAX_TABS)))
        with queueing():
            await slots.acquire()
        try:
            with queueing():
                await self.scheduler.wait_for_gate()
            yield
        finally:
            slots.release()

    @asynccontextmanager
    async def new_tab(self) -> AsyncIterator[Tab]:
        """A tab that has no history, and is closed afterwards."""
        async with self._opening() as instance:
            tab = await self._open_tab(instance)
        try:
            yield tab
        finally:
            await tab.close()

    @asynccontextmanager
    async def borrowed_tab(self) -> AsyncIterator[Tab]:
        """A tab that may have been used before, which saves starting a process."""
        async with self._opening() as instance:
            idle = instance.idle_tabs
            tab = idle.pop() if idle else await self._open_tab(instance)
        is_reusable = False
        try:
            yield tab
            await tab.interceptor.cancel_and_wait()
            is_reusable = tab.loads < LOADS_PER_TAB and not tab.is_lost
        finally:
            if is_reusable:
                idle.append(tab)
            else:
                await tab.close()

    @asynccontextmanager
    async def sandbox(self) -> AsyncIterator[Sandbox]:
        """A sandbox for the caller's sole use. It is reused afterwards, if it still can be."""
        async with self._opening() as instance:
            async with self._starting:
                instance.offline = instance.offline or await instance.chromium.browser.new_context(
                    offline=True, service_workers="block", accept_downloads=False
                )
            idle = instance.idle_sandboxes
            idle[:] = [each for each in idle if not each.is_unusable]
            sandbox = idle.pop() if idle else await Sandbox.open(instance.offline)
        try:
            yield sandbox
        finally:
            if sandbox.is_unusable:
                await sandbox.close()  # nothing else stops an endless loop at once
            else:
                idle.append(sandbox)

    async def copy_cookies_to_jar(self) -> None:
        """Give the run the cookies that pages have set, unless the browser is dead or stuck."""
        if self._instance:
            with anyio.move_on_after(CLOSE_SECONDS), suppress(Error):
                await self._instance.cookies.copy_to_jar()

    async def _open_tab(self, instance: _Instance) -> Tab:
        context = instance.chromium.context
        # Shielded, because a page whose opening is cancelled still opens, and then nobody would close it.
        with anyio.fail_after(OPEN_SECONDS, shield=True):
            page = await context.new_page()
            interceptor = RequestInterceptor(
                await context.new_cdp_session(page),
                self.settings,
                self.scheduler,
                instance.cookies,
                instance.chromium.relay,
                self._outages,
            )
            await interceptor.start()
            await page.add_init_script(source("timers") + source("popups"))
        return Tab(page, interceptor, self._long_polls)

    @asynccontextmanager
    async def _opening(self) -> AsyncIterator[_Instance]:
        """The live instance, to open a page in. If that fails, the next caller gets a new instance."""
        with queueing():
            instance = await self._live_instance()
            try:
                yield instance
            except (Error, TimeoutError) as error:
                instance.broken = True
                cause = cause_in(error) if isinstance(error, Error) else "it does not answer"
                raise BrowserCrash(f"the browser could not open a tab: {cause}") from None

    async def _live_instance(self) -> _Instance:
        async with self._starting:
            old = self._instance
            if old and not old.broken and old.chromium.browser.is_connected():
                return old
            self._instance = None
            if old:
                await old.close()
            with anyio.CancelScope(shield=True):
                chromium = await self._start(self.settings)
                if chromium.relay:
                    chromium.relay.destinations.scheduler = self.scheduler
                instance = self._instance = _Instance(
                    chromium, SharedCookies(chromium.context, self.scheduler)
                )
            return instance
