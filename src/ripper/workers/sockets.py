"""Frames over a connected socket."""

from __future__ import annotations

import asyncio
import socket

_LENGTH_BYTES = 8
_BUFFER_BYTES = 1 << 20


class SocketChannel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def open(cls, connected: socket.socket) -> SocketChannel:
        return cls(*await asyncio.open_connection(sock=connected, limit=_BUFFER_BYTES))

    async def send(self, frame: bytes) -> None:
        if self._writer.is_closing():
            raise EOFError
        # No wait for the buffer to drain, which a stuck worker would make endless. Callers wait for answers.
        self._writer.writelines((len(frame).to_bytes(_LENGTH_BYTES), frame))

    async def receive(self) -> bytes:
        return await self._reader.readexactly(int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES)))

    def close(self) -> None:
        self._writer.transport.abort()
