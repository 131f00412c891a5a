import asyncio
import math
import sys
import threading
from contextlib import asynccontextmanager, contextmanager

import anyio
import pytest

from ripper import DAGBuilder, Records, node
from ripper.engine.deadline import queueing
from ripper.engine.events import StepEnded
from tests.support.running import chain, ended, over, run_graph


@node("t:count", ports=("again", "success"))
def count(state, context):
    state["n"] = state.get("n", 0) + 1
    state.output = {"n": state["n"]}
    return "again" if state["n"] < context.config["to"] else "success"


def looping(to, *, max_steps=None, **bounds):
    builder = DAGBuilder("t:main", max_steps=max_steps)
    builder.node("count", count, {"again": "write", "success": "done"}, config={"to": to}, **bounds)
    return ended(builder.node("write", "jsonl:append", {"success": "count"}))


def test_a_loop_of_5000_iterations_ends_normally(tmp_path):
    ran = run_graph(tmp_path, looping(5001), nodes=[count])
    assert ran.exit_code == 0
    assert ran.records == [{"n": n} for n in range(1, 5001)]


def test_max_iterations_bounds_entries(tmp_path):
    ran = run_graph(tmp_path, looping(10, max_iterations=3), nodes=[count])
    assert (ran.exit_code, len(ran.records)) == (1, 3)
    assert "maxIterations (3)" in ran.failures[0]["message"]


def test_max_steps_fails_the_dag(tmp_path):
    ran = run_graph(tmp_path, looping(100, max_steps=9), nodes=[count])
    assert (ran.exit_code, ran.state["n"]) == (1, 5)
    assert "maxSteps (9)" in ran.summary.error


def test_a_limit_counts_the_iterations_of_a_graph_that_has_no_items(tmp_path):
    ran = run_graph(tmp_path, looping(100), nodes=[count], limit=4)
    assert (ran.exit_code, len(ran.records)) == (0, 4)


@pytest.mark.parametrize(
    ("allowed", "outcome", "tries"), [(3, "completed", 3), (2, "failed", 2), (None, "failed", 1)]
)
def test_retry_runs_a_node_again_within_max_iterations(tmp_path, allowed, outcome, tries):
    @node("t:poll", ports=("success",))
    def poll(state, context):
        state["tries"] = context.tries
        return "success" if context.tries == 3 else "retry"

    dag = ended(
        DAGBuilder("t:main").node("poll", poll, {"success": "done"}, max_iterations=allowed, interval_ms=1)
    )
    ran = run_graph(tmp_path, dag, nodes=[poll])
    assert (ran.summary.outcome, ran.state["tries"]) == (outcome, tries)


async def _cancelled_future(state, context):
    future = asyncio.get_running_loop().create_future()
    future.cancel()
    await future


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda state, context: 1 / 0, "ZeroDivisionError"),
        (lambda state, context: "sucess", 'Did you mean "success"?'),
        (lambda state, context: None, "returned None"),
        (lambda state, context: sys.exit(0), "called exit"),
        (lambda state, context: context.stage({"a": 1}), "stage takes"),
        (lambda state, context: context.stage(Records.of([object()])), "cannot be written as JSON"),
        (_cancelled_future, "was cancelled"),
    ],
)
def test_a_failure_is_never_a_success(tmp_path, function, message):
    bad = node("t:bad", ports=("success",))(function)
    ran = run_graph(tmp_path, chain("t:main", bad), nodes=[bad])
    assert (ran.exit_code, ran.summary.outcome) == (1, "failed")
    assert message in ran.failures[0]["message"]


def test_an_error_route_handles_a_failure_and_can_read_it(tmp_path):
    bad = node("t:bad", ports=("success",))(lambda state, context: 1 / 0)

    @node("t:mend", ports=("success",))
    def mend(state, context):
        state["met"] = context.failure.placement
        return "success"

    builder = DAGBuilder("t:main").node("bad", bad, {"success": "done", "error": "mend"})
    ran = run_graph(tmp_path, ended(builder.node("mend", mend, {"success": "done"})), nodes=[bad, mend])
    assert (ran.exit_code, ran.failures, ran.state["met"]) == (0, [], "bad")


@pytest.mark.parametrize("plain", [True, False])
def test_a_node_that_times_out_fails_and_its_late_writes_are_lost(tmp_path, plain):
    release, wrote = threading.Event(), threading.Event()

    def waits(state, context):
        release.wait()
        state["late"] = True
        wrote.set()
        return "success"

    async def sleeps(state, context):
        await anyio.sleep_forever()

    slow = node("t:slow", ports=("success",))(waits if plain else sleeps)
    dag = ended(DAGBuilder("t:main").node("slow", slow, {"success": "done"}, timeout_ms=200))
    ran = run_graph(tmp_path, dag, nodes=[slow])
    release.set()
    assert not plain or wrote.wait(10)
    assert ran.failures[0]["kind"] == "timeout"
    assert "late" not in ran.state


def test_time_in_a_queue_does_not_count_towards_a_timeout(tmp_path):
    seen = {}

    @node("t:queue", ports=("success",))
    async def queue(state, context):
        seen["before"] = anyio.current_effective_deadline()
        with queueing():
            seen["during"], entered = anyio.current_effective_deadline(), anyio.current_time()
            while (waited := anyio.current_time() - entered) == 0:
                await anyio.lowlevel.checkpoint()
        seen["after"], seen["waited"] = anyio.current_effective_deadline(), waited
        return "success"

    dag = ended(DAGBuilder("t:main").node("queue", queue, {"success": "done"}, timeout_ms=60_000))
    assert run_graph(tmp_path, dag, nodes=[queue]).exit_code == 0
    assert seen["before"] < seen["after"] < seen["during"] == math.inf
    assert seen["after"] - seen["before"] >= seen["waited"] - 1e-6


def test_an_embedded_dag_sees_only_what_is_mapped_and_changes_only_its_outputs(tmp_path):
    @node("t:parent", ports=("success",))
    def parent(state, context):
        state["shared.list"], state["private"], state["stale"] = [1], 2, 3
        return "success"

    @node("t:child", ports=("success",))
    def child(state, context):
        state["mine"].append(2)
        state["input.x"] = "changed"
        state.output = {
            "mine": state["mine"],
            "seen": [k for k in ("private", "urls", "crawler") if k in state],
        }
        return "success"

    builder = DAGBuilder("t:main").node("parent", parent, {"success": "child"})
    outputs = {"got.it": "output", "stale": "unset"}
    builder.embedded_dag(
        "child", "t:child", {"success": "done"}, inputs={"mine": "shared.list"}, outputs=outputs
    )
    dags = ended(builder), chain("t:child", child)
    state = run_graph(tmp_path, *dags, nodes=[parent, child], settings={"input": {"x": 1}}).state
    assert state["got.it"] == {"mine": [1, 2], "seen": ["crawler"]}
    assert (state["shared.list"], state["input.x"], state["stale"]) == ([1], 1, None)


def test_listeners_get_an_event_for_each_step(tmp_path):
    events = []
    run_graph(tmp_path, looping(2), nodes=[count], listeners=[events.append])
    steps = [(e.step.placement, e.step.port) for e in events if isinstance(e, StepEnded)]
    assert steps == [("count", "again"), ("write", "success"), ("count", "success")]


def test_resources_are_opened_once_and_closed_however_their_scope_ends(tmp_path):
    log = []

    @asynccontextmanager
    async def pool():
        async with anyio.create_task_group():
            log.append("open pool")
            await anyio.sleep(0.01)
            yield "pool"
        log.append("close pool")

    @contextmanager
    def tab():
        yield "tab"
        log.append("close tab")

    @node("t:use", ports=("success",))
    async def use(state, context):
        assert await context.resource("pool", pool) == "pool"
        assert await context.resource("tab", tab, scope="dag") == "tab"
        context.spawn(anyio.sleep_forever)
        return "success" if context.item == "a" else "error"

    ran = run_graph(
        tmp_path, over("input.all", {"node": use}), nodes=[use], settings={"input": {"all": ["a", "b"]}}
    )
    assert (ran.summary.succeeded, ran.summary.failed) == (1, 1)
    assert log == ["open pool", "close tab", "close tab", "close pool"]


@pytest.mark.parametrize("scope", ["run", "dag"])
def test_a_background_task_that_raises_fails_its_scope(tmp_path, scope):
    @node("t:spawn", ports=("success",))
    async def spawn(state, context):
        raised = anyio.Event()

        async def task():
            raised.set()
            raise ValueError("lost")

        context.spawn(task, scope=scope)
        await raised.wait()
        return "success"

    ran = run_graph(tmp_path, chain("t:main", spawn), nodes=[spawn])
    assert ran.exit_code == 1
    assert "lost" in ran.summary.error
