"""How `make test` shares its work among processes, so that little is done twice and none ends alone."""

import functools
from pathlib import Path

from xdist.scheduler import LoadFileScheduling

ROOT = Path(__file__).parents[2]
WIKI = "wiki"
PAGE = "tests/server/page/"

# The longest first, as `pytest --durations=0` shows them. Any other file takes a few seconds.
SLOWEST = [
    PAGE,
    WIKI,
    "tests/browser/test_rendering.py",
    "tests/runner/test_crashes.py",
    "tests/workers/test_links.py",
    "tests/workers/test_processes.py",
    "tests/cluster/test_executor.py",
    "tests/llm/test_steps.py",
    "tests/stepgraph/test_scripts.py",
    "tests/stepgraph/test_graphs.py",
    "tests/stepgraph/test_sending.py",
    "tests/server/jobs/test_stepgraphs.py",
    "tests/runner/test_library.py",
    "tests/llm/test_client.py",
    "tests/browser/test_connections.py",
    "tests/export/test_sql.py",
    "tests/nodes/test_crawl_repeats.py",
    "tests/fetch/test_tls_and_proxies.py",
    "tests/runner/test_unreachable.py",
    "tests/server/jobs/test_url_secrets.py",
    "tests/runner/test_sinks.py",
    "tests/extract/markdown/test_render.py",
    "tests/nodes/test_crawl.py",
    "tests/server/jobs/test_health.py",
    "tests/llm/test_projects.py",
    "tests/cli/test_serve.py",
    "tests/fetch/test_proxy_pool.py",
    "tests/test_installed.py",
    "tests/browser/test_snapshot.py",
    "tests/stepgraph/test_exports.py",
    "tests/server/routes/test_jobs.py",
    "tests/runner/test_verdict.py",
]


def file_of(nodeid):
    return nodeid.partition("::")[0]


@functools.cache
def group_of(file):
    """What runs on one process: a file, or all the files that share MediaWiki or the web page's server."""
    if file.startswith(PAGE):
        return PAGE
    return WIKI if b"tests.support.mediawiki" in (ROOT / file).read_bytes() else file


def slowest_first(item):
    """A sort key that gives every process the same order, however it collected the files."""
    file = file_of(item.nodeid)
    group = group_of(file)
    return SLOWEST.index(group) if group in SLOWEST else len(SLOWEST), file


def from_own_share(entries, worker):
    """`entries`, starting at another place for each xdist worker."""
    start = len(entries) * int(worker["workerid"].removeprefix("gw")) // worker["workercount"]
    return entries[start:] + entries[:start]


class GroupScheduling(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return group_of(file_of(nodeid))
