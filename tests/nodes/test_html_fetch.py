import pytest

from ripper import InputError
from tests.support.page_dag import run_pages, step
from tests.support.site import Reply, Site, page, redirect

WRITE = [
    step("read", "html:extract", {"fields": {"body": {"from": "page.html"}}}, success="write", empty="done"),
    step("write", "jsonl:append", success="done"),
]


def fetch(name="fetch", then="read", **config):
    return step(name, "html:fetch", config, success=then)


def bodies(records):
    return sorted(record["body"] for record in records)


def counting(hit):
    return str(hit.nth)


def test_items_are_joined_to_the_base_url_and_a_dead_one_is_reported(tmp_path):
    with Site({"/a": redirect("/b"), "/b": "b"}) as site:
        records, failures = run_pages(
            tmp_path, ["a", "/b", "gone"], [fetch(), *WRITE], settings={"baseUrl": site.url()}
        )
    assert bodies(records) == ["b", "b"]
    assert [(each["kind"], each["status"], each["attempts"]) for each in failures] == [("http", 404, 1)]
    assert sorted(site.paths) == ["/a", "/b", "/gone"]


@pytest.mark.parametrize(
    ("steps", "seen"),
    [
        ([fetch(url="/n")], ["1", "1"]),
        ([fetch(url="/n", fresh=True)], ["1", "2"]),
        ([fetch(url="/n", method="post")], ["1", "2"]),
        ([fetch("first", "fetch", url="/n"), fetch()], ["2", "3"]),
    ],
    ids=["shared", "fresh", "post", "poll"],
)
def test_only_an_items_first_get_is_answered_by_the_store(tmp_path, steps, seen):
    with Site({"/n": counting}) as site:
        records, _ = run_pages(tmp_path, ["x", "y"], [*steps, *WRITE], settings={"baseUrl": site.url()})
    assert bodies(records) == seen


def test_headers_and_bodies_are_filled_from_state(tmp_path):
    steps = [
        fetch("json", "form", url="/j/{{input.q}}", json={"n": "{{input.n}}", "c": "{{cursor}}"}),
        fetch("form", "query", url="/f", form={"q": "{{input.q}}", "id": [1, 2], "c": "{{cursor}}"}),
        fetch(
            "query",
            url="/q?a=1",
            method="GET",
            form={"q": "{{input.q}}"},
            headers={"X-N": "{{input.n}}", "X-C": "{{c}}"},
        ),
    ]
    with Site({"*": "ok"}) as site:
        run_pages(
            tmp_path,
            ["x"],
            [*steps, *WRITE],
            settings={"baseUrl": site.url(), "input": {"q": "a&b/é", "n": 2}},
        )
    as_json, as_form, as_query = site.hits
    assert (as_json.method, as_json.path, as_json.json) == ("POST", "/j/a%26b%2F%C3%A9", {"n": 2, "c": None})
    assert as_json.headers["content-type"] == "application/json"
    assert as_form.body == b"q=a%26b%2F%C3%A9&id=1&id=2"
    assert (as_query.query, as_query.headers["x-n"]) == ({"a": "1", "q": "a&b/é"}, "2")
    assert "x-c" not in as_query.headers


def test_scraped_text_cannot_add_a_header(tmp_path):
    with Site({"/a": "x\r\nX-Admin: 1", "/b": "ok"}) as site:
        steps = [fetch("first", "fetch"), fetch(url="/b", headers={"X-Token": "{{page.html}}"}), *WRITE]
        _, failures = run_pages(tmp_path, [site.url("/a")], steps)
    assert ([each["kind"] for each in failures], site.paths) == (["invalid"], ["/a"])


def test_cached_is_the_port_for_an_earlier_runs_page(tmp_path):
    steps = [step("fetch", "html:fetch", success="read", cached="done"), *WRITE]
    with Site({"*": lambda hit: hit.path}) as site:
        settings = {"cache": {"dir": str(tmp_path / "cache")}}
        run_pages(tmp_path, [site.url("/a")], steps, settings=settings)
        records, _ = run_pages(tmp_path, [site.url("/a"), site.url("/b")], steps, settings=settings)
    assert (bodies(records), site.paths) == (["/b"], ["/a", "/b"])


def test_a_mirrored_public_site_cannot_send_the_run_to_loopback(tmp_path):
    with Site({"/": Reply("inside")}) as private:
        (tmp_path / "index.html").write_text(page("Shop", private.url()).body)
        steps = [fetch(then="next"), step("next", "html:follow", {"css": "a"}, next="fetch", end="done")]
        settings = {"mirror": {"https://shop.test": str(tmp_path)}}
        _, failures = run_pages(tmp_path, ["https://shop.test/"], steps, settings=settings)
    assert "private" in failures[0]["message"]
    assert private.log == []


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"method": "FETCH"}, "not a method"),
        ({"form": {}, "json": {}}, "one body"),
        ({"method": "GET", "json": {}}, "no body"),
        ({"headers": {"Two words": "x"}}, "header's name"),
        ({"frsh": True}, "fresh"),
    ],
)
def test_a_bad_config_is_refused_before_the_run(tmp_path, config, words):
    with pytest.raises(InputError, match=words):
        run_pages(tmp_path, [], [fetch(**config), *WRITE])
