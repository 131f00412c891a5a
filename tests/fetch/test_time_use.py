import asyncio

import pytest

from ripper.fetch.leases.slots import LeasedSlots
from ripper.fetch.leases.terms import Grant
from ripper.fetch.throttle import HostThrottle, Limits
from ripper.fetch.time_use import shares
from ripper.http.response import Response
from ripper.settings.statefile import load_settings
from ripper.store.traffic import TimeUse, Traffic

FREE, SLOW = Limits(4, 0, 0), Limits(4, 60, 0)


@pytest.mark.parametrize(
    ("uses", "late", "cpu", "expected"),
    [
        ([], 0, 0, {"working": 8}),
        ([TimeUse.FETCHING, TimeUse.OUTAGE], 0, 0, {"fetching": 4, "outage": 4, "working": 0}),
        ([TimeUse.FETCHING], 0, 6, {"fetching": 2, "working": 6}),
        ([TimeUse.RATE_LIMIT], 1, 6, {"rateLimit": 7, "working": 1}),
    ],
)
def test_a_stretch_of_time_is_shared_out_whole(uses, late, cpu, expected):
    assert dict(shares(uses, 8, late, cpu)) == expected


def test_the_parts_of_a_resumed_run_add_up():
    first = Traffic.from_stored(Traffic(seconds={TimeUse.OUTAGE: 1.5, TimeUse.WORKING: 1}).stored())
    assert (first + Traffic(seconds={TimeUse.OUTAGE: 2})).seconds == {"outage": 3.5, "working": 1}


@pytest.mark.anyio
async def test_a_throttle_says_what_its_requests_wait_for():
    throttle = HostThrottle(load_settings({}))
    assert throttle.time_use(SLOW) is None
    slot = throttle.acquire(SLOW)
    throttle.note_departure(slot)
    assert throttle.time_use(SLOW) is TimeUse.FETCHING
    waiting = throttle.acquire(SLOW)
    assert throttle.time_use(SLOW) is TimeUse.PACED
    throttle.release(slot)
    assert throttle.time_use(FREE) is TimeUse.RATE_LIMIT
    throttle.crawl_delay = 90
    assert throttle.time_use(FREE) is TimeUse.CRAWL_DELAY
    throttle.record_response(Response("http://shop.test/", 429, headers=(("retry-after", "30"),)), 0)
    assert throttle.time_use(FREE) is TimeUse.RETRY_AFTER
    waiting.cancel()


@pytest.mark.anyio
async def test_a_worker_that_keeps_a_hosts_gap_says_when_it_only_waits():
    told = asyncio.Queue()

    class Link:
        def start_call(self, *_):
            answer = asyncio.get_running_loop().create_future()
            answer.set_result(Grant(2, True, True, 60, 0, None, 0))
            return answer

        def notify(self, name, _, *arguments):
            told.put_nowait((name, *arguments))

    slots = LeasedSlots(("shop.test", "pages"), Link(), lambda _: None)
    first, _ = slots.acquire(), slots.acquire()
    await first
    slots.note_departure(first)
    assert await told.get() == ("note_state", True, True)
    slots.release(first)
    assert await told.get() == ("note_state", False, True)
