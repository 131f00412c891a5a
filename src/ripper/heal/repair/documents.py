"""Writing new configs into a project's documents."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ripper.errors import Fault, InputError
from ripper.graph import edit
from ripper.graph.files import save
from ripper.graph.model import DAG, SingleNode
from ripper.heal.patch import Config
from ripper.project.model import Project


def with_config(project: Project, dag: DAG, placement: str, config: Config) -> DAG:
    """`dag` with one placement's config replaced. Raises InputError if that is not valid."""
    old = dag.placements[placement]
    assert isinstance(old, SingleNode)
    edited = edit.replace(dag, placement, replace(old, config=config), catalog=project.dispatcher)
    return replace(edited, file=dag.file)


def apply_configs(project: Project, configs: Iterable[tuple[DAG, str, Config]]) -> list[DAG]:
    """Give each placement its config, and return the DAGs as saved. All are checked before any is written."""
    edited: dict[str, DAG] = {}
    for dag, placement, config in configs:
        if not dag.file or "site-packages" in Path(dag.file).absolute().parts:
            cause = f'DAG "{dag.name}" is {"in an installed package" if dag.file else "made by Python code"}.'
            raise InputError(Fault(cause, "Nothing was written. Make the change shown above in its source."))
        edited[dag.name] = with_config(project, edited.get(dag.name, dag), placement, config)
    for dag in edited.values():
        save(dag, dag.file, catalog=project.dispatcher)
    return list(edited.values())


def builders_of(dag: DAG) -> list[Path]:
    """The Python files that build a DAG's document. They are read, never run."""
    if not dag.file:
        return []
    quoted = rf"""["']{re.escape(dag.name)}["']"""
    # A name that is not written out in the call may be in a constant.
    by_constant = re.compile(rf"(\w+)\s*=\s*{quoted}")
    found = []
    for path in sorted(Path(dag.file).parent.glob("*.py")):
        source = path.read_text(encoding="utf-8", errors="replace")
        names = "|".join(
            [
                quoted,
                *by_constant.findall(source),
                rf"""f["'][^"']*:{re.escape(dag.name.rpartition(":")[2])}["']""",
            ]
        )
        if re.search(rf"DAGBuilder\(\s*(?:name\s*=\s*)?(?:{names})", source):
            found.append(path)
    return found
