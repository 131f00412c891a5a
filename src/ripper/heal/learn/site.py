"""Learns a scraper from a live site: fetches the page and the next ones, and derives the configs.

This is the only module of `learn` that does I/O. The command writes its result as a project.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ripper.drift.rows import ParsedPage
from ripper.drift.values import is_blank
from ripper.engine.node import Config
from ripper.errors import NodeError, RipperError
from ripper.extract.compiler import compile_spec
from ripper.extract.document import Document
from ripper.extract.reader import extract
from ripper.heal.learn.derivation import learn_config
from ripper.heal.learn.examples import FieldExample
from ripper.heal.live_pages import Fetch, open_fetch
from ripper.heal.selectors.next_link import follow_selector, next_link
from ripper.page import Page
from ripper.settings.model import Settings

_PAGES_AHEAD = 2  # further pages of a list, on which the selectors are checked


@dataclass(frozen=True)
class ScraperConfigs:
    """The configs for `html:extract` and, if there is a next page, `html:follow`."""

    extract: Config
    follow: Config | None
    records: list[dict[str, Any]]  # of the first page


async def learn(url: str, examples: Sequence[FieldExample], settings: Settings) -> ScraperConfigs:
    """Raises InputError if an example is not on the page, and RipperError if it cannot be fetched."""
    async with open_fetch(settings) as fetch:
        # The error is raised after the block, because task groups would wrap it in an ExceptionGroup.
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
        return ScraperConfigs(config, None, [records])
    if later and not _continues_list(config, later[0]):
        return ScraperConfigs(config, None, records)
    targets = [(each, next_link(each)) for each in (page, *later)]
    css = follow_selector(targets) or follow_selector(targets[:1])
    return ScraperConfigs(config, {"css": css} if css else None, records)


def _continues_list(config: Config, page: Page) -> bool:
    """Whether most fields have values on `page`. A "next" link may lead to a next chapter instead."""
    spec = compile_spec(config)
    values = [row.value(field) for row in ParsedPage(page).whole.rows(spec.each) for field in spec.fields]
    return 2 * sum(not is_blank(value) for value in values) > len(values)


async def _pages_after(fetch: Fetch, page: Page) -> list[Page]:
    pages = [page]
    with suppress(NodeError):
        while (
            len(pages) <= _PAGES_AHEAD and not Document(pages[-1]).is_json and (url := next_link(pages[-1]))
        ):
            pages.append(await fetch(url, pages[-1].url))
    return [each for each in pages[1:] if not Document(each).is_json]
