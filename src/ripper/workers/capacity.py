"""How many items a worker should hold: few if they compute, and hundreds if they wait."""

from __future__ import annotations

import math

FEWEST = 2  # one to run, and one to run while the first one's answer travels
TICK_SECONDS = 0.02

_ON_TIME = 0.005
_BRISK = 0.05
_SWAMPED = 0.25
_SPARE_CPU = 0.7
_BUSY_MOST = 10
_MEMORY_SECONDS = 0.5


def recent_load(before: float, *, seconds: float, cpu_seconds: float) -> float:
    """The share of a core used lately, so that a moment's wait does not pass for spare time."""
    kept = math.exp(-seconds / _MEMORY_SECONDS)
    return kept * before + (1 - kept) * cpu_seconds / seconds


def next_allowance(allowance: int, *, held: int, seconds: float, cpu_seconds: float) -> int:
    """A worker asked to sleep for a tick, which took `seconds`, and held at most `held` items meanwhile.

    `held` is the coordinator's count, so it includes items that a slow link is still carrying.
    Lateness shows a blocked event loop even when it uses no CPU, and CPU shows threads that compute.
    """
    late = seconds - TICK_SECONDS
    if late > _SWAMPED:
        return max(FEWEST, allowance // 2)
    if 2 * held <= allowance or late > _BRISK:
        return allowance
    if late < _ON_TIME and cpu_seconds < _SPARE_CPU * seconds:
        return 2 * allowance
    # Busy with short steps: larger batches are cheaper. But each item may hold a turn at its host, and one
    # long step would then leave the other workers with none.
    return math.ceil(1.25 * allowance) if allowance < _BUSY_MOST else allowance
