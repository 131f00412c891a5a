"""Runs a scraper for a job, and fills the job's report.

It is an ordinary run, with the job's folder as its `<out>` and the job's input laid over the `input` setting.
`JobRunner` calls `run_scraper` on a thread of its own.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ripper.engine.events import Event, StepEnded
from ripper.engine.protocols import TraceEntry
from ripper.errors import RunError
from ripper.graph.draw.captions import FAILURE_PORTS
from ripper.project.model import Project, load_project
from ripper.runner.delivery import SinkError, deliver, settle
from ripper.runner.options import Baseline, Options, Progress
from ripper.runner.run import execute
from ripper.server.jobs import outputs
from ripper.server.jobs.model import Job, JobReport, Json
from ripper.server.responses import api_path
from ripper.server.services.input_schema import merged
from ripper.server.services.model import ScraperService
from ripper.settings.statefile import with_input
from ripper.store.folder import SUMMARY, OutFolder
from ripper.store.history import History, failure_entry
from ripper.store.outbox import Outbox
from ripper.store.publishing import complete_interrupted, summary_now
from ripper.store.runs import Runs
from ripper.values import decode

RECORDS_IN_RESULT, FAILURES_IN_RESULT, PAGES_IN_JOB = 100, 20, 100


async def run_scraper(
    service: ScraperService, job: Job, out: Path, baseline: Baseline | None, report: JobReport
) -> None:
    """Start the job's run, or resume it if the job was interrupted."""
    summary = summary_if_finished(out)
    try:
        if summary is None:
            # Loaded afresh, so that no job sees what another left in a plugin's variables.
            project = load_project(service.path, out=out)
            # Checked again, because the files may have changed while the job was queued.
            replace(service, project=project).validate_input(job.spec.input)
            tally = _PlacementTally(service, report)
            options = Options(
                # Once a retry has begun it resumes as any run does, and so sends no form a second time.
                retry_failed=bool(job.spec.retry_of) and not (out / SUMMARY).exists(),
                baseline=baseline,
                listeners=(tally.on_event,),
                on_progress=tally.update_report,
            )
            summary = (await execute(_for_job(project, job), options)).summary
        else:
            await deliver_waiting(service, job, out, summary["run"])
        report.error = summary["error"] or "; ".join(summary.get("held", ())) or None
    except SinkError as error:
        raise _in_terms_of_job(error, job) from None
    finally:
        with suppress(RunError):
            report_from_journal(service, job, out, report)


def _for_job(project: Project, job: Job) -> Project:
    settings = with_input(project.settings, job.spec.input, merged, job.spec.secret_keys)
    if job.spec.retry_of:
        settings = replace(settings, resume_within_ms=None)  # its run is as old as the retried job
    return replace(project, settings=settings)


def _in_terms_of_job(error: SinkError, job: Job) -> RunError:
    """The terminal's cure is to run the scraper again, but a new job would not deliver this one's records."""
    cure = f"Mend the sink, then deliver it with POST {api_path('jobs', job.id, 'accept')}."
    return RunError(f"{error.without_commands}\n  {cure}")


async def deliver_waiting(service: ScraperService, job: Job, out: Path, run: int) -> None:
    """Feed the sinks that the job's run has not finished with."""
    folder = OutFolder(out)
    with folder.locked(), Runs(folder) as runs:
        if Outbox(runs).waiting():
            try:
                settle(runs, run, await deliver(runs, _for_job(load_project(service.path, out=out), job)))
            except SinkError as error:
                raise _in_terms_of_job(error, job) from None


def summary_if_finished(out: Path) -> Json | None:
    """Return the summary of the job's run if that has already ended.

    It has if the server was killed between the end of the run and the end of the job. It must not start over.
    """
    if not OutFolder(out).journal.exists():
        return None
    complete_interrupted(OutFolder(out))
    with Runs(OutFolder(out)) as runs:
        last = runs.last_live()
        return runs.summary(last.id) if last and last.ended else None


def report_from_journal(service: ScraperService, job: Job, out: Path, report: JobReport) -> None:
    """Fill the final report from the journal, which also covers earlier attempts and worker processes."""
    if not OutFolder(out).journal.exists():
        return
    tally = _PlacementTally(service, report)
    with Runs(OutFolder(out), read_only=True) as runs:
        last = runs.last_live()
        if last is None:
            return
        history, summary = History(runs, last), summary_now(runs, last.id)
        for step in history.all_steps():
            tally.add(step)
        failures = [failure_entry(each) for each in islice(history.failures(), FAILURES_IN_RESULT)]
    if summary:
        counts = {key: summary[key] for key in ("succeeded", "failed", "records", "requests")}
        live = report.progress or {}  # the summary does not count the outermost items
        tally.update_report(Progress(**counts, outer_done=live.get("done", 0), outer_total=live.get("total")))
        del summary["out"]
        report.result = summary | {
            "data": [*map(decode, outputs.page_of_records(out, limit=RECORDS_IN_RESULT).lines)],
            "failures": failures,
            "recordsUrl": api_path("jobs", job.id, "records"),
            "filesUrl": api_path("jobs", job.id, "files"),
        }


class _PlacementTally:
    """Counts the ports that each placement took. A scraper takes too many steps to list them one by one."""

    def __init__(self, service: ScraperService, report: JobReport) -> None:
        self._report = report
        self._ports: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        # Seeded so that the report lists placements in the documents' order.
        self._ports.update({(dag.name, each.name): Counter() for dag in service.dags for each in dag.nodes})
        self._pages: dict[str, None] = {}  # URLs, as an ordered set

    def on_event(self, event: Event) -> None:
        if isinstance(event, StepEnded):
            self.add(event.step)

    def add(self, step: TraceEntry) -> None:
        self._ports[step.dag, step.placement][step.port] += 1
        if step.detail and len(self._pages) < PAGES_IN_JOB:
            self._pages.update(dict.fromkeys(step.detail.get("pages", ())))

    def update_report(self, progress: Progress) -> None:
        """Replace the report's fields with new objects, since the server's thread may be reading the old."""
        counts = {key: getattr(progress, key) for key in ("succeeded", "failed", "records", "requests")}
        if progress.hosts_down:
            counts["waitingFor"] = list(progress.hosts_down)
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
