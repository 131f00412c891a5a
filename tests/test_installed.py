"""Ripper from its wheel, away from the checkout, and on a real site."""

import functools
import html
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from collections import Counter
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from ripper import DAGBuilder
from tests.support.running import ANY_END, ROOT, chain, ended, read_records, run_graph

MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")


def test_the_wheel_holds_every_file_and_runs_a_copy_of_the_example(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    sources = {
        p.relative_to(ROOT / "src") for p in (ROOT / "src/ripper").rglob("*") if "__pycache__" not in p.parts
    }
    assert [path for path in sources if not (tmp_path / "site" / path).exists()] == []
    for name in ("dags", "plugins", "examples/shop"):
        shutil.copytree(ROOT / name, tmp_path / "project" / name)
    shutil.copy(ROOT / "state.json", tmp_path / "project")
    script = "import ripper.__main__; assert 'site' in ripper.__file__.split('/'); ripper.__main__.main()"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    subprocess.run(
        [sys.executable, "-c", script, "run", "state.json"],
        cwd=tmp_path / "project",
        env=environment,
        check=True,
    )
    assert len(read_records(tmp_path / "project/output/shop/records.jsonl")) == 36


def test_the_postgresql_manual_is_crawled_whole_with_each_page_requested_once(tmp_path):
    if not MANUAL.is_dir():
        pytest.skip("needs Debian's postgresql-doc-15")
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    entry = DAGBuilder("t:main")
    entry.embedded_dag(
        "discover", "crawl:discover", {"success": "each"}, outputs={"urls": "crawl.discovered"}
    )
    extract = ("html:extract", {"fields": {"url": {"from": "page.url"}, "title": "title"}})
    dags = (
        ended(entry.scatter("each", "urls", {"dag": "t:page"}, ANY_END)),
        chain("t:page", "html:fetch", extract, "jsonl:append"),
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=MANUAL)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        start = f"http://127.0.0.1:{server.server_port}/index.html"
        ran = run_graph(tmp_path, *dags, settings={"crawler": {"startUrls": [start]}, "concurrency": 4})
        server.shutdown()
    titles = {
        path.name: " ".join(
            html.unescape(re.search("<title>(.*?)</title>", path.read_text(), re.DOTALL)[1]).split()
        )
        for path in MANUAL.glob("*.html")
    }
    assert {record["url"].rpartition("/")[2]: record["title"] for record in ran.records} == titles
    assert len(ran.records) == len(titles) > 1000
    assert set(Counter(asked).values()) == {1}
