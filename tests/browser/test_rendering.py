"""`browser:fetch` and `crawler.render`, and the browser's own life: starting, crashing, remembering."""

import json
import os
import signal
import threading
from urllib.request import urlopen

import anyio
import pytest

import ripper
from ripper.browser.launch import find_executable
from ripper.browser.profile import restore_session, save_session
from ripper.errors import InputError, RunError
from ripper.settings.statefile import load_settings
from tests.support.chromium import chromium, tab  # noqa: F401
from tests.support.scale import scaled
from tests.support.site import HANG_UP, QUICK, Reply, Site, page, redirect, text
from tests.support.steps import run_graph, service, step


def drawn(html, **reply):
    """A page whose content is made by a script, a little late."""
    script = f"<script>setTimeout(() => document.body.innerHTML = {json.dumps(html)}, 20)</script>"
    return page("Drawn", body=script, **reply)


def scraper(folder, config=None, *, node="browser:fetch", crawl=False, first=None):
    """Settings that fetch each URL and record its `h1`s."""
    fields = {"url": {"from": "page.url"}, "text": {"css": "h1, h2", "all": True}}
    body = (
        ripper.DAGBuilder("test:page")
        .node("fetch", node, {"success": "read"}, config=config)
        .node("read", "html:extract", {"success": "write", "empty": "end"}, config={"fields": fields})
        .node("write", "jsonl:append", {"success": "end"})
        .terminal("end", outcome="completed")
    )
    top = ripper.DAGBuilder("test:all")
    if crawl:
        top.embedded_dag("find", "crawl:discover", {"success": "each"}, outputs={"urls": "crawl.discovered"})
    if first:
        top.node("first", "html:fetch", {"success": "each"}, config={"url": first})
    routes = dict.fromkeys(("all-success", "partial", "all-error", "empty"), "end")
    top.scatter("each", source="urls", body={"dag": "test:page"}, outputs=routes).terminal(
        "end", outcome="completed"
    )
    for name, builder in (("page", body), ("all", top)):
        (folder / f"{name}.dag.jsonld").write_text(ripper.DAGDocument.serialize(builder.build()))
    return {**QUICK, "dag": folder / "all.dag.jsonld", "output": {"basePath": folder}}


def texts(summary):
    lines = (json.loads(line) for line in open(f"{summary.out}/records.jsonl"))  # noqa: PTH123, SIM115
    return {each["url"].split("/", 3)[3]: each["text"] for each in lines}


def failures(summary):
    with open(f"{summary.out}/failures.json") as file:  # noqa: PTH123
        return {each["item"].split("/", 3)[3]: (each["kind"], each["attempts"]) for each in json.load(file)}


def test_page_loads_keep_the_runs_rules_and_a_second_run_finds_them_cached(chromium, tmp_path):  # noqa: F811
    with Site({"*": drawn("<h1>Elsewhere</h1>")}) as other, Site() as site:
        site.routes = {
            "/robots.txt": text("User-agent: *\nDisallow: /private"),
            "/login": page("In", headers={"Set-Cookie": "from_run=1"}),
            "/data": {"name": "Fetched"},
            "/xhr": """<h1></h1><script type=module>
                document.querySelector("h1").append((await (await fetch("/data")).json()).name)</script>""",
            "/route": "<body><script>document.write('<h1>' + location.hash)</script>",
            "/busy": [Reply(status=503), HANG_UP, HANG_UP, drawn("<h1>At last</h1>")],
            "/away": redirect(other.url("/there")),
            "/sneaks": redirect("/private"),
            "/down": Reply(status=500),
            "/loop": redirect("/loop"),
            "/picture": Reply(b"\x89PNG", type="image/png"),
        }
        paths = (
            "/loop",
            "/xhr",
            "/route#a",
            "/route#b",
            "/busy",
            "/away",
            "/sneaks",
            "/private",
            "/down",
            "/gone",
            "/picture",
        )
        settings = scraper(tmp_path, first=site.url("/login")) | chromium.settings
        settings |= {"urls": [*map(site.url, paths)], "headers": {"X-Key": "k"}, "contact": "me@shop.test"}
        (tmp_path / "lure.html").write_text(f"<script>location = '{other.url('/inside')}'</script>")
        settings["urls"].append("https://public.test/lure.html")
        settings |= {"mirror": {"https://public.test": tmp_path}}
        settings |= {"cache": {"dir": tmp_path / "cache"}, "concurrency": 2}
        summary = ripper.run(settings)

        assert texts(summary) == {
            "xhr": ["Fetched"],
            "route#a": ["#a"],
            "route#b": ["#b"],
            "busy": ["At last"],
            "there": ["Elsewhere"],
        }
        assert failures(summary) == {
            "sneaks": ("robots", 0),
            "private": ("robots", 0),
            "down": ("http", 4),
            "loop": ("redirects", 1),
            "lure.html": ("invalid", 0),
            "gone": ("http", 1),
            "picture": ("not-text", 1),
        }
        assert "/private" not in site.paths
        assert "/inside" not in other.paths
        data = next(hit for hit in site.hits if hit.path == "/data")
        assert (data.headers["x-key"], data.cookies["from_run"]) == ("k", "1")
        assert "Chrome" in data.headers["user-agent"]
        assert data.headers["user-agent"].endswith("(+me@shop.test)")
        assert not any("x-key" in hit.headers for hit in other.log)

        again = ripper.run(settings | {"urls": [site.url("/xhr")], "browser": {"cdpUrl": other.url("/none")}})
        assert (texts(again), site.counts["/xhr"]) == ({"xhr": ["Fetched"]}, 1)


def test_a_posted_form_is_waited_for_and_scrolled_within_its_hosts_rate_limit(chromium, tmp_path):  # noqa: F811
    def feed(hit):
        return f"""<body><script>
            const add = () => document.body.innerHTML += "<h2 style='height: 2000px'>{hit.form["q"]}</h2>";
            onscroll = () => document.querySelectorAll("h2").length < 3 && setTimeout(add, 30);
            fetch("/slow").then(add)</script>"""

    with Site({"/feed": feed, "/slow": Reply(delay=0.1)}) as site:
        config = {"waitFor": "h2", "scroll": True, "form": {"q": "{{input.q}}"}}
        settings = scraper(tmp_path, config) | chromium.settings | {"input": {"q": "tea"}, "robots": False}
        summary = ripper.run(
            settings | {"urls": [site.url("/feed?1"), site.url("/feed?2")], "rateLimitMs": 1500}
        )
    assert texts(summary) == {"feed?1": ["tea"] * 3, "feed?2": ["tea"] * 3}
    first, second = (hit.at for hit in site.log if hit.path.startswith("/feed"))
    assert second - first > 0.5  # the rest allows for a first request that is late in leaving


def test_a_crawl_follows_links_made_by_scripts_and_loads_each_page_once(chromium, tmp_path):  # noqa: F811
    routes = {
        "/": drawn("<h1>Home</h1><a href=/old>a</a>"),
        "/old": redirect("/a"),
        "/a": drawn("<h1>A</h1>", headers={"Set-Cookie": "from_browser=1"}),
        "/last": "<h1>Last</h1>",
    }
    with Site(routes) as site:
        crawler = {"crawler": {"startUrls": [site.url()], "render": True}, **chromium.settings}
        assert texts(ripper.run(scraper(tmp_path, crawl=True) | crawler)) == {"": ["Home"], "a": ["A"]}
        assert (site.counts["/"], site.counts["/a"]) == (1, 1)

        site.routes["/a"] = drawn("<a href=/last>last</a>", headers={"Set-Cookie": "from_browser=2"})
        crawler["crawler"] |= {"target": "/(a|last)$", "delimiter": "/(a|old)$"}
        assert texts(ripper.run(scraper(tmp_path, node="html:fetch", crawl=True) | crawler))["last"] == [
            "Last"
        ]
        assert site.counts["/a"] == 2
        assert site.hits[-1].cookies["from_browser"] == "2"


def test_a_configured_url_is_only_the_start_of_a_loop_that_follows_links(chromium, tmp_path):  # noqa: F811
    with Site({"/1": drawn("<h1>One</h1><a href=/2>next</a>"), "/2": "<h1>Two</h1>"}) as site:
        fields = {"url": {"from": "page.url"}, "text": "h1"}
        dag = (
            ripper.DAGBuilder("test:pages")
            .node("fetch", "browser:fetch", {"success": "read"}, config={"url": site.url("/1")})
            .node("read", "html:extract", {"success": "write", "empty": "end"}, config={"fields": fields})
            .node("write", "jsonl:append", {"success": "follow"})
            .node("follow", "html:follow", {"next": "fetch", "end": "end"}, config={"css": "a"})
            .terminal("end", outcome="completed")
        )
        file = tmp_path / "pages.dag.jsonld"
        file.write_text(ripper.DAGDocument.serialize(dag.build()))
        summary = ripper.run({**QUICK, **chromium.settings, "dag": file}, out=tmp_path)
    assert texts(summary) == {"1": "One", "2": "Two"}


@pytest.mark.timeout(600)
def test_many_pages_leave_no_growth_in_open_tabs(chromium, tmp_path):  # noqa: F811
    def own_tabs():
        with urlopen(f"{chromium.cdp_url}/json/list") as listing:
            return {each["id"] for each in json.load(listing) if each["type"] == "page"} - before

    def answer(hit):
        if hit.path.endswith("0"):
            open_tabs.append(len(own_tabs()))
        return "<link rel=icon href=data:,><script>document.write('<h1>' + location.pathname)</script>"

    before, open_tabs, count = set(), [], scaled(20, 200)
    before |= own_tabs()
    with Site({"*": answer}) as site:
        urls = [site.url(f"/{number}") for number in range(count)]
        summary = ripper.run(scraper(tmp_path) | chromium.settings | {"urls": urls, "concurrency": 3})
    assert texts(summary) == {f"{number}": [f"/{number}"] for number in range(count)}
    assert len(open_tabs) == count // 10
    assert max(open_tabs) <= 4  # one may be closing while its successor opens
    assert not own_tabs()


def killing(chromium, then):  # noqa: F811
    """A route whose first request kills the browser that the run started."""

    def answer(hit):
        if hit.nth == 1:
            os.kill(chromium.last_launched, signal.SIGKILL)
        return then

    return answer


def test_a_killed_browser_is_replaced_and_pages_go_through_the_proxy(chromium, tmp_path):  # noqa: F811
    with Site({"http://shop.test/page": killing(chromium, drawn("<h1>Proxied</h1>"))}) as proxy:
        settings = {"urls": ["http://shop.test/page"], "proxy": proxy.origin, **chromium.launching}
        summary = ripper.run(scraper(tmp_path) | settings)
    assert texts(summary) == {"page": ["Proxied"]}
    assert proxy.counts["http://shop.test/page"] == 2


def test_a_login_is_kept_in_the_profile_and_a_graph_starts_over_after_a_crash(chromium, tmp_path):  # noqa: F811
    from ripper.browser.login import log_in

    profile, saved = tmp_path / "profile", threading.Event()
    settings = {"browser": chromium.launching["browser"] | {"profile": profile}}

    async def log_in_until_interrupted(url):
        async with anyio.create_task_group() as group:
            group.start_soon(log_in, load_settings(settings), profile, url)
            await anyio.to_thread.run_sync(saved.wait, abandon_on_cancel=True)
            group.cancel_scope.cancel()

    routes = {
        "/login": redirect("/welcome", headers={"Set-Cookie": "who=ada; HttpOnly"}),
        "/welcome": "<img src=/shown>",
        "/shown": lambda _: saved.set() or "",
        "/": lambda hit: f"<h1>{hit.cookies.get('who')}</h1><a href=/next>Next</a>",
        "/next": killing(chromium, "<h2>Next</h2>"),
    }
    with Site(routes) as site:
        anyio.run(log_in_until_interrupted, site.url("/login"))
        graph = service(
            site.url(),
            step("who", "return $extract('h1')", "next"),
            step("next", "$click('a'); return [__lastResult__, $extract('h2')]"),
        )
        report = run_graph(graph, tmp_path / "out", settings)
    assert report.result == ["ada", "Next"]
    assert [each.status for each in report.steps] == ["completed", "failed", "completed", "completed"]
    assert "starts again" in report.steps[1].error


@pytest.mark.anyio
async def test_closing_the_last_window_does_not_wipe_the_saved_login(tab, tmp_path):  # noqa: F811
    context = tab.context
    await context.add_cookies([{"name": "who", "value": "ada", "url": "http://127.0.0.1/"}])
    await save_session(context, tmp_path)
    await tab.close()
    await context.clear_cookies()  # as a Chromium with a window does
    await save_session(context, tmp_path)
    await restore_session(context, tmp_path)
    assert [cookie["value"] for cookie in await context.cookies()] == ["ada"]


def test_with_no_browser_the_error_says_how_to_get_one(chromium, tmp_path, monkeypatch):  # noqa: F811
    settings = scraper(tmp_path) | {"urls": ["https://shop.test/"], "mirror": {"https://shop.test": tmp_path}}
    with pytest.raises(InputError, match=r"browser\.executable.* is not a program"):
        ripper.run(settings | {"browser": {"executable": "no-such-browser"}})
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    if find_executable():
        pytest.skip("a browser is installed in its usual place")
    with pytest.raises(RunError, match="playwright install chromium"):
        ripper.run(settings)


def test_a_rendered_block_or_logout_is_no_record(chromium, tmp_path):  # noqa: F811
    challenge, good = page("Wait", body="<h1>Wait</h1><div id=px-captcha></div>"), drawn("<h1>Tea</h1>")
    routes = {
        "/once": [challenge, good],
        "/always": Reply(challenge.body, 403),
        "/empty": page("Nothing"),
        "/out": page("Out", body="<h1>Sign in</h1><form id=in></form>"),
    }
    with Site(routes) as site:
        settings = {"urls": [site.url(path) for path in routes], "maxRetries": 1, **chromium.settings}
        settings["session"] = {"expiredWhen": {"css": "#in"}}
        ripper.run({**scraper(tmp_path, {"expect": "h1"}), **settings})
    records = map(json.loads, (tmp_path / "test/records.jsonl").read_text().splitlines())
    failures = json.loads((tmp_path / "test/failures.json").read_text())
    assert [record["text"] for record in records] == [["Tea"]]
    kinds = {failure["item"].removeprefix(site.origin): failure["kind"] for failure in failures}
    assert kinds == {"/always": "blocked", "/empty": "blocked", "/out": "session"}
