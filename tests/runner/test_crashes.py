import json
import random
import resource
import shutil
import signal
import sqlite3
import threading
import time
from contextlib import closing
from urllib.parse import urlsplit

import pytest

import ripper
from ripper import DAGBuilder, RunError
from tests.support.running import (
    ANY_END,
    chain,
    ended,
    over,
    read_records,
    start_ripper,
    wait_until,
    write_project,
)
from tests.support.scale import scaled
from tests.support.site import Site, page

TITLE = ("html:extract", {"fields": {"title": "title"}})
PAGE = chain("t:page", "html:fetch", TITLE, "jsonl:append", "csv:append")
STREAM = over("urls", {"dag": "t:page"}, first="crawl:stream")
DISCOVER = ended(
    DAGBuilder("t:main")
    .embedded_dag("discover", "crawl:discover", {"success": "each"}, outputs={"urls": "crawl.discovered"})
    .scatter("each", "urls", {"dag": "t:page"}, ANY_END)
)


def tree(size, delay=0.0, last_page_waits_for=None):
    def route(hit):
        n = int(hit.path[1:])
        if last_page_waits_for and n == size - 1:
            last_page_waits_for.wait()
        return page(n, *(f"/{child}" for child in range(10 * n + 1, min(10 * n + 11, size))), delay=delay)

    return Site({"*": route})


def stored_paths(page_store):
    with closing(sqlite3.connect(page_store)) as db:
        return {urlsplit(url).path for (url,) in db.execute("SELECT url FROM replies")}


def assert_each_record_once(out, size):
    expected = list(map(str, range(size)))
    assert sorted((record["title"] for record in read_records(out / "records.jsonl")), key=int) == expected
    assert sorted((out / "records.csv").read_text().split()[1:], key=int) == expected


@pytest.mark.parametrize(
    ("entry", "size", "kills"),
    [(STREAM, scaled(500, 2000), scaled(3, 10)), (DISCOVER, scaled(400, 600), scaled(2, 3))],
    ids=["stream", "discover"],
)
def test_a_run_that_is_killed_again_and_again_writes_each_record_once(tmp_path, entry, size, kills):
    chance, last_page_may_load = random.Random(1), threading.Event()
    store = tmp_path / "output/t/.runs/pages-1.sqlite"
    at_each_kill = []  # the paths that had been stored, and how many requests the site had had
    with tree(size, delay=0.02, last_page_waits_for=last_page_may_load) as site:
        write_project(tmp_path, entry, PAGE, crawler={"startUrls": [site.url("/0")]})
        moments = sorted(chance.sample(range(5, size - 150), kills))
        try:
            for moment in moments:
                goal = min(max(moment, len(site.counts) + 1), size - 1)
                with start_ripper(tmp_path, "run") as process:
                    try:
                        assert wait_until(lambda goal=goal: len(site.counts) >= goal, process)
                        if moment == moments[-1]:  # pages are stored while the run goes on, not at its end
                            assert wait_until(lambda: len(stored_paths(store)) >= moments[-1], process)
                        time.sleep(chance.random() / 50)  # only to vary what the kill interrupts
                    finally:
                        process.kill()
                # Opening the store would recover its log, which is the next run's job. So read a copy.
                copy = shutil.copytree(store.parent, tmp_path / f"killed-{moment}")
                at_each_kill.append((stored_paths(copy / store.name), len(site.hits)))
        finally:
            last_page_may_load.set()
        with start_ripper(tmp_path, "run") as process:
            assert process.wait() == 0
    assert_each_record_once(tmp_path / "output/t", size)
    for stored, requests in at_each_kill:
        assert stored.isdisjoint(hit.path for hit in site.hits[requests:])
    for path, count in site.counts.items():
        assert count <= 1 + sum(path not in stored for stored, _ in at_each_kill)


BLOCKERS = """
import time, pathlib, anyio
from ripper import node

def block(state, context):
    if context.item.endswith("/3") and not pathlib.Path("entered").exists():
        pathlib.Path("entered").touch()
        {how}
    return "success"

async def wait(state, context):
    return block(state, context)

def register(dispatcher):
    dispatcher.register_node(node("t:block", ports=("success",), blocking={thread})({function}))
"""


@pytest.mark.parametrize(
    ("function", "thread", "how"),
    [
        ("block", False, "while True: pass"),
        ("block", False, "try: time.sleep(600)\n        except: return 'error'"),
        ("block", True, "time.sleep(600)"),
        ("wait", False, "time.sleep(600)"),
    ],
    ids=["busy", "bare-except", "thread", "blocked-loop"],
)
def test_ctrl_c_stops_even_a_stuck_plugin_and_the_run_resumes(tmp_path, function, thread, how):
    body = chain("t:page", "html:fetch", "t:block", TITLE, "jsonl:append", "csv:append")
    with tree(20) as site:
        plugin = BLOCKERS.format(function=function, thread=thread, how=how)
        write_project(tmp_path, STREAM, body, plugin=plugin, crawler={"startUrls": [site.url("/0")]})
        with start_ripper(tmp_path, "run") as process:
            assert wait_until((tmp_path / "entered").exists, process)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=30)[1]
        assert (process.returncode, "Traceback" in errors, "resume" in errors) == (130, False, True)
        assert json.loads((tmp_path / "output/t/summary.json").read_text())["outcome"] == "interrupted"
        with start_ripper(tmp_path, "run") as process:
            assert process.wait() == 0
    assert_each_record_once(tmp_path / "output/t", 20)


def test_a_disk_that_fills_ends_the_run_clearly_and_it_resumes(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, 250_000))

    with tree(800) as site:
        state = write_project(tmp_path, STREAM, PAGE, crawler={"startUrls": [site.url("/0")]})
        with start_ripper(tmp_path, "run", preexec_fn=small_disk) as process:
            errors = process.communicate()[1]
        assert (process.returncode, "Traceback" in errors) == (1, False)
        assert "cannot write" in errors
        assert ripper.run(state).run == 1
    assert_each_record_once(tmp_path / "output/t", 800)


def test_a_folder_that_cannot_be_written_ends_the_run_and_fails_no_item(tmp_path):
    (tmp_path / "output/t").mkdir(parents=True)
    (tmp_path / "output/t/raw").touch()
    body = chain("t:page", "html:fetch", "html:write-raw", TITLE, "jsonl:append", "csv:append")
    with tree(12) as site:
        state = write_project(tmp_path, STREAM, body, crawler={"startUrls": [site.url("/0")]})
        with pytest.raises(RunError, match=r"raw.*cannot write"):
            ripper.run(state)
        (tmp_path / "output/t/raw").unlink()
        summary = ripper.run(state)
    assert (summary.run, summary.failed, summary.files) == (1, 0, 12)
    assert_each_record_once(tmp_path / "output/t", 12)
