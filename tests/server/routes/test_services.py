import json
import shlex
from urllib.parse import quote

import pytest
from markdown_it import MarkdownIt

from tests.support.served import put, put_lookup, served, step, step_graph

URL = "http://127.0.0.1/find?q={{q}}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("services")


@pytest.fixture(scope="module")
def server(folder):
    with served(folder) as api:
        yield api


@pytest.fixture
def api(server, folder):
    for path in folder.glob("services/*"):
        path.unlink()
    put(folder, "shop.steps.json", step_graph("shop", URL, step("a", to="b"), step("b"), owner="kept"))
    return server


def files(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".jobs" not in path.parts
    }


def chain(reply):
    return [(each["id"], each["onSuccess"]) for each in reply.json()["service"]["steps"]]


def test_services_are_listed_with_schemas_and_a_broken_file_hides_no_other(api, folder):
    put_lookup(folder, "titles", URL, input={"q": "tea"})
    put(folder, "bad.steps.json", "{")
    put(folder, "shop_copy.steps.json", step_graph("shop", URL))
    listed = api.get("/services").json()
    assert [(each["name"], each["kind"]) for each in listed["services"]] == [
        ("shop", "steps"),
        ("titles", "scraper"),
    ]
    assert listed["services"][0]["inputSchema"]["required"] == ["q"]
    assert listed["services"][1]["inputSchema"]["properties"] == {"q": {"type": "string", "default": "tea"}}
    assert [each["file"] for each in listed["broken"]] == ["bad.steps.json", "shop_copy.steps.json"]
    assert api.post("/services/bad/execute").status_code == 422
    assert 'Did you mean "shop"?' in api.get("/services/shops").json()["error"]
    assert api.put("/services/titles", json=step_graph("titles", URL)).status_code == 409
    assert api.delete("/services/titles").status_code == 409

    put(folder, "bad.steps.json", step_graph("mended", URL))
    assert api.get("/services/mended").status_code == 200


def test_an_export_can_be_imported_and_removed(api, folder):
    exported = api.get("/services/shop").json()
    assert exported["service"]["owner"] == "kept"
    assert api.delete("/services/shop").status_code == 200
    assert (files(folder), api.get("/services/shop").status_code) == ({}, 404)
    assert api.put("/services/shop", json=exported).status_code == 201
    assert api.put("/services/shop", json=exported["service"]).status_code == 200
    assert api.put("/services/other", json=exported["service"]).status_code == 422
    assert json.loads((folder / "services/shop.steps.json").read_text()) == exported["service"]


def test_a_service_is_imported_from_a_list_as_scrapewright_exports_it(api):
    listed = [step_graph(name, URL) | {"config": {"autoCloseTab": True}} for name in "xy"]
    assert api.put("/services/y", json=listed).json()["service"] == listed[1]
    assert api.put("/services/x", json=listed[:1]).status_code == 201
    assert 'holds "x", "y"' in api.put("/services/z", json=listed).json()["error"]
    assert [api.put("/services/z", json=body).status_code for body in ([], [1], "z")] == [422] * 3


def test_a_file_of_several_services_keeps_the_others(api, folder):
    path = put(folder, "many.steps.json", [step_graph(name, URL) for name in "xyz"])
    api.put("/services/y/steps/only", json={"script": "return 2"})
    api.delete("/services/x")
    scripts = [(each["name"], each["steps"][0]["script"]) for each in json.loads(path.read_text())]
    assert scripts == [("y", "return 2"), ("z", "return 1")]


@pytest.mark.parametrize("name", ["../up", "..", "a/b", "..\\up", ".hidden", "a\0b", "a\nb", "x" * 300])
def test_a_name_cannot_leave_the_folder(api, folder, name):
    before = files(folder)
    reply = api.put(f"/services/{quote(name, safe='').replace('.', '%2E')}", json=step_graph(name, URL))
    assert reply.status_code in (404, 422)
    assert files(folder) == before


@pytest.mark.parametrize("name", ["Shop", "shop:find", "NUL", "Café menu (v2)", "字" * 100])
def test_any_fit_name_gets_a_portable_file_of_its_own(api, folder, name):
    assert api.put(f"/services/{name}", json=step_graph(name, URL)).status_code == 201
    names = {path.name.casefold() for path in files(folder)}
    assert len(names) == 2
    assert not any(":" in each or each.startswith("nul.") for each in names)
    assert api.get(f"/services/{name}").json()["service"]["name"] == name


def test_edits_relink_the_steps(api):
    added = api.post("/services/shop/steps?after=a", json={"id": "new", "script": "return 2"})
    assert (added.status_code, chain(added)) == (201, [("a", "new"), ("new", "b"), ("b", "TERMINATE")])
    assert chain(api.put("/services/shop/steps/new", json={"id": "mid"}))[:2] == [("a", "mid"), ("mid", "b")]
    assert chain(api.delete("/services/shop/steps/mid")) == [("a", "b"), ("b", "TERMINATE")]
    assert chain(api.post("/services/shop/steps", json=step("last")))[1:] == [
        ("b", "last"),
        ("last", "TERMINATE"),
    ]
    assert 'data-placement="last"' in api.get("/services/shop/graph").json()["graphs"][0]["svg"]
    assert api.delete("/services/shop/steps/none").status_code == 404


@pytest.mark.parametrize(
    ("method", "path", "body", "message"),
    [
        ("PUT", "/steps/a", {"onSuccess": "nowhere"}, "nowhere"),
        ("PUT", "/steps/a", {"onSuccess": "TERMINATE"}, "orphan"),
        ("PUT", "/steps/a", {"onFailure": "SELF"}, "itself"),
        ("PUT", "/steps/a", {"id": "b"}, '"b"'),
        ("PUT", "/steps/a", {"id": ["b"]}, "id"),
        ("PUT", "/steps/a", {"maxIterations": "many"}, "maxIterations"),
        ("POST", "/steps", step("a"), '"a"'),
        ("POST", "/steps", {"id": "c"}, "script"),
        ("POST", "/steps?after=none", step("c"), "none"),
        ("POST", "/steps", step("c", after={}), "after"),
        ("PUT", "", step_graph("shop", URL, step("a"), step("b")), "orphan"),
        ("PUT", "", step_graph("shop", URL, inputSchema={"type": 3}), "inputSchema"),
    ],
)
def test_a_refused_edit_changes_nothing(api, folder, method, path, body, message):
    before = files(folder)
    reply = api.request(method, f"/services/shop{path}", json=body)
    assert (reply.status_code, message in reply.json()["error"], files(folder)) == (422, True, before)
    assert reply.json()["faults"]


def test_the_markdown_gives_a_request_to_copy(api, folder):
    schema = {"properties": {"q": {"type": "string", "description": "a | b ```", "examples": ["it's"]}}}
    put(folder, "shop.steps.json", step_graph("shop", URL, inputSchema=schema))
    reply = api.get("/services/shop/markdown")
    blocks = [token.content for token in MarkdownIt().parse(reply.text) if token.type == "fence"]
    *_, body, url = shlex.split(blocks[0].replace("\\\n", ""))
    assert (json.loads(body), url) == ({"input": {"q": "it's"}}, f"{api.url}/api/v1/services/shop/execute")
    assert json.loads(blocks[2])["properties"] == schema["properties"]


def test_a_broken_file_keeps_its_name_and_gets_no_second_file(api, folder):
    put(folder, "typo.steps.json", step_graph("my:typo", URL, step("a", to="nowhere")))
    put(folder, "cut.steps.json", "{")
    before = files(folder)
    assert "nowhere" in api.post("/services/my:typo/execute").json()["faults"][0]["cause"]
    assert "cut.steps.json" in api.get("/services/unknown").json()["error"]
    for name in ("my:typo", "cut"):
        assert api.put(f"/services/{name}", json=step_graph(name, URL)).status_code == 409
    assert files(folder) == before


def test_a_name_that_no_route_can_hold_is_listed_as_broken(api, folder):
    put(folder, "slash.steps.json", step_graph("shop/search", URL))
    (broken,) = api.get("/services").json()["broken"]
    assert (broken["file"], broken["faults"][0]["place"]) == ("slash.steps.json", "name")


@pytest.mark.parametrize(
    ("method", "path", "status", "said"),
    [
        ("GET", "/jobs?state=failed", 422, 'Did you mean "status"?'),
        ("GET", "/jobs/x/records?offset=2", 422, "takes name, after, limit."),
        ("POST", "/services/shop/execute?q=tea", 422, 'unknown parameter "q"'),
        ("GET", "/services/shop/execute", 405, "Use POST."),
        ("POST", "/services/shop/run", 404, "execute, graph, markdown, steps."),
        ("GET", "/jobs/", 404, 'Did you mean "/api/v1/jobs"?'),
        ("GET", "/health", 404, 'Did you mean "/health"?'),
    ],
)
def test_a_mistaken_address_is_refused_with_the_right_one(api, method, path, status, said):
    reply = api.request(method, path)
    assert reply.status_code == status
    assert said in reply.json()["error"]


def test_empty_query_parameters_count_as_left_out(api):
    assert api.get("/jobs?service=&status=&limit=&before=").json() == api.get("/jobs").json()


def test_serving_the_services_folder_itself_is_warned_of(tmp_path, caplog):
    with served(put(tmp_path, "shop.steps.json", step_graph("shop", URL)).parent):
        assert "shop.steps.json is not served" in caplog.text


@pytest.mark.parametrize(
    ("changes", "places"),
    [
        ({"onSuccess": "nowhere"}, ['step "b": onSuccess']),
        ({"onFailure": "b"}, ['step "b": onFailure']),
        ({"id": "a"}, ['step "a": id']),
        ({"id": "TERMINATE"}, ['step "TERMINATE": id']),
        ({"maxIterations": 0}, ['step "b": maxIterations']),
        ({"onSuccess": "a", "onFailure": "a"}, ['step "a": onSuccess', 'step "b": onSuccess']),
    ],
)
def test_a_steps_fault_is_placed_at_its_key(api, folder, changes, places):
    put(folder, "shop.steps.json", step_graph("shop", URL, step("a", to="b", onFailure="b"), step("b")))
    faults = api.put("/services/shop/steps/b", json=changes).json()["faults"]
    assert [fault["place"] for fault in faults] == places
