import pytest

from tests.nodes.test_crawl import crawl  # noqa: F401
from tests.support.inspecting import ripper  # noqa: F401
from tests.support.site import Site, page

DEEP = "<div>" * 40_000
FORMATTED = "".join(f"<b id={n}>" for n in range(5000))


@pytest.mark.parametrize("heavy", [DEEP, FORMATTED], ids=["deep", "formatted"])
def test_a_heavy_page_fails_alone_in_a_crawl(crawl, heavy):  # noqa: F811
    routes = {"/": page("/", "/heavy", "/mug"), "/heavy": page("heavy", body=heavy), "/mug": page("/mug")}
    with Site(routes) as site:
        ran = crawl(site)
    assert ran.titles == ["/", "/mug"]
    assert [failure["kind"] for failure in ran.failures] == ["too-large"]
