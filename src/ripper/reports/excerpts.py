"""Scraped values and other text, shortened to fit on one line of the text or HTML report."""

from __future__ import annotations

import json
from typing import Any

from ripper.drift.detection import Drift

WIDTH = 200
_LEAD = 20


def cut(text: str, width: int = WIDTH) -> str:
    """`text` on one line of at most `width` characters."""
    text = text[: 2 * width].replace(".\n  ", ". ")  # the line of a cure
    text = text[: width + 1].replace("\n", "\\n").replace("\t", "\\t")
    return text if len(text) <= width else text[: width - 1] + "…"


def as_value(value: Any, width: int = WIDTH) -> str:
    """A value as shortened JSON."""
    return cut(json.dumps(value, ensure_ascii=False), width)


def as_item(value: Any, width: int = WIDTH) -> str:
    """An item's value as shortened text. None is the entry DAG's."""
    if value is None:
        return "the entry DAG"
    return cut(value, width) if isinstance(value, str) else as_value(value, width)


def as_pair(before: Any, after: Any, width: int) -> tuple[str, str]:
    """Two values, of which long ones are shown from shortly before where they differ."""
    texts = [json.dumps(each, ensure_ascii=False) for each in (before, after)]
    same = next((at for at, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), 0)
    if max(map(len, texts)) > width and same > 2 * _LEAD:
        texts = ["…" + text[same - _LEAD :] for text in texts]
    return cut(texts[0], width), cut(texts[1], width)


def as_drift(drift: Drift) -> str:
    return ": ".join(filter(None, (drift.placement, drift.field, drift.reason)))


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
