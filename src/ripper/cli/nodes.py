"""`ripper nodes`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ripper.cli.terminal import result


def register(app: typer.Typer) -> None:
    app.command()(nodes)


def nodes(
    state: Annotated[
        Path | None, typer.Argument(metavar="[STATE]", help="Also list this project's nodes.")
    ] = None,
) -> None:
    """List the nodes, with their ports and config keys."""
    from ripper.nodes import builtin_dags, builtin_nodes
    from ripper.project.model import load_project

    known = load_project(state).dispatcher.nodes if state else {node.name: node for node in builtin_nodes()}
    for name, node in sorted(known.items()):
        ports = "by its config" if callable(node.ports) else ", ".join(node.ports)
        keys = ", ".join((node.config_schema or {}).get("properties", ()))
        result(f"{name:<26}{node.description.partition(chr(10))[0]}".rstrip())
        result(f"{'':<26}ports: {ports}" + (f"; config: {keys}" if keys else ""))
    for dag in builtin_dags():
        result(f"{dag.name:<26}A DAG to embed. {(dag.meta or {}).get('description', '')}".rstrip())
