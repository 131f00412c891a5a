"""Converts a page, or one element of it, to Markdown.

`markdown:write` calls `compile_options` and `page_markdown`, and `"as": "markdown"` calls
`element_markdown`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ripper.errors import NodeError, missing_extra
from ripper.extract.compiler import Checker
from ripper.extract.css import Css
from ripper.extract.document import Document, ancestors
from ripper.extract.markdown.article import MainContent
from ripper.extract.markdown.code import fenced
from ripper.extract.markdown.layout import Engine, lay_out
from ripper.extract.markdown.outline import outline_of
from ripper.page import Page

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

# A JSON string is a valid YAML string, unless it holds one of these characters.
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")

OPTION_KEYS = ("select", "drop", "main", "frontMatter", "engine")


@dataclass(frozen=True)
class MarkdownOptions:
    select: Css | None = None
    drop: Css | None = None
    main: bool = False
    front_matter: bool = False
    engine: Engine = "markdownify"


def compile_options(config: Mapping[str, Any]) -> MarkdownOptions:
    """Compile the options in a `markdown:write` config. Raises InputError with every fault."""
    checker = Checker()
    checker.known_keys(config, OPTION_KEYS, "")
    selectors = {
        key: _as_one_selector(config[key]) for key in ("select", "drop") if config.get(key, []) != []
    }
    engine = config.get("engine", "markdownify")
    if engine not in ("markdownify", "fast"):
        checker.fault(f'"engine" cannot be {json.dumps(engine)}.', 'Use "markdownify" or "fast".', "")
    elif engine == "fast" and find_spec("html_to_markdown") is None:
        checker.fault(str(missing_extra("fast", 'engine "fast"')), "", "")
    options = MarkdownOptions(
        select=checker.text(selectors, "select", "", Css.compile),
        drop=checker.text(selectors, "drop", "", Css.compile),
        main=checker.flag(config, "main", ""),
        front_matter=checker.flag(config, "frontMatter", ""),
        engine=engine,
    )
    return checker.passed(options)


def _as_one_selector(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ", ".join(value)
    return value


def page_markdown(page: Page, options: MarkdownOptions) -> str:
    """Return the page as Markdown, without changing its tree.

    A page that is not HTML becomes one code block. Raises NodeError if `select` matches nothing.
    """
    document = Document(page)
    if document.is_html:
        nodes, dropped = _content(document.root, options)
        text = lay_out(outline_of(nodes, document.base, dropped), options.engine)
    else:
        language = "json" if document.is_json else "xml" if document.is_xml else ""
        text = fenced((page.html or "").removesuffix("\n"), language) + "\n"
    return _front_matter(page) + text if options.front_matter else text


def element_markdown(node: LexborNode, base: str | None) -> str:
    return lay_out(outline_of([node], base), "markdownify")


def _content(root: LexborNode, options: MarkdownOptions) -> tuple[list[LexborNode], set[int]]:
    """Return the elements to convert, and the `mem_id` of each element to leave out of them."""
    dropped = options.drop.all(root) if options.drop else []
    body = root.css_first("body") or root
    if options.select is not None:
        matches = options.select.all(root, with_self=True)
        if not matches:
            raise NodeError(f'nothing matches "select": {options.select.source}', kind="missing")
        nodes = _outermost(matches, dropped)
        boilerplate: list[LexborNode] = []
        for node in nodes if options.main else ():
            boilerplate += MainContent(node).boilerplate_in(node)
    else:
        nodes, boilerplate = MainContent(body).find() if options.main else ([body], [])
        nodes = _outermost(nodes, dropped)
    return nodes, {node.mem_id for node in dropped + boilerplate}


def _outermost(nodes: list[LexborNode], dropped: list[LexborNode]) -> list[LexborNode]:
    """Return those of `nodes` that are neither dropped nor inside another of them."""
    gone, chosen = {node.mem_id for node in dropped}, {node.mem_id for node in nodes}
    return [
        node
        for node in nodes
        if node.mem_id not in gone and chosen.isdisjoint(each.mem_id for each in ancestors(node))
    ]


def _front_matter(page: Page) -> str:
    pairs = (
        f"{key}: {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in (("url", page.url), ("title", page.title))
    )
    return "---\n" + _NOT_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", "".join(pairs)) + "---\n\n"
