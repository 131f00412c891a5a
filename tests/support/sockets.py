"""Servers that speak for themselves, byte by byte, on the test's own event loop."""

import asyncio
import socket
from contextlib import asynccontextmanager, contextmanager, suppress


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


@contextmanager
def dead_host():
    """A host and port that refuse connections, and that nothing else can take meanwhile."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def refused(host):
    """What Ripper says of a `dead_host`."""
    return f"{host} cannot be reached: connection refused.\n  Check the address, or run again later."
