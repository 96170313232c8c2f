import asyncio

import pytest

from evomesh.config.settings import Settings
from evomesh.storage.tables import PROFILES, SYNERGIES
from evomesh_teams.store import TeamStore
from tests.support.samples import graded, spec


@pytest.mark.parametrize("preset", ["default", "paper"])
async def test_task_counts_once_whatever_is_redelivered_or_runs_at_the_same_time(store, preset):
    tasks = [graded(1, dict.fromkeys("abc", 1), spec=spec(id=f"t{number}")) for number in range(10)]
    deliveries = tasks * 3 + [task.replace(revision=1) for task in tasks]
    await asyncio.gather(*(TeamStore(store, Settings(preset=preset)).learn(t) for t in deliveries))
    assert [p.niches["sums"].tasks for p in (await PROFILES.all(store)).values()] == [10] * 3
    assert [synergy.tasks for synergy in (await SYNERGIES.all(store)).values()] == [10] * 3
