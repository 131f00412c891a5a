import pytest

from ripper.http.response import RedirectDeclined
from tests.support.fetching import opened
from tests.support.site import Reply, Site, page, redirect, text

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("location", "path"),
    [
        ("b?x=1#top", "/a/b?x=1"),
        ("/caf\xc3\xa9", "/caf%C3%A9"),
        ("/caf\xe9", "/caf%E9"),
        ("/two words", "/two%20words"),
        ("/a%2Fb/%7e?q=%26+[]|", "/a%2Fb/%7e?q=%26+[]|"),
    ],
)
async def test_a_location_is_requested_as_the_server_wrote_it(tmp_path, location, path):
    with Site({"/a/": redirect(location, headers={"Content-Encoding": "gzip"}), path: "there"}) as site:
        async with opened(tmp_path) as web:
            response = await web.get(site.url("/a/"))
    assert (response.url, response.text, response.history) == (site.url(path), "there", (site.url("/a/"),))


@pytest.mark.parametrize(
    ("status", "kept"), [(301, False), (302, False), (303, False), (307, True), (308, True)]
)
async def test_only_307_and_308_repeat_a_post(tmp_path, status, kept):
    with Site({"/a": redirect("/b", status), "/b": "done"}) as site:
        async with opened(tmp_path) as web:
            await web.get(site.url("/a"), method="POST", body=b"x", headers=(("Content-Type", "a/b"),))
    last = site.hits[-1]
    sent = last.method, last.body, last.headers.get("content-type")
    assert sent == (("POST", b"x", "a/b") if kept else ("GET", b"", None))


async def test_redirects_to_one_page_cost_one_request_for_it(tmp_path):
    routes = {"/old": redirect("/new"), "/older": redirect("/old"), "/new": Reply("new", delay=0.05)}
    with Site(routes) as site:
        async with opened(tmp_path) as web:
            responses = await web.all(map(site.url, ["/old", "/new", "/older", "/new#x", "/%6eew"]))
    assert [response.text for response in responses] == ["new"] * 5
    assert sorted(site.paths) == ["/new", "/old", "/older"]


async def test_a_loop_entered_from_both_ends_fails_both(tmp_path):
    with Site({"/p": redirect("/q"), "/q": redirect("/p")}) as site:
        async with opened(tmp_path) as web:
            errors = await web.all([site.url("/p"), site.url("/q")])
    assert [error.kind for error in errors] == ["redirects", "redirects"]


async def test_twenty_redirects_are_followed_and_no_more(tmp_path):
    with Site({"/0": "end", "*": lambda hit: redirect(f"/{int(hit.path[1:]) - 1}")}) as site:
        async with opened(tmp_path) as web:
            assert await web.text(site.url("/20")) == "end"
            assert (await web.failure(site.url("/21"))).kind == "redirects"


@pytest.mark.parametrize("location", ["file:///etc/hosts", "javascript:1", "http://[oops"])
async def test_a_redirect_leads_only_to_http(tmp_path, location):
    with Site({"/": redirect(location)}) as site:
        async with opened(tmp_path) as web:
            assert (await web.failure(site.url())).kind == "redirects"


async def test_a_redirect_with_no_location_is_no_page(tmp_path):
    with Site({"/": Reply("moved", 302)}) as site:
        async with opened(tmp_path) as web:
            error = await web.failure(site.url())
    assert (error.kind, error.status) == ("http", 302)


async def test_a_cookie_check_is_passed_once_for_all_requests(tmp_path):
    def cookie_check(hit):
        return "inside" if hit.cookies else redirect("/check", headers={"Set-Cookie": "ok=1"})

    with Site({"/check": cookie_check}) as site:
        async with opened(tmp_path) as web:
            responses = await web.all([site.url("/check")] * 3)
    assert [response.text for response in responses] == ["inside"] * 3
    assert site.paths == ["/check", "/check"]


async def test_a_shared_cookie_check_sends_each_visitor_back_to_its_own_page(tmp_path):
    def article(hit):
        if hit.cookies.get("pass") == hit.path:
            return hit.path
        return redirect("/check", headers={"Set-Cookie": f"from={hit.path}"})

    def cookie_check(hit):
        return redirect(hit.cookies["from"], headers={"Set-Cookie": f"pass={hit.cookies['from']}"})

    with Site({"/check": cookie_check, "*": article}) as site:
        async with opened(tmp_path) as web:
            assert [await web.text(site.url(path)) for path in ("/a", "/b")] == ["/a", "/b"]


async def test_a_declined_or_forbidden_target_is_not_requested(tmp_path):
    rules = text("User-agent: *\nDisallow: /staff")
    with Site({"/robots.txt": rules, "/a": redirect("/out"), "/b": redirect("/staff")}) as site:
        async with opened(tmp_path) as web:
            declined = await web.failure(site.url("/a"), may_redirect=lambda url: "out" not in url)
            forbidden = await web.failure(site.url("/b"))
    assert (type(declined), declined.url, forbidden.kind) == (RedirectDeclined, site.url("/out"), "robots")
    assert site.paths == ["/a", "/b"]


def refresh(content):
    return f'<meta http-equiv="refresh" content="{content}">'


@pytest.mark.parametrize(
    ("reply", "path"),
    [
        (page("x", head=refresh("0; url=/b")), "/b"),
        (page("x", head=refresh("2.5,URL = '/b?x=1&amp;y'")), "/b?x=1&y"),
        (page("x", head="<META CONTENT='0;b' HTTP-EQUIV=Refresh><base href=/dir/>"), "/dir/b"),
        (page("x", headers={"Refresh": "0;url=/b"}), "/b"),
        (page("x", head=refresh("1800; url=/logout")), "/a"),
        (page("x", head=refresh("5")), "/a"),
        (page("x", head=refresh("0; url=/a#top")), "/a"),
        (page("x", head=refresh("0; url=app://open")), "/a"),
        (page("x", head=f"<noscript>{refresh('0; url=/b')}</noscript>"), "/a"),
        (page("x", head=f"<!-- {refresh('0; url=/b')} --><script>'{refresh('0; url=/b')}'</script>"), "/a"),
    ],
)
async def test_a_prompt_refresh_to_another_page_is_a_redirect(tmp_path, reply, path):
    with Site({"/a": reply, "*": "other"}) as site:
        async with opened(tmp_path) as web:
            assert (await web.get(site.url("/a"))).url == site.url(path)
