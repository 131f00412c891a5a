"""Runs, stories and diffs as lines for a person. However large the run, they stay a few screens long."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ripper.engine.protocols import TraceEntry
from ripper.reports.changes import FieldChange
from ripper.reports.diff import Diff, Entry
from ripper.reports.divergence import Divergence, Paths
from ripper.reports.excerpts import as_drift, as_item, as_pair, as_value, cut, plural
from ripper.reports.item_trace import ItemTrace, LinkOrigin, Passage
from ripper.reports.run_list import Overview
from ripper.runner.durations import duration
from ripper.runner.replay import UNREACHED

SHOWN = 10
STEPS_SHOWN = 40
LINES_OF_A_RECORD = 60
_SKIPS = {
    "robots": "robots.txt forbids it",
    "not-html": "it is not HTML, and no crawler.target asks for it",
    "redirect": "it redirects out of the crawl's scope",
    "sitemap": "it is a sitemap that could not be read",
    UNREACHED: "the replayed run stopped before it",
}


def _table(rows: Sequence[Sequence[str]], right: Iterable[int], indent: str = "") -> Iterator[str]:
    widths, figures = [max(map(len, column)) for column in zip(*rows, strict=True)], set(right)
    for row in rows:
        cells = (
            cell.rjust(widths[at]) if at in figures else cell.ljust(widths[at]) for at, cell in enumerate(row)
        )
        yield (indent + "  ".join(cells)).rstrip()


def _rest(total: int, shown: int, indent: str = "  ") -> Iterator[str]:
    if total > shown:
        yield f"{indent}and {total - shown:,} more (--json has all)"


def runs(overviews: Sequence[Overview]) -> Iterator[str]:
    rows = [["run", "started", "took", "outcome", "succeeded", "failed", "records", "requests", ""]]
    for each in overviews:
        notes = [f"replay of {each.replay_of}"] if each.replay_of else []
        notes += [f"--limit {each.limit}"] * bool(each.limit) + ["baseline"] * each.baseline
        notes += ["drifted"] * bool(each.drift)
        took = "" if each.seconds is None else duration(each.seconds)
        counts = (f"{count:,}" for count in (each.succeeded, each.failed, each.records, each.requests))
        rows.append(
            [
                str(each.run),
                each.started[:19].replace("T", " "),
                took,
                each.outcome,
                *counts,
                ", ".join(notes),
            ]
        )
    yield from _table(rows, (0, 2, 4, 5, 6, 7))
    last = overviews[-1]
    if last.error:
        yield f"Run {last.run} failed: {cut(last.error)}"
    if not last.baseline:
        yield from (f"Run {last.run} drifted: {cut(as_drift(each))}" for each in last.drift[:SHOWN])


def story(told: ItemTrace) -> Iterator[str]:
    if not told.found:
        yield f"Run {told.run} never came across {cut(told.asked)}"
        yield from ["Did you mean:"] * bool(told.near) + [f"  {cut(each)}" for each in told.near]
        return
    yield f"Run {told.run}: {cut(told.asked)}"
    for link in told.links[:SHOWN]:
        yield from _link(link, named=link.url != told.asked)
    skipped = any(link.skipped == "robots" for link in told.links)
    for hop in (each for each in told.requests if each.status or not skipped):
        size = f", {hop.bytes:,} bytes" if hop.bytes else ""
        yield f"  {cut(hop.answer)}{size}" + (
            f": {cut(hop.url)}" if len(told.requests) > 1 or hop.url != told.asked else ""
        )
    for passage in told.items[:SHOWN]:
        yield from _passage(passage)
    yield from _rest(len(told.items), SHOWN, "")
    if not told.items and not any(link.skipped for link in told.links):
        followed = (
            "It was read, but no item came of it." if told.requests else "The run ended before it came to it."
        )
        yield f"  {followed}" + " A crawl collects only what matches crawler.target." * bool(
            told.links and told.requests
        )


def _link(link: LinkOrigin, *, named: bool) -> Iterator[str]:
    subject = f"{cut(link.url)} is " if named else ""
    if link.referrer or link.skipped != UNREACHED:
        yield f"  {subject}linked from {cut(link.referrer)}" if link.referrer else f"  {subject}a start URL"
    if link.skipped and link.skipped.startswith("redirects to"):
        yield f"  {cut(link.skipped)}"
    elif link.skipped:
        yield f"  skipped: {cut(_SKIPS.get(link.skipped, f'it {link.skipped}'))}"


def _passage(passage: Passage) -> Iterator[str]:
    owner = "The entry DAG" if passage.item is None else f"Item {as_item(passage.item)}"
    yield ""
    yield f"{owner}{'' if passage.whole else ', on this page'}: {passage.outcome}"
    steps = passage.steps
    if len(steps) > STEPS_SHOWN:  # the end is where it went wrong
        yield f"  {plural(len(steps) - STEPS_SHOWN, 'earlier step')} (--json has all), then:"
    yield from _table([_step(step) for step in steps[-STEPS_SHOWN:]], (2,), "  ")
    if failure := passage.failure:
        yield f'  failed at "{failure.placement}" ({failure.kind}): {cut(failure.message, 600)}'
    for record in passage.records[:SHOWN]:
        if len(passage.records) > 1:
            yield f"  {record.name}: {as_value(record.value)}"
            continue
        lines = f"{record.name}: {json.dumps(record.value, indent=2, ensure_ascii=False)}".split("\n")
        yield from (f"  {cut(line)}" for line in lines[:LINES_OF_A_RECORD])
        yield from _rest(len(lines), LINES_OF_A_RECORD)
    yield from _rest(len(passage.records), SHOWN)


def _step(step: TraceEntry) -> list[str]:
    detail = step.detail or {}
    note = detail.get("error") or (
        as_value(detail["result"]) if "result" in detail else " ".join(detail.get("pages", ()))
    )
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
        yield f"Fields that changed: {', '.join(listed)}" + f", and {len(columns) - SHOWN:,} more" * (
            len(columns) > SHOWN
        )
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
    yield f"Paths: {', '.join(parts + ['none diverged'] * (not paths.diverged) or ['all diverged'])}"
    for each in paths.diverged[:SHOWN]:
        who = "the entry DAG" if each.examples == [None] else plural(each.items, "item")
        yield f'  {who} diverged at "{each.placement}" of {each.dag}: {_turn(each)}'
        example = [] if each.examples == [None] else [f"such as {as_item(each.examples[0])}"]
        if words := example + ([cut(each.error)] if each.error else []):
            yield f"      {': '.join(words)}"
    yield from _rest(len(paths.diverged), SHOWN)


def _turn(divergence: Divergence) -> str:
    if divergence.before is None:
        return f"now goes there, and takes {divergence.after}"
    return f"{divergence.before} -> {divergence.after}" if divergence.after else "now ends before it"


def _entry(entry: Entry, sign: str) -> Iterator[str]:
    name = "" if entry.name == "records" else f"{entry.name}: "
    if not entry.fields:
        yield f"  {sign} {name}{as_value(entry.record)}"
        return
    known_by = ", ".join(map(as_item, entry.key)) if entry.key else "  ".join(_marks(entry))
    yield f"  {sign} {name}{cut(known_by or as_value(entry.record))}"
    yield from (f"      {_change(each)}" for each in entry.fields[:SHOWN])
    yield from _rest(len(entry.fields), SHOWN, "      ")


def _marks(entry: Entry) -> list[str]:
    """Its page and, since that may have many rows, its first text that stayed the same."""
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
    return (
        f"{field}{change.change} {as_value(change.after if change.change == 'added' else change.before, 160)}"
    )
