"""What a step graph gave when it last worked."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

from ripper.engine.protocols import ROOT
from ripper.project.model import project_of
from ripper.settings.model import Settings
from ripper.stepgraph.conversion import to_dag
from ripper.stepgraph.model import StepGraph
from ripper.store.folder import OutFolder
from ripper.store.history import History
from ripper.store.runs import Runs


def last_result(step_graph: StepGraph, settings: Settings, out: Path | None = None) -> Any:
    """The result of its last completed run under `<out>`, or None."""
    folder = OutFolder(project_of(settings, to_dag(step_graph), out=out).out)
    if not folder.journal.is_file():
        return None
    with closing(Runs(folder, read_only=True)) as runs:
        for run in reversed(runs.all()):
            if (runs.summary(run.id) or {}).get("outcome") == "completed":
                history = History(runs, run)
                noted = [
                    step.detail or {}
                    for step in history.steps(history.item(ROOT))
                    if step.dag == step_graph.name
                ]
                return next((detail["result"] for detail in reversed(noted) if "result" in detail), None)
    return None
