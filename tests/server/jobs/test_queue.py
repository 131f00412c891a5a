import math
import shutil
import sqlite3
from contextlib import asynccontextmanager, closing

import anyio
import pytest

from ripper.errors import InputError
from ripper.server.jobs.model import JobReport, JobSpec
from ripper.server.jobs.queue import MAX_ATTEMPTS, JobQueue
from ripper.server.jobs.store import JobStore
from ripper.server.options import ServerOptions
from ripper.server.responses import HttpError

pytestmark = pytest.mark.anyio


def spec(kind="scraper", **given):
    return JobSpec("shop", kind, given)


@asynccontextmanager
async def queue_of(folder, work, **options):
    with closing(JobStore(folder)) as store:
        queue = JobQueue(store, work, ServerOptions(folder=folder, key="k", grace_seconds=0, **options))
        async with queue.running():
            yield queue


async def succeed(job, out, report):
    out.mkdir()
    (out / "data").write_bytes(b"x" * job.spec.input.get("size", 0))
    report.result = job.attempts


async def hang(job, out, report):
    report.steps = [{"id": "first"}]
    await anyio.sleep_forever()


async def test_jobs_start_in_order_and_no_more_than_allowed_at_once(tmp_path):
    started, inside, most = [], set(), 0

    async def work(job, out, report):
        nonlocal most
        started.append(job.id)
        inside.add(job.id)
        most = max(most, len(inside))
        await anyio.sleep(0.01)
        inside.remove(job.id)

    async with queue_of(tmp_path, work, concurrency=3) as queue:
        jobs = [queue.submit(spec()) for _ in range(10)]
        assert [queue.store.position(job) for job in jobs] == list(range(1, 11))
        assert {(await queue.wait(job, 60)).status for job in jobs} == {"completed"}
    assert (started, most) == ([job.id for job in jobs], 3)


async def test_work_that_raises_fails_its_job_and_no_other(tmp_path):
    async def work(job, out, report):
        report.result = 1 / job.spec.input["by"]

    async with queue_of(tmp_path, work, concurrency=1) as queue:
        bad, good = [await queue.wait(queue.submit(spec(by=by)), 60) for by in (0, 1)]
    assert (bad.status, bad.error, good.status) == (
        "failed",
        "ZeroDivisionError: division by zero",
        "completed",
    )


async def test_a_cancelled_job_keeps_its_steps_and_a_queued_one_never_starts(tmp_path):
    async with queue_of(tmp_path, hang, concurrency=1) as queue:
        running, waiting = queue.submit(spec()), queue.submit(spec())
        await anyio.wait_all_tasks_blocked()
        queue.cancel(waiting)
        queue.cancel(running)
        running, waiting = await queue.wait(running, 60), await queue.wait(waiting, 60)
        assert [(job.status, job.attempts) for job in (running, waiting)] == [
            ("cancelled", 1),
            ("cancelled", 0),
        ]
        assert queue.report(running).steps == [{"id": "first"}]


@pytest.mark.parametrize("killed", [False, True])
async def test_after_a_stop_a_scraper_resumes_and_a_step_graph_is_not_run_again(tmp_path, killed):
    async with queue_of(tmp_path / "stopped", hang, concurrency=3) as queue:
        jobs = [queue.submit(spec(kind)) for kind in ("scraper", "steps", "scraper", "steps")]
        await anyio.wait_all_tasks_blocked()
        queue.cancel(jobs[2])
        shutil.copytree(tmp_path / "stopped", tmp_path / "killed")
    async with queue_of(tmp_path / ("killed" if killed else "stopped"), succeed) as queue:
        ended = [await queue.wait(queue.store.get(old.id), 60) for old in jobs]
    outcomes = [(job.status, job.attempts) for job in ended]
    assert outcomes == [("completed", 2), ("failed", 1), ("cancelled", 1), ("completed", 1)]
    assert "not run again" in ended[1].error


async def test_a_stop_lets_a_step_graph_end_without_shortening_its_waits(tmp_path):
    stopped = anyio.Event()

    async def work(job, out, report):
        await stopped.wait()
        report.result = anyio.current_effective_deadline() == math.inf

    with closing(JobStore(tmp_path)) as store:
        queue = JobQueue(store, work, ServerOptions(folder=tmp_path, key="k"))
        async with queue.running():
            job = queue.submit(spec("steps"))
            await anyio.wait_all_tasks_blocked()
            queue.stop()
            stopped.set()
        assert store.report(job).result is True


async def test_a_job_that_keeps_killing_the_server_is_given_up(tmp_path):
    with closing(JobStore(tmp_path)) as store:
        job = store.add(spec(), None)
        for _ in range(MAX_ATTEMPTS):
            store.requeue(job)
            store.start_next()
    async with queue_of(tmp_path, succeed) as queue:
        assert queue.store.get(job.id).status == "failed"


@pytest.mark.parametrize(
    ("bound", "kept"), [({"keep_jobs": 3}, 3), ({"keep_bytes": 25_000}, 2), ({"keep_bytes": 1}, 1)]
)
async def test_old_jobs_make_room(tmp_path, bound, kept):
    (tmp_path / ("a" * 24)).mkdir()
    async with queue_of(tmp_path, succeed, concurrency=1, **bound) as queue:
        jobs = [(await queue.wait(queue.submit(spec(size=10_000)), 60)).id for _ in range(5)]
        assert [job for job in jobs if queue.store.get(job)] == jobs[-kept:]
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == set(jobs[-kept:])


def ended(store, series, status="completed", size=0, service="shop", retry_of=None):
    store.add(JobSpec(service, "scraper", {}, retry_of=retry_of), None)
    job = store.join_series(store.start_next(), series)
    store.end(job, status, JobReport(error=None if status == "completed" else "down"), size)
    return job


@pytest.mark.parametrize("differs", ["input", "scraper"])
def test_baselines_that_outlast_the_limits_have_a_limit_of_their_own(tmp_path, differs):
    with closing(JobStore(tmp_path)) as store:
        good = []
        for name in "abcdefgh":
            service = name if differs == "scraper" else "shop"
            good.append(ended(store, name, size=10_000, service=service).id)
            for each in "abcdefgh"[: len(good)]:  # small jobs that keep every input in use
                ended(store, each, "failed", service=service)
            store.prune(1000, 25_000)
        assert [job for job in good if store.get(job)] == good[-4:]


def test_a_job_is_not_pruned_while_it_is_in_use(tmp_path):
    with closing(JobStore(tmp_path)) as store:
        first, _ = ended(store, "a", "failed"), ended(store, "a", "failed")
        with store.keeping(first.id):
            assert store.prune(1, 10**9) == []
        assert store.prune(1, 10**9) == [store.out(first.id)]


def test_a_retry_whose_baseline_is_gone_is_compared_with_a_later_job(tmp_path):
    with closing(JobStore(tmp_path)) as store:
        _, drifted, later = (ended(store, "a", status) for status in ("completed", "failed", "completed"))
        assert len(store.prune(2, 10**9)) == 1
        assert ended(store, "a", "failed", retry_of=drifted.id).baseline == later.id
        assert store.get(drifted.id).retried_by is None  # since that retry made no folder


async def test_an_idempotency_key_does_not_give_the_trial_of_other_steps(tmp_path):
    first, second = (JobSpec("t", "trial", {}, {"targetUrl": "http://a/", "steps": [n]}) for n in (1, 2))
    async with queue_of(tmp_path, succeed) as queue:
        job = await queue.wait(queue.submit(first, "once"), 60)
        assert queue.submit(first, "once").id == job.id
        with pytest.raises(HttpError, match="another request"):
            queue.submit(second, "once")


async def test_a_repeated_idempotency_key_gives_the_same_job_even_when_the_queue_is_full(tmp_path):
    async with queue_of(tmp_path, hang, max_queue=1) as queue:
        first = queue.submit(spec(q=1), "once")
        assert queue.submit(spec(q=1), "once").id == first.id
        with pytest.raises(HttpError, match="another request"):
            queue.submit(spec(q=2), "once")
        with pytest.raises(HttpError, match="queue is full"):
            queue.submit(spec(q=1), "twice")


def test_a_folder_has_one_server_and_a_newer_format_is_refused(tmp_path):
    with closing(JobStore(tmp_path)), pytest.raises(InputError, match="another server"):
        JobStore(tmp_path)
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer Ripper"):
        JobStore(tmp_path)
