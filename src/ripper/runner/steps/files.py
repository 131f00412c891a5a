"""Service files on disk: choosing a service in one, saving it, and converting to and from documents."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ripper.browser.conversion import from_dag, to_dag
from ripper.browser.service import Service, parse_services, read_services
from ripper.errors import Fault, InputError, did_you_mean
from ripper.graph.document import DAGDocument
from ripper.graph.saving import replace_file, save
from ripper.jsonfile import read_json, shown_path


def read_any(path: Path) -> list[Service]:
    """The services in a service file, or the one that a document stands for."""
    return [from_dag(DAGDocument.load(path))] if path.suffix == ".jsonld" else read_services(path)


def choose(services: Sequence[Service], name: str | None) -> Service:
    names = [service.name for service in services]
    if name in names or (name is None and len(services) == 1):
        return services[names.index(name) if name else 0]
    cause = f'there is no service "{name}".' if name else "it holds several services."
    cure = did_you_mean(name or "", names) or f"Choose one with --service: {', '.join(names)}."
    raise InputError(Fault(cause, cure, file=services[0].file))


def edit_file(path: Path, name: str | None, change: Callable[[Service], Service]) -> Service:
    """Save `change(service)` in place. If it is refused, the file stays as it was."""
    if path.suffix == ".jsonld":
        new = change(choose(read_any(path), name))
        save(to_dag(new), path)
        return new
    written = read_json(path)
    services = parse_services(written, shown_path(path))
    old = choose(services, name)
    new = change(old)
    if isinstance(written, list):
        position = services.index(old)
        written[position] = _ordered_like(written[position], new.as_json())
    else:
        written = _ordered_like(written, new.as_json())
    write_text(path, as_text(written))
    return new


def _ordered_like(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """`new` with its keys, and its steps' keys, in the order that they had, for a small diff."""

    def ordered(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
        return {key: after[key] for key in (*before, *after) if key in after}

    steps = {step["id"]: step for step in old["steps"]}
    return ordered(old, new | {"steps": [ordered(steps.get(each["id"], {}), each) for each in new["steps"]]})


def as_text(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def write_text(path: Path, text: str) -> None:
    """All of it or none."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path.resolve(), text.encode(errors="backslashreplace"))
    except OSError as error:
        raise InputError(Fault(f"cannot be saved: {error.strerror}.", file=shown_path(path))) from None


def file_stems(services: Sequence[Service]) -> list[str]:
    """A file name for each service, different even where case is ignored."""
    stems: list[str] = []
    for number, service in enumerate(services, 1):
        stem = re.sub(r"[^\w-]+", "-", service.name).strip("-").lower()[:60] or "service"
        stems.append(f"{stem}-{number}" if stem in stems else stem)
    return stems


def write_documents(services: Sequence[Service], out: Path) -> list[Path]:
    """`out` is a folder, or for one service a `.jsonld` file."""
    if out.suffix != ".jsonld":
        paths = [out / f"{stem}.dag.jsonld" for stem in file_stems(services)]
    elif len(services) == 1:
        paths = [out]
    else:
        raise InputError(Fault("it holds several services.", "Give --out a folder.", file=services[0].file))
    for path, text in zip(paths, [DAGDocument.serialize(to_dag(each)) for each in services], strict=True):
        write_text(path, text)
    return paths


def exported(documents: Sequence[Path]) -> str:
    """The text of a service file: one service, or a list for several documents."""
    services = [from_dag(DAGDocument.load(path)).as_json() for path in documents]
    parse_services(services)  # two of them may have one name
    return as_text(services[0] if len(services) == 1 else services)
