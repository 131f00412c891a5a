"""What a release stored must open in every later one. Each numbered folder holds a release's files, as SQL.

Never edit those. When a format changes, add a folder: python -m tests.formats.test_formats NUMBER
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest

import ripper
from ripper.cli import invoke
from ripper.server.jobs.baselines import series_of
from ripper.server.jobs.model import JobSpec
from ripper.server.jobs.store import JobStore
from ripper.server.services.catalog import ServiceCatalog
from ripper.settings.model import Settings
from tests.support.running import chain, over, read_records, write_project
from tests.support.served import put_list

HERE = Path(__file__).parent
PLUGIN = """import os
from ripper import RunError, node

def stop(state, context):
    if context.item.endswith("c") and "STOP" in os.environ:
        raise RunError("stopped")
    assert context.item.endswith("c") or "RESUMED" not in os.environ, "a finished item ran again"
    return "success"

def register(dispatcher):
    dispatcher.register_node(node("t:stop", ports=("success",))(stop))
"""
RELEASES = sorted(path for path in HERE.iterdir() if path.name.isdecimal())
EXPECTED = [{"title": name} for name in "abc"]


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    """A project whose run was stopped before its last item. Its site is gone: there is only the stored."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    for dump in tmp_path.glob("*.sql"):
        path = tmp_path / dump.stem.replace("+", "/")
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as db:
            db.executescript(dump.read_text())
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/t.py").write_text(PLUGIN)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_an_unfinished_run_resumes_and_can_be_inspected(stored, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("RESUMED", "1")
        summary = ripper.run("state.json")
    assert (summary.run, summary.succeeded, summary.failed) == (1, 3, 0)
    assert read_records(stored / "output/t/records.jsonl") == EXPECTED
    assert [invoke([command]) for command in ("replay", "diff", "report", "export")] == [0] * 4


def test_a_cache_answers_a_new_run(stored):
    summary = ripper.run("state.json", out="new")
    assert (summary.requests, read_records(stored / "new/records.jsonl")) == (0, EXPECTED)


def test_a_queued_job_is_still_there(stored):
    with closing(JobStore(stored / "jobs")) as jobs:
        job = jobs.with_idempotency_key("once")
        assert (job.status, job.spec.service, job.spec.input) == ("queued", "shop", {"query": "tea"})


def test_jobs_that_ended_in_version_1_get_a_health_and_lose_their_passwords(tmp_path):
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as db:
        db.executescript((HERE / "1-ended-jobs/jobs.sqlite.sql").read_text())
    with closing(JobStore(tmp_path)) as store:
        jobs = {
            job.spec.service: job for job in store.newest(service=None, status=None, before=None, limit=9)
        }
    assert {name: (job.status, job.health.state, job.health.failed) for name, job in jobs.items()} == {
        "good": ("completed", "good", 0),
        "partial": ("completed", "partial", 6),  # dead links
        "bad": ("completed", "bad", 6),
        "empty": ("completed", "empty", 0),
        "failed": ("failed", "bad", 1),
        "nothing": ("completed", "empty", 0),
    }
    assert b"typed-in" not in (tmp_path / "jobs.sqlite").read_bytes()


def test_a_report_that_version_1_stored_as_text_does_not_keep_the_store_shut(tmp_path):
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as db:
        db.executescript((HERE / "1-ended-jobs/jobs.sqlite.sql").read_text())
        db.executescript("""UPDATE jobs SET report = CAST('"[[[1]]]"' AS BLOB) WHERE service = 'nothing'""")
    with closing(JobStore(tmp_path)) as store:
        (job,) = store.newest(service="nothing", status=None, before=None, limit=9)
        assert store.report(job).result == "[[[1]]]"


def test_jobs_that_ended_in_version_2_keep_their_links_and_are_baselines_of_new_ones(tmp_path):
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as db:
        db.executescript((HERE / "2-ended-jobs/jobs.sqlite.sql").read_text())
    shutil.copy(HERE / "2-ended-jobs/series.key", tmp_path)
    put_list(tmp_path, "shop", urls=["http://127.0.0.1/"], input={"q": "tea", "password": ""})
    service = ServiceCatalog(tmp_path / "services", Settings()).find("shop")
    with closing(JobStore(tmp_path)) as store:
        accepted, plain, retry, partial = store.newest(service=None, status=None, before=None, limit=9)
        assert (partial.retried_by, retry.spec.retry_of) == (retry.id, partial.id)
        assert (partial.health.state, partial.erased) == ("partial", ("password",))
        assert (accepted.baseline, bool(accepted.accepted)) == (plain.id, True)
        assert len(store.report(retry).result["data"]) == retry.health.records == 6
        for given, baseline in (({"password": "hunter-22"}, retry), ({"q": "tea"}, accepted)):
            job = store.add(service.job_spec(given), None)
            series = series_of(service, job.spec, store.series_key)
            assert store.join_series(store.start_next(), series).baseline == baseline.id


def make_sample(target):
    from tests.support.site import Site, page

    extract = ("html:extract", {"fields": {"title": "title"}})
    body = chain("t:page", "html:fetch", "t:stop", extract, ("jsonl:append", {"key": "title"}))
    with Site({f"/{name}": page(name) for name in "abc"}) as site:
        settings = {"urls": [site.url(f"/{name}") for name in "abc"], "cache": {"dir": "cache"}}
        write_project(Path(), over("urls", {"dag": "t:page"}, concurrency=1), body, plugin=PLUGIN, **settings)
        os.environ["STOP"] = "1"
        with suppress(ripper.RunError):
            ripper.run("state.json", out="output/t")
    with closing(JobStore(Path("jobs"))) as jobs:
        jobs.add(JobSpec("shop", "scraper", {"query": "tea"}), "once")
    target.mkdir()
    for path in Path().glob("*.dag.jsonld"):
        shutil.copy(path, target)
    state = json.loads(Path("state.json").read_text())
    (target / "state.json").write_text(json.dumps({**state, "cache": {"dir": "cache", "mode": "read-only"}}))
    for path in Path().rglob("*.sqlite"):
        with closing(sqlite3.connect(path)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            text = "\n".join([*db.iterdump(), f"PRAGMA user_version = {version};\n"])
        (target / f"{'+'.join(path.parts)}.sql").write_text(text)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_sample(HERE / sys.argv[1])
