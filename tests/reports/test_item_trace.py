from pathlib import Path

import pytest

from tests.support.inspecting import (
    crawling,
    list_pages,
    page_dag,
    paging,
    project,
)
from tests.support.inspecting import ripper as ripper
from tests.support.inspecting import site as site
from tests.support.running import chain, over
from tests.support.site import Reply, page, redirect, text


@pytest.fixture
def crawled(ripper, site):
    site.routes.update(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /private"),
            "/": page("Home", "/old", "/gone", "/private", "/cart", "/logo", "/caf%C3%A9_(2)?a=1&b=2"),
            "/old": redirect("/kettles/blue"),
            "/kettles/blue": page("Blue \x1b[31mkettle"),
            "/caf%C3%A9_(2)": page("Café"),
            "/logo": Reply(b"\x89PNG", type="image/png"),
        }
    )
    project(crawling(), page_dag(), crawler={"startUrls": [site.url()], "exclude": "/cart"})
    ripper("run")


def test_a_url_is_found_in_any_spelling(ripper, site, crawled):
    host = f"127.0.0.1:{site.port}"
    for spelling in (
        f"http://{host}/caf%C3%A9_(2)?a=1&b=2",
        f"HTTP://{host}/x/../café_(2)?a=1&b=2#top",
        f"https://{host}/%63af%c3%a9_%282%29/?b=2&a=1",
        f"{host}/café_(2)?a=1&b=2",
        "/café_(2)?a=1&b=2",
    ):
        (item,) = ripper.json("show", "state.json", spelling)["items"]
        assert item["records"] == [{"name": "records", "record": {"title": "Café"}}]
        assert [(step["placement"], step["port"]) for step in item["steps"]] == [
            (f"n{n}", "success") for n in range(3)
        ]


def test_a_url_is_found_before_and_after_its_redirect(ripper, site, crawled):
    for path in ("/old", "/kettles/blue"):
        shown = ripper("show", site.url(path))
        assert f"redirects to {site.url('/kettles/blue')}" in shown
        assert f"Item {site.url('/kettles/blue')}: succeeded" in shown
        assert "\x1b" not in shown


def test_a_url_that_gave_no_record_has_its_reason_and_its_referrer(ripper, site, crawled):
    reasons = {
        "/private": "skipped: robots.txt forbids it",
        "/cart": "skipped: it matches crawler.exclude",
        "/logo": "skipped: it is not HTML",
        "/gone": 'failed at "n0" (http)',
    }
    for path, reason in reasons.items():
        shown = ripper("show", site.url(path))
        assert reason in shown
        assert f"linked from {site.url()}\n" in shown


def test_an_unknown_url_exits_1_with_near_matches(ripper, site, crawled):
    for typed in (site.url("/ketles/blue"), "blue"):
        assert ripper.json("show", typed, code=1)["near"] == [site.url("/kettles/blue")]
    assert ripper("show", site.url("/zzzzzzzz"), code=1) == ""
    assert ripper.err == f"Run 1 never came across {site.url('/zzzzzzzz')}\n"


def test_object_items_are_found_by_their_values_and_by_where_they_led(ripper, site):
    site.routes.update({"/a": redirect("/b"), "/b": page("B"), "/c": redirect("/dead")})
    Path("items.csv").write_text("sku,url\nK-1,/a\nK-2,/c\n")
    project(over("items", {"dag": "t:page"}), page_dag(), itemsFile="items.csv", baseUrl=site.url())
    ripper("run")
    for query in ("K-1", "/a", site.url("/a"), site.url("/b"), '{"url": "/a", "sku": "K-1"}'):
        (item,) = ripper.json("show", query)["items"]
        assert (item["item"]["sku"], item["records"][0]["record"]) == ("K-1", {"title": "B"})
    (item,) = ripper.json("show", site.url("/dead"))["items"]
    assert (item["item"]["sku"], item["failure"]["status"]) == ("K-2", 404)


def test_a_page_of_a_long_loop_has_only_its_own_steps_and_records(ripper):
    Path("saved").mkdir()
    for path, html in list_pages([(f"row {n}", n) for n in range(520)], 2).items():
        Path(f"saved{path}").write_text(f"<!doctype html>{html}")
    Path("saved/260").unlink()
    project(paging("https://shop.example/1", {"name": "b"}), mirror={"https://shop.example": "saved"})
    ripper("run", code=1)
    (item,) = ripper.json("show", "https://shop.example/2")["items"]
    assert [step["placement"] for step in item["steps"]] == ["fetch", "rows", "write", "next"]
    assert [each["record"]["name"] for each in item["records"]] == ["row 2", "row 3"]
    assert item["outcome"] == "succeeded"
    assert "The entry DAG, on this page: failed" in ripper("show", "https://shop.example/260")


def test_a_url_with_a_secret_is_found_and_the_secret_is_not_shown(ripper, site, monkeypatch):
    monkeypatch.setenv("RIPPER_TEST_KEY", "hunter2hunter2")
    site.routes["/a"] = page("A")
    fetch = ("html:fetch", {"url": site.url("/a?key={{input.key}}")})
    project(chain("t:main", fetch), input={"key": "${RIPPER_TEST_KEY}"})
    ripper("run")
    shown = ripper("show", site.url("/a?key=hunter2hunter2"))
    assert "HTTP 200" in shown
    assert "hunter2" not in shown


def test_a_download_is_shown_with_the_item_that_requested_it(ripper, site):
    site.routes.update({"/a": page("A", body="<img src=/a.png>"), "/b": page("B")})
    site.routes["/a.png"] = Reply(b"\x89PNG", type="image/png")
    extract = ("html:extract", {"fields": {"images": {"css": "img", "attr": "src", "all": True}}})
    body = chain(
        "t:page", "html:fetch", extract, ("file:download", {"from": "output.images"}), "jsonl:append"
    )
    project(over("urls", {"dag": "t:page"}), body, urls=[site.url("/a"), site.url("/b")])
    ripper("run")

    assert [each["item"] for each in ripper.json("show", site.url("/a.png"))["items"]] == [site.url("/a")]
