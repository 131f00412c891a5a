"""Real redesigns: the same articles of a real MediaWiki, under one skin and then another."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.redesigns.scoring import Redesigned, Score, Truth, score, scraper
from tests.support.mediawiki import AWKWARD, DRAGONS, MONSTERS, NUMBERED, Wiki

# Selectors as a person would take them from each skin's markup.
CONFIGS = {
    "Vector": {
        "title": "#content > h1",
        "level": {"css": ".vector-body .infobox tr:nth-child(2) td", "as": "integer"},
        "lead": ".vector-body .mw-parser-output > p",
        "history": {"css": "#p-views #ca-history a", "attr": "href"},
        "categories": {"css": ".vector-body #mw-normal-catlinks li a", "all": True},
    },
    "Timeless": {
        "title": "#mw-content #firstHeading",
        "level": {"css": "#mw-content .infobox tr:nth-child(2) td", "as": "integer"},
        "lead": "#mw-content-block .mw-parser-output > p",
        "history": {"css": "#mw-page-header-links #ca-history a", "attr": "href"},
        "categories": {"css": "#catlinks-sidebar li a", "all": True},
    },
}
MOVES = (("Vector", "Timeless"), ("Vector", "MonoBook"), ("Vector", "MinervaNeue"), ("Timeless", "Vector"))
_TITLES = [*NUMBERED[10:16], AWKWARD[0], *DRAGONS]


def _truth(wiki: Wiki, articles: int, *, categories: bool = True) -> Truth:
    pages = {}
    for title in _TITLES[-articles:]:
        level = 90 if title in DRAGONS else MONSTERS.index(title) + 1
        record = {
            "title": title,
            "level": level,
            "lead": f"{title} is a monster of level {level}.",
            "history": f"{wiki.page_url(title)}&action=history",
            "categories": ["Dragons" if title in DRAGONS else "Monsters"] if categories else [],
        }
        pages[wiki.page_url(title)] = [record]
    return pages


def try_skins(wiki: Wiki, before: str, after: str, articles: int = len(_TITLES)) -> Score:
    hides_categories = after == "MinervaNeue"
    with ExitStack() as stack:
        project = stack.enter_context(scraper([*_truth(wiki, articles)], {"fields": CONFIGS[before]}))
        stack.enter_context(wiki.skin(before))

        def reskinned() -> Redesigned:
            stack.enter_context(wiki.skin(after))
            gone = {"categories"} if hides_categories else set()
            return Redesigned(_truth(wiki, articles, categories=not hides_categories), gone)

        return score(project, _truth(wiki, articles), reskinned)


def all_moves(wiki: Wiki) -> Iterator[tuple[str, Score]]:
    return ((f"wiki: {before} to {after}", try_skins(wiki, before, after)) for before, after in MOVES)
