"""The output of `ripper runs`, `show`, `failures` and `diff` for a person, as lines to print.

However large the run, all but `failures` stay a few screens long. `json_view` gives all of it.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from ripper.engine.protocols import Failure, TraceEntry
from ripper.reports.causes import message_of
from ripper.reports.diff import Diff, FieldChange, RecordChange
from ripper.reports.divergence import Divergence, Paths
from ripper.reports.excerpts import as_drift, as_item, as_pair, as_value, cut, plural
from ripper.reports.item_trace import ItemPath, ItemTrace, LinkOrigin
from ripper.reports.run_list import Overview
from ripper.runner.durations import duration
from ripper.runner.replay import UNREACHED
from ripper.store.effects import LEFT_OUT, ROWS_KEPT

SHOWN = 10
STEPS_SHOWN = 40
LINES_OF_A_RECORD = 60
_SKIPS = {
    "robots": "robots.txt forbids it",
    "not-html": "it is not HTML, and no crawler.target asks for it",
    "redirect": "it redirects out of the crawl's scope",
    "sitemap": "it is a sitemap that could not be read",
    "tracking": "only tracking parameters set it apart",
    "session-id": "only a session id sets it apart",
    "canonical": "it has the content of another page, and a canonical link joins them",
    "query": "it has the content of a URL that differs only in its query",
    "page-number": "it has the content of a URL that differs only in its page number",
    "www": "it has the content of a URL that differs by www.",
    "trap": "it leads on without end: its path repeats itself, or its series has long shown nothing new",
    "alias": "it redirects to a page that another link leads to",
    UNREACHED: "the replayed run stopped before it",
}


def _table(rows: Sequence[Sequence[str]], right: Iterable[int], indent: str = "") -> Iterator[str]:
    """Rows in aligned columns. `right` gives the numbers of the columns to align on the right."""
    widths, figures = [max(map(len, column)) for column in zip(*rows, strict=True)], set(right)
    for row in rows:
        cells = (
            cell.rjust(widths[at]) if at in figures else cell.ljust(widths[at]) for at, cell in enumerate(row)
        )
        yield (indent + "  ".join(cells)).rstrip()


def _rest(total: int, shown: int, indent: str = "  ") -> Iterator[str]:
    """The line that says how many were left out, if any were."""
    if total > shown:
        yield f"{indent}and {total - shown:,} more (--json has all)"


def failures(listed: Iterable[Failure]) -> Iterator[str]:
    """One whole line for each, so that they can be counted and searched."""
    for each in listed:
        message = cut(message_of(each), sys.maxsize)
        referrer = f" (linked from {each.referrer})" if each.referrer else ""
        yield f"{as_item(each.item, sys.maxsize)}: {each.kind} at {each.placement}: {message}{referrer}"


def runs(overviews: Sequence[Overview]) -> Iterator[str]:
    rows = [["run", "started", "took", "outcome", "succeeded", "failed", "records", "requests", ""]]
    for each in overviews:
        started = each.started[:19].replace("T", " ")
        took = "" if each.seconds is None else duration(each.seconds)
        counts = [f"{count:,}" for count in (each.succeeded, each.failed, each.records, each.requests)]
        if each.records and not each.succeeded:
            counts[0] = "-"  # it has no scatter, and so no items
        rows.append([str(each.run), started, took, each.outcome, *counts, ", ".join(_run_notes(each))])
    yield from _table(rows, (0, 2, 4, 5, 6, 7))
    last = overviews[-1]
    if last.error:
        yield f"Run {last.run} failed: {cut(last.error)}"
    yield from (f"Run {last.run} is not published: {cut(each)}" for each in last.held if each != last.error)
    if not last.baseline:
        yield from (f"Run {last.run} drifted: {cut(as_drift(each))}" for each in last.drift[:SHOWN])


def _run_notes(run: Overview) -> Iterator[str]:
    if run.replay_of:
        yield f"replay of {run.replay_of}"
    if run.limit:
        yield f"--limit {run.limit}"
    if run.published:
        yield "published"
    if run.held and not run.limit:
        yield "held"
    if run.baseline:
        yield "baseline"
    if run.drift:
        yield "drifted"


def item_trace(trace: ItemTrace) -> Iterator[str]:
    if not trace.found:
        yield f"Run {trace.run} never came across {cut(trace.query)}"
        if trace.near:
            yield "Did you mean:"
        yield from (f"  {cut(each)}" for each in trace.near)
        return
    yield f"Run {trace.run}: {cut(trace.query)}"
    for link in trace.links[:SHOWN]:
        yield from _link(link, named=link.url != trace.query)
    forbidden = any(link.skipped == "robots" for link in trace.links)  # then `_link` has said so already
    for hop in (each for each in trace.requests if each.status or not forbidden):
        size = f", {hop.bytes:,} bytes" if hop.bytes else ""
        url = f": {cut(hop.url)}" if len(trace.requests) > 1 or hop.url != trace.query else ""
        yield f"  {cut(hop.outcome)}{size}{url}"
    for path in trace.items[:SHOWN]:
        yield from _item_path(path)
    yield from _rest(len(trace.items), SHOWN, "")
    if trace.items or any(link.skipped for link in trace.links):
        return
    if trace.requests:
        why = " A crawl collects only what matches crawler.target." if trace.links else ""
        yield f"  It was read, but no item came of it.{why}"
    else:
        yield "  The run ended before it came to it."


def _link(link: LinkOrigin, *, named: bool) -> Iterator[str]:
    subject = f"{cut(link.url)} is " if named else ""
    if link.referrer or link.skipped != UNREACHED:
        yield f"  {subject}linked from {cut(link.referrer)}" if link.referrer else f"  {subject}a start URL"
    if link.skipped and link.skipped.startswith("redirects to"):
        yield f"  {cut(link.skipped)}"
    elif link.skipped:
        yield f"  skipped: {cut(_SKIPS.get(link.skipped, f'it {link.skipped}'))}"
    if link.original:
        yield f"  a repeat of {cut(link.original)}"


def _item_path(path: ItemPath) -> Iterator[str]:
    owner = "The entry DAG" if path.item is None else f"Item {as_item(path.item)}"
    yield ""
    yield f"{owner}{'' if path.whole else ', on this page'}: {path.outcome}"
    steps = path.steps
    if len(steps) > STEPS_SHOWN:  # the end is where it went wrong
        yield f"  {plural(len(steps) - STEPS_SHOWN, 'earlier step')} (--json has all), then:"
    yield from _table([_step(step) for step in steps[-STEPS_SHOWN:]], (2,), "  ")
    if failure := path.failure:
        yield f'  failed at "{failure.placement}" ({failure.kind}): {cut(failure.message, 600)}'
    for record in path.records[:SHOWN]:
        if len(path.records) > 1:
            yield f"  {record.name}: {as_value(record.value)}"
            continue
        lines = f"{record.name}: {json.dumps(record.value, indent=2, ensure_ascii=False)}".split("\n")
        yield from (f"  {cut(line)}" for line in lines[:LINES_OF_A_RECORD])
        yield from _rest(len(lines), LINES_OF_A_RECORD)
    yield from _rest(len(path.records), SHOWN)


def left_out_note(detail: Mapping[str, Any]) -> str:
    """What an extraction's trace says of its `where`, or "" if that left nothing out."""
    count = detail.get(LEFT_OUT)
    return f"{count:,} of {count + detail.get(ROWS_KEPT, 0):,} left out (where)" if count else ""


def _step(step: TraceEntry) -> list[str]:
    detail = step.detail or {}
    note = detail.get("error") or (
        as_value(detail["result"]) if "result" in detail else " ".join(detail.get("pages", ()))
    )
    note = note or left_out_note(detail)
    tries = f"({detail['tries']} tries) " if "tries" in detail else ""
    return [f"{step.dag} {step.placement}", f"-> {step.port}", f"{step.ms:,.0f} ms", cut(f"{tries}{note}")]


def diff(found: Diff) -> Iterator[str]:
    counts = found.counts
    yield f"Records from run {found.before.id} to run {found.after.id}: " + ", ".join(
        f"{count:,} {kind}" for kind, count in counts.items()
    )
    if columns := found.columns():
        listed = [
            f"{cut(name, 60) or '(the record)'} ({count:,})" for name, count in islice(columns.items(), SHOWN)
        ]
        if len(columns) > SHOWN:
            listed.append(f"and {len(columns) - SHOWN:,} more")
        yield f"Fields that changed: {', '.join(listed)}"
    yield from _paths(found.paths, found.before.id, found.after.id)
    for kind, sign, entries in (
        ("added", "+", found.added),
        ("removed", "-", found.removed),
        ("changed", "~", found.changed),
    ):
        if counts[kind]:
            yield from ("", f"{kind.capitalize()}:")
        for entry in islice(entries(), SHOWN):
            yield from _entry(entry, sign)
        yield from _rest(counts[kind], SHOWN)


def _paths(paths: Paths, before: int, after: int) -> Iterator[str]:
    parts = [f"{plural(paths.same, 'item')} went the same way"] if paths.same else []
    parts += [
        f"{count:,} only in run {run}"
        for count, run in ((paths.only_before, before), (paths.only_after, after))
        if count
    ]
    if not paths.diverged:
        parts.append("none diverged")
    yield f"Paths: {', '.join(parts) or 'all diverged'}"
    for each in paths.diverged[:SHOWN]:
        who = "the entry DAG" if each.examples == [None] else plural(each.items, "item")
        yield f'  {who} diverged at "{each.placement}" of {each.dag}: {_port_change(each)}'
        example = [] if each.examples == [None] else [f"such as {as_item(each.examples[0])}"]
        if words := example + ([cut(each.error)] if each.error else []):
            yield f"      {': '.join(words)}"
    yield from _rest(len(paths.diverged), SHOWN)


def _port_change(divergence: Divergence) -> str:
    if divergence.before is None:
        return f"now goes there, and takes {divergence.after}"
    return f"{divergence.before} -> {divergence.after}" if divergence.after else "now ends before it"


def _entry(entry: RecordChange, sign: str) -> Iterator[str]:
    name = "" if entry.name == "records" else f"{entry.name}: "
    if not entry.fields:
        yield f"  {sign} {name}{as_value(entry.record)}"
        return
    known_by = ", ".join(map(as_item, entry.key)) if entry.key else "  ".join(_identifying_texts(entry))
    yield f"  {sign} {name}{cut(known_by or as_value(entry.record))}"
    yield from (f"      {_change(each)}" for each in entry.fields[:SHOWN])
    yield from _rest(len(entry.fields), SHOWN, "      ")


def _identifying_texts(entry: RecordChange) -> list[str]:
    """A record's URL and, since a page may have many rows, its first text that stayed the same."""
    changed = {each.field for each in entry.fields}
    fields = entry.record.items() if isinstance(entry.record, dict) else ()
    texts = (
        value
        for name, value in fields
        if isinstance(value, str) and name not in changed and value != entry.url
    )
    return [*filter(None, [entry.url]), *(as_value(each, 60) for each in islice(texts, 1))]


def _change(change: FieldChange) -> str:
    field = f"{cut(change.field, 80)}: " if change.field else ""
    if change.change == "changed":
        return field + " -> ".join(as_pair(change.before, change.after, 80))
    value = change.after if change.change == "added" else change.before
    return f"{field}{change.change} {as_value(value, 160)}"
