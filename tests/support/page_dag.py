"""Running a few placements on each of a loopback site's URLs, through `ripper.run`."""

import json

import ripper
from tests.support.site import QUICK


def step(name, node, config=None, **outputs):
    return {"@type": "SingleNode", "name": name, "node": node, "config": config or {}, "outputs": outputs}


def scatter(name, source, dag):
    outputs = dict.fromkeys(("all-success", "partial", "all-error", "empty"), "done")
    return {"@type": "ScatterNode", "name": name, "source": source, "body": {"dag": dag}, "outputs": outputs}


def run_pages(folder, urls, page, *, settings=None, **other_dags):
    """Gives the records and the failures. The files are left in `folder / "out" / "t"`."""
    for name, nodes in {"main": [scatter("pages", "urls", "t:page")], "page": page, **other_dags}.items():
        done = {"@type": "TerminalNode", "name": "done", "outcome": "completed"}
        document = {
            "@type": "DAG",
            "name": f"t:{name}",
            "entrypoint": nodes[0]["name"],
            "nodes": [*nodes, done],
        }
        (folder / f"{name}.dag.jsonld").write_text(json.dumps(document))
    given = {
        "dag": str(folder / "main.dag.jsonld"),
        "urls": urls,
        "output": {"basePath": str(folder / "out")},
    }
    ripper.run({**QUICK, **given, **(settings or {})})
    out = folder / "out" / "t"
    lines = (out / "records.jsonl").read_text().splitlines() if (out / "records.jsonl").exists() else []
    return list(map(json.loads, lines)), json.loads((out / "failures.json").read_text())
