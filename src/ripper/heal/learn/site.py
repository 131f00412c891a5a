"""Learning a scraper from a live page: fetch it, look at the next pages, derive the configs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ripper.drift.rows import Sheet
from ripper.drift.values import is_blank
from ripper.errors import NodeError, RipperError
from ripper.extract.compiler import compile_spec
from ripper.extract.document import Document
from ripper.extract.reader import extract
from ripper.heal.learn.derivation import learn_config
from ripper.heal.learn.examples import FieldExample
from ripper.heal.live_pages import Fetch, open_fetch
from ripper.heal.patch import Config
from ripper.heal.selectors.next_link import follow_selector, next_link
from ripper.page import Page
from ripper.settings.model import Settings

PAGES_AHEAD = 2


@dataclass(frozen=True)
class Learned:
    extract: Config
    follow: Config | None
    records: list[dict[str, Any]]  # of the first page


async def learn(url: str, examples: Sequence[FieldExample], settings: Settings) -> Learned:
    async with open_fetch(settings) as fetch:
        try:
            page: Page | NodeError = await fetch(url, None)
        except NodeError as error:
            page = error
        later = await _pages_after(fetch, page) if isinstance(page, Page) else []
    if not isinstance(page, Page):
        raise RipperError(f"cannot learn from a page that cannot be fetched: {page}")
    config = learn_config(page, examples, later)
    records = extract(compile_spec(config), page, locale=settings.locale)
    if isinstance(records, dict):
        return Learned(config, None, [records])
    if later and not _goes_on(config, later[0]):
        return Learned(config, None, records)
    steps = [(each, next_link(each)) for each in (page, *later)]
    css = follow_selector(steps) or follow_selector(steps[:1])
    return Learned(config, {"css": css} if css else None, records)


def _goes_on(config: Config, page: Page) -> bool:
    """A link called "next" may lead to the next chapter, and not to more of the list."""
    spec = compile_spec(config)
    values = [row.value(field) for row in Sheet(page).whole.rows(spec.each) for field in spec.fields]
    return 2 * sum(not is_blank(value) for value in values) > len(values)


async def _pages_after(fetch: Fetch, page: Page) -> list[Page]:
    pages = [page]
    with suppress(NodeError):
        while len(pages) <= PAGES_AHEAD and not Document(pages[-1]).is_json and (url := next_link(pages[-1])):
            pages.append(await fetch(url, pages[-1].url))
    return [each for each in pages[1:] if not Document(each).is_json]
