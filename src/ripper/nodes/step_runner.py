"""What `browser:step` does: one try of a step, recorded for replay, and the port that its outcome means."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import anyio

from ripper.browser.script import BrowserCrash, ScriptResult, StepCode
from ripper.engine.context import Context
from ripper.engine.item import canonical
from ripper.engine.state import State, isolate
from ripper.errors import FailureKind, InputError, NodeError
from ripper.graph.model import ERROR, RETRY, SUCCESS, SingleNode, TerminalNode
from ripper.http.request import Request
from ripper.http.response import Response
from ripper.http.urls import absolute, checked
from ripper.nodes.fetching import live_ids
from ripper.nodes.step_input import bounds_of, checked_input, target_of
from ripper.nodes.templates import names_its_host
from ripper.page import Page
from ripper.schemacheck import schema_faults
from ripper.stepgraph import signals
from ripper.stepgraph.conversion import STEP_NODE, UNMET, header_of
from ripper.stepgraph.model import DEFAULT_INTERVAL_MS, StepGraph, place
from ripper.store.effects import File
from ripper.values import decode, encode

if TYPE_CHECKING:
    from ripper.browser.pool import Browser
    from ripper.stepgraph.session import StepSession

_RECORD_VERSION = 1


@dataclass
class _Progress:
    """How far one execution has come."""

    step_graph: StepGraph
    input: Any
    visit: Request
    last: Any = None
    results: dict[str, Any] = field(default_factory=dict)
    pending: Any = None  # what the step's own try before this one returned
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


class _KeptFiles(set[str]):
    """The paths of the snapshots and screenshots that one item has staged."""


class StepRunner:
    """One try of one `browser:step` placement."""

    def __init__(self, state: State, context: Context, browser: Browser) -> None:
        placement = context.dag.placements[context.placement]
        assert isinstance(placement, SingleNode)
        self._state, self._context, self._browser, self._placement = state, context, browser, placement
        self._tries = placement.max_iterations or 1
        self._failed = False
        self._memory = context.local(_DagMemory, scope="dag")

    async def port(self, default: Callable[[], Request]) -> str:
        """`default` gives the page to open in a DAG that has no `targetUrl`."""
        context = self._context
        try:
            progress = self._memory.progress = self._memory.progress or self._begin(default)
        except InputError as error:
            return self._refuse(f"{place(context.placement)}: {error}")
        try:
            attempt = await self._recorded(progress)
        except BrowserCrash as crash:
            return await self._after_crash(progress, crash)
        if attempt.ending == "refused":
            return self._refuse(attempt.message)
        self._note_pages(attempt)
        port = await self._judge(progress, attempt)
        if self._failed and (picture := await (await self._stage(progress)).screenshot(attempt)):
            context.note(screenshot=self._keep(picture, "png"))
        return port

    def _begin(self, default: Callable[[], Request]) -> _Progress:
        state, context = self._state, self._context
        headers = context.local(_RunMemory, scope="run").graphs
        step_graph = headers.get(context.dag.name) or headers.setdefault(
            context.dag.name, header_of(context.dag)
        )
        mapped = context.item is None or state.was_given("input")
        given = checked_input(step_graph, state.get("input") if mapped else context.item)
        if not step_graph.target_url:
            return _Progress(step_graph, given, default())
        url = target_of(step_graph, given, context.settings.base_url)
        visit = Request(
            url, trusted=names_its_host(step_graph.target_url), may_redirect=bounds_of(step_graph, url)
        )
        return _Progress(step_graph, given, visit)

    async def _stage(self, progress: _Progress) -> StepSession:
        from ripper.stepgraph.session import StepSession

        name, timeout_ms = progress.step_graph.name, progress.step_graph.timeout_ms
        return await self._context.resource(
            "browser.stage", lambda: StepSession(self._browser, name, timeout_ms), scope="dag"
        )

    async def _recorded(self, progress: _Progress) -> ScriptResult:
        """The try, made now or, in a replay, as it was made then with the same code and the same globals."""
        from ripper.browser.render import stored_or_made

        context = self._context
        first = context.tries == 1
        code = StepCode(context.config["script"], context.config.get("condition") if first else None)
        names = {
            "__input__": progress.input,
            "__lastResult__": progress.last if first else progress.pending,
            "__stepResults__": progress.results,
        }
        url = checked(progress.visit.url)
        what = context.settings.secrets.redact(canonical([code.script, code.condition, names]).decode())
        name = live_ids(context).next_id("STEP", context.placement, what.encode())

        async def make() -> Response:
            attempt = await self._attempt(progress, code, names)
            return Response(url, body=encode({"version": _RECORD_VERSION, "attempt": vars(attempt)}))

        response = await stored_or_made(
            self._browser.scheduler, Request(url, live_id=name), f"step {name}", make
        )
        record = decode(response.body) if response.body else {}
        if record.get("version") == _RECORD_VERSION:
            return ScriptResult(**record["attempt"])
        cause = (
            "the network is off, and no result was recorded for this script and input. Run the graph again"
        )
        return ScriptResult("unopened", message=cause, kind="missing")

    async def _attempt(self, progress: _Progress, code: StepCode, names: dict[str, Any]) -> ScriptResult:
        context, stage = self._context, await self._stage(progress)
        if stage.tab is None:
            if faults := await context.resource(("browser.faults", context.dag.name), self._script_faults):
                return ScriptResult("refused", message=faults)
            try:
                await stage.open(progress.visit)
            except BrowserCrash:
                raise
            except NodeError as error:
                html = await stage.tab.snapshot() if stage.tab and error.kind == "http" else None
                return ScriptResult(url=progress.visit.url, html=html).fail(error, "unopened")
        return await stage.attempt(code, names, self._goes_on)

    @asynccontextmanager
    async def _script_faults(self) -> AsyncIterator[str]:
        from ripper.stepgraph.session import faults_in

        steps = {
            each.name: StepCode(each.config["script"], each.config.get("condition"))
            for each in self._context.dag.nodes
            if isinstance(each, SingleNode) and each.node == STEP_NODE and each.config
        }
        faults = await faults_in(self._browser, steps)
        yield "\n".join(f"{place(name)}: {fault}" for name, fault in faults.items())

    def _goes_on(self, value: Any) -> bool:
        return (
            self._context.tries < self._tries
            and not signals.failure(value)
            and bool(signals.not_ready(value))
        )

    async def _judge(self, progress: _Progress, attempt: ScriptResult) -> str:
        context, value = self._context, attempt.value
        if attempt.ending == "unmet":
            return self._leave(progress, UNMET)
        if attempt.ending != "returned":
            if attempt.ending == "unopened":
                context.end_failed()
            return self._fail(attempt.message, attempt.kind, attempt.status)
        if self._goes_on(value):
            progress.pending = value
            if self._placement.interval_ms is None:
                await anyio.sleep(DEFAULT_INTERVAL_MS / 1000)
            return RETRY
        waiting, cause = signals.not_ready(value), signals.failure(value) if self._tries > 1 else None
        if waiting and self._tries > 1 and not cause:
            return self._fail(
                f"still not ready ({waiting}) after {self._tries} tries (maxIterations)", "timeout"
            )
        if waiting and self._tries == 1:
            self._warn(waiting)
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
            self._context.end_failed()
            listed = " ".join(str(fault).partition("\n")[0] for fault in faults[:10])
            return self._fail(f"the result does not meet outputSchema: {listed}", "invalid")
        return port

    async def _after_crash(self, progress: _Progress, crash: BrowserCrash) -> str:
        context = self._context
        await (await self._stage(progress)).clear()
        if progress.crashes >= context.settings.max_retries:
            context.end_failed()
            return self._fail(str(crash), "network")
        self._memory.progress = _Progress(
            progress.step_graph, progress.input, progress.visit, crashes=progress.crashes + 1
        )
        self._state.output = None
        context.start_over()
        return self._fail(f"{crash}, so the graph starts again in a new tab", "network")

    def _refuse(self, message: str) -> str:
        self._context.end_failed()
        self._context.note(refused=True)
        return self._context.fail(message, kind="invalid")

    def _fail(
        self, cause: str, kind: FailureKind = "node", status: int | None = None, port: str = ERROR
    ) -> str:
        self._failed = True
        return self._context.fail(
            f"{place(self._context.placement)}: {cause}", kind=kind, status=status, port=port
        )

    def _warn(self, signal: str) -> None:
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

    def _note_pages(self, attempt: ScriptResult) -> None:
        context = self._context
        if context.tries == 1:
            self._memory.logs, self._memory.opened = [], []
        logs, opened = self._memory.logs, self._memory.opened
        logs += attempt.logs
        for url, html in attempt.opened:
            context.visited(url)
            opened.append({"url": url, "snapshot": self._keep_html(html)})
        context.note(**{key: each for key, each in {"logs": logs, "opened": opened}.items() if each})
        if attempt.url and (attempt.ending != "returned" or not self._goes_on(attempt.value)):
            context.visited(attempt.url)
            context.note(url=attempt.url, snapshot=self._keep_html(attempt.html))
            if attempt.html is not None and absolute(attempt.url):
                self._state.page = Page(attempt.url, html=attempt.html)

    def _keep_html(self, html: str | None) -> str | None:
        if html is None:
            return None
        return self._keep(self._context.settings.secrets.redact(html).encode(errors="replace"), "html")

    def _keep(self, content: bytes, suffix: str) -> str:
        """Stage a file named by its content, so that a page that has not changed is kept once."""
        path = f"{self._context.run_folder}/steps/{blake2b(content, digest_size=10).hexdigest()}.{suffix}"
        staged = self._context.local(_KeptFiles, scope="item")
        if path not in staged:
            staged.add(path)
            self._context.stage(File(path, content))
        return path
