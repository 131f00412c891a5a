import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from ripper.cli import invoke
from ripper.cli.progress import Meter
from ripper.runner.options import Progress
from tests.support.running import ROOT, chain, over, read_records, write_project
from tests.support.site import Site, page

PAGES = (
    over("urls", {"dag": "t:page"}),
    chain("t:page", "html:fetch", ("html:extract", {"fields": {"t": "title"}}), "jsonl:append"),
)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("paths", "flags", "code"),
    [
        (["/a"], ["--strict"], 0),
        (["/a", "/gone"], [], 0),
        (["/a", "/gone"], ["--strict"], 1),
        (["/gone"], [], 1),
        ([], [], 0),
    ],
)
def test_the_exit_code_tells_how_the_run_went(tmp_path, paths, flags, code):
    with Site({"/a": page("A")}) as site:
        write_project(tmp_path, *PAGES, urls=[site.url(path) for path in paths])
        assert invoke(["run", "state.json", *flags]) == code
    assert len(json.loads((tmp_path / "output/t/failures.json").read_text())) == paths.count("/gone")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "stat.json"], "state.json"),
        (["run", "--set", "concurency=2"], '"concurrency"?'),
        (["run", "--fresh", "--retry-failed"], "contradict"),
        (["run", "--limit", "0"], "--limit"),
        (["run", "state.json", "--state", "state.json"], "is not a document"),
        (["validate", "--set", "dag=none.dag.jsonld"], "none.dag.jsonld"),
    ],
)
def test_bad_input_exits_2_before_any_request(tmp_path, capsys, arguments, message):
    with Site() as site:
        write_project(tmp_path, *PAGES, urls=[site.url()])
        assert invoke(arguments) == 2
    assert message in capsys.readouterr().err
    assert (site.log, (tmp_path / "output").exists()) == ([], False)


def test_a_document_runs_with_a_state_file_and_flags(tmp_path):
    with Site({"*": page("A")}) as site:
        write_project(tmp_path, *PAGES, dag=None)
        urls = json.dumps([site.url(f"/{n}") for n in range(5)])
        assert (
            invoke(
                [
                    "run",
                    "main.dag.jsonld",
                    "--state",
                    "state.json",
                    "--out",
                    "o",
                    "--limit",
                    "2",
                    "--set",
                    f"urls={urls}",
                ]
            )
            == 0
        )
    assert len(read_records(tmp_path / "o/records.jsonl")) == len(site.hits) == 2


def test_a_run_with_no_records_says_why(tmp_path, capsys):
    write_project(tmp_path, *PAGES)
    invoke(["run"])
    assert 'the source "urls" of the scatter "each" is empty' in capsys.readouterr().err


def test_scraped_text_cannot_drive_the_terminal(tmp_path, capsys):
    (tmp_path / "items.jsonl").write_text(json.dumps({"url": "\x1b]0;x\x07[red]"}))
    write_project(tmp_path, over("items", {"node": "html:fetch"}), itemsFile="items.jsonl")
    assert invoke(["run"]) == 1
    errors = capsys.readouterr().err
    assert ("\x1b" in errors, "[red]" in errors) == (False, True)


def test_progress_gives_counts_rate_and_time_left():
    meter = Meter()
    meter.line(Progress(0, 0, 0, 0, 0, 1000), 0.0)
    line = meter.line(Progress(38, 2, 38, 41, 40, 1000), 4.0)
    assert line == "38 done, 2 failed, 38 records, 41 requests, 10.0 items/s, about 2 min left"


def test_a_terminal_gets_a_live_line():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "ripper", "run", str(ROOT / "state.json"), "--out", "o"]
    shown = b""
    with subprocess.Popen(
        command, stderr=theirs, stdout=subprocess.PIPE, env={**os.environ, "TERM": "xterm"}
    ) as process:
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
            while chunk := terminal.read(4096):
                shown += chunk
        assert b"\x1b" not in process.stdout.read()
    assert b"36 done, 1 failed" in shown
    assert b"\x1b[2K" in shown


def test_validate_and_nodes_know_the_projects_plugins(capsys):
    assert invoke(["validate", str(ROOT / "state.json")]) == 0
    assert invoke(["validate", str(ROOT / "dags/page.dag.jsonld")]) == 0
    assert invoke(["nodes", str(ROOT / "state.json")]) == 0
    assert "shop:count-stock" in capsys.readouterr().out


def test_help_and_validate_import_nothing_heavy():
    script = f"""
import sys
from ripper.cli import invoke
heavy = {{"httptools", "httpx", "pyld", "lxml", "playwright", "rich", "babel", "mwclient", "markdownify"}}
invoke(["--help"])
assert not sys.modules.keys() & (heavy | {{"anyio", "jsonschema"}}), sys.modules.keys() & heavy
invoke(["validate", {str(ROOT / "state.json")!r}])
assert not sys.modules.keys() & heavy, sys.modules.keys() & heavy
"""
    subprocess.run([sys.executable, "-c", script], check=True)


SOURCE = """
from ripper import DAGBuilder
page = same = DAGBuilder("a:page", "{version}").terminal("done").build()
other = DAGBuilder("b:page").terminal("done").build()
"""


def test_build_writes_each_dag_and_check_notices_a_stale_one(tmp_path, capsys):
    (tmp_path / "graphs.py").write_text(SOURCE.format(version=1))
    assert [invoke(["build", "graphs.py", *flags]) for flags in (["--check"], [], ["--check"])] == [1, 0, 0]
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "b-page.dag.jsonld",
        "graphs.py",
        "page.dag.jsonld",
    ]
    (tmp_path / "graphs.py").write_text(SOURCE.format(version=2))
    assert invoke(["build", "--check", "graphs.py"]) == 1
    assert "page.dag.jsonld: is stale" in capsys.readouterr().err


def test_build_names_the_line_of_a_broken_graph(tmp_path, capsys):
    (tmp_path / "graphs.py").write_text(
        'import ripper\nripper.DAGBuilder("a:b").node("n", "a:n", {"x": "y"}).build()'
    )
    assert invoke(["build", "graphs.py"]) == 2
    assert "graphs.py: line 2" in capsys.readouterr().err


def test_repair_is_not_suggested_when_only_the_fetches_fail(tmp_path, capsys):
    with Site({"/a": page("A")}) as site:
        write_project(tmp_path, *PAGES, urls=[site.url("/a")])
        assert invoke(["run", "state.json"]) == 0
        site.routes["/a"] = page("No", status=403)
        assert invoke(["run", "state.json"]) == 1
    said = capsys.readouterr().err
    assert "drift: " in said
    assert "ripper repair" not in said
