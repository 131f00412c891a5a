"""Grouping a run's failures by cause, for the report and the server. What is kept of them is bounded."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ripper.engine.protocols import Failure
from ripper.http.outages import outage_in, without_place

EXAMPLES = 5
MOST_CAUSES = 200

_PARTICULARS = re.compile(r"""https?://\S*[^\s:,.]|(?<!field )(?<!step )(?<![\w"])"[^"]*"|(?<!\w)'[^']*'""")
_NUMBERS = re.compile(r"(?<!HTTP )(?<![\w.])\d+(\.\d+)?")


@dataclass
class Cause:
    """The failures that have one placement, one kind and the same gist."""

    placement: str
    kind: str
    gist: str
    name: str  # the gist, with the kind and placement if an earlier cause has that gist too
    count: int = 0
    examples: list[Failure] = field(default_factory=list)
    is_uniform: bool = True  # whether they all have the same message, but for their item


class Causes:
    """The causes of the failures that have been added so far."""

    def __init__(self) -> None:
        self._causes: dict[tuple[str, str, str], Cause] = {}

    def add(self, failure: Failure) -> Cause:
        """Count a failure, and return its cause."""
        placement, kind, gist = failure.placement, failure.kind, gist_of(failure.message)
        if (placement, kind, gist) not in self._causes and len(self._causes) >= MOST_CAUSES:
            gist = "other messages"
        if (cause := self._causes.get((placement, kind, gist))) is None:
            is_clear = gist and all(each.gist != gist for each in self._causes.values())
            name = gist if is_clear else f"{gist} ({kind} at {placement})".lstrip()
            cause = self._causes[placement, kind, gist] = Cause(placement, kind, gist, name)
        cause.count += 1
        if cause.examples and message_of(failure) != message_of(cause.examples[0]):
            cause.is_uniform = False
        if len(cause.examples) < EXAMPLES:
            cause.examples.append(failure)
        return cause

    def commonest_first(self) -> list[Cause]:
        return sorted(self._causes.values(), key=lambda cause: -cause.count)


def message_of(failure: Failure) -> str:
    """Its message, without the words that name its item, and with any cure on the line of its cause."""
    return without_place(failure.message, str(failure.item)).replace("\n  ", " ")


def gist_of(message: str) -> str:
    """A message without what differs from item to item: URLs, quoted values and numbers."""
    if outage := outage_in(message):
        return f"{outage.headline} {outage.cause.cure}."
    return _NUMBERS.sub("N", _PARTICULARS.sub("…", message[:400])).removeprefix("…: ")
