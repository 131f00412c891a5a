"""The built-in nodes, a module for each namespace. They use the same `@node` and `context` as plugins."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator
from importlib.resources import files

from ripper.engine.node import Node
from ripper.graph.document import DAGDocument
from ripper.graph.model import DAG

BUILTIN_PREFIXES = (
    "browser", "crawl", "csv", "file", "flow", "html", "json", "jsonl", "markdown", "validate", "wiki",
)  # fmt: skip


def builtin_nodes() -> Iterator[Node]:
    for found in pkgutil.walk_packages(__path__, f"{__name__}."):
        module = importlib.import_module(found.name)
        yield from (value for value in vars(module).values() if isinstance(value, Node))


def builtin_dags() -> Iterator[DAG]:
    for file in files(__name__).iterdir():
        if file.name.endswith(".dag.jsonld"):
            yield DAGDocument.loads(file.read_text(encoding="utf-8"))
