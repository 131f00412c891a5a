"""Does the job that the queue hands over, according to its kind."""

from __future__ import annotations

import os
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import anyio

from ripper.errors import RunError
from ripper.server.catalog import ServiceCatalog
from ripper.server.jobs.auto_repair import AutoRepair
from ripper.server.jobs.model import Job, Report
from ripper.server.jobs.scrapers import run_scraper
from ripper.server.jobs.stepgraphs import run_step_graph
from ripper.server.jobs.store import JobStore
from ripper.server.jobs.thread import run_apart
from ripper.server.jobs.warm_browser import WarmBrowser
from ripper.server.services import ScraperService
from ripper.settings.model import Settings
from ripper.stepgraph.parser import parse_step_graph


class JobRunner:
    def __init__(
        self, catalog: ServiceCatalog, store: JobStore, browser: WarmBrowser, settings: Settings
    ) -> None:
        self._browser = browser
        self._catalog = catalog
        self._settings = settings
        self._repair = AutoRepair(catalog, store, settings)
        self._profiles: dict[Path, anyio.Lock] = {}

    async def work(self, job: Job, out: Path, report: Report) -> None:
        if job.order.kind == "scraper":
            await self._scrape(job, out, report)
            return
        async with self._turn_with(self._settings), self._browser.lent():
            await (self._draft(job, report) if job.order.kind == "draft" else self._step(job, out, report))

    async def _scrape(self, job: Job, out: Path, report: Report) -> None:
        offer = self._catalog.find(job.order.service)
        if not isinstance(offer, ScraperService):
            raise RunError(f'"{offer.name}" is no longer a scraper.')
        async with self._turn_with(offer.project.settings):
            await run_apart(partial(run_scraper, offer, job, out, report))

    async def _step(self, job: Job, out: Path, report: Report) -> None:
        service = parse_step_graph(job.order.definition)
        await run_step_graph(job, service, self._settings, out, report)
        if report.error is not None and service.auto_repair and job.order.kind == "steps":
            await self._repair.after_failure(job, service, out, report)

    async def _draft(self, job: Job, report: Report) -> None:
        from ripper.llm.endpoint import Endpoint
        from ripper.llm.steps import generate_steps

        def tell(line: str) -> None:
            report.progress = {"note": line}

        asked, endpoint = job.order.input, Endpoint.from_environment(os.environ)
        drafted = await generate_steps(
            asked["url"], asked["description"], endpoint, self._settings, input=asked.get("input"), log=tell
        )
        report.result = {"service": drafted.step_graph.as_json(), "sample": drafted.result}

    def _turn_with(self, settings: Settings) -> anyio.Lock | nullcontext[None]:
        """Only one browser at a time can have a profile open."""
        profile = settings.browser.profile
        return self._profiles.setdefault(profile, anyio.Lock()) if profile else nullcontext()
