"""`html:write-raw`."""

from __future__ import annotations

from ripper.engine.context import Context
from ripper.engine.node import NO_CONFIG, node
from ripper.engine.state import State
from ripper.errors import NodeError
from ripper.store.effects import File
from ripper.store.slugs import page_slug

_UTF8_DECLARED = ("charset=utf-8", 'charset="utf-8', "charset='utf-8")


@node("html:write-raw", ports=("success",), config_schema=NO_CONFIG)
def write_raw(state: State, context: Context) -> str:
    """Save the page as raw/<slug>.html, in UTF-8."""
    html = state.page.html
    if html is None:
        raise NodeError("there is no page to save: place a fetch before this node")
    head = html[:1024].lower()
    # A byte-order mark outranks a <meta> that still names the encoding that the page came in.
    misleads = not html.isascii() and "charset=" in head and not any(each in head for each in _UTF8_DECLARED)
    content = html.encode("utf-8-sig" if misleads else "utf-8", "replace")
    context.stage(File(f"raw/{page_slug(state.page, context.settings.secrets)}.html", content))
    return "success"
