"""Writes the project that `ripper generate` and `ripper learn` make for one URL.

Those commands work out an `html:extract` config, and perhaps an `html:follow` one. This module puts the
documents and the state file around them.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ripper.engine.node import Config
from ripper.errors import Fault, InputError
from ripper.graph.builder import DAGBuilder
from ripper.graph.document import DAGDocument
from ripper.graph.model import DAG
from ripper.graph.serializer import laid_out
from ripper.http.urls import absolute, hostname_of
from ripper.nodes import BUILTIN_PREFIXES
from ripper.project.scaffold.templates import write_files
from ripper.settings.model import Settings
from ripper.settings.statefile import load_settings

STATE_FILE = "state.json"


def task_name(url: str) -> str:
    """`shop` for https://www.shop.example/: a namespace for the documents."""
    labels = [label for label in hostname_of(url).split(".") if label != "www"]
    name = labels[0] if labels and re.fullmatch(r"[a-z][a-z0-9-]*", labels[0]) else "site"
    return f"{name}-site" if name in BUILTIN_PREFIXES else name


def project_dags(name: str, extract: Config, follow: Config | None = None) -> tuple[DAG, DAG]:
    """The entry DAG, which scatters over `urls`, and the DAG that reads one and the pages after it."""
    after = "done" if follow is None else "follow"
    page = (
        DAGBuilder(f"{name}:page")
        .node("fetch", "html:fetch", {"success": "extract", "error": "failed"})
        .node(
            "extract",
            "html:extract",
            {"success": "write", "empty": "done", "error": "failed"},
            config=extract,
        )
        .node("write", "jsonl:append", {"success": after})
    )
    if follow is not None:
        page.node("follow", "html:follow", {"next": "fetch", "end": "done"}, config=follow)
    routes = {"all-success": "done", "partial": "done", "all-error": "failed", "empty": "done"}
    entry = DAGBuilder(f"{name}:scrape").scatter("pages", "urls", {"dag": f"{name}:page"}, routes)
    built = [each.terminal("done").terminal("failed", "failed").build() for each in (entry, page)]
    return built[0], built[1]


def project_settings(url: str, overrides: Sequence[str], folder: Path) -> tuple[Settings, dict[str, Any]]:
    """The settings to fetch `url` with, and what `--set` gave, to be written into the new state file."""
    if not re.match("https?://", url, re.IGNORECASE) or absolute(url) is None:
        raise InputError(
            Fault(f'"{url}" is not an http(s) URL.', "Give it in full, as in https://shop.example/.")
        )
    settings = load_settings({"urls": [url]}, overrides=overrides, folder=folder, file="--set")
    return settings, {key: value for key, value in settings.written.items() if key != "urls"}


def check_vacant(folder: Path) -> None:
    """Raises InputError if writing a project into `folder` would overwrite anything."""
    for name in (STATE_FILE, "dags/scrape.dag.jsonld", "dags/page.dag.jsonld"):
        if (folder / name).exists():
            cure = "Remove it, or name another folder with --out."
            raise InputError(Fault("exists already.", cure, file=str(folder / name)))
    if folder.exists() and not folder.is_dir():
        raise InputError(Fault("is not a folder.", "Name another with --out.", file=str(folder)))


def write_project(
    folder: Path,
    url: str,
    extract: Config,
    follow: Config | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Path:
    """Write a project that scrapes `url`, and give its state file. `settings` are added to that file."""
    check_vacant(folder)
    entry, page = project_dags(task_name(url), extract, follow)
    state = {"dag": "dags/scrape.dag.jsonld", "urls": [url], **(settings or {})}
    files = {
        "dags/page.dag.jsonld": DAGDocument.serialize(page),
        "dags/scrape.dag.jsonld": DAGDocument.serialize(entry),
        STATE_FILE: laid_out(state, taken=200) + "\n",
    }
    write_files(folder, files)
    return folder / STATE_FILE
