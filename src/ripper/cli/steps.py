"""`ripper steps`: the subcommands that run, test, convert and edit step graphs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ripper.cli import flags
from ripper.cli.terminal import counted, print_json, result, say
from ripper.errors import Fault, InputError, RunError

if TYPE_CHECKING:
    from ripper.cli.stepgraph_tests import StepGraphTest
    from ripper.stepgraph.model import StepGraph
    from ripper.stepgraph.report import StepReport


def _option(name: str, metavar: str, help_text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help_text)


File = Annotated[Path, typer.Argument(metavar="FILE", help="A *.steps.json file, or its document.")]
StepId = Annotated[str, typer.Argument(metavar="ID", help="The step's id.")]
ServiceName = Annotated[str | None, _option("--service", "NAME", "Which service, if the file holds several.")]
State = Annotated[Path | None, _option("--state", "FILE", "Settings: browser, mirror, headers and the rest.")]
Input = Annotated[str | None, _option("--input", "JSON", "The input: an object, or @FILE.")]
StepJson = Annotated[str | None, _option("--step", "JSON", "The step's keys: an object, or @FILE.")]
NewId = Annotated[str | None, _option("--id", "ID", "The step's id.")]
Script = Annotated[str | None, _option("--script", "JS", "The step's script, or @FILE.")]
After = Annotated[str | None, _option("--after", "ID", "Put it on this step's onSuccess edge.")]
Before = Annotated[str | None, _option("--before", "ID", "Put it on every edge into this step.")]


def register(app: typer.Typer) -> None:
    steps = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    steps.command()(run)
    steps.command("test")(run_tests)
    steps.command("import")(import_)
    for command in (export, add, update, remove, login):
        steps.command()(command)
    app.add_typer(steps, name="steps", help="Run, test, convert and edit browser step graphs.")


def run(
    file: File,
    input_json: Input = None,
    name: ServiceName = None,
    state: State = None,
    overrides: flags.Set = None,
    out: flags.Out = None,
) -> None:
    """Run a step graph, and print {status, result, error, steps, pages}."""
    from ripper.runner.event_loop import run_blocking
    from ripper.runner.stepgraph_run import execute_step_graph
    from ripper.stepgraph.files import as_text, choose_step_graph, read_any
    from ripper.stepgraph.report import GraphReport

    try:
        chosen, settings = choose_step_graph(read_any(file), name), flags.settings_from(state, overrides)
        values = flags.json_object(input_json, "--input")
        report = run_blocking(
            lambda: execute_step_graph(chosen, values, settings, out=out, on_step=_print_step)
        )
    except (InputError, RunError) as error:
        report = GraphReport("failed", error=str(error), exit_code=2 if isinstance(error, InputError) else 1)
    if report.error:
        say(f"error: {report.error}")
    print_json(as_text(report.as_json(report.out)))
    raise typer.Exit(report.exit_code)


def run_tests(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Service files, or folders of them.")
    ],
    junit: Annotated[Path | None, _option("--junit", "FILE", "Write a JUnit XML report.")] = None,
    input_json: Input = None,
    state: State = None,
    overrides: flags.Set = None,
    out: Annotated[Path | None, _option("--out", "DIR", "Where each graph's run folder goes.")] = None,
) -> None:
    """Run step graphs as web tests: a graph that fails is a test that fails."""
    from ripper.cli import stepgraph_tests
    from ripper.runner.event_loop import run_blocking
    from ripper.stepgraph.files import write_text

    settings = flags.settings_from(state, overrides)
    values = flags.json_object(input_json, "--input") if input_json else None
    cases = run_blocking(
        lambda: stepgraph_tests.run_tests(files, settings, given=values, out=out, on_case=_print_test)
    )
    if junit:
        write_text(junit, stepgraph_tests.junit(cases))
    failed = sum(case.report.status == "failed" for case in cases)
    result(f"{counted(len(cases), 'test')}: {len(cases) - failed} passed, {failed} failed.")
    raise typer.Exit(max(case.report.exit_code for case in cases))


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A *.steps.json file.")],
    out: Annotated[
        Path | None, _option("--out", "PATH", "A .dag.jsonld file or a folder. Default: print it.")
    ] = None,
    name: ServiceName = None,
) -> None:
    """Convert a service file to DAG documents."""
    from ripper.graph.document import DAGDocument
    from ripper.stepgraph.conversion import to_dag
    from ripper.stepgraph.files import choose_step_graph, write_documents
    from ripper.stepgraph.parser import read_step_graphs

    step_graphs = read_step_graphs(file)
    if out is None:
        print_json(DAGDocument.serialize(to_dag(choose_step_graph(step_graphs, name))))
        return
    for path in write_documents([choose_step_graph(step_graphs, name)] if name else step_graphs, out):
        result(path)


def export(
    files: Annotated[
        list[Path], typer.Argument(metavar="DOCUMENT...", help="Documents of browser:step placements.")
    ],
    out: Annotated[
        Path | None, _option("--out", "FILE", "The service file to write. Default: print it.")
    ] = None,
) -> None:
    """Convert DAG documents to a service file."""
    from ripper.stepgraph.files import export_documents, write_text

    if out is None:
        print_json(export_documents(files))
    else:
        write_text(out, export_documents(files))
        result(out)


def add(
    file: File,
    step: StepJson = None,
    new_id: NewId = None,
    script: Script = None,
    after: After = None,
    before: Before = None,
    on_failure_of: Annotated[
        str | None, _option("--on-failure-of", "ID", "Put it on this step's onFailure edge.")
    ] = None,
    name: ServiceName = None,
) -> None:
    """Add a step and link it in, by default at the end."""
    from ripper.stepgraph.edits import add_step

    keys = _step_keys(step, new_id, script)
    _edit(
        file, name, lambda old: add_step(old, keys, after=after, before=before, on_failure_of=on_failure_of)
    )


def update(
    file: File,
    step_id: StepId,
    step: StepJson = None,
    new_id: NewId = None,
    script: Script = None,
    after: After = None,
    before: Before = None,
    name: ServiceName = None,
) -> None:
    """Change a step's keys (null removes one), rename it, or move it."""
    from ripper.stepgraph.edits import move_step, update_step

    keys = _step_keys(step, new_id, script)
    if not (keys or after or before):
        raise InputError(
            Fault("there is nothing to change.", "Give --step, --script, --id, --after or --before.")
        )

    def change(old: StepGraph) -> StepGraph:
        moved = move_step(old, step_id, after=after, before=before) if after or before else old
        return update_step(moved, step_id, keys)

    _edit(file, name, change)


def remove(file: File, step_id: StepId, name: ServiceName = None) -> None:
    """Remove a step. Edges into it lead on to its onSuccess."""
    from ripper.stepgraph.edits import remove_step

    _edit(file, name, lambda old: remove_step(old, step_id))


def login(
    url: Annotated[str, typer.Argument(metavar="URL", help="The site's login page.")],
    profile: Annotated[Path | None, _option("--profile", "DIR", "In place of browser.profile.")] = None,
    state: State = None,
    overrides: flags.Set = None,
) -> None:
    """Open a window to log in, and keep the login in browser.profile."""
    from ripper.cli.browser_login import log_in_by_hand

    if state is None and flags.DEFAULT_STATE.is_file():
        state = flags.DEFAULT_STATE
    settings = flags.settings_from(state, overrides)
    if profile:
        settings = replace(settings, browser=replace(settings.browser, profile=profile.absolute()))
    kept = log_in_by_hand(settings, url, lambda: say("Log in, then close the window or press Ctrl-C."))
    result(f'The login is kept in {kept}. A run uses it when "browser.profile" names that folder.')


def _step_keys(step: str | None, new_id: str | None, script: str | None) -> dict[str, Any]:
    """Merge the flags that describe a step. `--id` and `--script` win over the same keys in `--step`."""
    named = {"id": new_id, "script": script and flags.text_or_file(script)}
    return flags.json_object(step, "--step") | {key: each for key, each in named.items() if each is not None}


def _edit(file: Path, name: str | None, change: Callable[[StepGraph], StepGraph]) -> None:
    """Apply `change` to a step graph in its file, and print the edges that result."""
    from ripper.stepgraph.files import edit_file

    for step in edit_file(file, name, change).steps:
        result("{}: onSuccess {}, onFailure {}".format(step.id, *step.edges.values()))


def _print_step(step: StepReport) -> None:
    for line in step.logs:
        say(f"{step.id}: console: {line}")
    tries = f", {step.iterations} tries" if step.iterations > 1 else ""
    say(f"{step.id}: {step.status} ({step.ms:,.0f} ms{tries})")


def _print_test(case: StepGraphTest) -> None:
    report = case.report
    result(f"{'FAIL' if report.error else 'PASS'} {case.file}: {case.name} ({case.seconds:.1f} s)")
    if report.error:
        result(f"  {report.error}")
        if report.out and report.steps and report.steps[-1].screenshot:
            result(f"  screenshot: {report.out / report.steps[-1].screenshot}")
