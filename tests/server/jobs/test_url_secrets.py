"""A password in a service's URL is in no reply, in no log, and nowhere on disk once its job has ended."""

import logging
from base64 import b64encode
from urllib.parse import quote

import pytest

from ripper.settings.statefile import load_settings
from tests.support.chromium import chromium  # noqa: F401
from tests.support.model import ScriptedModel
from tests.support.served import put, put_lookup, served, step, step_graph
from tests.support.site import QUICK, Reply, Site, page

MARK = "Z~q"  # the shortest of the passwords, and a part of the odd one
ODD = f"{MARK}:9 '/é&"
OWN_LINK = "const link = $extract('a', 'href'); console.log(link); return {link, text: $extract('p')}"


@pytest.fixture(scope="module")
def site():
    def answer(hit):
        if hit.path == "/private" and "authorization" not in hit.headers:
            return Reply("Who?", status=401, headers={"WWW-Authenticate": "Basic"})
        return Reply(status=404) if "gone" in hit.path else page("Shop", "#top", body="<p>1 tea</p>")

    with Site({"*": answer}) as site:
        yield site


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("secrets")


@pytest.fixture(scope="module")
def api(folder, chromium):  # noqa: F811
    with served(folder, settings=load_settings({**QUICK, **chromium.launching_light})) as api:
        yield api


def all_that_is_told(api, folder, job):
    service, route = f"/services/{job['service']}", f"/jobs/{job['id']}"
    routes = ["/services", f"{service}/markdown", f"{service}/graph", "/jobs", route]
    replies = [
        api.get(each).raise_for_status().text for each in (*routes, f"{route}/graph", f"{route}/failures")
    ]
    files = [*(folder / ".jobs").glob("jobs.sqlite*"), *(folder / ".jobs" / job["id"]).rglob("*")]
    return "\n".join([*replies, *(each.read_bytes().decode("latin-1") for each in files if each.is_file())])


@pytest.mark.parametrize(
    ("kind", "url", "password", "status"),
    [
        ("steps", "bob:{{p}}@HOST/private", ODD, "completed"),
        ("steps", "HOST/in/{{password}}", "zebraword", "completed"),
        ("steps", "bob:TYPED@HOST/private", MARK, "completed"),
        ("steps", "HOST/gone?password=TYPED", ODD, "failed"),
        ("steps", "HOST/?token={{p}}", MARK, "completed"),
        ("scraper", "HOST/?pwd={{input.p}}", MARK, "completed"),
        ("scraper", "HOST/?key={{input.p}}", "Zk39fjQ82kfPq0x", "completed"),
        ("scraper", "bob:{{input.password}}@HOST/private", MARK, "completed"),
        ("scraper", "HOST/gone/{{input.password}}/x", MARK, "failed"),
    ],
)
def test_a_password_in_the_url_is_never_told(api, folder, site, caplog, kind, url, password, status):
    caplog.set_level(logging.DEBUG, "ripper")
    url = "http://" + url.replace("HOST", f"127.0.0.1:{site.port}").replace("TYPED", quote(password, safe=""))
    given = {key: password for key in ("p", "password") if f"{key}}}}}" in url}
    if kind == "steps":
        written = step_graph(kind, url, step("read", OWN_LINK))
        put(folder, "steps.steps.json", written)
        assert api.get("/services/steps").json()["service"] == written
    else:
        put_lookup(folder, kind, url, input=dict.fromkeys(given, ""))
    site.log.clear()
    job = api.run(kind, **given)
    assert job["status"] == status
    login = f"Basic {b64encode(f'bob:{password}'.encode()).decode()}"
    assert any(quote(password, safe="") in hit.path or login in hit.headers.values() for hit in site.hits)
    assert (MARK if password == ODD else password) not in all_that_is_told(api, folder, job) + caplog.text


def test_a_value_in_a_place_that_may_hold_a_credential_is_judged_by_its_looks(api, folder, site):
    put_lookup(folder, "coin", site.url("/?token={{input.p}}"), input={"p": ""})
    word, token = api.run("coin", p="ether"), api.run("coin", p="Zk39fjQ82kfPq0x")
    assert (word["input"], word["withheld"]) == ({"p": "ether"}, [])
    assert (token["input"], token["withheld"]) == ({}, ["p"])


def test_a_draft_tells_no_password_to_the_client_or_the_model(api, folder, site, monkeypatch):
    asked = {"url": site.url("/?password=typed-77&pwd={{p}}"), "description": "x", "input": {"p": "given-77"}}
    script = "return {text: await $extract('p'), p: __input__.p, at: await $extract('a', 'href')}"
    with ScriptedModel({"steps": [step("read", script)]}) as model:
        model.use(monkeypatch)
        job = api.wait(api.post("/drafts", json=asked).json()["jobId"])
    assert (job["error"], job["result"] and job["result"]["sample"]["text"]) == (None, "1 tea")
    stored = "".join(each.read_bytes().decode("latin-1") for each in folder.glob(".jobs/jobs.sqlite*"))
    for told in (str(job), stored, str(model.prompts)):
        assert ("typed-77" in told, "given-77" in told) == (False, False)


def test_a_secret_default_and_a_refused_secret_are_not_told_and_a_short_one_spoils_no_result(
    api, folder, site
):
    pin = {"type": "string", "format": "password", "default": "1", "maxLength": 2}
    schema = {"properties": {"code": pin}, "required": ["code"]}
    put(
        folder,
        "pin.steps.json",
        step_graph("pin", site.url("/?c={{code}}&n=1"), step("read", OWN_LINK), inputSchema=schema),
    )
    listed = next(each for each in api.get("/services").json()["services"] if each["name"] == "pin")[
        "inputSchema"
    ]
    assert ("default" in listed["properties"]["code"], listed["required"]) == (False, [])
    assert api.run("pin")["result"] == {"link": site.url("/?c=${code}&n=1#top"), "text": "1 tea"}
    refused = api.post("/services/pin/execute", json={"input": {"code": MARK}})
    assert (refused.status_code, MARK in refused.text) == (422, False)
