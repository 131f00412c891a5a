"""What the API promises of every route, where FastAPI alone would do otherwise."""

import json
import subprocess
import sys
from http.client import HTTPConnection

import pytest

from ripper.server.routes import router
from tests.support.served import KEY, operations, put, served, step_graph

SHOP = step_graph("shop", "http://127.0.0.1/")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("router")


@pytest.fixture(scope="module")
def api(folder):
    put(folder, "shop.steps.json", SHOP)
    with served(folder) as api:
        yield api


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain", None])
def test_a_body_is_json_whatever_its_type_and_its_numbers_stay_exact(api, content_type):
    service = SHOP | {"numbers": [2**53 + 1, 2**64 + 1, -(10**40) - 1, 0.1]}
    headers = {"Content-Type": content_type} if content_type else {}
    reply = api.post("/previews", content=json.dumps({"service": service}), headers=headers)
    assert reply.json()["service"] == service


@pytest.mark.parametrize(
    ("number", "status"),
    [
        *(
            (each, 200)
            for each in ("1.10", "-0.0", "1E23", "0.10000000000000001", "5e-324", "9007199254740992.0")
        ),
        *((each, 422) for each in ("9007199254740993.0", "-0.12345678901234567890", "1e-400")),
    ],
)
def test_a_number_that_would_be_rounded_is_refused(api, number, status):
    body = json.dumps({"service": SHOP | {"number": None}}).replace("null", number)
    reply = api.post("/previews", content=body)
    assert (reply.status_code, f"{number} would be rounded" in reply.text) == (status, status == 422)


def test_half_a_surrogate_pair_in_a_file_breaks_no_reply(api, folder):
    odd = {"name": "odd", "description": "\ud800", "inputSchema": {"properties": {"\ud800": {}}}}
    put(folder, "odd.steps.json", SHOP | odd)
    assert api.get("/services").json()["services"][0]["description"] == "\ufffd"
    assert api.get("/services/odd").json()["service"]["inputSchema"] == {"properties": {"\ufffd": {}}}


@pytest.mark.parametrize(
    ("route", "body", "fault"),
    [
        ("GET /jobs?limit=0", None, ("limit", "must be at least 1, not 0.", "")),
        ("GET /jobs?before=x", None, ("before", 'must be a whole number, not "x".', "")),
        ("POST /checks", {"script": 1}, ("script", "must be text, not 1.", "Put it in quotes.")),
        ("POST /checks", {"scrpt": ""}, ("body", 'unknown key "scrpt".', 'Did you mean "script"?')),
        (
            "POST /previews",
            {"service": SHOP, "edit": {"update": "a"}},
            ("edit", 'the key "step" is missing.', ""),
        ),
    ],
)
def test_one_mistake_is_one_fault_in_plain_words(api, route, body, fault):
    (found,) = api.request(*route.split(), json=body).json()["faults"]
    assert (found["place"], found["cause"], found["cure"]) == fault


def test_head_is_answered_as_get_is(api):
    for method, path in [*operations(), ("GET", "/health"), ("GET", "/openapi.json")]:
        if method == "GET":
            url = api.url + path.replace("{name}", "shop")
            head, get = api.head(url), api.get(url)
            assert (head.status_code, int(head.headers["content-length"])) == (
                get.status_code,
                len(get.content),
            )


def test_a_405_lists_every_method_of_the_path(api):
    assert api.patch("/services/shop").headers["allow"] == "DELETE, GET, HEAD, PUT"


def test_there_is_no_page_that_loads_from_a_cdn(api):
    assert [api.get(api.url + path).status_code for path in ("/docs", "/redoc")] == [404, 404]


def test_a_body_that_does_not_arrive_gets_408(api, monkeypatch):
    monkeypatch.setattr(router, "_READ_SECONDS", 0.01)
    connection = HTTPConnection(api.url.removeprefix("http://"))
    connection.request("POST", "/api/v1/checks", b"{", {"X-API-Key": KEY, "Content-Length": "2"})
    assert connection.getresponse().status == 408
    connection.close()


def test_a_long_idempotency_key_is_refused(api):
    reply = api.post("/services/shop/execute", headers={"Idempotency-Key": "k" * 256})
    assert reply.json()["error"] == "Idempotency-Key: must have at most 255 characters."


def test_only_a_route_that_takes_a_body_describes_its_errors():
    assert all(("413" in each["responses"]) == ("requestBody" in each) for each in operations().values())


def test_only_the_server_imports_fastapi():
    code = "import sys, ripper, ripper.cli as cli; cli.make_app(); ripper.run; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "ripper.cli.serve" in modules.split()
    assert not {"fastapi", "pydantic", "starlette"} & {*modules.split()}
