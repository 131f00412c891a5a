import pytest

from tests.support.page_dag import run_pages, scatter, step
from tests.support.site import Site, page, redirect


def paging(field, follow, fetch=None):
    return [
        step("fetch", "html:fetch", fetch, success="extract"),
        step("extract", "html:extract", {"fields": {"n": field}}, success="write", empty="done"),
        step("write", "jsonl:append", success="more"),
        step("more", "html:follow", follow, next="fetch", end="done"),
    ]


@pytest.mark.parametrize("last_links", [[], ["/3"], ["/2"], ["/1#top"], ["/start"]])
def test_pagination_reads_each_page_once_wherever_the_last_one_points(tmp_path, last_links):
    routes = {
        "/start": redirect("/1"),
        "/1": page("1", "2"),
        "/2": page("2", "3"),
        "/3": page("3", *last_links),
    }
    with Site(routes) as site:
        records, failures = run_pages(tmp_path, [site.url("/start")], paging("title", {"css": "a"}))
    assert ([each["n"] for each in records], failures) == (["1", "2", "3"], [])


def test_each_item_has_its_own_seen_pages(tmp_path):
    with Site({"/a": page("a", "/z"), "/b": page("b", "/z"), "/z": page("z")}) as site:
        records, _ = run_pages(tmp_path, [site.url("/a"), site.url("/b")], paging("title", {"css": "a"}))
    assert sorted(each["n"] for each in records) == ["a", "b", "z", "z"]


def test_a_cursor_is_posted_back_with_its_type_until_it_repeats(tmp_path):
    replies = [{"next": cursor} for cursor in (0, "0", {"id": [1]}, 0)]
    nodes = paging(
        {"jmespath": "next"}, {"jmespath": "next", "into": "cursor"}, {"json": {"after": "{{cursor}}"}}
    )
    with Site({"/api": replies}) as site:
        run_pages(tmp_path, [site.url("/api")], nodes)
    assert [hit.json["after"] for hit in site.log if hit.method == "POST"] == [None, 0, "0", {"id": [1]}]


@pytest.mark.parametrize("url", ["/1", "/{{input.first}}"])
def test_the_url_of_a_fetch_is_where_its_loop_starts(tmp_path, url):
    with Site({"/1": page("1", "/2"), "/2": page("2", "/3"), "/3": page("3", "/1")}) as site:
        nodes = paging("title", {"css": "a"}, {"url": url})
        settings = {"baseUrl": site.url("/"), "input": {"first": 1}}
        records, _ = run_pages(tmp_path, ["/x"], nodes, settings=settings)
    assert [each["n"] for each in records] == ["1", "2", "3"]


def test_a_fetch_that_reads_page_url_keeps_its_own_url(tmp_path):
    with Site({"/gateway": [page("1", "/2"), page("2")]}) as site:
        nodes = paging("title", {"css": "a"}, {"url": site.url("/gateway"), "json": {"to": "{{page.url}}"}})
        run_pages(tmp_path, [site.url("/x")], nodes)
    assert site.paths == ["/gateway", "/gateway"]


def test_the_query_of_a_next_link_wins_over_the_form(tmp_path):
    with Site({"/s": [page("1", "?page=2"), page("2")]}) as site:
        fetch = {"method": "GET", "form": {"page": 1, "q": "tea"}}
        run_pages(tmp_path, [site.url("/s")], paging("title", {"css": "a"}, fetch))
    assert site.paths == ["/s?page=1&q=tea", "/s?page=2&q=tea"]


@pytest.mark.parametrize("login_url", ["/token", "/1"])
def test_a_login_inside_a_loop_keeps_its_own_url_and_the_loop_goes_on(tmp_path, login_url):
    def first(hit):
        return page("token") if hit.method == "POST" else page("1", "/2")

    routes = {"/token": page("token"), "/1": first, "/2": [page("expired", status=401), page("2")]}
    login = step("login", "html:fetch", {"url": login_url, "json": {"password": "sesame"}}, success="fetch")
    nodes = [{**login, "maxIterations": 2}, *paging("title", {"css": "a"}, {"url": "/1"})]
    nodes[1]["outputs"]["error"] = "login"
    with Site(routes) as site:
        records, failures = run_pages(tmp_path, ["/x"], nodes, settings={"baseUrl": site.origin})
    assert [hit.path for hit in site.log if b"sesame" in hit.body] == [login_url, login_url]
    assert ([each["n"] for each in records], failures) == (["1", "2"], [])


@pytest.mark.parametrize("own_url", [{"url": "/1"}, {}])
@pytest.mark.parametrize(
    "secret",
    [
        {"json": {"key": "sesame"}},
        {"form": {"key": "sesame"}},
        {"form": {"key": "sesame"}, "method": "GET"},
        {"headers": {"X-Key": "sesame"}},
    ],
)
def test_a_next_page_on_another_origin_gets_no_body_and_no_credential(tmp_path, own_url, secret):
    with Site({"/2": page("2")}) as other, Site({"/1": page("1", other.url("/2"))}) as site:
        nodes = paging("title", {"css": "a"}, own_url | secret)
        records, _ = run_pages(tmp_path, ["/1"], nodes, settings={"baseUrl": site.origin})
    assert [each["n"] for each in records] == ["1", "2"]
    assert "sesame" in repr(site.hits)
    assert "sesame" not in repr(other.log)


def listed(tmp_path, site, follow, *others, each="p", field=None):
    """The rows of the list at /0. `others` replace the fetch that `next` leads to."""
    nodes = [*paging({}, follow), *others]
    nodes[1]["config"] = {"each": each, "fields": {"n": field or {}, "url": {"from": "page.url"}}}
    nodes[3]["outputs"]["next"] = others[0]["name"] if others else "fetch"
    records, failures = run_pages(tmp_path, [site.url("/0")], nodes)
    assert failures == []
    return "".join(each["n"] for each in records)


@pytest.mark.parametrize(
    ("pages", "beyond", "rows"),
    [
        (["a", "b", "c"], lambda number: 2, "abc"),
        (["ab", "cd", "ef"], lambda number: number % 3, "abcdef"),
        (["ab", "ab", "ab", "c", "c", "d"], lambda number: 5, "abababccd"),
    ],
)
def test_a_list_ends_where_its_pages_only_repeat(tmp_path, pages, beyond, rows):
    def listing(hit):
        number = int(hit.path[1:])
        shown = pages[number if number < len(pages) else beyond(number)]
        advert = hit.at if len(shown) > 1 else ""
        return f"{advert}<a href=/{number + 1}>{number + 1}</a>" + "".join(f"<p>{row}" for row in shown)

    with Site({"*": listing}) as site:
        assert listed(tmp_path, site, {"css": "a"}) == rows
    assert len(site.hits) == len(pages) + 3


@pytest.mark.parametrize("pages", [["ab", "cd", "cd"], ["ab", "cd", "cd", "cd"], ["a", "b", "b", "b"]])
def test_a_list_that_ends_by_itself_keeps_its_equal_last_pages(tmp_path, pages):
    def listing(hit):
        number = int(hit.path[1:])
        link = f"<a href=/{number + 1}>Next</a>" * (number + 1 < len(pages))
        return link + "".join(f"<p>{row}" for row in pages[number])

    with Site({"*": listing}) as site:
        assert listed(tmp_path, site, {"css": "a"}) == "".join(pages)


def test_equal_records_from_different_rows_are_all_written(tmp_path):
    def listing(hit):
        number = int(hit.path[1:])
        return f"<p>x</p><img src=/item{number}.png>" + f"<a href=/{number + 1}>Next</a>" * (number < 5)

    with Site({"*": listing}) as site:
        assert listed(tmp_path, site, {"css": "a"}) == "x" * 6


def test_an_api_goes_on_past_empty_pages_and_ends_where_its_last_page_repeats(tmp_path):
    def api(hit):
        number = int(hit.path[1:])
        return {"rows": [{"n": "a"}] if number > 24 else [], "next": f"/{number + 1}"}

    nodes = paging({}, {"jmespath": "next"})
    nodes[1]["config"] = {"each": {"jmespath": "rows"}, "fields": {"n": {"jmespath": "n"}}}
    nodes[1]["outputs"]["empty"] = "more"
    with Site({"*": api}) as site:
        assert run_pages(tmp_path, [site.url("/0")], nodes) == ([{"n": "a"}], [])


BY_HAND = (
    {"css": "a", "attr": "href", "regex": "'(.+?)'", "into": "target"},
    step("post", "html:submit", {"fields": {"__EVENTTARGET": "{{target}}"}}, success="extract"),
)


@pytest.mark.parametrize("how", [({"css": "a"},), BY_HAND])
@pytest.mark.parametrize("last_link", [False, True])
def test_a_postback_leads_through_every_page(tmp_path, how, last_link):
    def listing(hit):
        is_next = hit.form.get("__EVENTTARGET") == "grid$next" and "search" not in hit.form
        number = min(int(hit.form["__VIEWSTATE"].partition("-")[0]) + 1, 3) if is_next else 0
        link = "<a href=\"javascript:__doPostBack('grid$next','')\">Next</a>" * (number < 3 or last_link)
        state = f"<input type=hidden name=__VIEWSTATE value={number}-{hit.nth}>"
        return f"<form method=post>{state}<input type=submit name=search><p>{number}</p>{link}</form>"

    with Site({"/0": listing}) as site:
        assert listed(tmp_path, site, *how) == "0123"


def test_the_items_of_a_repeated_last_page_run_once(tmp_path):
    def shop(hit):
        if "item" in hit.path:
            return page(hit.path)
        number = int(hit.path[1:])
        return f"<a class=item href=/item/{min(number, 1)}>Mug</a><a class=next href=/{number + 1}>Next</a>"

    fetch, _, write, more = paging("title", {"css": "a.next"})
    links = {"each": "a.item", "fields": {"url": {"attr": "href"}}}
    items = scatter("items", "output", "t:item")
    items["outputs"] = dict.fromkeys(items["outputs"], "more")
    listing = [fetch, step("extract", "html:extract", links, success="items", empty="done"), items, more]
    item = [*paging("title", {})[:2], {**write, "outputs": {"success": "done"}}]
    with Site({"*": shop}) as site:
        assert run_pages(tmp_path, [site.url("/0")], listing, item=item) == (
            [{"n": "/item/0"}, {"n": "/item/1"}],
            [],
        )
