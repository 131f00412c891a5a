"""How a failed reply is told."""

from __future__ import annotations

from http import HTTPStatus

from ripper.http.replies import Reply


def cause_of(reply: Reply) -> str:
    if reply.failure:
        return reply.message
    try:
        words = f"HTTP {reply.status} {HTTPStatus(reply.status).phrase}"
    except ValueError:
        words = f"HTTP {reply.status}"
    return f"{words}: {reply.message}" if reply.message else words
