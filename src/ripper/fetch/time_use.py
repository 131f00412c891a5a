"""Where a run's time goes: into fetching, into each kind of waiting, or into other work.

The hosts are looked at a few times a second, so a request itself does no bookkeeping. Hosts that are busy at
the same moment share it equally, and the parts therefore add up to the time on the clock.
"""

from __future__ import annotations

import asyncio
import random
import time
from collections.abc import Callable, Iterator, Sequence

from ripper.store.traffic import TimeUse, Traffic

# The seconds between two looks. They grow with the run, in which a look then counts for less, and with
# what a look costs, which is more in a crawl of thousands of hosts.
SHORTEST, LONGEST, SHARE_OF_RUN = 0.02, 0.25, 1 / 200


def shares(
    uses: Sequence[TimeUse], seconds: float, late: float, cpu: float
) -> Iterator[tuple[TimeUse, float]]:
    """Divide `seconds` between what the busy hosts were doing at their end.

    For `late` of them this process did not answer, and for `cpu` it computed. A request that is under way
    meanwhile is not what the run waits for.
    """
    working = min(seconds, late) if uses else seconds
    for use in uses:
        own = max(0.0, seconds - (max(late, cpu) if use is TimeUse.FETCHING else late)) / len(uses)
        yield use, own
        working += (seconds - min(seconds, late)) / len(uses) - own
    yield TimeUse.WORKING, working


async def keep_time(uses_now: Callable[[], Sequence[TimeUse]], traffic: Traffic) -> None:
    """Add to `traffic.seconds` until cancelled."""
    began = last = time.monotonic()
    last_cpu = time.thread_time()
    while True:
        wanted = max(SHORTEST, (last - began) * SHARE_OF_RUN, (time.thread_time() - last_cpu) / SHARE_OF_RUN)
        # Uneven, or it could keep step with a rate limit and always see the same part of it.
        pause = min(wanted, LONGEST) * random.uniform(0.5, 1.5)
        await asyncio.sleep(pause)
        now, cpu = time.monotonic(), time.thread_time()
        for use, seconds in shares(uses_now(), now - last, max(0.0, now - last - pause), cpu - last_cpu):
            traffic.seconds[use] = traffic.seconds.get(use, 0.0) + seconds
        last, last_cpu = now, cpu
