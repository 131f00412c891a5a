import pytest

from ripper import InputError
from tests.support.page_dag import run_pages, scatter, step
from tests.support.site import Site


def extracting(config, **routes):
    return [
        step("fetch", "html:fetch", success="extract"),
        step("extract", "html:extract", config, **{"success": "write", "empty": "done", **routes}),
        step("write", "jsonl:append", success="done"),
    ]


def test_list_fields_reach_the_detail_records(tmp_path):
    routes = {
        "/": "<li><a href=/a>Assam</a><li><a href=/b>Bancha</a>",
        "/a": "<b>1.299</b>",
        "/b": "<b>2,50</b>",
    }
    listing = {"each": "li", "into": "teas", "fields": {"name": "a", "url": {"css": "a", "attr": "href"}}}
    detail = {"fields": {"name": {"from": "currentItem.name"}, "price": {"css": "b", "as": "number"}}}
    page = [*extracting(listing, success="details")[:2], scatter("details", "teas", "t:detail")]
    with Site(routes) as site:
        records, _ = run_pages(
            tmp_path, [site.url()], page, detail=extracting(detail), settings={"locale": "de"}
        )
    assert sorted(tuple(each.values()) for each in records) == [("Assam", 1299), ("Bancha", 2.5)]


def test_a_page_that_cannot_be_read_fails_alone_and_names_the_field(tmp_path):
    routes = {"/good": "<li><b>5</b>", "/empty": "<p>", "/missing": "<li>", "/invalid": "<li><b>Free</b>"}
    config = {"each": "li", "fields": {"price": {"css": "b", "as": "number", "required": True}}}
    with Site(routes) as site:
        records, failures = run_pages(tmp_path, list(map(site.url, routes)), extracting(config))
    assert records == [{"price": 5}]
    assert {each["item"]: each["kind"] for each in failures} == {
        site.url(f"/{kind}"): kind for kind in ("missing", "invalid")
    }
    assert all('field "price"' in each["message"] for each in failures)


def test_without_each_a_page_that_matches_nothing_gives_nulls(tmp_path):
    with Site({"/": "<p>"}) as site:
        assert run_pages(tmp_path, [site.url()], extracting({"fields": {"name": "h1"}})) == (
            [{"name": None}],
            [],
        )


def test_a_bad_selector_is_refused_before_any_request(tmp_path):
    with Site() as site, pytest.raises(InputError, match=r'page\.dag\.jsonld.*"extract".*field "name"'):
        run_pages(tmp_path, [site.url()], extracting({"fields": {"name": "h1["}}))
    assert site.log == []
