"""One real Chromium for all tests of a process, which can reach nothing but loopback.

    from tests.support.chromium import chromium, tab  # the fixtures that a module uses

    ripper.run({..., **chromium.settings})   # a run's tabs open in the shared Chromium
    ripper.run({..., **chromium.launching})  # the run starts its own: for profiles, proxies and crashes
    await tab.goto(url)                      # a Playwright page with cookies of its own, in an async test

Runs that share it share its cookies too, so a test that sets some should give them names of its own. The
shared one is Chromium's headless shell if that is installed, in which a tab costs less than half as much.
A run that starts its own gets the whole browser, as a user's does, unless it asks for `launching_light`.
Playwright's driver processes are used again: see `drivers`.
"""

import atexit
import functools
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from ripper.browser.launch import FLAGS, find_executable
from tests.support.drivers import share_drivers

LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
# Ripper's relay resolves names itself. What Chromium asks of its maker must meet the rule above instead.
NOT_BY_THE_RELAY = "--proxy-bypass-list=<-loopback>;*.com;*.net;*.org;*.google;*.goog"
# Many CI machines allow no user namespaces, which Chromium's own sandbox needs.
TEST_FLAGS = (LOOPBACK_ONLY, "--no-sandbox")
# The headless shell then needs fewer processes, and draws at less cost.
LIGHT_FLAGS = (
    *("--disable-gpu", "--disable-software-rasterizer", "--in-process-gpu", "--num-raster-threads=1"),
    *("--enable-features=NetworkServiceInProcess2", "--js-flags=--single-threaded"),
)
NO_SPARE = "SpareRendererForSitePerProcess"  # a process that would be started for a next tab, and seldom used


@dataclass(frozen=True)
class Chromium:
    cdp_url: str
    executable: str  # a script that starts Chromium kept to loopback, and writes its process id beside itself
    light_executable: str  # the same for the headless shell

    @property
    def settings(self):
        return {"browser": {"cdpUrl": self.cdp_url}}

    @property
    def launching(self):
        return {"browser": {"executable": self.executable}}

    @property
    def launching_light(self):
        return {"browser": {"executable": self.light_executable}}

    @property
    def last_launched(self):
        """The process id of the Chromium that `executable` started last."""
        return int(Path(f"{self.executable}.pid").read_text())


@pytest.fixture(scope="session")
def chromium():
    pytest.importorskip("playwright", reason="Playwright is not installed")
    if (found := find_executable()) is None:
        pytest.skip("Chromium is not installed")
    return _started(found)


@pytest.fixture
async def tab(chromium):
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium.cdp_url)
        context = await browser.new_context()
        yield await context.new_page()
        await context.close()


# Cached, because pytest makes a fixture anew for each module that imports it.
@functools.cache
def _started(program):
    folder = Path(tempfile.mkdtemp(prefix="ripper-chromium-"))
    atexit.register(share_drivers(folder).communicate)
    found = shutil.which("chromium-headless-shell")
    shell = [found, *LIGHT_FLAGS] if found else [program]
    script, light = _launcher(folder / "chromium", [program]), _launcher(folder / "shell", shell)
    flags = [
        *(f"{each},{NO_SPARE}" if each.startswith("--disable-features=") else each for each in FLAGS),
        "--headless",
        "--no-first-run",
        "--remote-debugging-port=0",
        f"--user-data-dir={folder}/data",
    ]
    flags += ["--no-proxy-server", "--password-store=basic", "--disable-back-forward-cache"]
    flags += ["--site-per-process"]  # as the whole browser does by default
    # Chromium has a rule of its own for local addresses, which would hide a gap in ours.
    flags += ["--ip-address-space-overrides=127.0.0.1:0=public,[::1]:0=public"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    shared = [*shell, *TEST_FLAGS, *flags, "about:blank"]
    process = subprocess.Popen(shared, start_new_session=True, **quiet)
    atexit.register(_stop, process, folder)
    port = folder / "data" / "DevToolsActivePort"
    while not (port.exists() and "\n" in port.read_text()):
        assert process.poll() is None, "Chromium did not start"
        time.sleep(0.05)
    return Chromium(f"http://127.0.0.1:{port.read_text().split()[0]}", script, light)


def _launcher(script, start):
    command = f'{shlex.join([*start, *TEST_FLAGS])} "$@" {shlex.quote(NOT_BY_THE_RELAY)}'
    script.write_text(f'#!/bin/sh\necho $$ > "$0.pid"\nexec {command}\n')
    script.chmod(0o755)
    return str(script)


def _stop(process, folder):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    shutil.rmtree(folder, ignore_errors=True)
