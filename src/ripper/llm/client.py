"""A client for OpenAI's chat-completions protocol, which `rounds` sends its prompts through.

It adds a deadline for each reply, retries, a cap on the number of calls and a limit on the size of a reply.
The API key is removed from all that the endpoint sends back, since that may be printed.
"""

from __future__ import annotations

import json
import random
import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import anyio
import httpx

from ripper.errors import printable
from ripper.fetch.retries import is_transient, retry_after
from ripper.http.response import Response
from ripper.http.urls import hostname_of
from ripper.llm.endpoint import Endpoint, ModelError

Log = Callable[[str], None]  # shows the user a line of progress

TRIES = 4
MOST_BYTES = 1024 * 1024
LONGEST_PAUSE_SECONDS = 120

_CURES = {
    401: "Check OPENAI_API_KEY.",
    403: "Check OPENAI_API_KEY.",
    404: "Check RIPPER_MODEL, and OPENAI_BASE_URL, which usually ends in /v1.",
}
_TOO_LONG = re.compile(r"context.(?:length|window|size)|too (?:long|large)", re.IGNORECASE)


class Message(NamedTuple):
    role: str
    content: str


class Completion(NamedTuple):
    text: str
    cut_short: bool = False


class Chat:
    """The connection to a model for one command or job. It counts calls, and keeps no conversation."""

    def __init__(self, endpoint: Endpoint, client: httpx.AsyncClient, log: Log | None) -> None:
        self.endpoint = endpoint
        self.calls = 0
        self.log: Log = log or (lambda _: None)
        self._client = client

    @property
    def is_spent(self) -> bool:
        """Whether the cap on calls has been reached."""
        return self.calls >= self.endpoint.max_calls

    async def complete(self, messages: Sequence[Message]) -> Completion:
        """The model's reply, after up to `TRIES` requests. Raises ModelError."""
        # Nothing but these two keys, since every other is refused by some endpoint or model.
        request = {"model": self.endpoint.model, "messages": [each._asdict() for each in messages]}
        tries, cause = 0, "was not asked"
        while not self.is_spent:
            tries, self.calls = tries + 1, self.calls + 1
            reply = await self._post(json.dumps(request).encode())
            if reply.failure == "too-large":
                return Completion("", cut_short=True)
            if reply.status == 200 and (completion := _completion_in(reply.body)):
                return completion._replace(text=self._without_key(completion.text))
            cause = self._cause_of(reply)
            if tries == TRIES or not (reply.failure or reply.status == 200 or is_transient(reply.status)):
                raise self._error(cause + (f" ({tries} tries)" if tries > 1 else ""), _cure_for(reply, cause))
            backoff = self.endpoint.retry_ms / 1000 * 2 ** (tries - 1) * random.uniform(1, 1.25)
            pause = retry_after(reply) or backoff
            if pause > LONGEST_PAUSE_SECONDS:
                raise self._error(f"{cause}, and asks for a pause of {pause:.0f} s", "Try again later.")
            if not self.is_spent:
                self.log(f"The endpoint {cause}. Trying again in {pause:.1f} s.")
                await anyio.sleep(pause)
        raise self._error(
            f"{cause}, and all {self.calls} calls are spent", "RIPPER_MODEL_MAX_CALLS sets the cap."
        )

    async def _post(self, content: bytes) -> Response:
        url, seconds, body = self.endpoint.chat_url, self.endpoint.timeout_ms / 1000, bytearray()
        try:
            with anyio.fail_after(seconds):
                async with self._client.stream("POST", url, content=content) as streamed:
                    async for chunk in streamed.aiter_bytes():
                        body += chunk
                        if len(body) > MOST_BYTES:
                            return Response(url, failure="too-large")
        except TimeoutError:
            return Response(url, failure="timeout", message=f"did not answer within {seconds:g} s")
        except httpx.HTTPError as error:
            return Response(
                url, failure="network", message=f"cannot be reached: {str(error) or type(error).__name__}"
            )
        return Response(url, streamed.status_code, tuple(streamed.headers.multi_items()), bytes(body))

    def _cause_of(self, reply: Response) -> str:
        """What went wrong, as the rest of a sentence that starts "The endpoint"."""
        if reply.failure:
            return self._without_key(reply.message).rstrip(".")
        # A refusal often quotes part of the key, in a form that could not be recognised.
        detail = "" if reply.status in (401, 403) else self._without_key(_error_message_in(reply.body))
        what = (
            "sent something that is not a chat completion"
            if reply.status == 200
            else f"answered {reply.status}"
        )
        return f"{what}: {printable(' '.join(detail.split())[:300]).rstrip('.')}" if detail else what

    def _without_key(self, text: str) -> str:
        in_url = [value for _, value in parse_qsl(self.endpoint.base_url.partition("?")[2])]
        for key in (self.endpoint.key, *in_url):
            if len(key) >= 8:  # local servers are given words such as "none", which an answer may hold
                text = text.replace(key, "${OPENAI_API_KEY}")
        return text

    def _error(self, cause: str, cure: str) -> ModelError:
        return ModelError(f"the model's endpoint {self.endpoint.origin} {cause}." + (cure and f"\n  {cure}"))


@asynccontextmanager
async def open_chat(endpoint: Endpoint, log: Log | None = None) -> AsyncIterator[Chat]:
    headers = {"content-type": "application/json", "accept-encoding": "identity"}
    if endpoint.key:
        headers["authorization"] = f"Bearer {endpoint.key}"
    # A proxy from the environment could not reach a model on this machine.
    is_local = hostname_of(endpoint.base_url) in ("localhost", "127.0.0.1", "::1")
    async with httpx.AsyncClient(headers=headers, timeout=None, trust_env=not is_local) as client:
        yield Chat(endpoint, client, log)


def _cure_for(reply: Response, cause: str) -> str:
    if reply.failure == "timeout":
        return "RIPPER_MODEL_TIMEOUT_MS gives it longer."
    if reply.status == 413 or _TOO_LONG.search(cause):
        return "Set RIPPER_MODEL_PAGE_CHARS lower, to send less of the page."
    return _CURES.get(reply.status, "Check OPENAI_BASE_URL." if reply.status < 400 else "")


def _json_in(body: bytes | None) -> Any:
    try:
        return json.loads(body or b"")
    except (ValueError, RecursionError):
        return None


def _completion_in(body: bytes | None) -> Completion | None:
    match _json_in(body):
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            content = message.get("content") or ""
            if isinstance(content, list):
                content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
            text = content if isinstance(content, str) else json.dumps(content)
            return Completion(text, choice.get("finish_reason") == "length")
    return None


def _error_message_in(body: bytes | None) -> str:
    match _json_in(body):
        case (
            {"error": {"message": str(detail)}}
            | {"error": str(detail)}
            | {"message": str(detail)}
            | {"detail": str(detail)}
        ):
            return detail
    return ""
