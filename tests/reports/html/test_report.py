import json
import shlex
from pathlib import Path

import anyio
import pytest
from selectolax.lexbor import LexborHTMLParser

from ripper.reports.causes import gist_of
from tests.support.chromium import chromium as chromium
from tests.support.chromium import tab as tab
from tests.support.inspecting import (
    OUT,
    crawling,
    each_url,
    page_dag,
    project,
)
from tests.support.inspecting import ripper as ripper
from tests.support.inspecting import site as site
from tests.support.running import over
from tests.support.site import page, text
from tests.support.steps import service, step


def report(ripper, *flags):
    return LexborHTMLParser(Path(ripper("report", *flags).strip()).read_text(encoding="utf-8"))


def texts(tree, css):
    return [" ".join(node.text(separator=" ").split()) for node in tree.css(css)]


def test_the_report_has_routes_causes_fill_rates_samples_and_drift(ripper, site):
    paths = [f"/{n}" for n in range(20)]
    site.routes.update({"/": page("Home", *paths), "*": page("Cup", body="<b>5</b>")})
    project(
        crawling(),
        page_dag({"title": "title", "price": "b"}),
        crawler={"startUrls": [site.url()], "target": r"/\d+$"},
    )
    ripper("run")
    site.routes.update({path: page("Cup") for path in paths[4:]})
    site.routes.update({"/16": page("", status=403), **{path: page("", status=404) for path in paths[17:]}})
    ripper("run", code=3)
    tree = report(ripper)
    assert texts(tree, ".tiles .card")[:3] == ["succeeded 16", "failed 4", "records 16"]
    assert texts(tree, ".causes summary") == [
        "3 HTTP 404 Not Found http at n0",
        "1 HTTP 403 Forbidden http at n0",
    ]
    assert f"linked from {site.url()}" in texts(tree, ".causes li")[0]
    assert texts(tree, ".graphs text").count("success ×16") == 3
    assert "error ×4" in texts(tree, ".graphs text")
    assert [node.attributes["data-placement"] for node in tree.css(".placement.failed")] == ["n0"]
    assert texts(tree, ".fill tbody tr") == ["title 100%", "price drifted 25%"]
    held, drift = texts(tree, ".notice")
    assert held == (
        "Not published: the records drifted (failWhen.drift): price."
        f" ripper runs --accept --run 2 --out {OUT} publishes it as it is."
    )
    assert "price: filled in" in drift
    assert len(tree.css(".data tbody tr")) == 12
    assert "21 pages" in tree.css_first(".chart svg").attributes["aria-label"]
    assert not report(ripper, "--run", "1").css(".causes, .notice")


def test_failures_of_a_body_that_is_one_node_mark_its_scatter(ripper, site):
    site.routes.update({"/a": page("A"), "/gone": page("", status=404)})
    project(over("urls", {"node": "html:fetch"}), urls=[site.url("/a"), site.url("/gone")])
    ripper("run")
    assert [node.attributes["data-placement"] for node in report(ripper).css(".placement.failed")] == ["each"]


def test_the_report_does_not_grow_with_the_run(ripper):
    plugin = """
from ripper import Records, node

@node("t:make")
def make(state, context):
    n = int(context.item)
    context.stage(Records.of([{"text": "word " * 500, f"key {n}": n}]))
    return context.fail("no " + "".join(chr(97 + int(d)) for d in str(n)) * 200) if n % 2 else "success"

def register(dispatcher):
    dispatcher.register_node(make)
"""
    Path("items.txt").write_text("\n".join(map(str, range(600))))
    project(over("items", {"node": "t:make"}), plugin=plugin, itemsFile="items.txt")
    ripper("run", code=1)
    assert texts(report(ripper), ".causes summary")[0].endswith(" other messages node at each")
    assert (OUT / "report.html").stat().st_size < 100_000


def test_a_run_with_nothing_in_it_has_a_report(ripper):
    project(*each_url(), urls=[])
    ripper("run")
    assert "No records" in texts(report(ripper), ".notice")[0]


@pytest.mark.parametrize(
    ("message", "gist"),
    [
        ("https://shop.example/a?b=1: HTTP 404 Not Found", "HTTP 404 Not Found"),
        ('record 12: field "price": "1,234" is ambiguous', 'record N: field "price": … is ambiguous'),
        ('field "name" is required, but "h1" is empty', 'field "name" is required, but … is empty'),
        ("KeyError: 'sku'", "KeyError: …"),
    ],
)
def test_failures_are_grouped_by_what_their_messages_share(message, gist):
    assert gist_of(message) == gist


@pytest.mark.anyio
async def test_in_a_browser_it_shows_steps_as_text_and_pictures_and_loads_nothing(
    ripper, site, chromium, tab
):
    markup = f"</pre></td><img src={site.url('/loaded')}><script>document.title = 'ran'</script>"
    site.routes["/"] = page(
        "Shop", head="<link rel=stylesheet href=/style>", body="<h1>Tea</h1><img src=/photo>"
    )
    first = step("read", f"return {json.dumps({markup: markup})}", "buy")
    Path("t.steps.json").write_text(
        json.dumps(
            service(site.url(), first, step("buy", f"throw new Error({json.dumps(markup)})"), name="t:steps")
        )
    )
    Path("state.json").write_text(json.dumps({"dag": "t.steps.json", "rateLimitMs": 0, **chromium.settings}))
    await anyio.to_thread.run_sync(lambda: ripper("run", code=1))
    address = Path(ripper("report").strip()).absolute().as_uri()
    hits_before, requested, complaints = len(site.log), [], []
    tab.on("request", lambda request: requested.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    await tab.goto(address)

    assert await tab.title() == "t:steps: run 1"
    assert json.loads(await tab.inner_text(".steps pre")) == {markup: markup}
    assert markup in await tab.inner_text(".steps .problem")
    assert await tab.evaluate("document.querySelector('.steps img').naturalWidth") > 0
    assert await tab.frame_locator(".steps iframe").locator("h1").inner_text() == "Tea"
    for width in (1280, 360):
        await tab.set_viewport_size({"width": width, "height": 800})
        assert await tab.evaluate("document.documentElement.scrollWidth") <= width
    assert [url for url in requested if not url.startswith("data:")] == [address]
    assert (complaints, len(site.log)) == ([], hits_before)
    assert (
        await tab.evaluate("url => fetch(url, {mode: 'no-cors'}).catch(() => 'refused')", site.url())
        == "refused"
    )


def followed(ripper, note):
    """What the first command in a note prints."""
    return ripper(*shlex.split(note.css_first("code").text())[1:])


def test_it_says_where_the_other_failures_of_that_very_run_are(ripper, site):
    site.routes["*"] = page("", status=404)
    project(*each_url(), urls=[site.url(f"/{n}") for n in range(8)])
    ripper("run", code=1)
    assert f"and 7 more like it in {OUT / 'failures.json'}" in ripper.err
    rest = report(ripper).css(".causes li")[-1]
    assert rest.text().startswith("and 3 more failures")
    assert str(OUT / "failures.json") in rest.text()
    assert ripper.json("failures") == json.loads((OUT / "failures.json").read_text())

    site.routes["*"] = page("Cup")
    ripper("run")
    older = report(ripper, "--run", "1").css(".causes li")[-1]
    assert "failures.json" not in older.text()
    assert sorted(followed(ripper, older).splitlines()) == [
        f"{site.url(f'/{n}')}: http at n0: HTTP 404 Not Found" for n in range(8)
    ]
    assert (ripper("failures"), ripper.err) == ("", "No item of run 2 has failed.\n")


def test_the_commands_in_a_held_runs_report_are_for_that_run(ripper, site):
    site.routes["*"] = page("9007199254740993")
    urls = [site.url(f"/{n}") for n in range(20)]
    project(*each_url({"id": {"css": "title", "as": "integer"}}), urls=urls)
    ripper("run")
    site.routes.update({f"/{n}": page("", status=403) for n in range(6)})
    ripper("run", code=1)
    ripper("run", "--limit", "1", "--set", f"urls={json.dumps(urls[-1:])}")
    assert "--accept" not in report(ripper).text()  # a trial cannot be

    tree = report(ripper, "--run", "2")
    assert set(texts(tree, ".data td")) == {"9007199254740993"}
    rest = tree.css_first(".data + small")
    assert rest.text().startswith("and 2 more records")
    followed(ripper, rest)
    assert len(json.loads((OUT / "exports" / "records.json").read_text())) == 14
    followed(ripper, tree.css_first(".notice"))
    assert [each["run"] for each in ripper.json("runs") if each["published"]] == [2]
    assert "failures.json" not in report(ripper, "--run", "2").text()


def test_a_long_message_is_cut_with_a_word_on_where_the_rest_is(ripper):
    plugin = """
from ripper import node

@node("t:fail")
def fail(state, context):
    return context.fail("why " * 150)

def register(dispatcher):
    dispatcher.register_node(fail)
"""
    Path("items.txt").write_text("a\nb")
    project(over("items", {"node": "t:fail"}), plugin=plugin, itemsFile="items.txt")
    ripper("run", code=1)
    assert f"more characters in {OUT / 'failures.json'})" in ripper.err
    assert ("why " * 150).strip() in followed(ripper, report(ripper).css_first(".causes li small small"))


def test_the_time_table_has_a_crawls_waiting(ripper, site):
    site.routes |= {
        "/robots.txt": text("User-agent: *\nCrawl-delay: 0.2"),
        "/": page("Home", "/1"),
        "/1": lambda hit: page("Cup", status=500 if hit.nth == 1 else 200),
    }
    crawler = {"startUrls": [site.url()], "target": "/1$"}
    project(crawling(stream=True), page_dag(), crawler=crawler, retryBaseDelayMs=500, retryMaxDelayMs=500)
    ripper("run")
    tree = report(ripper)
    rows = " ".join(texts(tree, ".times tbody tr"))
    assert "Waiting: Crawl-delay" in rows
    assert "Waiting: back-off" in rows
    assert "rate limit" not in rows
    assert abs(sum(int(each[:-1]) for each in texts(tree, ".times td:last-child")) - 100) <= 3
