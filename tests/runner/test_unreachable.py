"""However a site that is down is met, it is told first, with the cause and the cure."""

import asyncio
import json

import pytest

import ripper
from ripper.cli import invoke
from ripper.errors import RipperError
from ripper.llm.endpoint import ModelError
from ripper.llm.steps import repair_step
from ripper.project.scaffold.one_page import write_project as write_scraper
from ripper.reports.html.survey import survey_items
from ripper.settings.statefile import load_settings
from ripper.stepgraph.parser import parse_step_graph
from ripper.store.folder import OutFolder
from ripper.store.history import History, kept_run, open_runs
from tests.support import steps
from tests.support.chromium import chromium  # noqa: F401
from tests.support.fetching import opened
from tests.support.model import ScriptedModel
from tests.support.running import chain, over, run_graph, write_project
from tests.support.site import QUICK, Site, page, redirect
from tests.support.sockets import dead_host, listening, refused

ONCE = {"maxRetries": 0, "maxOutageMs": 0}
# One item at a time, so that the later ones meet a host that has been given up.
LIST = over("urls", {"dag": "t:page"}, concurrency=1), chain("t:page", "html:fetch")


@pytest.fixture
def dead():
    with dead_host() as host:
        yield host


@pytest.mark.parametrize("robots", [True, False])
def test_a_list_on_a_dead_host_is_one_cause(tmp_path, capsys, dead, robots):
    urls = [f"http://{dead}/{n}" for n in range(12)]
    state = write_project(tmp_path, *LIST, urls=urls, robots=robots, **ONCE)
    assert invoke(["run", str(state)]) == 1
    said, out = capsys.readouterr().err, tmp_path / "output" / "t"
    assert f"error: {refused(dead)}\n  As a result, nothing succeeded.\n  12 items failed for that." in said
    assert "failed: " not in said
    assert "robots" not in said.replace(str(tmp_path), "")
    assert json.loads((out / "summary.json").read_text())["error"].startswith(refused(dead))
    failures = json.loads((out / "failures.json").read_text())
    for url, each in zip(urls, failures, strict=True):
        assert each["kind"] == "network"
        assert each["message"].startswith(refused(dead))
        assert each["message"].endswith(f"\n  URL: {url}")
    assert ("was given up" in failures[-1]["message"]) == (not robots)
    assert invoke(["report", str(state)]) == 0
    report = (out / "report.html").read_text()
    assert "1 cause" in report
    assert "connection refused. Check the address" in report


def test_a_dead_host_among_good_ones_is_one_line_and_no_error(tmp_path, capsys, dead):
    with Site({"*": page("x"), "/away": redirect(f"http://{dead}/")}) as site:
        urls = [site.url("/a"), site.url("/away"), f"http://{dead}/1", f"http://{dead}/2"]
        assert invoke(["run", str(write_project(tmp_path, *LIST, urls=urls, **ONCE))]) == 0
    said = capsys.readouterr().err
    assert f"failed: {refused(dead)}\n  3 items failed for that." in said
    assert said.count("cannot be reached") == 1


def test_a_dead_proxy_is_blamed_and_not_the_site(tmp_path, dead):
    settings = {"urls": ["http://shop.test/", "https://blog.test/"], "proxy": f"http://{dead}", **ONCE}
    error = run_graph(tmp_path, *LIST, settings=settings).summary["error"]
    assert error.startswith(f"the proxy {dead} cannot be reached: connection refused.\n  Check the proxy")


def test_a_5xx_for_robots_txt_is_the_sites_server_failing(tmp_path):
    with Site({"/robots.txt": page("Down", status=503)}) as site:
        ran = run_graph(tmp_path, *LIST, settings={"urls": [site.url()], **ONCE})
    assert ran.summary["error"].startswith(f"127.0.0.1:{site.port} is failing: its server answered HTTP 503")
    assert [(each["kind"], each["status"]) for each in ran.failures] == [("robots", 503)]


@pytest.mark.anyio
async def test_a_silent_site_fails_as_a_timeout(tmp_path):
    with Site({"/": page("x")}) as site:
        site.routes["*"] = lambda _: site.stopping.wait(60) and page("late")
        async with opened(tmp_path, robots=False, timeoutMs=50, **ONCE) as web:
            silent = await web.failure(site.url("/a"))
    assert str(silent).startswith(f"127.0.0.1:{site.port} cannot be reached: no answer within 0.05 s")
    assert silent.kind == "timeout"


@pytest.mark.anyio
async def test_a_site_that_is_up_is_not_blamed_for_one_page(tmp_path):
    async def serve(reader, writer):
        if b"/good" in await reader.readuntil(b"\r\n\r\n"):
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nConnection: close\r\n\r\nx")

    async with listening(serve) as port, opened(tmp_path, robots=False, **ONCE) as web:
        await web.get(f"http://127.0.0.1:{port}/good")
        error = await web.failure(url := f"http://127.0.0.1:{port}/bad")
    assert str(error) == f"{url}: the connection was closed before any answer"


def test_a_login_on_a_dead_host(tmp_path, dead):
    login = chain("t:login", ("html:fetch", {"url": f"http://{dead}/login"}))
    settings = {"urls": [f"http://{dead}/"], "session": {"dag": "t:login"}, **ONCE}
    ran = run_graph(tmp_path, *LIST, login, settings=settings)
    assert ran.summary["error"].startswith(refused(dead))
    assert ran.summary["error"].endswith('So the login t:login failed at "n0".')


@pytest.mark.parametrize("node", ["html:submit", "file:download"])
def test_a_form_or_file_on_a_dead_host(tmp_path, dead, node):
    body = f"<form method=post action=http://{dead}/></form><img src=http://{dead}/a.png>"
    extract = ("html:extract", {"fields": {"src": {"css": "img", "attr": "src"}}})
    config = {"form": "form"} if node == "html:submit" else {"from": "output.src", "into": "output.file"}
    with Site({"/": page("x", body=body)}) as site:
        dag = chain("t:one", ("html:fetch", {"url": site.url()}), extract, (node, config))
        assert run_graph(tmp_path, dag, settings=ONCE).summary["error"].startswith(refused(dead))


def test_a_stream_raises_the_outage(tmp_path, dead):
    state = write_project(tmp_path, *LIST, urls=[f"http://{dead}/"], **ONCE)
    with pytest.raises(ripper.RunError) as raised:
        list(ripper.stream(state))
    assert str(raised.value).startswith(refused(dead))


@pytest.mark.parametrize(
    "words", [["crawl", "--out", "out"], ["try", "--css", "h1"], ["learn", "--example", "a=b"]], ids=str
)
def test_commands_that_take_a_url(tmp_path, monkeypatch, capsys, dead, words):
    monkeypatch.chdir(tmp_path)
    assert invoke([*words, f"http://{dead}/", "--set", "maxRetries=0"]) == 1
    lines = capsys.readouterr().err.removeprefix(f"Fetching http://{dead}/\n")
    assert lines.removeprefix("error: ").startswith(refused(dead))


def test_repair_and_try_blame_no_selector(tmp_path, capsys):
    with Site({"/": page("x", body="<b>1</b>")}) as site:
        state = str(write_scraper(tmp_path, site.url(), {"fields": {"n": "b"}}, None, QUICK | ONCE))
        assert invoke(["run", state]) == 0
    for command in (["repair", state], ["try", state, site.url()]):
        capsys.readouterr()
        assert invoke(command) == 1
        assert capsys.readouterr().err.removeprefix("error: ").startswith(refused(f"127.0.0.1:{site.port}"))
    assert invoke(["run", state]) == 1
    assert capsys.readouterr().err.count("cannot be reached") == 1


def test_a_step_graph_whose_page_never_opened_blames_no_step(tmp_path, chromium, dead):  # noqa: F811
    graph = steps.service(f"http://{dead}/", steps.step("first", "return 1"))
    report = steps.run_graph(graph, tmp_path, {**chromium.settings, "robots": False, "maxRetries": 1})
    assert report.error == f"{refused(dead)}\n  URL: http://{dead}/"
    assert (report.exit_code, report.steps, report.pages) == (1, (), ())
    with open_runs(OutFolder(tmp_path), "report") as runs:
        survey = survey_items(History(runs, kept_run(runs, None)), set())
    assert (survey.failed_at, survey.lost_at, dict(survey.ports)) == (set(), set(), {})
    assert [each.count for each in survey.causes.commonest_first()] == [1]


def test_a_click_or_a_new_tab_that_leads_to_a_dead_site(tmp_path, chromium, dead):  # noqa: F811
    with Site() as site:
        secure = f"https://{dead}"
        site.routes["/"] = page("x", body=f"<a href=http://{dead}/>go</a>")
        graph = steps.service(
            site.url(),
            steps.step("tab", f"await $openTab('{secure}/', 'return 1')", on_failure="click"),
            steps.step("click", "await $click('a')"),
            config={"origins": [f"http://{dead}", secure]},
        )
        report = steps.run_graph(graph, tmp_path, {**chromium.settings, "robots": False, **ONCE})
    assert [each.error.startswith(refused(dead)) for each in report.steps] == [True, True]
    assert report.error.startswith(refused(dead))
    assert report.error.endswith('$click (line 1) led there.\n  That was in step "click".')
    assert report.is_beyond_repair


def test_a_page_that_leaves_for_a_dead_site_is_not_read_or_repaired(tmp_path, chromium, dead):  # noqa: F811
    leave = f"setTimeout(() => location = 'http://{dead}/')"
    # The condition sends the page away, as a timer would after a click.
    graph = steps.step("count", "while (!await $count('h1')) {}", condition=f"{leave} && true")
    with Site({"/": page("x")}) as site, ScriptedModel() as model:
        service = parse_step_graph(steps.service(site.url(), graph, config={"origins": [f"http://{dead}"]}))
        settings = load_settings({**QUICK, **chromium.settings, "robots": False, **ONCE})
        with pytest.raises(ModelError) as raised:
            asyncio.run(repair_step(service, {}, model.endpoint, settings))
    assert str(raised.value).startswith(refused(dead))
    assert model.hits == []


def test_a_login_by_hand_blames_no_proxy(tmp_path, chromium, dead):  # noqa: F811
    from ripper.browser.login import log_in

    settings = load_settings({"browser": {"profile": str(tmp_path)}})
    with pytest.raises(RipperError) as raised:
        asyncio.run(log_in(settings, tmp_path, f"http://{dead}/"))
    assert str(raised.value) == refused(dead)


def test_the_terminal_gives_each_cause_of_failure_the_commonest_first(tmp_path, capsys):
    routes = {"*": page("", status=404), "/ok": page("x"), "/shut": page("", status=403)}
    with Site(routes) as site:
        urls = [site.url(path) for path in (*(f"/{n}" for n in range(6)), "/shut", "/ok")]
        invoke(["run", str(write_project(tmp_path, *LIST, urls=urls, **ONCE))])
    lines = [line.partition(" in /")[0] for line in capsys.readouterr().err.splitlines()]
    assert lines[:3] == [
        f"failed: {urls[0]}: HTTP 404 Not Found",
        "  and 5 more like it",
        f"failed: {urls[6]}: HTTP 403 Forbidden",
    ]


def test_rendered_pages_of_a_host_that_is_given_up_keep_its_cause(tmp_path, chromium):  # noqa: F811
    async def run():
        async def speak_no_tls(reader, writer):
            await reader.read(1)
            writer.write(b"HTTP/1.1 400 Bad\r\n\r\n")
            await reader.read()

        async with listening(speak_no_tls) as port:
            urls = [f"https://127.0.0.1:{port}/{n}" for n in range(5)]
            settings = {"urls": urls, "robots": False, "concurrency": 1, **chromium.settings, **ONCE}
            dags = over("urls", {"dag": "t:page"}, concurrency=1), chain("t:page", "browser:fetch")
            return port, await asyncio.to_thread(run_graph, tmp_path, *dags, settings=settings)

    port, ran = asyncio.run(run())
    assert [each["message"].partition("\n")[0] for each in ran.failures] == [
        f"127.0.0.1:{port} cannot be reached: TLS failed (protocol error)."
    ] * 5
