"""The `markdown:write` and `markdown:chunk` nodes. `extract.markdown` does the conversion.

It is imported only for a project that places one of them, since it would add a twentieth to each start.
"""

from __future__ import annotations

from ripper.engine.context import Context
from ripper.engine.node import Config, node
from ripper.engine.state import State
from ripper.extract.blank_text import is_blank_text
from ripper.store.effects import BLANK, File
from ripper.store.slugs import page_slug


def _write_options(config: Config) -> object:
    from ripper.extract.markdown.render import compile_options

    return compile_options(config)


def _chunk_options(config: Config) -> object:
    from ripper.extract.markdown.chunks import compile_chunk_options

    return compile_chunk_options(config)


@node("markdown:write", role="write", ports=("success", "skipped"), prepare=_write_options)
def write_markdown(state: State, context: Context) -> str:
    """Write the page as GitHub Flavored Markdown to markdown/<slug>.md."""
    from ripper.extract.markdown.render import page_markdown

    if state.page.html is None:
        return "skipped"
    secrets = context.settings.secrets
    markdown = page_markdown(state.page, context.prepared)
    if is_blank_text(markdown):
        context.note(**{BLANK: True})
    content = secrets.redact_own_url(markdown.encode(errors="replace"), state.page.url)
    folder = "markdown/" if context.settings.output.split_by_task_name else ""
    context.stage(File(f"{folder}{page_slug(state.page, secrets)}.md", content))
    return "success"


@node("markdown:chunk", ports=("success", "skipped"), prepare=_chunk_options)
def chunk_markdown(state: State, context: Context) -> str:
    """Set `output` to the page's Markdown, as {url, title, headings, text} of at most `config.maxChars`."""
    from ripper.extract.markdown.chunks import page_chunks

    state.output = None  # else a writer after a failure would write the last page's chunks again
    if state.page.html is None:
        return "skipped"
    state.output = chunks = page_chunks(state.page, context.prepared)
    if all(is_blank_text(each["text"]) for each in chunks):
        context.note(**{BLANK: True})
    return "success"
