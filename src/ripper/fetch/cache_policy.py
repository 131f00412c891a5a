"""Which asks the page store and the cache can answer, and which replies they keep."""

from __future__ import annotations

import time
from dataclasses import replace
from hashlib import blake2b

from ripper.fetch.desk import Ask
from ripper.http.replies import HeaderPairs, Reply
from ripper.http.urls import identity
from ripper.settings.model import Settings
from ripper.store.cache import Cache
from ripper.store.pages import RETRIED, PageStore

# RFC 9111 3.2: a 304 updates the stored headers, but not those that describe the stored body.
_OF_THE_BODY = ("content-length", "content-encoding", "content-type", "transfer-encoding")


def answers(reply: Reply, ask: Ask, now: float) -> bool:
    """Whether a kept reply will do for `ask`, outside a replay."""
    if ask.renew and reply.source != "store":
        return False
    if ask.max_age is not None and (not is_cacheable(reply) or now - reply.fetched_at > ask.max_age):
        return False
    if reply.location is not None:
        # Back at a URL, the chain holds cookies that it lacked the first time. And a redirect that sets
        # a cookie (a gate) may send each visitor back to where that visitor came from.
        is_gate = ask.arrival == "fetched" and reply.header("set-cookie") is not None
        return ask.arrival != "again" and not is_gate
    is_unkept_file = ask.binary and reply.body is None and reply.failure is None and reply.status < 300
    return not is_unkept_file


def is_cacheable(reply: Reply) -> bool:
    return reply.failure is None and (200 <= reply.status < 400 or reply.status in (404, 410))


def validators_of(reply: Reply) -> HeaderPairs:
    pairs = (("If-None-Match", reply.header("etag")), ("If-Modified-Since", reply.header("last-modified")))
    return tuple((name, value) for name, value in pairs if value)


def confirmed(stale: Reply, not_modified: Reply) -> Reply:
    new = tuple(pair for pair in not_modified.headers if pair[0] not in _OF_THE_BODY)
    names = {name for name, _ in new}
    kept = tuple(pair for pair in stale.headers if pair[0] not in names)
    return replace(stale, headers=kept + new, attempts=not_modified.attempts, fetched_at=0.0)


class CachePolicy:
    def __init__(self, settings: Settings, pages: PageStore, replay: bool) -> None:
        self._pages = pages
        self._replay = replay
        self._mode = "off" if replay else settings.cache.mode
        self._ttl = None if settings.cache.ttl_ms is None else settings.cache.ttl_ms / 1000
        self._retrying = pages.is_marked(RETRIED)
        self._cache = None
        if self._mode != "off":
            self._cache = Cache(settings.cache.dir, settings.secrets, read_only=self._mode == "read-only")
        # Runs that send other headers (another language, another account) get other pages.
        headers = sorted((name.lower(), value) for name, value in settings.headers.items())
        self._suffix = " " + blake2b(repr(headers).encode(), digest_size=8).hexdigest() if headers else ""
        self.offline = replay or self._mode == "read-only"

    def stored(self, ask: Ask) -> Reply | None:
        if ask.variant is None or (ask.live and not self._replay):
            return None
        reply = self._pages.get(identity(ask.url), ask.variant)
        return reply if reply and (self.offline or answers(reply, ask, time.time())) else None

    def cached(self, ask: Ask) -> tuple[Reply | None, bool]:
        """The cache's reply, and whether it can be used without asking the server."""
        if self._cache is None or ask.variant is None or self._mode == "write-only":
            return None, False
        reply = self._cache.get(identity(ask.url), ask.variant + self._suffix)
        if reply is None or self.offline:
            return reply, reply is not None
        if ask.live or (self._retrying and reply.status >= 400) or not answers(reply, ask, time.time()):
            return None, False
        return reply, self._ttl is None or time.time() - reply.fetched_at < self._ttl

    def missing(self, ask: Ask) -> Reply:
        if self._replay:
            cause = "the replayed run did not make this request. Run the scraper again to fetch it"
        else:
            cause = 'it is not in the cache, and cache.mode is "read-only"'
        return Reply(ask.url, failure="missing", message=cause, attempts=0)

    def keep(self, ask: Ask, reply: Reply, *, cache: bool) -> None:
        if ask.variant is None or self._replay:
            return
        url = identity(ask.url)
        self._pages.put(url, ask.variant, reply)
        if cache and self._cache and not self.offline and is_cacheable(reply):
            self._cache.put(url, ask.variant + self._suffix, reply)

    def close(self) -> None:
        if self._cache:
            self._cache.close()
