"""One Chromium for all step graphs' jobs, each in a context of its own. Starting one costs most of a job."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec

import anyio

from ripper.browser.launch import STARTER, Chromium, start
from ripper.errors import Fault, RunError
from ripper.settings.model import Settings

IDLE_SECONDS = 300
_ANSWER_SECONDS = 30


class SharedBrowser:
    def __init__(self, settings: Settings) -> None:
        self._settings = replace(settings, browser=replace(settings.browser, profile=None))
        # A profile and a person's open browser are there for the sake of their own cookies.
        self._is_wanted = not (settings.browser.profile or settings.browser.cdp_url)
        self._chromium: Chromium | None = None
        self._changing = anyio.Lock()
        self._users = 0
        self._was_used = False

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """It starts when first needed, and closes when idle or when this block ends."""
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._close_when_idle)
                yield
                tasks.cancel_scope.cancel()
        finally:
            await self._close()

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        """Runs that begin in this block open their tabs here."""
        with self._in_use() as stack:
            if self._is_wanted:
                stack.callback(STARTER.reset, STARTER.set(lambda _: self._context()))
            yield

    async def faults_in(self, script: str, condition: str | None) -> list[Fault]:
        """Syntax errors and unknown primitives. Raises RunError if there is no browser to ask."""
        if not find_spec("playwright"):
            raise RunError('Playwright is not installed: it is in the "browser" extra.')
        from playwright.async_api import Error

        from ripper.browser.sandbox import Sandbox
        from ripper.stepgraph.primitives import METHODS

        with self._in_use():
            own = await self._context(offline=True)
            try:
                sandbox = await Sandbox.open(own.context)
                found = {"script": await sandbox.fault_in_script(script, list(METHODS))}
                if condition:
                    found["condition"] = await sandbox.fault_in_condition(condition.strip().removesuffix(";"))
            except Error:
                raise RunError("the browser closed.") from None
            finally:
                await own.close()
        return [Fault(cause, place=key) for key, cause in found.items() if cause]

    def _in_use(self) -> ExitStack:
        def leave() -> None:
            self._users, self._was_used = self._users - 1, True

        self._users += 1
        stack = ExitStack()
        stack.callback(leave)
        return stack

    async def _context(self, *, offline: bool = False) -> Chromium:
        """A browser that has died, or hangs, is replaced once."""
        async with self._changing:
            for _ in range(2):
                with anyio.CancelScope(shield=True):
                    warm = self._chromium = self._chromium or await start(self._settings)
                # When Playwright's own process is gone, it raises a bare Exception.
                with suppress(Exception), anyio.fail_after(_ANSWER_SECONDS, shield=True):
                    browser, closing = warm.browser, AsyncExitStack()
                    context = await browser.new_context(
                        accept_downloads=False,
                        no_viewport=not self._settings.browser.headless,
                        offline=offline,
                    )
                    closing.push_async_callback(context.close)
                    return Chromium(browser, context, closing)
                await self._close()
        raise RunError("the browser does not answer.")

    async def _close_when_idle(self) -> None:
        while True:
            self._was_used = False
            await anyio.sleep(IDLE_SECONDS)
            async with self._changing:
                if not self._users and not self._was_used:
                    await self._close()

    async def _close(self) -> None:
        chromium, self._chromium = self._chromium, None
        if chromium:
            await chromium.close()
