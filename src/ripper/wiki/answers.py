"""The wiki's answers in the run's page store, each under the question that it answers.

Which titles share a request differs from run to run, so the requests themselves would be of no use to a
resume, a cache or a replay.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from ripper.errors import NodeError
from ripper.fetch.scheduler import Scheduler
from ripper.http.response import Response
from ripper.values import decode, encode
from ripper.wiki.api import Api

FORMAT = "ripper-wiki-1"  # part of every key, so an answer in another format is never read

_JSON = (("content-type", "application/json"),)


class StoredAnswers:
    def __init__(self, api: Api, scheduler: Scheduler, user: str | None) -> None:
        self._api = api
        self._scheduler = scheduler
        self._scope = {"stored": FORMAT} | ({"user": user} if user else {})  # users may see different things

    async def recall(self, question: Mapping[str, str]) -> dict[str, Any] | NodeError | None:
        reply = await self._scheduler.lookup(self._key(question))
        if reply is None:
            return None
        if reply.failure:
            status = reply.status or None
            return NodeError(reply.message, kind=reply.failure, status=status, attempts=reply.attempts)
        answer: dict[str, Any] = decode(reply.body)
        return answer

    async def keep(self, question: Mapping[str, str], answer: Mapping[str, Any] | NodeError) -> None:
        key = self._key(question)
        if isinstance(answer, NodeError):
            status, attempts = answer.status or 0, answer.attempts
            reply = Response(key, status, failure=answer.kind, message=str(answer), attempts=attempts)
        else:
            reply = Response(key, 200, _JSON, encode(answer))
        await self._scheduler.store(key, reply)

    def _key(self, question: Mapping[str, str]) -> str:
        return self._api.address(urlencode({**self._scope, **question}))
