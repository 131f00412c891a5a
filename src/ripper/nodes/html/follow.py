"""`html:follow`."""

from __future__ import annotations

import orjson

from ripper.engine.context import Context
from ripper.engine.node import node
from ripper.engine.page import Page
from ripper.engine.state import State
from ripper.extract.document import absolute_url
from ripper.extract.following import Follow, compile_follow, next_value
from ripper.values import encode


@node("html:follow", ports=("next", "end"), prepare=compile_follow)
def follow_next(state: State, context: Context) -> str:
    """Set `page.url`, or the cursor at `config.into`, to that of the next page."""
    follow: Follow = context.prepared
    page = state.page
    value = next_value(follow, page, state.get)
    seen: set[bytes] = context.memory.setdefault(f"html:follow {follow.into or ''}", set())
    if follow.into:
        seen.add(encode(state.get(follow.into), orjson.OPT_SORT_KEYS))
    else:
        seen.add(encode(absolute_url(page.url, "")))
        if isinstance(context.item, str) and context.item.startswith(("/", "http://", "https://")):
            seen.add(encode(absolute_url(page.url, context.item)))  # where it started, before any redirect
    if value is None or (mark := encode(value, orjson.OPT_SORT_KEYS)) in seen:
        return "end"
    seen.add(mark)
    if follow.into:
        state[follow.into] = value
    else:
        state.page = Page(value)
    return "next"
