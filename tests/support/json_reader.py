"""A served scraper whose records are whatever JSON its pages hold, for the tests of a job's output."""

from tests.support.served import document, put, scatter, single
from tests.support.site import QUICK

BIG = 2**53 + 1
# Each record is the JSON of its page, so a test chooses its keys and values freely.
PLUGIN = """
import json
from ripper import node

@node("{name}:read")
def read(state, context):
    state.output = json.loads(state.page.html)
    return "success"
"""


def put_reader(folder, name, urls, *writers, **settings):
    """A scraper that gives the JSON of each URL to `writers`, each a node's name and its config."""
    writers = writers or [("jsonl:append", {})]
    places = [*(f"write-{number}" for number in range(len(writers))), "done"]
    nodes = [
        single("fetch", "html:fetch", {"success": "read"}),
        single("read", f"{name}:read", {"success": places[0]}),
        *(
            single(place, node, {"success": following}) | {"config": config}
            for place, following, (node, config) in zip(places, places[1:], writers, strict=False)
        ),
    ]
    put(folder, f"plugins/{name}.py", PLUGIN.format(name=name))
    put(folder, f"{name}-page.dag.jsonld", document(f"{name}:page", *nodes))
    put(folder, f"{name}.dag.jsonld", document(f"{name}:all", scatter("urls", f"{name}:page")))
    put(folder, f"{name}.state.json", {"dag": f"{name}.dag.jsonld", "urls": urls, **QUICK, **settings})
