"""Running a project from the command line: its progress, Ctrl-C, and the summary at the end.

`ripper run`, `replay` and the quick-start commands all end in `run_and_exit`.
"""

from __future__ import annotations

import json
import os
import shlex
import sys
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from ripper.cli import json_log
from ripper.cli.progress import showing_progress
from ripper.cli.terminal import counted, result, say
from ripper.runner.durations import duration

if TYPE_CHECKING:
    from ripper.engine.protocols import Failure
    from ripper.project.model import Project
    from ripper.runner.options import Options, Summary

LONGEST_ITEM, LONGEST_MESSAGE = 200, 400  # of a failure that is listed
FAILURES_SHOWN = 5
INTERRUPT_SECONDS = 1.7
INTERRUPTED = "Interrupted. Run the same command again to resume."
OUT_OF_TIME = "Stopped at maxDurationMs, and not published. Run the same command again to resume."


def run_and_exit(project: Project, options: Options) -> NoReturn:
    from ripper.project.imports import add_to_import_path
    from ripper.runner.event_loop import run_blocking
    from ripper.runner.run import execute

    if project.sources:
        add_to_import_path(project.settings.folder, *(file.parent for file in project.plugin_files))
    if log := json_log.current():
        options = replace(options, public_listeners=[log.event])
    # The journal is safe against any kill, so a plugin that will not stop is not waited for.
    last_resorts: list[threading.Timer] = []

    def on_interrupt(message: str = INTERRUPTED) -> None:
        last_resorts.append(timer := threading.Timer(INTERRUPT_SECONDS, _leave_now, [message]))
        timer.daemon = True
        timer.start()

    options = replace(options, on_time_up=lambda: on_interrupt(OUT_OF_TIME))

    try:
        with showing_progress() as show:
            ended = run_blocking(lambda: execute(project, replace(options, on_progress=show)), on_interrupt)
    except KeyboardInterrupt:
        say(INTERRUPTED)
        raise typer.Exit(130) from None
    finally:
        for timer in last_resorts:
            timer.cancel()
    if not log:  # or its last event holds the summary
        _print_summary(ended.summary, ended.exit_code, project)
    for each in ended.written:
        for note in each.notes:
            say(f"note: {note}")
        (say if log else result)(f"Wrote {counted(each.records, 'record')} to {each.place}.")
    if options.output and not ended.written and options.output != "-":
        say("The file of -o is left as it was.")
    raise typer.Exit(ended.exit_code)


def _repair_command(project: Project) -> str:
    """How to repair this project, with `--out` if its runs are not where the settings put them."""
    from ripper.textfile import shown_path

    is_usual = project.out.parent == project.settings.output.base_path
    return project.command("repair") + ("" if is_usual else f" --out {shlex.quote(shown_path(project.out))}")


def _leave_now(message: str) -> None:
    """End the process at once, from a timer's thread, while a plugin blocks the event loop."""
    show_cursor = "\x1b[?25h\n" if sys.stderr.isatty() else ""
    if json_log.current():
        say(message)
    else:
        os.write(2, f"{show_cursor}{message}\n".encode())
    os._exit(130)


def _accept_command(project: Project, out: Path) -> str:
    """With --out it works whatever made the run. It names the scraper only if sinks need its plugins."""
    from ripper.nodes.records import sink_configs

    scraper = project.arguments[:1] if any(sink_configs(project.dags)) else ()
    return shlex.join(["ripper", "runs", *scraper, "--accept", "--out", str(out)])


def _has_scatter(project: Project) -> bool:
    from ripper.graph.model import ScatterNode, placements_of

    return bool(placements_of(ScatterNode, project.dags))


def _fetch_placements(project: Project) -> set[str]:
    """These drift when a site is down or blocks the run, which no selector can mend."""
    from ripper.graph.model import SingleNode, placements_of

    placements = placements_of(SingleNode, project.dags)
    return {each.name for each in placements if project.dispatcher.role_of(each.node) == "fetch"}


def _print_summary(summary: Summary, exit_code: int, project: Project) -> None:
    from ripper.http.outages import outage_in
    from ripper.store.folder import PENDING
    from ripper.textfile import shown_path

    out = Path(shown_path(Path(summary.out)))
    has_items = _has_scatter(project)
    error = None if summary.outcome == "interrupted" else summary.error
    if error and outage_in(error):  # it explains all that follows
        say(f"error: {error}")
    if summary.failed:
        _print_failures(out, summary.run, summary.failed, summary.error or "")
    if not outage_in(error or ""):  # or the drift is that outage again
        _print_drift(summary, project)
    if summary.hint:
        say(f"No records: {summary.hint}")
    is_out_of_time = summary.outcome == "interrupted"
    if error and not outage_in(error):
        say(f"error: {error}")
    counts = [f"{summary.succeeded:,} succeeded"] if has_items or summary.succeeded else []
    if has_items or summary.failed:
        counts.append(f"{summary.failed:,} failed")
    counts.append(counted(summary.records, "record"))
    if left_out := summary.get("leftOut"):
        counts.append(f"{left_out:,} left out (where)")
    if summary.files:
        counts.append(counted(summary.files, "file"))
    counts.append(counted(summary.requests, "request"))
    counts += [f"{count:,} skipped ({reason})" for reason, count in summary.skipped.items()]
    result(f"Run {summary.run} {summary.outcome} in {duration(summary.seconds)}: {', '.join(counts)}.")
    is_pending = not summary.published and (out / PENDING).is_dir()
    result(f"Output: {out / PENDING if is_pending else out}")
    if is_out_of_time:
        say(OUT_OF_TIME)
    elif not summary.published:
        _print_held(summary, exit_code, out, _accept_command(project, out), is_pending=is_pending)


def _print_drift(summary: Summary, project: Project) -> None:
    for drift in summary.drift:
        say("drift: " + ": ".join(filter(None, (drift["placement"], drift["field"], drift["reason"]))))
    if summary.drift and summary.published:
        say("  That is too little to hold the run back.")
    elif {drift["placement"] for drift in summary.drift} - _fetch_placements(project):
        say(f"  If the site was redesigned, `{_repair_command(project)}` tries to mend the selectors.")


def _print_held(summary: Summary, exit_code: int, out: Path, accept: str, *, is_pending: bool) -> None:
    """Say why a run is not published, and what to do."""
    from ripper.runner.verdict import TRIAL

    reasons = ("it failed" if reason == summary.error else reason for reason in summary.held)
    say(f"Not published: {'; '.join(reasons)}.")
    if is_pending:
        say(f"  The last good output is still in {out}.")
    if TRIAL in summary.held:
        say("  Run it without --limit for output that is published.")
    elif exit_code:
        again = (
            "Run it again, or with --retry-failed for the failures alone"
            if summary.failed
            else "Run it again"
        )
        say(f"  {again}. To publish it as it is: {accept}")


def _print_failures(out: Path, run: int, total: int, error: str) -> None:
    """List a few failures one by one, and more by cause. What the run's `error` says is not said again."""
    from ripper.http.outages import Outage, outage_in
    from ripper.reports.causes import Causes
    from ripper.store.folder import OutFolder
    from ripper.store.history import History, kept_run, open_runs

    causes, listed, told = Causes(), out / "failures.json", outage_in(error)
    firsts: dict[Outage | int, Failure] = {}  # of each group, which is an outage or has a number
    sizes: Counter[Outage | int] = Counter()
    with open_runs(OutFolder(out), "show") as runs:
        for at, failure in enumerate(History(runs, kept_run(runs, run)).failures()):
            group = outage_in(failure.message) or (at if total <= FAILURES_SHOWN else id(causes.add(failure)))
            firsts.setdefault(group, failure)
            sizes[group] += 1
    # The outage that has just been told comes first, since its count refers to it.
    shown = sorted(sizes, key=lambda group: (group != told, -sizes[group]))[:FAILURES_SHOWN]
    for group in shown:
        if not isinstance(group, Outage):
            _print_failure(firsts[group], error, listed)
            if sizes[group] > 1:
                say(f"  and {sizes[group] - 1:,} more like it in {listed}")
        elif sizes[group] > 1:
            cause = "" if group == told else f"failed: {group}\n"
            say(f"{cause}  {sizes[group]:,} items failed for that. They are listed in {listed}")
        elif group != told:
            say(f"failed: {firsts[group].message}")
    if (rest := total - sum(sizes[group] for group in shown)) > 0:
        say(f"  and {rest:,} with other causes in {listed}")


def _print_failure(failure: Failure, error: str, listed: Path) -> None:
    item = failure.item if isinstance(failure.item, str) else json.dumps(failure.item, ensure_ascii=False)
    message = _shortened(failure.message, LONGEST_MESSAGE, listed)
    if item[:LONGEST_ITEM] not in message:
        say(f"failed: {_shortened(item, LONGEST_ITEM, listed)}: {message}")
    elif not error.endswith(failure.message):
        say(f"failed: {message}")


def _shortened(text: str, width: int, whole_in: Path) -> str:
    left = len(text) - width
    return text if left <= 0 else f"{text[:width]}… ({counted(left, 'more character')} in {whole_in})"
