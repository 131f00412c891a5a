"""Deciding whether a run starts afresh, resumes the last one, or retries the last one's failures.

`run.execute` calls `choose_run` once it holds the folder's lock. docs/runs.md gives the rules.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from hashlib import blake2b
from itertools import chain
from typing import Any

from ripper.drift.initial_rates import forget_rates
from ripper.engine.item import canonical
from ripper.errors import Fault, InputError, NodeError
from ripper.http.urls import checked, identity
from ripper.nodes.records import feeds_of, record_files, targets_of
from ripper.project.lists.input_list import item_list, lists_digest, url_list
from ripper.project.model import Project
from ripper.runner.durations import duration
from ripper.runner.options import Options
from ripper.settings.secrets import Secrets, map_texts
from ripper.store.database import writing
from ripper.store.history import History
from ripper.store.pages import PageStore
from ripper.store.runs import Recipe, Run, Runs
from ripper.store.workspace import Workspace


def choose_run(runs: Runs, project: Project, options: Options, log: logging.LoggerAdapter[Any]) -> Run:
    """Begin or reopen a run in the journal, and clear away what a killed run left half written."""
    out, secrets, last = runs.out, project.settings.secrets, runs.last_live()
    if last and not options.fresh and out.pages(last.pages).exists():
        # Opening it refuses a page store from a newer Ripper, before anything is altered.
        PageStore(out.pages(last.pages), secrets, read_only=True).close()
    with writing(out.path):
        out.spool.clear()
        if not runs.all():
            forget_rates(out)  # any are those of a journal that was lost
    Workspace(runs).prepare()
    lists = lists_digest(project.settings)
    run = _begin_or_reopen(runs, project, options, lists, log)
    out.note_lists(run.id, lists)
    return run


def would_resume(run: Run, runs: Runs, project: Project, options: Options) -> bool:
    """Whether this command repeats the one that began `run`, and so only has to finish it."""
    is_plain = not (options.fresh or options.retry_failed or options.limit or options.replay_of)
    is_same = not run.is_replay and run == runs.last_live() and run.fingerprint == project.fingerprint
    return is_plain and is_same and not _is_too_old(run, project)


def _is_too_old(run: Run, project: Project) -> bool:
    longest = project.settings.resume_within_ms
    return longest is not None and (time.time() - run.started) * 1000 > longest


def _recipe(project: Project) -> Recipe:
    settings = project.settings
    # These are the values of `runs.SCOPE_SETTINGS` once variables are filled in. No secret is hashed.
    others = [settings.crawler_json, settings.categories, settings.base_url, settings.api_url]
    secrets = settings.secrets
    scope = [secrets.redact_passwords(settings.input), *map_texts(others, secrets.redact_credentials)]
    digest = blake2b(canonical(scope), digest_size=16).hexdigest()
    outputs = sorted(set(record_files(project.dags)))
    targets = [
        each if settings.secrets.redact_given(each.config) == each.config else replace(each, config=None)
        for each in targets_of(project.dags, project.dispatcher)
    ]
    feeds = feeds_of(project.dags)
    return Recipe(project.fingerprint, project.documents, settings.stored, digest, outputs, targets, feeds)


def _reopen(runs: Runs, run: Run, recipe: Recipe, *, from_scratch: bool, retry_failed: bool = False) -> Run:
    if from_scratch:
        Workspace(runs).vacate()  # while the journal still knows which files are the run's
    return runs.reopen(run.id, recipe, from_scratch=from_scratch, retry_failed=retry_failed)


def _distrust_pages_with_bad_rows(runs: Runs, run: Run, secrets: Secrets) -> None:
    """Have a retry request them again. Their items succeeded, so nothing has marked them yet."""
    if urls := History(runs, run).pages_behind_bad_rows():
        with closing(PageStore(runs.out.pages(run.pages), secrets)) as pages:
            for url in urls:
                with suppress(NodeError):  # an item's value need not be a URL
                    pages.distrust([identity(checked(secrets.restore(url)))])


def _why_start_over(runs: Runs, run: Run, project: Project, lists: str) -> str | None:
    """Why an unfinished run's results so far cannot stand, if they cannot."""
    if run.fingerprint != project.fingerprint:
        return "Its documents, plugins or input have changed"
    if runs.out.lists_of(run.id) not in (None, lists) and _may_hold_unlisted(History(runs, run), project):
        return "Its list has changed"
    if _has_lost_pages(runs, run, project.settings.secrets):
        return "Its last pages were lost, as in a power cut"
    return "Some of its files were lost" if Workspace(runs).has_lost_files(run.id) else None


def _has_lost_pages(runs: Runs, run: Run, secrets: Secrets) -> bool:
    """Whether the journal is ahead of the page store, and so has items that a replay could not repeat."""
    if not (path := runs.out.pages(run.pages)).exists():
        return False  # it was removed on purpose
    with closing(PageStore(path, secrets, read_only=True)) as pages:
        return pages.commits < runs.page_commits(run.id)


def _may_hold_unlisted(history: History, project: Project) -> bool:
    """Whether the run may have output of an item that is no longer on the lists.

    Removing only that output would not do, since it may have stood in for the repeats of other items.
    """
    if history.has_half_done_items():  # whose values the journal does not have
        return True
    settings = project.settings
    unlisted = {hash(canonical(each)) for each in history.entry_values()}
    for entry in chain(url_list(settings), item_list(settings)):
        if not unlisted:
            break
        unlisted.discard(hash(canonical(settings.secrets.redact_json(entry))))
    return bool(unlisted)


def _begin_or_reopen(
    runs: Runs, project: Project, options: Options, lists: str, log: logging.LoggerAdapter[Any]
) -> Run:
    recipe = _recipe(project)
    if options.replay_of is not None:
        return runs.begin(recipe, limit=options.limit, pages=runs.get(options.replay_of).pages)
    last = runs.last_live()
    if options.retry_failed:
        if last is None:
            raise nothing_to_retry(project)
        # Fixing a plugin is the usual reason to retry, so finished items stay unless their keys change.
        rekeyed = _scatters(runs.recipe(last.id).documents) != _scatters(recipe.documents)
        note = " Its scatters changed, so every item runs again." if rekeyed else ""
        published = runs.published()
        # Its own records would undo whatever the replay mended.
        replayed = published is not None and published.is_replay and published.pages == last.id
        if replayed:
            note = " A replay took its place, so every item runs again on the pages it kept."
        log.info("Retrying the failures of run %d.%s", last.id, note)
        _distrust_pages_with_bad_rows(runs, last, project.settings.secrets)
        return _reopen(runs, last, recipe, from_scratch=rekeyed or replayed, retry_failed=True)
    if last is None or last.ended is not None or options.fresh:
        return runs.begin(recipe, limit=options.limit)
    unfinished = f"Run {last.id}, started {duration(time.time() - last.started)} ago, is unfinished"
    if _is_too_old(last, project):
        log.info("%s, but older than resumeWithinMs: starting a new one.", unfinished)
        return runs.begin(recipe, limit=options.limit)
    log.info("%s: resuming it (--fresh starts a new one).", unfinished)
    if reason := _why_start_over(runs, last, project, lists):
        log.info("%s, so every item runs again on the pages it kept.", reason)
    if options.limit is None:
        runs.lift_limit(last.id)  # or a replay would stop where this run does not
    return _reopen(runs, last, recipe, from_scratch=reason is not None)


def nothing_to_retry(project: Project) -> InputError:
    return InputError(
        Fault(
            "there is no run whose failures to retry.", "Run without --retry-failed.", file=str(project.out)
        )
    )


def _scatters(documents: Mapping[str, Any]) -> set[tuple[str, str]]:
    """The placements that items' keys are made of: scatters, and embeddings of DAGs that scatter."""
    found: set[tuple[str, str]] = set()
    for name, document in documents.items():  # leaves first
        scattering = {dag for dag, _ in found}
        found |= {(name, p["name"]) for p in document["nodes"] if "source" in p or p.get("dag") in scattering}
    return found
