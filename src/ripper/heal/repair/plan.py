"""Works out the repair of a whole project. `plan_repair` is what `ripper repair` calls.

For each placement that extracts fields or follows links, it pairs the pages that the last healthy run stored
with those of the latest run, and hands them to `extraction` or `follow`. It then adds the run's drift that no
patch accounts for. Nothing in the project is changed here; `documents` does that.
"""

from __future__ import annotations

import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ripper.drift.detection import placements_in
from ripper.drift.roles import usable_role
from ripper.drift.sample import Place, Steps, sample_steps
from ripper.drift.stored_pages import StoredPages
from ripper.engine.node import Role
from ripper.errors import Fault, InputError, RipperError
from ripper.graph.model import DAG, SingleNode
from ripper.heal.patch import PagePair, PlacementPatch, Unrepaired
from ripper.heal.repair.extraction import repair_extract
from ripper.heal.repair.follow import repair_follow
from ripper.http.outages import outage_in
from ripper.project.model import Project
from ripper.runner.event_loop import run_blocking
from ripper.runner.options import Options
from ripper.runner.run import execute
from ripper.store.folder import OutFolder
from ripper.store.history import History
from ripper.store.runs import Run, Runs
from ripper.textfile import shown_path

MOST_PAGES = 40  # compared for one placement
TRIAL_ITEMS = 20  # in a run that is made only to look at the site
_ITEMS_SEARCHED = 5000  # of each run, for the pages that each placement read

OtherDrift = tuple[tuple[str, Unrepaired], ...]  # by placement name: drift that no new selector can cure


@dataclass(frozen=True)
class RepairPlan:
    """What `ripper repair` proposes, after comparing the runs with the ids `healthy` and `latest`."""

    healthy: int
    latest: int | None  # None if a trial run was made for this repair
    patches: tuple[PlacementPatch, ...]
    other_drift: OtherDrift
    unreached: tuple[str, ...]  # placements for which the broken run stored no page

    @property
    def is_complete(self) -> bool:
        """Whether everything was checked, and everything broken has a change."""
        left = any(patch.config_patch.unrepaired for patch in self.patches)
        return not (left or self.other_drift or self.unreached)


def plan_repair(project: Project) -> RepairPlan:
    """Compares the latest run with the last healthy one. Raises InputError if no run was healthy.

    If the site has not been visited since the healthy run, a short trial is run in a temporary folder.
    """
    out = OutFolder(project.out)
    with project.dispatcher.in_use(), ExitStack() as stack:
        runs = stack.enter_context(Runs(out, read_only=True)) if out.journal.exists() else None
        known = runs.all() if runs else []
        healthy = runs.last_before_drift() if runs else None
        if runs is None or healthy is None:
            cure = "Repair starts from a run that went well. To write new selectors, use `ripper learn`."
            raise InputError(Fault("there is no healthy run to compare with.", cure, file=str(project.out)))
        # `pages` is the id of the run that fetched a run's pages, which for a replay is an earlier one.
        latest = max(known, key=lambda run: (run.pages, run.id))
        if latest.pages > healthy.pages or (latest.id > healthy.id and not latest.is_replay):
            return _compare(project, (runs, healthy), (runs, latest))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ripper-repair-")))
        trial = replace(
            project,
            settings=replace(project.settings, parallel_workers=False, cluster=None, max_duration_ms=None),
            out=folder,
        )
        run_blocking(lambda: execute(trial, Options(limit=TRIAL_ITEMS)))
        tried = stack.enter_context(closing(Runs(OutFolder(folder), read_only=True)))
        return replace(_compare(project, (runs, healthy), (tried, tried.all()[-1])), latest=None)


def _compare(project: Project, before: tuple[Runs, Run], now: tuple[Runs, Run]) -> RepairPlan:
    (_, healthy), (runs, latest) = before, now
    patches, checked, unread = [], set(), []
    for name, patch in _patches(project, before, now):
        if patch is None:
            unread.append(name)
            continue
        checked.add(name)
        if patch.config_patch.changes or patch.config_patch.unrepaired:
            patches.append(patch)

    summary = runs.summary(latest.id) or {}
    drift, error = summary.get("drift") or (), summary.get("error")
    if not patches and (outage := outage_in(error or "")):
        raise RipperError(f"{outage}\n  No selector was checked. Repair needs a run that reached the site.")
    edited_since = project.fingerprint != latest.fingerprint
    other_drift = tuple(_other_drift(drift, checked, patches, out=project.out, edited_since=edited_since))
    if unread and not patches and not other_drift and (error or not checked):
        # The site may be down, which must not be reported as "nothing is broken".
        unchecked = Unrepaired(None, "it could not be checked", error or "the run stored no page for it")
        return RepairPlan(healthy.id, latest.id, (), tuple((name, unchecked) for name in unread), ())
    # In a run that is otherwise sound, a branch that was not taken is no fault.
    unreached = tuple(unread) if patches or drift else ()
    return RepairPlan(healthy.id, latest.id, tuple(patches), other_drift, unreached)


def _patches(
    project: Project, before: tuple[Runs, Run], now: tuple[Runs, Run]
) -> Iterator[tuple[str, PlacementPatch | None]]:
    """The name and patch of each placement that worked in the healthy run. None if it has no new page."""
    was = placements_in(before[0].recipe(before[1].id).documents)
    old_steps, steps = (sample_steps(History(runs, run), _ITEMS_SEARCHED) for runs, run in (before, now))
    with (
        closing(StoredPages(before[0].out, before[1], project.settings.secrets)) as old,
        closing(StoredPages(now[0].out, now[1], project.settings.secrets)) as new,
    ):
        for dag, placement in _repairable_placements(project):
            place: Place = (dag.name, placement.name)
            if was.get(place, {}).get("node") != placement.node or place not in old_steps:
                continue
            old_config, config = was[place].get("config") or {}, placement.config or {}
            role = usable_role(project.dispatcher, placement.node, old_config, config)
            never_worked = old_steps[place].ports.keys() <= {"empty", "error"}
            if role is None or never_worked:
                continue
            # A placement that the run did not get to may still have had its pages fetched.
            stored = (url for url in old_steps[place].pages if new.get(url))
            reached = steps.get(place) or Steps(pages=dict.fromkeys(islice(stored, MOST_PAGES), ""))
            pages = _page_pairs(old_steps[place], reached, old, new, role)
            if not any(page for _, page in pages):
                yield placement.name, None
                continue
            if role == "follow":
                config_patch = repair_follow(old_config, config, pages)
            else:
                config_patch = repair_extract(old_config, config, pages, project.settings.locale)
            yield placement.name, PlacementPatch(dag, placement, config_patch, pages)


def _repairable_placements(project: Project) -> Iterator[tuple[DAG, SingleNode]]:
    for dag in reversed(project.dags):
        yield from (
            (dag, each)
            for each in dag.nodes
            if isinstance(each, SingleNode) and project.dispatcher.role_of(each.node) in ("extract", "follow")
        )


def _page_pairs(before: Steps, now: Steps, old: StoredPages, new: StoredPages, role: Role) -> list[PagePair]:
    """The pages that both runs read, failing ones first, and then pages that only one run read.

    Pages of the healthy run alone are added only if too few are shared to show what the values were like.
    """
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
    drift: Sequence[dict[str, str]],
    checked: set[str],
    patches: list[PlacementPatch],
    *,
    edited_since: bool,
    out: Path,
) -> Iterator[tuple[str, Unrepaired]]:
    """The entries of a run's drift that no patch accounts for.

    If the documents were edited since that run, the edit may have cured them already. Drift of a whole
    placement is put down to any patch, since a broken list also starves the placements after it.
    """
    for entry in drift:
        name, field = entry["placement"], entry["field"]
        if field is None:
            is_explained = bool(patches) or edited_since
        elif name in checked:
            patched = {root for patch in patches if patch.placement.name == name for root in _roots(patch)}
            is_explained = edited_since or bool(patched & {field.partition(".")[0], "each"})
        else:
            is_explained = False
        if is_explained:
            continue
        if name in checked:
            accept = f"ripper runs --accept --out {shlex.quote(shown_path(out))}"
            why = f"its selector still seems right; if the site really changed so, `{accept}`"
        else:
            why = "it has no selector in a document that could be mended"
        yield name, Unrepaired(field, entry["reason"], why)


def _roots(patch: PlacementPatch) -> set[str]:
    """The top-level fields that a patch changes or reports as broken."""
    paths = [change.field for change in patch.config_patch.changes]
    paths += [left.field or "each" for left in patch.config_patch.unrepaired]
    fields = patch.config_patch.config.get("fields", {}) if paths else {}
    # A template goes with its parts.
    paths += [name for name, field in fields.items() if isinstance(field, Mapping) and "template" in field]
    return {path.partition(".")[0] for path in paths}
