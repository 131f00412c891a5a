"""Commands that look into stored runs: `ripper runs`, `show`, `failures`, `replay`, `diff` and `report`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ripper.cli import flags
from ripper.cli.run import State, Target, project_from
from ripper.cli.run_console import run_and_exit
from ripper.cli.terminal import result, say
from ripper.errors import Fault, InputError

Json = Annotated[bool, typer.Option("--json", help="Print all of it, as JSON.")]
Run = Annotated[int | None, typer.Option("--run", metavar="N", help="Which run. Default: the last.")]


def register(app: typer.Typer) -> None:
    for command in (runs, show, failures, replay, diff, report):
        app.command()(command)


def runs(
    state: flags.StateFile = flags.DEFAULT_STATE,
    accept: Annotated[
        bool, typer.Option("--accept", help="Publish a held run, and take it as the new normal.")
    ] = False,
    run: Annotated[
        int | None, typer.Option("--run", metavar="N", help="The run to accept. Default: the last.")
    ] = None,
    discard: Annotated[
        str | None, typer.Option("--discard", metavar="ID", help="Give up a delivery that waits for a sink.")
    ] = None,
    out: flags.Out = None,
    overrides: flags.Set = None,
    json: Json = False,
) -> None:
    """List the runs that are kept."""
    from ripper.reports import json_view, text_view
    from ripper.reports.deliveries import deliver_accepted, discard_delivery, waiting_deliveries
    from ripper.reports.run_list import accept_run, list_runs
    from ripper.reports.run_lookup import locate
    from ripper.runner.delivery import describe

    if run is not None and not accept:
        raise InputError(Fault("goes with --accept.", "Leave it out to list every run.", "--run"))
    folder, _ = locate(state, overrides or (), out)
    if discard is not None:
        say(f"Gave up {discard_delivery(folder, discard)}.")
    if accept:
        accepted = accept_run(folder, run)
        load = partial(project_from, state, None, overrides, folder.path, write=False)
        for delivery in deliver_accepted(folder, accepted, load, state.parent).delivered:
            say(f"Completed {describe(delivery)}.")
        say(f"Run {accepted} is published, and later runs are compared with it.")
    for delivery in waiting_deliveries(folder):
        say(f"note: {describe(delivery)} is waiting ({delivery.id}); `ripper run` delivers it.")
    for line in (json_view if json else text_view).runs(list_runs(folder)):
        result(line)


def show(
    words: Annotated[
        list[str], typer.Argument(metavar="[STATE] URL", help="For URL, a title or an item's value will do.")
    ],
    run: Run = None,
    out: flags.Out = None,
    overrides: flags.Set = None,
    json: Json = False,
) -> None:
    """Tell what happened to a URL: its path and records, or why it was skipped."""
    from ripper.reports import json_view, text_view
    from ripper.reports.item_trace import trace_item
    from ripper.reports.run_lookup import locate
    from ripper.store.history import History, kept_run, open_runs

    *states, query = words
    url_is_missing = not query.strip() or (not states and _names_a_scraper(query))
    if len(states) > 1 or url_is_missing:
        raise InputError(
            Fault("ripper show takes a state file and one URL.", "Quote a title that has spaces.")
        )
    folder, secrets = locate(Path(states[0]) if states else flags.DEFAULT_STATE, overrides or (), out)
    with open_runs(folder, "show") as kept:
        chosen = kept_run(kept, run)
        trace = trace_item(History(kept, chosen), query, secrets)
    if chosen.ended is None:
        say(f"note: run {chosen.id} is unfinished, and an item is known only once it has ended.")
    for line in (json_view if json else text_view).item_trace(trace):
        (result if trace.found or json else say)(line)
    raise typer.Exit(0 if trace.found else 1)


def failures(
    state: flags.StateFile = flags.DEFAULT_STATE,
    run: Run = None,
    out: flags.Out = None,
    overrides: flags.Set = None,
    json: Json = False,
) -> None:
    """List every failure of a run."""
    from ripper.reports import json_view, text_view
    from ripper.reports.run_lookup import locate
    from ripper.store.history import History, kept_run, open_runs

    with open_runs(locate(state, overrides or (), out)[0], "list the failures of") as kept:
        history = History(kept, kept_run(kept, run))
        if not history.item_counts()[1]:
            say(f"No item of run {history.run.id} has failed.")
        for line in (json_view if json else text_view).failures(history.failures()):
            result(line)


def _names_a_scraper(word: str) -> bool:
    return "://" not in word and (
        word.endswith("state.json") or (word.endswith(".py") and Path(word).is_file())
    )


def replay(
    file: Target = flags.DEFAULT_STATE,
    state: State = None,
    run: Annotated[
        int | None, typer.Option("--run", metavar="N", help="Which run. Default: the last that is no replay.")
    ] = None,
    out: flags.Out = None,
    limit: flags.Limit = None,
    overrides: flags.Set = None,
    strict: flags.Strict = False,
    _log_format: flags.LogFormat = flags.LogFormats.text,
) -> None:
    """Run today's documents and plugins over a run's pages, with no network."""
    from ripper.runner.options import Options
    from ripper.runner.replay import plan_replay

    project = project_from(file, state, overrides, out)
    options, notes = plan_replay(project, run, Options(limit=limit, strict=strict))
    for note in notes:
        say(note)
    run_and_exit(project, options)


def diff(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[STATE] [RUN RUN]", help="The earlier run first. Default: the last two."),
    ] = None,
    out: flags.Out = None,
    overrides: flags.Set = None,
    json: Json = False,
) -> None:
    """Compare two runs: their records field by field, and where their paths part."""
    from ripper.reports import json_view, text_view
    from ripper.reports.diff import open_diff
    from ripper.reports.run_lookup import locate

    numbers = list(words or ())
    state = Path(numbers.pop(0)) if numbers and not numbers[0].isdecimal() else flags.DEFAULT_STATE
    if len(numbers) > 2 or not all(each.isdecimal() and len(each) < 19 for each in numbers):
        cure = "`ripper runs` lists them. For example: ripper diff state.json 3 5"
        raise InputError(Fault("ripper diff takes a state file and the numbers of two runs.", cure))
    with open_diff(locate(state, overrides or (), out)[0], [int(each) for each in numbers]) as found:
        for each in (found.before, found.after):
            if each.ended is None or each.item_limit:
                say(f"note: run {each.id} {'had a --limit' if each.ended else 'is unfinished'}.")
        for line in (json_view if json else text_view).diff(found):
            result(line)


def report(
    state: flags.StateFile = flags.DEFAULT_STATE,
    run: Run = None,
    out: flags.Out = None,
    overrides: flags.Set = None,
) -> None:
    """Write <out>/report.html: one file that shows how a run went."""
    from ripper.reports.html import write_report
    from ripper.reports.run_lookup import locate

    result(write_report(locate(state, overrides or (), out)[0], run))
