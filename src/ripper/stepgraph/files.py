"""Step graphs on disk: editing one in place, and converting between `*.steps.json` files and DAG documents.

`ripper steps`, `ripper repair` and the server's catalog call this. Every write is atomic.
"""

from __future__ import annotations

import json
import re
import secrets
import shutil
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ripper.errors import Fault, InputError, did_you_mean
from ripper.graph.document import DAGDocument
from ripper.graph.files import replace_file, save
from ripper.jsonfile import parse_json
from ripper.stepgraph.conversion import from_dag, to_dag
from ripper.stepgraph.model import StepGraph
from ripper.stepgraph.parser import parse_step_graphs, read_step_graphs
from ripper.stepgraph.shape import is_step_graph_file
from ripper.textfile import read_text, shown_path

_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*')


def read_any(path: Path) -> list[StepGraph]:
    """Read the step graphs of a `*.steps.json` file, or the one that a `.jsonld` document converts to."""
    return [from_dag(DAGDocument.load(path))] if _is_dag_document(path) else read_step_graphs(path)


def _is_dag_document(path: Path) -> bool:
    return path.suffix == ".jsonld" and not is_step_graph_file(path)


def choose_step_graph(step_graphs: Sequence[StepGraph], name: str | None) -> StepGraph:
    """Return the step graph called `name`, which may be None if there is only one. Raises InputError."""
    if name is None and len(step_graphs) == 1:
        return step_graphs[0]
    by_name = {step_graph.name: step_graph for step_graph in step_graphs}
    if name in by_name:
        return by_name[name]
    cause = f'there is no service "{name}".' if name else "it holds several services."
    cure = did_you_mean(name or "", by_name) or f"Choose one with --service: {', '.join(by_name)}."
    raise InputError(Fault(cause, cure, file=step_graphs[0].file))


def edit_file(path: Path, name: str | None, change: Callable[[StepGraph], StepGraph]) -> StepGraph:
    """Apply `change` to the named step graph of a file, save it in place, and return the new version.

    If `change` raises, the file stays as it was.
    """
    if _is_dag_document(path):
        new = change(choose_step_graph(read_any(path), name))
        save(to_dag(new), path)
        return new
    text = read_text(path)
    written = parse_json(text, shown_path(path))
    old = choose_step_graph(parse_step_graphs(written, shown_path(path)), name)
    new = change(old)
    write_text(path, _spelt_like(text, as_text(with_replaced(written, old.name, new))))
    return new


def with_replaced(written: Any, name: str, new: StepGraph) -> Any:
    """Return the JSON of a valid `*.steps.json` file, with `new` in place of the step graph called `name`."""
    if isinstance(written, list):
        return [with_replaced(each, name, new) for each in written]
    return _ordered_like(written, new.as_json()) if written["name"] == name else written


def _ordered_like(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Order the keys of `new` and of its steps as they are in `old`, so that the file's diff is small."""

    def ordered(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
        # An edit that goes through a DAG makes `5` of `5.0`.
        counts = ("maxIterations", "intervalMs") if "script" in before else ()
        same = {key: before[key] for key in counts if key in before and before[key] == after.get(key)}
        return {key: same.get(key, after[key]) for key in (*before, *after) if key in after}

    steps = {step["id"]: step for step in old["steps"]}
    if len(old["steps"]) == len(new["steps"]):  # a step with a new id is then the one that was in its place
        steps = {now["id"]: before for before, now in zip(old["steps"], new["steps"], strict=True)} | steps
    return ordered(old, new | {"steps": [ordered(steps.get(each["id"], {}), each) for each in new["steps"]]})


def _spelt_like(old: str, new: str) -> str:
    """Spell the numbers and strings in the JSON `new` as equal ones are spelt in `old`, taken in order.

    Python would write `1.50` as `1.5`, and drop the digits that a float cannot hold.
    """
    spellings: defaultdict[str, deque[str]] = defaultdict(deque)
    for token in _STRING_OR_NUMBER.findall(old):
        spellings[json.dumps(json.loads(token), ensure_ascii=False)].append(token)
    return _STRING_OR_NUMBER.sub(lambda t: spellings[t[0]].popleft() if spellings[t[0]] else t[0], new)


def as_text(value: Any) -> str:
    """Format JSON as a `*.steps.json` file holds it."""
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def write_text(path: Path, text: str) -> None:
    """Write a file atomically, making its folder if needed. Raises InputError."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path.resolve(), text.encode(errors="backslashreplace"))
    except OSError as error:
        raise _not_saved(path, error) from None


def write_together(texts: Mapping[Path, str]) -> None:
    """Write several files, or none if one cannot be written. Raises InputError.

    All are written under temporary names before any is renamed, so a full disk changes nothing.
    """
    staged = {path: path.resolve().with_name(f".{secrets.token_hex(8)}.tmp") for path in texts}
    try:
        for path, temporary in staged.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(temporary, texts[path].encode(errors="backslashreplace"))
            if path.exists():
                shutil.copymode(path, temporary)
        for path, temporary in staged.items():
            temporary.replace(path.resolve())
    except OSError as error:
        raise _not_saved(path, error) from None
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()


def _not_saved(path: Path, error: OSError) -> InputError:
    return InputError(Fault(f"cannot be saved: {error.strerror}.", file=shown_path(path)))


def file_stems(step_graphs: Sequence[StepGraph]) -> list[str]:
    """Return a file name for each step graph. The names differ even where case is ignored."""
    stems: list[str] = []
    for number, step_graph in enumerate(step_graphs, 1):
        stem = re.sub(r"[^\w-]+", "-", step_graph.name).strip("-").lower()[:60] or "service"
        stems.append(f"{stem}-{number}" if stem in stems else stem)
    return stems


def write_documents(step_graphs: Sequence[StepGraph], out: Path) -> list[Path]:
    """Write a DAG document for each step graph, and return their paths.

    `out` is a folder or, for a single step graph, a `.jsonld` file.
    """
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


def export_documents(documents: Sequence[Path]) -> str:
    """Convert DAG documents to the text of a `*.steps.json` file. Several documents make a list."""
    step_graphs = [from_dag(DAGDocument.load(path)).as_json() for path in documents]
    parse_step_graphs(step_graphs)  # refuses two with the same name
    return as_text(step_graphs[0] if len(step_graphs) == 1 else step_graphs)
