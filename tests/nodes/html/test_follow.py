import pytest

from tests.support.page_dag import run_pages, step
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
