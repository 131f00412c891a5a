"""How large a batch is, and when a worker wants another. These are the decisions, as pure functions.

A batch should keep its worker busy for about a second. The first ones are small, so that the first records
come soon and a few heavy items are spread over all the workers.
"""

from __future__ import annotations

import math

BATCH_SECONDS = 1.0
LARGEST_BATCH = 512
SMALL_BATCH = 8  # one of up to this many units reports each as it ends
BATCHES_PER_WORKER = 2  # the second keeps it busy while the result of the first is in transit
GROWTH = 4  # the most by which one batch is larger than the last
TICK_SECONDS = 0.02  # a worker measures its load this often

_IDLE_LAG = 0.005  # the seconds by which a tick may overrun
_IDLE_CPU = 0.5


def next_size(size: int, *, done: int, busy_seconds: float) -> int:
    """The size of a job's batches, once `done` units have kept a worker busy for `busy_seconds`."""
    fitting = done * BATCH_SECONDS / busy_seconds if busy_seconds else math.inf
    return max(1, int(min(fitting, max(size, GROWTH * done), LARGEST_BATCH)))


def fair_size(size: int, *, unfinished: int, workers: int) -> int:
    """At most `size`, and few enough to leave a share for every worker: units that wait may compute later."""
    return min(size, math.ceil(unfinished / most_batches(workers)))


def most_batches(workers: int) -> int:
    """How many batches may be under way, besides those that have made room."""
    return BATCHES_PER_WORKER * max(1, workers)


def was_idle(*, seconds: float, cpu_seconds: float, queued_seconds: float = 0.0) -> bool:
    """Whether a worker had time to spare during a sleep of `TICK_SECONDS` that really took `seconds`.

    Lag reveals a blocked event loop even when it uses no CPU, and `cpu_seconds` reveals threads that compute.
    For `queued_seconds` other processes had the cores, which says nothing of this one.
    """
    seconds -= queued_seconds
    return seconds - TICK_SECONDS < _IDLE_LAG and cpu_seconds < _IDLE_CPU * seconds
