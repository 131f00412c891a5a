"""Opens a window in which a person logs in, so that later runs find the login in the profile."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import anyio
from playwright.async_api import Error

from ripper.browser.launch import start
from ripper.browser.net_errors import unreachable_by
from ripper.browser.profile import save_session
from ripper.browser.tab import cause_in
from ripper.errors import RipperError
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
            cause = cause_in(error)
            raise RipperError(unreachable_by(cause, url) or f"cannot open {url}: {cause}") from None
        with suppress(Error):
            while context.pages:
                # Saved again and again, since closing the last window ends the browser with no warning.
                await save_session(context, profile)
                await anyio.sleep(SAVE_SECONDS)
    finally:
        await chromium.close()
