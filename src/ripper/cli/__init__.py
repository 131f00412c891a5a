"""The `ripper` command. Each module here parses, calls and prints, and imports its work only when it runs."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Annotated

import typer

import ripper
from ripper.cli.terminal import say, show_logs
from ripper.errors import InputError, RipperError


def _print_version(asked: bool) -> None:
    if asked:
        print(ripper.__version__)
        raise typer.Exit


def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Scrapers as graphs: checked before the first request, exact after a crash."""


def make_app(asked: str | None = None) -> typer.Typer:
    """With every command, or only the one `asked` for if there is such, since each takes time to build."""
    # Plain help, because drawing it with rich would double the time that it takes.
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_options)
    for found in pkgutil.iter_modules(__path__, f"{__name__}."):
        if register := getattr(importlib.import_module(found.name), "register", None):
            register(app)
    if alone := [command for command in app.registered_commands if _name_of(command) == asked]:
        app.registered_commands, app.registered_groups = alone, []
    return app


def _name_of(command: typer.models.CommandInfo) -> str:
    return command.name or getattr(command.callback, "__name__", "")


def invoke(arguments: list[str]) -> int:
    """Run one command, and give its exit code."""
    try:
        with show_logs():
            make_app(*arguments[:1])(arguments, prog_name="ripper")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except InputError as error:
        say(error)
        return 2
    except RipperError as error:
        say(error)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
