import json
import os
import signal
import threading

import pytest

from ripper.settings.statefile import load_settings
from tests.support.chromium import chromium  # noqa: F401
from tests.support.model import ScriptedModel
from tests.support.served import put, served, step, step_graph
from tests.support.site import QUICK, Site, page

READ = "return {tea: (await $list('%s'))[0].textContent}"


@pytest.fixture(scope="module")
def site():
    with Site({"*": page("Shop", body="<h2>Sencha</h2>", headers={"Set-Cookie": "served=1"})}) as site:
        yield site


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("steps")


@pytest.fixture(scope="module")
def api(folder, chromium):  # noqa: F811
    with served(folder, settings=load_settings({**QUICK, **chromium.launching}), concurrency=1) as api:
        yield api


@pytest.fixture(scope="module")
def light(tmp_path_factory, chromium):  # noqa: F811
    """A second server and its folder, whose jobs cost less in the headless shell."""
    folder = tmp_path_factory.mktemp("light")
    with served(folder, settings=load_settings({**QUICK, **chromium.launching_light}), concurrency=1) as api:
        yield api, folder


def test_a_cancelled_job_leaves_its_browser_but_no_cookies(api, site, chromium):  # noqa: F811
    api.put(
        "/services/spin", json=step_graph("spin", site.url("/1"), step("a", to="b"), step("b", "for (;;);"))
    )
    api.put("/services/next", json=step_graph("next", site.url("/2"), step("a", READ % "h2")))
    spinning = api.submit("spin")
    while not api.get(f"/jobs/{spinning}/wait?timeout=0.05").json()["job"]["steps"]:
        pass
    assert api.job(spinning)["progress"] == {"step": {"id": "b", "name": None}}
    cancelled = api.post(f"/jobs/{spinning}/cancel").json()["job"]
    assert (cancelled["status"], [each["id"] for each in cancelled["steps"]]) == ("cancelled", ["a"])
    assert cancelled["steps"][0]["snapshot"] is None

    browser, job = chromium.last_launched, api.run("next")
    assert (job["result"], chromium.last_launched) == ({"tea": "Sencha"}, browser)
    assert "Sencha" in api.get(api.url + job["pages"][0]["snapshot"]).json()["html"]
    assert [hit.cookies for hit in site.hits if hit.path == "/2"] == [{}]


def test_a_deep_result_is_given_whole_and_a_deeper_one_fails_its_step(light, site):
    api, _ = light
    script = "let v = 1; for (let i = 0; i < __input__.n; i++) v = [v]; return v"
    api.put("/services/deep", json=step_graph("deep", site.url("/"), step("a", script)))
    assert api.run("deep", n=256)["result"] == json.loads("[" * 256 + "1" + "]" * 256)
    assert "nested more than 256 levels" in api.run("deep", n=600)["error"]


@pytest.mark.parametrize("config", [{}, {"dialect": "scrapewright"}])
def test_a_long_whole_number_passes_through_scripts_and_conditions_exactly(api, site, config):
    site.routes["/field"] = page("Field", body="<input>")
    typing = "await $type('input', __input__.id); return {...__input__, sum: __input__.round + 1000}"
    reading = "return [__lastResult__, await $check('input', 'value'), JSON.stringify(__input__.id)]"
    steps = step("a", typing, "b"), step("b", reading, condition="`${__input__.id}`.endsWith('993')")
    api.put("/services/long", json=step_graph("long", site.url("/field"), *steps, config=config))
    given = {"id": 2**53 + 1, "round": 10**18, "more": [-(10**30) - 1, 0.1234567890123456]}
    result = api.run("long", **given)["result"]
    assert result == [given | {"sum": 10**18 + 1000}, "9007199254740993", "9007199254740993"]


def test_auto_repair_keeps_the_old_version_and_records_it(light, site, monkeypatch):
    api, folder = light
    old = step_graph("mend", site.url("/3"), step("read", READ % "h1"), config={"autoRepair": True})
    path = put(folder, "mend.steps.json", old)
    held = {"If-Match": api.get("/services/mend").headers["etag"]}
    both_sent = threading.Event()
    site.routes["/3"] = lambda _: both_sent.wait(100) and site.routes["*"]
    with ScriptedModel({"script": READ % "h2"}) as model:
        model.use(monkeypatch)
        jobs = [api.submit("mend"), api.submit("mend")]
        both_sent.set()
        first, second = map(api.wait, jobs)
    assert [(job["status"], job["result"]) for job in (first, second)] == [
        ("completed", {"tea": "Sencha"})
    ] * 2
    repair = first["repair"]
    assert (repair["outcome"], repair["before"], repair["after"]) == ("repaired", READ % "h1", READ % "h2")
    assert (second["repair"]["outcome"], len(model.prompts)) == ("superseded", 1)
    assert json.loads((folder / "services" / repair["previous"]).read_text()) == old
    assert api.put("/services/mend", json=old, headers=held).status_code == 412
    assert json.loads(path.read_text())["steps"][0]["script"] == READ % "h2"
    assert api.get(api.url + first["steps"][0]["screenshot"]).content.startswith(b"\x89PNG")


def test_a_browser_that_died_is_replaced(api, site, chromium):  # noqa: F811
    assert api.post("/checks", json={"script": "return 1"}).status_code == 200
    os.kill(chromium.last_launched, signal.SIGKILL)
    assert api.post("/checks", json={"script": "return ("}).json()["faults"][0]["place"] == "script"


def test_a_draft_needs_a_web_address_and_a_model(api, site, monkeypatch):
    monkeypatch.delenv("RIPPER_MODEL", raising=False)
    statuses = [
        api.post("/drafts", json={"url": url, "description": "x"}).status_code for url in ("x", site.url())
    ]
    assert statuses == [422, 409]
