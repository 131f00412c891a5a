"""Tells an article from other pages, by what the page declares about itself.

An article loses everything but its running text, which would ruin a manual, a thread or a listing. So a
page is one only if it says so and nothing says otherwise.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ripper.extract.document import absolute_url
from ripper.extract.text import names

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_SCHEMA_TYPES = re.compile(r'"@type"\s*:\s*("[^"]*"|\[[^\]]{0,300})')
_STORY_TYPE = re.compile(r"\w*NewsArticle|(?:Live)?BlogPosting")
_MANUAL_OR_THREAD_TYPES = names("TechArticle APIReference QAPage DiscussionForumPosting")
_LISTING_TYPES = names("Product ProductGroup CollectionPage SearchResultsPage Recipe")
_MANUAL_GENERATOR = re.compile(
    "sphinx|docutils|mkdocs|docbook|docusaurus|antora|asciidoc|gitbook|mdbook|vitepress|vuepress|starlight"
    "|mintlify|doxygen|javadoc|rustdoc|wiki|discourse|bulletin",
    re.IGNORECASE,
)
_MANUAL_OR_THREAD_URL = re.compile(
    r"/(?:docs?|documentation|manual|reference|api|wiki|developers?|help|support|forums?|threads?)[./]"
)
_DATED_URL = re.compile(r"/(?:19|20)\d\d/\d\d?/(?:\d\d?/)?\w+-\w")  # such as /2024/05/a-new-kettle
_CLUES = ("rticle", "ARTICLE", "BlogPosting", "single-post")  # one is in each type and mark of an article
_MAX_MENUS = 20
_ARTICLE_MARKS = (
    'meta[property="og:type" i][content="article" i], meta[property="article:published_time"], '
    "[itemprop~=articleBody], body.single-post"
)


def is_article(root: LexborNode, url: str | None, source: str) -> bool:
    """Whether the page, whose markup is `source`, is one news story or blog post."""
    if not any(word in source for word in _CLUES) and not _DATED_URL.search(url or ""):
        return False
    types = _schema_types(root)
    is_story = any(map(_STORY_TYPE.fullmatch, types))
    if not (is_story or "Article" in types or root.css_first(_ARTICLE_MARKS) or _DATED_URL.search(url or "")):
        return False
    if not types.isdisjoint(_MANUAL_OR_THREAD_TYPES):
        return False
    if is_story:
        return True
    # Site builders call every page an "article", so that word alone gives way to any other sign.
    generators = " ".join(meta.attrs.get("content") or "" for meta in root.css('meta[name="generator" i]'))
    return not (
        _MANUAL_GENERATOR.search(generators)
        or _MANUAL_OR_THREAD_URL.search(url or "")
        or not types.isdisjoint(_LISTING_TYPES)
        or root.css_first("pre, body.single-product, body.page, body.home, body.archive")
        or _is_in_table_of_contents(root, url)
    )


def _is_in_table_of_contents(root: LexborNode, url: str | None) -> bool:
    """Whether a nested menu lists this very page, as the side bar of a manual does."""
    menus = root.css('nav, aside, [class*="sidebar" i], [id*="sidebar" i]')[:_MAX_MENUS]
    links = (link for menu in menus for link in menu.css("li li a[href]"))
    hrefs = filter(None, (link.attrs.get("href") for link in links))
    return any(absolute_url(url, href) == url for href in hrefs)


def _schema_types(root: LexborNode) -> set[str]:
    """Return the schema.org types that the page's JSON-LD and microdata name, even if the JSON is broken."""
    scripts = root.css('script[type*="ld+json" i]')
    written = [found for script in scripts for found in _SCHEMA_TYPES.findall(script.text())]
    written += [node.attrs.get("itemtype") or "" for node in root.css("[itemtype]")]
    return set(re.findall(r"[A-Z]\w+", " ".join(written)))
