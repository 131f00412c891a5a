"""`ripper graph`."""

from __future__ import annotations

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ripper.cli.terminal import result, say


class Format(StrEnum):
    tree = "tree"
    mermaid = "mermaid"
    dot = "dot"
    svg = "svg"


def register(app: typer.Typer) -> None:
    app.command()(graph)


def graph(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A state file, a document or a step graph.")],
    form: Annotated[Format, typer.Option("--format", help="How to draw it.")] = Format.tree,
) -> None:
    """Draw a scraper's graph, with the DAGs that it embeds."""
    from ripper.graph.draw import svg, text
    from ripper.project.graph_lookup import drawable

    dag, known, faults = drawable(file)
    for fault in faults:
        say(f"warning: {fault}")
    if form is Format.tree:
        can_draw_lines = (sys.stdout.encoding or "").lower().startswith("utf")
        result(text.tree(dag, known, ascii_only=not can_draw_lines).rstrip("\n"))
    else:
        draw = {Format.mermaid: text.mermaid, Format.dot: text.dot, Format.svg: svg.svg}[form]
        # These are files, which their readers take for UTF-8 whatever the terminal uses.
        typer.echo(draw(dag, known).encode(), nl=False)
