"""Servers that speak for themselves, byte by byte, on the test's own event loop."""

import asyncio
from contextlib import asynccontextmanager, suppress


@asynccontextmanager
async def listening(serve, tls=None):
    async def serve_and_close(reader, writer):
        with suppress(OSError, EOFError, asyncio.CancelledError):
            await serve(reader, writer)
        writer.close()

    server = await asyncio.start_server(serve_and_close, "127.0.0.1", 0, ssl=tls)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
