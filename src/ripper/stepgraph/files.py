"""Service files on disk: choosing a service in one, saving it, and converting to and from documents."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ripper.errors import Fault, InputError, did_you_mean
from ripper.graph.document import DAGDocument
from ripper.graph.files import replace_file, save
from ripper.jsonfile import read_json
from ripper.stepgraph.conversion import from_dag, to_dag
from ripper.stepgraph.model import StepGraph, parse_step_graphs, read_step_graphs
from ripper.textfile import shown_path


def read_any(path: Path) -> list[StepGraph]:
    """The services in a service file, or the one that a document stands for."""
    return [from_dag(DAGDocument.load(path))] if path.suffix == ".jsonld" else read_step_graphs(path)


def choose(step_graphs: Sequence[StepGraph], name: str | None) -> StepGraph:
    names = [step_graph.name for step_graph in step_graphs]
    if name in names or (name is None and len(step_graphs) == 1):
        return step_graphs[names.index(name) if name else 0]
    cause = f'there is no service "{name}".' if name else "it holds several services."
    cure = did_you_mean(name or "", names) or f"Choose one with --service: {', '.join(names)}."
    raise InputError(Fault(cause, cure, file=step_graphs[0].file))


def edit_file(path: Path, name: str | None, change: Callable[[StepGraph], StepGraph]) -> StepGraph:
    """Save `change(service)` in place. If it is refused, the file stays as it was."""
    if path.suffix == ".jsonld":
        new = change(choose(read_any(path), name))
        save(to_dag(new), path)
        return new
    written = read_json(path)
    step_graphs = parse_step_graphs(written, shown_path(path))
    old = choose(step_graphs, name)
    new = change(old)
    if isinstance(written, list):
        position = step_graphs.index(old)
        written[position] = _ordered_like(written[position], new.as_json())
    else:
        written = _ordered_like(written, new.as_json())
    write_text(path, as_text(written))
    return new


def _ordered_like(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """`new` with its keys, and its steps' keys, in the order that they had, for a small diff."""

    def ordered(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
        return {key: after[key] for key in (*before, *after) if key in after}

    steps = {step["id"]: step for step in old["steps"]}
    return ordered(old, new | {"steps": [ordered(steps.get(each["id"], {}), each) for each in new["steps"]]})


def as_text(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def write_text(path: Path, text: str) -> None:
    """All of it or none."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path.resolve(), text.encode(errors="backslashreplace"))
    except OSError as error:
        raise InputError(Fault(f"cannot be saved: {error.strerror}.", file=shown_path(path))) from None


def file_stems(step_graphs: Sequence[StepGraph]) -> list[str]:
    """A file name for each service, different even where case is ignored."""
    stems: list[str] = []
    for number, step_graph in enumerate(step_graphs, 1):
        stem = re.sub(r"[^\w-]+", "-", step_graph.name).strip("-").lower()[:60] or "service"
        stems.append(f"{stem}-{number}" if stem in stems else stem)
    return stems


def write_documents(step_graphs: Sequence[StepGraph], out: Path) -> list[Path]:
    """`out` is a folder, or for one service a `.jsonld` file."""
    if out.suffix != ".jsonld":
        paths = [out / f"{stem}.dag.jsonld" for stem in file_stems(step_graphs)]
    elif len(step_graphs) == 1:
        paths = [out]
    else:
        raise InputError(
            Fault("it holds several services.", "Give --out a folder.", file=step_graphs[0].file)
        )
    for path, text in zip(paths, [DAGDocument.serialize(to_dag(each)) for each in step_graphs], strict=True):
        write_text(path, text)
    return paths


def exported(documents: Sequence[Path]) -> str:
    """The text of a service file: one service, or a list for several documents."""
    step_graphs = [from_dag(DAGDocument.load(path)).as_json() for path in documents]
    parse_step_graphs(step_graphs)  # two of them may have one name
    return as_text(step_graphs[0] if len(step_graphs) == 1 else step_graphs)
