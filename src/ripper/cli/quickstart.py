"""The commands that need no project yet: `ripper crawl` and `ripper init`."""

from __future__ import annotations

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ripper.cli import flags
from ripper.cli.run_console import run_and_exit
from ripper.cli.standard_output import records_only
from ripper.cli.terminal import result, say


class Template(StrEnum):
    site = "site"
    list = "list"
    wiki = "wiki"
    api = "api"
    plugin = "plugin"
    python = "python"


def register(app: typer.Typer) -> None:
    app.command()(crawl)
    app.command()(init)


def crawl(
    url: Annotated[str, typer.Argument(metavar="URL", help="The crawl stays under this URL's folder.")],
    markdown: Annotated[bool, typer.Option("--markdown", help="Write each page as Markdown.")] = False,
    chunks: Annotated[
        bool, typer.Option("--chunks", help="Write pieces of Markdown as records, for an index.")
    ] = False,
    pdf: Annotated[bool, typer.Option("--pdf", help="Read the site's PDFs as pages too.")] = False,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="In place of output/<host>.")
    ] = None,
    output: flags.Output = None,
    limit: flags.Limit = None,
    overrides: flags.Set = None,
    fresh: flags.Fresh = False,
    retry_failed: flags.RetryFailed = False,
    strict: flags.Strict = False,
    _log_format: flags.LogFormat = flags.LogFormats.text,
) -> None:
    """Turn a site into records, Markdown or chunks, with no project."""
    from ripper.project.scaffold.graphs import TEXT_FIELD
    from ripper.project.scaffold.whole_site import site_project
    from ripper.runner.options import Options

    with records_only(output) as print_lines:
        project = site_project(
            url, markdown=markdown, chunks=chunks, pdf=pdf, overrides=overrides or (), out=out
        )
        options = Options(
            limit=limit,
            fresh=fresh,
            retry_failed=retry_failed,
            strict=strict,
            output=output,
            print_lines=print_lines,
            text_field=None if markdown or chunks else TEXT_FIELD,
        )
        run_and_exit(project, options)


def init(
    name: Annotated[Path, typer.Argument(metavar="NAME", help="The new project's folder.")],
    template: Annotated[Template, typer.Option("--template", help="The kind of scraper.")] = Template.site,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The site, list, wiki or API.")
    ] = None,
    contact: Annotated[
        str | None,
        typer.Option("--contact", metavar="ADDRESS", help="Your email address or URL, for the User-Agent."),
    ] = None,
) -> None:
    """Write a short project that runs as it is."""
    from ripper.project.scaffold import wiki
    from ripper.project.scaffold.templates import PYTHON_FILE, project_files, wiki_files, write_files
    from ripper.project.scaffold.whole_site import typed_url
    from ripper.settings.statefile import load_settings

    url, notes = typed_url(url) if url else None, []
    if contact:
        load_settings({"contact": contact}, file="--contact")  # which checks it
    if template is Template.wiki:
        target = wiki.find_target(url, contact)
        files, notes = wiki_files(name, target, contact), wiki.notes_on(target, contact)
    else:
        files = project_files(name, template.value, url, contact)
    write_files(name, files)
    for path in files:
        result(name / path)
    for note in notes:
        say(note)
    file, fields = (
        (PYTHON_FILE,) * 2 if template is Template.python else ("state.json", "dags/page.dag.jsonld")
    )
    say(f"Next: cd {shlex.quote(str(name))} && ripper run {file}")
    say(f"What it extracts is in {fields}; `ripper try {file} URL` shows one page's record.")
