import pytest

from ripper import InputError, node
from ripper.testing import run_dag, run_node
from tests.support.running import ROOT


def test_a_node_runs_on_given_html():
    @node("t:heading", ports=("success", "empty"))
    def heading(state, context):
        found = state.page.tree.css_first(context.config["css"])
        state.output = found and found.text()
        return "success" if found else "empty"

    assert run_node(heading, "<h1>Tea", config={"css": "h1"}).output == "Tea"
    assert run_node(heading, "<p>", config={"css": "h1"}).port == "empty"
    failed = run_node(heading, "<p>")
    assert (failed.port, failed.outcome, failed.failures[0].message) == ("error", "failed", "KeyError: 'css'")


def test_a_node_is_found_by_name_and_its_config_is_checked():
    assert run_node("shop:count-stock", state={"output": {"stock": "Sold out"}}, folder=ROOT).output == {
        "stock": 0
    }
    assert run_node("jsonl:append", state={"output": [1, 2]}).records == [1, 2]
    with pytest.raises(InputError, match="bad regex"):
        run_node("flow:switch", config={"from": "a", "cases": {"x": "("}})


def test_a_dag_fetches_only_the_pages_that_it_is_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    document = ROOT / "examples/catalogue/tea.dag.jsonld"
    html = "<h1>Sencha</h1>"
    assert run_dag(document, html, state={"tea.price": 8.5}).records[0]["price"] == 8.5
    assert run_dag(document, html + "<img class=photo src=/a.png>").failures[0].kind == "missing"
    assert list(tmp_path.iterdir()) == []


def test_a_bad_config_is_the_only_fault_reported():
    with pytest.raises(InputError, match='field "name"') as caught:
        run_node("html:extract", "<p>", config={"fields": {"name": "p["}})
    assert len(caught.value.faults) == 1
