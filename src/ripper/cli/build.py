"""`ripper build`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ripper.cli.terminal import result, say
from ripper.errors import Fault, InputError


def register(app: typer.Typer) -> None:
    app.command()(build)


def build(
    files: Annotated[list[Path], typer.Argument(metavar="FILE.py...", help="Python that builds DAGs.")],
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit 1 if a document is stale.")
    ] = False,
) -> None:
    """Write each module-level DAG of a Python file beside it."""
    from ripper.project.build import built_documents, is_current

    stale = False
    for file in files:
        for path, text in built_documents(file).items():
            if is_current(path, text):
                result(f"{path} is up to date.")
            elif check:
                stale = True
                say(f"{path}: is {'stale' if path.exists() else 'missing'}.\n  Run: ripper build {file}")
            else:
                try:
                    path.write_bytes(text.encode())
                except OSError as error:
                    cure = "Make its folder writable."
                    raise InputError(
                        Fault(f"cannot write: {error.strerror}.", cure, file=str(path))
                    ) from None
                result(f"Wrote {path}")
    raise typer.Exit(int(stale))
