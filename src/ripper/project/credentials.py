"""Finds the credentials that a project has outside its settings: in its documents and its list files.

`model.Project` adds them to its settings' secrets.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from ripper.engine.dispatcher import Dispatcher
from ripper.engine.state import State
from ripper.errors import RipperError
from ripper.graph.model import DAG, SingleNode
from ripper.nodes.records import sink_configs
from ripper.nodes.url_secrets import credentials_filled_in
from ripper.project.lists.input_list import item_list, url_list
from ripper.settings.credentials import (
    Credential,
    Naming,
    credentials_in,
    credentials_in_input,
    naming,
    secret_keys_of,
)
from ripper.settings.model import Settings
from ripper.store.targets import sink_credentials

FIRST_ENTRIES = 200  # these are also judged by themselves, since a value that varies later is no less secret
_CHUNK_BYTES = 1 << 20
_USERINFO = re.compile(rb":\\?/\\?/[^/?#\s]+@")
# Of query parameters, also after an escaped "&", and of JSON's keys.
_NAMES = [re.compile(start + rb"([\w.\[\]-]+)=") for start in (rb"[?&#;]", rb"\\u0026")]
_NAMES.append(re.compile(rb'"([\w -]+)"\s*:'))

# In their configs, a key such as "token" or "key" names a field, and its value is a selector.
_ROLES_WITH_FIELDS = ("extract", "follow", "write")


def credentials_beyond(
    settings: Settings, dispatcher: Dispatcher, dags: Iterable[DAG]
) -> Iterator[Credential]:
    for dag in dags:
        yield from _in_step_graph((dag.meta or {}).get("service") or {}, settings)
        for config in sink_configs([dag]):
            yield from sink_credentials(config)
        for placement in dag.nodes:
            if (
                isinstance(placement, SingleNode)
                and dispatcher.nodes[placement.node].role not in _ROLES_WITH_FIELDS
            ):
                yield from credentials_in(placement.config)
                yield from _filled_in(
                    (placement.config or {}).get("url"), {"input": settings.input}, settings
                )
    for file, read in ((settings.urls_file, url_list), (settings.items_file, item_list)):
        if file and file.is_file():  # a pipe can be read only once
            with suppress(RipperError):  # the run reports a list's faults
                first = list(credentials_in(list(islice(read(settings), FIRST_ENTRIES))))
                yield from first
                if first or _may_hold_credentials(file):
                    yield from credentials_in(_readable(read(settings)))


def _in_step_graph(header: Mapping[str, Any], settings: Settings) -> Iterator[Credential]:
    """The credentials in its `targetUrl`, and among the defaults of its input."""
    url, schema = header.get("targetUrl"), header.get("inputSchema")
    yield from credentials_in(url)
    declared = schema.get("properties") if isinstance(schema, Mapping) else None
    defaults, found = {}, []
    if isinstance(declared, Mapping):
        defaults = {
            k: each["default"]
            for k, each in declared.items()
            if isinstance(each, Mapping) and "default" in each
        }
        found = list(credentials_in_input(defaults, secret_keys_of({"properties": declared})))
    yield from found
    values = {**defaults, **settings.input}
    yield from _filled_in(url, {"input": values, **values}, settings, found)


def _filled_in(
    url: object, state: dict[str, Any], settings: Settings, more: Iterable[Credential] = ()
) -> Iterator[Credential]:
    """The credentials that the run's input puts into a URL template."""
    if isinstance(url, str) and "{{" in url:
        known = settings.secrets.credentials | {each.value for each in more}
        yield from credentials_filled_in(url, State(state).get, known)


def _readable(entries: Iterable[Any]) -> Iterator[Any]:
    """The entries before the first bad one, which are those that a run gets to."""
    with suppress(RipperError):
        yield from entries


def _may_hold_credentials(file: Path) -> bool:
    """A look at a list's bytes, which spares most long lists from being parsed before the run starts."""
    with file.open("rb") as stream:
        while chunk := (stream.read(_CHUNK_BYTES) + stream.readline()).replace(b"\0", b""):  # UTF-16 too
            names = {each for pattern in _NAMES for each in pattern.findall(chunk)}
            if b"@" in chunk and _USERINFO.search(chunk):
                return True
            if any(naming(name.decode()) is not Naming.ORDINARY for name in names):
                return True
    return False
