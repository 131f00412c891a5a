"""`ripper repair`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from ripper.cli import flags
from ripper.cli.terminal import counted, result, say
from ripper.errors import Fault, InputError

if TYPE_CHECKING:
    from ripper.heal.repair import Patch
    from ripper.runner.project import Project


def register(app: typer.Typer) -> None:
    app.command()(repair)


def repair(
    state: flags.StateFile = flags.DEFAULT_STATE,
    apply: Annotated[bool, typer.Option("--apply", help="Write the patch into the documents.")] = False,
    llm: Annotated[
        bool, typer.Option("--llm", help="Ask a model for new selectors, or for a failing step's script.")
    ] = False,
    given: Annotated[
        str | None, typer.Option("--input", metavar="JSON", help="With --llm, a step graph's input.")
    ] = None,
    out: flags.Out = None,
    overrides: flags.Set = None,
) -> None:
    """Mend the selectors that a change to the site broke."""
    if llm:
        from ripper.cli.generate import repair_with_model

        raise typer.Exit(
            repair_with_model(state, apply=apply, out=out, overrides=overrides or (), given=given)
        )
    if given is not None or state.name.endswith(".steps.json"):
        raise InputError(Fault("a step graph's scripts can be repaired only by a model.", "Add --llm."))
    from ripper.heal.repair import plan_repair
    from ripper.heal.telling import repair_lines
    from ripper.runner.project import load_project

    project = load_project(state, overrides=overrides or (), out=out)
    plan = plan_repair(project)
    latest = f"run {plan.latest}" if plan.latest else "the site as it is now"
    say(f"Compared {latest} with run {plan.healthy}, the last healthy one.")
    for line in repair_lines(plan):
        result(project.settings.secrets.redact(line))
    patches = [patch for patch in plan.patches if patch.mending.changes]
    if patches:
        conclude_patches(project, patches, apply=apply)
    elif plan.is_complete:
        result("Nothing is broken.")
    raise typer.Exit(0 if plan.is_complete else 1)


def conclude_patches(project: Project, patches: list[Patch], *, apply: bool) -> None:
    """Write the patches if asked to, and say what was done."""
    from ripper.heal.patching import apply_configs, builders_of

    changes = counted(sum(len(patch.mending.changes) for patch in patches), "change")
    if apply:
        saved = apply_configs(
            project, [(each.dag, each.placement.name, each.mending.config) for each in patches]
        )
        result(f"Wrote {changes} to {', '.join(dag.file for dag in saved)}. Run the scraper again.")
    else:
        result(f"Nothing was written. Add --apply to make {changes}.")
    for dag in {patch.dag.name: patch.dag for patch in patches}.values():
        for source in builders_of(dag):
            result(f"{source} builds {dag.file}: make the same change there, or `ripper build` will undo it.")
