"""The report's section on failures: grouped by cause, the commonest first, each with a few examples."""

from __future__ import annotations

from ripper.engine.protocols import Failure
from ripper.http.outages import without_place
from ripper.reports.causes import Cause
from ripper.reports.excerpts import as_item, cut, plural
from ripper.reports.html.markup import Markup, badge, card, more, tag
from ripper.reports.html.survey import ItemSurvey
from ripper.store.history import History

CAUSES_SHOWN = 20


def failures_card(history: History, items: ItemSurvey) -> Markup | None:
    causes = items.causes.commonest_first()
    if not causes:
        return None
    groups = (_group(history, cause, is_open=not at) for at, cause in enumerate(causes[:CAUSES_SHOWN]))
    rest = more(len(causes), CAUSES_SHOWN, " causes")
    return card("Failures", tag("div", groups, class_="causes"), rest, note=plural(len(causes), "cause"))


def _group(history: History, cause: Cause, *, is_open: bool) -> Markup:
    first, messages = cause.examples[0], set(map(_message, cause.examples))
    title = messages.pop() if len(messages) == 1 else cut(cause.gist)
    summary = tag(
        "summary",
        badge("failed", f"{cause.count:,}"),
        tag("span", title, class_="gist"),
        tag("span", f"{first.kind} at {first.placement}", class_="tag"),
    )
    rest = more(cause.count, len(cause.examples))
    examples = tag(
        "ul", (_example(history, each, title) for each in cause.examples), rest and tag("li", rest)
    )
    return tag("details", summary, examples, open="" if is_open else None)


def _message(failure: Failure) -> str:
    return cut(without_place(failure.message, str(failure.item)), 400)


def _example(history: History, failure: Failure, title: str) -> Markup:
    link = history.link(failure.item) if isinstance(failure.item, str) else None
    notes = [] if _message(failure) == title else [_message(failure)]
    if referrer := (link and link.referrer) or failure.referrer:
        notes.append(f"linked from {cut(referrer)}")
    return tag("li", tag("code", as_item(failure.item)), tag("small", " · ".join(notes)))
