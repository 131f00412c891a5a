"""The role of a placement, as drift detection and repair may rely on it.

Both of them run a placement's selectors themselves, on stored pages. So they treat a node as an "extract"
or a "follow" node only where its config is one that they can read. docs/plugins.md lists the roles.
"""

from __future__ import annotations

from ripper.engine.dispatcher import Dispatcher
from ripper.engine.node import Config, Role
from ripper.errors import InputError
from ripper.extract.compiler import compile_spec
from ripper.extract.next_page import compile_follow

_COMPILERS = {"extract": compile_spec, "follow": compile_follow}


def usable_role(dispatcher: Dispatcher, node: str, *configs: Config | None) -> Role | None:
    """The role of the node with that name, or None if any of `configs` lacks the form that it promises."""
    role = dispatcher.role_of(node)
    if role in _COMPILERS:
        try:
            for config in configs:
                _COMPILERS[role](config or {})
        except InputError:
            return None
    return role
