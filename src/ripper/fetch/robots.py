"""robots.txt, by RFC 9309, whose sections the comments cite. The scheduler asks it about each request."""

from __future__ import annotations

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ripper.fetch.retries import is_outage
from ripper.http.charsets import decode
from ripper.http.outages import outage_in, server_failing
from ripper.http.request import Request
from ripper.http.response import FetchError, MiddlewareError, Response
from ripper.http.urls import absolute, host_of, origin_of

if TYPE_CHECKING:
    from protego import Protego

PRODUCT = "ripper"
MAX_BYTES = 1024 * 1024  # 2.5 asks for at least 500 KiB
MAX_AGE = 24 * 3600.0  # 2.4
UNREACHABLE_FOR = 30.0
MOST_KNOWN = 4096  # origins. Those that are dropped are read again from the page store

_LINES = re.compile(r"[\r\n]+")
_AGENT_LINE = re.compile(r"\s*user[- ]?agent\s*[:\s]\s*(\*(?!\S)|[\w-]*)", re.IGNORECASE)
_AGENT = "User-agent: "
# With the misspellings that Protego takes.
_RULE_LINE = re.compile(r"\s*(allow|dis+al+ow|diasllow|disallaw)\s*(:|\s[/*])", re.IGNORECASE)
_DELAY_LINE = re.compile(r"\s*crawl[- ]?delay\s*[:\s](.*)", re.IGNORECASE)
_OWN_TOKEN = re.compile(r"compatible; *([\w-]+)|^(?!mozilla\b)([\w-]+)")


@dataclass(frozen=True, slots=True)
class Rules:
    """What one origin's robots.txt says to us, or why it could not be read."""

    parsed: Protego | None = None  # None allows everything
    unreachable: FetchError | None = None
    crawl_delay: float = 0.0
    sitemaps: tuple[str, ...] = ()
    read_at: float = field(default_factory=time.monotonic)

    def refusal(self, url: str) -> Response | None:
        """The failure that a request for `url` gets, or None if it is allowed."""
        if error := self.unreachable:
            # 2.3.1.4: an unreachable robots.txt forbids all. A dead host still fails as "network".
            cause = _why_unread(url, error)
            kind = "robots" if error.kind == "http" else error.kind
            return Response(url, error.status or 0, failure=kind, message=cause, attempts=error.attempts)
        if self.parsed is None or self.parsed.can_fetch(url, PRODUCT):
            return None
        return Response(url, failure="robots", message="robots.txt forbids it", attempts=0)


def _why_unread(url: str, error: FetchError) -> str:
    """Why `url` is not requested. A site that is down is told as that, and not as a fault of robots.txt."""
    if outage := outage_in(str(error)):
        if origin_of(error.url) != origin_of(url):
            return f"{outage}\n  The robots.txt of {host_of(url)} redirects there."
        return (
            f"{outage}\n  That was the first request to it, for /robots.txt."
            if outage.may_be_one_page
            else str(outage)
        )
    if error.kind == "http" and error.status and error.status >= 500:
        return server_failing(url, Response(url, error.status).reason)
    return f"not requested, because robots.txt could not be read: {error}"


def tokens_of(user_agent: str) -> frozenset[str]:
    """The names that address us: our own, and the one in a User-Agent that the user set."""
    own = _OWN_TOKEN.search(user_agent.lower())
    return frozenset((PRODUCT, own[1] or own[2]) if own else (PRODUCT,))


def parse_rules(body: bytes, url: str, tokens: frozenset[str]) -> Rules:
    from protego import Protego

    lines = _LINES.split(decode(body, "text/plain; charset=utf-8")[1])  # 2.3
    if len(body) >= MAX_BYTES:
        lines.pop()  # cut off, it could read as a wider rule than was written
    lines = [_normalized_agent(line.partition("#")[0], tokens) for line in lines]
    parsed = Protego.parse("\n".join(_with_whole_groups(lines)))
    delay = _crawl_delay(lines)
    sitemaps = dict.fromkeys(filter(None, (absolute(each, url) for each in parsed.sitemaps)))
    return Rules(parsed, None, delay, tuple(sitemaps))


def _normalized_agent(line: str, tokens: frozenset[str]) -> str:
    """2.2.1: a group is ours if it names our whole token. Protego would take "rip", and miss "ripper/1"."""
    agent = _AGENT_LINE.match(line)
    if agent is None:
        return line
    name = agent[1].lower()
    return f"{_AGENT}{PRODUCT if name in tokens else '*' if name == '*' else 'other'}"


def _with_whole_groups(lines: Sequence[str]) -> Iterator[str]:
    """2.2.4: only a rule ends a group's User-agent lines. Protego lets any line do so, so move the others."""
    others: list[str] = []
    for line in lines:
        if line.startswith(_AGENT) or _RULE_LINE.match(line):
            yield line
        else:
            others.append(line)
    yield f"{_AGENT}other"
    yield from others


def _crawl_delay(lines: Sequence[str]) -> float:
    """The delay for us. It is no part of the RFC, and is meant for the agents named just before it."""
    delays: dict[str, float] = {}
    agents: set[str] = set()
    is_naming = False
    for line in lines:
        if line.startswith(_AGENT):
            agents, is_naming = {*(agents if is_naming else ()), line.removeprefix(_AGENT)}, True
        elif _RULE_LINE.match(line):
            is_naming = False
        elif delay := _DELAY_LINE.match(line):
            is_naming = False
            with suppress(ValueError):
                delays |= dict.fromkeys(agents, float(delay[1]))
    seconds = delays.get(PRODUCT if f"{_AGENT}{PRODUCT}" in lines else "*", 0.0)
    return seconds if math.isfinite(seconds) and seconds > 0 else 0.0


class Robots:
    """Each origin's rules, fetched once however many requests wait for them."""

    def __init__(self, fetch: Callable[[Request], Awaitable[Response]], user_agent: str) -> None:
        self._fetch = fetch
        self._tokens = tokens_of(user_agent)
        self._known: dict[str, Rules] = {}
        self._loading: dict[str, asyncio.Task[Rules]] = {}

    def known(self, url: str) -> Rules | None:
        """The rules for the URL, if they can be given without a request."""
        rules = self._known.get(origin_of(url))
        if rules and time.monotonic() - rules.read_at < (UNREACHABLE_FOR if rules.unreachable else MAX_AGE):
            return rules
        return None

    async def rules(self, url: str, *, trusted: bool = False) -> Rules:
        if rules := self.known(url):
            return rules
        origin = origin_of(url)
        if origin not in self._loading:
            # A task of its own, so that cancelling the first request does not fail the others.
            self._loading[origin] = asyncio.create_task(self._load(origin, url, trusted))
        return await asyncio.shield(self._loading[origin])

    async def _load(self, origin: str, page: str, trusted: bool) -> Rules:
        request = Request(
            "/".join((*page.split("/", 3)[:3], "robots.txt")),
            trusted=trusted,
            purpose="robots",
            robots=False,
            binary=True,
            max_bytes=MAX_BYTES,
            truncate=True,
            max_age=MAX_AGE,
            variant="robots",
        )
        try:
            response = await self._fetch(request)
            rules = parse_rules(response.body, response.url, self._tokens)
        except FetchError as error:
            down = is_outage(error) or isinstance(error, MiddlewareError)
            # 2.3.1.3: one that is unavailable allows all. 2.4: old rules outlast an outage.
            earlier = self._known.get(origin)
            if down and earlier and not earlier.unreachable:
                rules = Rules(earlier.parsed, None, earlier.crawl_delay, earlier.sitemaps)
            else:
                rules = Rules(unreachable=error if down else None)
        finally:
            del self._loading[origin]
        self._known[origin] = rules
        if len(self._known) > MOST_KNOWN:
            del self._known[next(iter(self._known))]
        return rules

    async def close(self) -> None:
        tasks = list(self._loading.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
