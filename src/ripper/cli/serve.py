"""`ripper serve`, which starts the server in `ripper.server`."""

from __future__ import annotations

import secrets
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ripper.cli import flags
from ripper.cli.terminal import result, say
from ripper.errors import missing_extra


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
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise missing_extra("server", "ripper serve")
    from ripper.server.main import serve_until_interrupted
    from ripper.server.middleware import is_loopback
    from ripper.server.options import MIB, ServerOptions, key_from_environment

    own_key = key_from_environment()
    options = ServerOptions(
        folder=folder.absolute(),
        key=own_key or secrets.token_urlsafe(24),
        settings=flags.settings_from(state, overrides),
        host=host,
        allowed_hosts=tuple(name.lower() for name in allow_host or ()),
        concurrency=concurrency,
        max_queue=max_queue,
        keep_jobs=keep_jobs,
        keep_bytes=keep_mb * MIB,
    )

    def print_address(url: str) -> None:
        result(f"Serving {folder / 'services'} at {url}")
        if own_key:
            result("The key is in RIPPER_API_KEY.")
        else:
            result(f"API key: {options.key}")
            result(f"Web page: {url}/#key={options.key}")
        print(end="", flush=True)  # a program that started us through a pipe is waiting for those lines
        if not is_loopback(host):
            say("warning: this is plain HTTP, so the key can be overheard. Put a TLS proxy in front.")

    serve_until_interrupted(options, port, on_ready=print_address)
    say("Stopped. Unfinished jobs go on at the next start.")
