"""Learning a scraper from a live page: fetch it, look one page further, derive the configs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ripper.engine.page import Page
from ripper.errors import NodeError, RipperError
from ripper.extract.compiler import compile_spec
from ripper.extract.document import Document
from ripper.extract.reader import extract
from ripper.heal.examples import Wanted
from ripper.heal.fetching import Fetch, open_fetch
from ripper.heal.learn import learn_config
from ripper.heal.outcome import Config
from ripper.heal.paging import follow_selector, next_link
from ripper.settings import Settings


@dataclass(frozen=True)
class Learned:
    extract: Config
    follow: Config | None
    records: list[dict[str, Any]]  # of the first page


async def learn(url: str, examples: Sequence[Wanted], settings: Settings) -> Learned:
    async with open_fetch(settings) as fetch:
        try:
            page: Page | NodeError = await fetch(url, None)
        except NodeError as error:
            page = error
        second = await _second_page(fetch, page) if isinstance(page, Page) else None
    if not isinstance(page, Page):
        raise RipperError(f"cannot learn from a page that cannot be fetched: {page}")
    config = learn_config(page, examples, [second] if second else [])
    records = extract(compile_spec(config), page, locale=settings.locale)
    if isinstance(records, dict):
        return Learned(config, None, [records])
    steps = [(each, next_link(each)) for each in (page, second) if each]
    css = follow_selector(steps) or follow_selector(steps[:1])
    return Learned(config, {"css": css} if css else None, records)


async def _second_page(fetch: Fetch, page: Page) -> Page | None:
    url = None if Document(page).is_json else next_link(page)
    try:
        second = await fetch(url, page.url) if url else None
    except NodeError:
        return None
    return None if second is None or Document(second).is_json else second
