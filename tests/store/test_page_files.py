"""The output of pages that are gone, of unlisted items, and of files that a power cut lost."""

import pytest

from ripper import RunError, node
from tests.support.running import chain, over, run_graph
from tests.support.site import Reply, Site, page

TITLE = ("html:extract", {"fields": {"title": "title"}})
PAGE = chain("t:page", "html:fetch", TITLE, "json:write", "jsonl:append")
LIST = over("urls", {"dag": "t:page"}, concurrency=1)


def names(folder):
    return sorted(file.name.partition("-")[0] for file in (folder / "out" / "json").iterdir())


@pytest.fixture
def site():
    with Site({f"/{name}": page(name) for name in "abcd"}) as served:
        yield served


def listing(site, pages, **settings):
    return {"urls": [site.url(f"/{name}") for name in pages], "maxRetries": 0, "keepRuns": 1, **settings}


def test_only_the_unedited_file_of_a_dead_page_is_removed(tmp_path, site):
    run_graph(tmp_path, LIST, PAGE, settings=listing(site, "abcd"))
    (tmp_path / "out/json/mine-1.json").write_text("1")
    next((tmp_path / "out/json").glob("d-*")).write_text("edited")
    site.routes |= {"/b": Reply("", status=404), "/c": Reply("", status=403), "/d": Reply("", status=404)}
    assert run_graph(tmp_path, LIST, PAGE, settings=listing(site, "abcd")).summary["published"]
    assert names(tmp_path) == ["a", "c", "d", "mine"]
    site.routes["/c"] = Reply("", status=410)
    run_graph(tmp_path, LIST, PAGE, settings=listing(site, "abcd"))
    assert names(tmp_path) == ["a", "d", "mine"]


@pytest.mark.parametrize(("pages", "settings"), [("ab", {}), ("abcd", {"output": {"append": True}})])
def test_a_shorter_list_and_append_remove_nothing(tmp_path, site, pages, settings):
    run_graph(tmp_path, LIST, PAGE, settings=listing(site, "abcd", **settings))
    site.routes["/b"] = Reply("", status=404)
    for _ in range(2):
        assert run_graph(tmp_path, LIST, PAGE, settings=listing(site, pages, **settings)).summary["published"]
    assert names(tmp_path) == ["a", "b", "c", "d"]


def test_a_page_that_is_no_longer_linked_goes_once_nothing_fails(tmp_path, site):
    linked = list("abc")

    @node("t:links", ports=("success",))
    def links(state, context):
        state["urls"] = [site.url(f"/{name}") for name in linked]
        return "success"

    def night():
        main = over("urls", {"dag": "t:page"}, first="t:links")
        run_graph(tmp_path, main, PAGE, nodes=[links], settings={"maxRetries": 0})
        return names(tmp_path)

    night()
    linked.pop()
    site.routes["/b"] = Reply("", status=403)
    assert night() == ["a", "b", "c"]
    site.routes["/b"] = page("b")
    assert night() == ["a", "b"]


@pytest.mark.parametrize(("pages", "is_emptied"), [("bcd", False), ("abcd", True)])
def test_a_resume_drops_unlisted_items_and_rewrites_lost_files(tmp_path, site, pages, is_emptied):
    stops = [site.url("/c")]

    @node("t:stop", ports=("success",))
    def stop_once(state, context):
        if context.item in stops:
            raise RunError(stops.pop())
        return "success"

    body = chain("t:page", "t:stop", "html:fetch", TITLE, "json:write", "jsonl:append")
    with pytest.raises(RunError):
        run_graph(tmp_path, LIST, body, nodes=[stop_once], settings=listing(site, "abcd"))
    if is_emptied:
        next((tmp_path / "out/json").glob("b-*")).write_bytes(b"")
    ran = run_graph(tmp_path, LIST, body, nodes=[stop_once], settings=listing(site, pages))
    assert [each["title"] for each in ran.records] == names(tmp_path) == list(pages)
    assert all(file.read_bytes() for file in (tmp_path / "out/json").iterdir())
    assert (ran.summary["run"], site.counts["/b"]) == (1, 1)
