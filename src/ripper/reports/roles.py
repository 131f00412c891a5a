"""The roles of the nodes that a stored run's documents name.

Reading a stored run never loads plugins, so only the built-in nodes have a role here.
"""

from __future__ import annotations

from functools import cache

from ripper.engine.node import Role
from ripper.nodes import builtin_nodes


@cache
def nodes_with_role(role: Role) -> frozenset[str]:
    """The names of the built-in nodes that declare `role`."""
    return frozenset(node.name for node in builtin_nodes() if node.role == role)
