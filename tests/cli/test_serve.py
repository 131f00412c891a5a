import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx

from ripper.cli import invoke
from ripper.server.jobs.store import JobStore
from tests.support.scale import scaled
from tests.support.served import KEY, Api, put_lookup
from tests.support.site import Site, page


@contextmanager
def server(folder, key=KEY):
    command = [sys.executable, "-m", "ripper", "serve", folder, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env={**os.environ, "RIPPER_API_KEY": key}, **pipes) as process:
        try:
            with Api(re.search(r"http://\S+", process.stdout.readline())[0]) as api:
                yield process, api
        finally:
            process.kill()


def test_jobs_sent_at_once_each_end_once_across_a_kill(tmp_path):
    count = scaled(16, 200)

    def answer(hit):
        if len(site.hits) == count // 2:
            process.kill()
        return page(hit.query["n"])

    def send(n):
        request = {"json": {"input": {"n": n}}, "headers": {"Idempotency-Key": str(n)}}
        try:
            return api.post("/services/shop/execute", **request).json()["jobId"]
        except httpx.TransportError:
            return None

    with Site({"*": answer}) as site, ThreadPoolExecutor(50) as pool:
        put_lookup(tmp_path, "shop", site.url("/?n={{input.n}}"), input={"n": 0})
        with server(tmp_path) as (process, api):
            accepted = list(pool.map(send, range(count)))
            process.wait()
        with server(tmp_path) as (process, api):
            jobs = list(pool.map(send, range(count)))
            ended = [api.wait(job) for job in jobs]
            assert len(api.get("/jobs").json()["jobs"]) == count
    assert set(accepted) - {None} <= set(jobs)
    assert [job["result"]["data"] for job in ended] == [[{"title": str(n)}] for n in range(count)]
    attempts = Counter(job["attempts"] for job in ended)
    assert 1 <= attempts[2] == count - attempts[1] <= 2
    assert all(site.counts[f"/?n={n}"] <= job["attempts"] for n, job in enumerate(ended))
    written = [(tmp_path / ".jobs" / job / "records.jsonl").read_text() for job in jobs]
    assert [json.loads(text) for text in written] == [{"title": str(n)} for n in range(count)]


def test_a_random_key_is_printed_and_a_signal_puts_a_running_scraper_back_in_line(tmp_path):
    requested = threading.Event()
    with Site() as site, server(tmp_path, key="") as (process, api):
        site.routes["/"] = lambda _: requested.set() or (site.stopping.wait(100) and page("late"))
        put_lookup(tmp_path, "shop", site.url())
        assert api.url.startswith("http://127.0.0.1:")
        assert api.get("/services", headers={"X-API-Key": ""}).status_code == 401
        api.headers["X-API-Key"] = process.stdout.readline().removeprefix("API key: ").strip()
        job = api.submit("shop")
        assert requested.wait(100)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    with closing(JobStore(tmp_path / ".jobs")) as store:
        assert store.get(job).status == "queued"


def test_what_stops_a_start_is_said_in_a_line(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert invoke(["serve", str(tmp_path), "--port", str(taken.getsockname()[1])]) == 2
    assert invoke(["serve", str(tmp_path / "none")]) == 2
    said = capsys.readouterr().err
    assert "cannot listen" in said
    assert "no such folder" in said
