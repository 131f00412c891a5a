import pickle

import pytest

from ripper import NodeError, Page, State


def test_paths_reach_into_objects_lists_and_pages():
    state = State()
    state["a.b.c"] = [{"d": 1}]
    state.page = Page("http://a.test/", headers=[("X-A", "1"), ("x-a", "2")], html='{"n": [5]}')
    assert (state["a.b.c.0.d"], state["page.json.n.0"], state["page.headers.X-A"]) == (1, 5, "1, 2")
    assert state.get("a.b.c.1", "none") == "none"
    with pytest.raises(KeyError, match=r"a\.x is not set"):
        state["a.x"]


def test_setting_a_path_of_a_page_makes_the_page():
    state = State()
    state["page.title"] = "Dragon"
    assert (state.page.title, state.page.url) == ("Dragon", None)
    with pytest.raises(NodeError, match="no place"):
        state["page.titel"] = "x"


def test_a_page_is_parsed_once_until_its_html_changes():
    page = Page(html="<svg><title>icon</title></svg><title> A\n b </title>")
    tree = page.tree
    assert (page.tree is tree, page.title) == (True, "A b")
    page.html = "<title>C</title>"
    assert pickle.loads(pickle.dumps(page)).title == "C"
