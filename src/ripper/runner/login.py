"""Runs `session.dag`: before the entry DAG, and again whenever the scheduler finds that the session ended.

The DAG gets an engine of its own, in this process. Nothing of it is journalled or stored, since its pages and
its output hold the token. So a resumed run logs in anew, and a run with no network does not log in at all.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from hashlib import blake2b

from ripper.engine.backlog import MemoryQueues
from ripper.engine.engine import Engine
from ripper.engine.item import canonical
from ripper.engine.protocols import ROOT, Commit, Failure, Outcome, QueuePage
from ripper.engine.state import State
from ripper.errors import NodeError
from ripper.fetch.headers import header_fault
from ripper.fetch.scheduler import Scheduler
from ripper.fetch.session import PLACEHOLDER
from ripper.graph.model import DAG, SUCCESS, EmbeddedDAGNode, ScatterNode, SingleNode
from ripper.http.outages import prefixed
from ripper.nodes.templates import as_text
from ripper.project.model import Project


class _NoJournal:
    def __init__(self) -> None:
        self._queues = MemoryQueues()

    async def finished(self, key: bytes) -> Outcome | None:
        return None

    async def commit(self, commit: Commit) -> None:
        self._queues.add(commit)

    async def enqueued(self, queue: bytes, after: int, count: int, lane: str | None) -> QueuePage:
        return self._queues.read(queue, after, count, lane)

    async def observe(self, facts: Sequence[object]) -> None:
        pass


async def start_session(engine: Engine, scheduler: Scheduler) -> None:
    """Run `session.dag`, if there is one and the network is on. Raises NodeError if the login fails."""
    if (dag := engine.settings.session.dag) and not scheduler.offline:
        await scheduler.session.start(partial(_log_in, engine, dag))


async def run_logged_in(engine: Engine, scheduler: Scheduler, entry: str, state: State) -> Outcome:
    """Log in, and then run the entry DAG. A login that fails is journalled as that DAG's failure."""
    try:
        await start_session(engine, scheduler)
    except NodeError as error:
        failure = Failure(engine.settings.session.dag, "session.dag", error.kind, str(error), error.status)
        outcome = Outcome(failure, outer=True)
        await engine.journal.commit(Commit(ROOT, None, None, outcome=outcome))
        return outcome
    return await engine.run(entry, state)


async def _log_in(run_engine: Engine, dag: str) -> dict[str, str]:
    settings = run_engine.settings
    engine = replace(
        run_engine, journal=_NoJournal(), workers=None, listeners=(), limit=None, keep_output=None
    )
    state = State({"crawler": settings.crawler_json, "input": dict(settings.input)})
    async with engine.running():
        failure = (await engine.run(dag, state)).failure
    if failure:
        place = f'the login {dag} failed at "{failure.placement}"'
        cause = prefixed(place, failure.message, f"So {place}.")
        raise NodeError(cause, kind="session", status=failure.status)
    values = {}
    for path in _named_paths(engine):
        source = path.replace("session", "output", 1)
        values[path] = text = as_text(state.get(source)).strip()
        if not text or header_fault("Name", text):
            fault = "holds a line break or a control character" if text else "is not set"
            cause = f"a header needs {{{{{path}}}}}, but after the login {dag}, {source} {fault}"
            raise NodeError(cause, kind="session")
    return values


def _named_paths(engine: Engine) -> set[str]:
    """The paths under `session` that the headers of the settings and of the placements name."""
    placements = (each for dag in engine.dispatcher.dags.values() for each in dag.nodes)
    configured = [(each.config or {}).get("headers") for each in placements if isinstance(each, SingleNode)]
    return {
        path
        for headers in (dict(engine.settings.headers), *configured)
        for path in PLACEHOLDER.findall(as_text(headers))
    }


def account_of(project: Project) -> str:
    """A name for whoever the run logs in as, which keeps accounts apart in the cache. Empty with no login."""
    settings = project.settings
    if settings.session.dag:
        steps = [each for _, each in _own_placements(project, project.dispatcher.dags[settings.session.dag])]
    else:
        steps = [
            each for dag, each in _own_placements(project, project.entry) if _may_log_in(project, dag, each)
        ]
    if not steps:
        return ""
    described = canonical([[(each.node, each.config) for each in steps], dict(settings.input)])
    return blake2b(described, digest_size=6).hexdigest()


def _own_placements(project: Project, dag: DAG) -> Iterator[tuple[DAG, SingleNode]]:
    """The nodes that run outside any scatter of `dag`."""
    for placement in dag.nodes:
        if isinstance(placement, SingleNode):
            yield dag, placement
        elif isinstance(placement, EmbeddedDAGNode):
            yield from _own_placements(project, project.dispatcher.dags[placement.dag])


def _may_log_in(project: Project, dag: DAG, placement: SingleNode) -> bool:
    """Whether a placement may be there to get cookies, which then change what later pages show."""
    node, config = project.dispatcher.nodes[placement.node], placement.config or {}
    if not node.is_built_in:
        return bool(project.settings.input and project.settings.secrets.credentials)
    if node.role != "fetch":
        return node.role == "submit"
    after = dag.placements.get(placement.outputs.get(SUCCESS, ""))
    is_unread = isinstance(after, ScatterNode | EmbeddedDAGNode) or (
        isinstance(after, SingleNode) and project.dispatcher.nodes[after.node].role in ("fetch", "crawl")
    )
    return is_unread or "form" in config or "json" in config
