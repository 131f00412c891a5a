"""Does the work of one job, according to its kind. The queue calls `JobRunner.run`."""

from __future__ import annotations

import os
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from ripper.errors import RunError
from ripper.server.jobs.auto_repair import AutoRepair
from ripper.server.jobs.baselines import baseline_of, series_of, was_compared
from ripper.server.jobs.model import Job, JobReport
from ripper.server.jobs.retries import copy_run
from ripper.server.jobs.scrapers import run_scraper
from ripper.server.jobs.shared_browser import SharedBrowser
from ripper.server.jobs.stepgraphs import run_step_graph
from ripper.server.jobs.store import JobStore
from ripper.server.jobs.thread import run_in_thread
from ripper.server.services.catalog import ServiceCatalog
from ripper.server.services.hiding import public_draft
from ripper.server.services.model import ScraperService
from ripper.settings.model import Settings
from ripper.stepgraph.parser import parse_step_graph


class JobRunner:
    """Holds what jobs share: the browser, the locks on browser profiles, and the state of auto-repair."""

    def __init__(
        self, catalog: ServiceCatalog, store: JobStore, browser: SharedBrowser, settings: Settings
    ) -> None:
        self._browser = browser
        self._catalog = catalog
        self._settings = settings
        self._store = store
        self._repair = AutoRepair(catalog, store, settings)
        self._profile_locks: dict[Path, anyio.Lock] = {}

    async def run(self, job: Job, out: Path, report: JobReport) -> None:
        """Run a job with `out` as its output folder, and fill `report` as it goes."""
        if job.spec.kind == "scraper":
            await self._run_scraper(job, out, report)
            return
        async with self._profile_lock(self._settings), self._browser.shared():
            if job.spec.kind == "draft":
                await self._run_draft(job, report)
            else:
                await self._run_step_graph(job, out, report)

    async def _run_scraper(self, job: Job, out: Path, report: JobReport) -> None:
        service = self._catalog.find(job.spec.service)
        if not isinstance(service, ScraperService):
            raise RunError(f'"{service.name}" is no longer a scraper.')
        store = self._store
        async with self._profile_lock(service.project.settings):
            series = await anyio.to_thread.run_sync(series_of, service, job.spec, store.series_key)
            job = store.join_series(job, series)
            baseline = await anyio.to_thread.run_sync(baseline_of, store, job)
            if job.spec.retry_of and not out.exists():
                await anyio.to_thread.run_sync(copy_run, store.out(job.spec.retry_of), out)
            try:
                await run_in_thread(partial(run_scraper, service, job, out, baseline, report))
            finally:
                if job.baseline and not was_compared(out, baseline):
                    store.drop_baseline(job)

    async def _run_step_graph(self, job: Job, out: Path, report: JobReport) -> None:
        step_graph = parse_step_graph(job.spec.definition)
        ended = await run_step_graph(job, step_graph, self._settings, out, report)
        if ended.is_beyond_repair:
            return
        if report.error is not None and step_graph.auto_repair and job.spec.kind == "steps":
            await self._repair.after_failure(job, step_graph, out, report)

    async def _run_draft(self, job: Job, report: JobReport) -> None:
        """Have a model write a step graph for the page in the job's input."""
        from ripper.llm.endpoint import Endpoint
        from ripper.llm.steps import generate_steps

        secrets = self._settings.secrets.including(job.spec.credentials)

        def show_progress(line: str) -> None:
            report.progress = {"note": secrets.redact(line)}

        given, endpoint = job.spec.input, Endpoint.from_environment(os.environ)
        drafted = await generate_steps(
            given["url"],
            given["description"],
            endpoint,
            replace(self._settings, secrets=secrets),
            input=given.get("input"),
            log=show_progress,
        )
        report.result = public_draft(
            {"service": drafted.step_graph.as_json(), "sample": drafted.result}, secrets
        )

    def _profile_lock(self, settings: Settings) -> anyio.Lock | nullcontext[None]:
        """Return the lock for the settings' browser profile, if any. Only one browser can have it open."""
        profile = settings.browser.profile
        return self._profile_locks.setdefault(profile, anyio.Lock()) if profile else nullcontext()
