"""Finds a page's form, makes its request and reads the reply, for `html:submit` and for pagers that post.

`extract.forms` knows how a browser encodes a form, and `form_sending` keeps one from being sent twice.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ripper.engine.context import Context
from ripper.engine.state import State
from ripper.extract.document import Document
from ripper.extract.form_owners import FormOwners
from ripper.extract.forms import POSTBACK_TARGET, encode_form, read_form
from ripper.graph.model import SingleNode
from ripper.http.charsets import output_codec
from ripper.http.request import Request
from ripper.http.response import Response
from ripper.http.urls import checked, origin_of
from ripper.nodes.fetching import LastFetch, item_requests
from ripper.nodes.form_sending import last_segment, only_reads
from ripper.nodes.neighbours import role_of
from ripper.nodes.templates import fill, form_pairs
from ripper.page import Page

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_SUBMIT_BUTTON = 'button:not([type="button" i], [type="reset" i]), [type="submit" i], [type="image" i]'
_PASSWORD_BOX = 'input[type="password" i]'


def asks_again(
    reply: Page, form_url: str | None, controls: Iterable[LexborNode], fields: dict[str, list[str]]
) -> bool:
    """Whether a form's one password was filled in, and the reply is the same page with that box again."""
    names = [each.attributes.get("name") for each in controls if each.css_matches(_PASSWORD_BOX)]
    if len(names) != 1 or names[0] not in fields:
        return False
    is_same_page = (reply.url or "").partition("?")[0] == (form_url or "").partition("?")[0]
    return is_same_page and names == [each.attributes.get("name") for each in reply.tree.css(_PASSWORD_BOX)]


def judge_reply(page: Page, response: Response, context: Context) -> str:
    """The port for a form's reply, which must have what `config.expect` selects."""
    expect = context.prepared.expect
    if expect and expect.first(Document(page).root, with_self=True) is None:
        titled = f', titled "{page.title[:100]}"' if page.title else ""
        cause = f'nothing in the reply ({response.url}{titled}) matches "{expect.source}"'
        return context.fail(f"the form was not accepted: {cause}", kind="invalid", status=response.status)
    return "success"


def is_repeatable(
    context: Context,
    request: Request,
    form: LexborNode,
    controls: Iterable[LexborNode],
    fields: dict[str, list[str]],
) -> bool:
    """Whether a POST may be sent again: by `config.repeatable`, or as a search, a pager or a login."""
    if "repeatable" in context.config:
        return bool(context.config["repeatable"])
    if any(
        role_of(context, each.name) == "follow" and each.route("success") == context.placement
        for each in context.dag.nodes
        if isinstance(each, SingleNode)
    ):
        return True
    purpose = [last_segment(request.url)]
    purpose += [form.attributes.get(name) or "" for name in ("id", "name", "class", "role")]
    if any(fields.get(POSTBACK_TARGET, ())):
        purpose += [*fields[POSTBACK_TARGET], *fields.get("__EVENTARGUMENT", ())]
    else:
        buttons = [each for each in controls if each.css_matches(_SUBMIT_BUTTON)]
        for each in [each for each in buttons if each.attributes.get("name") in fields] or buttons[:1]:
            purpose += [each.text(), *(each.attributes.get(name) or "" for name in ("name", "value"))]
    return only_reads(purpose, fields)


def fetch_of(page: Page, context: Context) -> LastFetch | None:
    """Return how the item fetched `page`, if that was its latest fetch."""
    fetched = item_requests(context).last_fetch
    return fetched if fetched and fetched.url == page.url else None


def is_stale(fetched: LastFetch, *, has_form: bool) -> bool:
    """Whether a form's page must be fetched again before the form is sent.

    A page from the cache, or from before a resume, holds a token that has been used. And a page may lack
    the form because of the cookie of a session from before a resume.
    """
    if fetched.request.method != "GET" or fetched.request.renew:
        return False
    return fetched.source in ("resumed", "cache") or not has_form


def find_form(page: Page, context: Context) -> LexborNode | None:
    """Return the form that `config.form` selects, or else the one with the most of `config.fields`."""
    document, selector = Document(page), context.prepared.form
    if selector:
        return next(filter(None, map(FormOwners(document).form_at, selector.all(document.root))), None)
    return fullest_form(page, set(context.config.get("fields", ())))


def fullest_form(page: Page, names: set[str]) -> LexborNode | None:
    """Return the form that has the most controls of these names."""
    owners = FormOwners(Document(page))

    def fit(form: LexborNode) -> int:
        own = {each.attributes.get("name") for each in owners.controls_of(form)}
        return sum(name in own or name.removesuffix(".x") in own for name in names)

    return max(owners.forms, key=fit, default=None)


def filled_fields(state: State, context: Context) -> dict[str, list[str]]:
    filled = fill(context.config.get("fields", {}), state.get)
    return {name: [text for _, text in form_pairs({name: value})] for name, value in filled.items()}


def form_request(state: State, context: Context, form: LexborNode, fields: dict[str, list[str]]) -> Request:
    submission = read_form(Document(state.page), form, fields)
    fetched = fetch_of(state.page, context)
    labels = (*submission.charsets, fetched.encoding if fetched else "utf-8")
    codec = next(filter(None, map(output_codec, labels)), "utf-8")
    url, media_type, body = encode_form(submission, codec)
    page_url = checked(state.page.url or url)
    headers = (("Content-Type", media_type), ("Origin", origin_of(page_url))) if media_type else ()
    return Request(
        checked(url),
        submission.method,
        headers,
        body,
        referrer=page_url,
        repeatable=submission.method == "GET",
    )
