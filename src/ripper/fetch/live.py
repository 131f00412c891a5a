"""Ids for live requests: those that always go to the server, such as a form or a poll.

A live response is recorded under its request's id. The ids are the same in a replay, which can therefore
answer each request with what it got at the time. They are stored, so how they are made is part of the format.
"""

from __future__ import annotations

from dataclasses import replace
from hashlib import blake2b

from ripper.http.request import Request
from ripper.settings.secrets import Secrets


class LiveIds:
    """Numbers one item's live requests."""

    __slots__ = ("_counts", "_item_key", "_secrets")

    def __init__(self, item_key: bytes, secrets: Secrets) -> None:
        self._item_key = item_key
        self._secrets = secrets
        self._counts: dict[bytes, int] = {}

    def next_id(self, method: str, target: str, body: bytes) -> str:
        """The id of the item's next call with these arguments. Equal calls are numbered from 1."""
        call = b"\0".join((self._item_key, method.encode(), target.encode(), body))
        digest = blake2b(call, digest_size=16).digest()
        self._counts[digest] = self._counts.get(digest, 0) + 1
        return f"live:{digest.hex()}:{self._counts[digest]}"

    def make_live(self, request: Request) -> Request:
        """`request` with the next id. Secrets are no part of it, so a replay outlasts a changed password."""
        redact = self._secrets.redact_variables
        body = redact((request.body or b"").decode(errors="surrogateescape")).encode(errors="surrogateescape")
        return replace(request, live_id=self.next_id(request.method, redact(request.url), body))
