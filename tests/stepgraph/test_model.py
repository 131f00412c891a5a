"""The service format: what is refused, what it becomes as a DAG, and that nothing is lost on the way back."""

import json
from dataclasses import replace

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ripper import DAGDocument
from ripper.errors import InputError
from ripper.graph import edit
from ripper.nodes.step_input import checked_input, target_of
from ripper.stepgraph import signals
from ripper.stepgraph.conversion import from_dag, to_dag
from ripper.stepgraph.parser import parse_step_graph, parse_step_graphs
from tests.support.steps import service, step

URL = "https://shop.test/"
PAGING = service(
    URL,
    step("open", on_success="read", condition="ready"),
    step("read", on_success="next", maxIterations=3),
    step("next", on_success="read", condition="more", maxIterations=1),
    config={"maxStepIterations": 20},
)


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        (
            [step("a", on_success="secnod"), step("second")],
            'step "a": onSuccess leads to "secnod", which is no',
        ),
        ([step("a"), step("b")], 'step "b": it is an orphan'),
        ([step("a", on_success="b"), step("b"), step("b")], 'step "b": duplicate id'),
        ([step("a", on_success="SELF")], 'step "a": onSuccess is "SELF"'),
        ([step("a", on_failure="a")], 'step "a": onFailure is "a", but a step cannot lead to itself'),
        ([step("a", "", "b", "b"), step("b", "", "a", "a")], 'step "b": no path leads from it to TERMINATE'),
        ([step("TERMINATE")], "reserved"),
        ([step("a", maxIterations=0)], 'step "a": maxIterations: must be at least 1'),
        ([{"id": "a"}], 'step "a": the key "script" is missing'),
        (["a"], "step number 1: must be an object"),
        ([], "steps: must not be empty"),
    ],
)
def test_a_broken_service_is_refused_by_step(steps, fault):
    with pytest.raises(InputError) as refusal:
        parse_step_graph(service(URL, *steps), "x.steps.json")
    assert fault in str(refusal.value)
    assert str(refusal.value).startswith("x.steps.json: ")


def test_all_faults_of_a_list_are_reported_at_once():
    broken = service(URL, step("a", on_success="b"), name="other", inputSchema={"type": "text"})
    with pytest.raises(InputError) as refusal:
        parse_step_graphs([PAGING, broken, PAGING])
    assert [fault.place for fault in refusal.value.faults] == [
        'service "other": inputSchema: type',
        'service "other": step "a"',
        "",
    ]


def test_only_the_target_of_a_back_edge_is_raised_and_only_a_loop_ends_by_its_condition():
    dag = to_dag(parse_step_graph(PAGING))
    steps = dag.nodes[:3]
    assert dag.max_steps == 20
    assert [each.max_iterations for each in steps] == [None, 20, None]
    assert [dag.placements[each.outputs["unmet"]].outcome for each in steps] == [
        "failed",
        "failed",
        "completed",
    ]


@st.composite
def services(draw):
    ids = draw(st.lists(st.sampled_from(["a", "B", "1", "é /x"]), min_size=1, max_size=4, unique=True))
    steps = []
    for id, following in zip(ids, [*ids[1:], None], strict=True):
        edge = st.sampled_from([*(each for each in ids if each != id), "TERMINATE", None])
        optional = {
            "name": st.sampled_from(["Name", "", None]),
            "condition": st.sampled_from(["x", "", None]),
            "maxIterations": st.sampled_from([1, 2, 50, 99, None]),
            "intervalMs": st.sampled_from([0, 250, None]),
            "onSuccess": edge,
            "onFailure": edge,
            "@id": st.just({"kept": [None]}),
        }
        keys = draw(st.fixed_dictionaries({"script": st.sampled_from(["", "return 1"])}, optional=optional))
        steps.append(
            {"id": id, **keys}
            | ({draw(st.sampled_from(["onSuccess", "onFailure"])): following} if following else {})
        )
    optional = {
        "config": st.sampled_from([None, {}, {"maxStepIterations": 2, "other": True}]),
        "inputSchema": st.sampled_from([None, {}]),
        "createdAt": st.just(7),
    }
    return service(URL, *steps, **draw(st.fixed_dictionaries({}, optional=optional)))


@given(services())
@settings(derandomize=True, deadline=None, max_examples=60)
def test_conversion_through_a_document_loses_nothing(written):
    try:
        parsed = parse_step_graph(written)
    except InputError:
        assume(False)
    assert from_dag(DAGDocument.loads(DAGDocument.serialize(to_dag(parsed)))).as_json() == written


def test_edits_to_the_document_reach_the_service():
    dag = to_dag(parse_step_graph(PAGING))
    dag = edit.replace(replace(dag, max_steps=9), "read", replace(dag.placements["read"], max_iterations=70))
    exported = from_dag(dag)
    assert (exported.max_step_iterations, exported.step("read").max_iterations) == (9, 70)


def test_a_document_that_no_service_can_express_is_refused():
    dag = to_dag(parse_step_graph(PAGING))
    step = dag.placements["open"]
    dag = edit.replace(dag, "open", replace(step, outputs={**step.outputs, "unmet": "next"}))
    with pytest.raises(InputError, match='step "open": its port "unmet"'):
        from_dag(dag)


@pytest.mark.parametrize("key", ["done", "ready", "complete", "finished", "loading", "generating"])
def test_each_signal_requests_another_try_by_one_boolean_only(key):
    waiting = key in ("loading", "generating")
    assert signals.not_ready({key: waiting}) == f"{key}: {json.dumps(waiting)}"
    assert not any(signals.not_ready({key: value}) for value in (not waiting, int(waiting), None, "false"))


def test_only_failed_true_and_an_error_that_is_not_empty_are_failures():
    assert [signals.failure({"error": error}) for error in ("gone", {"code": 4})] == ["gone", '{"code": 4}']
    assert signals.failure({"failed": True})
    assert not any(
        map(signals.failure, ({"failed": False}, {"failed": 3}, {"error": ""}, {"error": []}, False, None))
    )


@pytest.mark.parametrize(
    ("template", "value", "url"),
    [
        ("/find?q={{q}}&n={{n}}#/{{q}}", {"q": "a&b/é"}, "find?q=a%26b%2F%C3%A9&n=5#/a%26b%2F%C3%A9"),
        ("/{{q}}", "a plain item", "a%20plain%20item"),
        ("/?sort={{sort}}", {}, "?sort="),
    ],
)
def test_the_target_is_filled_from_the_input_and_its_defaults(template, value, url):
    schema = {"properties": {"n": {"default": 5}, "sort": {}}}
    parsed = parse_step_graph(service(template, step("a"), inputSchema=schema))
    assert target_of(parsed, checked_input(parsed, value), URL) == URL + url
