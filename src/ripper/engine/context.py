"""What a node is given beside its state."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from ripper.engine.lifetime import Factory, Lifetime
from ripper.engine.protocols import Commit, Effect, Failure, Outcome, Staged
from ripper.errors import FailureKind, NodeError
from ripper.page import Page

if TYPE_CHECKING:
    import httpx

    from ripper.engine.execution import Execution
    from ripper.engine.plan import Call
    from ripper.graph.model import DAG
    from ripper.settings.model import Settings

T = TypeVar("T")
Scope = Literal["run", "dag"]


class Context:
    """One entry of one placement."""

    __slots__ = ("_call", "_cause", "_detail", "_effects", "_execution", "tries")

    def __init__(self, execution: Execution, call: Call) -> None:
        self.tries = 1  # counts up each time that the node returns "retry"
        self._execution = execution
        self._call = call
        self._effects: list[Effect] = []
        self._detail: dict[str, Any] = {}
        self._cause: Failure | None = None

    @property
    def config(self) -> Mapping[str, Any]:
        """The placement's `config`, shared by all items: do not change it."""
        return self._call.config

    @property
    def prepared(self) -> Any:
        """What the node's `prepare` made of the config."""
        return self._call.prepared

    @property
    def settings(self) -> Settings:
        return self._execution.engine.settings

    @property
    def dag(self) -> DAG:
        return self._execution.plan.dag

    @property
    def placement(self) -> str:
        return self._call.placement.name

    @property
    def item(self) -> Any:
        """The innermost scatter's item; None outside any scatter."""
        return self._execution.item.value

    @property
    def key(self) -> bytes:
        """The item's key, the same in every run."""
        return self._execution.item.key

    @property
    def failure(self) -> Failure | None:
        """The latest failure in this execution, for a node on an `error` route."""
        return self._execution.cause

    @property
    def log(self) -> logging.LoggerAdapter[Any]:
        return self._execution.engine.log

    @property
    def http(self) -> httpx.AsyncClient:
        """A client with the run's cookies, politeness and retries. Its requests always go live."""
        if "http" not in self.item_memory:
            self.item_memory["http"] = self._execution.engine.services.http_client(self.key)
        client: httpx.AsyncClient = self.item_memory["http"]
        return client

    @property
    def memory(self) -> dict[str, Any]:
        """Scratch space that lasts for this execution of the DAG."""
        return self._execution.memory

    @property
    def item_memory(self) -> dict[str, Any]:
        """Scratch space that lasts as long as the item, through the DAGs that it embeds."""
        return self._execution.item.memory

    @property
    def run_memory(self) -> dict[str, Any]:
        """Scratch space for the run. Each worker has its own, and a resumed run starts with none."""
        return self._execution.engine.memory

    @property
    def run_folder(self) -> str:
        """The folder under `<out>` for files that should last only as long as this run is kept."""
        return self._execution.engine.run_folder

    def service(self, kind: type[T]) -> T:
        return self._execution.engine.services.get(kind)

    def stage(self, effect: Effect) -> None:
        """Ask for a write. It happens once, with the item's outcome or at the next back-edge."""
        if not isinstance(effect, Effect):
            raise TypeError(f"stage takes ripper.Records or ripper.File, not {type(effect).__name__}")
        self._effects.append(effect)

    def fail(
        self,
        message: str,
        *,
        kind: FailureKind = "node",
        status: int | None = None,
        port: str = "error",
        reported: bool = False,
    ) -> str:
        """Give the cause that failures.json shows if `port` leads to failure, and return `port`.

        `reported` says that `report_failure` has listed the cause already.
        """
        self._cause = Failure(None, self.placement, kind, message, status, self.tries, reported=reported)
        return port

    def end_failed(self) -> None:
        """If this node takes `error`, fail the DAG there, whatever the port is wired to."""
        self._execution.after_step = "fail"

    def start_over(self) -> None:
        """Go back to the DAG's entrypoint next, with its loop bounds reset. The node must bound how often."""
        self._execution.after_step = "restart"

    async def report_failure(self, item: Any, error: NodeError, referrer: str | None = None) -> None:
        """List in failures.json something that is no scatter's item, such as a page that a crawl lost."""
        owner = self._execution.item
        key = owner.key_for(self._execution.path_to(self.placement), item)
        failure = Failure(
            item, self.placement, error.kind, str(error), error.status, error.attempts, referrer
        )
        await self._execution.engine.journal.commit(Commit(key, owner.key, item, outcome=Outcome(failure)))

    async def observe(self, *facts: object) -> None:
        """Put facts in the journal at once. Unlike effects they have no key, so a resume tells them again."""
        await self._execution.engine.journal.observe(facts)

    def note(self, **detail: Any) -> None:
        """Add JSON values to this step's entry in the item's trace."""
        self._detail.update(detail)

    def visited(self, url: str) -> None:
        """Add a page to the item's trace."""
        self._execution.item.last_url = url
        self._detail.setdefault("pages", []).append(url)

    async def resource(self, key: Hashable, factory: Factory[T], *, scope: Scope = "run") -> T:
        """The value of the context manager `factory()`, entered once for `key` and left when `scope` ends."""
        return await self._lifetime(scope).resource(key, factory)

    def spawn(self, task: Callable[[], Awaitable[object]], *, scope: Scope = "run") -> None:
        """Run `task()` in the background until `scope` ends. If it raises, that scope ends as failed."""
        self._lifetime(scope).spawn(task)

    def _lifetime(self, scope: Scope) -> Lifetime:
        if scope not in ("run", "dag"):
            raise ValueError(f'scope must be "run" or "dag", not {scope!r}')
        return self._execution.lifetime() if scope == "dag" else self._execution.engine.lifetime


def hand_over(context: Context) -> tuple[Failure | None, dict[str, Any]]:
    """Move what a node staged to its item, and give the cause and the detail that it left."""
    if context._effects:
        execution = context._execution
        item, path = execution.item, execution.path_to(context.placement)
        dag, placement = item.output_from or (context.dag.name, context.placement)
        page = execution.state.get("page")
        url = page.url if isinstance(page, Page) else None
        item.effects += [Staged(item.next_slot(path), each, dag, placement, url) for each in context._effects]
    return context._cause, context._detail
