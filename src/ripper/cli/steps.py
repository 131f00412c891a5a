"""`ripper steps`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ripper.cli import flags
from ripper.cli.terminal import counted, result, say
from ripper.errors import Fault, InputError

if TYPE_CHECKING:
    from ripper.runner.stepgraph_run import StepReport
    from ripper.runner.stepgraph_tests import StepGraphTest
    from ripper.settings.model import Settings
    from ripper.stepgraph.model import StepGraph


def _option(name: str, metavar: str, words: str) -> Any:
    return typer.Option(name, metavar=metavar, help=words)


File = Annotated[Path, typer.Argument(metavar="FILE", help="A *.steps.json file, or its document.")]
StepId = Annotated[str, typer.Argument(metavar="ID", help="The step's id.")]
Which = Annotated[str | None, _option("--service", "NAME", "Which service, if the file holds several.")]
State = Annotated[Path | None, _option("--state", "FILE", "Settings: browser, mirror, headers and the rest.")]
Input = Annotated[str | None, _option("--input", "JSON", "The input: an object, or @FILE.")]
StepJson = Annotated[str | None, _option("--step", "JSON", "The step's keys: an object, or @FILE.")]
NewId = Annotated[str | None, _option("--id", "ID", "The step's id.")]
Script = Annotated[str | None, _option("--script", "JS", "The step's script, or @FILE.")]
After = Annotated[str | None, _option("--after", "ID", "Put it on this step's onSuccess edge.")]
Before = Annotated[str | None, _option("--before", "ID", "Put it on every edge into this step.")]


def register(app: typer.Typer) -> None:
    steps = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    commands: list[Callable[..., None]] = [run, run_tests, import_, export, add, update, remove, login]
    for command in commands:
        steps.command({"run_tests": "test", "import_": "import"}.get(command.__name__))(command)
    app.add_typer(steps, name="steps", help="Run, test, convert and edit browser step graphs.")


def run(
    file: File,
    given: Input = None,
    step_graph: Which = None,
    state: State = None,
    overrides: flags.Set = None,
    out: flags.Out = None,
) -> None:
    """Run a step graph, and print {status, result, error, steps, pages}."""
    from ripper.errors import RunError
    from ripper.runner.event_loop import run_blocking
    from ripper.runner.stepgraph_run import GraphReport, run_service
    from ripper.stepgraph.files import as_text, choose_step_graph, read_any

    try:
        chosen, settings = choose_step_graph(read_any(file), step_graph), _settings(state, overrides)
        values = json_object(given, "--input")
        report = run_blocking(lambda: run_service(chosen, values, settings, out=out, on_step=_tell_step))
    except (InputError, RunError) as error:
        report = GraphReport("failed", error=str(error), exit_code=2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    if report.error:
        say(f"error: {report.error}")
    _print_json(as_text(report.as_json(report.out)))
    raise typer.Exit(report.exit_code)


def run_tests(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Service files, or folders of them.")
    ],
    junit: Annotated[Path | None, _option("--junit", "FILE", "Write a JUnit XML report.")] = None,
    given: Input = None,
    state: State = None,
    overrides: flags.Set = None,
    out: Annotated[Path | None, _option("--out", "DIR", "Where each graph's run folder goes.")] = None,
) -> None:
    """Run step graphs as web tests: a graph that fails is a test that fails."""
    from ripper.runner import stepgraph_tests
    from ripper.runner.event_loop import run_blocking
    from ripper.stepgraph.files import write_text

    settings, values = _settings(state, overrides), json_object(given, "--input") if given else None
    try:
        cases = run_blocking(
            lambda: stepgraph_tests.run_tests(files, settings, given=values, out=out, on_case=_tell_case)
        )
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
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
    step_graph: Which = None,
) -> None:
    """Convert a service file to DAG documents."""
    from ripper.graph.document import DAGDocument
    from ripper.stepgraph.conversion import to_dag
    from ripper.stepgraph.files import choose_step_graph, write_documents
    from ripper.stepgraph.parser import read_step_graphs

    step_graphs = read_step_graphs(file)
    if out is None:
        _print_json(DAGDocument.serialize(to_dag(choose_step_graph(step_graphs, step_graph))))
        return
    for path in write_documents(
        [choose_step_graph(step_graphs, step_graph)] if step_graph else step_graphs, out
    ):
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
        _print_json(export_documents(files))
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
    failed: Annotated[
        str | None, _option("--on-failure-of", "ID", "Put it on this step's onFailure edge.")
    ] = None,
    step_graph: Which = None,
) -> None:
    """Add a step and link it in, by default at the end."""
    from ripper.stepgraph.edits import add_step

    keys = _step_keys(step, new_id, script)
    _edit(file, step_graph, lambda old: add_step(old, keys, after=after, before=before, on_failure_of=failed))


def update(
    file: File,
    step_id: StepId,
    step: StepJson = None,
    new_id: NewId = None,
    script: Script = None,
    after: After = None,
    before: Before = None,
    step_graph: Which = None,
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

    _edit(file, step_graph, change)


def remove(file: File, step_id: StepId, step_graph: Which = None) -> None:
    """Remove a step. Edges into it lead on to its onSuccess."""
    from ripper.stepgraph.edits import remove_step

    _edit(file, step_graph, lambda old: remove_step(old, step_id))


def login(
    url: Annotated[str, typer.Argument(metavar="URL", help="The site's login page.")],
    profile: Annotated[Path | None, _option("--profile", "DIR", "In place of browser.profile.")] = None,
    state: State = None,
    overrides: flags.Set = None,
) -> None:
    """Open a window to log in, and keep the login in browser.profile."""
    from ripper.runner.browser_login import log_in_by_hand

    settings = _settings(state or (flags.DEFAULT_STATE if flags.DEFAULT_STATE.is_file() else None), overrides)
    if profile:
        settings = replace(settings, browser=replace(settings.browser, profile=profile.absolute()))
    kept = log_in_by_hand(settings, url, lambda: say("Log in, then close the window or press Ctrl-C."))
    result(f'The login is kept in {kept}. A run uses it when "browser.profile" names that folder.')


def _settings(state: Path | None, overrides: list[str] | None) -> Settings:
    from ripper.settings.statefile import load_settings

    return load_settings(state or {}, overrides=overrides or ())


def _text(given: str) -> str:
    from ripper.textfile import read_text

    return read_text(Path(given[1:])) if given.startswith("@") else given


def json_object(given: str | None, flag: str) -> dict[str, Any]:
    """The object that a flag holds, as JSON or as @FILE. Raises InputError."""
    from ripper.jsonfile import parse_json

    value = {} if given is None else parse_json(_text(given), flag)
    if not isinstance(value, dict):
        raise InputError(Fault("must be a JSON object.", 'For example \'{"name": "value"}\'.', flag))
    return value


def _step_keys(step: str | None, new_id: str | None, script: str | None) -> dict[str, Any]:
    named = {"id": new_id, "script": script and _text(script)}
    return json_object(step, "--step") | {key: each for key, each in named.items() if each is not None}


def _edit(file: Path, name: str | None, change: Callable[[StepGraph], StepGraph]) -> None:
    from ripper.stepgraph.files import edit_file

    for step in edit_file(file, name, change).steps:
        result("{}: onSuccess {}, onFailure {}".format(step.id, *step.edges.values()))


def _print_json(text: str) -> None:
    """Escapes what could drive a terminal or is beyond its encoding, in JSON's own way."""
    import json
    import re

    plain = (
        "[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
        if sys.stdout.encoding.lower() == "utf-8"
        else "[^\x00-\x7e]"
    )
    sys.stdout.write(
        re.sub(plain, lambda match: "\\u007f" if match[0] == "\x7f" else json.dumps(match[0])[1:-1], text)
    )


def _tell_step(step: StepReport) -> None:
    for line in step.logs:
        say(f"{step.id}: console: {line}")
    tries = f", {step.iterations} tries" if step.iterations > 1 else ""
    say(f"{step.id}: {step.status} ({step.ms:,.0f} ms{tries})")


def _tell_case(case: StepGraphTest) -> None:
    report = case.report
    result(f"{'FAIL' if report.error else 'PASS'} {case.file}: {case.name} ({case.seconds:.1f} s)")
    if report.error:
        result(f"  {report.error}")
        if report.out and report.steps and report.steps[-1].screenshot:
            result(f"  screenshot: {report.out / report.steps[-1].screenshot}")
