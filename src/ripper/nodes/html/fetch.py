"""`html:fetch`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import parse_qsl, urlencode, urlsplit

from ripper.engine.context import Context
from ripper.engine.node import Config, node
from ripper.engine.state import State
from ripper.errors import Fault, InputError, NodeError
from ripper.graph.model import SingleNode
from ripper.nodes.fetching import has_moved_on, is_pointed, last_visit, live_requests, page_of, url_in, visit
from ripper.nodes.templates import as_text, fill, fill_url, form_pairs, names_its_host
from ripper.values import encode
from ripper.web.headers import header_fault
from ripper.web.messages import Request
from ripper.web.urls import checked, identity

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_CONFIG = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "url": {"type": "string", "minLength": 1, "description": "In place of page.url or the item."},
        "method": {"type": "string", "description": "GET, or POST when there is a body."},
        "headers": {"type": "object", "additionalProperties": {"type": ["string", "number"]}},
        "form": {"type": ["object", "string"], "description": "Fields, sent as a form sends them."},
        "json": {"description": "A body, sent as JSON."},
        "fresh": {"type": "boolean", "description": "Ask the server even if the page is stored or cached."},
    },
}


def _method_of(config: Config) -> str:
    method: str = config.get("method", "POST" if "form" in config or "json" in config else "GET").upper()
    faults = [
        Fault(f"{fault}.", place="headers")
        for name, value in config.get("headers", {}).items()
        if (fault := header_fault(name, str(value)))
    ]
    if method not in _METHODS:
        faults.append(Fault(f'"{method}" is not a method.', f"Use one of {', '.join(_METHODS)}.", "method"))
    if "form" in config and "json" in config:
        faults.append(Fault('a request has one body, but "form" and "json" are both given.', "Remove one."))
    elif "json" in config and method in ("GET", "HEAD"):
        faults.append(Fault(f'a {method} has no body to put "json" in.', 'Leave "method" out, for a POST.'))
    if faults:
        raise InputError(*faults)
    return method


@node("html:fetch", ports=("success", "cached", "error"), config_schema=_CONFIG, prepare=_method_of)
async def fetch_page(state: State, context: Context) -> str:
    """Fetch `config.url`, else `page.url`, else the item, and set `page`."""
    request = _request(state, context)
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
        state.page = page
        return "success"
    response = await visit(context, request)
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


def _request(state: State, context: Context) -> Request:
    config, base = context.config, context.settings.base_url
    written = fill_url(config["url"], state.get) if "url" in config else None
    if written is not None and not has_moved_on(written, state, context):
        request = Request(checked(written, base or state.page.url), vouched=names_its_host(config["url"]))
    elif state.page.url:
        # A page that has been pointed elsewhere, by html:follow, got that URL from the page before.
        before, url = last_visit(context), checked(state.page.url, base)
        request = Request(url, referrer=before.url if before and before.url != url else None)
    else:
        request = Request(checked(url_in(context.item), base))
    return _with_config(request, state, context) if config else request


def _with_config(request: Request, state: State, context: Context) -> Request:
    config, method, url = context.config, context.prepared, request.url
    body = media_type = None
    if "json" in config:
        body, media_type = encode(fill(config["json"], state.get)), "application/json"
    elif "form" in config:
        fields = fill(config["form"], state.get)
        if not isinstance(fields, Mapping):
            raise NodeError(
                f'"form" must give an object of fields, but {config["form"]} does not', kind="invalid"
            )
        pairs = list(form_pairs(fields))
        if method in ("GET", "HEAD") and is_pointed(state) and url == state.page.url:
            # A link to the next page repeats the query, with its own page number.
            own = dict(parse_qsl(urlsplit(url).query, keep_blank_values=True))
            pairs = [pair for pair in pairs if pair[0] not in own]
        query = urlencode(pairs, errors="replace")
        if method not in ("GET", "HEAD"):
            body, media_type = query.encode(), "application/x-www-form-urlencoded"
        elif query:
            url += ("&" if "?" in url else "?") + query
    filled = fill(config.get("headers", {}), state.get)
    headers = tuple((name, as_text(value).strip()) for name, value in filled.items() if value is not None)
    if media_type and all(name.lower() != "content-type" for name, _ in headers):
        headers += (("Content-Type", media_type),)
    return replace(request, url=url, method=method, headers=headers, body=body)
