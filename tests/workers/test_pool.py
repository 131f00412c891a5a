"""Dealing and blame, at sizes that real processes would make slow. Workers are played in this process."""

import asyncio
import random
from collections import Counter

import pytest

from ripper.engine.protocols import ROOT, Commit, ItemTask, Outcome
from ripper.graph.model import Body
from ripper.workers.pool import Pool, Worker
from ripper.workers.rpc import ConnectionLost

pytestmark = pytest.mark.anyio


class Journal:
    def __init__(self):
        self.outcomes = {}
        self.commits = Counter()

    async def finished(self, key):
        return self.outcomes.get(key)

    async def commit(self, commit):
        self.outcomes[commit.key] = commit.outcome
        self.commits[commit.value] += 1


class Stage:
    def __init__(self, workers, *, killers=(), allowance=1000, seed=0):
        self.journal = Journal()
        self.pool = Pool(self.journal)
        self.killers, self.allowance, self.random = killers, allowance, random.Random(seed)
        self.deaths = 0
        self.links = []
        for _ in range(workers):
            self.hire()

    def hire(self):
        self.links.append(link := PlayedLink(self))
        self.pool.add(link.worker)

    def run(self, values, inputs=None):
        shared = ("currentItem", {"input": {}}, inputs or {})
        tasks = [ItemTask(b"%d" % each, ROOT, "each", Body(node="a:b"), each, *shared) for each in values]
        return asyncio.gather(*map(self.pool.run_item, tasks))


class PlayedLink:
    def __init__(self, stage):
        self.stage = stage
        self.worker = Worker(self, stage.allowance)
        self.parcels = []
        self.most_held = 0

    async def call(self, name, held, watched, key, value, shared):
        self.parcels.append(shared)
        self.most_held = max(self.most_held, held)
        for _ in range(self.stage.random.randrange(1, 6)):
            await asyncio.sleep(0)
        if value in self.stage.killers and not self.worker.buried.is_set():
            self.stage.deaths += 1
            self.stage.pool.remove(self.worker)
            self.worker.buried.set()
            self.stage.hire()
        if self.worker.buried.is_set():
            raise ConnectionLost("lost")
        return Commit(key, ROOT, value, outcome=Outcome())


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("workers", [1, 3])
async def test_killers_among_hundreds_are_found_in_few_deaths_and_no_other_item_is_blamed(workers, seed):
    killers = {7, 8, 250}
    stage = Stage(workers, killers=killers, seed=seed)

    outcomes = await stage.run(range(500))

    assert {value for value, outcome in enumerate(outcomes) if outcome.failure} == killers
    assert stage.journal.commits == dict.fromkeys(range(500), 1)
    assert stage.deaths <= 7 * len(killers)


async def test_no_worker_holds_more_than_its_allowance_and_all_are_used():
    stage = Stage(3, allowance=2)

    await stage.run(range(60))

    assert [link.most_held for link in stage.links] == [2, 2, 2]


async def test_a_share_is_kept_for_workers_that_are_still_starting():
    stage = Stage(1)
    stage.pool.starting = 3

    await stage.run(range(100))

    assert stage.links[0].most_held == 25


async def test_finished_items_do_not_travel():
    stage = Stage(1)
    await stage.run(range(5))

    await stage.run(range(6))

    assert len(stage.links[0].parcels) == 6


async def test_a_scatters_inputs_travel_once():
    stage = Stage(1)

    await stage.run(range(3), inputs={"menu": "long"})

    assert [shared and shared.inputs for shared in stage.links[0].parcels] == [{"menu": "long"}, None, None]
