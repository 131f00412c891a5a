"""`html:fetch`."""

from __future__ import annotations

from dataclasses import replace

from ripper.engine.context import Context
from ripper.engine.node import node
from ripper.engine.state import State
from ripper.graph.model import SingleNode
from ripper.nodes.fetching import last_visit, live_requests, page_of, visit
from ripper.nodes.paging import Target, arrived, choose_target
from ripper.nodes.requestconfig import REQUEST_CONFIG, method_of, with_config
from ripper.web.messages import Request
from ripper.web.urls import checked, identity


@node("html:fetch", ports=("success", "cached", "error"), config_schema=REQUEST_CONFIG, prepare=method_of)
async def fetch_page(state: State, context: Context) -> str:
    """Fetch `config.url`, else `page.url`, else the item, and set `page`."""
    target = choose_target(state, context)
    request = _request(target, state, context)
    if context.item is None and request.method == "GET" and _leads_to_a_form(context):
        # A login's page is kept apart: the same URL, asked for once logged in, is another page.
        request = replace(request, variant="form", renew=True)
    asked: set[object] = context.item_memory.setdefault("fetch.asked", set())
    mark = identity(request.url), request.headers, request.variant
    if request.method != "GET" or mark in asked or context.tries > 1 or context.config.get("fresh"):
        request = replace(request, live=live_requests(context))
    asked.add(mark)
    parsed = context.run_memory.get("crawl.parsed")
    if (
        parsed
        and not (request.live or request.headers or request.renew)
        and (page := parsed.pop(request.url, None))
    ):
        context.visited(page.url)
        arrived(target, context)
        state.page = page
        return "success"
    response = await visit(context, request)
    arrived(target, context)
    if response.redirects:
        asked.add((identity(response.url), *mark[1:]))
    state.page = page_of(response)
    return "cached" if response.source == "cache" else "success"


def _leads_to_a_form(context: Context) -> bool:
    """Whether an `html:submit` can get this placement's page before another fetch replaces it."""
    placements = context.dag.placements
    seen, waiting = {context.placement}, [placements[context.placement]]
    while waiting:
        before = waiting.pop()
        for port, name in before.outputs.items() if isinstance(before, SingleNode) else ():
            after = placements[name]
            if port == "error" or name in seen or not isinstance(after, SingleNode):
                continue
            if after.node == "html:submit":
                return True
            seen.add(name)
            if not after.node.endswith(":fetch"):
                waiting.append(after)
    return False


def _request(target: Target, state: State, context: Context) -> Request:
    url, before = checked(target.url, target.base), last_visit(context) if target.from_page else None
    referrer = before.url if before and before.url != url else None
    request = Request(url, referrer=referrer, vouched=target.trusted)
    return with_config(request, target, state, context) if context.config else request
