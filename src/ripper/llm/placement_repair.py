"""Mending one `html:extract` or `html:follow` placement with a model, judged on stored pages."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import Any

from ripper.drift.fields import Comparison, columns_of, pair_up
from ripper.drift.landmarks import FORMER
from ripper.drift.pages import picks
from ripper.drift.reextraction import links_to, next_url
from ripper.drift.rows import Row, Sheet
from ripper.drift.values import is_blank
from ripper.extract.compiler import compile_spec
from ripper.extract.document import Document
from ripper.extract.spec import Field
from ripper.heal.patch import Change, Config, ConfigPatch, Example, PagePair
from ripper.llm import prompts
from ripper.llm.client import Chat
from ripper.llm.config_merge import merged
from ripper.llm.endpoint import ModelError
from ripper.llm.next_link import follow_config, leads_to
from ripper.llm.record_checks import Records, blank_fields, unlike_healthy
from ripper.llm.redactor import SENSITIVE_NAME, Redactor
from ripper.llm.rounds import Answer, Rejected, prompt_until_accepted, reject_if
from ripper.llm.scripts import origins_of
from ripper.llm.snapshot import snapshot
from ripper.llm.time_limit import is_quick
from ripper.page import Page
from ripper.settings.model import Settings

EVIDENCE = "a model wrote it, and the run passes with it"


@dataclass(frozen=True)
class BrokenPlacement:
    config: Config
    problems: Mapping[str, str]  # by a field's path, or "each"
    pages: Sequence[PagePair]  # the page that shows the problem best comes first

    @property
    def now(self) -> list[Page]:
        return [page for _, page in self.pages if page]


async def repair_fields(chat: Chat, broken: BrokenPlacement, settings: Settings) -> ConfigPatch:
    """Raises ModelError."""
    redactor, locale = Redactor(settings), settings.locale
    old_rows = _rows(broken.config, [page for page, _ in broken.pages if page], locale)
    healthy = _records(broken.config, old_rows)

    async def judge(answer: Answer) -> ConfigPatch:
        config = merged(broken.config, answer, broken.problems)
        compile_spec(config)
        if not await is_quick(config, broken.now):
            raise Rejected("the selectors or regexes take too long on this page. Make them simpler.")
        rows = _rows(config, broken.now, locale)
        reject_if(_faults(config, rows, broken, old_rows, healthy))
        before = _records(broken.config, _rows(broken.config, broken.now, locale))
        return ConfigPatch(
            config, tuple(_changes(broken.config, config, (healthy, before, _records(config, rows))))
        )

    page = snapshot(broken.now[0], redactor, chat.endpoint.page_chars)
    own = _records(
        broken.config,
        _rows(broken.config, [old for old, new in broken.pages if old and new is broken.now[0]], locale),
    )
    shown = {key: broken.config[key] for key in ("each", "fields") if key in broken.config}
    lines = [
        page,
        "",
        f"The selectors: {redactor.code(json.dumps(shown, ensure_ascii=False))}",
        "What is broken:",
    ]
    lines += [redactor.text(f"- {name}: {problem}") for name, problem in broken.problems.items()]
    for record in (own or healthy)[:2]:
        # What a field read from a form or from state is no part of what the page shows.
        public = {
            name: str(value)[:2000]
            for name, value in record.items()
            if _is_public(name, broken.config["fields"][name])
        }
        lines.append(
            "A record from when it worked: "
            + "; ".join(f"{name} = {redactor.text(value)[:100]}" for name, value in public.items())
        )
    return await prompt_until_accepted(chat, prompts.FIELD_REPAIR, "\n".join(lines), judge, redactor)


def _is_public(name: str, field: Any) -> bool:
    written = json.dumps(field)
    return not (
        SENSITIVE_NAME.search(f"{name} {written}")
        or any(
            word in written for word in ('"from"', '"value"', "script", "textarea", '"html"', "data-", "meta")
        )
    )


def _rows(config: Config, pages: Sequence[Page], locale: str | None) -> list[Row]:
    spec = compile_spec(config)
    return [row for page in pages for row in Sheet(page, spec.locale or locale).whole.rows(spec.each)]


def _fields(config: Config) -> list[Field]:
    """Less those that come from a run's state, which a stored page does not have."""
    return [each for each in compile_spec(config).fields if each.selection.state_path in (None, "page.url")]


def _records(config: Config, rows: list[Row]) -> list[dict[str, Any]]:
    """With no `default` filled in, so that none can pass for a value."""
    fields = _fields(config)
    return [row.record(fields) for row in rows]


def _faults(
    config: Config, rows: list[Row], broken: BrokenPlacement, old_rows: list[Row], healthy: Records
) -> Iterator[str]:
    old_pages = sum(bool(page) for page, _ in broken.pages)
    usual = len(old_rows) / old_pages * len(broken.now) if old_rows else len(rows)
    if not rows or not usual / 3 <= len(rows) <= usual * 3:
        yield f'"each" matches {len(rows)} rows on {len(broken.now)} pages' + (
            f", and about {usual:.0f} are expected." if usual else "."
        )
        return
    records, fields = _records(config, rows), _fields(config)
    found = dict(
        unlike_healthy(healthy, records, origins_of(page.url for page in broken.now), is_same_pages=True)
    )
    found = Comparison(columns_of(healthy), columns_of(records), []).changes() | found
    was = {each.name: each for each in _fields(broken.config)}
    for field in fields:
        if field.required and (missing := sum(is_blank(record[field.name]) for record in records)):
            found.setdefault(
                field.name, f"it is required, and has no value in {missing} of {len(records)} records"
            )
        elif field.fields is None and _is_struck(rows, field) and not _is_struck(old_rows, was[field.name]):
            found.setdefault(field.name, "it reads a value that the page marks as a former one")
    yield from (f'field "{name}": {fault}.' for name, fault in found.items())
    if not healthy:
        yield from blank_fields(
            [
                {
                    k: v
                    for k, v in each.items()
                    if config["fields"][k] != broken.config["fields"][k] or k in broken.problems
                }
                for each in records
            ]
        )


def _is_struck(rows: list[Row], field: Field) -> bool:
    return any(FORMER in pick.qualifiers for pick in picks(rows, field))


def _changes(old: Config, new: Config, records: tuple[Records, Records, Records]) -> Iterator[Change]:
    healthy, before, after = records
    if old.get("each") != new.get("each"):
        counts = Example(*(f"{len(each)} rows" for each in records))
        yield Change("each", old["each"], new["each"], False, EVIDENCE, (counts,))
    earlier = {later: healthy[at] for at, later in pair_up(healthy, after)}
    for name, field in new["fields"].items():
        if field != old["fields"][name]:
            rows = enumerate(zip(chain(before, repeat({})), after, strict=False))
            examples = (
                Example(earlier.get(at, {}).get(name), one.get(name), other.get(name))
                for at, (one, other) in rows
            )
            yield Change(name, old["fields"][name], field, False, EVIDENCE, tuple(islice(examples, 3)))


async def repair_link(chat: Chat, broken: BrokenPlacement, settings: Settings) -> ConfigPatch:
    """The new selector must lead on wherever the old one did. Raises ModelError."""
    steps = [
        (page, url) for old, page in broken.pages if old and page and (url := next_url(broken.config, old))
    ]
    if not steps or Document(steps[0][0]).is_json:
        raise ModelError(
            "a model can mend only a link to a next page of HTML, and this placement follows none."
        )

    async def judge(answer: Answer) -> ConfigPatch:
        config = await follow_config(answer, broken.now, "the answer")
        for page, target in steps:
            # The last pages of a list that has shrunk have no next one.
            url, is_linked = leads_to(config, page), bool(links_to(page, target))
            if (url != target and is_linked) or (url is None and page is steps[0][0]):
                raise Rejected(
                    f"on {page.url} it leads to {url or 'no page of this site'}, and not to the next one."
                )
        example = Example(steps[0][1], next_url(broken.config, steps[0][0]), leads_to(config, steps[0][0]))
        return ConfigPatch(config, (Change("css", dict(broken.config), config, False, EVIDENCE, (example,)),))

    redactor = Redactor(settings)
    page = snapshot(steps[0][0], redactor, chat.endpoint.page_chars)
    selector = redactor.code(json.dumps(broken.config))
    task = f"{page}\n\nThe selector: {selector}\nIt used to lead to {redactor.text(steps[0][1])}"
    return await prompt_until_accepted(chat, prompts.LINK_REPAIR, task, judge, redactor)
