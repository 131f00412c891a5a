import tempfile
from contextvars import ContextVar
from pathlib import Path

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ripper import DAGBuilder, Page, node
from ripper.engine import gather
from tests.support.running import ANY_END, PARTITION, chain, ended, over, run_graph
from tests.support.scale import scaled

COLLECT = {"strategy": "collect", "field": "output", "target": "all"}


def giving(make):
    @node("t:give", ports=("success",))
    def give(state, context):
        state["source"] = make()
        return "success"

    return give


@node("t:echo")
async def echo(state, context):
    await anyio.sleep(0.001 * (hash(str(context.item)) % 3))
    state.output = context.item
    return "success"


def scatter(folder, make, body, **options):
    give = giving(make)
    return run_graph(folder, over("source", {"node": body}, first=give, **options), nodes=[give, body])


def test_an_item_sees_no_context_variable_that_an_earlier_one_set(tmp_path):
    variable, seen = ContextVar("variable", default=None), []

    @node("t:mark")
    def mark(state, context):
        seen.append(variable.get())
        if context.item % 2:
            variable.set(context.item)
        return "success"

    scatter(tmp_path, lambda: range(6), mark, concurrency=1)
    assert seen == [None] * 6


def test_a_generators_items_stay_within_capacity_and_a_slow_one_holds_up_no_free_slot(tmp_path):
    total, capacity = scaled(20_000, 200_000), 16
    pulled = done = most = 0
    rest_done = []

    def source():
        nonlocal pulled, most
        rest_done.append(anyio.Event())
        for n in range(total):
            pulled += 1
            most = max(most, pulled - done)
            yield n

    @node("t:work")
    async def work(state, context):
        nonlocal done
        if context.item == 0:
            await rest_done[0].wait()
        elif context.item < 100:
            await anyio.sleep(0.01)
        done += 1
        if done == total - 1:
            rest_done[0].set()
        return "success"

    ran = scatter(tmp_path, source, work, reservoir={"capacity": capacity}, concurrency=99, gather=PARTITION)
    assert (ran.summary.succeeded, most) == (total, capacity)
    assert list(ran.state["good"]) == list(range(total))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["ok", "slow", "raise", "error", "odd"])), st.integers(1, 5))
def test_each_item_lands_in_exactly_one_partition(kinds, concurrency):
    @node("t:act")
    async def act(state, context):
        await anyio.sleep(0.002 if context.item == "slow" else 0)
        if context.item == "raise":
            raise KeyError("x")
        return {"ok": "success", "slow": "success"}.get(context.item, context.item)

    with tempfile.TemporaryDirectory() as folder:
        ran = scatter(Path(folder), lambda: kinds, act, gather=PARTITION, concurrency=concurrency)
    assert ran.state["good"] == [kind for kind in kinds if kind in ("ok", "slow")]
    assert ran.state["bad"] == [kind for kind in kinds if kind not in ("ok", "slow")]
    assert sorted(failure["item"] for failure in ran.failures) == sorted(ran.state["bad"])


@pytest.mark.parametrize(
    ("items", "port"),
    [
        ([], "empty"),
        (["success"], "all-success"),
        (["error"], "all-error"),
        (["success", "error"], "partial"),
    ],
)
def test_the_port_reflects_the_items_outcomes(tmp_path, items, port):
    act = node("t:act")(lambda state, context: context.item)
    events = []
    dag = over("input.items", {"node": act})
    run_graph(tmp_path, dag, nodes=[act], settings={"input": {"items": items}}, listeners=[events.append])
    assert events[-1].step.port == port


@pytest.mark.parametrize("kept", [10_000, 3])
def test_collected_values_are_in_source_order_in_memory_and_on_disk(tmp_path, monkeypatch, kept):
    monkeypatch.setattr(gather, "KEPT_IN_MEMORY", kept)
    values = [{"n": n, "text": "a\nb"} for n in range(20)]
    found = scatter(tmp_path, lambda: iter(values), echo, gather=COLLECT).state["all"]
    assert (list(found), found[-1], found[2:4], len(found)) == (values, values[-1], values[2:4], 20)


def test_pages_cross_a_worker_boundary_and_other_objects_fail_their_item(tmp_path):
    ran = scatter(
        tmp_path,
        lambda: [Page("http://a.test/", html="<title>A"), object()],
        echo,
        gather=COLLECT,
        container="worker",
    )
    assert [page.title for page in ran.state["all"]] == ["A"]
    assert "must be JSON or a page" in ran.failures[0]["message"]


@pytest.mark.parametrize(
    ("source", "message"), [(None, "is not set"), ("abc", "is a str"), ({"a": 1}, "is a dict")]
)
def test_a_source_that_is_no_list_fails_the_dag(tmp_path, source, message):
    ran = scatter(tmp_path, lambda: source, echo)
    assert ran.exit_code == 1
    assert message in ran.failures[0]["message"]


def test_a_source_that_raises_takes_error_after_its_items_have_ended(tmp_path):
    async def source():
        yield 1
        yield 2
        raise OSError("gone")

    ran = scatter(tmp_path, source, echo, gather=COLLECT)
    assert (ran.exit_code, ran.state["all"]) == (1, [1, 2])
    assert "gone" in ran.summary.error


def test_an_open_ended_source_ends_only_when_it_is_dry_with_nothing_in_flight(tmp_path, caplog):
    closed = []

    async def source():
        try:
            yield 0.5
            await anyio.sleep(0.4)
            yield 0
            await anyio.sleep_forever()
        finally:
            closed.append(True)

    @node("t:wait")
    async def wait(state, context):
        await anyio.sleep(context.item)
        return "success"

    ran = scatter(tmp_path, source, wait, reservoir={"idleMs": 200})
    assert (ran.exit_code, ran.summary.succeeded, closed) == (0, 2, [True])
    assert "idleMs" in caplog.text


def test_one_item_never_sees_anothers_writes(tmp_path):
    @node("t:mark")
    def mark(state, context):
        for path in ("mapped", "input.list", "currentItem"):
            state[path].append(1)
        state.output = [state[path] for path in ("mapped", "input.list", "currentItem")]
        return "success"

    give = giving(lambda: [[]] * 3)
    dag = over("source", {"node": mark}, first=give, inputs={"mapped": "input.list"}, gather=COLLECT)
    ran = run_graph(tmp_path, dag, nodes=[give, mark], settings={"input": {"list": []}})
    assert ran.state["all"] == [[[1], [1], [1]]] * 3


def nested(folder, groups, **options):
    @node("t:open", ports=("success",))
    def open_group(state, context):
        state["inner"] = list(context.item)
        return "success"

    @node("t:leaf", ports=("success",))
    def leaf(state, context):
        state.output = 10 // context.item
        return "success"

    group = DAGBuilder("t:group").node("open", open_group, {"success": "each"})
    group.scatter("each", "inner", {"dag": "t:leaf"}, {**ANY_END, "all-error": "failed"}).terminal(
        "failed", "failed"
    )
    dags = over("input.groups", {"dag": "t:group"}), ended(group), chain("t:leaf", leaf, "jsonl:append")
    return run_graph(
        folder, *dags, nodes=[open_group, leaf], settings={"input": {"groups": groups}}, **options
    )


def test_counts_go_by_innermost_items_and_outer_ones_that_fail_by_themselves(tmp_path):
    ran = nested(tmp_path, [[1, 2, 2], [0, 5], [0], 7, []])
    assert (ran.summary.succeeded, ran.summary.failed) == (4, 3)
    assert sorted(failure["item"] for failure in ran.failures) == [0, 0, 7]
    assert sorted(ran.records) == [2, 5, 5, 10]


def test_a_limit_counts_innermost_items(tmp_path):
    ran = nested(tmp_path, [[1, 2], [5, 10], 7], limit=3)
    assert (ran.records, ran.summary.failed, ran.exit_code) == ([10, 5, 2], 0, 0)


def test_a_stuck_host_at_the_head_of_a_long_list_starves_no_other(tmp_path):
    urls = [
        f"http://{host}.test/{n}" for host, count in (("stuck", 3000), ("quick", 5)) for n in range(count)
    ]
    last_done = []

    def source():
        last_done.append(anyio.Event())
        return urls

    @node("t:visit")
    async def visit(state, context):
        if context.item == urls[-1]:
            last_done[0].set()
        elif "stuck" in context.item:
            await last_done[0].wait()
        return "success"

    assert scatter(tmp_path, source, visit, gather=PARTITION).state["good"] == urls
