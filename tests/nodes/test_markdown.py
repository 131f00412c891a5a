from ripper.store.slugs import url_slug
from tests.support.page_dag import run_pages, step
from tests.support.site import Site


def test_a_page_is_written_and_later_nodes_still_see_all_of_it(tmp_path):
    nodes = [
        step("early", "markdown:write", success="done", skipped="fetch"),
        step("fetch", "html:fetch", success="markdown"),
        step("markdown", "markdown:write", {"main": True, "drop": "i"}, success="extract"),
        step(
            "extract", "html:extract", {"fields": {"menu": "nav", "ad": "i"}}, success="write", empty="done"
        ),
        step("write", "jsonl:append", success="done"),
    ]
    with Site({"/tea": "<nav>Menu</nav><main><h1>Thé</h1><i>Ad</i></main>"}) as site:
        assert run_pages(tmp_path, [site.url("/tea")], nodes) == ([{"menu": "Menu", "ad": "Ad"}], [])
    written = {each.name: each.read_text("utf-8") for each in (tmp_path / "out/t/markdown").iterdir()}
    assert written == {f"{url_slug(site.url('/tea'))}.md": "# Thé\n"}
