"""The files of the projects that `ripper init` writes.

A project that is given no URL scrapes a few saved pages from `files/`, so that it runs without a network.
The wiki template is the exception: it reads a category of Wikipedia.
"""

from __future__ import annotations

import json
import keyword
import re
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from ripper.errors import Fault, InputError
from ripper.graph.document import DAGDocument
from ripper.graph.model import DAG
from ripper.nodes import BUILTIN_PREFIXES
from ripper.project.scaffold import graphs, wiki
from ripper.wiki.address import Extent, Target

PYTHON_FILE = "scraper.py"
_IGNORED = "output/\n.ripper-cache/\n"  # both hold sessions' cookies
_DEMO = "https://demo.example"
_DEMO_FILES = {"api": ("items.json", "items-2.json"), "": ("index.html", "page-2.html")}


def project_files(folder: Path, template: str, url: str | None, contact: str | None = None) -> dict[str, str]:
    """The text of each file of a new project, by its path under `folder`. For a wiki, see `wiki_files`."""
    name = namespace_for(folder)
    if template == "python":
        if contact:
            cure = 'Leave it out, and run the file with --set contact="ADDRESS".'
            raise InputError(Fault("the python template keeps no settings.", cure, file="--contact"))
        return _python_files(name, url)
    dags, settings = _scraper(name, template, url and url.replace("${", "$%7B"))
    made: dict[str, str] = {}
    if url is None:
        settings["mirror"] = {_DEMO: "demo"}
        made |= {f"demo/{file}": _packaged_file(file) for file in _DEMO_FILES.get(template, _DEMO_FILES[""])}
    if template == "plugin":
        made[f"plugins/{name}/__init__.py"] = Template(_packaged_file("plugin.py.txt")).substitute(name=name)
        made["test_page.py"] = _packaged_file("test_page.py.txt")
    return _with_documents(made, dags, settings, contact)


def wiki_files(folder: Path, target: Target, contact: str | None) -> dict[str, str]:
    is_page = target.extent is Extent.PAGE
    made = {wiki.TITLES_FILE: f"{target.name}\n"} if is_page else {}
    dags = graphs.wiki(namespace_for(folder), lists=not is_page)
    return _with_documents(made, dags, wiki.settings_for(target), contact)


def _with_documents(
    made: dict[str, str], dags: list[DAG], settings: dict[str, Any], contact: str | None
) -> dict[str, str]:
    documents = {f"dags/{dag.name.partition(':')[2]}.dag.jsonld": DAGDocument.serialize(dag) for dag in dags}
    settings = settings | ({"contact": contact} if contact else {})
    state = json.dumps({"dag": "dags/main.dag.jsonld", **settings}, indent=2, ensure_ascii=False)
    return {"state.json": state + "\n", **documents, **made, ".gitignore": _IGNORED}


def _python_files(name: str, url: str | None) -> dict[str, str]:
    """One Python file. Without a URL, a state file answers its requests from saved pages."""
    source = Template(_packaged_file("scraper.py.txt" if url else "demo_scraper.py.txt"))
    # In a document, two braces would begin a placeholder.
    start = json.dumps((url or f"{_DEMO}/").replace("{{", "%7B%7B"), ensure_ascii=False)
    made = {PYTHON_FILE: source.substitute(name=name, url=start)}
    if url is None:
        made["state.json"] = json.dumps({"dag": PYTHON_FILE, "mirror": {_DEMO: "demo"}}, indent=2) + "\n"
        made |= {f"demo/{file}": _packaged_file(file) for file in _DEMO_FILES[""]}
    return {**made, ".gitignore": _IGNORED}


def write_files(folder: Path, made: dict[str, str]) -> None:
    """Write files by their paths under `folder`. Raises InputError instead of overwriting any."""
    if taken := [path for path in made if (folder / path).exists() and path != ".gitignore"]:
        cure = "Choose another folder, or move these away."
        raise InputError(Fault(f"already holds {', '.join(taken)}.", cure, file=str(folder)))
    try:
        for path, text in made.items():
            if not (folder / path).exists():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(text.encode())
    except OSError as error:
        raise InputError(
            Fault(f"cannot write: {error.strerror}.", "Choose another folder.", file=str(folder))
        ) from None


def namespace_for(folder: Path) -> str:
    """A namespace made from the folder's name, which is also valid as a plugin's package name."""
    name = re.sub(r"[^a-z0-9]+", "_", folder.resolve().name.lower()).strip("_") or "scraper"
    return f"my_{name}" if name in BUILTIN_PREFIXES or name[0].isdigit() or keyword.iskeyword(name) else name


def _scraper(name: str, template: str, url: str | None) -> tuple[list[DAG], dict[str, Any]]:
    """The DAGs and the settings of a template."""
    if template == "api":
        fields = {"item": {"jmespath": "@"}} if url else {key: {"jmespath": key} for key in ("id", "name")}
        extract = {"each": {"jmespath": "items || results || data || to_array(@)"}, "fields": fields}
        return graphs.paged(name, extract, {"jmespath": "next"}), {"urls": [url or f"{_DEMO}/items.json"]}
    if template == "list":
        links = {"each": "a[href]", "fields": {"text": {}, "link": {"attr": "href"}}}
        cards = {"each": "article", "fields": {"name": "h2", "price": {"css": ".price", "as": "number"}}}
        follow = {"css": "[rel~=next], .next a, a.next"}
        return graphs.paged(name, links if url else cards, follow), {"urls": [url or f"{_DEMO}/"]}
    dags = graphs.site(name, plugin_node=f"{name}:count-words" if template == "plugin" else None)
    return dags, {"crawler": {"startUrls": [url or f"{_DEMO}/"], "underStart": True}}


def _packaged_file(name: str) -> str:
    return files("ripper.project.scaffold").joinpath("files", name).read_text(encoding="utf-8")
