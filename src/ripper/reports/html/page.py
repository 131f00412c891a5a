"""The report's page. Its sections are in the order that a reader needs them: what went wrong comes first."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from importlib.resources import files

from ripper.graph.model import SingleNode
from ripper.graph.parser import read_value
from ripper.reports.excerpts import as_drift
from ripper.reports.html.failures import failures_card
from ripper.reports.html.graphs import graphs_card
from ripper.reports.html.markup import Content, Markup, badge, clipped, more, tag
from ripper.reports.html.records import records_cards
from ripper.reports.html.sources import Sources
from ripper.reports.html.steps import StepsCard
from ripper.reports.html.survey import survey_items
from ripper.reports.html.timeline import timeline
from ripper.reports.html.times import placements_card, run_seconds, time_card
from ripper.reports.run_list import Overview, overview
from ripper.runner.durations import duration
from ripper.stepgraph.conversion import STEP_NODE
from ripper.store.history import History

DRIFT_SHOWN = 20
NAMES_SHOWN = 12
LONGEST_NOTICE = 1000
LONGEST_DRIFT = 400
# Frames inherit this policy, and a snapshot's looks are in its own <style> elements.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"


def _styles() -> str:
    return "".join((files(__package__) / name).read_text("utf-8") for name in ("colours.css", "report.css"))


def page_of(history: History) -> str:
    """The whole report of a run, as HTML."""
    run, summary = overview(history), history.runs.summary(history.run.id) or {}
    documents = history.runs.recipe(run.run).documents
    dags = [dag for each in reversed(list(documents.values())) if (dag := read_value(each, "")[0])]
    browser_steps = {
        (dag.name, each.name)
        for dag in dags
        for each in dag.nodes
        if isinstance(each, SingleNode) and each.node == STEP_NODE
    }
    items, name = survey_items(history, browser_steps), list(documents)[-1]
    names, sources = history.record_names(), Sources(history)
    measured = history.runs.traffic(run.run).seconds
    seconds = run_seconds(measured, run.seconds)
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", name="color-scheme", content="light dark"),
        tag("title", f"{name}: run {run.run}"),
        tag("style", Markup(_styles())),
    )
    body = (
        _top(name, run, seconds),
        _notices(run, summary.get("hint"), sources),
        _tiles(run, history.output_total("files"), history.skipped()),
        failures_card(history, items, sources),
        StepsCard(history, browser_steps, sources).render(items),
        graphs_card(dags, items),
        timeline(history),
        tag("div", time_card(measured, seconds), placements_card(dags, items), class_="columns even"),
        (records_cards(history, each, run, len(names) > 1, sources) for each in names[:NAMES_SHOWN]),
        more(
            len(names),
            NAMES_SHOWN,
            "record name",
            (", ".join(names[NAMES_SHOWN:]), ". ", sources.records("NAME")),
        ),
    )
    return f"<!doctype html>\n{tag('html', tag('head', head), tag('body', tag('main', body)), lang='en')}\n"


def _top(name: str, run: Overview, seconds: float | None) -> Markup:
    facts = [f"Run {run.run}", f"started {run.started[:16].replace('T', ' ')}"]
    if seconds is not None:
        facts.append(f"took {duration(seconds)}{' so far' * (run.outcome == 'unfinished')}")
    if run.replay_of:
        facts.append(f"a replay of run {run.replay_of}")
    if run.limit:
        facts.append(f"--limit {run.limit}")
    drifted = badge("skipped", "drifted") if run.drift else None
    held = badge("skipped", "not published") if run.held else None
    title = tag("div", tag("h1", name), badge(run.outcome), held, drifted, class_="title")
    return tag("header", title, tag("p", " · ".join(facts), class_="note"))


def _notices(run: Overview, hint: str | None, sources: Sources) -> Iterator[Markup]:
    if run.error:
        yield tag("p", clipped(run.error, LONGEST_NOTICE, sources.run()), class_="problem")
    if run.held:
        reasons = "; ".join("it failed" if reason == run.error else reason for reason in run.held)
        told = clipped(f"Not published: {reasons}.", LONGEST_NOTICE, sources.run())
        yield tag("p", told, _way_to_publish(sources), class_="notice")
    if run.outcome == "unfinished":
        yield tag(
            "p", "This run is going on, or was interrupted. These are its results so far.", class_="notice"
        )
    elif hint:
        yield tag("p", f"No records: {hint}", class_="notice")
    if run.drift:
        told = (clipped(as_drift(each), LONGEST_DRIFT, sources.run()) for each in run.drift[:DRIFT_SHOWN])
        yield tag(
            "div",
            tag("strong", "It differs from the last good run before it"),
            tag("ul", (tag("li", each) for each in told)),
            more(len(run.drift), DRIFT_SHOWN, "difference", sources.run()),
            tag("p", sources.command("repair", *sources.script, of_run=False), " tries to mend it.")
            if run.held
            else None,
            class_="notice",
        )


def _way_to_publish(sources: Sources) -> Content:
    if not sources.may_be_accepted:
        return None
    return " ", sources.command("runs", *sources.script, "--accept"), " publishes it as it is."


def _tiles(run: Overview, files: int, skipped: Mapping[str, int]) -> Markup:
    counts = {
        **({"succeeded": run.succeeded} if run.succeeded or not run.records else {}),
        "failed": run.failed,
        "records": run.records,
        **({"files": files} if files else {}),
        "requests": run.requests,
    }
    counts |= {f"skipped: {reason}": count for reason, count in skipped.items()}
    tiles = (
        tag(
            "div",
            tag("dt", name),
            tag("dd", f"{count:,}"),
            class_="card bad" if name == "failed" and count else "card",
        )
        for name, count in counts.items()
    )
    return tag("dl", tiles, class_="tiles")
