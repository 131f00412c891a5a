"""`html:extract`."""

from __future__ import annotations

from ripper.engine.context import Context
from ripper.engine.node import node
from ripper.engine.state import State
from ripper.errors import NodeError
from ripper.extract.compiler import compile_spec
from ripper.extract.reader import extract
from ripper.extract.spec import Spec


@node("html:extract", ports=("success", "empty", "error"), prepare=compile_spec)
def extract_html(state: State, context: Context) -> str:
    """Set `output` to a record of `config.fields`, or to one for each match of `config.each`."""
    spec: Spec = context.prepared
    try:
        result = extract(spec, state.page, state.get, context.settings.locale)
    except NodeError:
        # In a loop, a writer on the error route would otherwise write the last page's records again.
        state[spec.into] = None
        raise
    state[spec.into] = result
    return "success" if result else "empty"
