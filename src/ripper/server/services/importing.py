"""Imports a list of step graphs into the catalog's folder: all of them, or none."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ripper.errors import InputError
from ripper.jsonfile import read_json
from ripper.schemacheck import either, shown
from ripper.server.responses import HttpError, invalid_request
from ripper.server.services.catalog import ServiceCatalog
from ripper.stepgraph.files import as_text, with_replaced, write_together
from ripper.stepgraph.parser import parse_step_graphs


def import_all(catalog: ServiceCatalog, members: Sequence[Any], replace: Collection[str]) -> dict[str, bool]:
    """Save every member, and return for each name whether it is new.

    Raises a 422 with the faults of all members, or a 409 for existing services that are not in `replace`.
    """
    names = (each.get("name") for each in members if isinstance(each, Mapping))
    paths, faults = catalog.files_for(dict.fromkeys(name for name in names if name and isinstance(name, str)))
    try:
        step_graphs = parse_step_graphs(list(members))
    except InputError as error:
        raise invalid_request(*error.faults, *faults) from None
    if faults:
        raise invalid_request(*faults)

    is_new = {name: not path.exists() for name, path in paths.items()}
    if existing := [name for name in paths if not is_new[name] and name not in replace]:
        message = f"Nothing was imported, because it would overwrite {either(map(shown, existing), 'and')}."
        raise HttpError(
            409, f'{message} To allow that, list each in "replace".', details={"existing": existing}
        )

    contents: dict[Path, Any] = {}
    for each in step_graphs:
        path = paths[each.name]
        if is_new[each.name]:
            contents[path] = each.as_json()
        else:  # several members may share a file
            contents[path] = with_replaced(contents.get(path) or read_json(path), each.name, each)
    write_together({path: as_text(content) for path, content in contents.items()})
    return is_new
