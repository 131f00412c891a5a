"""Comparing a run with the last healthy one, and accepting a run as the new baseline.

`find_drift` is what the runner calls. It applies the checks of the other modules to each placement, and
leaves out the changes that an edit to the scraper explains.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from ripper.drift.fields import Comparison, Pair, Record, columns_of, has_fallen, pair_up
from ripper.drift.initial_rates import first_rates, forget_rates
from ripper.drift.ports import paging_change, port_change
from ripper.drift.reextraction import edited_fields, link_change, page_changes
from ripper.drift.roles import usable_role
from ripper.drift.sample import (
    Place,
    Source,
    Steps,
    sample_records,
    sample_size,
    sample_steps,
    steps_of,
)
from ripper.drift.stored_pages import StoredPages
from ripper.drift.values import Share
from ripper.engine.dispatcher import Dispatcher
from ripper.engine.item import canonical
from ripper.engine.node import Config
from ripper.errors import Fault, InputError
from ripper.store.database import writing
from ripper.store.history import History
from ripper.store.runs import Run, Runs

Pages = Mapping[str | None, list[dict[str, Any]]]  # records by the URL of their page
Finding = tuple[Place, str | None, str]  # where, the field if it is about one, and the reason

_SOURCES_OF_ITEMS = ("urls", "crawler", "input", "categories", "baseUrl", "wiki")


@dataclass(frozen=True)
class Drift:
    """One finding. Its fields are the keys of an entry of `drift` in summary.json."""

    placement: str
    field: str | None  # a path such as "specs.key"; None when it is about the whole placement
    reason: str


def find_drift(runs: Runs, run: Run, dispatcher: Dispatcher) -> list[Drift]:
    """How `run` differs from the last healthy run before it. Empty if there is none."""
    baseline = runs.baseline(before=run)
    if baseline is None:
        return []
    found: dict[tuple[Place, str | None], str] = {}
    for place, field, reason in _Detector(runs, baseline, run, dispatcher).findings():
        found.setdefault((place, field), reason)
    return [Drift(place[1], field, reason) for (place, field), reason in found.items()]


def accept(runs: Runs, run_id: int) -> None:
    """Make a finished run the one that later runs are compared with."""
    run = next((each for each in runs.all() if each.id == run_id), None)
    if run is None or run.ended is None:
        cause = f"there is no run {run_id}." if run is None else f"run {run_id} is unfinished."
        raise InputError(Fault(cause, "Only a finished run that `ripper runs` lists can be accepted."))
    runs.set_baseline(run_id)
    with writing(runs.out.path):
        forget_rates(runs.out)


def placements_in(documents: Mapping[str, Any]) -> dict[Place, Mapping[str, Any]]:
    """The placements of a stored run's documents, as JSON."""
    return {(dag, each["name"]): each for dag, document in documents.items() for each in document["nodes"]}


class _Detector:
    """One comparison of a run with its baseline."""

    def __init__(self, runs: Runs, baseline: Run, run: Run, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._runs, self._baseline, self._run = runs, baseline, run
        self._recipes = runs.recipe(baseline.id), runs.recipe(run.id)
        self._was, self._is = (placements_in(recipe.documents) for recipe in self._recipes)
        self._roles = {
            place: usable_role(dispatcher, self._node(place), *self._configs(place)) for place in self._is
        }
        self._limited = run.item_limit is not None
        size = sample_size((runs.summary(baseline.id) or {}).get("succeeded", 0))
        before, now = History(runs, baseline), History(runs, run)
        keys = now.item_keys(size)
        self._steps = steps_of(now, keys)
        self._old_steps = sample_steps(before, size)
        # The first few items of a run with --limit are no fair sample, so they are compared with themselves.
        self._same_items = steps_of(before, keys) if self._limited else {}
        self._old_records, self._records = sample_records(before, now)
        self._rates: dict[str, tuple[Place, str | None, Share, Share]] = {}

    def findings(self) -> list[Finding]:
        """Everything that drifted. Decay and a fall in the total are reported only if nothing else is."""
        found = [each for source in self._old_records.by_source for each in self._record_findings(source)]
        places = [place for place in self._steps if place in self._old_steps and self._is_comparable(place)]
        found += [each for place in places for each in self._port_findings(place)]
        unreached = [
            place for place in self._old_steps.keys() - self._steps.keys() if self._is_comparable(place)
        ]
        found += self._page_findings([*places, *(sorted(unreached) if found else ())])
        # A failing node fails the DAGs around it too, which need not be reported as well.
        found = [each for each in found if self._node(each[0])] or found
        return found or [*self._decay_findings(), *self._total_findings()]

    def _node(self, place: Place) -> str:
        """A placement's node, or "" for a scatter, an embedded DAG or a scatter's one-node body."""
        return str(self._is.get(place, {}).get("node", ""))

    def _configs(self, place: Place) -> tuple[Config, Config]:
        """A placement's config in the baseline, and now."""
        was, now = (placements.get(place, {}).get("config") or {} for placements in (self._was, self._is))
        return was, now

    def _is_comparable(self, place: Place) -> bool:
        """Whether it has the same node in both runs. A crawl's ports vary with the site's size, so never."""
        same_node = self._node(place) == self._was.get(place, {}).get("node", "")
        return same_node and self._roles.get(place) != "crawl"

    def _is_built_in_extractor(self, place: Place) -> bool:
        return self._roles.get(place) == "extract" and self._dispatcher.nodes[self._node(place)].is_built_in

    def _record_findings(self, source: Source) -> Iterator[Finding]:
        """Changes in the fields of one kind of record, and in how many of them a page gives."""
        place = source[:2]
        before, now = self._old_records.by_source[source], self._records.by_source.get(source, {})
        if not self._is_comparable(place) or not now:
            return
        common = [url for url in now if url in before]
        pairs = [pair for url in common for pair in _pairs(before[url], now[url])]
        whole = Comparison(columns_of(_all_records(before)), columns_of(_all_records(now)), pairs)
        ignored = edited_fields(*self._configs(place))
        if self._baseline.fingerprint != self._run.fingerprint and not self._is_built_in_extractor(place):
            ignored |= whole.before.keys() - whole.now.keys()  # its code may have been edited to drop them
        changes = whole.changes(ignored)
        if changes and self._limited and common:
            # The first few items are no fair sample, so the same pages must show the change too.
            same = Comparison(
                columns_of(_all_records({url: before[url] for url in common})), whole.now, pairs
            ).changes(ignored)
            changes = {name: same[name] for name in changes if name in same}
        if changes:
            changes = whole.emptied(ignored) | changes
        yield from ((place, name, reason) for name, reason in changes.items())
        if (reason := _page_size_change(before, now, common, self._limited)) and "" not in ignored:
            yield place, None, reason
        for name in whole.before.keys() & whole.now.keys() - ignored:
            self._note_rate(place, name, whole.before[name].filled, whole.now[name].filled)

    def _port_findings(self, place: Place) -> Iterator[Finding]:
        """Changes in the ports that a placement took."""
        before, now = self._old_steps[place], self._steps[place]
        same = self._same_items.get(place, before)
        if self._roles.get(place) == "follow":
            if paging_change(before.ports, now.ports) and (reason := paging_change(same.ports, now.ports)):
                yield place, None, reason
            return
        self._note_rate(place, None, _success_share(before), _success_share(now))
        change = port_change(before.ports, now.ports)
        if change is None or port_change(same.ports, now.ports) is None:
            return
        named = [name for name in now.failed_fields if name] if change[0] == "error" else []
        for name in named or [""]:
            error = now.errors.get(name) if change[0] == "error" else None
            yield place, name or None, f"{change[1]}: {error:.200}" if error else change[1]

    def _page_findings(self, places: list[Place]) -> Iterator[Finding]:
        """Changes in the elements that selectors pick, found by reading a few stored pages again."""
        places = [place for place in places if self._roles.get(place) in ("extract", "follow")]
        locale = self._recipes[1].settings.get("locale")
        with (
            closing(StoredPages(self._runs.out, self._baseline)) as old,
            closing(StoredPages(self._runs.out, self._run)) as new,
        ):
            for place in places:
                before, now = self._same_items.get(place, self._old_steps[place]), self._steps.get(place)
                if now is None:
                    # Control did not get here, but the pages may have been fetched.
                    read = {url for steps in self._steps.values() for url in steps.pages}
                    now = Steps(pages={url: "unreached" for url in before.pages if url in read})
                if self._roles[place] == "follow":
                    if reason := link_change(self._configs(place), before, now, old, new):
                        yield place, None, reason
                    continue
                changes = page_changes(self._configs(place), (before, now), (old, new), locale)
                yield from ((place, name, reason) for name, reason in changes.items())

    def _note_rate(self, place: Place, field: str | None, before: Share, now: Share) -> None:
        """Keep a fill or success rate for the decay check, under a name that changes with its selector."""
        config = self._configs(place)[0]
        if before.total >= 10 and before.rate >= 0.6:
            fields = config.get("fields")
            made = fields.get(field.partition(".")[0]) if field and isinstance(fields, Mapping) else config
            name = blake2b(canonical([place, field, made]), digest_size=8).hexdigest()
            self._rates[name] = place, field, before, now

    def _decay_findings(self) -> Iterator[Finding]:
        """Rates that have fallen far since they were first recorded."""
        first = first_rates(self._runs.out, {name: rate[2] for name, rate in self._rates.items()})
        for name, (place, field, _, now) in self._rates.items():
            if not self._limited and first[name].rate - now.rate >= 0.25 and has_fallen(first[name], now):
                what = f"filled in {now} records" if field else f"went well {now} times"
                yield place, field, f"has decayed over several runs: {what}, at first {first[name]}"

    def _total_findings(self) -> Iterator[Finding]:
        """Far fewer records from the same documents and input, as when a crawl loses its way."""
        was, now = (recipe.settings for recipe in self._recipes)
        same = self._baseline.fingerprint == self._run.fingerprint and not self._limited
        if not same or now.get("urlsFile") or now.get("itemsFile"):
            return
        before, total = self._old_records.total, self._records.total
        if all(was.get(key) == now.get(key) for key in _SOURCES_OF_ITEMS) and _has_shrunk(before, total):
            source = next(iter(self._old_records.by_source))
            yield source[:2], None, f"made {total:,} records in all, was {before:,}"


def _all_records(pages: Pages) -> list[Record]:
    return [record for records in pages.values() for record in records]


def _pairs(before: list[dict[str, Any]], now: list[dict[str, Any]]) -> Iterator[Pair]:
    return ((before[one], now[other]) for one, other in pair_up(before, now))


def _success_share(steps: Steps) -> Share:
    ports = steps.ports
    return Share(ports["error"] + ports["empty"] + ports["invalid"], ports.total()).rest


def _has_shrunk(before: float, now: float) -> bool:
    """Whether a count fell to 40% or less, and by over three standard deviations of the difference."""
    return now <= 0.4 * before and (before - now) ** 2 > 9 * (before + now)


def _page_size_change(before: Pages, now: Pages, common: list[str | None], limited: bool) -> str | None:
    """The reason to give if the number of records for each page has changed greatly."""
    urls = [url for url in common if url is not None]
    if not urls and (limited or None in now):
        return None
    was, size = ([len(pages[url]) for url in urls or pages] for pages in (before, now))
    mean, now_mean = sum(was) / len(was), sum(size) / len(size)
    pages = min(len(was), len(size))
    one_left = max(size) == 1 and min(was) >= 4
    if one_left or _has_shrunk(mean * pages, now_mean * pages) or _has_shrunk(now_mean * pages, mean * pages):
        return f"gives {now_mean:.3g} records a page, was {mean:.3g}"
    return None
