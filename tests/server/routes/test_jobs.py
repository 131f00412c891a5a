import json
import threading

import pytest
from jsonschema import Draft202012Validator

from ripper.server.jobs.model import JobSpec
from ripper.server.jobs.store import JobStore
from tests.support.served import document, put, put_list, put_lookup, served, single
from tests.support.site import Reply, Site, page


@pytest.fixture
def site():
    with Site({"*": lambda hit: page(hit.query.get("q", hit.path)), "/gone": Reply(status=404)}) as site:
        yield site


def hold(site, path):
    """Make a page hang. Gives the events that say it was asked for, and that let it go."""
    asked, go = threading.Event(), threading.Event()

    def answer(_):
        asked.set()
        go.wait(100)
        return page(path)

    site.routes[path] = answer
    return asked, go


def test_a_scrapers_job_gives_its_records_failures_and_files(tmp_path, site):
    put_list(tmp_path, "shop", urls=[site.url(path) for path in ("/a", "/b", "/c", "/gone")])
    with served(tmp_path) as api:
        job = api.run("shop")
        result, route = job["result"], f"/jobs/{job['id']}"
        assert (job["status"], result["succeeded"], result["failed"]) == ("completed", 3, 1)
        assert (job["progress"]["done"], job["progress"]["total"]) == (4, 4)
        assert sorted(record["title"] for record in result["data"]) == ["/a", "/b", "/c"]
        assert [failure["status"] for failure in result["failures"]] == [404]
        assert {step["id"]: step["ports"] for step in job["steps"]}["fetch"] == {"success": 3, "error": 1}
        assert {"url": site.url("/a")} in job["pages"]

        first = api.get(f"{route}/records?limit=2").json()
        rest = api.get(f"{route}/records?after={first['next']}").json()
        assert (first["records"] + rest["records"], rest["next"]) == (result["data"], None)

        assert "records.jsonl" in [file["path"] for file in api.get(f"{route}/files").json()["files"]]
        download = api.get(f"{route}/files/records.jsonl")
        assert list(map(json.loads, download.text.splitlines())) == result["data"]
        assert "sandbox" in download.headers["content-security-policy"]
        for name in (
            ".runs/journal.sqlite",
            "..%2fjobs.sqlite",
            f"%2f{tmp_path}/services/shop.state.json",
            "%00",
        ):
            assert api.get(f"{route}/files/{name}").status_code == 404
        assert api.post(f"{route}/cancel").status_code == 409


def test_input_fills_the_request_and_never_reads_the_environment(tmp_path, site, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cret-token")
    url = site.url("/find?q={{input.q}}&token={{input.token}}")
    put_lookup(tmp_path, "shop", url, input={"q": "tea", "token": "${SHOP_TOKEN}"})
    with served(tmp_path) as api:
        jobs = [api.run("shop"), api.run("shop", q="${SHOP_TOKEN}&x={{input.token}}")]
        assert api.run("shop", q="a", token="callers-own")["input"] == {"q": "a"}
        shown = json.dumps(jobs) + api.get("/services").text + api.get("/services/shop/markdown").text
    assert [hit.query for hit in site.hits] == [
        {"q": "tea", "token": "s3cret-token"},
        {"q": "${SHOP_TOKEN}&x={{input.token}}", "token": "s3cret-token"},
        {"q": "a", "token": "callers-own"},
    ]
    assert "s3cret" not in shown


def test_a_credential_is_kept_nowhere_once_its_job_has_ended(tmp_path, site):
    url = site.url("/find?q={{input.q}}&t={{input.login.token}}")
    put_lookup(tmp_path, "shop", url, input={"q": "tea", "login": {"token": "typed-t0ken"}})
    with served(tmp_path) as api:
        job = api.run("shop", login={"token": "given-t0ken"})
        shown = json.dumps(job) + api.get("/services").text
        kept = b"".join(each.read_bytes() for each in (tmp_path / ".jobs").rglob("*") if each.is_file())
    assert (job["status"], site.hits[0].query["t"]) == ("completed", "given-t0ken")
    assert b"t0ken" not in shown.encode() + kept


def test_a_run_that_fails_fails_its_job(tmp_path, site):
    put_lookup(tmp_path, "shop", site.url("/gone"))
    with served(tmp_path) as api:
        job = api.run("shop")
    assert (job["status"], "404" in job["error"]) == ("failed", True)


def test_a_job_that_reaches_its_time_limit_fails_and_says_so(tmp_path, site):
    _, go = hold(site, "/slow")
    put_list(tmp_path, "shop", urls=[site.url("/slow")], maxDurationMs=50)
    with served(tmp_path) as api:
        job = api.run("shop")
    go.set()
    assert (job["status"], "maxDurationMs" in job["error"], job["result"]["published"]) == (
        "failed",
        True,
        False,
    )


def test_waiting_queueing_and_cancelling(tmp_path, site):
    asked, go = hold(site, "/slow")
    put_lookup(tmp_path, "slow", site.url("/slow"))
    with served(tmp_path, concurrency=1, max_queue=1) as api:
        running = api.submit("slow")
        assert asked.wait(100)
        waiting = api.post("/services/slow/execute").json()
        assert (waiting["status"], waiting["queuePosition"]) == ("queued", 1)
        full = api.post("/services/slow/execute")
        assert (full.status_code, full.headers["retry-after"]) == (429, "5")
        assert api.get(f"/jobs/{running}/wait?timeout=0.01").json()["job"]["status"] == "running"
        assert api.post(f"/jobs/{running}/cancel").json()["job"]["status"] == "cancelled"
        go.set()
        assert api.wait(waiting["jobId"])["status"] == "completed"

        newest = api.get("/jobs?limit=1").json()
        assert [job["id"] for job in newest["jobs"]] == [waiting["jobId"]]
        assert [job["id"] for job in api.get(f"/jobs?before={newest['next']}").json()["jobs"]] == [running]
        assert [job["id"] for job in api.get("/jobs?status=cancelled&service=slow").json()["jobs"]] == [
            running
        ]


def test_a_scraper_that_was_stopped_resumes_and_one_that_had_ended_does_not_start_over(tmp_path, site):
    asked, go = hold(site, "/slow")
    put_list(tmp_path, "shop", urls=[site.url("/a"), site.url("/slow")])
    with served(tmp_path) as api:
        job = api.submit("shop")
        while not (api.get(f"/jobs/{job}/wait?timeout=0.05").json()["job"]["progress"] or {}).get("records"):
            pass
        assert asked.wait(100)
    go.set()
    with served(tmp_path) as api:
        resumed = api.wait(job)
    assert (resumed["attempts"], resumed["result"]["data"]) == (2, [{"title": "/a"}, {"title": "/slow"}])

    store = JobStore(tmp_path / ".jobs")
    unmarked = store.add(JobSpec("shop", "scraper", {}), None)
    store.start_next()
    store.out(job).rename(store.out(unmarked.id))
    store.close()
    with served(tmp_path) as api:
        assert api.wait(unmarked.id)["result"]["data"] == resumed["result"]["data"]
    assert (site.counts["/a"], site.counts["/slow"]) == (1, 2)


PLUGIN = """
import sys, urllib.request
from ripper import node

@node("own:block", ports=("success",))
async def block(state, context):
    urllib.request.urlopen(state["input.url"]).close()
    sys.exit(3)

def register(dispatcher):
    dispatcher.register_node(block)
"""


def test_a_plugin_that_blocks_and_then_exits_harms_only_its_job(tmp_path, site):
    asked, go = hold(site, "/slow")
    put(tmp_path, "plugins/own/__init__.py", PLUGIN)
    put(tmp_path, "own.dag.jsonld", document("own:all", single("block", "own:block", {"success": "done"})))
    put(tmp_path, "own.state.json", {"dag": "own.dag.jsonld", "input": {"url": site.url("/slow")}})
    with served(tmp_path) as api:
        job = api.submit("own")
        assert asked.wait(100)
        assert api.job(job)["status"] == "running"
        go.set()
        assert api.wait(job)["status"] == "failed"


def test_a_file_that_grows_while_it_is_sent_arrives_as_it_was(tmp_path, site):
    put_lookup(tmp_path, "shop", site.url("/a"))
    (asked, go), size = hold(site, "/a"), 20_000_000  # more than the sockets hold
    with served(tmp_path) as api:
        job = api.submit("shop")
        assert asked.wait(60)
        with (tmp_path / ".jobs" / job / "growing").open("wb") as file:
            file.truncate(size)
            with api.stream("GET", f"/jobs/{job}/files/growing") as reply:
                chunks = reply.iter_bytes()
                first = next(chunks)  # the headers may come before the server has opened the file
                file.truncate(size + 1)
                assert len(first) + sum(map(len, chunks)) == size
        go.set()


def test_replies_fit_the_openapi_description(tmp_path, site):
    put_lookup(tmp_path, "shop", site.url("/a"))
    with served(tmp_path) as api:
        described, job = api.get("/openapi.json").json(), api.run("shop")["id"]
        checked = set()
        for path, methods in described["paths"].items():
            for method, operation in methods.items():
                reply = api.request(method, api.url + path.format(name="shop", id=job, path="x"))
                content = operation["responses"][str(reply.status_code)].get("content", {})
                if schema := content.get("application/json", {}).get("schema"):
                    Draft202012Validator({**schema, "components": described["components"]}).validate(
                        reply.json()
                    )
                    checked.add(reply.status_code)
        whole = api.job(job)
    assert checked >= {200, 202, 404, 409, 422}
    assert whole.keys() == described["components"]["schemas"]["Job"]["properties"].keys()


def test_a_job_that_breaks_a_rule_fails_and_keeps_its_output_and_reasons(tmp_path, site):
    site.routes = {"/0": page("Here"), "*": page("No", status=403)}
    put_list(tmp_path, "shop", urls=[site.url(f"/{n}") for n in range(6)])
    with served(tmp_path) as api:
        job = api.run("shop")
    assert (job["status"], job["result"]["data"]) == ("failed", [{"title": "Here"}])
    assert job["result"]["held"] == [job["error"]]
    assert "failWhen.failedRatio" in job["error"]
