import json

import pytest

from ripper.errors import InputError
from ripper.stepgraph.files import write_together
from tests.support.served import put, put_lookup, served, step, step_graph

URL = "http://127.0.0.1/"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("imports")


@pytest.fixture(scope="module")
def api(folder):
    put_lookup(folder, "scraper", URL)
    put(folder, "cut.steps.json", "{")
    put(folder, "many.steps.json", [step_graph(name, URL) for name in "xyz"])
    with served(folder) as api:
        yield api


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("services/*")}


def test_every_members_faults_are_named_and_nothing_is_imported(api, folder):
    before, good = files(folder), step_graph("good", URL)
    lost = step_graph("lost", URL, step("a", to="nowhere"))
    members = [good, lost, 7, {"targetUrl": URL, "steps": [step("a")]}, good]
    members += [step_graph(name, URL) for name in ("a/b", "scraper", "cut", "x")]
    reply = api.post("/imports", json={"services": members})
    assert (reply.status_code, files(folder)) == (422, before)
    assert [fault["place"] for fault in reply.json()["faults"]] == [
        'service "lost": step "a": onSuccess',
        "service number 3",
        "service number 4",
        "",  # two have one name
        'service "a/b": name',
        'service "scraper": name',
        'service "cut": name',
    ]
    assert api.post("/imports", json={"services": []}).status_code == 422


def test_only_the_services_that_are_named_are_overwritten(api, folder):
    before = files(folder)
    members = [step_graph(name, URL, n=2**70 + 1) for name in ("x", "new", "z")]
    refused = api.post("/imports", json={"services": members, "replace": ["x"]})
    assert (refused.status_code, refused.json()["existing"], files(folder)) == (409, ["z"], before)

    reply = api.post("/imports", json={"services": members, "replace": ["x", "z"]})
    assert reply.json() == {"success": True, "created": ["new"], "replaced": ["x", "z"]}
    after = files(folder)
    assert after.keys() - before.keys() == {"new.steps.json"}
    assert json.loads(after["many.steps.json"]) == [members[0], step_graph("y", URL), members[2]]


def test_exports_whose_names_differ_only_in_case_get_a_file_each(api):
    members = [{"success": True, "service": step_graph(name, URL)} for name in ("tea", "Tea")]
    assert api.post("/imports", json={"services": members}).json()["created"] == ["tea", "Tea"]
    assert [api.get(f"/services/{name}").json() for name in ("tea", "Tea")] == members


def test_no_file_changes_if_a_later_one_cannot_be_written(tmp_path):
    old = put(tmp_path, "old", "kept")
    with pytest.raises(InputError, match="below: cannot be saved"):
        write_together({old: "changed", old.with_name("new"): "made", old / "below": "impossible"})
    assert files(tmp_path) == {"old": b"kept"}
