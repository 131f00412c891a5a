"""Does the job that the queue hands over, according to its kind."""

from __future__ import annotations

from contextlib import nullcontext
from functools import partial
from pathlib import Path

import anyio

from ripper.errors import RunError
from ripper.server.apart import run_apart
from ripper.server.catalog import Catalog
from ripper.server.job import Job, Report
from ripper.server.offers import Scraper
from ripper.server.scraper_jobs import run_scraper
from ripper.server.step_jobs import run_step_graph
from ripper.settings import Settings


class Workshop:
    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self._catalog = catalog
        self._settings = settings
        self._profiles: dict[Path, anyio.Lock] = {}

    async def work(self, job: Job, out: Path, report: Report) -> None:
        if job.order.kind != "scraper":
            async with self._turn_with(self._settings):
                await run_step_graph(job, self._settings, out, report)
            return
        offer = self._catalog.find(job.order.service)
        if not isinstance(offer, Scraper):
            raise RunError(f'"{offer.name}" is no longer a scraper.')
        async with self._turn_with(offer.project.settings):
            await run_apart(partial(run_scraper, offer, job, out, report))

    def _turn_with(self, settings: Settings) -> anyio.Lock | nullcontext[None]:
        """Only one browser at a time can have a profile open."""
        profile = settings.browser.profile
        return self._profiles.setdefault(profile, anyio.Lock()) if profile else nullcontext()
