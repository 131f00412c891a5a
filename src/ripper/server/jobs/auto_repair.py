"""Implements `config.autoRepair`: when a step graph's job fails, a model rewrites the failing step.

`JobRunner` calls it, and `ripper.llm` makes and tests the repair. This module decides whether to try, and
saves the new version through the catalog, keeping a copy of the old one.
"""

from __future__ import annotations

import os
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import anyio

from ripper.errors import RipperError
from ripper.server.jobs.model import Job, JobReport
from ripper.server.jobs.stepgraphs import run_step_graph
from ripper.server.jobs.store import JobStore
from ripper.server.services.catalog import ServiceCatalog
from ripper.server.services.hiding import public_result
from ripper.settings.model import Settings
from ripper.settings.secrets import Secrets
from ripper.stepgraph.model import StepGraph

# The pause after a failed repair. A site that is down fails every job, and each repair costs model calls.
PAUSE_SECONDS = 600


class AutoRepair:
    """Repairs each service for one job at a time, and remembers which versions it failed to repair."""

    def __init__(self, catalog: ServiceCatalog, store: JobStore, settings: Settings) -> None:
        self._catalog, self._store, self._settings = catalog, store, settings
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._last_failure: dict[str, tuple[StepGraph, float]] = {}

    async def after_failure(self, job: Job, step_graph: StepGraph, out: Path, report: JobReport) -> None:
        """Try a repair, and record its outcome in `report.repair`.

        The job stays failed unless a new run passes, whose result then becomes the job's.
        """
        step = next((each["id"] for each in reversed(report.steps) if each["status"] != "completed"), None)
        record = {"outcome": "trying", "step": step, "cause": report.error}
        report.repair = record
        outcome: dict[str, Any] = {"outcome": "failed", "error": "The job was stopped."}
        secrets = self._settings.secrets.including(job.spec.credentials)
        try:
            async with self._locks[step_graph.name]:
                outcome = await self._repair_and_save(job, step_graph, out, report, secrets)
        except RipperError as error:
            outcome["error"] = secrets.redact(str(error))
        finally:
            report.repair = record | outcome

    async def _repair_and_save(
        self, job: Job, step_graph: StepGraph, out: Path, report: JobReport, secrets: Secrets
    ) -> dict[str, Any]:
        current = self._catalog.step_graph(step_graph.name)
        if current.step_graph != step_graph:
            # An edit or another job's repair has changed the step graph, so try that version instead.
            current.validate_input(job.spec.input)
            await run_step_graph(job, current.step_graph, self._settings, out, report)
            return {"outcome": "superseded"}
        tried, at = self._last_failure.get(step_graph.name, (None, 0.0))
        if tried == step_graph and time.monotonic() - at < PAUSE_SECONDS:
            raise RipperError(f"A repair of this version failed less than {PAUSE_SECONDS // 60} minutes ago.")

        from ripper.llm.endpoint import Endpoint
        from ripper.llm.steps import repair_step

        endpoint = Endpoint.from_environment(os.environ)
        try:
            repaired = await repair_step(
                step_graph, job.spec.input, endpoint, self._settings, healthy=self._last_good_result(job)
            )
        except RipperError:
            self._last_failure[step_graph.name] = (step_graph, time.monotonic())
            raise
        if self._catalog.step_graph(step_graph.name).step_graph != step_graph:
            raise RipperError("The service was edited during the repair, and the edit stands.")
        previous = self._catalog.archive(step_graph, job.id)
        self._catalog.save(repaired.step_graph)
        report.result, report.error = public_result(repaired.result, secrets), None
        change = {"step": repaired.step, "before": repaired.before, "after": repaired.after}
        return {"outcome": "repaired", **change, "model": endpoint.model, "previous": previous}

    def _last_good_result(self, job: Job) -> Any:
        """Return the result of the service's last completed job, or None, as an example for the repair."""
        jobs = self._store.newest(service=job.spec.service, status="completed", before=None, limit=20)
        return next((self._store.report(each).result for each in jobs if each.spec.kind == "steps"), None)
