"""What a failed item read is not trusted again, by `--retry-failed` or by the cache."""

import pytest

from tests.support.running import chain, over, run_graph
from tests.support.site import Site, page, redirect

PRICED = {"fields": {"price": {"css": "b", "required": True}}}
GRAPH = (
    over("urls", {"dag": "t:page"}),
    chain("t:page", "html:fetch", ("html:extract", PRICED), "jsonl:append"),
)


def shop():
    priced = page("Tea", body="<b>3</b>")
    return Site(
        {"/a": [page("Soon"), priced], "/b": [redirect("/soon"), priced], "/soon": "Soon", "/c": priced}
    )


@pytest.mark.parametrize(
    ("cache", "again"),
    [(None, "retry_failed"), ({}, "retry_failed"), ({}, "fresh")],
    ids=["store", "both", "cache"],
)
def test_a_failed_items_pages_and_redirects_are_requested_again(tmp_path, cache, again):
    with shop() as site:
        settings = {"urls": [site.url(path) for path in ("/a", "/b", "/c")], "cache": cache}
        assert len(run_graph(tmp_path, *GRAPH, settings=settings).failures) == 2
        ran = run_graph(tmp_path, *GRAPH, settings=settings, **{again: True})
    assert (len(ran.records), ran.failures, site.counts["/c"]) == (3, [], 1)


def test_a_read_only_cache_keeps_the_page_that_failed(tmp_path):
    with shop() as site:
        run_graph(
            tmp_path,
            GRAPH[0],
            chain("t:page", "html:fetch"),
            settings={"urls": [site.url("/a")], "cache": {}},
        )
    settings = {"urls": [site.url("/a")], "cache": {"mode": "read-only"}}
    kinds = [run_graph(tmp_path, *GRAPH, settings=settings).failures[0]["message"] for _ in range(2)]
    assert kinds[0] == kinds[1]
    assert "price" in kinds[1]
