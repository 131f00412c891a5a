import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.served import put, put_lookup, served, step, step_graph

SHOP = step_graph("shop", "http://127.0.0.1/", step("a", to="b"), step("b"))
CHANGES = [
    ("PUT", "", SHOP | {"description": "new"}),
    ("POST", "/steps", step("c")),
    ("PUT", "/steps/b", {"script": "return 2"}),
    ("DELETE", "/steps/b", None),
    ("DELETE", "", None),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("preconditions")


@pytest.fixture(scope="module")
def api(folder):
    with served(folder) as api:
        yield api


@pytest.fixture
def file(folder):
    return put(folder, "shop.steps.json", SHOP)


def etag(api):
    return api.get("/services/shop").headers.get("etag")


def change(api, headers, method="PUT", path="", body=SHOP):
    return api.request(method, f"/services/shop{path}", json=body, headers=headers)


@pytest.mark.parametrize("edit", CHANGES)
def test_a_change_with_the_present_tag_is_made_and_gives_the_next_tag(api, file, edit):
    before = etag(api)
    reply = change(api, {"If-Match": before}, *edit)
    assert reply.is_success
    assert reply.headers.get("etag") == etag(api) != before


@pytest.mark.parametrize("edit", CHANGES)
def test_an_edit_on_disk_is_not_overwritten_though_it_kept_the_files_size_and_time(api, file, edit):
    before, status = etag(api), file.stat()
    file.write_text(theirs := file.read_text().replace('"b"', '"z"'))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    reply = change(api, {"If-Match": before}, *edit)
    assert (reply.status_code, reply.json()["success"], file.read_text()) == (412, False, theirs)
    assert reply.headers["etag"] == etag(api) != before


def test_the_tag_depends_only_on_the_service_itself(api, file):
    before = etag(api)
    file.write_text(json.dumps([SHOP, SHOP | {"name": "neighbour"}], indent=4))
    assert api.put("/services/neighbour/steps/a", json={"script": "return 3"}).is_success
    assert etag(api) == before
    reordered = change(api, {"If-Match": before}, body={"z": 1, "a": 2} | SHOP)
    assert change(api, {"If-Match": reordered.headers["etag"]}, body={"a": 2, "z": 1} | SHOP).headers[
        "etag"
    ] == etag(api)


@pytest.mark.parametrize(
    ("headers", "put_status", "get_status"),
    [
        ([("If-Match", "*")], 200, 200),
        ([("If-Match", '"a,b" , TAG')], 200, 200),
        ([("If-Match", '"a"'), ("If-Match", "TAG")], 200, 200),
        ([("If-Match", "W/TAG")], 412, 412),
        ([("If-Match", "")], 412, 412),
        ([("If-Match", "unquoted")], 422, 422),
        ([("If-None-Match", "*")], 412, 304),
        ([("If-None-Match", '"a", W/TAG')], 412, 304),
        ([("If-None-Match", '"a"')], 200, 200),
        ([("If-None-Match", "unquoted")], 422, 422),
        ([("If-Match", '"a"'), ("If-None-Match", "TAG")], 412, 412),
    ],
)
def test_tags_are_compared_as_rfc_9110_says(api, file, headers, put_status, get_status):
    headers = [(name, value.replace("TAG", etag(api))) for name, value in headers]
    assert change(api, headers, "GET", body=None).status_code == get_status
    assert change(api, headers).status_code == put_status


def test_a_service_that_was_deleted_is_not_brought_back(api, file):
    held = {"If-Match": etag(api)}
    file.unlink()
    replies = [change(api, held, *edit) for edit in CHANGES]
    assert [reply.status_code for reply in replies] == [412, 404, 404, 404, 404]
    assert change(api, {"If-Match": "*"}).status_code == 412
    assert ("etag" in replies[0].headers, file.exists()) == (False, False)


def test_a_file_that_was_broken_meanwhile_is_left_alone(api, file):
    held = {"If-Match": etag(api)}
    file.write_text("{")
    assert [change(api, held, *edit).status_code for edit in CHANGES] == [409, 422, 422, 422, 422]
    assert file.read_text() == "{"


def test_a_scraper_has_a_tag_but_cannot_be_replaced(api, folder):
    put_lookup(folder, "titles", "http://127.0.0.1/")
    held = {"If-Match": api.get("/services/titles").headers["etag"]}
    assert api.put("/services/titles", json=SHOP | {"name": "titles"}, headers=held).status_code == 409


@pytest.mark.parametrize("is_new", [False, True])
def test_of_simultaneous_saves_exactly_one_succeeds(api, file, is_new):
    headers = {"If-None-Match": "*"} if is_new else {"If-Match": etag(api)}
    if is_new:
        file.unlink()
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda n: change(api, headers, body=SHOP | {"n": n}), range(12)))
    assert sorted(reply.status_code for reply in replies) == [201 if is_new else 200] + [412] * 11
    assert replies[json.loads(file.read_text())["n"]].is_success
