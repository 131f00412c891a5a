"""The report's bar chart of how many pages were fetched in each stretch of a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, count

from ripper.reports.excerpts import plural
from ripper.reports.html.markup import Markup, card, tag
from ripper.settings.secrets import Secrets
from ripper.store.history import History
from ripper.store.pages import PageStore

MOST_BARS = 60
FEWEST_BARS = 12
_HEIGHT = 100
# The lengths of time that one bar may stand for. Beyond these, it is whole days.
_SECONDS = (
    0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600,
)  # fmt: skip

Times = Callable[[], Iterator[tuple[float, bool]]]  # when, and whether it failed


def timeline(history: History) -> Markup | None:
    """The chart of pages or, for a replay or another run that fetched none, of items."""
    path = history.runs.out.pages(history.run.pages)
    if path.exists() and not history.run.is_replay:
        with closing(PageStore(path, Secrets(), read_only=True)) as pages:
            if drawn := _chart(pages.times, history.run.started, "page"):
                return drawn

    def items() -> Iterator[tuple[float, bool]]:
        return ((each.ended or 0, bool(each.failure_json)) for each in history.items() if each.counted)

    return _chart(items, history.run.started, "item")


def _chart(times: Times, start: float, noun: str) -> Markup | None:
    last = max((when for when, _ in times()), default=None)
    if last is None:
        return None
    span = max(last - start, 0)
    step = next(each for each in chain(_SECONDS, count(86400, 86400)) if span / each < MOST_BARS)
    bars = max(int(span / step) + 1, FEWEST_BARS)
    # A run that is going on may have added some since the first pass.
    counts = Counter(
        (min(int(max(when - start, 0) / step), bars - 1), bool(failed)) for when, failed in times()
    )
    peak = max(counts[at, False] + counts[at, True] for at in range(bars))
    shapes = (_bar(at, counts[at, False], counts[at, True], peak, step, noun) for at in range(bars))
    about = f"{plural(counts.total(), noun)}, at most {peak:,} in {_span(step)}"
    picture = tag(
        "svg",
        shapes,
        viewBox=f"0 0 {bars} {_HEIGHT}",
        preserveAspectRatio="none",
        role="img",
        aria_label=about,
    )
    axis = tag(
        "div",
        (tag("small", _span(step * bars * part) if part else "start") for part in (0, 0.5, 1)),
        class_="axis",
    )
    return card(f"{noun.capitalize()}s over time", tag("div", picture, axis, class_="chart"), note=about)


def _bar(at: int, fine: int, failed: int, peak: int, step: float, noun: str) -> Markup | None:
    if not fine + failed:
        return None
    whole = max(_HEIGHT * (fine + failed) / peak, 2)
    red = max(whole * failed / (fine + failed), 2) if failed else 0  # a single failure must still show
    rects = (
        tag("rect", x=f"{at}.1", y=f"{_HEIGHT - whole:.1f}", width=0.8, height=f"{height:.1f}", class_=kind)
        for kind, height in (("fine", whole), ("failed", red))
        if height
    )
    return tag(
        "g", tag("title", f"From {_span(at * step)}: {plural(fine + failed, noun)}, {failed:,} failed"), rects
    )


def _span(seconds: float) -> str:
    size, unit = (3600, "h") if seconds >= 3600 else (60, "min") if seconds >= 60 else (1, "s")
    return f"{round(seconds / size, 2):g} {unit}"
