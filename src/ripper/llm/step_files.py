"""Generates and repairs step graphs that are kept in `*.steps.json` files, for the command line.

`steps` does the work with the model. This module adds the files: where a new graph goes, what a graph gave
when it last worked, and saving a repair.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from ripper.engine.protocols import ROOT
from ripper.errors import Fault, InputError
from ripper.llm.client import Log
from ripper.llm.endpoint import Endpoint
from ripper.llm.steps import StepRepair, generate_steps, repair_step
from ripper.project.model import project_of
from ripper.project.scaffold.one_page import task_name
from ripper.runner.event_loop import run_blocking
from ripper.settings.model import Settings
from ripper.stepgraph.conversion import to_dag
from ripper.stepgraph.files import as_text, edit_file, write_text
from ripper.stepgraph.model import StepGraph
from ripper.store.folder import OutFolder
from ripper.store.history import History
from ripper.store.runs import Runs


def generate_step_file(
    url: str,
    description: str,
    endpoint: Endpoint,
    settings: Settings,
    out: Path,
    given: Mapping[str, Any],
    log: Log,
) -> tuple[Path, Any]:
    """Writes a new step graph to the file `out`, or into that folder. Returns its path and its result."""
    path = out if out.suffix == ".json" else out / f"{task_name(settings.urls[0])}.steps.json"
    if path.exists():
        raise InputError(Fault("exists already.", "Remove it, or name another with --out.", file=str(path)))
    name = path.name.removesuffix(".json").removesuffix(".steps")
    generated = run_blocking(
        partial(generate_steps, url, description, endpoint, settings, name=name, input=given, log=log)
    )
    write_text(path, as_text(generated.step_graph.as_json()))
    return path, generated.result


def repair_saved_graph(
    step_graph: StepGraph, given: Any, endpoint: Endpoint, settings: Settings, out: Path | None, log: Log
) -> StepRepair:
    """`repair_step`, with the last completed run in the output folder as the healthy one."""
    healthy = _last_result(step_graph, settings, out)
    return run_blocking(partial(repair_step, step_graph, given, endpoint, settings, healthy=healthy, log=log))


def save_repair(repair: StepRepair) -> None:
    """Replaces the graph in the file that it was read from, and leaves that file's other graphs."""
    step_graph = repair.step_graph
    assert step_graph.file
    edit_file(Path(step_graph.file), step_graph.name, lambda _: step_graph)


def _last_result(step_graph: StepGraph, settings: Settings, out: Path | None) -> Any:
    """The result of its last completed run under `<out>`, or None."""
    folder = OutFolder(project_of(settings, to_dag(step_graph), out=out).out)
    if not folder.journal.is_file():
        return None
    with closing(Runs(folder, read_only=True)) as runs:
        for run in reversed(runs.all()):
            if (runs.summary(run.id) or {}).get("outcome") == "completed":
                history = History(runs, run)
                details = [
                    step.detail or {}
                    for step in history.steps(history.item(ROOT))
                    if step.dag == step_graph.name
                ]
                return next((detail["result"] for detail in reversed(details) if "result" in detail), None)
    return None
