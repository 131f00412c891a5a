"""A scraper's job: an ordinary run in the job's own `<out>`, with the job's input over the setting's."""

from __future__ import annotations

from collections import Counter, defaultdict
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ripper.engine.events import Event, StepEnded
from ripper.engine.protocols import TraceEntry
from ripper.errors import RunError
from ripper.graph.draw.captions import FAILURE_PORTS
from ripper.project.model import Project, load_project
from ripper.runner.options import Options, Progress
from ripper.runner.run import execute
from ripper.server.jobs import outputs
from ripper.server.jobs.model import Job, JobReport, Json
from ripper.server.responses import api_path
from ripper.server.services.input_schema import merged
from ripper.server.services.model import ScraperService
from ripper.store.folder import OutFolder
from ripper.store.history import History, failure_entry
from ripper.store.runs import Runs

RECORDS_IN_RESULT, FAILURES_IN_RESULT, PAGES_IN_JOB = 100, 20, 100


async def run_scraper(offer: ScraperService, job: Job, out: Path, report: JobReport) -> None:
    summary = _summary_if_finished(out)
    try:
        if summary is None:
            # Loaded afresh, so that no job sees what another left in a plugin's variables.
            project = load_project(offer.path, out=out)
            # The files may have changed while the job waited.
            replace(offer, project=project).job_spec(job.spec.input)
            tally = _Tally(offer, report)
            options = Options(listeners=(tally.hear,), on_progress=tally.publish)
            summary = (await execute(_with_input(project, job.spec.input), options)).summary
        report.error = summary["error"]
    finally:
        with suppress(RunError):
            _conclude(offer, job, out, report)


def _summary_if_finished(out: Path) -> Json | None:
    """A kill can fall between the end of the run and the end of its job. The run must not start over."""
    if not OutFolder(out).journal.exists():
        return None
    with closing(Runs(OutFolder(out))) as runs:
        last = runs.last_live()
        return runs.summary(last.id) if last and last.ended else None


def _with_input(project: Project, given: Json) -> Project:
    """The settings are loaded before the input goes in, so a `${NAME}` in it stays text."""
    settings = project.settings
    stored = {**settings.stored, "input": merged(settings.stored.get("input", {}), given)}
    return replace(project, settings=replace(settings, input=merged(settings.input, given), stored=stored))


def _conclude(offer: ScraperService, job: Job, out: Path, report: JobReport) -> None:
    """The journal also knows what happened before a restart, and in workers."""
    if not OutFolder(out).journal.exists():
        return
    tally = _Tally(offer, report)
    with closing(Runs(OutFolder(out), read_only=True)) as runs:
        last = runs.last_live()
        if last is None:
            return
        history, summary = History(runs, last), runs.summary(last.id)
        for step in history.all_steps():
            tally.add(step)
        failures = [failure_entry(each) for each in islice(history.failures(), FAILURES_IN_RESULT)]
    if summary:
        counts = {key: summary[key] for key in ("succeeded", "failed", "records", "requests")}
        live = report.progress or {}  # the summary does not count the outermost items
        tally.publish(Progress(**counts, outer_done=live.get("done", 0), outer_total=live.get("total")))
        del summary["out"]
        report.result = summary | {
            "data": outputs.records_of(out, limit=RECORDS_IN_RESULT)[0],
            "failures": failures,
            "recordsUrl": api_path("jobs", job.id, "records"),
            "filesUrl": api_path("jobs", job.id, "files"),
        }


class _Tally:
    """A scraper takes too many steps to list, so its job has one entry for each placement."""

    def __init__(self, offer: ScraperService, report: JobReport) -> None:
        self._report = report
        self._ports: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._ports.update({(dag.name, each.name): Counter() for dag in offer.dags for each in dag.nodes})
        self._pages: dict[str, None] = {}

    def hear(self, event: Event) -> None:
        if isinstance(event, StepEnded):
            self.add(event.step)

    def add(self, step: TraceEntry) -> None:
        self._ports[step.dag, step.placement][step.port] += 1
        if step.detail and len(self._pages) < PAGES_IN_JOB:
            self._pages.update(dict.fromkeys(step.detail.get("pages", ())))

    def publish(self, progress: Progress) -> None:
        """The server's thread reads the report, so its parts are replaced and never changed."""
        counts = {key: getattr(progress, key) for key in ("succeeded", "failed", "records", "requests")}
        self._report.progress = counts | {"done": progress.outer_done, "total": progress.outer_total}
        self._report.pages = [{"url": url} for url in islice(self._pages, PAGES_IN_JOB)]
        self._report.steps = [
            {
                "id": placement,
                "dag": dag,
                "status": "failed" if ports.keys() <= FAILURE_PORTS else "completed",
                "ports": dict(ports),
            }
            for (dag, placement), ports in self._ports.items()
            if ports
        ]
