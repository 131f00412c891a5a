"""Starts and stops worker processes on this machine.

`LocalLauncher` serves `parallelWorkers`. On a cluster, each Dask worker uses `ChildProcess` in the same
way.
"""

from __future__ import annotations

import asyncio
import math
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path

from ripper.errors import RunError
from ripper.workers.rpc import SocketChannel


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Return how many cores this process may run on, or its cgroup's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in names).split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores


class LocalLauncher:
    """A `supervisor.Launcher` for a fixed number of local workers."""

    def __init__(self, count: int) -> None:
        self._places = [f"worker {number + 1}" for number in range(count)]

    async def places(self) -> Collection[str]:
        return self._places

    async def launch(self, place: str) -> ChildProcess:
        return await ChildProcess.start()


class ChildProcess:
    """A running `ripper.workers.child`, and the socket to it."""

    def __init__(self, process: subprocess.Popen[bytes], channel: SocketChannel, pipe_write: int) -> None:
        self.send = channel.send
        self.receive = channel.receive
        self._process = process
        self._channel = channel
        self._pipe_write = pipe_write

    @classmethod
    async def start(cls, folder: str | None = None) -> ChildProcess:
        """Start a worker with `folder` as its working directory."""
        if os.name != "posix" or not sys.executable or getattr(sys, "frozen", False):
            raise RunError("workers need a Python interpreter on Linux or macOS")
        with ExitStack() as close_always, ExitStack() as close_on_error:
            our_socket, child_socket = socket.socketpair()
            close_always.enter_context(child_socket)
            close_on_error.enter_context(our_socket)
            channel = await SocketChannel.open(our_socket)
            close_on_error.callback(channel.close)
            pipe_read, pipe_write = os.pipe()
            close_always.callback(os.close, pipe_read)
            close_on_error.callback(os.close, pipe_write)
            arguments = (str(child_socket.fileno()), str(pipe_read), os.environ.get("PYTHONPATH", ""))
            process = subprocess.Popen(
                # With -P and PYTHONPATH it imports what this process would, whatever its folder holds.
                [sys.executable, "-P", "-m", "ripper.workers.child", *arguments],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(os.path.realpath(each) for each in sys.path)},
                cwd=folder,
                stdin=subprocess.DEVNULL,
                pass_fds=(child_socket.fileno(), pipe_read),
                start_new_session=True,  # Ctrl-C is for the coordinator, which then stops its workers
            )
            close_on_error.pop_all()
        return cls(process, channel, pipe_write)

    async def stop(self, grace: float) -> str:
        """Disconnect, kill its process group after at most `grace` seconds, and return how it ended."""
        self._channel.close()
        deadline = time.monotonic() + grace
        try:
            while self._process.poll() is None and time.monotonic() < deadline:
                await asyncio.sleep(0.005)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            os.close(self._pipe_write)
            code = self._process.wait()
        if code >= 0:
            return f"exited with status {code}"
        name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
        return f"was killed by {name}"
