"""The report's two tables of time: the run's own, by what it went on, and that of each placement."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ripper.graph.model import DAG, SingleNode
from ripper.reports.html.markup import Markup, bar, card, figure, percent, table, tag
from ripper.reports.html.survey import ItemSurvey
from ripper.runner.durations import duration
from ripper.store.traffic import TimeUse

_NAMES = {
    TimeUse.FETCHING: ("Fetching", ""),
    TimeUse.PACED: (
        "Fetching, with the next request held back",
        "by rateLimitMs, a Crawl-delay or a slowdown",
    ),
    TimeUse.RATE_LIMIT: ("Waiting: rate limit", "rateLimitMs and jitterMs, or Wikimedia's limits"),
    TimeUse.CRAWL_DELAY: ("Waiting: Crawl-delay", "asked for in robots.txt"),
    TimeUse.RETRY_AFTER: ("Waiting: Retry-After", "a pause that the site asked for"),
    TimeUse.BACK_OFF: ("Waiting: back-off", "before a retry, or after a 429, a 503 or a block"),
    TimeUse.OUTAGE: ("Waiting: outage", "for a site that was down"),
    TimeUse.WORKING: ("Other work", "starting, parsing, nodes, the browser and writing"),
}


def run_seconds(measured: Mapping[TimeUse, float], last_part: float | None) -> float | None:
    """How long a run has taken. `last_part` is its summary's figure, which begins again at a resume."""
    return max(sum(measured.values()), last_part or 0) if measured else last_part


def time_card(measured: Mapping[TimeUse, float], total: float | None) -> Markup | None:
    """None for a run that was not measured: one of an earlier release, or one too short."""
    if not measured or not total:
        return None
    parts: dict[TimeUse, float] = {
        use: seconds for use, seconds in measured.items() if seconds and use is not TimeUse.WORKING
    }
    parts[TimeUse.WORKING] = max(0.0, total - sum(parts.values()))
    rows = (
        (
            tag("td", _NAMES[use][0], " ", tag("small", _NAMES[use][1])),
            tag("td", bar(seconds / total)),
            figure(_length(seconds)),
            figure(percent(seconds, total)),
        )
        for use, seconds in sorted(parts.items(), key=lambda part: -part[1])
    )
    shares = table(("Spent on", "", "Time", "Share"), rows, figures=2, class_="times")
    return card("Where the time went", shares, note=f"{duration(total)} in all, sampled")


def placements_card(dags: list[DAG], items: ItemSurvey) -> Markup | None:
    """Every node that ran. Scatters and embedded DAGs are left out, as their time is that of their nodes."""
    around = {(dag.name, each.name) for dag in dags for each in dag.nodes if not isinstance(each, SingleNode)}
    entries: Counter[tuple[str, str]] = Counter()
    for dag, ports in items.ports.items():
        for (placement, _), count in ports.items():
            entries[dag, placement] += count
    rows = [
        (
            tag("td", place[1], " ", tag("small", place[0])),
            figure(f"{entries[place]:,}"),
            figure(_length(items.ms[place] / entries[place] / 1000)),
            figure(_length(items.ms[place] / 1000)),
        )
        for place in sorted(entries.keys() - around, key=lambda place: (-items.ms[place], place))
    ]
    if not rows:
        return None
    timings = table(("Placement", "Entries", "Mean", "Total"), rows, figures=3, class_="scroll placements")
    note = "With waiting, but not a crawl's own fetching. Items overlap, so totals can exceed the run."
    return card("Time by placement", timings, note=note)


def _length(seconds: float) -> str:
    return duration(seconds) if seconds >= 1 else f"{seconds * 1000:.{int(seconds < 0.01)}f} ms"
