import json
import sqlite3
import sys
import time
from contextlib import closing

import anyio
import pytest

import ripper
from ripper import DAGBuilder, InputError, RunError, node
from ripper.runner.options import Options
from ripper.runner.run import execute
from tests.support.running import (
    ANY_END,
    chain,
    ended,
    over,
    project_for,
    read_records,
    run_graph,
    write_project,
)
from tests.support.site import Site, page

TITLE = ("html:extract", {"fields": {"title": "title"}})
PAGES = over("urls", {"dag": "t:page"}, concurrency=1)


class Script:
    """A node that notes its items, and stops the run or fails at chosen ones."""

    def __init__(self, stop_at=None, fail=()):
        self.seen, self.stop_at, self.fail = [], stop_at, fail
        self.node = node("t:act", ports=("success",))(self)

    def __call__(self, state, context):
        item = state.page.title or context.item
        if item == self.stop_at:
            raise RunError("stopped")
        self.seen.append(item)
        state.output = {"item": item, "at": time.time_ns()}
        return "error" if item in self.fail else "success"


def run(folder, dags, script, settings, **options):
    return run_graph(folder, *dags, nodes=[script.node], settings=settings, **options)


def stopped(folder, dags, at, settings, **options):
    with pytest.raises(RunError):
        run(folder, dags, Script(stop_at=at), settings, **options)


def items(ran):
    return [record["item"] for record in ran.records]


LIST = over("items", {"dag": "t:page"}, concurrency=1), chain("t:page", "t:act", "jsonl:append")


def listed(folder, *lines):
    (folder / "items.txt").write_text("\n".join(lines))
    return {"itemsFile": "items.txt"}


def test_items_are_known_by_value_so_the_list_may_change_before_a_resume(tmp_path, caplog):
    caplog.set_level("INFO")
    stopped(tmp_path, LIST, "c", listed(tmp_path, *"abc"))
    script = Script()
    ran = run(tmp_path, LIST, script, listed(tmp_path, *"zcba"))
    assert (script.seen, items(ran), ran.summary.run, ran.summary.succeeded) == (
        ["z", "c"],
        list("abzc"),
        1,
        4,
    )
    assert "ago, is unfinished" in caplog.text


def test_a_resume_rebuilds_a_torn_or_lost_file_of_records(tmp_path):
    stopped(tmp_path, LIST, "c", listed(tmp_path, *"abc"))
    (tmp_path / "out" / "records.jsonl").write_text('{"item": "a"}\n{"ite')
    assert items(run(tmp_path, LIST, Script(), listed(tmp_path, *"abc"))) == list("abc")


def test_a_resume_that_appends_keeps_earlier_runs_records(tmp_path):
    append = {"output": {"append": True}}
    run(tmp_path, LIST, Script(), listed(tmp_path, "x") | append)
    stopped(tmp_path, LIST, "b", listed(tmp_path, *"ab") | append)
    assert items(run(tmp_path, LIST, Script(), listed(tmp_path, *"ab") | append)) == list("xab")


@pytest.mark.parametrize(("options", "extra"), [({"fresh": True}, {}), ({}, {"resumeWithinMs": 1})])
def test_fresh_and_old_age_start_a_new_run(tmp_path, options, extra):
    stopped(tmp_path, LIST, "b", listed(tmp_path, *"ab"))
    script = Script()
    ran = run(tmp_path, LIST, script, listed(tmp_path, *"ab") | extra, **options)
    assert (script.seen, ran.summary.run) == (["a", "b"], 2)


def test_a_limited_trial_does_not_end_the_run_that_it_resumed(tmp_path):
    settings = listed(tmp_path, *"abcd")
    stopped(tmp_path, LIST, "c", settings)
    run(tmp_path, LIST, Script(), settings, limit=1)
    script = Script()
    assert (items(run(tmp_path, LIST, script, settings)), script.seen) == (list("abcd"), ["c", "d"])


def test_a_pagination_loop_outside_any_scatter_resumes_from_stored_pages(tmp_path):
    with Site({f"/{n}": page(str(n), *[f"/{n + 1}"][: 5 - n]) for n in range(1, 6)}) as site:
        loop = (
            DAGBuilder("t:main")
            .node("first", "html:fetch", {"success": "act"}, config={"url": site.url("/1")})
            .node("act", "t:act", {"success": "write"})
            .node("write", "jsonl:append", {"success": "follow"})
            .node("follow", "html:follow", {"next": "fetch", "end": "done"}, config={"css": "a"})
            .node("fetch", "html:fetch", {"success": "act"})
        )
        dags = [ended(loop)]
        stopped(tmp_path, dags, "4", {})
        assert len(read_records(tmp_path / "out" / "records.jsonl")) == 3
        ran = run(tmp_path, dags, Script(), {})
    assert items(ran) == list("12345")
    assert site.paths == [f"/{n}" for n in range(1, 6)]


def gathering_in_groups():
    collect = {"strategy": "collect", "field": "output", "target": "output"}
    group = DAGBuilder("t:group")
    group.scatter(
        "each",
        "currentItem",
        {"node": "t:act"},
        dict.fromkeys(ANY_END, "write"),
        gather=collect,
        concurrency=1,
    )
    return over("input.all", {"dag": "t:group"}, concurrency=1), ended(
        group.node("write", "jsonl:append", {"success": "done"})
    )


GROUPS = {"input": {"all": [["a", "a"], ["a", "b", "c"], ["d"]]}}


def test_nested_scatters_resume_with_their_gathered_values(tmp_path):
    stopped(tmp_path, gathering_in_groups(), "c", GROUPS)
    script = Script()
    ran = run(tmp_path, gathering_in_groups(), script, GROUPS)
    assert (script.seen, items(ran)) == (["c", "d"], list("aaabcd"))


def test_retry_failed_runs_only_failures_and_completes_what_was_gathered_from_them(tmp_path):
    assert run(tmp_path, gathering_in_groups(), Script(fail="b"), GROUPS).summary.failed == 1
    script = Script()
    ran = run(tmp_path, gathering_in_groups(), script, GROUPS, retry_failed=True)
    assert (script.seen, sorted(items(ran)), ran.failures) == (["b"], list("aaabcd"), [])
    assert (ran.summary.run, ran.summary.succeeded, ran.summary.records) == (1, 6, 6)


def test_retry_failed_requests_only_the_pages_that_failed(tmp_path):
    dags = PAGES, chain("t:page", "html:fetch", TITLE, "jsonl:append")
    with Site({"/a": page("A"), "/b": [page("Gone", status=404), page("B")]}) as site:
        settings = {"urls": [site.url("/a"), site.url("/b")]}
        run_graph(tmp_path, *dags, settings=settings)
        ran = run_graph(tmp_path, *dags, settings=settings, retry_failed=True)
    assert (ran.records, site.paths) == ([{"title": "A"}, {"title": "B"}], ["/a", "/b", "/b"])
    assert not (tmp_path / "out" / "records.previous.jsonl").exists()


def test_retry_failed_needs_a_run(tmp_path):
    with pytest.raises(InputError, match="no run whose failures"):
        run(tmp_path, LIST, Script(), {}, retry_failed=True)


PLUGIN = """
from ripper import RunError, node

@node("t:read", ports=("success",))
def read(state, context):
    if state.page.title == "{stop}":
        raise RunError("stopped")
    state.output = "{stop}" + state.page.title
    return "success"

def register(dispatcher):
    dispatcher.register_node(read)
"""


def test_a_changed_plugin_runs_every_item_again_on_the_kept_pages(tmp_path):
    dags = PAGES, chain("t:page", "html:fetch", "t:read", "jsonl:append")
    with Site({"/a": page("A"), "/b": page("B")}) as site:
        urls = [site.url("/a"), site.url("/b")]
        with pytest.raises(RunError):
            ripper.run(write_project(tmp_path, *dags, plugin=PLUGIN.format(stop="B"), urls=urls))
        summary = ripper.run(write_project(tmp_path, *dags, plugin=PLUGIN.format(stop="Z"), urls=urls))
    assert (read_records(tmp_path / "output/t/records.jsonl"), site.paths) == (["ZA", "ZB"], ["/a", "/b"])
    assert summary == json.loads((tmp_path / "output/t/summary.json").read_text())


def test_keep_runs_keeps_the_newest_and_the_last_healthy(tmp_path):
    settings = listed(tmp_path, "a") | {"keepRuns": 2}
    for fail in ("", "", "a", "a", "a"):
        run(tmp_path, LIST, Script(fail=fail), settings)
    stores = sorted(path.name for path in (tmp_path / "out" / ".runs").glob("pages-*"))
    assert stores == ["pages-2.sqlite", "pages-4.sqlite", "pages-5.sqlite"]


@pytest.mark.parametrize("name", ["journal.sqlite", "pages-1.sqlite"])
def test_a_store_from_a_newer_version_is_refused_and_nothing_is_altered(tmp_path, name):
    settings = listed(tmp_path, *"ab")
    stopped(tmp_path, LIST, "b", settings)
    with closing(sqlite3.connect(tmp_path / "out" / ".runs" / name)) as db:
        db.execute("PRAGMA user_version = 99")

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = contents()
    with pytest.raises(InputError, match="newer Ripper"):
        run(tmp_path, LIST, Script(), settings)
    assert contents() == before


@pytest.mark.anyio
async def test_a_second_run_on_the_same_folder_is_refused_until_the_first_is_cancelled(tmp_path):
    entered = anyio.Event()

    @node("t:hang", ports=("success",))
    async def hang(state, context):
        if not entered.is_set():
            entered.set()
            await anyio.sleep_forever()
        return "success"

    project = project_for(tmp_path, chain("t:main", hang), nodes=[hang])
    async with anyio.create_task_group() as group:
        group.start_soon(execute, project, Options())
        await entered.wait()
        with pytest.raises(InputError, match="another run"):
            await execute(project, Options())
        group.cancel_scope.cancel()
    assert json.loads((project.out / "summary.json").read_text())["outcome"] == "interrupted"
    assert (await execute(project, Options())).summary.run == 1


def test_secrets_are_stored_and_printed_by_name(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TOKEN", "hunter2/x")

    @node("t:leak", ports=("success",))
    def leak(state, context):
        raise ValueError(state.page.url)

    with Site({"*": page("A")}) as site:
        fetch = ("html:fetch", {"url": site.url("/?key={{input.key}}")})
        ran = run_graph(
            tmp_path, chain("t:main", fetch, leak), nodes=[leak], settings={"input": {"key": "${TOKEN}"}}
        )
    assert site.hits[0].query == {"key": "hunter2/x"}
    assert "${TOKEN" in ran.failures[0]["message"]
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"hunter2" not in stored + caplog.text.encode()


def test_a_secret_in_a_query_reaches_no_file_name_or_record(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    extract = ("html:extract", {"fields": {"url": {"from": "page.url"}}})
    with Site({"*": page("A")}) as site:
        fetch = ("html:fetch", {"url": site.url("/?key={{input.key}}")})
        dag = chain(
            "t:main", fetch, extract, "jsonl:append", "json:write", ("markdown:write", {"frontMatter": True})
        )
        ran = run_graph(tmp_path, dag, settings={"input": {"key": "${TOKEN}"}})
    assert ran.records == [{"url": site.url("/?key=${TOKEN}")}]
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter2" in path.name.encode() + path.read_bytes()] == []


def test_retry_failed_requests_again_a_404_that_the_cache_has(tmp_path):
    dags = PAGES, chain("t:page", "html:fetch", TITLE, "jsonl:append")
    with Site({"/a": [page("Gone", status=404), page("A")]}) as site:
        settings = {"urls": [site.url("/a")], "cache": {"mode": "read-write"}}
        run_graph(tmp_path, *dags, settings=settings)
        assert run_graph(tmp_path, *dags, settings=settings, retry_failed=True).records == [{"title": "A"}]


def test_a_retry_that_takes_another_route_repeats_no_record(tmp_path):
    collect = {"strategy": "collect", "field": "output", "target": "output"}
    builder = DAGBuilder("t:main")
    builder.scatter(
        "each",
        "items",
        {"node": "t:act"},
        {**ANY_END, "partial": "some", "all-success": "all"},
        gather=collect,
    )
    builder.node("some", "jsonl:append", {"success": "done"}).node("all", "jsonl:append", {"success": "done"})
    dags, settings = [ended(builder)], listed(tmp_path, *"ab")
    assert items(run(tmp_path, dags, Script(fail="b"), settings)) == ["a"]
    assert items(run(tmp_path, dags, Script(), settings, retry_failed=True)) == ["a", "b"]


def test_a_fresh_run_appends_to_nothing_of_the_run_that_it_abandons(tmp_path):
    settings = listed(tmp_path, *"ab") | {"output": {"append": True}}
    stopped(tmp_path, LIST, "b", settings)
    with (tmp_path / "out" / "records.jsonl").open("a") as file:
        file.write('{"ite')
    assert items(run(tmp_path, LIST, Script(), settings, fresh=True)) == list("ab")


def test_a_fault_in_the_drift_check_ends_the_run_but_does_not_pass_strict(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sys.modules["ripper.runner.judging"], "find_drift", lambda *_, **__: 1 / 0)
    first = run(tmp_path, LIST, Script(), listed(tmp_path, "a"))
    second = run(tmp_path, LIST, Script(), listed(tmp_path, "a"), strict=True)
    assert (first.exit_code, second.exit_code, second.summary.run) == (0, 1, 2)
    assert "could not be checked for drift" in caplog.text
