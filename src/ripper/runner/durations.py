"""Lengths of time in words, as a run's messages, its progress line and its reports give them."""

from __future__ import annotations


def duration(seconds: float) -> str:
    """Such as "2.5 s", "40 min" or "3 days"."""
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    if seconds < 48 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 86400:.0f} days"
