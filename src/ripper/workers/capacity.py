"""Decides a worker's capacity, which is the number of items that it may hold at once.

A worker whose items compute should hold few, so that other workers can take the rest. One whose items wait
for the network should hold hundreds. `worker` measures each tick, and passes the figures to these
functions.
"""

from __future__ import annotations

import math

MIN_CAPACITY = 2  # a second item keeps the worker busy while the result of the first is in transit
TICK_SECONDS = 0.02

# The lag of the event loop is the number of seconds by which a sleep overruns.
_IDLE_LAG = 0.005
_SLOW_LAG = 0.05
_BLOCKED_LAG = 0.25
_SPARE_CPU = 0.7
_MAX_BUSY_CAPACITY = 10
_LOAD_WINDOW_SECONDS = 0.5


def recent_load(before: float, *, seconds: float, cpu_seconds: float) -> float:
    """Return a moving average of the share of a core in use, so that a brief wait does not look idle."""
    kept = math.exp(-seconds / _LOAD_WINDOW_SECONDS)
    return kept * before + (1 - kept) * cpu_seconds / seconds


def next_capacity(capacity: int, *, held: int, seconds: float, cpu_seconds: float) -> int:
    """Return the capacity after a sleep of `TICK_SECONDS` that really took `seconds`.

    `held` is the most items that the worker held during the sleep. It is the coordinator's count, so it
    includes items still in transit on a slow connection. Lag reveals a blocked event loop even when it
    uses no CPU, and `cpu_seconds` reveals threads that compute.
    """
    lag = seconds - TICK_SECONDS
    if lag > _BLOCKED_LAG:
        return max(MIN_CAPACITY, capacity // 2)
    if 2 * held <= capacity or lag > _SLOW_LAG:
        return capacity
    if lag < _IDLE_LAG and cpu_seconds < _SPARE_CPU * seconds:
        return 2 * capacity
    # The worker is busy with short steps, so larger batches are cheaper. Growth is capped because each item
    # may hold one of its host's request slots, and one long step would then leave other workers with none.
    return math.ceil(1.25 * capacity) if capacity < _MAX_BUSY_CAPACITY else capacity
