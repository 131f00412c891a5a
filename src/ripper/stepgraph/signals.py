"""What the return value of a step that can poll means."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

_READY_WHEN = {
    "done": True,
    "ready": True,
    "complete": True,
    "finished": True,
    "loading": False,
    "generating": False,
}


def not_ready(value: Any) -> str | None:
    """The signal, such as "ready: false", by which `value` asks for another try."""
    if isinstance(value, Mapping):
        for key, ready in _READY_WHEN.items():
            if value.get(key) is (not ready):
                return f"{key}: {json.dumps(not ready)}"
    return None


def failure(value: Any) -> str | None:
    """The cause, if `value` says that the step has failed."""
    if not isinstance(value, Mapping):
        return None
    if error := value.get("error"):
        return error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
    return "it returned failed: true" if value.get("failed") is True else None
