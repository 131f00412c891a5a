"""The work of `ripper steps login`: a browser window in which a person logs in, kept as a profile."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ripper.browser.launch import settings_faults
from ripper.errors import Fault, InputError, NodeError
from ripper.http.urls import with_fragment
from ripper.runner.event_loop import run_blocking
from ripper.settings.model import Settings


def log_in_by_hand(settings: Settings, url: str, on_start: Callable[[], None]) -> Path:
    """Show `url` in a window until it is closed or Ctrl-C is pressed, and give the profile's folder."""
    settings = replace(settings, browser=replace(settings.browser, headless=False, cdp_url=None))
    profile, faults = settings.browser.profile, settings_faults(settings)
    if profile is None:
        cure = 'Give --profile DIR, or set "browser": {"profile": "profile"} in the state file.'
        faults.append(Fault("there is no profile to keep the login in.", cure))
    try:
        url = with_fragment(url, settings.base_url)
    except NodeError as error:
        faults.append(Fault(f"{error}."))
    if faults or profile is None:
        raise InputError(*faults)
    from ripper.browser.login import log_in

    on_start()
    with suppress(KeyboardInterrupt):
        run_blocking(lambda: log_in(settings, profile, url))
    return profile
