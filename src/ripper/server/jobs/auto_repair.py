"""`config.autoRepair`: a model rewrites the step at which a job failed, and the old version is kept."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import anyio

from ripper.errors import RipperError
from ripper.server.jobs.model import Job, JobReport
from ripper.server.jobs.stepgraphs import run_step_graph
from ripper.server.jobs.store import JobStore
from ripper.server.services.catalog import ServiceCatalog
from ripper.settings.model import Settings
from ripper.stepgraph.model import StepGraph

# A site that is down fails every job, and each try costs calls to the model.
PAUSE_SECONDS = 600


class AutoRepair:
    def __init__(self, catalog: ServiceCatalog, store: JobStore, settings: Settings) -> None:
        self._catalog, self._store, self._settings = catalog, store, settings
        self._turns: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._last_failure: dict[str, tuple[StepGraph, float]] = {}

    async def after_failure(self, job: Job, step_graph: StepGraph, out: Path, report: JobReport) -> None:
        """Whatever comes of it goes in `report.repair`. The job stays failed unless a run then passes."""
        step = next((each["id"] for each in reversed(report.steps) if each["status"] != "completed"), None)
        record = {"outcome": "trying", "step": step, "cause": report.error}
        report.repair = record
        outcome: dict[str, Any] = {"outcome": "failed", "error": "The job was stopped."}
        try:
            async with self._turns[step_graph.name]:
                outcome = await self._mend(job, step_graph, out, report)
        except RipperError as error:
            outcome["error"] = str(error)
        finally:
            report.repair = record | outcome

    async def _mend(self, job: Job, step_graph: StepGraph, out: Path, report: JobReport) -> dict[str, Any]:
        current = self._catalog.step_graph(step_graph.name)
        if current.step_graph != step_graph:
            # Another job's repair, or an edit, came first.
            newer = replace(job, spec=current.job_spec(job.spec.input))
            await run_step_graph(newer, current.step_graph, self._settings, out, report)
            return {"outcome": "superseded"}
        tried, at = self._last_failure.get(step_graph.name, (None, 0.0))
        if tried == step_graph and time.monotonic() - at < PAUSE_SECONDS:
            raise RipperError(f"A repair of this version failed less than {PAUSE_SECONDS // 60} minutes ago.")

        from ripper.llm.endpoint import Endpoint
        from ripper.llm.steps import repair_step

        endpoint = Endpoint.from_environment(os.environ)
        try:
            mended = await repair_step(
                step_graph, job.spec.input, endpoint, self._settings, healthy=self._healthy(job)
            )
        except RipperError:
            self._last_failure[step_graph.name] = (step_graph, time.monotonic())
            raise
        if self._catalog.step_graph(step_graph.name).step_graph != step_graph:
            raise RipperError("The service was edited during the repair, and the edit stands.")
        previous = self._catalog.keep_version(step_graph, job.id)
        self._catalog.save(mended.step_graph)
        report.result, report.error = mended.result, None
        change = {"step": mended.step, "before": mended.before, "after": mended.after}
        return {"outcome": "repaired", **change, "model": endpoint.model, "previous": previous}

    def _healthy(self, job: Job) -> Any:
        """What the service gave when it last worked."""
        jobs = self._store.newest(service=job.spec.service, status="completed", before=None, limit=20)
        return next((self._store.report(each).result for each in jobs if each.spec.kind == "steps"), None)
