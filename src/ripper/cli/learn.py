"""`ripper learn`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from ripper.cli import flags
from ripper.cli.terminal import counted, result, say

RECORDS_SHOWN = 5


def register(app: typer.Typer) -> None:
    app.command()(learn)


def learn(
    url: Annotated[str, typer.Argument(metavar="URL", help="A list, or a page about one thing.")],
    example: Annotated[
        list[str] | None,
        typer.Option(
            "--example", metavar="NAME=VALUE", help="A field, and a value that the page shows. Repeatable."
        ),
    ] = None,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to write the project.")] = Path(),
    overrides: flags.Set = None,
) -> None:
    """Write a scraper from examples of what a page shows."""
    from ripper.heal.examples import parse_examples
    from ripper.heal.learning import learn as learn_from
    from ripper.heal.project import check_vacant, project_settings, write_project
    from ripper.runner.blocking import run_blocking

    examples = parse_examples(example or ())
    check_vacant(out)
    settings, written = project_settings(url, overrides or (), out)
    learned = run_blocking(lambda: learn_from(url, examples, settings))
    state = write_project(out, url, learned.extract, learned.follow, written)
    if each := learned.extract.get("each"):
        say(f"A list: {counted(len(learned.records), 'record')} on this page, one for each {each}")
    for name, field in learned.extract["fields"].items():
        say(f"  {name}: {json.dumps(field, ensure_ascii=False)}")
    if learned.follow:
        say(f"Next page: {learned.follow['css']}")
    for record in learned.records[:RECORDS_SHOWN]:
        result(json.dumps(record, ensure_ascii=False))
    say(f"Wrote the project. Run it with: ripper run {state}")
