import pytest

from ripper.workers.capacity import MIN_CAPACITY, TICK_SECONDS, next_capacity, recent_load


def settled(capacity, *, wanted, late, cpu):
    """The capacity after many like ticks, with `wanted` items to be had."""
    for _ in range(30):
        seconds = TICK_SECONDS + late
        capacity = next_capacity(
            capacity, held=min(wanted, capacity), seconds=seconds, cpu_seconds=cpu * seconds
        )
    return capacity


def test_a_worker_whose_items_wait_takes_them_all():
    assert 256 <= settled(MIN_CAPACITY, wanted=256, late=0.001, cpu=0.3) <= 512


@pytest.mark.parametrize("cpu", [0, 1])
def test_a_worker_whose_loop_is_held_up_takes_the_fewest(cpu):
    assert settled(512, wanted=1000, late=0.3, cpu=cpu) == MIN_CAPACITY
    assert settled(MIN_CAPACITY, wanted=1000, late=0.06, cpu=cpu) == MIN_CAPACITY


def test_a_worker_that_is_busy_with_short_steps_takes_a_batch():
    assert 10 <= settled(MIN_CAPACITY, wanted=1000, late=0.001, cpu=1) <= 12


def test_a_busy_worker_is_not_taken_for_idle_after_a_moments_wait():
    assert recent_load(1, seconds=3 * TICK_SECONDS, cpu_seconds=0) > 0.8
    assert recent_load(1, seconds=1, cpu_seconds=0) < 0.2


def test_unused_capacity_neither_grows_nor_is_lost_while_a_slow_connection_refills_it():
    assert settled(64, wanted=1, late=0, cpu=0) == 64
