import asyncio
import json
import shutil
from pathlib import Path

import pytest

from ripper import DAGBuilder, arun
from ripper.store.folder import OutFolder
from tests.support.chromium import chromium as chromium
from tests.support.inspecting import (
    OUT,
    crawling,
    each_url,
    list_pages,
    page_dag,
    paging,
    project,
    records,
    written,
)
from tests.support.inspecting import ripper as ripper
from tests.support.inspecting import site as site
from tests.support.mediawiki import wiki as wiki
from tests.support.orders import PASSWORD, orders_site
from tests.support.running import ROOT, ended, over, read_records, wait_until
from tests.support.site import Reply, page, redirect, text
from tests.support.steps import service, step

PLUGIN = """
from ripper import node

@node("t:poll")
async def poll(state, context):
    reply = await context.http.post(state.page.url + "/job", json={"page": state.page.url})
    if not reply.json()["ready"]:
        return "retry"
    state.output = {**reply.json(), "tries": context.tries, "file": state.page.url + "/file"}
    return "success"

def register(dispatcher):
    dispatcher.register_node(poll)
"""


def replayed_alike(ripper, log, *flags):
    """Replay the last run while its server still listens, which must get no request."""
    before, request_count, failures = records(), len(log), written("failures")
    (OUT / "records.jsonl").unlink()
    ripper("replay", *flags)
    assert len(log) == request_count
    assert written("summary")["requests"] == 0
    assert before
    assert records() == before
    assert sorted(written("failures"), key=str) == sorted(failures, key=str)


def test_a_changed_selector_is_replayed_with_the_server_stopped(ripper, site):
    site.routes.update({"/": page("Home", "/a", body="<h1>Start</h1>"), "/a": page("A", body="<h1>A</h1>")})
    project(crawling(), page_dag({"name": "title"}), crawler={"startUrls": [site.url()]})
    ripper("run")
    site.stop()
    project(crawling(), page_dag({"name": "h1"}), crawler={"startUrls": [site.url()]})
    ripper("replay", "state.json")
    assert records() == [{"name": "A"}, {"name": "Start"}]
    assert 'name: "Home" -> "Start"' in ripper("diff", "state.json")


@pytest.mark.parametrize("stream", [False, True])
def test_a_crawl_is_replayed_with_its_robots_sitemap_redirects_and_failures(ripper, site, stream):
    sitemap = f"<urlset><url><loc>{site.url('/p/listed')}</loc></url></urlset>"
    site.routes.update(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /p/private"),
            "/sitemap.xml": Reply(sitemap, type="application/xml"),
            "/": page("Home", "/p/old", "/p/gone", "/p/private", "/p/down"),
            "/p/old": redirect("/p/new"),
            "/p/down": page("Down", status=503),
            "/p/new": page("New"),
            "/p/listed": page("Listed"),
        }
    )
    crawler = {"startUrls": [site.url()], "delimiter": "/$", "target": "/p/", "sitemaps": True}
    project(crawling(stream=stream), page_dag(), crawler=crawler)
    ripper("run")
    replayed_alike(ripper, site.log)
    assert records() == [{"title": "Listed"}, {"title": "New"}]
    assert written("summary")["skipped"] == {"robots": 1}


def test_a_login_and_its_posts_are_replayed(ripper, monkeypatch):
    monkeypatch.setenv("ORDERS_PASSWORD", PASSWORD)
    shutil.copytree(ROOT / "examples" / "orders", ".", dirs_exist_ok=True)
    with orders_site() as site:
        flags = ("--out", str(OUT), "--set", f"baseUrl={site.origin}", "--set", "rateLimitMs=0")
        ripper("run", *flags)
        replayed_alike(ripper, site.log, *flags)
    assert len(records()) == 100


@pytest.mark.parametrize("workers", [False, 1])
def test_polls_plugin_requests_and_downloads_are_replayed(ripper, site, workers):
    answers = [{"ready": False}, {"ready": False}, {"ready": True}]
    site.routes.update(
        {"/a": page("A"), "/a/job": answers, "/a/file": Reply(b"%PDF-", type="application/pdf")}
    )
    body = (
        DAGBuilder("t:page")
        .node("fetch", "html:fetch", {"success": "poll"})
        .node("poll", "t:poll", {"success": "get"}, max_iterations=5)
        .node(
            "get",
            "file:download",
            {"success": "write"},
            config={"from": "output.file", "into": "output.path"},
        )
        .node("write", "jsonl:append", {"success": "done"})
    )
    main = over("urls", {"dag": "t:page"}, container="worker")
    project(main, ended(body), plugin=PLUGIN, urls=[site.url("/a")], parallelWorkers=workers)
    ripper("run")
    replayed_alike(ripper, site.log)
    (record,) = records()
    assert record["tries"] == 3
    assert (OUT / record["path"]).read_bytes() == b"%PDF-"


def test_a_wiki_is_replayed_and_shown_by_title(ripper, wiki):
    shutil.copytree(ROOT / "examples" / "wiki", ".", dirs_exist_ok=True)
    flags = ("--out", str(OUT), "--set", f"apiUrl={wiki.api_url}", "--set", "rateLimitMs=0")
    ripper("run", *flags)
    assert wiki.take_requests()
    replayed_alike(ripper, [], *flags)
    assert not wiki.take_requests()
    for title in ("First Wyrm", "first_Wyrm"):
        (item,) = ripper.json("show", title, *flags)["items"]
        assert item["records"][0]["record"]["level"] == "99"


def test_rendered_pages_and_steps_are_replayed(ripper, site, chromium):
    script = "<script>fetch('/data').then(r => r.json()).then(d => document.title = d.name)</script>"
    site.routes.update(
        {"/a": page("Loading", body=script), "/data": {"name": "Rendered"}, "/b": "<h1>Hi</h1>"}
    )
    graph = service(site.url("/b"), step("read", "return {heading: $extract('h1')}"), name="t:steps")
    Path("read.steps.json").write_text(json.dumps(graph))
    main = (
        DAGBuilder("t:main")
        .scatter(
            "each",
            "urls",
            {"dag": "t:page"},
            dict.fromkeys(("all-success", "partial", "all-error", "empty"), "steps"),
        )
        .embedded_dag("steps", "t:steps", {"success": "write"}, outputs={"output": "output"})
        .node("write", "jsonl:append", {"success": "done"})
    )
    project(ended(main), page_dag(fetch="browser:fetch"), urls=[site.url("/a")], **chromium.settings)
    ripper("run")
    replayed_alike(ripper, site.log)
    assert records() == [{"heading": "Hi"}, {"title": "Rendered"}]


def test_a_page_that_the_run_never_fetched_is_a_clear_failure(ripper, site):
    site.routes["*"] = page("Here")
    project(*each_url(), urls=[site.url("/a")])
    ripper("run")
    project(*each_url(), urls=[site.url("/a"), site.url("/b")])
    ripper("replay", "--strict", code=1)
    (failure,) = written("failures")
    assert (failure["item"], failure["kind"]) == (site.url("/b"), "missing")
    assert "the replayed run did not make this request" in failure["message"]
    assert "other settings for urls" in ripper.err
    assert site.paths == ["/a"]


def test_a_replay_can_be_replayed_and_keeps_its_pages_from_pruning(ripper, site):
    site.routes["/a"] = [page("First"), page("Second")]
    project(*each_url(), urls=[site.url("/a")], keepRuns=2)
    ripper("run")
    ripper("replay")
    ripper("run")
    ripper("replay", "--run", "2")
    assert [(run["run"], run["replayOf"]) for run in ripper.json("runs")] == [(3, None), (4, 1)]
    ripper("replay", "--run", "4")
    assert read_records(OUT / "pending/records.jsonl") == [{"title": "First"}]
    assert records() == [{"title": "Second"}]
    ripper("replay")
    assert records() == [{"title": "Second"}]
    ripper("replay")
    assert not OutFolder(OUT).pages(1).exists()
    ripper("replay", "--run", "1", code=2)
    assert "holds no run 1" in ripper.err


@pytest.mark.parametrize("kind", ["list", "crawl", "stream", "paging"])
def test_a_run_under_a_limit_is_replayed_under_it(ripper, site, kind):
    paths = [f"/{n}" for n in range(1, 13)]
    site.routes.update({"/": page("Home", *paths), **list_pages([(f"row {n}", n) for n in range(12)], 1)})
    dags = {
        "list": each_url({"name": "b"}),
        "crawl": (crawling(), page_dag({"name": "b"})),
        "stream": (crawling(stream=True), page_dag({"name": "b"})),
        "paging": (paging(site.url("/1"), {"name": "b"}),),
    }
    project(*dags[kind], urls=[*map(site.url, paths)], crawler={"startUrls": [site.url()]})
    ripper("run", "--limit", "3")
    replayed_alike(ripper, site.log)
    assert len(records()) == 3


def interrupt_at(site, path, records_first, limit=None):
    """Run until the site hangs on `path`, and that many records are written."""
    site.routes[path] = page("Late", delay=60)

    def is_there():
        return path in site.paths and len(read_records(OUT / "records.jsonl")) >= records_first

    async def run():
        task = asyncio.create_task(arun("state.json", limit=limit))
        await asyncio.to_thread(wait_until, lambda: task.done() or is_there())
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(run())


@pytest.mark.parametrize("kind", ["list", "stream", "paging"])
def test_what_an_interrupted_run_never_reached_is_skipped_in_its_replay(ripper, site, kind):
    site.routes.update(list_pages([(f"row {n}", n) for n in range(3)], 1))
    dags = {
        "list": each_url({"name": "b"}),
        "stream": (crawling(stream=True), page_dag({"name": "b"})),
        "paging": (paging(site.url("/1"), {"name": "b"}),),
    }
    urls = [site.url(f"/{n}") for n in (1, 2, 3)]
    project(*dags[kind], urls=urls, crawler={"startUrls": urls[:1]}, keepRuns=5)
    interrupt_at(site, "/3", 1 if kind == "paging" else 2)
    assert ripper.json("show", urls[0])["items"][0]["records"]
    assert "run 1 is unfinished" in ripper.err
    request_count = len(site.log)
    for flags in ((), ("--run", "2")):
        ripper("replay", "--strict", *flags)
        assert (records(), len(site.log)) == ([{"name": "row 0"}, {"name": "row 1"}], request_count)
        assert written("summary")["skipped"] == {"not-reached": 1}
    assert "the replayed run stopped before it" in ripper("show", urls[2])
    assert not any(run["baseline"] for run in ripper.json("runs"))

    site.routes["/3"] = "<li><b>row 2</b>"
    ripper("run")
    assert (written("summary")["run"], len(records())) == (1, 3)


def test_a_limited_run_that_was_resumed_without_its_limit_is_replayed_whole(ripper, site):
    site.routes["*"] = page("Here")
    project(*each_url(), urls=[site.url(f"/{n}") for n in range(4)])
    interrupt_at(site, "/1", 1, limit=2)
    del site.routes["/1"]
    ripper("run")
    replayed_alike(ripper, site.log)
    assert len(records()) == 4


def test_a_replay_is_refused_when_the_pages_are_gone(ripper, site):
    project(*each_url(), urls=[])
    ripper("run")
    OutFolder(OUT).pages(1).unlink()
    ripper("replay", code=2)
    assert "the pages of run 1" in ripper.err
