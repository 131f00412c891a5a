"""The registry of the nodes and DAGs that a run can use. The plugin loader fills it for the engine."""

from __future__ import annotations

from ripper.engine.node import Node, Role
from ripper.errors import Fault, InputError
from ripper.graph.model import DAG


class Dispatcher:
    """Nodes and DAGs by name. A plugin's `register` function is given one to add its own to."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.dags: dict[str, DAG] = {}

    def role_of(self, node: str) -> Role | None:
        """The role that the node with that name declares, if there is such a node."""
        return self.nodes[node].role if node in self.nodes else None

    def register_node(self, node: Node) -> None:
        if not isinstance(node, Node):
            name = getattr(node, "__name__", node)
            raise InputError(Fault(f"{name} is not a node.", 'Decorate it with @node("namespace:name").'))
        if self.nodes.setdefault(node.name, node) is not node:
            raise InputError(Fault(f'node "{node.name}" is registered twice.', "Rename one of them."))

    def register_dag(self, dag: DAG) -> None:
        if not isinstance(dag, DAG):
            raise InputError(Fault(f"{dag!r} is not a DAG.", "Pass what DAGBuilder.build() returns."))
        known = self.dags.setdefault(dag.name, dag)
        if known != dag:
            cause = f'DAG "{dag.name}" is also defined in {known.file or "a plugin"}.'
            raise InputError(Fault(cause, "Rename or remove one of them.", file=dag.file))
