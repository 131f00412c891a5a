"""Imports a Python file and serializes the DAGs that it defines, for `ripper build`.

Nothing is written here. The command writes the documents, or with `--check` compares them to the files.
"""

from __future__ import annotations

import re
from pathlib import Path

from ripper.errors import Fault, InputError
from ripper.graph.document import DAGDocument
from ripper.graph.model import DAG
from ripper.project.imports import faults_of, import_users_module, private_package
from ripper.project.loader import read_dags


def built_documents(file: Path) -> dict[Path, str]:
    """The text of each module-level DAG, by the path beside `file` where it belongs."""
    dags = _dags_in(file)
    paths = {
        dag.name: path for path in sorted(file.parent.glob("*.dag.jsonld")) for dag in read_dags(path)[0]
    }
    documents: dict[Path, str] = {}
    for dag in dags:
        path = paths.get(dag.name) or _new_path(file.parent, dag.name, {*paths.values(), *documents})
        if path in documents:
            raise InputError(
                Fault(f'two DAGs are called "{dag.name}".', "Rename one of them.", file=str(file))
            )
        paths[dag.name] = path
        documents[path] = DAGDocument.serialize(dag)
    return documents


def is_current(path: Path, text: str) -> bool:
    """Whether the file holds `text`. Line ends are ignored, since git may have changed them."""
    return path.is_file() and path.read_bytes().replace(b"\r\n", b"\n") == text.encode()


def write_document(path: Path, text: str) -> None:
    try:
        path.write_bytes(text.encode())
    except OSError as error:
        fault = Fault(f"cannot write: {error.strerror}.", "Make its folder writable.", file=str(path))
        raise InputError(fault) from None


def _new_path(folder: Path, name: str, taken: set[Path]) -> Path:
    """`shop:page` goes to page.dag.jsonld, or to shop-page.dag.jsonld if another DAG is there."""
    short, full = (
        re.sub(r"[^\w-]+", "-", text).strip("-") for text in (name.partition(":")[2] or name, name)
    )
    stems = (short or "dag", full or "dag", *(f"{full}-{n}" for n in range(2, len(taken) + 3)))
    return next(path for stem in stems if (path := folder / f"{stem}.dag.jsonld") not in taken)


def _dags_in(file: Path) -> list[DAG]:
    if not file.is_file() or file.suffix != ".py" or "." in file.stem:
        cure = "Name a file like dags/shop.py, with no other dot in its name."
        raise InputError(Fault("is not a Python file that can be imported.", cure, file=str(file)))
    folder = file.absolute().parent
    package = file.stem == "__init__"
    name = f"{private_package(folder.parent if package else folder)}.{folder.name if package else file.stem}"
    try:
        module = import_users_module(name, folder, folder.parent, Path.cwd())
    except (Exception, SystemExit) as error:
        raise InputError(*faults_of(error, file)) from None
    dags = list({id(value): value for value in vars(module).values() if isinstance(value, DAG)}.values())
    if not dags:
        cure = "Assign what DAGBuilder(...).build() returns to a name at the top level."
        raise InputError(Fault("has no module-level DAG.", cure, file=str(file)))
    return dags
