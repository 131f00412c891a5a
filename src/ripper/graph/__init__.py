"""The graph: its model, builder, documents, validation, editing and drawing."""

from ripper.graph.builder import DAGBuilder
from ripper.graph.document import DAGDocument
from ripper.graph.loops import back_edges
from ripper.graph.model import (
    DAG,
    Body,
    EmbeddedDAGNode,
    Gather,
    Placement,
    Reservoir,
    ScatterNode,
    SingleNode,
    StateMapping,
    TerminalNode,
)
from ripper.graph.reading import read_document
from ripper.graph.validation import Catalog, NodeSpec, embedding_faults, validate

__all__ = [
    "DAG",
    "Body",
    "Catalog",
    "DAGBuilder",
    "DAGDocument",
    "EmbeddedDAGNode",
    "Gather",
    "NodeSpec",
    "Placement",
    "Reservoir",
    "ScatterNode",
    "SingleNode",
    "StateMapping",
    "TerminalNode",
    "back_edges",
    "embedding_faults",
    "read_document",
    "validate",
]
