"""Does the job that the queue hands over, according to its kind."""

from __future__ import annotations

import os
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import anyio

from ripper.errors import RunError
from ripper.server.jobs.auto_repair import AutoRepair
from ripper.server.jobs.model import Job, JobReport
from ripper.server.jobs.scrapers import run_scraper
from ripper.server.jobs.shared_browser import SharedBrowser
from ripper.server.jobs.stepgraphs import run_step_graph
from ripper.server.jobs.store import JobStore
from ripper.server.jobs.thread import run_in_thread
from ripper.server.services.catalog import ServiceCatalog
from ripper.server.services.model import ScraperService
from ripper.settings.model import Settings
from ripper.stepgraph.parser import parse_step_graph


class JobRunner:
    def __init__(
        self, catalog: ServiceCatalog, store: JobStore, browser: SharedBrowser, settings: Settings
    ) -> None:
        self._browser = browser
        self._catalog = catalog
        self._settings = settings
        self._repair = AutoRepair(catalog, store, settings)
        self._profiles: dict[Path, anyio.Lock] = {}

    async def work(self, job: Job, out: Path, report: JobReport) -> None:
        if job.spec.kind == "scraper":
            await self._scrape(job, out, report)
            return
        async with self._turn_with(self._settings), self._browser.lent():
            await (self._draft(job, report) if job.spec.kind == "draft" else self._step(job, out, report))

    async def _scrape(self, job: Job, out: Path, report: JobReport) -> None:
        service = self._catalog.find(job.spec.service)
        if not isinstance(service, ScraperService):
            raise RunError(f'"{service.name}" is no longer a scraper.')
        async with self._turn_with(service.project.settings):
            await run_in_thread(partial(run_scraper, service, job, out, report))

    async def _step(self, job: Job, out: Path, report: JobReport) -> None:
        step_graph = parse_step_graph(job.spec.definition)
        await run_step_graph(job, step_graph, self._settings, out, report)
        if report.error is not None and step_graph.auto_repair and job.spec.kind == "steps":
            await self._repair.after_failure(job, step_graph, out, report)

    async def _draft(self, job: Job, report: JobReport) -> None:
        from ripper.llm.endpoint import Endpoint
        from ripper.llm.steps import generate_steps

        def tell(line: str) -> None:
            report.progress = {"note": line}

        asked, endpoint = job.spec.input, Endpoint.from_environment(os.environ)
        drafted = await generate_steps(
            asked["url"], asked["description"], endpoint, self._settings, input=asked.get("input"), log=tell
        )
        report.result = {"service": drafted.step_graph.as_json(), "sample": drafted.result}

    def _turn_with(self, settings: Settings) -> anyio.Lock | nullcontext[None]:
        """Only one browser at a time can have a profile open."""
        profile = settings.browser.profile
        return self._profiles.setdefault(profile, anyio.Lock()) if profile else nullcontext()
