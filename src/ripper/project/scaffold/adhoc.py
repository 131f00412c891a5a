"""A project that is in no file: a site, from its URL alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ripper.errors import Fault, InputError
from ripper.http.messages import FetchError
from ripper.http.urls import checked, hostname_of
from ripper.project.model import Project, project_of
from ripper.project.scaffold import graphs
from ripper.settings.statefile import load_settings

_LOCAL = re.compile(r"(localhost|[\d.]+|\[.*\])(:\d+)?(/|$)")


def typed_url(text: str) -> str:
    """A URL as people type it, which may leave out its scheme."""
    text = text.strip()
    if not re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*:(?!\d+(/|$))", text):
        text = ("http://" if _LOCAL.match(text) else "https://") + text
    try:
        return checked(text)
    except FetchError as error:
        raise InputError(Fault(f"{error}.", "Give a URL such as https://example.com/docs/.")) from None


def site_project(url: str, *, markdown: bool, overrides: Sequence[str], out: Path | None) -> Project:
    url = typed_url(url)
    name = re.sub(r"[^\w.-]+", "-", hostname_of(url)).strip("-.") or "site"
    given = {
        "crawler": {"startUrls": [url.replace("${", "$%7B")], "underStart": True},
        "output": {"taskName": name},
    }
    entry, *others = (
        graphs.markdown("site") if markdown else graphs.site("site", {**graphs.PAGE_FIELDS, "text": "body"})
    )
    return project_of(load_settings(given, overrides=overrides), entry, others, out=out)
