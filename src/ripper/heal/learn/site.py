"""Learns a scraper from a live site: fetches the page and some to check on, and derives the configs.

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
from ripper.errors import Fault, InputError, NodeError, RipperError
from ripper.extract.compiler import compile_spec
from ripper.extract.document import Document
from ripper.extract.reader import extract
from ripper.heal.learn.derivation import learn_config
from ripper.heal.learn.examples import FieldExample, Progress
from ripper.heal.learn.second_page import is_same_kind, similar_links
from ripper.heal.live_pages import Fetch, open_fetch
from ripper.heal.selectors.next_link import follow_selector, next_link
from ripper.http.outages import prefixed
from ripper.page import Page
from ripper.settings.model import Settings

_PAGES_AHEAD = 2  # further pages of a list, on which the selectors are checked
_LINKS_TRIED = 3  # for a second page about one thing


@dataclass(frozen=True)
class SecondRecord:
    """What the fields read on a page that they were not learned from."""

    url: str
    record: dict[str, Any]


@dataclass(frozen=True)
class ScraperConfigs:
    """The configs for `html:extract` and, if there is a next page, `html:follow`."""

    extract: Config
    follow: Config | None
    records: list[dict[str, Any]]  # of the first page
    second: SecondRecord | None = None  # for a page about one thing, if another was found


async def learn(
    url: str, examples: Sequence[FieldExample], settings: Settings, check: str | None, progress: Progress
) -> ScraperConfigs:
    """Raises InputError if an example is not on the page, and RipperError if it cannot be fetched.

    `check` is the URL of another page of the same kind. Without it, one is looked for among the page's links.
    """
    async with open_fetch(settings) as plain_fetch:

        async def fetch(url: str, referrer: str | None) -> Page:
            progress(f"Fetching {url}")
            return await plain_fetch(url, referrer)

        # The error is raised after the block, because task groups would wrap it in an ExceptionGroup.
        try:
            return await _learn(fetch, url, examples, settings.locale, check, progress)
        except RipperError as error:
            failure = error
    raise failure


async def _learn(
    fetch: Fetch,
    url: str,
    examples: Sequence[FieldExample],
    locale: str | None,
    check: str | None,
    progress: Progress,
) -> ScraperConfigs:
    try:
        page = await fetch(url, None)
        given = [await fetch(check, None)] if check else []
    except NodeError as error:
        raise RipperError(prefixed("cannot learn from a page that cannot be fetched", str(error))) from None
    if any(Document(each).is_json for each in given):
        raise InputError(Fault(f"{check} is JSON.", "Name an HTML page like the first.", "--check"))
    later = await _pages_after(fetch, page)
    config = learn_config(page, examples, [*later, *given], progress=progress)
    second = None
    if "each" not in config and (second := given[0] if given else await _second_page(fetch, page, config)):
        progress(f"Checking the fields on {second.url}")
        config = learn_config(page, examples, second=second)
    spec = compile_spec(config)
    records = extract(spec, page, locale=locale)
    if isinstance(records, dict):
        if second is None:
            return ScraperConfigs(config, None, [records])
        checked = SecondRecord(second.url or "", ParsedPage(second, locale).whole.record(spec.fields))
        return ScraperConfigs(config, None, [records], checked)
    if later and not _continues_list(config, later[0]):
        return ScraperConfigs(config, None, records)
    targets = [(each, next_link(each)) for each in (page, *later)]
    css = follow_selector(targets) or follow_selector(targets[:1])
    return ScraperConfigs(config, {"css": css} if css else None, records)


async def _second_page(fetch: Fetch, page: Page, config: Config) -> Page | None:
    for url in similar_links(page)[:_LINKS_TRIED]:
        with suppress(NodeError):
            if is_same_kind(page, other := await fetch(url, page.url), config):
                return other
    return None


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
