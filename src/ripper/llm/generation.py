"""Has a model write the configs of a new project from a page and a description: `ripper generate`.

An answer passes if every field has a value on the page and its next-page link, if it gives one, leads to
further records. The command writes the result as a project.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ripper.engine.node import Config
from ripper.errors import NodeError, RipperError
from ripper.extract.compiler import compile_spec
from ripper.extract.reader import extract
from ripper.heal.learn.site import ScraperConfigs
from ripper.heal.live_pages import Fetch, open_fetch
from ripper.http.outages import prefixed
from ripper.llm import prompts
from ripper.llm.allowlist import record_faults, unknown_keys, with_paths_spelled_out
from ripper.llm.client import Log, open_chat
from ripper.llm.endpoint import Endpoint
from ripper.llm.next_link import follow_config, leads_to
from ripper.llm.record_checks import blank_fields
from ripper.llm.redactor import Redactor
from ripper.llm.rounds import Answer, Rejected, prompt_until_accepted, reject_if
from ripper.llm.snapshot import snapshot
from ripper.llm.time_limit import TOO_SLOW, is_quick
from ripper.page import Page
from ripper.settings.model import Settings

Record = dict[str, Any]


async def generate_project(
    url: str, description: str, endpoint: Endpoint, settings: Settings, *, log: Log | None = None
) -> ScraperConfigs:
    """Configs that have been tried on the page and on the next one. Raises RipperError."""
    redactor = Redactor(settings)
    # An error is raised after the block, because task groups would wrap it in an ExceptionGroup.
    async with open_fetch(settings) as fetch, open_chat(endpoint, log) as chat:
        try:
            page = await fetch(url, None)
            wanted = settings.secrets.redact(description)
            return await prompt_until_accepted(
                chat,
                prompts.PROJECT,
                lambda chars: f"{snapshot(page, redactor, chars)}\n\nWanted: {wanted}",
                lambda answer: _checked(answer, page, fetch, settings.locale),
                redactor,
            )
        except NodeError as error:
            failure = RipperError(prefixed("the page cannot be fetched", settings.secrets.redact(str(error))))
        except RipperError as error:
            failure = error
    raise failure


async def _checked(answer: Answer, page: Page, fetch: Fetch, locale: str | None) -> ScraperConfigs:
    config = with_paths_spelled_out({key: answer[key] for key in ("each", "fields") if answer.get(key)})
    reject_if([*unknown_keys(answer, ("each", "fields", "next"), "the answer"), *record_faults(config)])
    records = await _records_of(config, page, locale)
    reject_if(_faults_in(config, records))
    if not answer.get("next"):
        return ScraperConfigs(config, None, records)
    follow = await follow_config(answer["next"], [page], '"next"')
    url = leads_to(follow, page)
    if url is None:
        raise Rejected('"next" matches no link to another page of this site. Leave it out if there is none.')
    try:
        later = await _records_of(config, await fetch(url, page.url), locale)
    except NodeError as error:
        raise Rejected(f'"next" leads to a page that cannot be fetched: {error}') from None
    except Rejected as rejected:
        raise Rejected(*(f'on the page that "next" leads to: {each}' for each in rejected.faults)) from None
    if later == records or not any(value for record in later for value in record.values()):
        raise Rejected(f'"next" leads to {url}, which has no further records.')
    return ScraperConfigs(config, follow, records)


async def _records_of(config: Config, page: Page, locale: str | None) -> list[Record]:
    """What the config extracts from `page`. Raises Rejected or InputError."""
    spec = compile_spec(config)
    if not await is_quick(config, [page]):
        raise Rejected(TOO_SLOW)
    try:
        found = extract(spec, page, locale=locale)
    except NodeError as error:
        raise Rejected(str(error)) from None
    return found if isinstance(found, list) else [found]


def _faults_in(config: Config, records: list[Record]) -> Iterator[str]:
    if not records:
        yield '"each" matches nothing on the page.'
    elif all(isinstance(field, dict) and "from" in field for field in config["fields"].values()):
        yield "no field reads anything from the page."
    yield from blank_fields(records)
