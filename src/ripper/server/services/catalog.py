"""The services in `services/`, read again whenever their files change."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ripper.errors import Fault, InputError, did_you_mean
from ripper.jsonfile import read_json
from ripper.project.model import load_project
from ripper.schemacheck import shown
from ripper.server.responses import ApiError, invalid_request
from ripper.server.services.model import ScraperService, Service, StepGraphService
from ripper.settings.model import Settings
from ripper.stepgraph.files import as_text, edit_file, write_text
from ripper.stepgraph.model import StepGraph
from ripper.stepgraph.parser import parse_step_graphs
from ripper.store.database import writing
from ripper.store.slugs import title_slug

STEPS, STATE = ".steps.json", ".state.json"
MAX_NAME_LENGTH = 100
_RETRY_SECONDS = 1
_NAME = re.compile(r"\w(?:[\w .:()+@-]*[\w)])?")
_PLAIN_STEM = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_-]+", re.IGNORECASE | re.ASCII)

Stamps = dict[Path, tuple[int, int, int] | None]


@dataclass(frozen=True)
class _Loaded:
    stamps: Stamps
    services: Sequence[Service] = ()
    faults: Sequence[Fault] = ()
    meant: Sequence[str] = ()  # the names that a file with faults would be served under
    at: float = field(default_factory=time.monotonic)

    @property
    def is_current(self) -> bool:
        # What broke it may lie in a file that it never got as far as naming.
        if self.faults and time.monotonic() - self.at > _RETRY_SECONDS:
            return False
        return self.stamps == _stamps(self.stamps)


class ServiceCatalog:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder = folder
        self._settings = settings
        self._loaded: dict[Path, _Loaded] = {}

    def scan(self) -> tuple[dict[str, Service], dict[str, list[Fault]]]:
        """The services by name, and by file name the faults that keep others out."""
        paths = sorted(p for end in (STEPS, STATE) for p in self.folder.glob(f"[!.]*{end}") if p.is_file())
        known = {path: loaded for path, loaded in self._loaded.items() if loaded.is_current}
        self._loaded = {path: known.get(path) or _load(path, self._settings) for path in paths}
        services: dict[str, Service] = {}
        broken = {path.name: list(loaded.faults) for path, loaded in self._loaded.items() if loaded.faults}
        for path, loaded in self._loaded.items():
            for service in loaded.services:
                first = services.setdefault(service.name, service)
                if first is not service and first.path:
                    cause = f"the name {shown(service.name)} is taken by {first.path.name}."
                    broken.setdefault(path.name, []).append(Fault(cause, "Rename one.", file=path.name))
        return services, broken

    def find(self, name: str) -> Service:
        services, broken = self.scan()
        if name in services:
            return services[name]
        if path := self._broken_file_of(name):
            raise invalid_request(*broken[path.name])
        cure = did_you_mean(name[:MAX_NAME_LENGTH], services) or "GET /api/v1/services lists them."
        if broken:
            cure += f" It may be in a file that does not load: {', '.join(broken)}."
        raise ApiError(404, f"There is no service {shown(name)}. {cure}")

    def step_graph(self, name: str) -> StepGraphService:
        return _editable(self.find(name))

    def save(self, step_graph: StepGraph) -> bool:
        """Replace the step graph of this name in its own file, or make a file. True if it is new."""
        known = self.scan()[0].get(step_graph.name)
        if path := known and _editable(known).path:
            edit_file(path, step_graph.name, lambda _: step_graph)
        elif path := self._broken_file_of(step_graph.name):
            # A second file would fight it for the name as soon as it was mended.
            raise ApiError(409, f"{path.name} has this name, and does not load. Mend it or move it.")
        else:
            write_text(path := self._new_path(step_graph.name), as_text(step_graph.as_json()))
        self._loaded.pop(path, None)
        return known is None

    def keep_version(self, step_graph: StepGraph, label: str) -> str:
        """Put a copy where it is not served. Gives its path under `services/`."""
        name = f".versions/{title_slug(step_graph.name)}-{label}{STEPS}"
        write_text(self.folder / name, as_text(step_graph.as_json()))
        return name

    def remove(self, name: str) -> None:
        if path := self.step_graph(name).path:
            written = read_json(path)
            if isinstance(written, list) and len(written) > 1:
                write_text(path, as_text([each for each in written if each["name"] != name]))
            else:
                with writing(path):
                    path.unlink()
            self._loaded.pop(path, None)

    def _broken_file_of(self, name: str) -> Path | None:
        return next((path for path, loaded in self._loaded.items() if name in loaded.meant), None)

    def _new_path(self, name: str) -> Path:
        """A name becomes a file name only if it is plain and free, even where case is ignored."""
        if len(name) > MAX_NAME_LENGTH or not _NAME.fullmatch(name) or ".." in name:
            cure = f"Use up to {MAX_NAME_LENGTH} letters, digits, spaces and - _ . : ( ) + @, a letter first."
            raise invalid_request(Fault(f"{shown(name)} cannot name a service.", cure, "name"))
        taken = {path.name.casefold() for path in self.folder.glob("*")}
        for stem in (name, title_slug(name)) if _PLAIN_STEM.fullmatch(name) else (title_slug(name),):
            if (stem + STEPS).casefold() not in taken:
                return self.folder / (stem + STEPS)
        raise ApiError(409, f"{title_slug(name)}{STEPS} is in the way. Mend it or move it.")


def _editable(service: Service) -> StepGraphService:
    if isinstance(service, ScraperService):
        message = f"{shown(service.name)} is a scraper. Only step graphs can be changed here: edit its files."
        raise ApiError(409, message)
    return service


def _load(path: Path, settings: Settings) -> _Loaded:
    stamps = _stamps([path])
    written = None
    try:
        if path.name.endswith(STEPS):
            written = read_json(path, path.name)
            step_graphs = parse_step_graphs(written, path.name)
            _check_addressable(step_graphs, path)
            return _Loaded(
                stamps, [StepGraphService(step_graph, settings, path) for step_graph in step_graphs]
            )
        project = load_project(path)
    except InputError as error:
        stem = path.name.removesuffix(STEPS).removesuffix(STATE)
        return _Loaded(stamps, faults=error.faults, meant=_names_in(written) or [stem])
    stamps |= _stamps([*project.sources, *(Path(dag.file) for dag in project.dags if dag.file)])
    return _Loaded(stamps, [ScraperService(path.name.removesuffix(STATE), path, project)])


def _check_addressable(step_graphs: Iterable[StepGraph], path: Path) -> None:
    for step_graph in step_graphs:
        if "/" in step_graph.name:
            cause = f"{shown(step_graph.name)} cannot be part of a route."
            raise InputError(Fault(cause, 'Rename it without "/".', "name", path.name))


def _names_in(written: object) -> list[str]:
    entries = written if isinstance(written, list) else [written]
    return [each["name"] for each in entries if isinstance(each, dict) and isinstance(each.get("name"), str)]


def _stamps(paths: Iterable[Path]) -> Stamps:
    stamps: Stamps = {}
    for path in paths:
        try:
            status = path.stat()
            stamps[path] = (status.st_mtime_ns, status.st_size, status.st_ino)
        except OSError:
            stamps[path] = None
    return stamps
