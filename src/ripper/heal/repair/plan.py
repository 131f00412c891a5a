"""Repairing a project: the healthy run's pages beside the latest, for each placement that reads pages."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ripper.drift.detection import placements_in
from ripper.drift.roles import usable_role
from ripper.drift.sample import Place, Steps, sample_steps
from ripper.drift.stored_pages import StoredPages
from ripper.engine.node import Role
from ripper.errors import Fault, InputError
from ripper.graph.model import DAG, SingleNode
from ripper.heal.patch import Config, ConfigPatch, PagePair, Unrepaired
from ripper.heal.repair.extraction import repair_extract
from ripper.heal.repair.follow import repair_follow
from ripper.project.model import Project
from ripper.runner.event_loop import run_blocking
from ripper.runner.options import Options
from ripper.runner.run import execute
from ripper.store.folder import OutFolder
from ripper.store.history import History
from ripper.store.runs import Run, Runs

MOST_PAGES = 40
TRIAL_ITEMS = 20
_ITEMS_SEARCHED = 5000


@dataclass(frozen=True)
class PlacementPatch:
    """What is proposed for one placement. `pages` are those that it was judged on."""

    dag: DAG
    placement: SingleNode
    config_patch: ConfigPatch
    pages: Sequence[PagePair] = ()


@dataclass(frozen=True)
class RepairPlan:
    healthy: int
    latest: int | None  # None: the site was visited for this repair
    patches: tuple[PlacementPatch, ...]
    other_drift: tuple[
        tuple[str, Unrepaired], ...
    ] = ()  # by placement: drift that no selector in a document can mend

    unreached: tuple[str, ...] = ()  # placements for which the broken run stored no page

    @property
    def is_complete(self) -> bool:
        left = any(patch.config_patch.unrepaired for patch in self.patches)
        return not (left or self.other_drift or self.unreached)


def plan_repair(project: Project) -> RepairPlan:
    """Work out the patches, changing nothing. With no run since the healthy one, it makes a short trial."""
    out = OutFolder(project.out)
    with ExitStack() as stack:
        runs = stack.enter_context(closing(Runs(out, read_only=True))) if out.journal.exists() else None
        known = runs.all() if runs else []
        healthy = next((run for run in reversed(known) if run.healthy), None)
        if runs is None or healthy is None:
            cure = "Repair starts from a run that went well. To write new selectors, use `ripper learn`."
            raise InputError(Fault("there is no healthy run to compare with.", cure, file=str(project.out)))
        latest = max(known, key=lambda run: (run.pages, run.id))
        if latest.pages > healthy.pages or (latest.id > healthy.id and not latest.is_replay):
            return _compare(project, (runs, healthy), (runs, latest))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ripper-repair-")))
        trial = replace(project, out=folder)
        run_blocking(lambda: execute(trial, Options(limit=TRIAL_ITEMS)))
        tried = stack.enter_context(closing(Runs(OutFolder(folder), read_only=True)))
        return replace(_compare(project, (runs, healthy), (tried, tried.all()[-1])), latest=None)


def _compare(project: Project, before: tuple[Runs, Run], now: tuple[Runs, Run]) -> RepairPlan:
    was = placements_in(before[0].recipe(before[1].id).documents)
    old_steps, steps = (sample_steps(History(runs, run), _ITEMS_SEARCHED) for runs, run in (before, now))
    patches, checked, unread = [], set(), []
    with (
        closing(StoredPages(before[0].out, before[1], project.settings.secrets)) as old,
        closing(StoredPages(now[0].out, now[1], project.settings.secrets)) as new,
    ):
        for dag, placement in _readers(project):
            place: Place = (dag.name, placement.name)
            if was.get(place, {}).get("node") != placement.node or place not in old_steps:
                continue
            old_config = was[place].get("config") or {}
            role = usable_role(project.dispatcher, placement.node, old_config, placement.config)
            if role is None:
                continue
            if old_steps[place].ports.keys() <= {"empty", "error"}:
                continue  # it never read anything
            # A placement that the run did not get to may still have had its pages fetched.
            stored = (url for url in old_steps[place].pages if new.get(url))
            reached = steps.get(place) or Steps(pages=dict.fromkeys(islice(stored, MOST_PAGES), ""))
            pages = _pages(old_steps[place], reached, old, new, role)
            if not any(page for _, page in pages):
                unread.append(placement.name)
                continue
            checked.add(placement.name)
            config_patch = _repair_config(placement, role, old_config, pages, project.settings.locale)
            if config_patch.changes or config_patch.unrepaired:
                patches.append(PlacementPatch(dag, placement, config_patch, pages))
    summary = now[0].summary(now[1].id) or {}
    stale = project.fingerprint != now[1].fingerprint
    other_drift = list(_other_drift(summary.get("drift") or (), checked, patches, stale=stale))
    if unread and not patches and not other_drift and (summary.get("error") or not checked):
        why = summary.get("error") or "the run stored no page for it"
        other_drift = [(name, Unrepaired(None, "it could not be checked", why)) for name in unread]
        unread = []
    # A sound run may pass a branch by, and that is no fault.
    unreached = unread if patches or summary.get("drift") else ()
    return RepairPlan(before[1].id, now[1].id, tuple(patches), tuple(other_drift), tuple(unreached))


def _repair_config(
    placement: SingleNode, role: Role, was: Config, pages: Sequence[PagePair], locale: str | None
) -> ConfigPatch:
    config = placement.config or {}
    return (
        repair_follow(was, config, pages) if role == "follow" else repair_extract(was, config, pages, locale)
    )


def _readers(project: Project) -> Iterator[tuple[DAG, SingleNode]]:
    for dag in reversed(project.dags):
        yield from (
            (dag, each)
            for each in dag.nodes
            if isinstance(each, SingleNode) and project.dispatcher.role_of(each.node) in ("extract", "follow")
        )


def _pages(before: Steps, now: Steps, old: StoredPages, new: StoredPages, role: Role) -> list[PagePair]:
    """Pages that both runs read, those that went wrong first, and then others of each run."""
    good = [url for url, port in before.pages.items() if port in ("success", "next", "end")]
    both = [url for url in good if url in now.pages]
    if role == "extract":
        failing = [url for url in both if now.pages[url] != "success"][: MOST_PAGES // 2]
        both = list(dict.fromkeys([*failing, *both]))
    both = both[:MOST_PAGES]
    room = max(4, MOST_PAGES - len(both))
    only_old = [url for url in good if url not in now.pages][:room]
    only_new = [url for url in now.pages if url not in before.pages][:room]
    return [
        *((old.get(url), new.get(url)) for url in both),
        *((old.get(url), None) for url in only_old if len(both) < 5),
        *((None, new.get(url)) for url in only_new),
    ]


def _other_drift(
    drift: Sequence[dict[str, str]], checked: set[str], patches: list[PlacementPatch], *, stale: bool
) -> Iterator[tuple[str, Unrepaired]]:
    """The run's drift that the patches do not speak of. `stale`: the documents have changed since."""
    for each in drift:
        name, field = each["placement"], each["field"]
        own = [patch.config_patch for patch in patches if patch.placement.name == name]
        spoken = {change.field for config_patch in own for change in config_patch.changes}
        spoken |= {left.field or "each" for config_patch in own for left in config_patch.unrepaired}
        roots = {path.partition(".")[0] for path in spoken}
        if name not in checked:
            if field is not None or not (patches or stale):
                yield (
                    name,
                    Unrepaired(
                        field, each["reason"], "it has no selector in a document that could be mended"
                    ),
                )
        elif not stale and (not patches if field is None else not roots & {field.partition(".")[0], "each"}):
            why = "its selector still seems right; if the site really changed so, `ripper runs --accept`"
            yield name, Unrepaired(field, each["reason"], why)
