"""The `html:` nodes: fetch a page, extract records, follow the next link, submit a form, save the page.

The reading of HTML is in `ripper.extract`. `paging` chooses the URL to fetch, and `request_config` adds the
method, headers and body.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import orjson

from ripper.css import Css
from ripper.engine.context import Context
from ripper.engine.node import NO_CONFIG, Config, node
from ripper.engine.state import State
from ripper.errors import Fault, InputError, NodeError
from ripper.extract.compiler import compile_spec
from ripper.extract.document import Document, absolute_url
from ripper.extract.form_owners import FormOwners
from ripper.extract.forms import POSTBACK_TARGET
from ripper.extract.links import URL_FIELD
from ripper.extract.list_hints import stated_error
from ripper.extract.next_page import Follow, compile_follow, needs_a_click, next_value, postback_fields
from ripper.extract.reader import Record, read_page
from ripper.extract.spec import Spec
from ripper.fetch.session import is_logging_in
from ripper.graph.model import RETRY, SKIPPED, SingleNode
from ripper.http.request import Request
from ripper.http.response import FetchError
from ripper.http.urls import checked, identity
from ripper.nodes import browser, counted_pages, forms
from ripper.nodes.empty_pages import PageCounts
from ripper.nodes.failures import takes_retry_route
from ripper.nodes.fetching import (
    ParsedPages,
    fetch_and_trace,
    item_requests,
    live_ids,
    note_fetched,
    note_login,
    page_of,
)
from ripper.nodes.form_sending import FormSending
from ripper.nodes.negotiation import asks_for_json
from ripper.nodes.neighbours import feeds_pdf, role_of
from ripper.nodes.only_page import check_is_only_page
from ripper.nodes.paging import Target, arrived, choose_target, is_past_the_end
from ripper.nodes.repeated_pages import RepeatedPages, would_repeat_items
from ripper.nodes.request_config import REQUEST_CONFIG, method_of, with_config
from ripper.page import Page
from ripper.settings.model import Settings
from ripper.store.effects import LEFT_OUT, ROWS_KEPT, ROWS_READ, BadRows, File
from ripper.store.slugs import page_slug
from ripper.values import encode

if TYPE_CHECKING:
    pass


def _check_rendering(config: Config, settings: Settings) -> Iterable[Fault]:
    return browser.check_browser(config, settings) if settings.use_jsdom else ()


@node(
    "html:fetch",
    role="fetch",
    ports=("success", "cached", "error"),
    config_schema=REQUEST_CONFIG,
    prepare=method_of,
    check=_check_rendering,
)
async def fetch_page(state: State, context: Context) -> str:
    """Fetch `config.url`, else `page.url`, else the item, and set `page`."""
    # A PDF, JSON and a form that is to be sent are read as the server sends them.
    if context.settings.use_jsdom and not (
        feeds_pdf(context) or _wants_json(context) or _leads_to_a_form(context)
    ):
        return await browser.load_rendered(state, context)
    target = choose_target(state, context)
    configure = partial(with_config, target=target, state=state, context=context) if context.config else None
    request = request_for(target, context, configure)
    if feeds_pdf(context):
        request.accepts_pdf = True
        item_requests(context).pdf, item_requests(context).last_downloads = None, ()
    try:
        state.page, is_cached = await load_page(
            request, target, context, fresh=bool(context.config.get("fresh"))
        )
    except FetchError as error:
        if is_past_the_end(error, target, context):
            return "success"
        if await takes_retry_route(context, error, request.method):
            return context.fail(str(error), kind=error.kind, status=error.status, port=RETRY)
        raise
    return "cached" if is_cached else "success"


async def load_page(request: Request, target: Target, context: Context, *, fresh: bool) -> tuple[Page, bool]:
    """Fetch the item's next page. Return it, and whether it came from the cache."""
    if context.item is None and request.method == "GET" and _leads_to_a_form(context):
        # A login form is stored separately, because the same URL gives another page once logged in.
        request = replace(request, variant="form", renew=True, purpose="login")
    made, key = item_requests(context).made, (identity(request.url), request.headers, request.variant)
    # An item that repeats a request is polling, so the page that is already stored must not answer it.
    if request.method != "GET" or key in made or context.tries > 1 or fresh:
        request = live_ids(context).make_live(request)
    made.add(key)
    if parsed := context.local(ParsedPages, scope="run").take(request):
        page, response = parsed
        note_fetched(context, request, response)
        arrived(target, context)
        return page, response.source == "cache"
    response = await fetch_and_trace(context, request)
    arrived(target, context)
    if response.history:
        made.add((identity(response.url), *key[1:]))
    if request.accepts_pdf and response.is_pdf:
        item_requests(context).pdf = response
        response = replace(response, body=b"")  # the page is empty until `pdf:text` has read it
    return page_of(response), response.source == "cache"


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
            if role_of(context, name) == "submit":
                return True
            seen.add(name)
            if role_of(context, name) != "fetch":
                waiting.append(after)
    return False


class _WantsJson(dict[tuple[str, str], bool]):
    """What `asks_for_json` has said of each DAG and placement."""


def _wants_json(context: Context) -> bool:
    known, key = context.local(_WantsJson, scope="run"), (context.dag.name, context.placement)
    if key not in known:
        is_set = any(name.lower() == "accept" for name in context.settings.headers)
        known[key] = not is_set and asks_for_json(context.dag, context.placement, partial(role_of, context))
    return known[key]


def request_for(target: Target, context: Context, configure: Callable[[Request], Request] | None) -> Request:
    """The request for `target`. `configure` adds the method, headers and body."""
    url = checked(target.url, target.base)
    before = item_requests(context).last_fetch if target.from_page else None
    referrer = before.url if before and before.url != url else None
    request = Request(url, referrer=referrer, trusted=target.trusted, wants_json=_wants_json(context))
    request = configure(request) if configure else request
    postback = context.local(_Followed, scope="dag").postback if target.is_next else None
    if postback is None or postback.url != url:
        return request
    taken = {"content-type", "origin", *(name.lower() for name, _ in postback.headers)}
    own = [header for header in request.headers if header[0].lower() not in taken]
    return replace(postback, headers=(*own, *postback.headers))


@node(
    "html:extract",
    role="extract",
    ports=("success", SKIPPED, "empty", "error"),
    optional_ports=lambda config: () if "each" in config else ("empty",),
    prepare=compile_spec,
)
def extract_html(state: State, context: Context) -> str:
    """Set `output` to a record of `config.fields`, or to one for each match of `config.each`."""
    spec: Spec = context.prepared
    try:
        found = read_page(spec, state.page, state.get, context.settings.locale)
        if known := counted_pages.rows_read_before(state, context, found):
            found = read_page(spec, state.page, state.get, context.settings.locale, skip=known)
        if known is not None and not any(found):
            _check_is_no_error(state.page, context)
    except NodeError:
        # In a loop, a writer on the error route would otherwise write the last page's records again.
        state[spec.into] = None
        raise
    records, left_out, bad_rows = found
    result: object = records if spec.each is not None else next(iter(records), None)
    if known is None or (result and would_repeat_items(state, context, result)):
        state[spec.into] = [] if spec.each is not None else None
        return "empty"
    state[spec.into] = result
    if spec.each is not None:
        context.note(**{ROWS_READ: len(records) + len(left_out) + len(bad_rows)})
    if spec.where is not None:
        context.note(**{ROWS_KEPT: len(records), LEFT_OUT: len(left_out)})
    if bad_rows:
        context.stage(BadRows(context.placement, tuple((error.kind, str(error)) for error in bad_rows)))
    if spec.links:
        state[spec.into] = result = _new_links(records, context)
    return "success" if result else SKIPPED if left_out else "empty"


def _check_is_no_error(page: Page, context: Context) -> None:
    """Raise if a later page of a list has an error in place of rows, which would pass for the list's end."""
    if context.local(PageCounts, scope="dag").passed and (error := stated_error(page)):
        said = encode(error).decode()[:200]
        raise NodeError(
            f"{page.url} is a list's next page, but gives an error and no rows: {said}", kind="invalid"
        )


class _LinksGiven(set[tuple[str, str]]):
    """Each placement, and each URL that it has given in one execution."""


def _new_links(rows: list[Record], context: Context) -> list[Record | str]:
    """Return the rows whose URL the placement has not given yet. A row with no other field is its URL."""
    given, new = context.local(_LinksGiven, scope="dag"), []
    for row in rows:
        if (mark := (context.placement, row[URL_FIELD])) not in given:
            given.add(mark)
            new.append(row if len(row) > 1 else row[URL_FIELD])
    return new


@dataclass
class _Followed:
    """What one execution's loops have reached, so that a cycle of pages ends."""

    # URLs and cursors, by the `into` of each `html:follow`, which is None for URLs.
    by_target: defaultdict[str | None, set[bytes]] = field(default_factory=lambda: defaultdict(set))
    # By the placement of each `html:follow`.
    pages: defaultdict[str, RepeatedPages] = field(default_factory=lambda: defaultdict(RepeatedPages))
    postback: Request | None = None  # how to request the next page, if that takes a body


@node("html:follow", role="follow", ports=("next", "end"), prepare=compile_follow)
def follow_next(state: State, context: Context) -> str:
    """Set `page.url`, or the cursor at `config.into`, to that of the next page."""
    follow: Follow = context.prepared
    followed = context.local(_Followed, scope="dag")
    passed = context.local(PageCounts, scope="dag").passed
    passed[context.placement] += 1
    if follow.param:
        request = counted_pages.next_request(state, context)
        followed.postback = request if request and request.body else None
        return "next" if request else "end"
    value = next_value(follow, state.page, state.get)
    followed.postback = _postback(state, context) if value is None and not follow.into else None
    if followed.postback:
        value = followed.postback.url
    if value is None and passed[context.placement] == 1 and needs_a_click(follow, state.page, state.get):
        cure = "select a link, page the request that the button sends, or click it in a step graph"
        raise NodeError(
            f"the next page of {state.page.url} is behind a button with no link: {cure}", kind="invalid"
        )
    if value is None and passed[context.placement] == 1:
        check_is_only_page(state, context)
    pages = followed.pages[context.placement]
    has_ended = pages.has_ended(state, context, value) or value is None
    if has_ended or (_was_reached(value, state, context) and (pages.repeats or not _posts_back(context))):
        del followed.pages[context.placement]
        return "end"
    if follow.into:
        state[follow.into] = value
    else:
        state.page = Page(value)
    return "next"


def _was_reached(value: object, state: State, context: Context) -> bool:
    """Whether the loop has been at this URL or cursor before. From now on it has."""
    into, url = context.prepared.into, state.page.url
    seen = context.local(_Followed, scope="dag").by_target[into]
    if into:
        seen.add(encode(state.get(into), orjson.OPT_SORT_KEYS))
    else:
        seen.add(encode(absolute_url(url, "")))
        if isinstance(context.item, str) and context.item.startswith(("/", "http://", "https://")):
            seen.add(encode(absolute_url(url, context.item)))  # where it started, before any redirect
    mark = encode(value, orjson.OPT_SORT_KEYS)
    was_reached = mark in seen
    seen.add(mark)
    return was_reached


def _posts_back(context: Context) -> bool:
    """Whether the next request carries the page's own form, so that an equal cursor gives another page."""
    if context.local(_Followed, scope="dag").postback:
        return True
    here = context.dag.placements[context.placement]
    after = context.dag.placements.get(here.outputs.get("next", "")) if isinstance(here, SingleNode) else None
    if not context.prepared.into or not isinstance(after, SingleNode):
        return False
    return role_of(context, after.name) == "submit" or POSTBACK_TARGET in str(after.config)


def _postback(state: State, context: Context) -> Request | None:
    """Return the request that the next link's script would send, if it is an ASP.NET postback."""
    fields = postback_fields(context.prepared, state.page, state.get)
    if fields is None:
        return None
    form = forms.fullest_form(state.page, {*fields, "__VIEWSTATE"})
    if form is None:
        raise NodeError(
            f"the next link of {state.page.url} submits a form, but there is none", kind="missing"
        )
    return forms.form_request(state, context, form, fields)


_SUBMIT_CONFIG = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "form": {"type": "string", "description": "A CSS selector. Left out, the form that has the fields."},
        "fields": {"type": "object", "description": "Values to fill in, by the controls' names."},
        "expect": {"type": "string", "description": "A CSS selector that the reply must match."},
        "repeatable": {"type": "boolean", "description": "Whether a resumed run may send it again."},
    },
}


@dataclass(frozen=True)
class _Selectors:
    form: Css | None
    expect: Css | None


def _selectors(config: Config) -> _Selectors:
    compiled: dict[str, Css] = {}
    faults: list[Fault] = []
    for key in ("form", "expect"):
        try:
            if key in config:
                compiled[key] = Css.compile(config[key])
        except InputError as error:
            faults += [fault.within(key) for fault in error.faults]
    if faults:
        raise InputError(*faults)
    return _Selectors(compiled.get("form"), compiled.get("expect"))


@node(
    "html:submit", role="submit", ports=("success", "error"), config_schema=_SUBMIT_CONFIG, prepare=_selectors
)
async def submit_form(state: State, context: Context) -> str:
    """Send the page's form with its hidden fields and `config.fields`, and set `page` to the reply."""
    selectors: _Selectors = context.prepared
    form, fields = forms.find_form(state.page, context), forms.filled_fields(state, context)
    sending = FormSending(context, state.page.url or "", fields)
    if reply := await sending.earlier_reply():
        sent = forms.form_request(state, context, form, fields) if form else Request(reply.url, "POST")
        note_fetched(context, live_ids(context).make_live(sent), reply)
        state.page = page_of(reply)
        return forms.judge_reply(state.page, reply, context)
    if (fetched := forms.fetch_of(state.page, context)) and forms.is_stale(
        fetched, has_form=form is not None
    ):
        again = replace(fetched.request, renew=True, refresh=form is None)
        state.page = page_of(
            await fetch_and_trace(context, live_ids(context).make_live(again) if again.live_id else again)
        )
        form = forms.find_form(state.page, context)
    if form is None:
        wanted = f'no form that matches "{selectors.form.source}"' if selectors.form else "no form"
        raise NodeError(f"{state.page.url} has {wanted}", kind="missing", status=state.page.status)
    request, form_url = forms.form_request(state, context, form, fields), state.page.url
    is_login = is_logging_in() or (context.item is None and selectors.expect is not None)
    controls = FormOwners(Document(state.page)).controls_of(form)
    has_password = any(
        each.css_matches('input[type="password" i], input[name*="passw" i]') for each in controls
    )
    if is_login and has_password:
        request = replace(request, purpose="login")
    request = live_ids(context).make_live(request)
    is_harmless = request.repeatable or request.purpose == "login" or is_logging_in()
    if is_harmless or forms.is_repeatable(context, request, form, controls, fields):
        response = await fetch_and_trace(context, request)
    else:
        response = await sending.send_once(request)
    state.page = page_of(response)
    port = forms.judge_reply(state.page, response, context)
    if (
        not selectors.expect
        and context.item is None
        and forms.asks_again(state.page, form_url, controls, fields)
    ):
        cause = f"the login was not accepted: {response.url} asks for the password again"
        cure = 'If it does so after a good login too, give "expect" a selector that only then matches'
        return context.fail(f"{cause}. {cure}", kind="invalid", status=response.status)
    if port == "success" and is_login and form_url:
        await note_login(context, form_url, response.url, has_password=has_password)
    return port


_UTF8_DECLARED = ("charset=utf-8", 'charset="utf-8', "charset='utf-8")


@node("html:write-raw", role="write", ports=("success",), config_schema=NO_CONFIG)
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
