"""Deciding whether a run starts afresh, resumes the last one, or retries the last one's failures.

`run.execute` calls `choose_run` once it holds the folder's lock. docs/runs.md gives the rules.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping
from typing import Any

from ripper.errors import Fault, InputError
from ripper.project.model import Project
from ripper.runner.durations import duration
from ripper.runner.options import Options
from ripper.store.database import writing
from ripper.store.journal import RunJournal
from ripper.store.pages import PageStore
from ripper.store.runs import Recipe, Run, Runs


def choose_run(runs: Runs, project: Project, options: Options, log: logging.LoggerAdapter[Any]) -> Run:
    """Begin or reopen a run in the journal, and clear away what a killed run left half written."""
    out, secrets, last = runs.out, project.settings.secrets, runs.last_live()
    if last and not options.fresh and out.pages(last.pages).exists():
        # Opening it refuses a page store from a newer Ripper, before anything is altered.
        PageStore(out.pages(last.pages), secrets, read_only=True).close()
    with writing(out.path):
        out.spool.clear()
    run = _begin_or_reopen(runs, project, options, log)
    if last and last.ended is None and last.id != run.id and project.settings.output.append:
        # The abandoned run may have torn a line, which appending would keep for good.
        RunJournal(runs, last, secrets).flush(last=True)
    return run


def _begin_or_reopen(runs: Runs, project: Project, options: Options, log: logging.LoggerAdapter[Any]) -> Run:
    recipe = Recipe(project.fingerprint, project.documents, project.settings.stored)
    if options.replay_of is not None:
        return runs.begin(recipe, limit=options.limit, pages=runs.get(options.replay_of).pages)
    last = runs.last_live()
    if options.retry_failed:
        if last is None:
            raise nothing_to_retry(project)
        # Fixing a plugin is the usual reason to retry, so finished items stay unless their keys change.
        rekeyed = _scatters(runs.recipe(last.id).documents) != _scatters(recipe.documents)
        note = " Its scatters changed, so every item runs again." if rekeyed else ""
        log.info("Retrying the failures of run %d.%s", last.id, note)
        return runs.reopen(last.id, recipe, from_scratch=rekeyed, retry_failed=True)
    if last is None or last.ended is not None or options.fresh:
        return runs.begin(recipe, limit=options.limit)
    age, longest = time.time() - last.started, project.settings.resume_within_ms
    unfinished = f"Run {last.id}, started {duration(age)} ago, is unfinished"
    if longest is not None and age * 1000 > longest:
        log.info("%s, but older than resumeWithinMs: starting a new one.", unfinished)
        return runs.begin(recipe, limit=options.limit)
    changed = last.fingerprint != recipe.fingerprint
    log.info("%s: resuming it (--fresh starts a new one).", unfinished)
    if changed:
        log.info(
            "Its documents, plugins or input have changed, so every item runs again on the pages it kept."
        )
    if options.limit is None:
        runs.lift_limit(last.id)  # or a replay would stop where this run does not
    return runs.reopen(last.id, recipe, from_scratch=changed, retry_failed=False)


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
