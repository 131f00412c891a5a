import json
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ripper import DAGBuilder
from ripper.reports.diff import field_changes
from ripper.reports.excerpts import as_pair
from ripper.reports.pairing import Pairing
from ripper.store.history import StoredRecord
from tests.support.inspecting import (
    each_url,
    list_pages,
    paging,
    project,
)
from tests.support.inspecting import ripper as ripper
from tests.support.inspecting import site as site
from tests.support.running import chain, over
from tests.support.site import page

ROWS = [(f"Kettle {n}", n % 7) for n in range(150)]
FIELDS = {"name": "b", "price": "i"}


def diff_of_lists(ripper, site, before, after, write=None):
    project(paging(site.url("/1"), FIELDS, write))
    for rows in (before, after):
        site.routes = list_pages(rows, 50)
        ripper("run")
    return ripper.json("diff")


def changes_in(diff):
    return [
        (each["field"], each["before"], each["after"])
        for entry in diff["changed"]
        for each in entry["fields"]
    ]


@pytest.mark.parametrize("write", [None, {"key": "name"}, {"key": "name", "changedOnly": True}])
def test_one_inserted_row_is_one_change(ripper, site, write):
    # It pushes row 49 on to the second page, where its price changes too.
    after = [("Teapot", 99), *ROWS[:49], (ROWS[49][0], 50), *ROWS[50:120], *ROWS[121:]]
    diff = diff_of_lists(ripper, site, ROWS, after, write)
    assert diff["counts"] == {"added": 1, "removed": 1, "changed": 1, "unchanged": 148}
    assert diff["added"][0]["record"] == {"name": "Teapot", "price": "99"}
    assert diff["removed"][0]["record"]["name"] == "Kettle 120"
    assert changes_in(diff) == [("price", "0", "50")]
    assert diff["changed"][0]["key"] == (["Kettle 49"] if write else None)


def test_a_list_that_turned_over_is_not_taken_for_changed(ripper, site):
    diff = diff_of_lists(ripper, site, ROWS[:5], [(f"Cup {n}", 10 + n) for n in range(5)])
    assert diff["counts"] == {"added": 5, "removed": 5, "changed": 0, "unchanged": 0}


def test_a_replay_pairs_rows_by_place_and_the_terminal_shows_only_some(ripper, site):
    site.routes = list_pages(ROWS, 50)
    project(paging(site.url("/1"), {"text": "b"}))
    ripper("run")
    project(paging(site.url("/1"), {"text": "i"}))
    ripper("replay")
    diff = ripper.json("diff")
    assert changes_in(diff) == [("text", name, str(price)) for name, price in ROWS]
    assert diff["fields"] == {"text": 150}
    assert len(ripper("diff").splitlines()) < 30
    assert "and 140 more" in ripper.out
    assert changes_in(ripper.json("diff", "state.json", "2", "1"))[0] == ("text", "0", "Kettle 0")


def test_a_key_serves_for_the_run_before_it_was_written(ripper, site):
    site.routes = list_pages(ROWS[:3], 50)
    project(paging(site.url("/1"), FIELDS))
    ripper("run")
    site.routes = list_pages([("Kettle 0", 0), ("Urn", 1), ("Kettle 2", 2)], 50)
    project(paging(site.url("/1"), FIELDS, {"key": "name"}))
    ripper("run")
    assert ripper.json("diff")["counts"] == {"added": 1, "removed": 1, "changed": 0, "unchanged": 2}


def test_pages_that_swap_their_values_have_both_changed(ripper, site):
    site.routes.update({"/a": [page("One"), page("Two")], "/b": [page("Two"), page("One")]})
    body = chain(
        "t:page",
        "html:fetch",
        ("html:extract", {"fields": {"t": "title"}}),
        "jsonl:append",
        "csv:append",
        "json:write",
    )
    project(over("urls", {"dag": "t:page"}), body, urls=[site.url("/a"), site.url("/b")])
    ripper("run")
    ripper("diff", code=2)
    ripper("run")
    assert ripper.json("diff")["counts"] == {"added": 0, "removed": 0, "changed": 2, "unchanged": 0}


def test_the_first_placement_at_which_paths_diverged_is_named_with_counts(ripper, site):
    site.routes["*"] = page("Here", body="<b>5</b>")
    dags = each_url({"price": {"css": "b", "required": True}})
    project(*dags, urls=[site.url(f"/{n}") for n in range(6)], cache={"ttlMs": 0})
    ripper("run")
    site.routes.update({"/1": page("New"), "/2": page("New"), "/3": page("Gone", status=404)})
    project(*dags, urls=[site.url(f"/{n}") for n in range(1, 8)])
    ripper("run")
    paths = ripper.json("diff")["paths"]
    assert (paths["same"], paths["onlyBefore"], paths["onlyAfter"]) == (2, 1, 2)
    assert [
        (each["placement"], each["before"], each["after"], each["items"]) for each in paths["diverged"]
    ] == [
        ("n1", "success", "error", 2),
        ("n0", "success", "error", 1),
        ("each", "all-success", "partial", 1),
    ]
    assert '2 items diverged at "n1" of t:page: success -> error' in ripper("diff")
    assert '"price" is required' in ripper.out


def test_a_placement_that_was_taken_out_is_named_and_not_the_next_one(ripper, site):
    site.routes["/a"] = page("A", body="Text")
    for after_fetch in ("raw", "write"):
        body = DAGBuilder("t:page").node("fetch", "html:fetch", {"success": after_fetch})
        if after_fetch == "raw":
            body.node("raw", "html:write-raw", {"success": "write"})
        body.node("write", "markdown:write", {"success": "done"})
        project(over("urls", {"dag": "t:page"}), body.terminal("done").build(), urls=[site.url("/a")])
        ripper("run")
    (only,) = ripper.json("diff")["paths"]["diverged"]
    assert (only["placement"], only["before"], only["after"]) == ("raw", "success", None)


def test_a_page_from_the_cache_is_no_divergence_but_a_new_placement_is(ripper, site):
    site.routes["/a"] = page("A")
    for last in ((), ("csv:append",)):
        body = chain(
            "t:page", "html:fetch", ("html:extract", {"fields": {"t": "title"}}), "jsonl:append", *last
        )
        project(over("urls", {"dag": "t:page"}), body, urls=[site.url("/a")], cache={})
        ripper("run")
    assert site.paths == ["/a"]
    (only,) = ripper.json("diff")["paths"]["diverged"]
    assert (only["placement"], only["before"], only["after"]) == ("n3", None, "success")


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, []),
        ({"a": 1}, {"a": True}, [("a", "changed", 1, True)]),
        ({"a": None}, {"b": None}, [("b", "added", None, None), ("a", "removed", None, None)]),
        ({"a": {"b": [{"c": 1}]}}, {"a": {"b": [{"c": 2}]}}, [("a.b[0].c", "changed", 1, 2)]),
        ({"a": [1, 2, 3]}, {"a": [0, 1, 3]}, [("a[0]", "added", None, 0), ("a[1]", "removed", 2, None)]),
        ({"a": [1]}, {"a": "1"}, [("a", "changed", [1], "1")]),
        ("one", "two", [("", "changed", "one", "two")]),
    ],
)
def test_records_are_compared_field_by_field(before, after, changes):
    assert [tuple(vars(each).values()) for each in field_changes(before, after)] == changes


def test_long_texts_are_shown_where_they_differ():
    before, after = as_pair("x" * 500 + "old" + "y" * 500, "x" * 500 + "new" + "y" * 500, 80)
    assert ("old" in before, "new" in after, len(before)) == (True, True, 80)


values = st.dictionaries(st.sampled_from("abc"), st.sampled_from([None, 1, 2, "x", "y", "z"]))
runs = st.lists(
    st.tuples(st.sampled_from([b"", b"k"]), st.sampled_from([None, "/1", "/2"]), values), max_size=8
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(runs, runs, st.sampled_from([(), ("a",)]), st.booleans())
def test_every_record_is_accounted_for_once(before, after, key, same_pages):
    stored = [
        StoredRecord(id, item, "records", url, None, json.dumps(value).encode())
        for id, (item, url, value) in enumerate([*before, *after])
    ]
    with closing(Pairing(stored.__getitem__)) as pairing:
        pairing.add(stored[: len(before)], key, later=False)
        pairing.add(stored[len(before) :], key, later=True)
        pairing.pair(same_pages=same_pages)
        changed = list(pairing.changed())
        for side, ids in enumerate((range(len(before)), range(len(before), len(stored)))):
            listed = [*pairing.unpaired(later=bool(side)), *(pair[side] for pair in changed)]
            assert len(set(listed) & set(ids)) == len(listed) == len(ids) - pairing.unchanged
        assert all(json.loads(stored[a].line) != json.loads(stored[b].line) for a, b in changed)
