"""The built-in nodes, a module for each namespace. They use the same `@node` and `context` as plugins.

A node is thin: it reads state, calls a lower package, and returns a port. Every node in a module here is
registered, and `ripper nodes` shows its docstring to users.

- `browser`, `crawl`, `file`, `flow`, `html`, `markdown`, `pdf`, `validate` and `wiki` hold the namespace of
  that name. `records` also holds `json:`, `jsonl:`, `csv:` and `sql:`, and `failures` holds `error:capture`
  and `route:failure`, whose namespaces are not reserved.
- `fetching`, `paging` and `request_config` are shared by the nodes that fetch, and `templates` fills the
  `{{path}}` placeholders in a config. `own_fetch` is `html:fetch` for plugins, as `context.fetch`.
- `repeated_pages`, `empty_pages`, `counted_pages` and `only_page` end the loops of `html:follow`.
- `forms` makes the request of `html:submit`, and `form_sending` keeps it from acting on a site twice.
- `neighbours` looks at a node's DAG. From the DAG, `negotiation` decides whether a fetch asks for JSON, and
  `timestamps` which fields only say when a page was fetched.
- `step_runner`, `step_input` and `step_sending` do the work of `browser:step`.
- `url_secrets` finds the secrets that input puts into a URL template.
"""

from __future__ import annotations

import importlib
import pkgutil
from functools import cache
from importlib.resources import files

from ripper.engine.node import Node
from ripper.graph.document import DAGDocument
from ripper.graph.model import DAG

BUILTIN_PREFIXES = (
    "browser", "crawl", "csv", "file", "flow", "html", "json", "jsonl", "markdown", "pdf", "records",
    "sql", "validate", "wiki",
)  # fmt: skip


@cache
def builtin_nodes() -> tuple[Node, ...]:
    """Import every module of this package, and return the nodes in them."""
    names = (found.name for found in pkgutil.walk_packages(__path__, f"{__name__}."))
    modules = map(importlib.import_module, names)
    return tuple(value for module in modules for value in vars(module).values() if isinstance(value, Node))


@cache
def builtin_dags() -> tuple[DAG, ...]:
    """The DAGs whose documents are shipped in this folder."""
    documents = (file for file in files(__name__).iterdir() if file.name.endswith(".dag.jsonld"))
    return tuple(DAGDocument.loads(file.read_text(encoding="utf-8")) for file in documents)
