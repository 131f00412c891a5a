"""Finds the credentials that a project has outside its settings: in its documents and its list files.

`model.Project` adds them to its settings' secrets.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from ripper.engine.dispatcher import Dispatcher
from ripper.errors import RipperError
from ripper.graph.model import DAG, SingleNode
from ripper.project.lists.input_list import item_list, url_list
from ripper.settings.credentials import Credential, credentials_in
from ripper.settings.model import Settings

ENTRIES_SEARCHED = 200  # of each list file, so that a long one does not delay the start

# In their configs, a key such as "token" or "key" names a field, and its value is a selector.
_ROLES_WITH_FIELDS = ("extract", "follow", "write")


def credentials_beyond(
    settings: Settings, dispatcher: Dispatcher, dags: Iterable[DAG]
) -> Iterator[Credential]:
    for dag in dags:
        yield from credentials_in(((dag.meta or {}).get("service") or {}).get("targetUrl"))
        for placement in dag.nodes:
            if (
                isinstance(placement, SingleNode)
                and dispatcher.nodes[placement.node].role not in _ROLES_WITH_FIELDS
            ):
                yield from credentials_in(placement.config)
    for file, read in ((settings.urls_file, url_list), (settings.items_file, item_list)):
        if file and file.is_file():  # a pipe can be read only once
            with suppress(RipperError):  # the run reports a list's faults
                yield from credentials_in(list(islice(read(settings), ENTRIES_SEARCHED)))
