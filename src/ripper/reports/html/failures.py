"""The report's section on failures: grouped by cause, the commonest first, each with a few examples."""

from __future__ import annotations

import sys

from ripper.engine.protocols import Failure
from ripper.reports.causes import MOST_CAUSES, Cause, message_of
from ripper.reports.excerpts import as_item, cut, plural
from ripper.reports.html.markup import Content, Markup, badge, card, clipped, more, tag
from ripper.reports.html.sources import Sources
from ripper.reports.html.survey import ItemSurvey
from ripper.store.history import History

CAUSES_SHOWN = 20
LONGEST_MESSAGE = 400
LONGEST_ITEM = 400


def failures_card(history: History, items: ItemSurvey, sources: Sources) -> Markup | None:
    causes = items.causes.commonest_first()
    if not causes:
        return None
    source, shown = sources.failures(), causes[:CAUSES_SHOWN]
    groups = (_group(history, cause, source, is_open=not at) for at, cause in enumerate(shown))
    total = sum(cause.count for cause in causes)
    rest = more(total, sum(cause.count for cause in shown), "failure", ("they have other causes. ", source))
    kinds = f"over {MOST_CAUSES} causes" if len(causes) > MOST_CAUSES else plural(len(causes), "cause")
    return card("Failures", tag("div", groups, class_="causes"), rest, note=f"{total:,}, with {kinds}")


def _group(history: History, cause: Cause, source: Content, *, is_open: bool) -> Markup:
    message = message_of(cause.examples[0])
    is_shared = cause.is_uniform and len(message) <= LONGEST_MESSAGE
    summary = tag(
        "summary",
        badge("failed", f"{cause.count:,}"),
        tag("span", message if is_shared else cut(cause.gist), class_="gist"),
        tag("span", f"{cause.kind} at {cause.placement}", class_="tag"),
    )
    examples = (_example(history, each, source, with_message=not is_shared) for each in cause.examples)
    rest = more(cause.count, len(cause.examples), "failure", source)
    return tag(
        "details", summary, tag("ul", examples, rest and tag("li", rest)), open="" if is_open else None
    )


def _example(history: History, failure: Failure, source: Content, *, with_message: bool) -> Markup:
    link = history.link(failure.item) if isinstance(failure.item, str) else None
    referrer = (link and link.referrer) or failure.referrer
    return tag(
        "li",
        tag("code", clipped(as_item(failure.item, sys.maxsize), LONGEST_ITEM, source)),
        tag("small", clipped(message_of(failure), LONGEST_MESSAGE, source)) if with_message else None,
        tag("small", "linked from ", clipped(referrer, LONGEST_ITEM, source)) if referrer else None,
    )
