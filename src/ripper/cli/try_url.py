"""The command `ripper try`: printing a dry run from `runner.try_url`, or what a selector matches."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ripper.cli import flags
from ripper.cli.run import State, project_from
from ripper.cli.terminal import counted, result, say
from ripper.errors import Fault, InputError

if TYPE_CHECKING:
    from ripper.runner.dry_run import Trial
    from ripper.settings.model import Settings

MATCHES_SHOWN = 50
WIDTH = 160


def register(app: typer.Typer) -> None:
    app.command("try")(try_)


def try_(
    words: Annotated[
        list[str], typer.Argument(metavar="[STATE] URL", help="For URL, a title or a JSON item will do.")
    ],
    css: Annotated[
        str | None, typer.Option("--css", metavar="SELECTOR", help="Show what this matches.")
    ] = None,
    dag: Annotated[
        str | None, typer.Option("--dag", metavar="NAME", help="The DAG to run the item through.")
    ] = None,
    state: State = None,
    overrides: flags.Set = None,
) -> None:
    """Show one item's path and record, or what a selector matches."""
    from ripper.jsonfile import parse_json
    from ripper.project.imports import add_to_import_path
    from ripper.project.script import WITHOUT_DAG, script_of
    from ripper.runner.event_loop import run_blocking
    from ripper.runner.try_url import try_item
    from ripper.settings.statefile import load_settings

    *states, item = words
    file = Path(states[0]) if states else flags.DEFAULT_STATE
    argument_is_missing = not states and (
        Path(item).is_file() or not (css or file.is_file() or script_of(file))
    )
    if len(states) > 1 or argument_is_missing:
        raise InputError(
            Fault("ripper try takes a state file or a Python file and a URL, or a URL and --css SELECTOR.")
        )
    if css is not None:
        script = script_of(file) if states else None
        source = state or (script[1] if script else file if states or file.is_file() else None)
        if source and not state and not states:
            say(f"With the settings of {source}.")
        _show_matches(load_settings(source or {}, overrides=[WITHOUT_DAG, *(overrides or ())]), item, css)
        return
    project = project_from(file, state, overrides, None, write=False)
    add_to_import_path(*(each.parent for each in project.plugin_files))
    value = parse_json(item, "the item") if item.startswith("{") else item
    trials = run_blocking(lambda: try_item(project, value, dag))
    for trial in trials:
        _show_trial(trial, project.settings)
    raise typer.Exit(int(any(trial.outcome == "failed" or trial.failures for trial in trials)))


def _show_trial(trial: Trial, settings: Settings) -> None:
    from ripper.http.outages import outage_in
    from ripper.reports.text_view import left_out_note

    outages = {
        each: found for each in (each.message for each in trial.failures) if (found := outage_in(each))
    }
    for outage in dict.fromkeys(outages.values()):
        say(settings.secrets.redact(f"error: {outage}"))
    names = [f"{step.dag} {step.placement}" for step in trial.steps]
    width = max(map(len, names), default=0)
    for name, step in zip(names, trial.steps, strict=True):
        detail = step.detail or {}
        note = settings.secrets.redact(detail.get("error") or " ".join(detail.get("pages", ())))
        note = cause.headline if (cause := outage_in(note)) else note or left_out_note(detail)
        result(f"{name:<{width}}  -> {step.port:<12}{step.ms:>6.0f} ms  {note}".rstrip())
    unwritten = [trial.output] if trial.output not in (None, []) and not trial.records else []
    for record in trial.records or unwritten:
        result(_pretty(record))
    for path, content in trial.files.items():
        if not path.startswith("."):
            result(f"would write {path}")
            if path.endswith(".md"):
                result(content.decode())
    for item in trial.enqueued:
        result(settings.secrets.redact(f"would enqueue {json.dumps(item, ensure_ascii=False)}"))
    for failure in (each for each in trial.failures if each.message not in outages):
        say(settings.secrets.redact(f'failed at "{failure.placement}" ({failure.kind}): {failure.message}'))


def _pretty(record: Any) -> str:
    return json.dumps(record, indent=2, ensure_ascii=False, default=repr)


def _show_matches(settings: Settings, url: str, selector: str) -> None:
    from ripper.css import Css
    from ripper.extract.document import Document
    from ripper.extract.text import visible_text
    from ripper.project.scaffold.whole_site import typed_url
    from ripper.runner.event_loop import run_blocking
    from ripper.runner.try_url import fetch_one

    css = Css.compile(selector)
    page = run_blocking(lambda: fetch_one(settings, url if settings.base_url else typed_url(url)))
    matches = css.all(Document(page).root, with_self=True)
    say(f"{counted(len(matches), 'element')} matched in {settings.secrets.redact(page.url or url)}")
    for number, element in enumerate(matches[:MATCHES_SHOWN], 1):
        attributes = "".join(f' {name}="{value or ""}"' for name, value in element.attributes.items())
        tag = " ".join(f"<{element.tag}{attributes}>".split())
        result(f"{number:>3}  {tag[:WIDTH]}\n     {visible_text(element)[:WIDTH]}".rstrip())
    if len(matches) > MATCHES_SHOWN:
        say(f"and {len(matches) - MATCHES_SHOWN:,} more")
    if not matches:
        say("If a browser shows them, scripts make them: use browser:fetch in place of html:fetch.")
        raise typer.Exit(1)
