"""A real server on a free loopback port, and small services for it."""

import json
from contextlib import contextmanager
from functools import cache

import httpx
from anyio.from_thread import start_blocking_portal

from ripper.server.app import create_api
from ripper.server.main import serving
from ripper.server.options import ServerOptions
from tests.support.site import QUICK

KEY = "test-key"
DONE = {"@type": "TerminalNode", "name": "done", "outcome": "completed"}


class Api(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=f"{url}/api/v1", headers={"X-API-Key": KEY}, timeout=150, verify=False)
        self.url = url

    def submit(self, service, **given):
        reply = self.post(f"/services/{service}/execute", json={"input": given})
        assert reply.status_code == 202, reply.text
        return reply.json()["jobId"]

    def job(self, job):
        return self.get(f"/jobs/{job}").json()["job"]

    def wait(self, job):
        return self.get(f"/jobs/{job}/wait").json()["job"]

    def run(self, service, **given):
        return self.wait(self.submit(service, **given))


@contextmanager
def served(folder, **options):
    server = serving(ServerOptions(folder=folder, key=KEY, **options), 0)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(server) as url, Api(url) as api:
        yield api


@cache
def openapi():
    return create_api().openapi()


def operations():
    """The description of each route under /api/v1, by method and path."""
    paths = {path: methods for path, methods in openapi()["paths"].items() if path != "/health"}
    return {(method.upper(), path): each for path in paths for method, each in paths[path].items()}


def put(folder, name, value):
    path = folder / "services" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value))
    return path


def step(id, script="return 1", to="TERMINATE", **more):
    return {"id": id, "script": script, "onSuccess": to, "onFailure": "TERMINATE", **more}


def step_graph(name, url, *steps, **more):
    return {"name": name, "targetUrl": url, "steps": list(steps or [step("only")]), **more}


def single(name, node, outputs, **config):
    return {"@type": "SingleNode", "name": name, "node": node, "outputs": outputs, "config": config}


def document(name, *nodes):
    return {"@type": "DAG", "name": name, "entrypoint": nodes[0]["name"], "nodes": [*nodes, DONE]}


def reading_titles(name, **fetch):
    return document(
        name,
        single("fetch", "html:fetch", {"success": "extract"}, **fetch),
        single("extract", "html:extract", {"success": "write", "empty": "done"}, fields={"title": "title"}),
        single("write", "jsonl:append", {"success": "done"}),
    )


def scatter(source, body):
    outputs = dict.fromkeys(("all-success", "partial", "all-error", "empty"), "done")
    return {
        "@type": "ScatterNode",
        "name": "each",
        "source": source,
        "body": {"dag": body},
        "outputs": outputs,
    }


def put_lookup(folder, name, url, **settings):
    """A scraper that reads the title of one page, whose `url` is a template."""
    put(folder, f"{name}.dag.jsonld", reading_titles(f"{name}:page", url=url))
    return put(folder, f"{name}.state.json", {"dag": f"{name}.dag.jsonld", **QUICK, **settings})


def put_list(folder, name, source="urls", *before, fetch=None, **settings):
    """A scraper that reads the title of each page in a list."""
    put(folder, f"{name}-page.dag.jsonld", reading_titles(f"{name}:page", **(fetch or {})))
    put(folder, f"{name}.dag.jsonld", document(f"{name}:all", *before, scatter(source, f"{name}:page")))
    return put(folder, f"{name}.state.json", {"dag": f"{name}.dag.jsonld", **QUICK, **settings})


def put_crawl(folder, name, start):
    discover = {
        "@type": "EmbeddedDAGNode",
        "name": "discover",
        "dag": "crawl:discover",
        "stateMapping": {"output": {"urls": "crawl.discovered"}},
        "outputs": {"success": "each"},
    }
    return put_list(folder, name, "urls", discover, crawler={"startUrls": [start]})
