import json
import random
import resource
import signal
import time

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


def tree(size, delay=0.0):
    def route(hit):
        n = int(hit.path[1:])
        return page(n, *(f"/{child}" for child in range(10 * n + 1, min(10 * n + 11, size))), delay=delay)

    return Site({"*": route})


def assert_each_record_once(out, size):
    expected = list(map(str, range(size)))
    assert sorted((record["title"] for record in read_records(out / "records.jsonl")), key=int) == expected
    assert sorted((out / "records.csv").read_text().split()[1:], key=int) == expected


@pytest.mark.parametrize(
    ("entry", "size", "kills"),
    [(STREAM, scaled(800, 2000), scaled(5, 10)), (DISCOVER, 600, 3)],
    ids=["stream", "discover"],
)
def test_a_run_that_is_killed_again_and_again_writes_each_record_once(tmp_path, entry, size, kills):
    chance, killed_at = random.Random(1), []
    with tree(size, delay=0.02) as site:
        write_project(tmp_path, entry, PAGE, crawler={"startUrls": [site.url("/0")]})
        for moment in sorted(chance.sample(range(5, size - 150), kills)):
            goal = max(moment, len(site.counts) + 1)
            with start_ripper(tmp_path, "run") as process:
                assert wait_until(lambda goal=goal: len(site.counts) >= goal, process)
                time.sleep(chance.random() / 50)
                process.kill()
            killed_at.append(time.monotonic())
        with start_ripper(tmp_path, "run") as process:
            assert process.wait() == 0
    assert_each_record_once(tmp_path / "output/t", size)
    last = {hit.path: hit for hit in site.hits}
    repeated = [hit for hit in site.hits if hit is not last[hit.path]]
    assert all(any(abs(at - hit.at) < 1.5 for at in killed_at) for hit in repeated)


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
