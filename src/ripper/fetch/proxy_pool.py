"""`proxy` as a list: which proxy each host takes, and which proxies are down for now.

The transport and the browser's relay each have a `ProxyPool`, in each process. They share nothing, since a
host's order of proxies follows from the names alone. Limits are the scheduler's, and so are by host.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Sequence
from hashlib import blake2b
from urllib.parse import urlsplit

from ripper.fetch.proxies import proxy_endpoint
from ripper.fetch.proxy_connections import why_down
from ripper.http.outages import WRONG_LOGIN, proxy_unreachable

PASSED_OVER_SECONDS = 30.0
LONGEST_PATIENCE = 5.0
ALL_DOWN = "every proxy is down"

_log = logging.getLogger("ripper")


def ranked(proxies: Sequence[str], hostname: str) -> list[str]:
    """A host's proxies, its own first. By rendezvous hashing, a change to the list moves few hosts."""

    def weight(proxy: str) -> tuple[bytes, str]:
        # Without the password, so that a new one moves no host.
        name = f"{urlsplit(proxy).username}@{proxy_endpoint(proxy)} {hostname}"
        return blake2b(name.encode(errors="replace"), digest_size=8).digest(), proxy

    return sorted(proxies, key=weight)


class ProxyPool:
    def __init__(self, proxies: Sequence[str], timeout_ms: int) -> None:
        # How long a proxy may be silent. The rest of a request's time is left for the other proxies.
        self.patience = min(LONGEST_PATIENCE, timeout_ms / 1000 / 4)
        self._proxies = tuple(dict.fromkeys(proxies))
        self._down: dict[str, tuple[float, str]] = {}  # until when each is passed over, and why
        self._checks: dict[str, asyncio.Task[str | None]] = {}

    def candidates(self, hostname: str) -> list[str]:
        """The proxies to try for a host, in order. Those that are down come last, as they may be back."""
        now = time.monotonic()
        proxies = ranked(self._proxies, hostname)
        return sorted(proxies, key=lambda each: each in self._down and self._down[each][0] > now)

    async def is_down(self, proxy: str) -> bool:
        """Ask a proxy whether it is there, and pass it over if not. Callers at one time share the asking."""
        if proxy not in self._checks:
            self._checks[proxy] = asyncio.create_task(why_down(proxy, self.patience))
            self._checks[proxy].add_done_callback(lambda _: self._checks.pop(proxy))
        if reason := await asyncio.shield(self._checks[proxy]):
            self.mark_down(proxy, reason)
        return reason is not None

    def mark_down(self, proxy: str, reason: str) -> None:
        if proxy not in self._down:
            _log.warning("The proxy %s is passed over for now: %s.", proxy_endpoint(proxy), reason)
        self._down[proxy] = time.monotonic() + PASSED_OVER_SECONDS, reason

    def mark_up(self, proxy: str) -> None:
        if self._down.pop(proxy, None):
            _log.info("The proxy %s is back.", proxy_endpoint(proxy))

    def all_down(self) -> str | None:
        """If no proxy can be used, the message that says so."""
        if len(self._down) < len(self._proxies):
            return None
        reasons = dict.fromkeys(f"{proxy_endpoint(each)}: {self._down[each][1]}" for each in self._proxies)
        return proxy_unreachable(None, f"{ALL_DOWN} ({'; '.join(reasons)})")

    def blame(self, proxy: str) -> str:
        """The message for a request that was lost with a proxy which `is_down`."""
        why = self._down[proxy][1] if proxy in self._down else "it was down"
        return self.all_down() or proxy_unreachable(proxy_endpoint(proxy), why)

    @property
    def refuses_every_login(self) -> bool:
        return [reason for _, reason in self._down.values()] == [WRONG_LOGIN] * len(self._proxies)

    def close(self) -> None:
        for check in self._checks.values():
            check.cancel()
