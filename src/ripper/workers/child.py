"""A worker process: `python -m ripper.workers.child LINK LIFELINE PYTHONPATH`.

The first two are file descriptors. The link is a socket of its own,
so nothing that a plugin prints can reach it.
"""

from __future__ import annotations

import fcntl
import gc
import io
import os
import signal
import socket
import sys
import threading


def die_with_parent(lifeline: int) -> None:
    """Kill this process, and those that it started, once nobody holds the other end of the pipe."""

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    if sys.platform == "linux":
        # The kernel does it, because a plugin that is stuck in a regular expression lets no thread run.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    threading.Thread(target=watch, name="ripper-lifeline", daemon=True).start()


def keep_to_itself(link: int) -> None:
    """A copy of the socket in a plugin's own child process would hide this one's death."""
    os.set_inheritable(link, False)
    os.register_at_fork(after_in_child=lambda: os.dup2(0, link, inheritable=False))


async def serve(link: int) -> None:
    from ripper.workers.sockets import SocketChannel
    from ripper.workers.worker import WorkerSide

    await WorkerSide(await SocketChannel.open(socket.socket(fileno=link))).serve()


def main() -> None:
    link, lifeline = map(int, sys.argv[1:3])
    die_with_parent(lifeline)
    keep_to_itself(link)
    # The user's own value, for the programs that plugins start, which may be other versions of Python.
    os.environ["PYTHONPATH"] = sys.argv[3]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)

    gc.set_threshold(50_000)  # as in the coordinator

    import uvloop

    uvloop.run(serve(link))


if __name__ == "__main__":
    main()
