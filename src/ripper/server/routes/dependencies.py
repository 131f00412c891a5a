"""The server's long-lived parts, as FastAPI dependencies.

None of them is thread-safe, and FastAPI runs a plain `def` in a thread. So every handler and dependency is an
`async def`, and nothing else runs between two of its `await`s.
"""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from ripper.server.jobs.queue import JobQueue
from ripper.server.jobs.shared_browser import SharedBrowser
from ripper.server.options import ServerOptions
from ripper.server.services.catalog import ServiceCatalog


@dataclass(frozen=True)
class Backend:
    """What `main` builds, and `app` keeps in the application's state."""

    catalog: ServiceCatalog
    queue: JobQueue
    browser: SharedBrowser
    options: ServerOptions


def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def _catalog(request: Request) -> ServiceCatalog:
    return backend_of(request).catalog


async def _queue(request: Request) -> JobQueue:
    return backend_of(request).queue


async def _browser(request: Request) -> SharedBrowser:
    return backend_of(request).browser


async def _options(request: Request) -> ServerOptions:
    return backend_of(request).options


CatalogDep = Annotated[ServiceCatalog, Depends(_catalog)]
QueueDep = Annotated[JobQueue, Depends(_queue)]
BrowserDep = Annotated[SharedBrowser, Depends(_browser)]
OptionsDep = Annotated[ServerOptions, Depends(_options)]


async def _keep_job(id: str, queue: QueueDep) -> AsyncIterator[None]:
    with queue.store.keeping(id):
        yield


# Until the reply is sent. If a job made room for newer ones halfway, its archive would lack files in silence.
KEEP_JOB = Depends(_keep_job)
