"""Opens a window in which a person logs in, so that later runs find the login in the profile."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import anyio
from playwright.async_api import Error
from playwright.async_api import TimeoutError as PlaywrightTimeout

from ripper.browser.launch import start
from ripper.browser.net_errors import unreachable_by
from ripper.browser.profile import save_session
from ripper.browser.proxy_relay import Relay
from ripper.browser.tab import cause_in
from ripper.errors import RipperError
from ripper.fetch.proxies import silence_message
from ripper.settings.model import Settings

SAVE_SECONDS = 0.25


async def log_in(settings: Settings, profile: Path, url: str) -> None:
    """Show `url` until the window is closed. `profile` is the settings' `browser.profile`."""
    chromium = await start(settings)
    context = chromium.context
    try:
        page = context.pages[0] if context.pages else await context.new_page()
        try:
            await page.goto(url, wait_until="commit", timeout=settings.timeout_ms)
        except Error as error:
            raise RipperError(await _why_unopened(url, error, chromium.relay, settings)) from None
        with suppress(Error):
            while context.pages:
                # Saved again and again, since closing the last window ends the browser with no warning.
                await save_session(context, profile)
                await anyio.sleep(SAVE_SECONDS)
    finally:
        await chromium.close()


async def _why_unopened(url: str, error: Error, relay: Relay | None, settings: Settings) -> str:
    """The relay is asked first, since Chromium takes it for a proxy that has failed."""
    if known := relay and relay.why_failed(url):
        return known
    if isinstance(error, PlaywrightTimeout):
        return silence_message(url, settings)
    cause = cause_in(error)
    return unreachable_by(cause, url) or f"cannot open {url}: {cause}"
