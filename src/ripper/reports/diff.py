"""What differs between two runs: their records, and their items' paths."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

from ripper.errors import Fault, InputError
from ripper.nodes.records import records_of
from ripper.reports.changes import FieldChange, field_changes
from ripper.reports.divergence import Paths, compare_paths
from ripper.reports.pairing import Pairing
from ripper.reports.roles import nodes_with_role
from ripper.store.folder import OutFolder
from ripper.store.history import History, StoredRecord, kept_run, open_runs
from ripper.store.runs import Run, Runs
from ripper.values import decode

MOST_COLUMNS = 1000  # records may have scraped text for keys


@dataclass(frozen=True)
class Entry:
    """A record that was added, removed or changed. A changed one is as it is in the later run."""

    name: str
    key: Any  # the values of the writer's `key`, if it has one
    url: str | None
    record: Any
    fields: tuple[FieldChange, ...] = ()


class Diff:
    """The records are streamed, as often as they are asked for."""

    def __init__(self, before: History, after: History, pairings: Sequence[Pairing]) -> None:
        self.before, self.after = before.run, after.run
        self.paths: Paths = compare_paths(before, after)
        self._load = after.record
        self._pairings = pairings
        self.counts = Counter(added=0, removed=0, changed=0, unchanged=0)
        for pairing in pairings:
            self.counts.update(dict(zip(self.counts, (*pairing.counts(), pairing.unchanged), strict=True)))

    def added(self) -> Iterator[Entry]:
        return (_entry(self._load(id)) for each in self._pairings for id in each.unpaired(later=True))

    def removed(self) -> Iterator[Entry]:
        return (_entry(self._load(id)) for each in self._pairings for id in each.unpaired(later=False))

    def changed(self) -> Iterator[Entry]:
        for pairing in self._pairings:
            for before, after in pairing.changed():
                yield _entry(self._load(after), self._load(before))

    def columns(self) -> dict[str, int]:
        """In how many records each field changed, the commonest first."""
        counts: Counter[str] = Counter()
        for entry in self.changed():
            names = dict.fromkeys(change.column for change in entry.fields)
            counts.update(name for name in names if name in counts or len(counts) < MOST_COLUMNS)
        return dict(counts.most_common())


def _entry(stored: StoredRecord, earlier: StoredRecord | None = None) -> Entry:
    record = decode(stored.line)
    fields = tuple(field_changes(decode(earlier.line), record)) if earlier else ()
    return Entry(stored.name, stored.identity and decode(stored.identity), stored.url, record, fields)


@contextmanager
def open_diff(out: OutFolder, asked: Sequence[int]) -> Iterator[Diff]:
    """Of two runs; of one and the last; or of the last two."""
    with open_runs(out, "compare") as runs, ExitStack() as stack:
        before, after = (History(runs, run) for run in _two_runs(runs, asked))
        pairings = []
        for name in sorted({*before.record_names(), *after.record_names()}):
            pairing = stack.enter_context(closing(Pairing(after.record)))
            key = _key_of(after, name) or _key_of(before, name)
            pairing.add(before.records(name, held_back=True), key, later=False)
            pairing.add(after.records(name, held_back=True), key, later=True)
            pairing.pair(same_pages=before.run.pages == after.run.pages)
            pairings.append(pairing)
        yield Diff(before, after, pairings)


def _two_runs(runs: Runs, asked: Sequence[int]) -> list[Run]:
    chosen = [*(kept_run(runs, each) for each in asked), *runs.all()[-(1 if asked else 2) :]][:2]
    if len(chosen) < 2:
        cure = "Run or replay the scraper once more. keepRuns says how many runs are kept."
        raise InputError(Fault("holds only one run, and a diff takes two.", cure, file=str(runs.out.path)))
    if chosen[0] == chosen[1]:
        raise InputError(Fault(f"run {chosen[0].id} cannot be compared with itself.", "Name two runs."))
    return chosen


def _key_of(history: History, name: str) -> Sequence[str]:
    """The `key` of the writers of `name`, if they agree. It serves for a run that had none, too."""
    configs = (
        placement.get("config") or {}
        for document in history.runs.recipe(history.run.id).documents.values()
        for placement in document["nodes"]
        if placement.get("node") in nodes_with_role("write")
    )
    keys = {
        tuple(records_of(each["key"]))
        for each in configs
        if "key" in each and each.get("name", "records") == name
    }
    return keys.pop() if len(keys) == 1 else ()
