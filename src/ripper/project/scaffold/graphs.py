"""The DAGs of the ready-made scrapers. Each public function returns the entry DAG, then the page DAG."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ripper.graph.builder import DAGBuilder
from ripper.graph.model import DAG

Json = Mapping[str, Any]

TEXT_FIELD = "text"
PAGE_FIELDS: Json = {
    "url": {"from": "page.url"},
    "title": "title",
    "description": {"css": "meta[name=description]", "attr": "content"},
    "headings": {"css": "h1, h2", "all": True},
}


def site(name: str, fields: Json = PAGE_FIELDS, *, plugin_node: str | None = None) -> list[DAG]:
    """Crawl a site and extract `fields` from each page. `plugin_node` runs before a record is written."""
    page = DAGBuilder(f"{name}:page").node("fetch", "html:fetch", {"success": "extract"})
    after = "refine" if plugin_node else "write"
    page.node("extract", "html:extract", {"success": after, "empty": "done"}, config={"fields": fields})
    if plugin_node:
        page.node("refine", plugin_node, {"success": "write"})
    page.node("write", "jsonl:append", {"success": "done"})
    return [_crawl(name), page.terminal("done").build()]


def whole_site(name: str, *, markdown: bool, chunks: bool, pdf: bool) -> list[DAG]:
    """Crawl a site, and give each page's main content as Markdown, chunks or both, or else one record."""
    options = {"main": True, "engine": "fast"}
    steps: list[tuple[str, str, Json | None]] = [("fetch", "html:fetch", None)]
    if pdf:
        steps.append(("pdf", "pdf:text", None))
    if markdown:
        config = {"main": True, "frontMatter": True, "engine": "fast"}
        steps.append(("markdown" if chunks else "write", "markdown:write", config))
    if chunks:
        steps += [("chunk", "markdown:chunk", options), ("write", "jsonl:append", None)]
    elif not markdown:
        fields = {**PAGE_FIELDS, TEXT_FIELD: "body"}
        steps += [("extract", "html:extract", {"fields": fields}), ("write", "jsonl:append", None)]
    page = DAGBuilder(f"{name}:page")
    for (placement, node, given), after in zip(
        steps, [*(step[0] for step in steps[1:]), "done"], strict=True
    ):
        routes = {"success": after, **({"empty": "done"} if node == "html:extract" else {})}
        page.node(placement, node, routes, config=given)
    return [_crawl(name), page.terminal("done").build()]


def wiki(name: str, *, lists: bool) -> list[DAG]:
    """Write a record for each page of a wiki. The titles are listed if `lists`, and else are the items."""
    entry = DAGBuilder(f"{name}:main")
    if lists:
        entry.node("list", "wiki:list", {"success": "scrape", "empty": "done"})
    page = (
        DAGBuilder(f"{name}:page")
        .node("fetch", "wiki:fetch", {"success": "parse"})
        .node("parse", "wiki:parse", {"success": "write", "empty": "done"})
        .node("write", "jsonl:append", {"success": "done"}, config={"key": ["title"]})
    )
    return [_scatter(entry, name, "titles" if lists else "items"), page.terminal("done").build()]


def paged(name: str, extract: Json, follow: Json) -> list[DAG]:
    """For each of `urls`: fetch, extract, write, and go on to the next page."""
    page = (
        DAGBuilder(f"{name}:page")
        .node("fetch", "html:fetch", {"success": "extract"})
        .node("extract", "html:extract", {"success": "write", "empty": "done"}, config=extract)
        .node("write", "jsonl:append", {"success": "next"})
        .node("next", "html:follow", {"next": "fetch", "end": "done"}, config=follow)
    )
    return [_scatter(DAGBuilder(f"{name}:main"), name, "urls"), page.terminal("done").build()]


def _crawl(name: str) -> DAG:
    entry = DAGBuilder(f"{name}:main").node("crawl", "crawl:stream", {"success": "scrape"})
    return _scatter(entry, name, "urls", if_empty="failed")


def _scatter(entry: DAGBuilder, name: str, source: str, *, if_empty: str = "done") -> DAG:
    outputs = {"all-success": "done", "partial": "done", "all-error": "failed", "empty": if_empty}
    entry.scatter("scrape", source, {"dag": f"{name}:page"}, outputs, container="worker")
    return entry.terminal("done").terminal("failed", "failed").build()
