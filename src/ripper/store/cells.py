"""Records as rows of a spreadsheet."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ripper.values import encode

# The full-width forms start a formula in East Asian editions of Excel.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(?:[.,]\d+)*(?:[eE][+-]?\d+)?")


def as_row(record: Any) -> Mapping[str, Any]:
    return record if isinstance(record, Mapping) else {"value": record}


def csv_cell(value: Any) -> str:
    """Text that a spreadsheet shows as it is. What it would run as a formula gets a leading apostrophe."""
    if value is None:
        return ""
    if not isinstance(value, str):
        return encode(value).decode()
    return f"'{value}" if _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value) else value
