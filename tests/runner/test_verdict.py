"""Which runs are good: the rules alone, and then against the runs before."""

import pytest

from ripper import DAGBuilder
from ripper.drift.detection import Drift, Finding, Weight
from ripper.drift.volume import Volume
from ripper.runner.verdict import Rules, RunVerdict
from tests.support.inspecting import OUT, each_url, list_pages, paging, project, records, written
from tests.support.inspecting import ripper as ripper
from tests.support.inspecting import site as site
from tests.support.running import chain, ended, over
from tests.support.site import Reply, page

DEFAULT = Rules(0.1, 0.25, True)


def drift(weight):
    return [Finding(Drift("read", "price", "it is empty"), weight)]


@pytest.mark.parametrize(
    ("facts", "code"),
    [
        ({"succeeded": 45, "failed": 5}, 0),
        ({"succeeded": 44, "failed": 5}, 1),
        ({"succeeded": 1, "failed": 4}, 0),
        ({"succeeded": 5, "failed": 95, "dead": 91}, 0),
        ({"failed": 1, "dead": 1, "rules": Rules()}, 1),
        ({"succeeded": 1, "failed": 9, "rules": Rules()}, 0),
        ({"succeeded": 99, "failed": 1, "dead": 1, "strict": True}, 1),
        ({"succeeded": 1, "bad_rows": 10, "rows": 100}, 0),
        ({"succeeded": 1000, "bad_rows": 11, "rows": 100}, 1),
        ({"succeeded": 1, "bad_rows": 1, "strict": True}, 1),
        ({"volumes": [Volume("records", 75, 100, 1)]}, 0),
        ({"volumes": [Volume("files", 74, 100, 1)]}, 3),
        ({"volumes": [Volume("records", 0, 4, 1)]}, 0),
        ({"volumes": [Volume("records", 0, 9, 1)], "succeeded": 1, "failed": 9}, 1),
        ({"drift": drift(Weight.DECISIVE)}, 3),
        ({"drift": drift(Weight.SLIGHT), "strict": True}, 0),
        ({"drift": drift(Weight.SIZE)}, 3),
        ({"drift": drift(Weight.SIZE), "rules": Rules(0.1, None, True)}, 0),
        ({"drift": drift(Weight.DECISIVE), "rules": Rules(0.1, 0.25, False)}, 0),
    ],
)
def test_the_exit_code_follows_the_rules(facts, code):
    verdict = RunVerdict(**{"rules": DEFAULT, **facts})
    assert (verdict.exit_code, bool(verdict.held)) == (code, bool(code))


@pytest.fixture
def lists(ripper, site):
    """Runs a list of pages, of which `/7-a` has seven rows and `/gone-a` is a dead link."""

    def rows(hit):
        size = hit.path[1:].partition("-")[0]
        return "<li><b>Kettle</b>" * int(size) if size.isdecimal() else Reply("", 404)

    def run(*paths, **settings):
        project(
            *each_url({"name": "b"}, each="li"), urls=[site.url(f"/{path}") for path in paths], **settings
        )
        return ripper.exit_code("run")

    site.routes["*"] = rows
    return run


SMALL, DEAD = [f"2-{n}" for n in range(10)], [f"gone-{n}" for n in range(10)]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (SMALL, SMALL[:2]),
        (["50-a", *SMALL], SMALL),
        (SMALL + DEAD, SMALL + DEAD),
        (SMALL + DEAD, SMALL[:1] + DEAD),
        (SMALL, SMALL[:3] + DEAD),
        (SMALL, ["2-a", "2-b"]),
        (["50-a"], ["50-a", *SMALL]),
    ],
    ids=["shorter", "the largest left", "dead all along", "mostly dead", "dead and new", "other", "longer"],
)
def test_a_changed_list_is_no_drop(lists, before, now):
    assert (lists(*before), lists(*now)) == (0, 0)


def test_new_entries_with_fewer_pages_are_no_drift(ripper, site):
    site.routes = {**list_pages(ROWS, 5), "*": "<li><b>Kettle 99</b>"}
    loop = DAGBuilder("t:page").node("fetch", "html:fetch", {"success": "rows"})
    loop.node(
        "rows",
        "html:extract",
        {"success": "write", "empty": "done"},
        config={"each": "li", "fields": {"n": "b"}},
    )
    loop.node("write", "jsonl:append", {"success": "next"})
    loop.node("next", "html:follow", {"next": "fetch", "end": "done"}, config={"css": "a"})
    dags = over("urls", {"dag": "t:page"}), ended(loop)
    for paths in ("1", "1abcde"):
        project(*dags, urls=[site.url(f"/{path}") for path in paths])
        ripper("run")


def test_an_empty_list_is_a_drop(lists):
    assert (lists(*SMALL), lists(), len(records())) == (0, 3, 20)


@pytest.mark.parametrize("now", [SMALL, SMALL[:6], [*SMALL, "50-a"]], ids=["same", "shorter", "longer"])
def test_newly_dead_links_are_a_drop(lists, site, now):
    lists(*SMALL)
    site.routes |= {f"/{path}": Reply("", 404) for path in SMALL[:4]}
    assert lists(*now) == 3
    assert "recordsDrop" in written("summary")["held"][0]
    assert lists(*now, failWhen={"recordsDrop": False}) == 0


def test_files_are_compared_like_records(ripper, site):
    site.routes["*"] = page("Here")
    dags = over("urls", {"dag": "t:page"}), chain("t:page", "html:fetch", "html:write-raw")
    project(*dags, urls=[site.url(f"/{n}") for n in range(10)])
    ripper("run")
    site.routes = {"/0": page("Changed")}
    ripper("run", code=3)
    assert all("Here" in path.read_text() for path in (OUT / "raw").iterdir())


ROWS = [(f"Kettle {n}", n) for n in range(40)]


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"input": {"kind": "tea"}}, 3),
        ({"input": {"kind": "${KIND}"}}, 0),
        ({"input": {"kind": "tea"}, "output": {"append": True}}, 0),
        ({"input": {"kind": "tea"}, "output": {"append": True}, "failWhen": {"recordsDrop": 0.5}}, 3),
    ],
)
def test_a_loop_that_ends_early_is_held_only_where_it_should_not_vary(
    ripper, site, monkeypatch, settings, code
):
    project(paging(site.url("/1"), {"name": "b"}, {"key": "name", "changedOnly": True}), **settings)
    for kind, rows, expected in (("tea", ROWS, 0), ("cups", ROWS[:10], code)):
        monkeypatch.setenv("KIND", kind)
        site.routes = list_pages(rows, 5)
        ripper("run", code=expected)


def test_drift_in_a_single_record_is_reported_and_published(ripper, site):
    site.routes["/"] = [page("Kettle", body="<b>5</b>"), page("Kettle")]
    project(*each_url({"title": "title", "price": "b"}), urls=[site.url()])
    ripper("run")
    ripper("run")
    assert [each["field"] for each in written("summary")["drift"]] == ["price"]
    assert records() == [{"title": "Kettle", "price": None}]


@pytest.mark.parametrize(
    ("runs", "selector", "code"), [(1, "i", 0), (1, "u", 3), (2, "i", 3)], ids=["edited", "broken", "drifted"]
)
def test_a_replay_is_judged_as_its_run_would_be_but_may_lose_no_values(ripper, site, runs, selector, code):
    site.routes = list_pages(ROWS, 40)
    project(paging(site.url("/1"), {"text": "b"}))
    for _ in range(runs):
        ripper("run")
    project(paging(site.url("/1"), {"text": selector}))
    ripper("replay", code=code)
    assert records()[0] == {"text": "Kettle 0" if code else "0"}


PRICED = {"name": "b", "price": {"css": "i", "as": "number"}}


@pytest.mark.parametrize("write", [None, {"key": "name"}], ids=["no key", "key"])
@pytest.mark.parametrize("in_loop", [True, False], ids=["loop", "list"])
def test_a_bad_row_fails_alone_and_a_retry_asks_again_and_repeats_no_other(ripper, site, write, in_loop):
    site.routes = list_pages([*ROWS[:3], ("Kettle 3", "ask"), *ROWS[4:10]], 5)
    dags = [paging(site.url("/1"), PRICED, write)] if in_loop else each_url(PRICED, each="li", write=write)
    project(*dags, urls=[site.url("/1"), site.url("/2")], cache={})
    ripper("run")
    (failure,) = written("failures")
    assert (failure["item"], failure["kind"], len(records())) == (site.url("/1"), "invalid", 9)
    assert failure["message"].startswith('record 4: field "price"')
    assert 'record 4: field "price"' in ripper("show", site.url("/1"))
    site.routes = list_pages(ROWS[:10], 5)
    ripper("run", "--retry-failed")
    assert ([each["price"] for each in records()], written("failures")) == (list(range(10)), [])


@pytest.mark.parametrize(("bad", "code", "failures", "kept"), [(4, 0, 4, 36), (5, 1, 5, 35), (40, 1, 1, 0)])
def test_bad_rows_are_weighed_against_all_rows(ripper, site, bad, code, failures, kept):
    site.routes = list_pages([(name, "ask" if n < bad else n) for name, n in ROWS], 40)
    project(*each_url(PRICED, each="li"), urls=[site.url("/1")])
    ripper("run", code=code)
    assert (len(written("failures")), len(records())) == (failures, kept)


def test_a_record_with_a_blank_key_fails_alone(ripper, site):
    site.routes = list_pages([("", 1), ("Urn", 2), (" ", 3)], 5)
    project(paging(site.url("/1"), PRICED, {"key": "name"}))
    ripper("run")
    assert records() == [{"name": "Urn", "price": 2}]
    assert [each["message"] for each in written("failures")] == [
        f"record {number} has no value for its key (name)" for number in (1, 3)
    ]


def test_a_partly_blank_key_loses_no_record_in_silence(ripper, site):
    site.routes = list_pages([("", 1), ("", 2), ("", 1), ("Urn", 3)], 4) | {"/2": "<li><b></b><i>4</i>"}
    project(
        *each_url(
            {**PRICED, "shop": {"css": "u", "default": "A"}}, each="li", write={"key": ["shop", "name"]}
        ),
        urls=[site.url("/1"), site.url("/2")],
        concurrency=1,
    )
    ripper("run")
    assert [each["price"] for each in records()] == [1, 3]
    assert ["partly blank" in each["message"] for each in written("failures")] == [True, True]
