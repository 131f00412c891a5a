"""Conditional requests (RFC 9110, section 13), by which a client avoids overwriting newer work.

A handler checks its `Preconditions` and then saves with no `await` in between, so that of several requests
that hold the same tag only one succeeds.
"""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header

from ripper.errors import Fault
from ripper.schemacheck import shown
from ripper.server.responses import HttpError, invalid_request
from ripper.server.services.model import Service
from ripper.values import encode

ETAG_HEADER = {"ETag": {"description": "The service's version.", "schema": {"type": "string"}}}
_ANY = "*"
_TAG = re.compile(r'(?:W/)?"[^"]*"')


def etag_of(service: Service) -> str:
    """Return a strong tag. It is a hash of the content, so it outlasts a restart and sees an edit on disk."""
    return f'"{hashlib.sha256(encode(service.exported(), lenient=True)).hexdigest()[:32]}"'


@dataclass(frozen=True)
class Preconditions:
    """The tags in a request's two headers, or None for a header that is absent."""

    if_match: list[str] | None
    if_none_match: list[str] | None

    def check_match(self, name: str, service: Service | None) -> None:
        """Raise a 412 if `If-Match` fails. It compares strongly, so a weak tag matches nothing."""
        if self.if_match is None:
            return
        if service is None:
            raise HttpError(412, f"The service {shown(name)} is gone. To create it, leave out If-Match.")
        if not {_ANY, etag_of(service)} & {*self.if_match}:
            raise _failed(service, "has changed since you read it. Read it again, and redo your change.")

    def is_excluded(self, service: Service) -> bool:
        """Whether `If-None-Match` names this version. It compares weakly."""
        return any(tag.removeprefix("W/") in (_ANY, etag_of(service)) for tag in self.if_none_match or ())

    def check_change(self, name: str, service: Service | None) -> None:
        """Raise a 412 unless both headers allow a change to `service`, which is None if it does not exist."""
        self.check_match(name, service)
        if service and self.is_excluded(service):
            raise _failed(service, "exists already. Choose another name, or leave out If-None-Match.")


def _failed(service: Service, reason: str) -> HttpError:
    return HttpError(412, f"The service {shown(service.name)} {reason}", headers={"ETag": etag_of(service)})


def _tags(header: str, lines: list[str] | None) -> list[str] | None:
    """Parse a header, which may have come as several lines. To ignore a bad one could lose an edit."""
    if lines is None:
        return None
    value = ",".join(lines)
    if value == _ANY:
        return [_ANY]
    if _TAG.sub("", value).strip(", \t"):
        cure = "Send the ETag as the server gave it, with its double quotes."
        raise invalid_request(Fault(f"must be * or a list of entity tags, not {shown(value)}.", cure, header))
    return _TAG.findall(value)


async def _preconditions(
    if_match: Annotated[
        list[str] | None, Header(alias="If-Match", description="Act only on the version with this ETag.")
    ] = None,
    if_none_match: Annotated[
        list[str] | None,
        Header(alias="If-None-Match", description="Do not act on this version, or with `*` on any."),
    ] = None,
) -> Preconditions:
    return Preconditions(_tags("If-Match", if_match), _tags("If-None-Match", if_none_match))


PreconditionsDep = Annotated[Preconditions, Depends(_preconditions)]
