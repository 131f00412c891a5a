"""One run, from taking the folder's lock to writing the summary.

`execute` is the entry point for the CLI, the server, repair and `ripper.run`. It goes through these steps:

1. `resume.choose_run` begins a new run in the journal, or reopens the last one.
2. `_ActiveRun._run_entry_dag` builds the engine and runs the graph. The engine commits each item, with its
   records, to a `store.journal.RunJournal`.
3. Meanwhile `_ActiveRun._flush` makes those commits durable four times a second, and the journal then appends
   their records to the record files.
4. `_ActiveRun._finish` gets a `RunVerdict` from `judging`, and writes failures.json. A good run then goes to
   `store.publishing` and `publication`; any other is held where it is.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import asdict, replace
from importlib.util import find_spec

import anyio

from ripper.engine.engine import Engine, Limit
from ripper.engine.events import Event, ItemEnded, ScatterStarted
from ripper.engine.protocols import ROOT, Outcome
from ripper.engine.state import State
from ripper.errors import Fault, InputError, RunError, missing_extra, primary_error
from ripper.events import RunStarted
from ripper.export.destination import Written
from ripper.fetch.fetcher import open_fetcher
from ripper.fetch.time_use import keep_time
from ripper.graph.model import ScatterNode
from ripper.nodes.records import output_as_records
from ripper.project.lists.input_list import item_list, list_faults, url_list
from ripper.project.model import Project
from ripper.runner.diagnosis import why_no_records
from ripper.runner.judging import EndedRun
from ripper.runner.listeners import Broadcast
from ripper.runner.login import account_of, run_logged_in
from ripper.runner.options import EXIT_INTERRUPTED, Options, Progress, Result, Summary
from ripper.runner.publication import catch_up, check_output, export, publish
from ripper.runner.replay import PartialJournal, is_partial
from ripper.runner.resume import choose_run, nothing_to_retry
from ripper.runner.services import RunLog, RunServices
from ripper.runner.time_limit import time_limit
from ripper.runner.verdict import TRIAL, RunVerdict
from ripper.store.database import writing
from ripper.store.effects import EarlierLinks, LinkLog, SeenLink
from ripper.store.folder import OutFolder, run_folder
from ripper.store.frontiers import KeptFrontiers
from ripper.store.history import History, failure_entry
from ripper.store.journal import RunJournal
from ripper.store.pages import PageStore
from ripper.store.publishing import Publisher, summary_now
from ripper.store.run_files import RunFiles
from ripper.store.runs import Run, Runs
from ripper.store.spool import Spool
from ripper.store.tail import RecordTail
from ripper.store.traffic import Traffic
from ripper.store.wal import checkpoint, sync_log
from ripper.store.workspace import Workspace
from ripper.values import encode

FLUSH_SECONDS = 0.25
CHECKPOINT_SECONDS = 1.0
LIST_BYTES_CHECKED_FIRST = 4_000_000  # a longer list file is checked as it is read, so the run starts at once


async def execute(project: Project, options: Options) -> Result:
    """Start or resume a run of `project`, and return how it ended.

    Raises InputError before any request if it cannot start. A run that is cancelled, or that raises RunError,
    can be resumed.
    """
    check_can_start(project, options)
    state = _initial_state(project, options)
    out, log = OutFolder(project.out), RunLog(project.settings)
    if options.retry_failed and not out.journal.exists():
        raise nothing_to_retry(project)
    for warning in project.warnings():
        log.warning(warning)
    listeners = [*project.dispatcher.listeners, *options.public_listeners]
    broadcast = Broadcast(listeners, project.settings.secrets, log) if listeners else None
    with out.locked(), Runs(out) as runs:
        if stopped := await catch_up(runs, project, options, log):
            if broadcast:
                broadcast.send(_started(project, stopped, resumed=True))
            written = await _publish(runs, stopped, project, options, log, broadcast)
            if options.feed:
                await options.feed.deliver_finished(RecordTail(runs, stopped))
            return Result(Summary(runs.summary(stopped.id) or {}), 0, state, written)
        earlier = {each.id for each in runs.all()}
        run = choose_run(runs, project, options, log)
        with writing(out.pages(run.pages)):
            pages = PageStore(out.pages(run.pages), project.settings.secrets, read_only=run.is_replay)
        with closing(pages):
            active = _ActiveRun(project, options, runs, run, pages, log, broadcast)
            if broadcast:
                broadcast.send(_started(project, run, resumed=run.id in earlier))
            return await active.run(state)


async def _publish(
    runs: Runs, run: Run, project: Project, options: Options, log: RunLog, broadcast: Broadcast | None
) -> list[Written]:
    """Finish publishing a good run, and tell the listeners how that went."""
    error = None
    try:
        return await publish(runs, run, project, options, log)
    except RunError as failure:
        error = str(failure)
        raise
    finally:
        if broadcast:
            broadcast.ended(Summary(summary_now(runs, run.id, error) or {}))


def _started(project: Project, run: Run, *, resumed: bool) -> RunStarted:
    return RunStarted(run=run.id, dag=project.entry.name, out=str(project.out), resumed=resumed)


def check_can_start(project: Project, options: Options) -> None:
    """Raise InputError for a fault in the options or the input lists, before `<out>` is touched."""
    settings = project.settings
    if options.fresh and options.retry_failed:
        raise InputError(Fault("--fresh and --retry-failed contradict each other.", "Give one of them."))
    if options.limit is not None and options.limit < 1:
        raise InputError(Fault("the limit must be 1 or more.", "Leave it out to run every item.", "--limit"))
    if settings.cluster and not find_spec("distributed"):
        raise missing_extra("cluster", '"cluster"')
    if project.start_faults:
        raise InputError(*project.start_faults)
    if project.given and (settings.parallel_workers or settings.cluster):
        project.given.pickled()
    check_output(project, options)
    size = sum(path.stat().st_size for path in (settings.urls_file, settings.items_file) if path)
    if size < LIST_BYTES_CHECKED_FIRST and (faults := list_faults(settings)):
        raise InputError(*faults)


def _initial_state(project: Project, options: Options) -> State:
    """The state that the entry DAG starts with."""
    settings = project.settings
    crawler = settings.crawler_json
    # With a single scatter each collected page is one item, so the crawl can stop at the limit too.
    if options.limit and sum(isinstance(p, ScatterNode) for dag in project.dags for p in dag.nodes) == 1:
        crawler["maxPages"] = min(options.limit, crawler.get("maxPages", options.limit))
    state = State({"crawler": crawler, "input": dict(settings.input)})
    state["urls"], state["items"] = url_list(settings), item_list(settings)
    return state


class _ActiveRun:
    """A run in progress, with its journal and page store open."""

    def __init__(
        self,
        project: Project,
        options: Options,
        runs: Runs,
        run: Run,
        pages: PageStore,
        log: RunLog,
        broadcast: Broadcast | None,
    ) -> None:
        settings = project.settings
        self._project, self._options, self._runs, self._run = project, options, runs, run
        self._pages, self._log, self._broadcast = pages, log, broadcast
        self._partial = options.replay_of is not None and is_partial(runs, options.replay_of)
        self._files = RunFiles(runs.out.path.absolute(), Workspace(runs).occupy(run), run_folder(run.id))
        if options.limit:
            runs.rewind_crawls(run.id)  # a limit takes the first items, but a resumed crawl mixes new ones in
        self._journal = (PartialJournal if self._partial else RunJournal)(
            runs, run, settings.secrets, self._files.prefix
        )
        self._journal.on_item = broadcast.item if broadcast else None
        if not run.is_replay:
            runs.prune(settings.keep_runs)  # now too, since this run may never end
        limit = options.limit or (run.item_limit if options.retry_failed else None)
        self._limit = Limit(limit) if limit else None
        self._journal.is_limited = bool(limit)
        # A --limit given on resuming a run that had none must not end that run, which is yet to be published.
        self._will_finish = limit == run.item_limit
        self._is_older_replay = run.is_replay and run.pages != (runs.last_live() or run).id
        self._started = time.monotonic()
        self._requests: Callable[[], int] = lambda: 0  # made by this process, once it can make any
        self._traffic_before, self._traffic = self._journal.traffic, Traffic()
        self._hosts_down: Callable[[], tuple[str, ...]] = tuple
        self._outer = _OuterItems()

    async def run(self, state: State) -> Result:
        """Run to the end. On any error or cancellation, leave the run ready to be resumed."""
        # A replay could not be resumed.
        longest = None if self._run.is_replay else self._project.settings.max_duration_ms
        try:
            try:
                with time_limit(longest, self._options.on_time_up) as is_up:
                    outcome = await self._run_entry_dag(state)
            except BaseExceptionGroup as group:
                raise primary_error(group) from None
            if is_up.is_set():
                reason = f"it was stopped unfinished at maxDurationMs ({longest})"
                return Result(
                    self._leave_unfinished("interrupted", reason, held=reason), EXIT_INTERRUPTED, state
                )
            result = self._finish(outcome, state)
        except BaseException as error:
            if self._runs.is_publishing():
                raise  # it has ended, and the next command does the rest
            is_failure = isinstance(error, Exception)
            self._leave_unfinished(
                "failed" if is_failure else "interrupted", str(error) if is_failure else None
            )
            raise
        ending = (self._runs, self._run, self._project, self._options)
        if result.summary.published:
            return replace(result, written=await _publish(*ending, self._log, self._broadcast))
        self._runs.prune(self._project.settings.keep_runs)
        if self._broadcast:
            self._broadcast.ended(result.summary)
        is_good_trial = result.summary.held == [TRIAL]
        return replace(result, written=export(*ending)) if is_good_trial else result

    async def _run_entry_dag(self, state: State) -> Outcome:
        project, settings, out = self._project, self._project.settings, self._runs.out
        if self._options.retry_failed:
            self._pages.forget_failures()
        self._flush()
        with writing(out.journal):
            sync_log(out.journal)  # if a power cut took the run itself, nothing would read what it had sent
        out.write_summary(self._summary("unfinished", None))  # which remains if the process is killed
        async with AsyncExitStack() as stack:
            fetcher = await stack.enter_async_context(
                open_fetcher(
                    settings,
                    self._pages,
                    replay=self._run.is_replay,
                    log=self._log,
                    account=account_of(project),
                    middleware=project.dispatcher.middleware,
                )
            )
            if self._broadcast:
                self._broadcast.session = fetcher.scheduler.session
                fetcher.scheduler.listener = self._broadcast.request
            self._requests = lambda: fetcher.scheduler.requests
            self._traffic = fetcher.scheduler.traffic
            self._hosts_down = fetcher.scheduler.hosts_down
            earlier = EarlierLinks(self._earlier_links, self._run.is_replay)
            spool = out.spool_of(self._run.pages)
            supplied = {Spool: spool, EarlierLinks: earlier, LinkLog: LinkLog(self._journal.observe)}
            supplied[KeptFrontiers] = KeptFrontiers(self._journal.frontiers)
            engine = Engine(
                dispatcher=project.dispatcher,
                settings=settings,
                journal=self._journal,
                services=RunServices(settings, fetcher, self._files, supplied),
                log=self._log,
                listeners=(self._outer.on_event, *self._options.listeners),
                emits_step_events=bool(self._options.listeners),
                limit=self._limit,
                scratch=out.spool.folder,
                keep_output=output_as_records if project.keeps_output else None,
            )
            if settings.parallel_workers or settings.cluster:
                from ripper.runner.workers import open_workers

                # None if the pool cannot start, and then every item runs in this process.
                engine.workers = await stack.enter_async_context(
                    open_workers(
                        project,
                        engine,
                        self._journal,
                        fetcher.scheduler,
                        self._files,
                        spool,
                        is_streamed=bool(self._options.feed),
                    )
                )
            await stack.enter_async_context(engine.running())
            group = await stack.enter_async_context(anyio.create_task_group())
            group.start_soon(self._keep_flushing)
            group.start_soon(self._keep_checkpointing)
            group.start_soon(keep_time, fetcher.scheduler.time_uses, self._traffic)
            if feed := self._options.feed:
                self._journal.records.tail = tail = RecordTail(self._runs, self._run)
                self._journal.pacer, fetcher.scheduler.gate = feed, feed.gate
                group.start_soon(feed.pump, tail, self._flush)
            outcome = await run_logged_in(engine, fetcher.scheduler, project.entry.name, state)
            if feed:
                await feed.finish()
            group.cancel_scope.cancel()
        return outcome

    def _earlier_links(self) -> Iterator[SeenLink]:
        """The links that a crawl saw in the run that this one replays or resumes."""
        run = self._runs.get(self._options.replay_of or self._run.id)
        restore = self._project.settings.secrets.restore
        for link in History(self._runs, run).links():
            yield link._replace(url=restore(link.url), original=link.original and restore(link.original))

    async def _keep_flushing(self) -> None:
        while True:
            await anyio.sleep(FLUSH_SECONDS)
            self._flush()

    async def _keep_checkpointing(self) -> None:
        """Checkpoint the SQLite files in a thread, so that the event loop seldom waits for the disk."""
        paths = [*([] if self._run.is_replay else [self._pages.path]), self._runs.out.journal]
        while True:
            await anyio.sleep(CHECKPOINT_SECONDS)
            for path in paths:
                await anyio.to_thread.run_sync(checkpoint, path)

    def _flush(self, *, last: bool = False, even_empty: bool = False) -> None:
        """Make the pages and items so far durable, update the record files, and report progress."""
        journal = self._journal
        self._pages.flush()  # first, so that every finished item's pages are there for a replay
        journal.page_commits = self._pages.commits
        journal.requests = self._run.requests + self._requests()
        journal.traffic = self._traffic_before + self._traffic
        journal.flush(last=last, even_empty=even_empty)
        if self._options.on_progress:
            counts = (journal.succeeded, journal.failed, journal.records.written, journal.requests)
            self._options.on_progress(
                Progress(*counts, self._outer.done, self._outer.total(), self._hosts_down())
            )

    def _finish(self, outcome: Outcome, state: State) -> Result:
        """Judge the run, and end it in the journal: as held, or as one whose publishing has begun."""
        journal = self._journal
        self._flush(last=True)
        verdict = EndedRun(
            project=self._project,
            options=self._options,
            journal=journal,
            log=self._log,
            is_limited=bool(self._limit),
            is_partial_replay=self._partial,
            is_older_replay=self._is_older_replay,
            has_scattered=self._outer.has_started,
        ).judge(outcome)
        if verdict.warning:
            self._log.warning("%s", verdict.warning)
        summary = self._summary("failed" if verdict.error else "completed", verdict.error)
        held = [self._project.settings.secrets.redact(reason) for reason in verdict.held]
        summary.update(
            drift=[asdict(each.drift) for each in verdict.drift or ()], published=not held, held=held
        )
        summary["records"] = journal.records.distinct(journal.history.record_counts)
        if not journal.records.written and not journal.files and self._may_hint(verdict):
            summary["hint"] = why_no_records(journal.history, self._project)
        self._flush(last=True, even_empty=not verdict.error)
        self._write_failures()
        if not self._run.is_replay:
            self._pages.sync()  # no resume will look for lost pages once the run has ended
        if held:
            if not self._will_finish:
                self._log.info("--limit stopped it, so run %d is still unfinished.", self._run.id)
            self._runs.out.write_summary(summary)
            self._runs.end(self._run.id, summary, finished=self._will_finish)
        elif in_doubt := Publisher(self._runs).begin(self._run, summary):
            cause = "something failed or was skipped, or the input differs from the run that found them"
            self._log.info("Records that were not found, but are not removed: %d, since %s.", in_doubt, cause)
        return Result(summary, verdict.exit_code, state)

    def _may_hint(self, verdict: RunVerdict) -> bool:
        """A failure of the entry DAG explains itself, unless it is that of a crawl that collected nothing."""
        history = self._journal.history
        if verdict.failure is None:
            return True
        is_at_scatter = isinstance(self._project.entry.placements.get(verdict.failure.placement), ScatterNode)
        return is_at_scatter and not history.has_scattered() and any(history.links())

    def _leave_unfinished(self, outcome: str, error: str | None, held: str | None = None) -> Summary:
        """Save what can be saved. On a full disk that may be nothing, and the first error is the one to
        raise.
        """
        with suppress(RunError):
            self._flush(last=True)
        summary = self._summary(outcome, error)
        if held:
            summary["held"] = [held]
        with suppress(RunError):
            self._write_failures()
            self._runs.out.write_summary(summary)
        with suppress(RunError):
            self._runs.roll_back()
            self._runs.end(self._run.id, summary, finished=False)
        if self._broadcast:
            self._broadcast.ended(summary)
        return summary

    def _summary(self, outcome: str, error: str | None) -> Summary:
        journal = self._journal
        return Summary(
            run=self._run.id,
            outcome=outcome,
            succeeded=journal.succeeded,
            failed=journal.failed,
            records=journal.records.written,
            leftOut=journal.history.rows_left_out(),
            files=journal.files,
            requests=journal.requests,
            **journal.traffic.as_json(),
            skipped=journal.history.skipped(),
            drift=[],
            error=error and self._project.settings.secrets.redact(error),
            hint=None,
            published=False,
            held=["it is unfinished"],
            seconds=round(time.monotonic() - self._started, 2),
            out=str(self._project.out),
        )

    def _write_failures(self) -> None:
        entries = map(failure_entry, self._journal.history.failures())
        self._runs.out.write("failures.json", _json_array(entries))


class _OuterItems:
    """Counts the items of the entry DAG's own scatters, the only ones whose number is known ahead."""

    def __init__(self) -> None:
        self.done = 0
        self.has_started = False
        self._done_before = 0  # in the scatters before the current one; the entry DAG is in one at a time
        self._expected: Callable[[], int | None] = lambda: None

    def on_event(self, event: Event) -> None:
        if isinstance(event, ItemEnded):
            self.done += event.parent == ROOT
        elif isinstance(event, ScatterStarted) and event.parent == ROOT:
            self.has_started, self._done_before, self._expected = True, self.done, event.expected

    def total(self) -> int | None:
        expected = self._expected()
        return None if expected is None else self._done_before + expected


def _json_array(values: Iterable[object]) -> Iterator[bytes]:
    """A JSON array with one element on each line, in chunks, so that it need not fit in memory."""
    is_empty = True
    for value in values:
        yield (b"[\n  " if is_empty else b",\n  ") + encode(value)
        is_empty = False
    yield b"[]\n" if is_empty else b"\n]\n"
