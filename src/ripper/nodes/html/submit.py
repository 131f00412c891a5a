"""`html:submit`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ripper.engine.context import Context
from ripper.engine.node import Config, node
from ripper.engine.page import Page
from ripper.engine.state import State
from ripper.errors import Fault, InputError, NodeError
from ripper.extract.css import Css
from ripper.extract.document import Document
from ripper.extract.forms import encode_form, form_at, read_form
from ripper.nodes.fetching import Visit, last_visit, live_requests, page_of, visit
from ripper.nodes.templates import fill, form_pairs
from ripper.web.charsets import codec_of, encoding_named
from ripper.web.messages import Request
from ripper.web.urls import checked, origin_of

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_CONFIG = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "form": {"type": "string", "description": "A CSS selector. Left out, the form that has the fields."},
        "fields": {"type": "object", "description": "Values to fill in, by the controls' names."},
        "expect": {"type": "string", "description": "A CSS selector that the reply must match."},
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


@node("html:submit", ports=("success", "error"), config_schema=_CONFIG, prepare=_selectors)
async def submit_form(state: State, context: Context) -> str:
    """Send the page's form with its hidden fields and `config.fields`, and set `page` to the reply."""
    selectors: _Selectors = context.prepared
    form = _find(state.page, context)
    if (came := _visit_of(state.page, context)) and _is_stale(came, has_form=form is not None):
        state.page = page_of(await visit(context, replace(came.request, renew=True)))
        form = _find(state.page, context)
    if form is None:
        wanted = f'no form that matches "{selectors.form.source}"' if selectors.form else "no form"
        raise NodeError(f"{state.page.url} has {wanted}", kind="missing", status=state.page.status)
    response = await visit(context, _request(state, context, form))
    state.page = page_of(response)
    if selectors.expect and selectors.expect.first(Document(state.page).root, with_self=True) is None:
        titled = f', titled "{state.page.title[:100]}"' if state.page.title else ""
        cause = f'nothing in the reply ({response.url}{titled}) matches "{selectors.expect.source}"'
        return context.fail(f"the form was not accepted: {cause}", kind="invalid", status=response.status)
    return "success"


def _visit_of(page: Page, context: Context) -> Visit | None:
    came = last_visit(context)
    return came if came and came.url == page.url else None


def _is_stale(came: Visit, *, has_form: bool) -> bool:
    """A token from before the run last started is spent, and an old session's cookie can hide the form."""
    if came.request.method != "GET" or came.request.renew:
        return False
    return came.source in ("resumed", "cache") or (came.request.live is not None and not has_form)


def _find(page: Page, context: Context) -> LexborNode | None:
    root, selector = Document(page).root, context.prepared.form
    if selector:
        return next(filter(None, map(form_at, selector.all(root))), None)
    names = set(context.config.get("fields", ()))

    def fit(form: LexborNode) -> int:
        return len(names & {each.attributes.get("name") for each in form.css("[name]")})

    return max(root.css("form"), key=fit, default=None)


def _request(state: State, context: Context, form: LexborNode) -> Request:
    filled = fill(context.config.get("fields", {}), state.get)
    fields = {name: [text for _, text in form_pairs({name: value})] for name, value in filled.items()}
    submission = read_form(Document(state.page), form, fields)
    came = _visit_of(state.page, context)
    encoding = next(
        filter(None, map(encoding_named, submission.charsets)), came.encoding if came else "utf-8"
    )
    url, media_type, body = encode_form(submission, codec_of(encoding))
    page_url = checked(state.page.url or url)
    headers = (("Content-Type", media_type), ("Origin", origin_of(page_url))) if media_type else ()
    return Request(
        checked(url),
        submission.method,
        headers,
        body,
        live=live_requests(context),
        referrer=page_url,
        repeatable=submission.method == "GET",
    )
