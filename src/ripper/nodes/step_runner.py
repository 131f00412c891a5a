"""The work of the node `browser:step`: run a step's script once, and choose a port by its result.

A step graph is converted to a DAG with one `browser:step` placement for each step. The engine calls the node
for each try of a step, so what lasts from one step to the next is kept in the execution's memory, and the tab
in a `StepSession`. Each result goes into the page store, from which a replay takes it with no browser.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import anyio

from ripper.browser.script import BrowserCrash, Dialect, ScriptResult, StepCode
from ripper.engine.context import AfterFailure, Context
from ripper.engine.item import canonical
from ripper.engine.state import State, isolate
from ripper.errors import FailureKind, InputError, NodeError
from ripper.graph.model import ERROR, RETRY, SUCCESS, SingleNode, TerminalNode
from ripper.http.outages import prefixed
from ripper.http.request import Request
from ripper.http.response import Response
from ripper.http.urls import absolute, checked
from ripper.jsonfile import nests_too_deep
from ripper.nodes.fetching import live_ids
from ripper.nodes.form_sending import held_back
from ripper.nodes.step_input import bounds_of, checked_input, target_of
from ripper.nodes.step_sending import NOT_RUN_AGAIN, Sending
from ripper.nodes.templates import names_its_host
from ripper.page import Page
from ripper.schemacheck import schema_faults
from ripper.settings.credentials import credentials_in_input, secret_keys_of
from ripper.stepgraph import signals
from ripper.stepgraph.conversion import FAULTY_STEP, STEP_NODE, UNMET, UNOPENED, header_of
from ripper.stepgraph.model import DEFAULT_INTERVAL_MS, StepGraph, place
from ripper.store.effects import File
from ripper.store.run_files import RunFiles
from ripper.values import decode, encode

if TYPE_CHECKING:
    from ripper.browser.pool import Browser
    from ripper.stepgraph.session import StepSession

_MAX_RESULT_NESTING = 256  # much deeper, and Python's recursion gives out
_RECORD_VERSION = 1
_NOT_RECORDED = (
    "the network is off, and no result was recorded for this script and input. Run the graph again"
)


@dataclass
class _Progress:
    """The input of one execution of a step graph, and the results of its steps so far."""

    step_graph: StepGraph
    input: Any
    navigation: Request  # opens the first page
    sending: Sending
    last: Any = None  # the result of the latest step that finished
    results: dict[str, Any] = field(default_factory=dict)
    pending: Any = None  # what the current step's previous try returned
    crashes: int = 0


@dataclass
class _DagMemory:
    """What the steps of one execution share."""

    progress: _Progress | None = None
    logs: list[Any] = field(default_factory=list)  # of the current step, over all its tries
    opened: list[dict[str, str | None]] = field(default_factory=list)  # the tabs that it opened, likewise


@dataclass
class _RunMemory:
    """What all of a run's step graphs share."""

    graphs: dict[str, StepGraph] = field(default_factory=dict)  # without their steps, by the DAG's name
    warned: set[tuple[str, str]] = field(default_factory=set)  # DAGs and placements


class _StagedFiles(set[str]):
    """The paths of the snapshots and screenshots that one item has staged."""


class StepRunner:
    """One try of one `browser:step` placement."""

    def __init__(self, state: State, context: Context, browser: Browser) -> None:
        self._ran_at: float | None = None  # when the step's result was made, which a replay keeps
        placement = context.dag.placements[context.placement]
        assert isinstance(placement, SingleNode)
        self._state, self._context, self._browser, self._placement = state, context, browser, placement
        self._max_tries = placement.max_iterations or 1
        self._failed = False  # if so, a screenshot is taken
        self._memory = context.local(_DagMemory, scope="dag")

    @property
    def _dialect(self) -> Dialect:
        progress = self._memory.progress
        return progress.step_graph.dialect if progress else Dialect.RIPPER

    async def run(self, default_request: Callable[[], Request]) -> str:
        """Try the step, and return its port.

        `default_request` gives the page to open in a DAG that has no `targetUrl`.
        """
        context = self._context
        try:
            progress = self._memory.progress = self._memory.progress or await self._begin(default_request)
        except InputError as error:
            return self._refuse(f"{place(context.placement)}: {error}")
        try:
            result = await self._replayed_or_run(progress)
        except BrowserCrash as crash:
            return await self._after_crash(progress, crash)
        if result.ending == "refused":
            return self._refuse(result.message)
        self._note_pages(result)
        port = await self._choose_port(progress, result)
        if self._failed:
            if progress.sending.held_back:  # then the step may not be to blame
                raise held_back(progress.sending.held_back)
            session = await self._session(progress)
            if screenshot := await session.screenshot(result):
                context.note(screenshot=self._stage_file(screenshot, "png"))
        return port

    async def _begin(self, default_request: Callable[[], Request]) -> _Progress:
        """Check the execution's input and work out its first page. Raises InputError."""
        state, context = self._state, self._context
        graphs = context.local(_RunMemory, scope="run").graphs
        if context.dag.name not in graphs:
            graphs[context.dag.name] = header_of(context.dag)
        step_graph = graphs[context.dag.name]
        mapped = context.item is None or state.was_given("input")
        step_input = checked_input(step_graph, state.get("input") if mapped else context.item)
        sending = Sending(context, self._browser.scheduler)
        await sending.look_back()
        if not step_graph.target_url:
            return _Progress(step_graph, step_input, default_request(), sending)
        url = target_of(step_graph, step_input, context.settings.base_url)
        navigation = Request(
            url, trusted=names_its_host(step_graph.target_url), may_redirect=bounds_of(step_graph, url)
        )
        return _Progress(step_graph, step_input, navigation, sending)

    async def _session(self, progress: _Progress) -> StepSession:
        from ripper.stepgraph.session import StepSession

        name, timeout_ms = progress.step_graph.name, progress.step_graph.timeout_ms
        given = progress.input if isinstance(progress.input, Mapping) else {}
        found = credentials_in_input(given, secret_keys_of(progress.step_graph.input_schema or {}))
        return await self._context.resource(
            "browser.step_session",
            lambda: StepSession(self._browser, name, timeout_ms, progress.sending.note, self._dialect, found),
            scope="dag",
        )

    async def _replayed_or_run(self, progress: _Progress) -> ScriptResult:
        """Run the step and store its result.

        A replay gets the one stored for the same code and variables. So does an execution that had acted on
        the site when it was interrupted.
        """
        from ripper.browser.render import stored_or_made

        context = self._context
        first = context.tries == 1
        checks_condition = first or self._dialect is Dialect.SCRAPEWRIGHT
        code = StepCode(
            context.config["script"], context.config.get("condition") if checks_condition else None
        )
        variables = {
            "__input__": progress.input,
            "__lastResult__": progress.last if first else progress.pending,
            "__stepResults__": progress.results,
        }
        url = checked(progress.navigation.url)
        fingerprint = context.settings.secrets.redact_variables(
            canonical([code.script, code.condition, variables]).decode()
        )
        live_id = live_ids(context).next_id("STEP", context.placement, fingerprint.encode())

        async def make() -> Response:
            result = await self._run_in_browser(progress, code, variables)
            return Response(url, body=encode({"version": _RECORD_VERSION, "attempt": vars(result)}))

        scheduler, variant = self._browser.scheduler, f"step {live_id}"
        if progress.sending.was_interrupted:
            response = await scheduler.lookup(url, variant)
            cause = f"the graph was interrupted after it had sent more than GETs. {NOT_RUN_AGAIN}"
        else:
            response = await stored_or_made(scheduler, Request(url, live_id=live_id), variant, make)
            cause = _NOT_RECORDED
        record = decode(response.body) if response and response.body else {}
        if record.get("version") == _RECORD_VERSION:
            self._ran_at = response.fetched_at if response else None
            return ScriptResult(**record["attempt"])
        return ScriptResult("unopened", message=cause, kind="missing")

    async def _run_in_browser(
        self, progress: _Progress, code: StepCode, variables: dict[str, Any]
    ) -> ScriptResult:
        """Run the step. The first one also checks all the graph's scripts, and opens the tab."""
        context, session = self._context, await self._session(progress)
        if session.tab is None:
            if faults := await context.resource(("browser.faults", context.dag.name), self._script_faults):
                self._state[FAULTY_STEP] = next(iter(faults))
                lines = (f"{place(step_id)}: {fault}" for step_id, fault in faults.items())
                return ScriptResult("refused", message="\n".join(lines))
            try:
                await session.open(progress.navigation)
            except BrowserCrash:
                raise
            except NodeError as error:
                result = ScriptResult(url=progress.navigation.url).fail(error, "unopened")
                if error.kind == "http":
                    await session.keep_page(result)
                return result
        result = await session.attempt(code, variables, self._will_retry)
        if nests_too_deep(result.value, _MAX_RESULT_NESTING):
            result.ending, result.value = "threw", None
            result.message = f"its result is nested more than {_MAX_RESULT_NESTING} levels deep"
        return result

    @asynccontextmanager
    async def _script_faults(self) -> AsyncIterator[dict[str, str]]:
        """The faults in the DAG's scripts, by step id. As a resource, it is made once for each DAG."""
        from ripper.stepgraph.session import faults_in

        steps = {
            each.name: StepCode(each.config["script"], each.config.get("condition"))
            for each in self._context.dag.nodes
            if isinstance(each, SingleNode) and each.node == STEP_NODE and each.config
        }
        yield await faults_in(self._browser, steps)

    def _will_retry(self, value: Any) -> bool:
        """Whether `value` signals that the page is not ready, and the step has tries left."""
        return (
            self._context.tries < self._max_tries
            and not signals.failure(value, self._dialect)
            and bool(signals.not_ready(value, self._dialect))
        )

    async def _choose_port(self, progress: _Progress, result: ScriptResult) -> str:
        """Return the port that `result` means. If it finishes the step, its value becomes `output`."""
        context, value = self._context, result.value
        # In Scrapewright an error ends the graph, every try's value is kept, and any step can signal failure.
        is_export = self._dialect is Dialect.SCRAPEWRIGHT
        if result.ending == "unmet":
            return self._leave(progress, UNMET)
        if result.ending == "unopened" and result.url:  # no script has run, so no step is to blame
            self._failed = True
            context.note(**{UNOPENED: True})
            return context.fail(result.message, kind=result.kind, status=result.status, then="end")
        if result.ending != "returned":
            then: AfterFailure = "end" if result.ending == "unopened" or is_export else "route"
            return self._fail(result.message, result.kind, result.status, then=then)
        if is_export:
            progress.last = progress.results[context.placement] = value
            self._state.output = isolate(value)
        if self._will_retry(value):
            progress.pending = value
            if self._placement.interval_ms is None:
                await anyio.sleep(DEFAULT_INTERVAL_MS / 1000)
            return RETRY
        can_poll = self._max_tries > 1  # in a step that cannot, a signal is only data
        waiting = signals.not_ready(value, self._dialect)
        cause = signals.failure(value, self._dialect) if can_poll or is_export else None
        if waiting and can_poll and not cause:
            return self._fail(
                f"still not ready ({waiting}) after {self._max_tries} tries (maxIterations)", "timeout"
            )
        if waiting and not can_poll:
            self._warn_cannot_poll(waiting)
        progress.last = progress.results[context.placement] = value
        self._state.output = isolate(value)
        context.note(result=value)
        return self._fail(cause) if cause else self._leave(progress, SUCCESS)

    def _leave(self, progress: _Progress, port: str) -> str:
        """Take `port`, unless it would complete the graph with a result that its schema refuses."""
        target = self._context.dag.placements.get(self._placement.route(port) or "")
        if not isinstance(target, TerminalNode):
            return port
        if target.outcome == "failed":
            return self._fail("its condition is false", port=port) if port == UNMET else port
        schema = progress.step_graph.output_schema
        if schema and (faults := schema_faults(progress.last, schema)):
            listed = " ".join(str(fault).partition("\n")[0] for fault in faults[:10])
            return self._fail(f"the result does not meet outputSchema: {listed}", "invalid", then="end")
        return port

    async def _after_crash(self, progress: _Progress, crash: BrowserCrash) -> str:
        """The page is lost, so start the graph again, up to `maxRetries` times, if it has only read."""
        context = self._context
        session = await self._session(progress)
        await session.clear()
        if sent := progress.sending.first:
            return self._fail(
                f"{crash} after the graph had sent {sent}. {NOT_RUN_AGAIN}", "network", then="end"
            )
        if progress.crashes >= context.settings.max_retries:
            return self._fail(str(crash), "network", then="end")
        self._memory.progress = _Progress(
            progress.step_graph,
            progress.input,
            progress.navigation,
            progress.sending,
            crashes=progress.crashes + 1,
        )
        self._state.output = None
        return self._fail(f"{crash}, so the graph starts again in a new tab", "network", then="restart")

    def _refuse(self, message: str) -> str:
        """End the execution because its input or one of its scripts is invalid."""
        self._context.note(refused=True)
        return self._context.fail(message, kind="invalid", then="end")

    def _fail(
        self,
        cause: str,
        kind: FailureKind = "node",
        status: int | None = None,
        port: str = ERROR,
        then: AfterFailure = "route",
    ) -> str:
        self._failed = True
        step = place(self._context.placement)
        message = prefixed(step, cause, f"That was in {step}.")
        return self._context.fail(message, kind=kind, status=status, port=port, then=then)

    def _warn_cannot_poll(self, signal: str) -> None:
        context = self._context
        warning = (
            f"{place(context.placement)} returned a not-ready signal ({signal}), but cannot poll,"
            ' so it is passed on as data. To poll, set its "maxIterations" above 1.'
        )
        context.note(warning=warning)
        warned = context.local(_RunMemory, scope="run").warned
        if (context.dag.name, context.placement) not in warned:
            warned.add((context.dag.name, context.placement))
            context.log.warning("%s: %s", context.dag.name, warning)

    def _note_pages(self, result: ScriptResult) -> None:
        """Add the step's logs and snapshots to the trace, and set `page` if this is its last try."""
        context = self._context
        if context.tries == 1:
            self._memory.logs, self._memory.opened = [], []
        logs, opened = self._memory.logs, self._memory.opened
        logs += result.logs
        for url, html in result.opened:
            context.visited(url)
            opened.append({"url": url, "snapshot": self._stage_html(html)})
        if logs:
            context.note(logs=logs)
        if opened:
            context.note(opened=opened)
        if result.url and (result.ending != "returned" or not self._will_retry(result.value)):
            context.visited(result.url)
            context.note(url=result.url, snapshot=self._stage_html(result.snapshot or result.html))
            if result.html is not None and absolute(result.url):
                self._state.page = Page(result.url, html=result.html, fetched_at=self._ran_at)

    def _stage_html(self, html: str | None) -> str | None:
        if html is None:
            return None
        secrets = self._context.settings.secrets
        # A snapshot has been redacted once already, and plain HTML has not.
        return self._stage_file(secrets.redact(secrets.restore(html)).encode(errors="replace"), "html")

    def _stage_file(self, content: bytes, suffix: str) -> str:
        """Stage a file named by its content, so that a page that has not changed is kept once."""
        folder = self._context.local(RunFiles, scope="run").run_folder
        path = f"{folder}/steps/{blake2b(content, digest_size=10).hexdigest()}.{suffix}"
        staged = self._context.local(_StagedFiles, scope="item")
        if path not in staged:
            staged.add(path)
            self._context.stage(File(path, content))
        return path
