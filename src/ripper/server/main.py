"""Starts and stops the server: binds the port, and runs uvicorn, the job queue and the shared browser.

`ripper serve` calls `serve_until_interrupted`. Tests use `serving` directly.
"""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress

import anyio
import uvicorn

from ripper.errors import Fault, InputError
from ripper.runner.event_loop import run_blocking
from ripper.server.app import create_app
from ripper.server.jobs.queue import JobQueue
from ripper.server.jobs.runner import JobRunner
from ripper.server.jobs.shared_browser import SharedBrowser
from ripper.server.jobs.store import JobStore
from ripper.server.options import ServerOptions
from ripper.server.routes.dependencies import Backend
from ripper.server.services.catalog import STATE, STEPS, ServiceCatalog

log = logging.getLogger("ripper.serve")

_BACKLOG = 2048


class _UvicornServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to `serve_until_interrupted`, because the queue has to stop too."""
        yield


def serve_until_interrupted(options: ServerOptions, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM. A second signal ends the process at once.

    `on_ready` is called with the server's URL when it is listening.
    """
    interrupted = False

    def on_interrupt() -> None:
        nonlocal interrupted
        if interrupted:
            os._exit(130)  # safe, because the job store survives any kill
        interrupted = True

    async def serve() -> None:
        # `run_blocking` cancels on a signal. The shield lets running jobs stop in good order instead.
        with anyio.CancelScope(shield=True):
            async with serving(options, port) as url:
                on_ready(url)
                while not interrupted:
                    await anyio.sleep(0.1)

    with suppress(KeyboardInterrupt):
        run_blocking(serve, on_interrupt)


@asynccontextmanager
async def serving(options: ServerOptions, port: int) -> AsyncIterator[str]:
    """Serve while the block runs, and yield the server's URL. Port 0 takes any free port.

    Leaving the block stops jobs in good order. Cancelling it leaves them as a kill would.
    """
    if not options.folder.is_dir():
        raise InputError(
            Fault("no such folder.", "Name the one that holds services/.", file=str(options.folder))
        )
    _warn_of_misplaced_services(options)
    with closing(JobStore(options.jobs)) as store, _listen(options.host, port) as listener:
        catalog = ServiceCatalog(options.services, options.settings)
        browser = SharedBrowser(options.settings)
        queue = JobQueue(store, JobRunner(catalog, store, browser, options.settings).run, options)
        config = uvicorn.Config(
            create_app(Backend(catalog, queue, browser, options)),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            backlog=_BACKLOG,
            timeout_graceful_shutdown=2,
        )
        server = _UvicornServer(config)
        async with browser.running(), queue.running(), anyio.create_task_group() as tasks:
            tasks.start_soon(server.serve, [listener])
            try:
                yield _url(options.host, listener.getsockname()[1])
            finally:
                queue.stop()
                server.should_exit = True


def _warn_of_misplaced_services(options: ServerOptions) -> None:
    """Catch `ripper serve services`, which would serve nothing without saying why."""
    misplaced = sorted(path.name for end in (STEPS, STATE) for path in options.folder.glob(f"*{end}"))
    if misplaced and not options.services.is_dir():
        log.warning(
            "%s is not served: only files in %s are. Move it there, or name the folder that holds services/.",
            misplaced[0],
            options.services,
        )


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        fault = Fault(f"cannot listen on {host}:{port}: {cause}.", "Choose another --port or --host.")
        raise InputError(fault) from None
    # Accepted connections inherit this. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(host: str, port: int) -> str:
    """Return a URL that reaches the server from this machine, even if it listens on all addresses."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
