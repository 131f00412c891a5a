"""`DAGDocument`: a DAG to and from its JSON-LD document."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ripper.errors import Fault, InputError
from ripper.graph.model import DAG
from ripper.graph.parser import read_document, read_value
from ripper.graph.serializer import document_json, document_text
from ripper.graph.validation import Catalog, NodeSpec, embedding_faults, standalone_faults, validate
from ripper.jsonfile import as_json, parse_json

__all__ = ["DAGDocument", "accepted", "checked", "read_document"]


class DAGDocument:
    """Loading checks the structure and raises InputError with every fault. Nodes are checked before a run."""

    @staticmethod
    def serialize(dag: DAG) -> str:
        """The document's text. The same DAG always gives the same bytes."""
        return document_text(document_json(dag))

    @staticmethod
    def load(path: Path | str) -> DAG:
        return accepted(*read_document(path))

    @staticmethod
    def loads(text: str | bytes, *, file: str = "") -> DAG:
        """The DAG in a document's text. `file` names it in messages."""
        return accepted(*read_value(parse_json(text, file), file))

    @staticmethod
    def to_dict(dag: DAG) -> dict[str, Any]:
        return document_json(dag)

    @staticmethod
    def from_dict(document: Any, *, file: str = "") -> DAG:
        """The DAG in parsed JSON: plain, expanded or flattened."""
        return accepted(*read_value(as_json(document), file))


def accepted(dag: DAG | None, faults: list[Fault], nodes: Mapping[str, NodeSpec] | None = None) -> DAG:
    """A DAG that was read, if neither reading nor validation finds a fault."""
    if dag is not None:
        faults = faults + standalone_faults(dag, nodes or {})
    if dag is None or faults:
        raise InputError(*faults)
    return dag


def checked(dag: DAG, catalog: Catalog | None = None) -> DAG:
    """A DAG that was put together in code, under the checks that its document would meet."""
    read, faults = read_value(document_json(dag), dag.file)
    if read is not None:
        others = catalog.dags if catalog is not None else {}
        faults += validate(read, catalog) + embedding_faults({**others, read.name: read})
    if read is None or faults:
        raise InputError(*faults)
    return read
