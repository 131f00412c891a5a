"""One run, from taking the lock to writing the summary."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import asdict
from importlib.util import find_spec

import anyio
import orjson

from ripper.drift.detection import find_drift
from ripper.engine.engine import Engine, Limit
from ripper.engine.events import Event, ItemEnded, ScatterStarted
from ripper.engine.protocols import ROOT, Outcome
from ripper.engine.state import State
from ripper.errors import Fault, InputError, RunError, chief_of, missing_extra
from ripper.fetch.scheduler import open_desk
from ripper.graph.model import ScatterNode
from ripper.nodes.records import record_files
from ripper.project.lists.input_list import item_list, list_faults, url_list
from ripper.project.model import Project
from ripper.runner.diagnosis import why_no_records
from ripper.runner.options import Options, Progress, Result, Summary
from ripper.runner.replay import PartialJournal, is_partial, is_unreached
from ripper.runner.resume import choose_run, nothing_to_retry
from ripper.runner.services import RunLog, open_services
from ripper.store.database import checkpoint, writing
from ripper.store.folder import OutFolder, run_folder
from ripper.store.history import failure_entry
from ripper.store.journal import RunJournal
from ripper.store.pages import PageStore
from ripper.store.runs import Run, Runs
from ripper.values import encode

FLUSH_SECONDS = 0.25
CHECKPOINT_SECONDS = 1.0
LIST_BYTES_CHECKED_FIRST = 4_000_000  # a longer list file is checked as it is read, so the run starts at once


async def execute(project: Project, options: Options) -> Result:
    """Run or resume. A run that is cancelled, or that raises RunError, can be resumed."""
    state = _first_state(project, options)
    out, log = OutFolder(project.out), RunLog(project.settings)
    if options.retry_failed and not out.journal.exists():
        raise nothing_to_retry(project)
    for warning in project.warnings():
        log.warning(warning)
    with out.locked(), closing(Runs(out)) as runs:
        run = choose_run(runs, project, options, log)
        with writing(out.pages(run.pages)):
            pages = PageStore(out.pages(run.pages), project.settings.secrets, read_only=run.is_replay)
        with closing(pages):
            return await _Running(project, options, runs, run, pages, log).to_its_end(state)


def _first_state(project: Project, options: Options) -> State:
    settings = project.settings
    if options.fresh and options.retry_failed:
        raise InputError(Fault("--fresh and --retry-failed contradict each other.", "Give one of them."))
    if options.limit is not None and options.limit < 1:
        raise InputError(Fault("the limit must be 1 or more.", "Leave it out to run every item.", "--limit"))
    if settings.cluster and not find_spec("distributed"):
        raise missing_extra("cluster", '"cluster"')
    size = sum(path.stat().st_size for path in (settings.urls_file, settings.items_file) if path)
    if size < LIST_BYTES_CHECKED_FIRST and (faults := list_faults(settings)):
        raise InputError(*faults)
    crawler = settings.crawler_json
    if options.limit and sum(isinstance(p, ScatterNode) for dag in project.dags for p in dag.nodes) == 1:
        crawler["maxPages"] = min(options.limit, crawler.get("maxPages", options.limit))
    state = State({"crawler": crawler, "input": dict(settings.input)})
    state["urls"], state["items"] = url_list(settings), item_list(settings)
    return state


class _Running:
    def __init__(
        self, project: Project, options: Options, runs: Runs, run: Run, pages: PageStore, log: RunLog
    ) -> None:
        settings = project.settings
        self._project, self._options, self._runs, self._run = project, options, runs, run
        self._pages, self._log = pages, log
        self._partial = options.replay_of is not None and is_partial(runs, options.replay_of)
        self._journal = (PartialJournal if self._partial else RunJournal)(
            runs, run, settings.secrets, record_files(project.dags), append=settings.output.append
        )
        limit = options.limit or (run.item_limit if options.retry_failed else None)
        self._limit = Limit(limit) if limit else None
        self._journal.is_limited = bool(limit)
        # A trial with --limit must not pass for the end of the long run that it resumed.
        self._limit_ends_run = limit == run.item_limit
        self._started = time.monotonic()
        self._requests: Callable[[], int] = int
        self._expected: list[Callable[[], int | None]] = []
        self._outer_done = 0

    async def to_its_end(self, state: State) -> Result:
        try:
            try:
                outcome = await self._drive(state)
            except BaseExceptionGroup as group:
                raise chief_of(group) from None
            return self._conclude(outcome, state)
        except BaseException as error:
            self._leave_unfinished(error)
            raise

    async def _drive(self, state: State) -> Outcome:
        project, settings, out = self._project, self._project.settings, self._runs.out
        if self._options.retry_failed:
            self._pages.forget_failures()
        self._flush()
        self._write_summary(self._summary("unfinished", None))  # which is what a kill leaves
        async with AsyncExitStack() as stack:
            desk = await stack.enter_async_context(
                open_desk(settings, self._pages, replay=self._run.is_replay, log=self._log)
            )
            self._requests = lambda: desk.requests
            engine = Engine(
                dispatcher=project.dispatcher,
                settings=settings,
                journal=self._journal,
                services=await stack.enter_async_context(open_services(settings, desk, out.spool)),
                log=self._log,
                listeners=(self._count, *self._options.listeners),
                tells_steps=bool(self._options.listeners),
                limit=self._limit,
                run_folder=run_folder(self._run.id),
                scratch=out.spool.folder,
            )
            if settings.parallel_workers or settings.cluster:
                from ripper.runner.workers import open_workers

                self._journal.may_meet_again = True
                # It gives None if the pool cannot start.
                engine.workers = await stack.enter_async_context(
                    open_workers(project, engine, desk, out.spool)
                )
            await stack.enter_async_context(engine.running())
            group = await stack.enter_async_context(anyio.create_task_group())
            group.start_soon(self._keep_flushing)
            group.start_soon(self._keep_checkpointing)
            outcome = await engine.run(project.entry.name, state)
            group.cancel_scope.cancel()
        return outcome

    async def _keep_flushing(self) -> None:
        while True:
            await anyio.sleep(FLUSH_SECONDS)
            self._flush()

    async def _keep_checkpointing(self) -> None:
        """Wait for the disk in a thread, so that little of that is left for the event loop."""
        paths = [*([] if self._run.is_replay else [self._pages.path]), self._runs.out.journal]
        while True:
            await anyio.sleep(CHECKPOINT_SECONDS)
            for path in paths:
                await anyio.to_thread.run_sync(checkpoint, path)

    def _flush(self, *, last: bool = False, replace_files: bool = False) -> None:
        journal = self._journal
        self._pages.flush()  # first, so that every finished item's pages are there for a replay
        journal.requests = self._run.requests + self._requests()
        journal.flush(last=last, replace_files=replace_files)
        if self._options.on_progress:
            lengths = [expected() for expected in self._expected]
            total = sum(filter(None, lengths)) if lengths and None not in lengths else None
            counts = (journal.succeeded, journal.failed, journal.records.written, journal.requests)
            self._options.on_progress(Progress(*counts, self._outer_done, total))

    def _count(self, event: Event) -> None:
        if isinstance(event, ItemEnded):
            self._outer_done += event.parent == ROOT
        elif isinstance(event, ScatterStarted) and event.parent == ROOT:
            # The entry DAG is in one scatter at a time, so those before this one are done.
            done = self._outer_done
            self._expected = [lambda: done, event.expected]

    def _conclude(self, outcome: Outcome, state: State) -> Result:
        journal, strict = self._journal, self._options.strict
        self._flush(last=True)
        failure = outcome.failure
        if failure and self._partial and (is_unreached(failure) or (failure.reported and not journal.failed)):
            failure = None
        error = f'placement "{failure.placement}": {failure.message}' if failure else None
        if journal.failed and not journal.succeeded and (self._expected or not journal.records.written):
            error = error or "nothing succeeded"
        cut = bool(self._limit and self._limit.cut)
        summary = self._summary("failed" if error else "completed", error)
        judged = not self._partial and self._judge_drift(summary)
        if not journal.records.written and not journal.files and not failure:
            summary["hint"] = why_no_records(journal.history, self._project)
        doubtful = journal.failed or not (judged or self._partial)
        exit_code = 1 if error or (strict and doubtful) else 3 if strict and summary.drift else 0
        self._flush(last=True, replace_files=exit_code == 0)
        finished = self._limit_ends_run or not cut
        if not finished:
            self._log.info("--limit stopped it, so run %d is still unfinished.", self._run.id)
        self._publish(summary)
        healthy = judged and not (error or cut or summary.drift)
        self._runs.end(self._run.id, summary, finished=finished, healthy=healthy)
        self._runs.prune(self._project.settings.keep_runs)
        return Result(summary, exit_code, state)

    def _judge_drift(self, summary: Summary) -> bool:
        """Whether it could be judged. A fault here must not keep a finished run from ever ending."""
        try:
            summary["drift"] = [
                asdict(each) for each in find_drift(self._runs, self._run, self._project.dispatcher)
            ]
        except Exception as error:
            self._log.warning("This run could not be checked for drift.", exc_info=error)
            return False
        return True

    def _leave_unfinished(self, error: BaseException) -> None:
        """Save what can be saved. On a full disk that may be nothing; the first error is the one to tell."""
        with suppress(RunError):
            self._flush(last=True)
        stopped = isinstance(error, Exception)
        summary = self._summary("failed" if stopped else "interrupted", str(error) if stopped else None)
        with suppress(RunError):
            self._publish(summary)
        with suppress(RunError):
            self._runs.roll_back()
            self._runs.end(self._run.id, summary, finished=False, healthy=False)

    def _summary(self, outcome: str, error: str | None) -> Summary:
        journal = self._journal
        return Summary(
            run=self._run.id,
            outcome=outcome,
            succeeded=journal.succeeded,
            failed=journal.failed,
            records=journal.records.written,
            files=journal.files,
            requests=journal.requests,
            skipped=journal.history.skipped(),
            drift=[],
            error=error and self._project.settings.secrets.redact(error),
            hint=None,
            seconds=round(time.monotonic() - self._started, 2),
            out=str(self._project.out),
        )

    def _publish(self, summary: Summary) -> None:
        self._runs.out.write("failures.json", self._failure_list())
        self._write_summary(summary)

    def _write_summary(self, summary: Summary) -> None:
        self._runs.out.write("summary.json", [encode(summary, orjson.OPT_INDENT_2), b"\n"])

    def _failure_list(self) -> Iterator[bytes]:
        separator = b"[\n  "
        for failure in self._journal.history.failures():
            yield separator + encode(failure_entry(failure))
            separator = b",\n  "
        yield b"[]\n" if separator.startswith(b"[") else b"\n]\n"
