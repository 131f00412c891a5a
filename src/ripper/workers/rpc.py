"""Calls in both directions between the coordinator and one worker.

This is plain asyncio: it runs several times for each page, and a cancel scope costs more than a call does.
"""

from __future__ import annotations

import asyncio
import dataclasses
import io
import itertools
import pickle
import traceback
from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from operator import attrgetter
from typing import Any, Protocol

from ripper.errors import RipperError, RunError

Handlers = Mapping[str, Callable[..., Awaitable[Any]]]

_CALL, _CANCEL, _RESULT, _ERROR = range(4)


class Channel(Protocol):
    """Frames of bytes, in order. Both directions raise EOFError or OSError once the other end has gone."""

    async def send(self, frame: bytes) -> None: ...

    async def receive(self) -> bytes: ...


class ConnectionLost(RunError):
    """The other end went away before it answered."""


class _Pickler(pickle.Pickler):
    """Dataclasses with slots are slow to unpickle, and were an eighth of the coordinator's work."""

    def reducer_override(self, value: Any) -> Any:
        arguments = _arguments_of(value.__class__)
        return (value.__class__, arguments(value)) if arguments else NotImplemented


@cache
def _arguments_of(kind: type) -> Callable[[Any], tuple[Any, ...]] | None:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) and "__slots__" in vars(kind) else ()
    positional = len(fields) > 1 and all(field.init and not field.kw_only for field in fields)
    return attrgetter(*(field.name for field in fields)) if positional else None


class RpcConnection:
    """Whatever is sent in one turn of the event loop travels in one frame. Calls start in the order sent."""

    def __init__(self, channel: Channel, handlers: Handlers) -> None:
        self._channel = channel
        self._handlers = handlers
        self._loop = asyncio.get_running_loop()
        self._numbers = itertools.count(1)
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}
        self._outbox: list[bytes] = []
        self._posted = asyncio.Event()
        self._lost = False

    async def call(self, name: str, *arguments: Any) -> Any:
        """What the other end's handler returns or raises. Cancelling the call cancels the handler."""
        if self._lost:
            raise ConnectionLost("the link between the coordinator and a worker is closed")
        number = next(self._numbers)
        self._post(_CALL, number, (name, arguments))
        answer = self._asked[number] = self._loop.create_future()
        try:
            return await answer
        except asyncio.CancelledError:
            if self._asked.pop(number, None):
                self._post(_CANCEL, number, None)
            raise

    def tell(self, name: str, *arguments: Any) -> None:
        """Call a handler whose answer nobody needs, which its negative number tells the other end."""
        self._post(_CALL, -next(self._numbers), (name, arguments))

    async def serve(self) -> None:
        """Carry messages until the other end goes away."""
        writer = self._loop.create_task(self._write())
        try:
            while True:
                for message in pickle.loads(await self._channel.receive()):
                    self._take(*pickle.loads(message))
        except (EOFError, OSError):
            await asyncio.sleep(0)  # its last words may not have been handled yet
        finally:
            self._lost = True
            writer.cancel()
            for task in self._answering.values():
                task.cancel()
            for answer in self._asked.values():
                if not answer.done():
                    answer.set_exception(
                        ConnectionLost("the link between the coordinator and a worker was lost")
                    )

    async def wind_down(self) -> None:
        """Wait for the handlers that the end of `serve` cancelled."""
        if self._answering:
            await asyncio.wait(self._answering.values())

    def _post(self, kind: int, number: int, content: Any) -> None:
        # Pickled one by one, so that a value that cannot travel fails its own call and no other.
        if not self._lost:
            _Pickler(message := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump((kind, number, content))
            self._outbox.append(message.getvalue())
            self._posted.set()

    async def _write(self) -> None:
        while True:
            await self._posted.wait()
            self._posted.clear()
            messages, self._outbox = self._outbox, []
            try:
                await self._channel.send(pickle.dumps(messages, pickle.HIGHEST_PROTOCOL))
            except (EOFError, OSError):
                return  # the reader finds out too

    def _take(self, kind: int, number: int, content: Any) -> None:
        if kind == _CALL:
            self._answering[number] = self._loop.create_task(self._answer(number, *content))
        elif kind == _CANCEL:
            if task := self._answering.get(number):
                # Not at once: a handler that never waits, such as a commit, must run as it would in-process.
                self._loop.call_soon(task.cancel)
        elif (answer := self._asked.pop(number, None)) and not answer.done():
            if kind == _RESULT:
                answer.set_result(content)
            else:
                answer.set_exception(content)

    async def _answer(self, number: int, name: str, arguments: tuple[Any, ...]) -> None:
        try:
            result = await self._handlers[name](*arguments)
            if number > 0:
                self._post(_RESULT, number, result)
        except Exception as error:
            if number < 0:
                raise
            self._post(_ERROR, number, portable(error))
        finally:
            del self._answering[number]


def portable(error: Exception) -> Exception:
    """`error`, or its words if the other end could not rebuild it."""
    copy: Exception = RuntimeError(f"{type(error).__name__}: {error}")
    if type(error).__module__.partition(".")[0] in ("builtins", "ripper"):
        try:
            copy = pickle.loads(pickle.dumps(error))
        except Exception:
            copy = RunError(str(error)) if isinstance(error, RunError) else copy
    elif isinstance(error, RunError):
        copy = RunError(str(error))
    if not isinstance(error, RipperError):
        copy.add_note("In the other process:\n" + "".join(traceback.format_exception(error)))
    return copy
