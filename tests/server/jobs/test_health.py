"""A job's health, its failures, retrying them, and the comparison with the last good job."""

import http.client
import json
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from ripper.server.jobs.health import health_of
from ripper.server.jobs.model import JobReport
from tests.support.json_reader import put_reader
from tests.support.served import KEY, document, put, put_list, scatter, served, single
from tests.support.site import QUICK, Reply, Site, as_json, page

PATHS = [f"/{n}" for n in range(12)]
SINK = """
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

@contextmanager
def open_log(config, delivery, run):
    with Path(config["to"], f"{run.settings.input['kind']}.txt").open("a") as file:
        yield SimpleNamespace(write=lambda records: file.writelines(f"{each['n']}\\n" for each in records))

def register(dispatcher):
    dispatcher.register_sink("log", open_log)
"""


@pytest.fixture
def site():
    with Site({"*": lambda hit: page(f"Tea {hit.path.partition('?')[0]}")}) as site:
        yield site


@pytest.fixture
def shop(tmp_path, site):
    put_shop(tmp_path, site)
    return tmp_path


def put_shop(folder, site, **settings):
    urls, given = [site.url(path) for path in PATHS], {"kind": "tea", "password": ""}
    put_list(folder, "shop", urls=urls, input=given, maxRetries=0, **settings)


def close_half(site):
    site.routes |= dict.fromkeys(PATHS[:6], Reply(status=404))


def retry(api, job, key=None, **given):
    headers = {"Idempotency-Key": key} if key else {}
    return api.post(f"/jobs/{job['id']}/retry", json={"input": given}, headers=headers)


def titles(api, job):
    lines = api.get(f"/jobs/{job['id']}/files/records.jsonl").text.splitlines()
    return sorted(json.loads(line)["title"] for line in lines)


@pytest.mark.parametrize(
    ("kind", "status", "result", "state"),
    [
        ("scraper", "completed", {"records": 3}, "good"),
        ("scraper", "completed", {"records": 0, "files": 2}, "good"),
        ("scraper", "completed", {"records": 27, "failed": 273}, "partial"),
        ("scraper", "completed", {"records": 0, "files": 0, "failed": 1}, "empty"),
        ("scraper", "failed", None, "bad"),
        ("scraper", "cancelled", {"records": 3}, None),
        *(("steps", "completed", nothing, "empty") for nothing in (None, [], "", {"items": []})),
        *(("steps", "completed", something, "good") for something in (0, False, [{"a": 1}])),
        ("trial", "failed", None, "bad"),
        ("draft", "completed", None, None),
    ],
)
def test_the_state_follows_from_what_a_job_produced(kind, status, result, state):
    health = health_of(kind, status, JobReport(result, "it broke" if status == "failed" else None))
    assert (health and health.state) == state


def test_failures_are_grouped_by_cause_and_a_retry_requests_only_them(shop, site):
    site.routes |= dict.fromkeys(PATHS[:7], Reply(status=500)) | {PATHS[7]: Reply(status=404)}
    with served(shop) as api:
        job = api.run("shop")
        reasons = [
            "7 of 12 items failed, over the 10% of failWhen.failedRatio"
            " (not counting 1 that gave a 404 or 410)"
        ]
        assert job["health"] == {
            "state": "bad",
            "reasons": reasons,
            "succeeded": 4,
            "failed": 8,
            "records": 4,
        }
        assert api.get("/jobs").json()["jobs"][0]["health"] == job["health"]

        route = f"/jobs/{job['id']}/failures"
        broken, gone = api.get(route).json()["groups"]
        assert (broken["count"], len(broken["examples"]), gone["cause"]) == (7, 5, "HTTP 404 Not Found")
        first = api.get(route, params={"cause": broken["cause"], "limit": 4}).json()
        rest = api.get(route, params={"cause": broken["cause"], "after": first["next"]}).json()
        assert sorted(each["item"] for each in first["failures"] + rest["failures"]) == [
            *map(site.url, PATHS[:7])
        ]
        assert rest["next"] is None

        for failed, state in ((PATHS[:8], "partial"), (PATHS[7:8], "good")):
            site.log.clear()
            for path in PATHS[:7] if state == "partial" else failed:
                del site.routes[path]
            before, job = job, api.wait(retry(api, job, state).json()["jobId"])
            assert (job["health"]["state"], job["retryOf"], sorted(site.paths)) == (
                state,
                before["id"],
                failed,
            )
            assert retry(api, before, state).json()["jobId"] == job["id"]
            assert api.job(before["id"]) == before | {"retriedBy": job["id"]}
            assert len(titles(api, before)) == before["health"]["records"]
        assert titles(api, job) == sorted(f"Tea {path}" for path in PATHS)
        assert [retry(api, job).status_code, retry(api, job, "good").status_code] == [409, 409]


def test_a_sink_gets_each_record_once_whichever_job_is_retried_or_accepted(tmp_path, site):
    site.routes = {"*": lambda hit: as_json({"n": hit.path}), "/0": [Reply(status=500), as_json({"n": "/0"})]}
    sink, log = ("records:append", {"format": "log", "to": str(tmp_path / "log")}), tmp_path / "log/green.txt"
    settings = {"plugins": ["log"], "input": {"kind": "tea"}, "maxRetries": 0}
    put_reader(tmp_path, "shop", [*map(site.url, PATHS[:3])], sink, **settings)
    put(tmp_path, "plugins/log.py", SINK)
    with served(tmp_path) as api:
        job = api.run("shop", kind="green")
        accept = f"/jobs/{job['id']}/accept"
        assert job["error"].endswith(f"POST /api/v1{accept}.")
        assert "ripper runs" not in job["error"]
        assert api.post(accept).status_code == 503
        log.parent.mkdir()
        assert api.post(accept).json()["job"]["result"]["published"]
        again = api.wait(retry(api, job).json()["jobId"])
        for refused in (retry(api, job), api.post(accept)):
            assert (refused.status_code, again["id"] in refused.json()["error"]) == (409, True)
        assert api.post(f"/jobs/{again['id']}/accept").status_code == 200
    assert sorted(log.read_text().split()) == PATHS[:3]


def test_a_retry_asks_for_the_secrets_that_were_erased(shop, site):
    site.routes[PATHS[0]] = [Reply(status=500), page("Back")]
    with served(shop) as api:
        job = api.run("shop", kind="green", password="hunter-22")
        for given, place, cause in (
            ({}, "input.password", "erased"),
            ({"password": "hunter-23"}, "input.password", "not what the job ran with"),
            ({"password": "hunter-22", "kind": "black"}, "input.kind", "keeps the job's input"),
        ):
            (fault,) = retry(api, job, **given).json()["faults"]
            assert (fault["place"], cause in fault["cause"]) == (place, True)
        again = api.wait(retry(api, job, password="hunter-22").json()["jobId"])
        assert (again["health"]["state"], again["input"]) == ("good", {"kind": "green"})
        assert not any(b"hunter" in each.read_bytes() for each in shop.rglob("*") if each.is_file())


def test_a_journal_has_no_hash_of_a_password_that_is_a_plain_word(tmp_path, site):
    put_list(tmp_path, "shop", urls=[site.url("/")], input={"password": ""})
    hashes = set()
    with served(tmp_path) as api:
        for password in ("sunshine", "x"):
            journal = tmp_path / ".jobs" / api.run("shop", password=password)["id"] / ".runs/journal.sqlite"
            with closing(sqlite3.connect(journal)) as db:
                hashes.update(db.execute("SELECT scope, fingerprint FROM runs"))
    assert len(hashes) == 1


def test_a_retry_that_is_killed_goes_on_and_writes_each_record_once(tmp_path, site):
    stopped, killed, asked = tmp_path / "stopped", tmp_path / "killed", threading.Event()
    put_shop(stopped, site, resumeWithinMs=1)

    def hang(_):
        asked.set()
        site.stopping.wait(100)
        return page("Late")

    site.routes[PATHS[0]] = [Reply(status=500), hang, page(f"Tea {PATHS[0]}")]
    with served(stopped) as api:
        job = api.run("shop")
        again = retry(api, job).json()["jobId"]
        assert asked.wait(60)
        assert retry(api, job).status_code == 409
        shutil.copytree(stopped, killed, ignore=shutil.ignore_patterns("*-shm"))
    with served(killed) as api:
        ended = api.wait(again)
        assert (ended["attempts"], titles(api, ended)) == (2, sorted(f"Tea {path}" for path in PATHS))
    assert [site.counts[path] for path in PATHS] == [3] + [1] * 11


def test_a_job_that_drifts_from_the_last_good_one_fails_until_one_is_accepted(shop, site):
    with served(shop) as api:
        good = api.run("shop", password="hunter-22")
    close_half(site)
    site.routes["*"] = Reply("<h1>Tea</h1>")
    with served(shop, keep_jobs=1) as api:
        for _ in range(2):  # the jobs that fail against a baseline do not push it out
            bad = api.run("shop", kind="tea", password="hunter-22")
            assert (bad["status"], bad["health"]["state"], bad["comparedWith"]) == (
                "failed",
                "bad",
                good["id"],
            )
        drop, drift = bad["health"]["reasons"]
        assert f"records fell to 6 from the 12 expected after job {good['id']}" in drop
        assert "failWhen.drift" in drift

        accepted = api.post(f"/jobs/{bad['id']}/accept").json()["job"]
        assert (accepted["status"], accepted["error"], accepted["result"]["held"]) == ("completed", None, [])
        assert accepted["acceptedAt"]
        later = api.run("shop", password="hunter-22")
        assert (later["status"], later["comparedWith"]) == ("completed", bad["id"])


def test_a_job_is_compared_only_with_one_that_scraped_the_same(shop, site):
    with served(shop) as api:
        good = api.run("shop", password="hunter-22")
        api.run("shop", kind="lost")
        shutil.rmtree(shop / ".jobs" / api.get("/jobs").json()["jobs"][0]["id"])
        close_half(site)
        jobs = [api.run("shop", password="hunter-23"), api.run("shop", kind="lost")]
        put_shop(shop, site, baseUrl=site.url())
        jobs.append(api.run("shop", password="hunter-22"))
    assert good["health"]["state"] == "good"
    assert [(job["health"]["state"], job["comparedWith"]) for job in jobs] == [("partial", None)] * 3


def test_saved_pages_that_have_all_become_one_fail_the_job(tmp_path, site):
    fetch = single("fetch", "html:fetch", {"success": "save"})
    put(
        tmp_path,
        "page.dag.jsonld",
        document("s:page", fetch, single("save", "html:write-raw", {"success": "done"})),
    )
    put(tmp_path, "all.dag.jsonld", document("s:all", scatter("urls", "s:page")))
    words = ["sencha", "assam", "oolong", "matcha"]
    put(
        tmp_path,
        "s.state.json",
        {"dag": "all.dag.jsonld", "urls": [site.url(f"/{each}") for each in words], **QUICK},
    )
    site.routes["*"] = lambda hit: page(hit.path[1:])
    with served(tmp_path) as api:
        assert api.run("s")["health"]["state"] == "good"
        site.routes["*"] = page("Our shelves are being dusted")
        assert "are now alike" in api.run("s")["result"]["drift"][0]["reason"]


def test_the_last_reply_before_a_stop_does_not_say_running(shop, site):
    asked = threading.Event()
    site.routes[PATHS[0]] = lambda _: asked.set() or (site.stopping.wait(100) and page("Late"))
    with served(shop) as api:
        job = api.submit("shop")
        assert asked.wait(60)
        # Sent by hand, so that it is known to be in the server's hands before the stop.
        connection = http.client.HTTPConnection(api.url.removeprefix("http://"))
        connection.request("GET", f"/api/v1/jobs/{job}/wait", headers={"X-API-Key": KEY})
        assert api.post(f"/jobs/{job}/accept").status_code == 409
    with closing(connection):
        assert json.load(connection.getresponse())["job"]["status"] == "queued"
