import threading

import anyio
import pytest

from ripper import DAGBuilder, node
from ripper.parsing import parse_html
from tests.support.running import ANY_END, chain, ended, over, run_graph
from tests.support.site import Reply, Site, page, redirect, text

PAGE = chain("t:page", "html:fetch", ("html:extract", {"fields": {"title": "title"}}), "jsonl:append")
STREAM = over("urls", {"dag": "t:page"}, first="crawl:stream")
DISCOVER = ended(
    DAGBuilder("t:main")
    .embedded_dag("discover", "crawl:discover", {"success": "each"}, outputs={"urls": "crawl.discovered"})
    .scatter("each", "urls", {"dag": "t:page"}, ANY_END)
)
PDF = Reply(b"%PDF-1.7", type="application/pdf")


def named(hit):
    return page(hit.path)


@pytest.fixture(params=[DISCOVER, STREAM], ids=["discover", "stream"])
def crawl(request, tmp_path):
    def run(site, *starts, options=None, **crawler):
        crawler["startUrls"] = [site.url(start) for start in starts or ["/"]]
        ran = run_graph(
            tmp_path, request.param, PAGE, settings={"crawler": crawler, "maxRetries": 0}, **options or {}
        )
        ran.titles = sorted(record["title"] for record in ran.records)
        ran.failed = {failure["item"].removeprefix(site.origin): failure["kind"] for failure in ran.failures}
        return ran

    return run


def test_each_page_is_requested_once_and_collected_under_its_final_url(crawl):
    routes = {
        "/": page("/", "/old", "/new#x", "/a", "/A", "/%61", "/a/"),
        "/old": redirect("/new"),
        "*": named,
    }
    with Site(routes) as site:
        assert crawl(site).titles == ["/", "/A", "/a", "/a/", "/new"]
    assert set(site.counts.values()) == {1}


def test_delimiter_target_and_exclude(crawl):
    routes = {
        "/": page("home", "/list/1", "/about", "/p/1", "/p/old"),
        "/list/1": page("list", "/p/2", "/list/old"),
        "/p/1": page("/p/1", "/p/3"),
        "*": named,
    }
    with Site(routes) as site:
        assert crawl(site, delimiter="/list/", target="/p/", exclude="old").titles == ["/p/1", "/p/2"]
    assert sorted(site.paths) == ["/", "/list/1", "/p/1", "/p/2"]


def test_what_is_skipped_is_counted_by_reason_and_never_requested(crawl):
    with Site({"*": named}) as other, Site() as site:
        site.routes = {
            "/robots.txt": text("User-agent: *\nDisallow: /staff"),
            "/": page("home", "/staff", "/in", "/out", "/pdf", "/data", other.url("/x")),
            "/in": redirect("/staff/2"),
            "/out": redirect(other.url("/y")),
            "/pdf": PDF,
            "/data": {"a": 1},
        }
        ran = crawl(site)
    assert (ran.titles, ran.failed, other.log) == (["home"], {}, [])
    assert ran.summary.skipped == {"robots": 2, "redirect": 1, "not-html": 2}


def test_a_target_that_is_not_followed_still_obeys_robots(crawl):
    with Site(
        {"/robots.txt": text("User-agent: *\nDisallow: /p/2"), "/": page("", "/p/1", "/p/2"), "*": named}
    ) as site:
        ran = crawl(site, delimiter="/list/", target="/p/")
    assert (ran.titles, ran.failed, ran.summary.skipped) == (["/p/1"], {}, {"robots": 1})


def test_a_written_target_collects_what_is_not_html(crawl):
    with Site({"/": page("home", "/a.pdf"), "/a.pdf": PDF}) as site:
        assert crawl(site, target=r"/$|\.pdf$").failed == {"/a.pdf": "not-text"}


def test_dead_targets_and_dead_lists_are_reported_with_who_linked_to_them(crawl):
    with Site(
        {"/": page("home", "/p/1", "/p/gone", "/list"), "/p/1": page("one"), "/list": page("", status=500)}
    ) as site:
        ran = crawl(site, target="/p/")
    assert (ran.titles, ran.failed, ran.exit_code) == (["one"], {"/p/gone": "http", "/list": "http"}, 0)
    assert {failure["referrer"] for failure in ran.failures} == {site.url("/")}
    assert set(site.counts.values()) == {1}


def test_retry_failed_goes_on_from_a_list_that_was_down(crawl):
    with Site(
        {"/": page("", "/p/1", "/list"), "/list": [page("", status=500), page("", "/p/2")], "*": named}
    ) as site:
        crawl(site, target="/p/")
        ran = crawl(site, target="/p/", options={"retry_failed": True})
    assert (ran.titles, ran.failed, len(site.hits)) == (["/p/1", "/p/2"], {}, 5)


def test_a_crawl_that_can_fetch_no_start_url_ends_failed(crawl):
    with Site({"/up": page("up")}) as site:
        ran = crawl(site, "/a", "/b")
        assert (ran.exit_code, ran.failed, ran.summary.hint) == (1, {"/a": "http", "/b": "http"}, None)
        ran = crawl(site, "/a", "/up")
    assert (ran.exit_code, ran.titles, ran.failed) == (0, ["up"], {"/a": "http"})


def test_the_domain_is_the_start_urls_host_after_its_redirects(crawl):
    with Site({"*": named}) as old, Site({"/": page("new", "/a", old.url("/b")), "*": named}) as new:
        old.routes["/"] = redirect(new.url("/"))
        assert crawl(old).titles == ["/a", "new"]


@pytest.mark.parametrize("start", ["/docs/", "/docs", "/docs/index.html", "/latest/"])
def test_under_start_stays_in_the_folder(crawl, start):
    index = page("index", "/docs/a", "/docs-old/b", "/")
    with Site({start: index, "/docs/": index, "/latest/": redirect("/docs/"), "*": named}) as site:
        assert crawl(site, start, underStart=True).titles == ["/docs/a", "index"]


def test_max_pages_takes_the_first_targets_found_and_fetches_no_more(crawl):
    routes = {
        "/": page("home", "/pdf", *(f"/{n}" for n in range(40))),
        "/pdf": PDF,
        "/0": page("/0", delay=0.1),
        "*": named,
    }
    with Site(routes) as site:
        assert crawl(site, maxPages=4).titles == ["/0", "/1", "/2", "home"]
    assert len(site.hits) == 5


def test_a_limit_spares_the_site_too(crawl):
    with Site({"/": page("home", *(f"/{n}" for n in range(40))), "*": named}) as site:
        assert len(crawl(site, options={"limit": 3}).titles) == len(site.hits) == 3


def test_max_depth_goes_by_the_shortest_way(crawl):
    routes = {
        "/": page("0", "/slow", "/quick"),
        "/slow": page("1", "/x", delay=0.2),
        "/quick": page("1", "/y"),
        "/y": page("2", "/x"),
        "/x": page("2", "/z"),
        "/z": page("3", "/too-deep"),
    }
    with Site(routes) as site:
        assert crawl(site, maxDepth=3).titles == list("011223")
    assert "/too-deep" not in site.paths


def test_sitemaps_add_pages_and_one_that_is_broken_is_counted(crawl, caplog):
    index = "".join(f"<sitemap><loc>/{name}.xml</loc></sitemap>" for name in ("sitemap", "gone", "pages"))
    routes = {
        "/": page("home", "/a"),
        "/sitemap.xml": text(f"<sitemapindex>{index}</sitemapindex>"),
        "/pages.xml": text("<urlset><url><loc>/a</loc></url><url><loc>/b</loc></url></urlset>"),
        "/a": named,
        "/b": named,
    }
    with Site(routes) as site:
        ran = crawl(site, sitemaps=True)
    assert (ran.titles, ran.summary.skipped) == (["/a", "/b", "home"], {"sitemap": 1})
    assert "gone.xml was not read" in caplog.text


def test_a_run_with_no_records_says_which_links_came_nearest(crawl):
    with Site({"/": page("home", "/about", "/product-1"), "*": named}) as site:
        hint = crawl(site, target="/products/").summary.hint
    assert hint.startswith(
        f"3 links found, none matched crawler.target; the nearest were {site.url('/product-1')}"
    )


def test_discovered_urls_are_in_natural_order(tmp_path):
    with Site({"/": page("", "/10", "/9"), "*": named}) as site:
        ran = run_graph(tmp_path, DISCOVER, PAGE, settings={"crawler": {"startUrls": [site.url("/")]}})
    assert ran.state["urls"] == [site.url(path) for path in ("/", "/9", "/10")]


def test_a_stream_gives_records_while_it_crawls_and_parses_each_page_once(tmp_path, monkeypatch):
    parses, scraped = [], threading.Event()
    monkeypatch.setattr("ripper.page.parse_html", lambda html: parses.append(1) or parse_html(html))

    @node("t:describe", ports=("success",))
    def describe(state, context):
        state.output = state.page.title
        scraped.set()
        return "success"

    body = chain("t:page", "html:fetch", describe, "jsonl:append")
    with Site({"/": page("home", "/a"), "/a": lambda hit: page(scraped.wait(20))}) as site:
        ran = run_graph(
            tmp_path, STREAM, body, nodes=[describe], settings={"crawler": {"startUrls": [site.url("/")]}}
        )
    assert (ran.records, len(parses)) == (["home", "True"], 2)


def test_a_stream_waits_for_a_slow_scatter_and_is_never_cut_short(tmp_path):
    ahead = []

    @node("t:slow")
    async def slow(state, context):
        if not ahead:
            await anyio.sleep(1)
            ahead.append(len(site.hits))
        return "success"

    dag = over("urls", {"node": slow}, first="crawl:stream", reservoir={"capacity": 1, "idleMs": 1})
    with Site(
        {"/": page("", *(f"/{n}" for n in range(300))), "/299": page("", delay=0.1), "*": named}
    ) as site:
        ran = run_graph(tmp_path, dag, nodes=[slow], settings={"crawler": {"startUrls": [site.url("/")]}})
    assert (ran.summary.succeeded, ahead[0] < 100) == (301, True)


def test_slow_items_pause_only_their_hosts_crawl_and_no_page_is_parsed_again(tmp_path, monkeypatch):
    parses = []
    monkeypatch.setattr("ripper.page.parse_html", lambda html: parses.append(1) or parse_html(html))
    held, ahead, others = [], [], []

    @node("t:hold", ports=("success",))
    async def hold(state, context):
        (held if state.page.title == "slow" else others).append(state.page.url)
        while state.page.title == "slow" and not ahead:
            await anyio.sleep(0.02)
        if len(others) == 201 and not ahead:
            await anyio.sleep(0.3)
            ahead.append((len(held), len(slow.hits)))
        return "success"

    links = [f"/{n}" for n in range(200)]
    with Site({"*": page("slow", *links)}) as slow, Site({"*": page("quick", *links)}) as quick:
        settings = {"crawler": {"startUrls": [slow.url("/"), quick.url("/")]}}
        body = chain("t:page", "html:fetch", hold)
        ran = run_graph(tmp_path, STREAM, body, nodes=[hold], settings=settings)
    assert (ran.summary.succeeded, len(parses)) == (402, 402)
    assert (ahead[0][0] <= 64, ahead[0][1] < 130) == (True, True)


@pytest.mark.parametrize("crawler", [{}, {"maxDepth": 2}])
@pytest.mark.parametrize("slow_start", [True, False])
def test_a_slow_host_does_not_hold_up_anothers_crawl(tmp_path, crawler, slow_start):
    last = threading.Event()
    links = [f"/{n}" for n in range(30)]
    with (
        Site(
            {
                "/": lambda hit: page(not slow_start or last.wait(20), *links),
                "*": lambda hit: page(last.wait(20)),
            }
        ) as slow,
        Site({"/": page("", *links), "/29": lambda hit: last.set() or page(""), "*": page("")}) as quick,
    ):
        settings = {"crawler": {"startUrls": [slow.url("/"), quick.url("/")], **crawler}}
        ran = run_graph(tmp_path, STREAM, PAGE, settings=settings)
    assert [record["title"] for record in ran.records].count("True") == 31


def test_xhtml_an_empty_query_and_half_a_page(crawl):
    xhtml = """<html><head><script src="s"/><title>home</title></head>
        <body><a href="/a"/><a href="/a?"/><svg><a xlink:href="/half"/></svg></body></html>"""
    half = page("half", status=206, headers={"Content-Range": "bytes 0-10/9000"})
    with Site({"/": Reply(xhtml, type="application/xhtml+xml"), "/half": half, "*": named}) as site:
        ran = crawl(site)
    assert (ran.titles, ran.failed) == (["/a", "home"], {"/half": "network"})


def test_a_sitemap_whose_server_is_down_is_a_failure(crawl):
    with Site({"/": page("home"), "/sitemap.xml": page("", status=500)}) as site:
        assert crawl(site, sitemaps=True).failed == {"/sitemap.xml": "http"}


@pytest.mark.parametrize("entry", [DISCOVER, STREAM], ids=["discover", "stream"])
def test_the_links_of_a_page_that_missed_expect_once_are_followed(tmp_path, entry):
    body = chain(PAGE.name, ("html:fetch", {"expect": "h1"}))
    routes = {"/": page("/", "/a", body="<h1>0</h1>"), "/b": "<h1>2</h1>"}
    with Site({**routes, "/a": [page("Wait"), page("/a", "/b", body="<h1>1</h1>")]}) as site:
        ran = run_graph(tmp_path, entry, body, settings={"crawler": {"startUrls": [site.url()]}})
    assert (ran.summary.succeeded, ran.failures, site.paths) == (3, [], ["/", "/a", "/a", "/b"])


def test_a_blocked_page_is_reported_even_if_its_item_gets_through(tmp_path):
    body = chain(PAGE.name, ("html:fetch", {"headers": {"Accept-Language": "de"}}))
    with Site({"/": page("/", "/a"), "/a": ["<div id=px-captcha></div>", page("/a", "/b")]}) as site:
        settings = {"crawler": {"startUrls": [site.url()]}, "maxRetries": 0}
        [failure] = run_graph(tmp_path, STREAM, body, settings=settings).failures
    assert (failure["item"], failure["kind"]) == (site.url("/a"), "blocked")
