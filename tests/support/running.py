"""Running graphs whose nodes are defined in the test, and projects on disk as a user would."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from ripper import DAGBuilder, DAGDocument, PluginLoader
from ripper.project.model import Project
from ripper.runner.event_loop import run_blocking
from ripper.runner.options import Options
from ripper.runner.run import execute
from ripper.settings.statefile import load_settings
from tests.support.site import QUICK

ROOT = Path(__file__).parents[2]
ANY_END = dict.fromkeys(("all-success", "partial", "all-error", "empty"), "done")
PARTITION = {"strategy": "partition", "partitions": {"success": "good", "error": "bad"}}


def ended(builder):
    return builder.terminal("done").build()


def chain(name, *nodes):
    """A DAG of nodes, or of (node, config), each leading to the next on "success"."""
    builder = DAGBuilder(name)
    for number, each in enumerate(nodes):
        node, config = each if isinstance(each, tuple) else (each, None)
        routes = {"success": f"n{number + 1}" if number + 1 < len(nodes) else "done"}
        builder.node(
            f"n{number}", node, routes | ({"empty": "done"} if node == "html:extract" else {}), config=config
        )
    return ended(builder)


def over(source, body, *, first=None, name="t:main", **options):
    """A DAG that runs the node `first`, if given, and then scatters."""
    builder = DAGBuilder(name)
    if first:
        builder.node("first", first, {"success": "each"})
    return ended(builder.scatter("each", source, body, ANY_END, **options))


def read_records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


@dataclass
class Ran:
    summary: dict
    exit_code: int
    state: object
    records: list
    failures: list


def project_for(folder, entry, *others, nodes=(), settings=None):
    dispatcher, dag = PluginLoader(folder, nodes=nodes).load(entry, others)
    return Project(
        load_settings({**QUICK, **(settings or {})}, folder=folder), dispatcher, dag, folder / "out"
    )


def run_graph(folder, entry, *others, nodes=(), settings=None, **options):
    project = project_for(folder, entry, *others, nodes=nodes, settings=settings)
    result = run_blocking(lambda: execute(project, Options(**options)))
    failures = json.loads((project.out / "failures.json").read_text())
    return Ran(
        result.summary, result.exit_code, result.state, read_records(project.out / "records.jsonl"), failures
    )


def write_project(folder, entry, *others, plugin=None, **settings):
    """Its output goes to `folder / "output" / "t"`."""
    for dag in (entry, *others):
        (folder / f"{dag.name.partition(':')[2]}.dag.jsonld").write_text(DAGDocument.serialize(dag))
    if plugin:
        (folder / "plugins" / "t").mkdir(parents=True, exist_ok=True)
        (folder / "plugins" / "t" / "__init__.py").write_text(plugin)
    state = {"dag": f"{entry.name.partition(':')[2]}.dag.jsonld", **QUICK, **settings}
    (folder / "state.json").write_text(json.dumps(state))
    return folder / "state.json"


def start_ripper(folder, *arguments, **options):
    command = [sys.executable, "-m", "ripper", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=folder, env=os.environ, **pipes, **options)


def wait_until(condition, process=None):
    """Whether `condition()` came true before the process ended."""
    deadline = time.monotonic() + 60
    while not condition():
        if process is not None and process.poll() is not None:
            return False
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return True
