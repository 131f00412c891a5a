"""The counts and examples that the report shows, from one pass over a run's items and one over its records.

Everything kept is bounded, so a run of any size fits in memory.
"""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from ripper.drift.sample import Place
from ripper.drift.values import is_blank
from ripper.reports.causes import EXAMPLES, Causes
from ripper.stepgraph.conversion import UNOPENED
from ripper.store.history import History, StoredItem
from ripper.store.recordfiles import as_row
from ripper.values import decode

SAMPLES = 12
MOST_FIELDS = 200  # records may have scraped text for keys
DEEPEST_FIELD = 3


@dataclass
class ItemSurvey:
    """What a run's items did: their ports, times and failures, by DAG and placement."""

    ports: defaultdict[str, Counter[tuple[str, str]]] = field(default_factory=lambda: defaultdict(Counter))
    ms: defaultdict[Place, float] = field(default_factory=lambda: defaultdict(float))
    failed_at: set[Place] = field(default_factory=set)
    lost_at: set[str] = field(default_factory=set)  # placements whose failures have no path, as a crawl's
    causes: Causes = field(default_factory=Causes)
    # Items that ran a step graph: how many, and the first few that failed and that did not.
    stepped: int = 0
    stepped_examples: tuple[list[StoredItem], list[StoredItem]] = field(default_factory=lambda: ([], []))


def survey_items(history: History, browser_steps: set[Place]) -> ItemSurvey:
    survey = ItemSurvey()
    for item in chain(history.items(), history.unfinished_items()):
        failure, stepped, failed_at, is_unopened = item.failure, False, None, False
        for dag, placement, port, ms, detail in history.steps(item):
            stepped = stepped or (dag, placement) in browser_steps
            if detail and detail.get(UNOPENED):  # the step never ran
                is_unopened = True
                continue
            survey.ports[dag][placement, port] += 1
            survey.ms[dag, placement] += ms
            if failure and placement == failure.placement and (failed_at is None or port != "success"):
                failed_at = dag, placement
        if failure and item.counted:
            if failed_at:
                survey.failed_at.add(failed_at)
            elif not is_unopened:
                survey.lost_at.add(failure.placement)
            survey.causes.add(failure)
        if stepped:
            survey.stepped += 1
            if len(examples := survey.stepped_examples[failure is None]) < EXAMPLES:
                examples.append(item)
    return survey


@dataclass
class RecordSurvey:
    """How often each field of a run's records is filled, and a sample of them."""

    count: int = 0
    filled: dict[str, int] = field(default_factory=dict)  # in how many records, by field
    has_more: bool = False  # fields than `filled` has room for
    samples: list[tuple[int, Any]] = field(default_factory=list)  # each with its position in the run


def survey_records(history: History, name: str) -> RecordSurvey:
    survey, chance = RecordSurvey(), random.Random(0)
    filled = survey.filled
    for place, stored in enumerate(history.records(name, held_back=True)):
        record = as_row(decode(stored.line))
        survey.count += 1
        found: dict[str, bool] = {}
        for path, has_value in _fields_of(record, "", 1):
            found[path] = has_value or found.get(path, False)
        for path, has_value in found.items():
            if path in filled or len(filled) < MOST_FIELDS:
                filled[path] = filled.get(path, 0) + has_value
            else:
                survey.has_more = True
        if place < SAMPLES:  # reservoir sampling
            survey.samples.append((place, record))
        elif (slot := int(chance.random() * (place + 1))) < SAMPLES:
            survey.samples[slot] = place, record
    survey.samples.sort(key=lambda sample: sample[0])
    return survey


def _fields_of(record: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, bool]]:
    for name, value in record.items():
        yield prefix + name, not is_blank(value)
        if depth < DEEPEST_FIELD and isinstance(value, dict | list):
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, dict):
                    yield from _fields_of(each, f"{prefix}{name}.", depth + 1)
