from pathlib import Path

import httpx
import pytest

from ripper.server.middleware import is_allowed_host, is_allowed_origin
from ripper.server.options import ServerOptions
from tests.support.served import KEY, operations, put, served, step_graph


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("middleware")
    put(folder, "one.steps.json", step_graph("one", "http://127.0.0.1/"))
    with served(folder, max_body_bytes=100_000) as api:
        yield api


def error_status(reply):
    assert reply.json()["success"] is False
    assert reply.json()["error"]
    return reply.status_code


@pytest.mark.parametrize("key", [None, "", "wrong", KEY[:-1], KEY + "x", KEY.upper(), "clé".encode()])
def test_no_route_answers_without_the_key(api, key):
    routes = [*operations(), ("GET", "/openapi.json"), ("GET", "/other")]
    with httpx.Client(
        base_url=api.url, headers={} if key is None else {"X-API-Key": key}, verify=False
    ) as client:
        assert {error_status(client.request(*route, params={"key": KEY})) for route in routes} == {401}
        assert client.get("/health").json() == {"success": True, "status": "ok"}


def test_the_page_needs_no_key_and_holds_none(api):
    reply = httpx.get(api.url, verify=False)
    policy = reply.headers["content-security-policy"]
    assert (reply.status_code, KEY in reply.text) == (200, False)
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


@pytest.mark.parametrize(
    "headers", [{"Host": "rebound.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}]
)
def test_another_host_or_origin_is_refused_even_with_the_key(api, headers):
    reply = api.get("/services", headers=headers)
    assert error_status(reply) == 403
    assert "access-control-allow-origin" not in reply.headers


@pytest.mark.parametrize(
    ("host", "bound", "allowed"),
    [
        ("localhost:8765", "127.0.0.1", True),
        ("[::1]:8765", "127.0.0.1", True),
        ("scrape.test", "127.0.0.1", True),
        ("192.0.2.7:8765", "0.0.0.0", True),
        ("192.0.2.7:8765", "127.0.0.1", False),
        ("rebound.test", "0.0.0.0", False),
        ("127.0.0.1.rebound.test", "127.0.0.1", False),
        ("localhost@rebound.test", "127.0.0.1", False),
        ("", "127.0.0.1", False),
    ],
)
def test_which_hosts_are_allowed(host, bound, allowed):
    options = ServerOptions(folder=Path(), key=KEY, host=bound, allowed_hosts=("scrape.test",))
    assert is_allowed_host(host, options) is allowed


@pytest.mark.parametrize(
    ("origin", "allowed"),
    [("http://localhost:8765", True), ("https://scrape.test", True), ("http://localhost:3000", False)],
)
def test_which_origins_are_allowed(origin, allowed):
    options = ServerOptions(folder=Path(), key=KEY, allowed_hosts=("scrape.test",))
    assert is_allowed_origin(origin, "localhost:8765", options) is allowed


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b"input=1", 400),
        (b'{"input": {"a": NaN}}', 400),
        (b'{"input": {"a": 1e999}}', 400),
        (b'{"input": {"a": "\\ud800"}}', 400),
        (b'{"input": {"a": "\xff"}}', 400),
        (b'{"input": {"a": ' + b"9" * 9000 + b"}}", 400),
        (b"[" * 50_000, 400),
        (b"[]", 422),
        (b"null", 422),
        (b'{"input": "text"}', 422),
        (b'{"input": {}, "dag": "other.dag.jsonld"}', 422),
        (b" " * 100_001, 413),
        (iter([b" " * 60_000] * 2), 413),
    ],
    ids=range(14),
)
def test_a_bad_body_gets_its_status_and_makes_no_job(api, body, status):
    assert error_status(api.post("/services/one/execute", content=body)) == status
    assert api.get("/jobs").json()["jobs"] == []


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("POST", "/services/none/execute", 404),
        ("GET", "/services/%00", 404),
        ("GET", "/services/%ff%fe", 404),
        ("GET", "/jobs/none", 404),
        ("GET", "/jobs/%00/wait", 404),
        ("POST", "/jobs/none/cancel", 404),
        ("GET", "/nothing", 404),
        ("PATCH", "/services/one", 405),
        ("GET", "/jobs/none/wait?timeout=soon", 422),
        ("GET", "/jobs/none/wait?timeout=nan", 422),
        ("GET", "/jobs/none/wait?timeout=-1", 422),
        ("GET", "/jobs?status=lost", 422),
        ("GET", "/jobs?limit=1.5", 422),
        ("GET", "/jobs?before=" + "9" * 30, 422),
    ],
)
def test_a_bad_address_gets_its_status(api, method, path, status):
    assert error_status(api.request(method, path)) == status
