"""A project whose items run in workers, and do what they say (see worker_plugin.py)."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

import ripper
from ripper import DAGBuilder, DAGDocument

ROUTES = {"all-success": "done", "partial": "done", "all-error": "failed", "empty": "done"}


def chain(name, *nodes):
    """A DAG of (node, config) pairs, one after another."""
    builder = DAGBuilder(name, "1.0")
    for place, (node, config) in enumerate(nodes):
        routes = {"success": f"step{place + 1}" if place + 1 < len(nodes) else "done"}
        if node == "html:extract":
            routes["empty"] = "done"
        builder.node(f"step{place}", node, routes, config=config)
    return builder.terminal("done", outcome="completed").build()


def scattering(name, source, body, **more):
    builder = DAGBuilder(name, "1.0")
    builder.scatter("each", source=source, body={"dag": body}, container="worker", outputs=ROUTES, **more)
    return builder.terminal("done", outcome="completed").terminal("failed", outcome="failed").build()


ACT, WRITE, FETCH = ("trial:act", None), ("jsonl:append", None), ("html:fetch", None)
DAGS = [
    chain("trial:item", ACT, WRITE),
    chain("trial:page", FETCH, ("html:extract", {"fields": {"title": "title"}}), WRITE),
    chain("trial:met-page", ACT, FETCH, WRITE),
    chain("trial:file", ("file:download", {"from": "currentItem.url"})),
    scattering("trial:items", "input.items", "trial:item"),
    scattering("trial:pages", "input.items", "trial:page"),
    scattering("trial:met-pages", "input.items", "trial:met-page"),
    scattering("trial:files", "input.items", "trial:file"),
    scattering("trial:children", "currentItem.children", "trial:item", concurrency=1),
    scattering("trial:nested", "input.items", "trial:children"),
    scattering("trial:crowd", "currentItem.children", "trial:item"),
    scattering("trial:crowded", "input.items", "trial:crowd"),
]


class Trial:
    def __init__(self, folder):
        self.folder = folder
        self.marks = folder / "marks"
        self.out = folder / "output" / "trial"
        self.plugin = folder / "plugins" / "trial"
        for each in (self.marks, self.plugin, folder / "dags"):
            each.mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("worker_plugin.py"), self.plugin / "__init__.py")
        for dag in DAGS:
            (folder / "dags" / f"{dag.name[6:]}.dag.jsonld").write_text(DAGDocument.serialize(dag))

    def write(self, items, *, dag="items", input=(), **settings):
        inputs = {"items": items, "marks": str(self.marks), **dict(input)}
        state = {"dag": f"dags/{dag}.dag.jsonld", "input": inputs, "rateLimitMs": 0, **settings}
        (self.folder / "state.json").write_text(json.dumps(state))
        return self.folder / "state.json"

    def run(self, items, **settings):
        return ripper.run(self.write(items, **settings))

    def start(self, items, **settings):
        """Run it from a script that has no `__main__` guard."""
        script = self.folder / "script.py"
        script.write_text(f"import ripper\nripper.run({str(self.write(items, **settings))!r})\n")
        return subprocess.Popen([sys.executable, script], stderr=subprocess.DEVNULL)

    @property
    def records(self):
        return [json.loads(line) for line in (self.out / "records.jsonl").read_text().splitlines()]

    @property
    def ids(self):
        return sorted(record["id"] for record in self.records)

    @property
    def failures(self):
        return json.loads((self.out / "failures.json").read_text())

    def pids(self, mark, count=1):
        """The process ids in the names of the marks that start with `mark`, once there are `count` marks."""
        wait_until(lambda: len(list(self.marks.glob(f"{mark}-*"))) >= count)
        return [[int(pid) for pid in path.name.split("-")[1:]] for path in self.marks.glob(f"{mark}-*")]


def numbered(count, start=0, **item):
    return [{"id": number, **item} for number in range(start, start + count)]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
