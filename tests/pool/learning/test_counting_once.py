"""An outage, a restart or a second replica makes no follower learn twice from a grade."""

import pytest

from evomesh.errors import Unavailable
from evomesh.runtime import follower
from evomesh_codream.service import CoDream
from evomesh_meta_sag.detection.baseline_store import BASELINES_KEY, Baselines
from evomesh_meta_sag.detection.triggers import Triggers
from evomesh_structures.selector import StructureSelector
from tests.support.pools import until
from tests.support.scripts import COLOURS, Gate

pytestmark = pytest.mark.slow


def grade_while_stopped(pool, count, services):
    """Gives these services all the grades in one page."""
    ids = [pool.solve(f"Thing {number}?", **COLOURS)["id"] for number in range(count)]
    pool.stop(*services)
    for one in ids:
        pool.tell(one, reference="blue")
    assert pool.get("/v1/learning", wait=60, cases_only=True)["stored"]
    pool.start(*services)
    pool.wait_until_healthy()


def away_at_third_grade(monkeypatch, owner, name):
    learn, calls = getattr(owner, name), []

    async def interrupted(self, graded):
        calls.append(graded)
        if len(calls) == 3:
            raise Unavailable("Redis is away.")
        return await learn(self, graded)

    monkeypatch.setattr(owner, name, interrupted)


def reflections(model):
    return sum(request.fields == {"reflection"} for request in model.requests)


def baselines(pool):
    pool.stop("meta_sag")
    with pool.store("meta_sag") as redis:
        return Baselines.model_validate_json(redis.get(BASELINES_KEY))


def losses(stored):
    [(_, record)] = stored.records
    return record.pending[1]


def test_outage_amid_a_page_of_grades_repeats_none(new_pool, own_model, monkeypatch):
    pool = new_pool(agents=3, feedback={"covers": "all"})
    counted = []

    async def has_waited(_, graded):
        counted.append(graded.grade)

    async def is_worth_reflecting(_, graded):
        return True

    monkeypatch.setattr(CoDream, "_has_waited", has_waited)
    monkeypatch.setattr(StructureSelector, "_is_worth_reflecting", is_worth_reflecting)
    away_at_third_grade(monkeypatch, StructureSelector, "learn")
    away_at_third_grade(monkeypatch, CoDream, "on_graded")
    away_at_third_grade(monkeypatch, Triggers, "on_graded")
    grade_while_stopped(pool, 4, ("codream", "meta_sag", "structures"))
    pool.settle()
    assert (reflections(own_model), len(counted), losses(baselines(pool))) == (4, 4, 4)


def test_second_replica_pays_for_no_reflection_again(new_pool, own_model, monkeypatch):
    monkeypatch.setattr(follower, "BACKSTOP_SECONDS", 0.05)
    pool = new_pool(agents=3, preset="paper")
    own_model.script = gate = Gate(holds=lambda request: request.fields == {"reflection"})
    pool.solve("Blood?", reference="red", **COLOURS)
    until(lambda: gate.held)
    pool.start("structures-2")
    until(lambda: "Serving" in pool.log("structures-2"))
    pool.solve("Time passes?", **COLOURS)
    gate.open()
    pool.settle()
    assert reflections(own_model) == 1


def test_detectors_go_on_after_a_restart_unless_the_model_is_another(new_pool, own_model):
    pool = new_pool(agents=3)
    for number in range(3):
        pool.learn(f"Blood {number}?", reference="red", niche="Ms Quill", **COLOURS)
    pool.learn("Ungraded?", **COLOURS)
    before = baselines(pool)
    assert before.records[0][1].passes > 2
    assert before.answers == [("scripted", 1)]
    assert "Quill" not in before.model_dump_json()
    pool.restart()
    assert baselines(pool) == before
    pool.restart(models=[{"name": "scripted", "model": "newer", "base_url": own_model.url}])
    assert baselines(pool).records == []
