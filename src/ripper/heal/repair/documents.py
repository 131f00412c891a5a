"""Writes a repair's new configs into the project's documents, for `ripper repair --apply`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ripper.engine.node import Config
from ripper.errors import Fault, InputError
from ripper.graph import edit
from ripper.graph.files import save
from ripper.graph.model import DAG, SingleNode
from ripper.heal.patch import PlacementPatch
from ripper.project.model import Project


def with_config(project: Project, dag: DAG, placement: str, config: Config) -> DAG:
    """`dag` with one placement's config replaced. Raises InputError if that is not valid."""
    old = dag.placements[placement]
    assert isinstance(old, SingleNode)
    edited = edit.replace(dag, placement, replace(old, config=config), catalog=project.dispatcher)
    return replace(edited, file=dag.file)


def apply_patches(project: Project, patches: Iterable[PlacementPatch]) -> list[DAG]:
    """Saves the patched DAGs, and returns them. If one is invalid or has no document, none is written."""
    edited: dict[str, DAG] = {}
    for patch in patches:
        dag = edited.get(patch.dag.name, patch.dag)
        if not dag.file or "site-packages" in Path(dag.file).absolute().parts:
            cause = f'DAG "{dag.name}" is {"in an installed package" if dag.file else "made by Python code"}.'
            raise InputError(Fault(cause, "Nothing was written. Make the change shown above in its source."))
        edited[dag.name] = with_config(project, dag, patch.placement.name, patch.config_patch.config)
    for dag in edited.values():
        save(dag, dag.file, catalog=project.dispatcher)
    return list(edited.values())


def builders_of(dag: DAG) -> list[Path]:
    """The Python files beside a DAG's document that build it, and so would undo a patch.

    They are searched as text, and never run. The DAG's name may be a literal, a constant, or an f-string
    that fills in the namespace.
    """
    if not dag.file:
        return []
    literal = rf"""["']{re.escape(dag.name)}["']"""
    f_string = rf"""f["'][^"']*:{re.escape(dag.name.rpartition(":")[2])}["']"""
    found = []
    for path in sorted(Path(dag.file).parent.glob("*.py")):
        source = path.read_text(encoding="utf-8", errors="replace")
        constants = re.findall(rf"(\w+)\s*=\s*{literal}", source)
        names = "|".join([literal, *constants, f_string])
        if re.search(rf"DAGBuilder\(\s*(?:name\s*=\s*)?(?:{names})", source):
            found.append(path)
    return found
