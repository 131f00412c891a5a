"""`ripper serve`."""

from __future__ import annotations

import os
import secrets
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ripper.cli import flags
from ripper.cli.terminal import result, say
from ripper.errors import Fault, InputError, missing_extra


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="The folder that holds services/.")
    ] = Path(),
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8765,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name that clients use. May be repeated.")
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Settings for step graphs: browser, mirror and the rest."),
    ] = None,
    overrides: flags.Set = None,
    concurrency: Annotated[int, typer.Option(min=1, metavar="N", help="Jobs that run at once.")] = 2,
    max_queue: Annotated[int, typer.Option(min=1, metavar="N", help="Jobs that may wait.")] = 1000,
    keep_jobs: Annotated[int, typer.Option(min=1, metavar="N", help="Ended jobs to keep.")] = 1000,
    keep_mb: Annotated[int, typer.Option(min=1, metavar="N", help="Disk for ended jobs, in MiB.")] = 2048,
) -> None:
    """Serve scrapers and step graphs over HTTP, with a web page."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise missing_extra("server", "ripper serve")
    import anyio

    from ripper.runner.event_loop import run_blocking
    from ripper.server.guards import is_loopback
    from ripper.server.main import serving
    from ripper.server.options import MIB, ServerOptions
    from ripper.settings.statefile import load_settings

    given = _key_from_the_environment()
    options = ServerOptions(
        folder=folder.absolute(),
        key=given or secrets.token_urlsafe(24),
        settings=load_settings(state or {}, overrides=overrides or ()),
        host=host,
        allowed_hosts=tuple(name.lower() for name in allow_host or ()),
        concurrency=concurrency,
        max_queue=max_queue,
        keep_jobs=keep_jobs,
        keep_bytes=keep_mb * MIB,
    )

    signals: list[None] = []

    def on_interrupt() -> None:
        if signals:
            os._exit(130)  # the jobs are safe against any kill
        signals.append(None)

    async def until_interrupted() -> None:
        # Shielded from the signal's cancellation, so that running jobs are wound down in order.
        with anyio.CancelScope(shield=True):
            async with serving(options, port) as url:
                result(f"Serving {folder / 'services'} at {url}")
                result("The key is in RIPPER_API_KEY." if given else f"API key: {options.key}")
                if not given:
                    result(f"Web page: {url}/#key={options.key}")
                print(end="", flush=True)  # whoever started us through a pipe is waiting for those lines
                if not is_loopback(host):
                    say("warning: this is plain HTTP, so the key can be overheard. Put a TLS proxy in front.")
                while not signals:
                    await anyio.sleep(0.1)

    with suppress(KeyboardInterrupt):
        run_blocking(until_interrupted, on_interrupt)
    say("Stopped. Unfinished jobs go on at the next start.")


def _key_from_the_environment() -> str:
    key = os.environ.get("RIPPER_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        cure = "Use ASCII letters, digits and punctuation."
        raise InputError(Fault("holds a character that a header cannot carry.", cure, "RIPPER_API_KEY"))
    return key
