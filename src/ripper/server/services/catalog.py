"""Loads the services in the `services/` folder, and saves changes to its step graphs.

Routes and the job runner look services up here. Every lookup checks the files and reloads those
that changed, so an edit on disk takes effect without a restart. A broken file hides no other.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from ripper.errors import Fault, InputError, did_you_mean
from ripper.jsonfile import read_json
from ripper.project.model import load_project
from ripper.schemacheck import shown
from ripper.server.responses import HttpError, invalid_request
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
# A name that is a safe file name everywhere. Windows reserves those in the lookahead.
_PLAIN_STEM = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_-]+", re.IGNORECASE | re.ASCII)

# The modification time, size and inode of each file, or None for one that is missing. Of a step-graph file it
# is the content, because a save must not overwrite an edit that left the size and time as they were.
Stamps = dict[Path, tuple[int, int, int] | bytes | None]


@dataclass(frozen=True)
class _LoadedFile:
    """What one file gave when it was last read: its services, or its faults."""

    stamps: Stamps
    services: Sequence[Service] = ()
    faults: Sequence[Fault] = ()
    claimed_names: Sequence[str] = ()  # of a broken file: the services that it was meant to hold
    loaded_at: float = field(default_factory=time.monotonic)

    @property
    def is_current(self) -> bool:
        # A failed load does not say which other files it read, so it is retried by time as well.
        if self.faults and time.monotonic() - self.loaded_at > _RETRY_SECONDS:
            return False
        return self.stamps == _stamps(self.stamps)


class ServiceCatalog:
    """The services of one folder, by name. Its methods raise HttpError with the status to respond with."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder = folder
        self._settings = settings
        self._loaded: dict[Path, _LoadedFile] = {}

    def scan(self) -> tuple[dict[str, Service], dict[str, list[Fault]]]:
        """Return the services by name, and the faults of the broken files by file name."""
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
        """Return a service. Raises a 404 if there is none, or a 422 if its file is broken."""
        services, broken = self.scan()
        if name in services:
            return services[name]
        if path := self._broken_file_of(name):
            raise invalid_request(*broken[path.name])
        cure = did_you_mean(name[:MAX_NAME_LENGTH], services) or "GET /api/v1/services lists them."
        if broken:
            cure += f" It may be in a file that does not load: {', '.join(broken)}."
        raise HttpError(404, f"There is no service {shown(name)}. {cure}")

    def step_graph(self, name: str) -> StepGraphService:
        """Like `find`, but raises a 409 if the service is a scraper."""
        return _editable(self.find(name))

    def replaceable(self, name: str) -> StepGraphService | None:
        """Return the step graph that saving this name would replace. Raises a 409 if it cannot be saved."""
        return self._replaceable(name, self.scan()[0])

    def save(self, step_graph: StepGraph) -> bool:
        """Replace the step graph of this name in its file, or create a file. Return True if it is new."""
        known = self.replaceable(step_graph.name)
        if known and known.path:
            edit_file(known.path, step_graph.name, lambda _: step_graph)
        else:
            write_text(self._new_path(step_graph.name, self._taken()), as_text(step_graph.as_json()))
        return known is None

    def files_for(self, names: Iterable[str]) -> tuple[dict[str, Path], list[Fault]]:
        """Choose the file in which each name would be saved. Also give the faults of those that get none."""
        services, taken = self.scan()[0], self._taken()
        paths: dict[str, Path] = {}
        faults: list[Fault] = []
        for name in names:
            try:
                known = self._replaceable(name, services)
                paths[name] = known.path if known and known.path else self._new_path(name, taken)
                taken.add(paths[name].name.casefold())
            except HttpError as error:
                found = error.faults or [Fault(str(error), place="name")]
                faults += [fault.within(f"service {shown(name)}") for fault in found]
        return paths, faults

    def archive(self, step_graph: StepGraph, label: str) -> str:
        """Save a copy that is not served, and return its path relative to `services/`."""
        name = f".versions/{title_slug(step_graph.name)}-{label}{STEPS}"
        write_text(self.folder / name, as_text(step_graph.as_json()))
        return name

    def remove(self, name: str) -> None:
        """Remove a step graph from its file, and remove the file if it holds no other."""
        if path := self.step_graph(name).path:
            written = read_json(path)
            if isinstance(written, list) and len(written) > 1:
                write_text(path, as_text([each for each in written if each["name"] != name]))
            else:
                with writing(path):
                    path.unlink()

    def _replaceable(self, name: str, services: Mapping[str, Service]) -> StepGraphService | None:
        if name in services:
            return _editable(services[name])
        if path := self._broken_file_of(name):
            # A second file would clash with this one as soon as it was fixed.
            raise HttpError(409, f"{path.name} has this name, and does not load. Mend it or move it.")
        return None

    def _taken(self) -> set[str]:
        """Return the file names that are in use, as a file system that ignores case sees them."""
        return {path.name.casefold() for path in self.folder.glob("*")}

    def _broken_file_of(self, name: str) -> Path | None:
        return next((path for path, loaded in self._loaded.items() if name in loaded.claimed_names), None)

    def _new_path(self, name: str, taken: Set[str]) -> Path:
        """Choose the file for a new step graph: its name if that is safe and free, or else a slug of it."""
        if len(name) > MAX_NAME_LENGTH or not _NAME.fullmatch(name) or ".." in name:
            cure = f"Use up to {MAX_NAME_LENGTH} letters, digits, spaces and - _ . : ( ) + @, a letter first."
            raise invalid_request(Fault(f"{shown(name)} cannot name a service.", cure, "name"))
        stems = [name, title_slug(name)] if _PLAIN_STEM.fullmatch(name) else [title_slug(name)]
        for stem in stems:
            if (stem + STEPS).casefold() not in taken:
                return self.folder / (stem + STEPS)
        raise HttpError(409, f"{title_slug(name)}{STEPS} is in the way. Mend it or move it.")


def _editable(service: Service) -> StepGraphService:
    if isinstance(service, ScraperService):
        message = f"{shown(service.name)} is a scraper. Only step graphs can be changed here: edit its files."
        raise HttpError(409, message)
    return service


def _load(path: Path, settings: Settings) -> _LoadedFile:
    stamps = _stamps([path])
    written = None
    try:
        if path.name.endswith(STEPS):
            written = read_json(path, path.name)
            step_graphs = parse_step_graphs(written, path.name)
            _check_names_fit_routes(step_graphs, path)
            return _LoadedFile(stamps, [StepGraphService(each, settings, path) for each in step_graphs])
        project = load_project(path)
    except InputError as error:
        stem = path.name.removesuffix(STEPS).removesuffix(STATE)
        return _LoadedFile(stamps, faults=error.faults, claimed_names=_names_in(written) or [stem])
    stamps |= _stamps([*project.sources, *(Path(dag.file) for dag in project.dags if dag.file)])
    return _LoadedFile(stamps, [ScraperService(path.name.removesuffix(STATE), path, project)])


def _check_names_fit_routes(step_graphs: Iterable[StepGraph], path: Path) -> None:
    for step_graph in step_graphs:
        if "/" in step_graph.name:
            cause = f"{shown(step_graph.name)} cannot be part of a route."
            raise InputError(Fault(cause, 'Rename it without "/".', "name", path.name))


def _names_in(written: object) -> list[str]:
    """Return the names in the JSON of a step-graph file that may be invalid."""
    entries = written if isinstance(written, list) else [written]
    return [each["name"] for each in entries if isinstance(each, dict) and isinstance(each.get("name"), str)]


def _stamps(paths: Iterable[Path]) -> Stamps:
    stamps: Stamps = {}
    for path in paths:
        try:
            status = path.stat()
            stamp = (status.st_mtime_ns, status.st_size, status.st_ino)
            stamps[path] = path.read_bytes() if path.name.endswith(STEPS) else stamp
        except OSError:
            stamps[path] = None
    return stamps
