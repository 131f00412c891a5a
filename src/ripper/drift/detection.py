"""Comparing a run with the last good one.

`find_drift` is what the runner calls. It applies the checks of the other modules to each placement, and
leaves out the changes that an edit to the scraper explains. Each finding has a weight, by which the runner
decides whether it holds the run back.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from hashlib import blake2b
from itertools import islice
from typing import Any, NamedTuple

from ripper.drift.derived import clock_fields, composed_fields
from ripper.drift.fields import (
    ALWAYS,
    Comparison,
    FieldStats,
    Pair,
    Record,
    columns_of,
    fill_change,
    has_fallen,
    pair_up,
)
from ripper.drift.files import FILES_COMPARED, GLOBS, collapse
from ripper.drift.initial_rates import first_rates
from ripper.drift.ports import paging_change, port_change
from ripper.drift.reextraction import edited_fields, link_change, page_changes
from ripper.drift.roles import usable_role
from ripper.drift.sample import (
    Place,
    RecordSample,
    Source,
    Steps,
    sample_records,
    sample_size,
    sample_steps,
    steps_of,
)
from ripper.drift.stored_pages import StoredPages
from ripper.drift.values import Share, share_of
from ripper.drift.volume import has_list_changed
from ripper.engine.dispatcher import Dispatcher
from ripper.engine.item import canonical
from ripper.engine.node import Config
from ripper.extract.compiler import compile_spec
from ripper.graph.model import ERROR, FAILURE_NODES, SUCCESS
from ripper.store.history import History
from ripper.store.runs import SCOPE_SETTINGS, Recipe, Runs

Pages = Mapping[str | None, list[dict[str, Any]]]  # records by the URL of their page


class Weight(Enum):
    """How much a finding says against a run."""

    DECISIVE = auto()
    SIZE = auto()  # there are fewer pages or rows, which for some scrapers is normal
    # It rests on one record, or on failed items, which have rules of their own, or sound sites do it too.
    SLIGHT = auto()


_EMPTY = "empty"  # the port of an extractor that found nothing
_PAGES_SEARCHED = 12

_Sign = tuple[Place, str | None, str, Weight]  # where, the field if it is about one, and the reason


@dataclass(frozen=True)
class Drift:
    """One finding. Its fields are the keys of an entry of `drift` in summary.json."""

    placement: str
    field: str | None  # a path such as "specs.key"; None when it is about the whole placement
    reason: str


class Finding(NamedTuple):
    drift: Drift
    weight: Weight


def comparable_baseline(now: History, elsewhere: Runs | None = None) -> History | None:
    """The last good run, in this journal or else in another, unless it scraped something else than `now`."""
    runs = elsewhere or now.runs
    baseline = runs.baseline(of=None if elsewhere else now.run)
    if baseline and _has_same_scope(runs.recipe(baseline.id), now.runs.recipe(now.run.id)):
        return History(runs, baseline)
    return None


def _has_same_scope(one: Recipe, other: Recipe) -> bool:
    if one.scope and other.scope:
        return one.scope == other.scope
    return all((one.settings.get(key) or None) == (other.settings.get(key) or None) for key in SCOPE_SETTINGS)


def find_drift(before: History, now: History, dispatcher: Dispatcher, *, limited: bool) -> list[Finding]:
    """How a run differs from its baseline. It is `limited` if it ran only its first few items."""
    found: dict[tuple[Place, str | None], Finding] = {}
    with dispatcher.in_use():
        findings = list(_Detector(before, now, dispatcher, limited).findings())
    for place, field, reason, weight in findings:
        first = found.setdefault((place, field), Finding(Drift(place[1], field, reason), weight))
        if weight is Weight.DECISIVE:
            found[place, field] = first._replace(weight=weight)
    return list(found.values())


def placements_in(documents: Mapping[str, Any]) -> dict[Place, Mapping[str, Any]]:
    """The placements of a stored run's documents, as JSON."""
    return {(dag, each["name"]): each for dag, document in documents.items() for each in document["nodes"]}


class _Detector:
    """One comparison of a run with its baseline."""

    def __init__(self, before: History, now: History, dispatcher: Dispatcher, limited: bool) -> None:
        self._dispatcher = dispatcher
        self._before, self._now = before, now
        self._runs, self._baseline, self._run = now.runs, before.run, now.run
        self._recipes = before.runs.recipe(before.run.id), now.runs.recipe(now.run.id)
        self._was, self._is = (placements_in(recipe.documents) for recipe in self._recipes)
        self._roles = {
            place: usable_role(dispatcher, self._node(place), *self._configs(place)) for place in self._is
        }
        self._specs = {
            place: compile_spec(self._configs(place)[1])
            for place, role in self._roles.items()
            if role == "extract"
        }
        self._clock_fields = clock_fields(self._specs.values())
        self._limited = limited
        size = sample_size((before.runs.summary(before.run.id) or {}).get("succeeded", 0))
        self._tested = before.rows_tested(), now.rows_tested()
        keys = now.item_keys(size)
        self._steps = steps_of(now, keys)
        self._old_steps = sample_steps(before, size)
        # A trial's first few items, or what is left of a list, are no fair sample of the baseline's items. So
        # they are compared with themselves too.
        self._is_subset = limited or sum(now.item_counts()) < sum(before.item_counts())
        self._same_items = steps_of(before, keys) if self._is_subset else {}
        self._old_records, self._records = sample_records(before, now)
        self._rates: dict[str, tuple[Place, str | None, Share, Share]] = {}

    def findings(self) -> list[_Sign]:
        """Everything that drifted. Decay is looked for only if nothing else is decisive."""
        found = [each for source in self._old_records.by_source for each in self._record_findings(source)]
        places = [place for place in self._steps if place in self._old_steps and self._is_comparable(place)]
        found += [each for place in places for each in self._port_findings(place)]
        unreached = [
            place for place in self._old_steps.keys() - self._steps.keys() if self._is_comparable(place)
        ]
        found += self._page_findings([*places, *(sorted(unreached) if found else ())])
        found += self._file_findings()
        # A failing node fails the DAGs around it too, which need not be reported as well.
        found = [each for each in found if self._node(each[0])] or found
        if self._replays_only_good_run():
            found = [(*each[:3], each[3] if self._is_loss(each) else Weight.SLIGHT) for each in found]
        if any(weight is Weight.DECISIVE for *_, weight in found):
            return found
        return [*found, *self._decay_findings()]

    def _replays_only_good_run(self) -> bool:
        """Whether it replays the only good run, which with today's documents could not have drifted."""
        earlier = (run for run in self._runs.all() if run.healthy and run.pages < self._run.pages)
        has_same_pages = self._before.runs is self._runs and self._baseline.pages == self._run.pages
        return has_same_pages and not any(earlier)

    def _is_loss(self, sign: _Sign) -> bool:
        """Whether values have gone missing, and not just changed."""
        place, field, *_ = sign
        if field is None:
            return True
        before, now = (_columns_at(place, sample) for sample in (self._old_records, self._records))
        return field not in now or (field in before and now[field].filled.hits < before[field].filled.hits)

    def _node(self, place: Place) -> str:
        """A placement's node, or "" for a scatter, an embedded DAG or a scatter's one-node body."""
        return str(self._is.get(place, {}).get("node", ""))

    def _configs(self, place: Place) -> tuple[Config, Config]:
        """A placement's config in the baseline, and now."""
        was, now = (placements.get(place, {}).get("config") or {} for placements in (self._was, self._is))
        return was, now

    def _is_comparable(self, place: Place) -> bool:
        """Whether it has the same node in both runs, and is no crawl or handler of failures, which vary."""
        same_node = self._node(place) == self._was.get(place, {}).get("node", "")
        return same_node and self._roles.get(place) != "crawl" and self._node(place) not in FAILURE_NODES

    def _is_built_in_extractor(self, place: Place) -> bool:
        return self._roles.get(place) == "extract" and self._dispatcher.nodes[self._node(place)].is_built_in

    def _record_findings(self, source: Source) -> Iterator[_Sign]:
        """Changes in the fields of one kind of record, and in how many of them a page gives."""
        place = source[:2]
        before, now = self._old_records.by_source[source], self._records.by_source.get(source, {})
        was_where, where = (config.get("where") for config in self._configs(place))
        if (
            not self._is_comparable(place) or not now or was_where != where
        ):  # another test keeps other records
            return
        common = [url for url in now if url in before]
        pairs = [pair for url in common for pair in _pairs(before[url], now[url])]
        whole = Comparison(columns_of(_all_records(before)), columns_of(_all_records(now)), pairs)
        ignored = edited_fields(*self._configs(place)) | self._clock_fields
        ignored |= composed_fields(self._specs[place]) if place in self._specs else set()
        if self._baseline.fingerprint != self._run.fingerprint and not self._is_built_in_extractor(place):
            ignored |= whole.before.keys() - whole.now.keys()  # its code may have been edited to drop them
        changes = whole.changes(ignored)
        if changes and self._is_subset and common:
            same = Comparison(
                columns_of(_all_records({url: before[url] for url in common})), whole.now, pairs
            ).changes(ignored)
            changes = {name: same[name] for name in changes if name in same}
        if changes:
            changes = whole.emptied(ignored) | changes
        for name, reason in changes.items():
            is_ordinary = whole.may_be_ordinary(name) and not self._is_still_shown(name, before, now)
            yield place, name, reason, Weight.SLIGHT if is_ordinary else _field_weight(whole, name, reason)
        # With a `where`, `volume` compares the rows that were read.
        if (
            (resized := _page_size_change(before, now, common, self._limited))
            and "" not in ignored
            and not where
        ):
            reason, has_grown = resized
            # Rows that are not records would show in the fields, and repeated ones show here.
            is_growth = has_grown and not _has_repeats(now)
            yield place, None, reason, Weight.SLIGHT if is_growth else self._weight_of_size
        for name in whole.before.keys() & whole.now.keys() - ignored:
            self._note_rate(place, name, whole.before[name].filled, whole.now[name].filled)

    def _file_findings(self) -> Iterator[_Sign]:
        """Saved pages or downloads that have all become one."""
        writers = {GLOBS[node]: place for place in self._is if (node := self._node(place)) in GLOBS}
        for globs, place in writers.items():
            samples = (self._now.some_files(glob, FILES_COMPARED) for glob in globs)
            paths = next(filter(None, samples), [])
            if reason := collapse(self._before.runs.out.path, self._runs.out.path, paths):
                yield place, None, reason, Weight.DECISIVE

    def _is_still_shown(self, name: str, before: Pages, now: Pages) -> bool:
        """Whether a field's lost values are still on their pages, so that its selector is at fault."""
        shown = []
        with (
            closing(StoredPages(self._before.runs.out, self._baseline)) as old,
            closing(StoredPages(self._runs.out, self._run)) as new,
        ):
            for url, values in islice(_lost_values(name, before, now), _PAGES_SEARCHED):
                if (old_page := old.get(url)) and (page := new.get(url)):
                    counts = (((old_page.html or "").count(v), (page.html or "").count(v)) for v in values)
                    shown += [count >= was for was, count in counts if was]
        return share_of(shown).rate > 0.5

    def _has_emptied_no_page(self, place: Place) -> bool:
        """Whether the pages that gave records still do, so that any empty ones are of a new kind."""
        before, now = self._old_steps[place].pages, self._steps[place].pages
        still = share_of(port == SUCCESS for url, port in now.items() if before.get(url) == SUCCESS)
        return still.hits >= 5 and still.rest.hits <= 1

    def _port_findings(self, place: Place) -> Iterator[_Sign]:
        """Changes in the ports that a placement took."""
        before, now = self._old_steps[place], self._steps[place]
        same = self._same_items.get(place, before)
        if self._roles.get(place) == "follow":
            if paging_change(before.ports, now.ports) and (reason := paging_change(same.ports, now.ports)):
                yield place, None, reason, self._weight_of_size
            return
        self._note_rate(place, None, _success_share(before), _success_share(now))
        change = port_change(before.ports, now.ports)
        if change is None or port_change(same.ports, now.ports) is None:
            return
        if change[0] == _EMPTY and not self._node(place) and self._has_kept_fewer(place[0]):
            return  # a scatter over rows that a `where` has left out
        named = [name for name in now.failed_fields if name] if change[0] == "error" else []
        weight = self._weight_of_visits(place, now.ports[change[0]])
        if change[0] in (ERROR, "all-error") and self._roles.get(place) != "extract":
            weight = Weight.SLIGHT
        if change[0] == _EMPTY and self._has_emptied_no_page(place):
            weight = Weight.SLIGHT
        for name in named or [""]:
            error = now.errors.get(name) if change[0] == "error" else None
            yield place, name or None, f"{change[1]}: {error:.200}" if error else change[1], weight

    @cached_property
    def _weight_of_size(self) -> Weight:
        """Other entries of a list may well have other sizes. `volume` compares them one by one."""
        is_other_list = not self._limited and has_list_changed(self._before, self._now)
        return Weight.SLIGHT if is_other_list else Weight.SIZE

    def _weight_of_visits(self, place: Place, visits: int) -> Weight:
        """The weight of a change in so many visits to a placement, by the records that these used to give."""
        made = self._old_records.by_source
        pages = [page for source in made if source[:2] == place for page in made[source].values()]
        pages = pages or [page for each in made.values() for page in each.values()]
        per_visit = sum(map(len, pages)) / len(pages) if pages else 1
        return Weight.DECISIVE if visits * per_visit > 1 and self._old_records.total != 1 else Weight.SLIGHT

    def _page_findings(self, places: list[Place]) -> Iterator[_Sign]:
        """Changes in the elements that selectors pick, found by reading a few stored pages again."""
        places = [place for place in places if self._roles.get(place) in ("extract", "follow")]
        locale = self._recipes[1].settings.get("locale")
        with (
            closing(StoredPages(self._before.runs.out, self._baseline)) as old,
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
                        yield place, None, reason, Weight.DECISIVE
                    continue
                changes = page_changes(
                    self._configs(place),
                    (before, now),
                    (old, new),
                    locale,
                    keeps_fewer=self._keeps_fewer(place),
                )
                weight = self._weight_of_visits(place, max(now.ports.total(), len(now.pages)))
                yield from (
                    (place, name, reason, weight)
                    for name, reason in changes.items()
                    if name not in self._clock_fields
                )

    def _has_kept_fewer(self, dag: str) -> bool:
        """Whether any `where` in a DAG, edited or not, leaves out more rows than it did."""
        before, now = self._tested
        left_out = {place: rows.left_out for place, rows in before.items()}
        return any(rows.left_out > left_out.get(place, 0) for place, rows in now.items() if place[0] == dag)

    def _keeps_fewer(self, place: Place) -> bool:
        """Whether the share of rows that pass an unedited `where` has fallen by over a quarter."""
        before, now = (tested.get(place) for tested in self._tested)
        was_where, where = (config.get("where") for config in self._configs(place))
        return bool(before and now and was_where == where and now.share_kept < 0.75 * before.share_kept)

    def _note_rate(self, place: Place, field: str | None, before: Share, now: Share) -> None:
        """Keep a fill or success rate for the decay check, under a name that changes with its selector."""
        config = self._configs(place)[0]
        if before.total >= 10 and before.rate >= 0.6:
            fields = config.get("fields")
            made = fields.get(field.partition(".")[0]) if field and isinstance(fields, Mapping) else config
            name = blake2b(canonical([place, field, made, self._recipes[1].scope]), digest_size=8).hexdigest()
            self._rates[name] = place, field, before, now

    def _decay_findings(self) -> Iterator[_Sign]:
        """Rates that have fallen far since they were first recorded."""
        latest = {name: rate[2] for name, rate in self._rates.items()}
        first = first_rates(self._runs.out, latest, self._before.runs.out)
        for name, (place, field, _, now) in self._rates.items():
            if not self._limited and first[name].rate - now.rate >= 0.25 and has_fallen(first[name], now):
                what = f"filled in {now} records" if field else f"went well {now} times"
                reason = f"has decayed over several runs: {what}, at first {first[name]}"
                if field:
                    is_ordinary = first[name].rate < ALWAYS and now.hits > 0
                else:
                    is_ordinary = self._roles.get(place) != "extract" or self._has_emptied_no_page(place)
                is_slight = is_ordinary or now.rest.hits <= 1
                yield place, field, reason, Weight.SLIGHT if is_slight else Weight.DECISIVE


def _field_weight(comparison: Comparison, name: str, reason: str) -> Weight:
    """Slight if a single record, in either run, is all that shows a field's change."""
    before, now = comparison.before[name], comparison.now.get(name)
    evidence = [before.filled.hits, max((each.filled.total for each in comparison.now.values()), default=0)]
    if now and now.filled.rate < before.filled.rate and reason == fill_change(before.filled, now.filled):
        evidence.append(now.filled.rest.hits)
    elif now and now.cells:
        evidence.append(len(now.cells))
    return Weight.DECISIVE if min(evidence) > 1 else Weight.SLIGHT


def _columns_at(place: Place, sample: RecordSample) -> dict[str, FieldStats]:
    made = (pages for source, pages in sample.by_source.items() if source[:2] == place)
    return columns_of([record for pages in made for record in _all_records(pages)])


def _all_records(pages: Pages) -> list[Record]:
    return [record for records in pages.values() for record in records]


def _lost_values(name: str, before: Pages, now: Pages) -> Iterator[tuple[str, list[str]]]:
    """The pages on which fewer records have the field than did, each with a few of its old values as text."""
    for url in now:
        if url is not None and url in before:
            was, left = (columns_of(pages[url]).get(name, FieldStats([])) for pages in (before, now))
            if len(left.cells) < len(was.cells):
                yield url, [str(value) for value in was.some]


def _has_repeats(pages: Pages) -> bool:
    """Whether many records are copies of another on the same page."""
    distinct = sum(len(set(map(repr, records))) for records in pages.values())
    return distinct <= 0.6 * len(_all_records(pages))


def _pairs(before: list[dict[str, Any]], now: list[dict[str, Any]]) -> Iterator[Pair]:
    return ((before[one], now[other]) for one, other in pair_up(before, now))


def _success_share(steps: Steps) -> Share:
    ports = steps.ports
    return Share(ports["error"] + ports["empty"] + ports["invalid"], ports.total()).rest


def _has_shrunk(before: float, now: float) -> bool:
    """Whether a count fell to 40% or less, and by over three standard deviations of the difference."""
    return now <= 0.4 * before and (before - now) ** 2 > 9 * (before + now)


def _page_size_change(
    before: Pages, now: Pages, common: list[str | None], limited: bool
) -> tuple[str, bool] | None:
    """If the number of records on a page has changed greatly, the reason to give and whether it rose."""
    urls = [url for url in common if url is not None]
    if not urls and (limited or None in now):
        return None
    was, size = ([len(pages[url]) for url in urls or pages] for pages in (before, now))
    mean, now_mean = sum(was) / len(was), sum(size) / len(size)
    pages = min(len(was), len(size))
    one_left = max(size) == 1 and min(was) >= 4
    if one_left or _has_shrunk(mean * pages, now_mean * pages) or _has_shrunk(now_mean * pages, mean * pages):
        return f"gives {now_mean:.3g} records a page, was {mean:.3g}", now_mean > mean
    return None
