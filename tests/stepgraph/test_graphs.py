"""Whole step graphs on the engine, in real Chromium."""

import json
import shutil
from pathlib import Path

import anyio
import pytest

import ripper
from ripper.project.model import load_project
from ripper.runner.options import Options
from ripper.runner.run import execute
from tests.support.chromium import chromium  # noqa: F401
from tests.support.site import QUICK, Reply, Site
from tests.support.steps import run_graph, service, step

EXAMPLE = Path(__file__).parents[2] / "examples" / "steps"
PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")
OUTSIDE = "is outside the allowed origins (config.origins)"
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}

LATE_ROWS = """<table></table>
<script>fetch("/late").then(() => (document.querySelector("table").insertRow().className = "row"))</script>"""


def files_in(folder):
    def answer(hit):
        file = folder / (hit.path.partition("?")[0].lstrip("/") or "index.html")
        return (
            Reply(file.read_bytes(), type=TYPES.get(file.suffix, "text/plain"))
            if file.is_file()
            else Reply(status=404)
        )

    return {"*": answer}


def records(out):
    return [json.loads(line) for line in (out / "records.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def site():
    with Site({"/": "<h1>Home</h1>", "/rows": LATE_ROWS, "/late": Reply(delay=0.4)}) as site:
        yield site


@pytest.fixture(scope="module")
def protocol(chromium, site, tmp_path_factory):  # noqa: F811
    """One graph that meets each rule of the signal protocol. Any wrong edge ends it early."""
    polls = {"maxIterations": 3, "intervalMs": 0}
    graph = service(
        site.url("/rows"),
        json.loads(
            """{"id": "wait", "name": "Until rows appear", "script": "return {ready: $count('tr.row') >= 1}",
                "onSuccess": "extract", "onFailure": "TERMINATE", "maxIterations": 12}"""
        ),
        step("extract", "return {ready: false, error: 'only data', rows: $count('tr.row')}", "counts"),
        step("counts", "const n = (__lastResult__.n ?? 0) + 1; return {loading: n < 3, n}", "spent", **polls),
        step("spent", "return {done: false}", on_failure="after", **polls),
        step("after", "return [__lastResult__, 'spent' in __stepResults__, __input__]", "failed"),
        step("failed", "return {failed: true}", on_failure="error", **polls),
        step("error", "return {error: 'Sold out'}", on_failure="throws", **polls),
        step("throws", "throw new Error('Broke')", on_failure="skipped", **polls),
        step("skipped", "throw 1", on_failure="head", condition="document.querySelector('#none')"),
        step("head", "return {iteration: (__stepResults__.head?.iteration ?? 0) + 1}", "data"),
        step("data", "return {done: false, iteration: __lastResult__.iteration}", "more", maxIterations=1),
        step("more", "", "head", condition="__lastResult__.iteration < 2"),
        outputSchema={"required": ["iteration"]},
    )
    return run_graph(graph, tmp_path_factory.mktemp("protocol"), chromium.settings, {"q": "tea"})


@pytest.fixture
def steps(protocol):
    return {each.id: each for each in reversed(protocol.steps)}


def test_a_poll_without_await_runs_until_it_is_ready(steps):
    assert (steps["wait"].status, steps["wait"].result) == ("completed", {"ready": True})


def test_a_step_that_cannot_poll_returns_data_and_is_warned(steps):
    assert steps["extract"].status == "completed"
    assert steps["extract"].result == {"ready": False, "error": "only data", "rows": 1}
    assert 'set its "maxIterations" above 1' in steps["extract"].warning


def test_the_last_result_is_kept_across_a_steps_own_tries(steps):
    assert (steps["counts"].iterations, steps["counts"].result) == (3, {"loading": False, "n": 3})


def test_a_spent_poll_says_so_and_passes_nothing_on(steps):
    assert steps["spent"].error == 'step "spent": still not ready (done: false) after 3 tries (maxIterations)'
    assert steps["spent"].result is None
    assert steps["after"].result == [{"loading": False, "n": 3}, False, {"q": "tea"}]


def test_failure_signals_and_throws_follow_on_failure_at_once(steps):
    assert [(steps[id].error, steps[id].iterations) for id in ("failed", "error", "throws")] == [
        ('step "failed": it returned failed: true', 1),
        ('step "error": Sold out', 1),
        ('step "throws": Broke (line 1)', 1),
    ]


def test_a_false_condition_skips_its_step_and_ends_a_loop_with_the_last_result(protocol):
    assert [(each.id, each.status) for each in protocol.steps[8:]] == [
        ("skipped", "skipped"),
        *[("head", "completed"), ("data", "completed"), ("more", "completed")],
        *[("head", "completed"), ("data", "completed"), ("more", "skipped")],
    ]
    assert (protocol.status, protocol.result, protocol.exit_code) == (
        "completed",
        {"done": False, "iteration": 2},
        0,
    )


def test_each_step_keeps_a_snapshot_and_each_failure_a_screenshot(protocol, site):
    assert all('<tr class="row">' in (protocol.out / each.snapshot).read_text() for each in protocol.steps)
    pictured = {each.id for each in protocol.steps if each.screenshot}
    assert pictured == {"spent", "failed", "error", "throws"}
    assert (protocol.out / protocol.steps[3].screenshot).read_bytes().startswith(b"\x89PNG")
    assert [page.url for page in protocol.pages] == [site.url("/rows")]


def test_graphs_fail_by_name_and_a_scatter_gives_each_item_to_its_own_execution(chromium, site, tmp_path):  # noqa: F811
    home = site.url("/")
    graphs = {
        "syntax": service(site.url("/never"), step("fine", "", "typo", "typo"), step("typo", "return {")),
        "gone": service(site.url("/gone"), step("first", on_failure="second"), step("second")),
        "unmet": service(home, step("only", condition="false")),
        "slow": service(home, step("spin", "for (;;);"), config={"timeoutMs": 200}),
        "endless": service(home, step("a", "", "b"), step("b", "", "a"), config={"maxStepIterations": 3}),
        "result": service(
            home, step("one", "return 1", on_failure="two"), step("two"), outputSchema={"type": "object"}
        ),
        "input": service(site.url("/?q={{q}}&n={{n}}"), step("needs")),
        "bounds": service(
            home,
            step("out", "$openTab(__input__.replace('127.0.0.1', 'localhost'), '1')"),
            config={"origins": []},
        ),
        "echo": service(home, step("echo", "return {item: __input__}")),
    }
    (tmp_path / "all.steps.json").write_text(
        json.dumps([each | {"name": name} for name, each in graphs.items()])
    )
    builder, names = ripper.DAGBuilder("test:all"), [*graphs, "write"]
    for name, following in zip(graphs, names[1:], strict=True):
        routes = dict.fromkeys(("all-success", "partial", "all-error", "empty"), following)
        gather = {"strategy": "collect", "field": "output", "target": "output"}
        builder.scatter(name, source="urls", body={"dag": name}, gather=gather, outputs=routes)
    dag = (
        builder.node("write", "jsonl:append", {"success": "end"}).terminal("end", outcome="completed").build()
    )
    (tmp_path / "all.dag.jsonld").write_text(ripper.DAGDocument.serialize(dag))
    settings = {**QUICK, **chromium.settings, "dag": tmp_path / "all.dag.jsonld", "urls": [home]}

    ripper.run(settings, out=tmp_path)

    failures = json.loads((tmp_path / "failures.json").read_text())
    assert [(each["kind"], each["message"].partition("\n")[0]) for each in failures] == [
        ("invalid", 'step "typo": script: SyntaxError: its brackets do not match, or it ends too soon'),
        ("http", f"{site.url('/gone')}: HTTP 404 Not Found"),
        ("node", 'step "only": its condition is false'),
        ("timeout", 'step "spin": timed out after 200 ms (config.timeoutMs)'),
        ("node", 'DAG "endless" took more than maxSteps (3) steps'),
        ("invalid", 'step "one": the result does not meet outputSchema: must be an object, not 1.'),
        ("invalid", 'step "needs": input: the key "q" is missing.'),
        ("node", f'step "out": $openTab: http://localhost:{site.port}/ {OUTSIDE} (line 1)'),
    ]
    assert "/never" not in site.paths
    assert records(tmp_path) == [{"item": home}]


def test_the_example_searches_pages_through_visits_details_and_replays_with_no_browser(chromium, tmp_path):  # noqa: F811
    folder = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("output"))

    def run(cdp_url, **options):
        project = load_project(folder / "state.json", overrides=[f"browser.cdpUrl={cdp_url}"])
        return anyio.run(execute, project, Options(**options)).summary

    first = run(chromium.cdp_url)
    teas = records(Path(first.out))
    assert {tea["name"]: tea["origin"] for tea in teas} == {
        "Sencha": "Shizuoka",
        "Longjing": "Zhejiang",
        "Gyokuro": "Uji",
        "Tieguanyin": "Fujian",
    }
    with Site() as no_browser:
        replayed = run(no_browser.url(), replay_of=first.run)
        assert (replayed.succeeded, replayed.requests) == (2, 0)
        assert sorted(map(str, records(Path(replayed.out)))) == sorted(map(str, teas))

        graph = folder / "search.steps.json"
        graph.write_text(graph.read_text().replace("#origin", "h1"))
        changed = run(no_browser.url(), replay_of=first.run)
        assert "no result was recorded for this script" in Path(changed.out, "failures.json").read_text()
        assert no_browser.log == []


def test_the_search_page_of_the_python_manual(chromium, tmp_path):  # noqa: F811
    if not PYTHON_DOCS.is_dir():
        pytest.skip("python3.11-doc is not installed")
    with Site(files_in(PYTHON_DOCS)) as docs:
        graph = service(
            docs.url("/search.html"),
            step("ask", "$type('input[name=q]', __input__.query); $click('input[type=submit]')", "wait"),
            step(
                "wait",
                "return {done: /finished/.test($extract('#search-results'))}",
                "read",
                maxIterations=200,
            ),
            step(
                "read",
                "return $extractList('ul.search > li', {title: 'a', url: {selector: 'a', attr: 'href'}})",
            ),
        )
        report = run_graph(graph, tmp_path, chromium.settings, {"query": "heappushpop"})
    assert report.error is None
    assert report.result[0] == {
        "title": "heapq.heappushpop",
        "url": docs.url("/library/heapq.html#heapq.heappushpop"),
    }
