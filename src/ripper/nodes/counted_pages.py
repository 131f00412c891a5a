"""The loop of an `html:follow` that counts a parameter up, as its placements share it.

Such a list's end shows only on the page after its last: the fetch gets a 404, or `html:extract` finds no new
row. Either then skips to the `html:follow`, whose `PageCounter` says whether to end, fail or go on. So
nothing is written or scattered from that page, however the document routes its ports.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ripper import limits
from ripper.engine.context import Context, skip_to
from ripper.engine.item import canonical
from ripper.engine.protocols import Staged
from ripper.engine.state import State
from ripper.errors import NodeError
from ripper.extract.document import Document, Element
from ripper.extract.list_hints import ListHints, hints_of, seems_to_go_on, stated_error
from ripper.extract.next_page import content_without_pager
from ripper.extract.page_counter import CutShort, PageCounter
from ripper.extract.pager import plain_next_links
from ripper.extract.reader import Extraction, Reader
from ripper.graph.model import DAG, EMPTY, ERROR, SingleNode
from ripper.http.parameters import is_in_body, parameter_of, with_parameter
from ripper.http.request import Request
from ripper.http.response import FetchError
from ripper.nodes.fetching import item_requests
from ripper.nodes.repeated_pages import timeless
from ripper.page import Page

_NUMBER = re.compile(r"[0-9]{1,18}")


@dataclass
class _Loop:
    counter: PageCounter
    first: Request | None = None  # of the first page, once `html:follow` has been reached
    page: Page | None = None  # the latest that had new rows
    url: str = ""  # the latest that was asked for
    is_fetching: bool = False  # that page has not come yet
    is_judged: bool = False  # the counter has been told of it
    has_new_rows: bool = False
    staged: Sequence[Staged] = ()  # of earlier pages. A loop may commit only once its next page has come


class _Loops(dict[str, _Loop]):
    """One execution's loops, by the placement of their `html:follow`."""


class _Readers(dict[str, dict[str, list[SingleNode]]]):
    """What `_follows_by_reader` has said of each DAG."""


class _Warned(set[tuple[str, str]]):
    """The DAGs and placements that have warned of a parameter that may be ignored."""


def ends_at(error: FetchError, context: Context) -> bool:
    """Whether a failed fetch may be that of the page past a list's end. If so, `html:follow` runs next."""
    for name, loop in context.local(_Loops, scope="dag").items():
        if loop.is_fetching and error.kind == "http" and loop.counter.take_refusal(error.status or 0):
            loop.is_fetching, loop.is_judged, loop.has_new_rows = False, True, False
            skip_to(context, name)
            return True
    return False


def note_arrival(context: Context) -> None:
    for loop in context.local(_Loops, scope="dag").values():
        loop.is_fetching = False


def rows_read_before(state: State, context: Context, found: Extraction) -> int | None:
    """For `html:extract`: how many of the page's first rows its loop has already read.

    None means that the page has no new row, and that `html:follow` runs next.
    """
    known = 0
    for follow in _readers(context).get(context.placement, ()):
        loop = _loop_of(follow, context)
        if loop.is_judged:  # this page belongs to a loop inside it
            continue
        spec = context.prepared
        with limits.Allowance(len(state.page.html or "")):
            scopes = Reader(state.page, state.get).scopes(spec.each) if spec.each else None
        repeated = _judge(loop, state.page, scopes, [*found.records, *found.left_out])
        if repeated is None and loop.first:  # an empty first page takes its usual route
            skip_to(context, follow.name)
            return None
        known = max(known, repeated or 0)
    return known


def next_request(state: State, context: Context) -> Request | None:
    """For `html:follow`: the request for the next number, or None at the end. It sets `page` either way."""
    follow = context.dag.placements[context.placement]
    assert isinstance(follow, SingleNode)
    loops, loop = context.local(_Loops, scope="dag"), _loop_of(follow, context)
    del loops[follow.name]  # unless it goes on
    counter = loop.counter
    if not loop.is_judged and (
        loop.is_fetching or any(follow in each for each in _readers(context).values())
    ):
        counter.pass_over()
    elif not loop.is_judged:
        _judge_output(loop, state)
    if loop.first is None:
        loop.first = _first_request(loop.page or state.page, counter.param, context)
        counter.position = _start(loop.first, counter.param)
    staged = context.unstage()
    if loop.url and loop.is_judged and not loop.has_new_rows:
        # Drop what came of this page before its rows were read, such as its raw HTML.
        earlier = {each.slot for each in loop.staged}
        staged = [each for each in staged if each.slot in earlier]
    for each in staged:
        context.stage(each)
    loop.staged = staged
    try:
        position = counter.advance(partial(_seems_to_go_on, loop.page, counter.param))
    except CutShort as error:
        # With no status, since a 404 would pass for an item that is gone.
        raise NodeError(f"{loop.url} {error}", kind="missing") from None
    if position is None:
        state.page = loop.page or state.page
        _check_end(loop, state.page, context)
        return None
    request = with_parameter(loop.first, counter.param, position)
    loop.url = f"{request.url} with {counter.param}={position}" if request.body else request.url
    loop.is_fetching, loop.is_judged, loops[follow.name] = True, False, loop
    state.page = Page(request.url)
    return request


def _seems_to_go_on(page: Page | None, param: str, position: int, read: int) -> bool:
    if page is None:
        return False
    with limits.Allowance(len(page.html or "")):
        return seems_to_go_on(page, param, position, read)


def _loop_of(follow: SingleNode, context: Context) -> _Loop:
    loops, config = context.local(_Loops, scope="dag"), follow.config or {}
    if follow.name not in loops:
        loops[follow.name] = _Loop(PageCounter(config["param"], int(config.get("step", 1))))
    return loops[follow.name]


def _readers(context: Context) -> dict[str, list[SingleNode]]:
    known = context.local(_Readers, scope="run")
    if context.dag.name not in known:
        known[context.dag.name] = _follows_by_reader(context.dag)
    return known[context.dag.name]


def _follows_by_reader(dag: DAG) -> dict[str, list[SingleNode]]:
    """Each counting `html:follow`, by the `html:extract` of its rows: the first with `each`, if any."""
    follows = defaultdict(list)
    for follow in dag.nodes:
        if (
            isinstance(follow, SingleNode)
            and follow.node == "html:follow"
            and "param" in (follow.config or {})
        ):
            names = [follow.outputs["next"]]
            for name in names:
                outputs = getattr(dag.placements[name], "outputs", {}) if name != follow.name else {}
                names += [
                    to for port, to in outputs.items() if port not in (ERROR, EMPTY) and to not in names
                ]
            nodes = (each for name in names if isinstance(each := dag.placements[name], SingleNode))
            extracts = [each for each in nodes if each.node == "html:extract"]
            for reader in sorted(extracts, key=lambda each: "each" not in (each.config or {}))[:1]:
                follows[reader.name].append(follow)
    return follows


def _judge_output(loop: _Loop, state: State) -> None:
    """In a loop with no `html:extract`, the rows are what a plugin's node has left in `output`."""
    output = state.output
    if output is None and loop.first is None:
        cure = 'extract them before it, or select the next link with "css"'
        raise NodeError(
            f'"param" counts until a page has no new rows, but none were read: {cure}', kind="invalid"
        )
    _judge(loop, state.page, None, output if isinstance(output, list) else [] if output is None else [output])


def _judge(loop: _Loop, page: Page, scopes: list[Any] | None, records: list[Any]) -> int | None:
    """Give a page to the counter. A row is known by its source, since records may be equal by chance."""
    counter = loop.counter
    own_number = re.compile(rb"%b(?:=|%%3D)[0-9]+" % re.escape(counter.param.encode()))

    def mark(value: Any) -> int:
        """A hash that leaves out when and by which number the page was asked for."""
        content = timeless(canonical(value).replace(canonical(page.url), b""), page)
        return hash(own_number.sub(b"", content))

    marks, looks = [mark(each) for each in records], []
    if scopes is not None:
        rows = [mark(each.node.html if isinstance(each, Element) else each) for each in scopes]
        texts = [hash(each.node.text()) for each in scopes if isinstance(each, Element)]
        if texts or 1 < len(marks) == len(set(marks)):
            looks.append(hash((*texts, *marks)))
        if 1 < len(texts) == len(set(texts)):
            looks.append(hash(tuple(texts)))
    elif len(records) == 1:
        is_blank = isinstance(records[0], dict) and all(
            each in (None, "", []) for each in records[0].values()
        )
        rows = [] if is_blank else [hash((marks[0], _NUMBER.sub("", content_without_pager(page, None))))]
    else:
        rows = marks
    known = counter.take(rows, looks, hints_of(page, len(rows)) if scopes is not None else ListHints())
    if not rows and stated_error(page):
        counter.take_error()
    loop.is_judged, loop.has_new_rows = True, known is not None
    loop.page = page if loop.has_new_rows else loop.page
    return known


def _first_request(page: Page, param: str, context: Context) -> Request:
    """What the numbers go in: the request that was sent if it has the parameter, or else the page's URL."""
    fetched = item_requests(context).last_fetch
    if fetched and fetched.url == page.url:
        sent = fetched.request
        if is_in_body(sent, param):
            return replace(sent, live_id=None, work=None, referrer=sent.referrer or page.url)
        if parameter_of(sent, param) is not None:
            return Request(sent.url)
    if not page.url:
        raise NodeError("there is no page to count from: place a fetch before this node")
    return Request(page.url)


def _start(first: Request, param: str) -> int | None:
    written = parameter_of(first, param)
    if written is None or written == "":
        return None
    if not _NUMBER.fullmatch(str(written)):
        cure = 'for a cursor, select its value and set "into"'
        raise NodeError(
            f'"{param}" is {written!r:.80} in {first.url}, which cannot be counted: {cure}', kind="invalid"
        )
    return int(str(written))


def _check_end(loop: _Loop, page: Page, context: Context) -> None:
    """Raise or warn if the list may have more rows than it gave."""
    counter = loop.counter
    if counter.seems_ignored:
        document = Document(page)
        with limits.Allowance(len(page.html or "")):
            links = (
                plain_next_links(document, page.url or "", is_item=context.item is not None)
                if document.is_html
                else ()
            )
            link = next(iter(links), None)
        if link:
            cause = f"{loop.url} gives the first page again, which links to {link.url} as its next"
            raise NodeError(f"{cause}: {counter.cure}", kind="missing")
        warned, place = context.local(_Warned, scope="run"), (context.dag.name, context.placement)
        if place not in warned:
            warned.add(place)
            context.log.warning(
                "%s gives the first page again. Unless that is the only one, %s.", loop.url, counter.cure
            )
    elif loss := counter.loss():
        raise NodeError(f"the list that ends at {page.url} lacks rows: {loss}", kind="missing")
    elif shortfall := counter.shortfall():
        context.log.warning("The list that ends at %s may lack rows: %s.", page.url, shortfall)
