"""A `from` that nothing sets is refused before the run, and one that some items lack is not."""

import pytest

from ripper import InputError, node
from ripper.project.state_paths import state_path_faults
from tests.support.running import chain, over, project_for, run_graph

LIST = ("html:extract", {"each": "li", "fields": {"name": "b", "image": "i"}, "into": "rows"})


@node("t:adds", ports=("success",))
def adds(state, context):
    state["extras.names"] = []
    return "success"


def reading(path):
    return "html:extract", {"fields": {"outer": {"fields": {"value": {"from": path}}}}}


def cures(folder, *body, source="items"):
    rows = ['{"name": "Kettle", "address1": "x"}'] + [f'{{"name": {n}}}' for n in range(300)]
    (folder / "items.jsonl").write_text("\n".join([*rows, '{"names": []}']))
    settings = {"itemsFile": "items.jsonl", "input": {"query": "tea"}}
    dags = over(source, {"dag": "t:page"}), chain("t:page", *body)
    return [
        each.cure for each in state_path_faults(project_for(folder, *dags, nodes=[adds], settings=settings))
    ]


@pytest.mark.parametrize(
    ("body", "meant"),
    [
        ([reading("page.ulr")], "url"),
        ([reading("curentItem.name")], "currentItem"),
        ([reading("currentItem.nmae")], "name"),
        ([reading("input.qeury")], "query"),
        ([LIST, ("file:download", {"from": "rows.images"})], "image"),
        ([LIST, reading("rows.0.nme")], "name"),
        ([adds, reading("page.titel")], "title"),
    ],
)
def test_a_misspelt_path_is_refused(tmp_path, body, meant):
    assert cures(tmp_path, *body) == [f'Did you mean "{meant}"?']


@pytest.mark.parametrize(
    "body",
    [
        [reading("currentItem.names")],  # only the last item has it
        [reading("currentItem.address2")],
        [reading("input.region")],
        [reading("page.json.anything")],
        [adds, reading("extras.names")],
        [LIST, ("file:download", {"from": "rows.image", "into": "rows.file"}), reading("rows.0.file")],
        [("html:extract", {"fields": {"from": ".sender"}})],
    ],
)
def test_a_path_that_may_be_set_is_allowed(tmp_path, body):
    assert cures(tmp_path, *body) == []


def test_a_run_does_not_start_with_such_a_path(tmp_path):
    with pytest.raises(InputError, match=r'"from" reads "item\.name", which nothing sets'):
        run_graph(tmp_path, over("urls", {"dag": "t:page"}), chain("t:page", reading("item.name")))


def test_a_run_does_not_start_if_no_url_is_whole(tmp_path):
    dags = over("urls", {"dag": "t:page"}), chain("t:page", "html:fetch")
    with pytest.raises(InputError, match="baseUrl"):
        run_graph(tmp_path, *dags, settings={"urls": ["/a", "shop.test/b"]})
