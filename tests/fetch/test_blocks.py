"""Challenges and bans are failures, and pages that only resemble them are pages."""

import pytest

from ripper.fetch.block_pages import blocking_service
from ripper.graph.model import DEFAULT_ITEM_KEY
from ripper.http.filenames import is_page_in_place_of
from ripper.http.response import Response
from tests.support.fetching import opened
from tests.support.page_dag import run_pages, step
from tests.support.site import Reply, Site, html, page, redirect

pytestmark = pytest.mark.anyio

CHALLENGE = html("One moment", body="<script>window._cf_chl_opt = {cType: 'managed'}</script>")
ESSAY = "<p>" + "Sites meet robots with a CAPTCHA. " * 80


def reply(body, status=200, kind="text/html", **headers):
    pairs = (("content-type", kind), *((name.replace("_", "-"), value) for name, value in headers.items()))
    return Response(
        "https://shop.example/", status, pairs, body if isinstance(body, bytes) else body.encode()
    )


@pytest.mark.parametrize(
    ("service", "response"),
    [
        ("Cloudflare", reply(CHALLENGE)),
        ("Cloudflare", reply("", 403, cf_mitigated="challenge")),
        ("Cloudflare", reply("error code: 1020", 403, "text/plain")),
        ("Cloudflare", reply("<div id=cf-error-details>You are being rate limited</div>", 429)),
        ("Akamai", reply(html("Access Denied", body="Reference&#32;&#35;18&#46;4f1c&#46;17"), 403)),
        ("Akamai", reply("<div id=sec-if-cpt-container></div>")),
        ("DataDome", reply("<script src=https://ct.captcha-delivery.com/c.js></script>", 403)),
        ("DataDome", reply('{"url": "https://geo.captcha-delivery.com/c"}', 403, "application/json")),
        ("HUMAN", reply("<div id=px-captcha></div>")),
        ("Imperva", reply("<iframe src='/_Incapsula_Resource?CWUDNSAI=9'></iframe>")),
        ("Imperva", reply("<head><script src='/_Incapsula_Resource?SWJIYLWA=1'></script></head>")),
        ("AWS WAF", reply("<script>window.gokuProps = {}</script>", 202)),
        ("Sucuri", reply("<script>var sucuri_cloudproxy_js=''</script>", 307)),
        ("Anubis", reply("<script id=anubis_challenge type=application/json>{}</script>")),
        ("Google", reply("<form id=captcha-form></form>We have detected unusual traffic", 429)),
        ("Amazon", reply("<form action=/errors/validateCaptcha></form>")),
    ],
)
def test_a_known_challenge_is_recognised(service, response):
    assert blocking_service(response) == service


@pytest.mark.parametrize(
    "response",
    [
        reply(html("Just a moment...", body=f"{ESSAY} Checking your browser")),
        reply(html("Tips", body="<code>&lt;div id=px-captcha&gt; window._cf_chl_opt gokuProps</code>")),
        reply(html("Tea", body="<script src=/cdn-cgi/challenge-platform/scripts/jsd/main.js></script>")),
        reply(html("Tea", head="<script src='/_Incapsula_Resource?SWJIYLWA=1'></script>")),
        reply(html("Tea", body="<h1>Tea</h1><script src=https://js.datadome.co/tags.js></script>")),
        reply(html("Write to us", body="<form id=captcha-form><div class=g-recaptcha></div></form>")),
        reply(html("Access Denied", body="A novel.")),
        reply("<div id=cf-error-details>The web server is down</div>", 521),
        reply('{"post": "see geo.captcha-delivery.com"}', kind="application/json"),
    ],
)
def test_a_page_that_resembles_a_challenge_is_none(response):
    assert blocking_service(response) is None


@pytest.mark.parametrize(
    ("path", "response", "is_page"),
    [
        ("/a.pdf", reply("<h1>Sign in</h1>"), True),
        ("/a.XLSX?v=2", reply("<!doctype html>", kind="application/octet-stream"), True),
        ("/a.jpg", reply("<html><p>No", kind="image/jpeg"), True),
        ("/a.csv", reply("a,b\n1,2"), False),
        ("/a.pdf", reply("%PDF-1.4 <p>"), False),
        ("/a.xls", reply("<html><table>", content_disposition="attachment"), False),
        ("/a.html", reply("<html>"), False),
        ("/people/j.doe", reply("<html>"), False),
    ],
)
def test_html_in_place_of_a_file(path, response, is_page):
    assert is_page_in_place_of(f"https://shop.example{path}", response) is is_page


@pytest.mark.parametrize("status", [200, 403, 503])
async def test_a_block_is_tried_again_and_never_cached(tmp_path, status):
    with Site({"/": [Reply(CHALLENGE, status)] * 3 + ["tea"]}) as site:
        async with opened(tmp_path, maxRetries=2, cache={}) as web:
            error = await web.failure(site.url())
        async with opened(tmp_path, run="2", cache={}) as web:
            assert await web.text(site.url()) == "tea"
    assert (error.kind, error.status, error.attempts) == ("blocked", status, 3)


async def test_a_redirect_to_a_block_is_retried_from_the_first_url(tmp_path):
    with Site({"/": [redirect("/sorry"), "tea"], "/b": redirect("/sorry"), "/sorry": CHALLENGE}) as site:
        async with opened(tmp_path, maxRetries=1) as web:
            assert await web.text(site.url()) == "tea"
            assert (await web.failure(site.url("/b"))).attempts == 2
        async with opened(tmp_path, replay=True) as web:
            assert (await web.failure(site.url("/b"))).kind == "blocked"


@pytest.mark.parametrize("rule", [{"css": "p:contains(Slow)"}, {"regex": "(?i)slow DOWN"}])
async def test_blocked_when_also_refuses_what_an_earlier_run_cached(tmp_path, rule):
    with Site({"/": ["<p>Slow down", "tea"]}) as site:
        async with opened(tmp_path, cache={}) as web:
            await web.get(site.url())
        async with opened(tmp_path, run="2", cache={}, blockedWhen=rule) as web:
            assert await web.text(site.url()) == "tea"


async def test_a_host_that_blocks_everything_is_left_alone(tmp_path):
    with Site({"/good": ["tea", CHALLENGE], "*": CHALLENGE}) as site:
        async with opened(tmp_path, maxRetries=1) as web:
            await web.get(site.url("/good"))
            errors = [await web.failure(site.url(f"/{n}")) for n in range(40)]
    assert {error.kind for error in errors} == {"blocked"}
    assert len(site.hits) == 1 + 5 * 2 + 1


async def test_a_host_that_blocks_one_section_is_still_asked(tmp_path):
    with Site({"/good": "tea", "/last": "cake", "*": CHALLENGE}) as site:
        async with opened(tmp_path, maxRetries=0) as web:
            await web.get(site.url("/good"))
            await web.all([site.url(f"/{n}") for n in range(12)])
            assert await web.text(site.url("/last")) == "cake"


def test_expect_retries_a_page_and_then_fails_it_unread(tmp_path):
    steps = [
        step("fetch", "html:fetch", {"expect": "h1"}, success="read"),
        step("read", "html:extract", {"fields": {"title": "title"}}, success="write", empty="done"),
        step("write", "jsonl:append", success="done"),
    ]
    routes = {"/a": [page("Wait"), page("A", body="<h1>A</h1>")], "/b": page("Wait"), "/c": Reply(status=404)}
    with Site(routes) as site:
        records, failures = run_pages(tmp_path, [site.url(path) for path in routes], steps)
    assert records == [{"title": "A"}]
    assert sorted(failure["kind"] for failure in failures) == ["blocked", "http"]


def test_a_download_that_was_blocked_once_holds_only_the_file(tmp_path):
    steps = [step("get", "file:download", {"from": DEFAULT_ITEM_KEY}, success="done", skipped="done")]
    with Site({"/a.pdf": [page("Sign in"), Reply(b"%PDF-1.4")], "/b.pdf": page("Sign in")}) as site:
        _, [failure] = run_pages(tmp_path, [site.url("/a.pdf"), site.url("/b.pdf")], steps)
    assert [path.read_bytes() for path in tmp_path.glob("out/t/files/*")] == [b"%PDF-1.4"]
    assert failure["kind"] == "blocked"
