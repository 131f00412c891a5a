"""`ripper generate`, and what `ripper repair --llm` does."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ripper.cli import flags
from ripper.cli.terminal import result, say
from ripper.errors import Fault, InputError

if TYPE_CHECKING:
    from ripper.heal.llm.endpoint import Endpoint
    from ripper.heal.llm.steps import StepRepair
    from ripper.settings import Settings

STEPS_SUFFIX = ".steps.json"
RECORDS_SHOWN = 5


def register(app: typer.Typer) -> None:
    app.command()(generate)


def generate(
    url: Annotated[str, typer.Argument(metavar="URL", help="The page to start from.")],
    wish: Annotated[str, typer.Argument(metavar="WHAT", help="What you want from it, in plain words.")],
    steps: Annotated[
        bool, typer.Option("--steps", help="Write a browser step graph, not a project.")
    ] = False,
    out: Annotated[
        Path, typer.Option("--out", metavar="PATH", help="The folder to write in, or a *.steps.json file.")
    ] = Path(),
    given: Annotated[
        str | None,
        typer.Option("--input", metavar="JSON", help="With --steps: an input to try the graph on."),
    ] = None,
    overrides: flags.Set = None,
) -> None:
    """Have a model write a scraper. It needs OPENAI_BASE_URL and RIPPER_MODEL."""
    from ripper.heal.llm.endpoint import Endpoint

    endpoint = Endpoint.from_environment(os.environ)
    if not wish.strip():
        raise InputError(
            Fault("say what you want from the page.", 'For example "each book\'s title and price".')
        )
    if steps:
        _generate_steps(url, wish, endpoint, out, _input_in(given), overrides or ())
    elif given is not None:
        raise InputError(Fault("only a step graph has an input.", "Add --steps.", "--input"))
    else:
        _generate_project(url, wish, endpoint, out, overrides or ())


def _generate_project(url: str, wish: str, endpoint: Endpoint, out: Path, overrides: Sequence[str]) -> None:
    from ripper.heal.llm.generate import generate_project
    from ripper.heal.project import check_vacant, project_settings, write_project
    from ripper.runner.blocking import run_blocking

    check_vacant(out)
    settings, written = project_settings(url, overrides, out)
    draft = run_blocking(lambda: generate_project(url, wish, endpoint, settings, tell=say))
    state = write_project(out, url, draft.extract, draft.follow, written)
    say(
        json.dumps(
            {**draft.extract, **({"next": draft.follow["css"]} if draft.follow else {})}, ensure_ascii=False
        )
    )
    _show(draft.records, settings)
    say(f"Wrote the project. Check the records above, then: ripper run {state}")


def _generate_steps(
    url: str, wish: str, endpoint: Endpoint, out: Path, given: dict[str, Any], overrides: Sequence[str]
) -> None:
    from ripper.heal.llm.steps import generate_steps
    from ripper.heal.project import project_settings, task_name
    from ripper.runner.blocking import run_blocking
    from ripper.runner.steps.files import as_text, write_text

    settings, _ = project_settings(url, overrides, Path())
    path = out if out.suffix == ".json" else out / (task_name(settings.urls[0]) + STEPS_SUFFIX)
    if path.exists():
        raise InputError(Fault("exists already.", "Remove it, or name another with --out.", file=str(path)))
    name = path.name.removesuffix(".json").removesuffix(".steps")
    draft = run_blocking(
        lambda: generate_steps(url, wish, endpoint, settings, name=name, input=given, tell=say)
    )
    write_text(path, as_text(draft.service.as_json()))
    _show(draft.result, settings)
    say(f"Wrote the step graph. Read its scripts, then: ripper steps run {path}{' --input …' * bool(given)}")


def repair_with_model(
    state: Path, *, apply: bool, out: Path | None, overrides: Sequence[str], given: str | None
) -> int:
    """The exit code."""
    from ripper.heal.llm.endpoint import Endpoint

    endpoint = Endpoint.from_environment(os.environ)
    if state.name.endswith(STEPS_SUFFIX):
        return _repair_steps(state, endpoint, _input_in(given), overrides, out, apply=apply)
    if given is not None:
        raise InputError(Fault("only a step graph has an input.", "Use --set input.NAME=VALUE.", "--input"))
    return _repair_project(state, endpoint, overrides, out, apply=apply)


def _repair_project(
    state: Path, endpoint: Endpoint, overrides: Sequence[str], out: Path | None, *, apply: bool
) -> int:
    from ripper.cli.repair import conclude_patches
    from ripper.heal.llm.repair import repair_project
    from ripper.heal.repair import Repair
    from ripper.heal.telling import repair_lines
    from ripper.runner.project import load_project

    project = load_project(state, overrides=overrides, out=out)
    repair = repair_project(project, endpoint, lambda line: say(project.settings.secrets.redact(line)))
    patches = list(repair.patches.values())
    for line in repair_lines(Repair(0, None, tuple(patches), repair.beyond)):
        result(project.settings.secrets.redact(line))
    if patches:
        conclude_patches(project, patches, apply=apply)
    for step in repair.steps.values():
        _conclude_step(step, project.settings, apply=apply)
    if not (patches or repair.steps or repair.beyond):
        result("Nothing is broken.")
    return int(bool(repair.beyond))


def _repair_steps(
    path: Path,
    endpoint: Endpoint,
    given: dict[str, Any],
    overrides: Sequence[str],
    out: Path | None,
    *,
    apply: bool,
) -> int:
    from functools import partial

    from ripper.browser.service import read_services
    from ripper.heal.llm.baseline import last_result
    from ripper.heal.llm.steps import NothingToRepair, repair_step
    from ripper.runner.blocking import run_blocking
    from ripper.statefile import load_settings

    settings = load_settings({}, overrides=overrides)
    for service in read_services(path):
        healthy = last_result(service, settings, out)
        try:
            repair = run_blocking(
                partial(repair_step, service, given, endpoint, settings, healthy=healthy, tell=say)
            )
        except NothingToRepair as passed:
            result(passed)
            continue
        _show(repair.result, settings)
        _conclude_step(repair, settings, apply=apply)
    return 0


def _conclude_step(repair: StepRepair, settings: Settings, *, apply: bool) -> None:
    from ripper.runner.steps.files import edit_file

    service = repair.service
    result(f'{service.file or service.name}: step "{repair.step}": mended by a model, and the run passes.')
    for sign, script in (("-", repair.before), ("+", repair.after)):
        for line in script.splitlines():
            result(f"    {sign} {settings.secrets.redact(line)}")
    if not service.file:
        result("Nothing was written: Python code makes this graph. Make the change there.")
    elif apply:
        edit_file(Path(service.file), service.name, lambda _: service)
        result(f"Wrote the step to {service.file}.")
    else:
        result("Nothing was written. Add --apply to keep it.")


def _input_in(given: str | None) -> dict[str, Any]:
    from ripper.cli.steps import json_object

    return json_object(given, "--input")


def _show(found: Any, settings: Settings) -> None:
    for record in found[:RECORDS_SHOWN] if isinstance(found, list) else [found]:
        result(settings.secrets.redact(json.dumps(record, ensure_ascii=False)))
