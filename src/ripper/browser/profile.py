"""Keeps a profile's session cookies, which many logins use and Chromium forgets when it closes.

`launch` restores them from a file in the profile's folder when it starts Chromium, and saves them at the end.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext

SESSION_FILE = "ripper-session.json"
VERSION = 1


async def save_session(context: BrowserContext, profile: Path) -> None:
    """Replace the profile's file of session cookies. Only its owner can read it."""
    cookies = [cookie for cookie in await context.cookies() if cookie.get("expires", -1) < 0]
    if not context.pages:
        return  # Chromium drops them when its last window closes, so what was saved before is the login
    draft = profile / f"{SESSION_FILE}.part"
    with open(draft, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        json.dump({"version": VERSION, "cookies": cookies}, file)
    draft.replace(profile / SESSION_FILE)


async def restore_session(context: BrowserContext, profile: Path) -> None:
    """Add the saved cookies, unless the file is missing, damaged or of another version."""
    try:
        saved = json.loads((profile / SESSION_FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return
    if isinstance(saved, dict) and saved.get("version") == VERSION:
        await context.add_cookies(saved["cookies"])
