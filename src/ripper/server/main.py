"""Binds the port, and runs the HTTP server and the queue until told to stop."""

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
from ripper.server.routes.operations import Backend
from ripper.server.services.catalog import STATE, STEPS, ServiceCatalog

log = logging.getLogger("ripper.serve")

_BACKLOG = 2048


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the command's business: the queue has to stop too."""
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
    """Serve while the block runs, and give the server's URL. A cancellation acts like a kill."""
    if not options.folder.is_dir():
        raise InputError(
            Fault("no such folder.", "Name the one that holds services/.", file=str(options.folder))
        )
    _warn_of_unserved(options)
    with closing(JobStore(options.jobs)) as store, _listen(options.host, port) as listener:
        catalog = ServiceCatalog(options.services, options.settings)
        browser = SharedBrowser(options.settings)
        queue = JobQueue(store, JobRunner(catalog, store, browser, options.settings).work, options)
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
        server = _Server(config)
        async with browser.kept(), queue.working(), anyio.create_task_group() as tasks:
            tasks.start_soon(server.serve, [listener])
            try:
                yield _url(options.host, listener.getsockname()[1])
            finally:
                queue.stop()
                server.should_exit = True


def _warn_of_unserved(options: ServerOptions) -> None:
    """`ripper serve services` would otherwise serve nothing, and not say why."""
    beside = sorted(path.name for end in (STEPS, STATE) for path in options.folder.glob(f"*{end}"))
    if beside and not options.services.is_dir():
        log.warning(
            "%s is not served: only files in %s are. Move it there, or name the folder that holds services/.",
            beside[0],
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
    # Accepted connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
