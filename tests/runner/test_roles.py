"""A plugin's node that declares a role is treated like the built-in node of that role."""

import json
import shutil

import pytest

import ripper
from ripper import DAGBuilder
from ripper.cli import invoke
from tests.support.running import ANY_END, chain, ended, over, read_records, write_project
from tests.support.site import Site

PLUGIN = """
from ripper import Dispatcher, Page, PluginLoader, node

@node("t:fetch", role="fetch", ports=("success",))
async def fetch(state, context):
    url = context.config.get("url") or state.page.url or context.item
    response = await context.http.get(url if isinstance(url, str) else state.page.url)
    context.visited(str(response.url))
    state.page = Page(str(response.url), html=response.text)
    return "success"

@node("t:login", role="submit", ports=("success",))
async def login(state, context):
    await context.http.post(context.config["to"])
    return "success"

@node("t:own-form", role="extract", ports=("success",))
def own_form(state, context):
    found = state.page.tree.css_first(context.config["pick"])
    state.output = {"url": state.page.url, "price": found and found.text()}
    return "success"

def register(dispatcher):
    PluginLoader.register_builtin_nodes(built_ins := Dispatcher())
    for role in ("extract", "follow"):
        built_in = built_ins.nodes[f"html:{role}"]
        declare = node(f"t:{role}", role=role, ports=built_in.ports, prepare=built_in.prepare)
        dispatcher.register_node(declare(lambda state, context, run=built_in: run(state, context)))
    for each in (fetch, login, own_form):
        dispatcher.register_node(each)
"""
FIELDS = {"fields": {"name": "h1", "price": ".price"}}
EACH_URL = over("urls", {"dag": "t:page"})


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shop(price_class):
    return {f"/{n}": f'<h1>Kettle {n}</h1><b class="{price_class}">£{10 + n}.50</b>' for n in range(12)}


def page_dag(extract, config):
    return ended(
        DAGBuilder("t:page")
        .node("fetch", "t:fetch", {"success": "read"})
        .node(
            "read",
            extract,
            {"success": "write"} | ({"empty": "done"} if "fields" in config else {}),
            config=config,
        )
        .node("write", "jsonl:append", {"success": "done"})
    )


def run_before_and_after_a_redesign(folder, site, page):
    urls = [site.url(path) for path in site.routes]
    state = write_project(folder, EACH_URL, page, plugin=PLUGIN, urls=urls)
    assert ripper.run(state).records == 12
    site.routes = shop("cost")
    return ripper.run(state)


def test_try_gives_its_url_to_a_plugin_s_fetch_node(tmp_path, capsys):
    with Site(shop("price")) as site:
        entry = chain("t:main", ("t:fetch", {"url": site.url("/0")}), ("html:extract", FIELDS))
        write_project(tmp_path, entry, plugin=PLUGIN)
        assert invoke(["try", "state.json", site.url("/7")]) == 0
    assert (site.paths, "Kettle 7" in capsys.readouterr().out) == (["/7"], True)


def test_try_passes_over_a_url_in_the_config_that_is_no_text(tmp_path):
    with Site(shop("price")) as site:
        write_project(tmp_path, chain("t:main", ("t:fetch", {"url": 5})), plugin=PLUGIN)
        assert invoke(["try", "state.json", site.url("/7")]) == 0
    assert site.paths == ["/7"]


def test_try_runs_a_plugin_s_login_and_then_the_dag_that_has_its_fetch_node(tmp_path):
    with Site({"/login": "<p>Welcome</p>", **shop("price")}) as site:
        entry = ended(
            DAGBuilder("t:main")
            .node("login", "t:login", {"success": "first"}, config={"to": site.url("/login")})
            .scatter("first", "items", {"dag": "t:other"}, dict.fromkeys(ANY_END, "each"))
            .scatter("each", "urls", {"dag": "t:page"}, ANY_END)
        )
        other = chain("t:other", "jsonl:append")
        write_project(tmp_path, entry, other, page_dag("t:extract", FIELDS), plugin=PLUGIN)
        assert invoke(["try", "state.json", site.url("/7")]) == 0
    assert site.paths == ["/login", "/7"]


def test_repair_fixes_a_plugin_s_extract_node(tmp_path):
    with Site(shop("price")) as site:
        drift = run_before_and_after_a_redesign(tmp_path, site, page_dag("t:extract", FIELDS)).drift
        assert [(each["placement"], each["field"]) for each in drift] == [("read", "price")]
        assert invoke(["repair", "state.json", "--apply"]) == 0
        assert ripper.run("state.json").drift == []
    prices = {record["price"] for record in read_records(tmp_path / "output/t/records.jsonl")}
    assert prices == {f"£{10 + n}.50" for n in range(12)}


def test_repair_fixes_a_plugin_s_follow_node(tmp_path):
    def listing(link_class):
        link = '<a class="{}" href="/{}">Next</a>'
        return {
            path: html + link.format(link_class, n + 1) * (n < 11)
            for n, (path, html) in enumerate(shop("price").items())
        }

    with Site(listing("next")) as site:
        page = ended(
            DAGBuilder("t:page")
            .node("fetch", "html:fetch", {"success": "read"})
            .node("read", "html:extract", {"success": "write", "empty": "done"}, config=FIELDS)
            .node("write", "jsonl:append", {"success": "more"})
            .node("more", "t:follow", {"next": "fetch", "end": "done"}, config={"css": "a.next"})
        )
        state = write_project(tmp_path, EACH_URL, page, plugin=PLUGIN, urls=[site.url("/0")])
        assert ripper.run(state).records == 12
        site.routes = listing("forward")
        assert "pagination ends at page 1" in ripper.run(state).drift[0]["reason"]
        assert invoke(["repair", "state.json", "--apply"]) == 0
        assert ripper.run(state).records == 12


def test_an_extract_node_with_a_config_of_its_own_form_is_passed_over(tmp_path, capsys):
    with Site(shop("price")) as site:
        summary = run_before_and_after_a_redesign(tmp_path, site, page_dag("t:own-form", {"pick": ".price"}))
        assert [each["field"] for each in summary.drift] == ["price"]
        assert invoke(["repair", "state.json", "--apply"]) == 1
    assert "no selector in a document" in "".join(capsys.readouterr())
    assert json.loads((tmp_path / "page.dag.jsonld").read_text())["nodes"][1]["config"] == {"pick": ".price"}


def test_a_run_with_no_records_names_the_each_of_a_plugin_s_extract_node(tmp_path):
    with Site(shop("price")) as site:
        page = page_dag("t:extract", {"each": ".absent", **FIELDS})
        summary = ripper.run(write_project(tmp_path, EACH_URL, page, plugin=PLUGIN, urls=[site.url("/0")]))
    assert 'nothing matches "each": ".absent"' in summary.hint


def test_stored_runs_are_read_without_their_plugins(tmp_path):
    with Site(shop("price")) as site:
        run_before_and_after_a_redesign(tmp_path, site, page_dag("t:extract", FIELDS))
    shutil.rmtree(tmp_path / "plugins")
    commands = (["runs"], ["diff"], ["report"], ["export"], ["show", site.url("/0")])
    assert [invoke(command) for command in commands] == [0] * 5
