"""The `crawl:` nodes, which connect `ripper.crawl` to state, the journal and ports.

`crawl:stream` crawls in the background while a scatter takes its URLs. The other four nodes make up the DAG
`crawl:discover` (`discover.dag.jsonld`), which crawls a level at a time and gives a list at the end.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from ripper.engine.context import Context
from ripper.engine.item import canonical
from ripper.engine.node import NO_CONFIG, Config, node
from ripper.engine.state import State
from ripper.errors import Fault, InputError, NodeError, primary_error
from ripper.fetch.session import is_logging_in
from ripper.graph.model import DAG, EMPTY, ERROR, READY, SUCCESS, EmbeddedDAGNode, ScatterNode, SingleNode
from ripper.http.outages import prefixed
from ripper.nodes.fetching import ParsedPages, page_of
from ripper.nodes.neighbours import leads_to_pdf_text
from ripper.schemacheck import shipped_schema
from ripper.settings.crawler_defaults import crawler_defaults
from ripper.settings.model import Settings
from ripper.settings.statefile import read_crawler
from ripper.store.effects import EarlierLinks, LinkLog, SeenLink
from ripper.store.frontiers import KeptFrontiers, temporary_frontiers

if TYPE_CHECKING:
    from ripper.crawl.crawler import Crawler
    from ripper.crawl.frontier import Frontier, FrontierUpdate, Parsed
    from ripper.crawl.link_loader import LinkLoader
    from ripper.crawl.remote import RemoteLoader
    from ripper.crawl.scope import Scope
    from ripper.engine.lanes import LiveSource

STREAM_NODE = "crawl:stream"
_ANY_BASE = "http://base.invalid/"  # a relative start URL is judged later, when `baseUrl` is known
_NO_START = 'there is no URL to start from: set "crawler": {"startUrls": [...]}, and do not exclude them'
_PACE = ("concurrency", "rateLimitMs", "jitterMs")  # the keys of `crawler` that choose no page


class _CrawlsBegun(Counter[tuple[str, str]]):
    """How often an item has begun a crawl, by DAG and placement."""


@dataclass(frozen=True)
class _Recipe:
    """How a crawl's links are loaded, here or in a worker. `LinkLoader` explains most of the fields."""

    scope: Scope
    skips_repeats: bool
    renders: bool
    fetch_targets: bool
    expect: str | None
    accepts_pdf: bool
    shares_responses: bool

    def loader(self, context: Context) -> LinkLoader:
        from ripper.crawl.link_loader import LinkLoader
        from ripper.fetch.fetcher import Fetcher

        link_log, render = _link_log(context), None
        if self.renders:
            from ripper.nodes.browser import render_page

            render = partial(render_page, context)

        async def on_bad_sitemap(url: str, referrer: str | None, fault: str) -> None:
            context.log.warning("the sitemap %s was not read: %s", url, fault)
            await link_log.add([SeenLink(url, referrer, "sitemap")])

        return LinkLoader(
            context.local(Fetcher, scope="run"),
            self.scope,
            page_of,
            render,
            on_bad_sitemap,
            context.report_failure,
            keep_pages=True,
            fetch_targets=self.fetch_targets,
            expect=self.expect,
            accepts_pdf=self.accepts_pdf,
        )

    def leave_for_item(self, context: Context, url: str, parsed: Parsed) -> None:
        context.local(ParsedPages, scope="run").put(url, parsed)


def _link_log(context: Context) -> LinkLog:
    """Nothing of a login is journalled."""
    return LinkLog() if is_logging_in() else context.local(LinkLog, scope="run")


def _open_frontier(crawler: dict[str, Any], context: Context, *, shares_responses: bool) -> Frontier:
    """The frontier that this entry of the placement had before a resume, or else a new one."""
    from ripper.crawl.earlier import Earlier
    from ripper.crawl.frontier import Frontier

    secrets, placement = context.settings.secrets, (context.dag.name, context.placement)
    kept = None if is_logging_in() else context.local(KeptFrontiers, scope="run").frontiers
    frontiers = kept or temporary_frontiers(secrets)
    seen = context.local(EarlierLinks, scope="run") if kept else EarlierLinks()
    begun = context.local(_CrawlsBegun, scope="item")
    begun[placement] += 1
    rules = {key: value for key, value in crawler.items() if key not in _PACE}
    store = frontiers.open(
        _digest([context.key.hex(), *placement, begun[placement]]), _digest(secrets.redact_json(rules))
    )
    earlier = Earlier(frontiers.earlier(lambda notes: Earlier(notes).learn(seen.read())))
    return Frontier(crawler, store, earlier, is_replay=seen.is_replay, items_share_responses=shares_responses)


def _digest(value: Any) -> bytes:
    return blake2b(canonical(value), digest_size=16).digest()


def _new_crawler(
    state: State, context: Context, collect: Callable[[int, str, Parsed | None], None], *, keep_pages: bool
) -> tuple[Crawler, _Recipe]:
    """Make a crawler from the state's `crawler` object. `collect` gets each new URL, after its number."""
    from ripper.crawl.crawler import Crawler
    from ripper.crawl.repeats import RepeatFinder

    link_log = _link_log(context)

    async def on_update(update: FrontierUpdate) -> None:
        if update.seen:
            await link_log.add(update.seen)
        for link, error in update.failed:
            await context.report_failure(link.url, error, link.referrer)
        for collected in update.collected:
            collect(*collected)

    crawler = _crawler_settings(state, context)
    renders, fetch = bool(crawler.get("render")), _items_fetch(context)
    if fetch and context.settings.use_jsdom and not _feeds_pdf(fetch, context):
        fetch = replace(fetch, node="browser:fetch")
    # If so, an item gets the very response that the crawl got, and both must judge it alike.
    shares_responses = fetch is not None and fetch.node == ("browser:fetch" if renders else "html:fetch")
    frontier = _open_frontier(crawler, context, shares_responses=shares_responses)
    heeds_lastmod = context.settings.cache.trust_sitemaps
    recipe = _Recipe(
        frontier.scope,
        frontier.skips_repeats,
        renders,
        fetch_targets=(frontier.skips_repeats or heeds_lastmod)
        and fetch is not None
        and fetch.node == "html:fetch",
        expect=(fetch.config or {}).get("expect") if fetch and shares_responses else None,
        accepts_pdf=fetch is not None and _feeds_pdf(fetch, context),
        shares_responses=shares_responses,
    )
    loader = recipe.loader(context)
    loader.keep_pages = keep_pages
    per_host = context.settings.crawler.concurrency or context.settings.concurrency
    warn = partial(context.log.warning, "%s")
    repeats = RepeatFinder(frontier, loader, warn) if frontier.skips_repeats else None
    sitemaps = crawler.get("sitemaps", False)
    why = "the sitemaps give no lastmod" if sitemaps else 'no sitemap is read. Set "crawler.sitemaps" to true'
    on_no_lastmod = (
        partial(warn, f'"cache.trustSitemaps" spares no request: {why}.') if heeds_lastmod else None
    )
    return Crawler(
        frontier,
        loader,
        on_update,
        per_host=per_host,
        sitemaps=sitemaps,
        repeats=repeats,
        on_no_lastmod=on_no_lastmod,
    ), recipe


def _in_workers(
    recipe: _Recipe, context: Context, urls: LiveSource | None = None
) -> AbstractAsyncContextManager[RemoteLoader | None]:
    """The run's workers as a loader of links, if it has any. With `urls`, they may run those items too."""
    from ripper.crawl.remote import LinkWorkers

    open_loader = context.local(LinkWorkers, scope="run").open
    needs_this_browser = recipe.renders and context.settings.browser.profile
    is_in_a_document = context.dag.name in context.dispatcher.dags  # a scatter's one-node body is in none
    if open_loader is None or needs_this_browser or is_logging_in() or not is_in_a_document:
        return nullcontext()
    return open_loader(recipe, context, urls if recipe.shares_responses and not recipe.expect else None)


def _crawler_settings(state: State, context: Context) -> dict[str, Any]:
    """The state's `crawler`, with the placement's config for the keys that no setting and no node has set."""
    crawler, settings = dict(state.get("crawler") or {}), context.settings
    untouched = settings.crawler_json  # which may hold the defaults of the run's other crawls
    for key, value in crawler_defaults(context.config, settings).items():
        if crawler.get(key) == untouched.get(key):
            crawler[key] = value
    return {key: value for key, value in crawler.items() if value is not None}


def _items_fetch(context: Context) -> SingleNode | None:
    """The placement with which items begin, if the crawl leads straight to a scatter that fetches its URLs.

    If that is a plain `html:fetch`, the crawl can send the request itself at no cost, because the item gets
    the stored response.
    """
    here = context.dag.placements[context.placement]
    successors = [
        dag.placements.get(each.outputs.get(READY) or each.outputs.get(SUCCESS, ""))
        for dag in context.dispatcher.dags.values()
        for each in dag.nodes
        if (isinstance(each, SingleNode) and each is here and each.node == STREAM_NODE)
        or (isinstance(each, EmbeddedDAGNode) and each.dag == context.dag.name == "crawl:discover")
    ]
    fetches = [_plain_fetch(each, context.dispatcher.dags) for each in successors]
    return fetches[0] if fetches and all(each == fetches[0] for each in fetches) else None


def _feeds_pdf(fetch: SingleNode, context: Context) -> bool:
    dags = (dag for dag in context.dispatcher.dags.values() if dag.placements.get(fetch.name) is fetch)
    return any(leads_to_pdf_text(dag, fetch.name) for dag in dags)


def _plain_fetch(scatter: object, dags: Mapping[str, DAG]) -> SingleNode | None:
    if not isinstance(scatter, ScatterNode) or scatter.body.dag is None:
        return None
    body = dags[scatter.body.dag]
    first = body.placements[body.entrypoint]
    if not isinstance(first, SingleNode) or first.node not in ("html:fetch", "browser:fetch"):
        return None
    return first if set(first.config or ()) <= {"expect"} else None


def _crawler_in(state: State) -> Crawler:
    crawler: Crawler | None = state.get("crawl.frontier")
    if crawler is None:
        raise NodeError("there is no crawl here: place crawl:init-frontier before this node")
    return crawler


async def _report_start_errors(crawler: Crawler, context: Context, port: str) -> str:
    """List each start URL in failures.json, and return `port`."""
    errors = crawler.start_errors or []
    for link, error in errors:
        await context.report_failure(link.url, error)
    cause = prefixed("no start URL could be fetched", str(errors[0][1]))
    return context.fail(cause, port=port, reported=True)


@node("crawl:init-frontier", role="crawl", ports=("ready", "empty"), config_schema=NO_CONFIG)
def init_frontier(state: State, context: Context) -> str:
    """Begin a crawl at `crawler.startUrls`."""
    collected: list[str] = []
    crawler, recipe = _new_crawler(state, context, lambda _, url, __: collected.append(url), keep_pages=False)
    collected += (url for _, url in crawler.frontier.collected_so_far())
    state["crawl"] = {"frontier": crawler, "recipe": recipe, "collected": collected}
    return "ready" if crawler.frontier.start_urls else context.fail(_NO_START, kind="invalid", port="empty")


@node(
    "crawl:fetch-and-extract",
    role="crawl",
    ports=("success", "empty", "error", "permanent"),
    config_schema=NO_CONFIG,
)
async def fetch_and_extract(state: State, context: Context) -> str:
    """Fetch one level and read its links. With no start page: `error`, or `permanent` if refused."""
    crawler = _crawler_in(state)
    async with _in_workers(state["crawl.recipe"], context) as remote:
        await crawler.crawl(one_level=True, remote=remote)
    if crawler.start_errors:
        refused = all(e.kind == "robots" or (e.status or 500) < 500 for _, e in crawler.start_errors)
        return await _report_start_errors(crawler, context, "permanent" if refused else "error")
    return "success" if crawler.frontier.waiting else "empty"


@node(
    "crawl:dedupe-and-enqueue",
    role="crawl",
    ports=("frontier-ready", "frontier-empty", "budget-exhausted"),
    config_schema=NO_CONFIG,
)
async def dedupe_and_enqueue(state: State, context: Context) -> str:
    """Promote the next level, within `maxPages` and `maxDepth`."""
    crawler = _crawler_in(state)
    if await crawler.find_more_links():
        return "frontier-ready"
    return (
        "budget-exhausted"
        if crawler.frontier.is_full or crawler.frontier.progress.too_deep
        else "frontier-empty"
    )


@node("crawl:exhausted", role="crawl", ports=("success",), config_schema=NO_CONFIG)
def exhausted(state: State, context: Context) -> str:
    """Set `crawl.discovered` to the collected URLs, in natural order."""
    from ripper.crawl.scope import natural_order

    state["crawl"] = {"discovered": sorted(state.get("crawl.collected", ()), key=natural_order)}
    return "success"


def _check_defaults(config: Config, settings: Settings) -> Iterable[Fault]:
    try:
        crawler_defaults(config, settings)
    except InputError as error:
        return [fault.within("config") for fault in error.faults]
    return ()


@node(
    STREAM_NODE,
    role="crawl",
    ports=("success",),
    config_schema=shipped_schema("settings")["properties"]["crawler"],
    prepare=partial(read_crawler, base_url=_ANY_BASE),
    check=_check_defaults,
)
async def stream(state: State, context: Context) -> str:
    """Set `urls` and `urlStream` to a live stream from the crawl, so that records flow while it runs."""
    from ripper.crawl.stream import UrlStream

    # html:fetch takes pages from here, so that each is parsed once. A worker has its own.
    parsed = context.local(ParsedPages, scope="run")

    def collect(number: int, url: str, page: Parsed | None) -> None:
        if page is not None:
            parsed.put(url, page)
        urls.put(url, number)

    async def crawl_to_the_end() -> None:
        try:
            async with nullcontext() if stays_here else _in_workers(recipe, context, urls) as remote:
                while await crawler.find_more_links():
                    await crawler.crawl(one_level=False, remote=remote)
        except Exception as group:
            urls.end(NodeError(f"the crawl stopped: {primary_error(group)}"))
            raise primary_error(group) from None
        finally:
            crawler.started.set()
        urls.end()

    settings = context.settings
    routes = getattr(context.dag.placements[context.placement], "outputs", {})
    after = context.dag.placements.get(routes.get(SUCCESS, ""))
    has_local_items = isinstance(after, ScatterNode) and after.container != "worker"
    stays_here = has_local_items or not (settings.parallel_workers or settings.cluster)
    crawler, recipe = _new_crawler(state, context, collect, keep_pages=stays_here)
    if not crawler.frontier.start_urls:
        return context.fail(_NO_START, kind="invalid", port=EMPTY if EMPTY in routes else ERROR)
    urls = UrlStream(crawler.expected, crawler.wake, crawler.frontier.collected_so_far())
    crawler.has_room = urls.has_room
    context.spawn(crawl_to_the_end)
    await crawler.started.wait()
    if crawler.start_errors:
        return await _report_start_errors(crawler, context, "error")
    state["urlStream"] = urls
    if READY not in routes or not (
        settings.urls or settings.urls_file
    ):  # else the list is for another scatter
        state["urls"] = urls
    return READY if READY in routes else SUCCESS
