"""Tenants share the agents, but not their limits, their turns or their say over those agents."""

import itertools
import re

import pytest

from tests.support.fault_world import FaultWorld, sums
from tests.support.learned import cases, seats
from tests.support.pools import until
from tests.support.scripted_model import error
from tests.support.scripts import COLOURS, Gate, agreeable, models_toml
from tests.support.tenants import as_tenant, markers_in

FAULTS = """
solo = false
structure = "voting"
lifecycle.every = 0
meta = {probation_seconds = 3600, every = 0}
"""
numbers = itertools.count(100)


def test_same_id_in_two_tenants_is_two_tasks(new_pool, own_model):
    pool = new_pool(agents=3)
    own_model.script = gate = Gate(lambda request: f"Answer: {request.text.count('MARKacme')}")
    acme = as_tenant(pool, "acme")
    pool.submit("Mine?", id="t1"), acme.submit("MARKacme?", id="t1")
    acme.team_of("t1")
    pool.post("/v1/forget", {"ids": ["t1"]}, wait=0)
    assert not acme.get("/v1/status")["forgetting"]
    assert acme.submit("MARKacme?", id="t1") == "t1"
    gate.open()
    assert "1" in acme.result("t1")["answer"]
    assert pool.http.get("/v1/tasks/t1").status_code == 404


@pytest.mark.parametrize("flooder", ["default", "acme"])
def test_flood_fills_only_its_own_queue_and_others_take_turns_with_it(new_pool, own_model, flooder):
    pool = new_pool("limits.queue = 30", agents=3, tasks_at_once=1, learning=False)
    own_model.script = gate = Gate()
    flood, other = as_tenant(pool, flooder), as_tenant(pool, "zeta")
    other.submit("First of MARKzeta?")
    ids = [flood.submit(f"Flood {number}?") for number in range(30)]
    assert flood.http.post("/v1/tasks", json={"prompt": "More?"}).status_code == 429
    late = [other.submit(f"Late {number}?") for number in range(3)]
    flood.post("/v1/forget", {"ids": ids[-1:]}, wait=0)
    gate.open()
    assert {flood.result(one)["status"] for one in ids[:-1]} == {"done"}
    assert {other.result(one)["status"] for one in late} == {"done"}
    order = list(
        dict.fromkeys(re.findall(r"\w+ \d+\?", " ".join(r.text for r in own_model.requests)))
    )
    assert order.index("Late 2?") < 15
    assert "Flood 29?" not in order


def test_task_that_waits_for_its_turn_outlasts_a_restart_of_memory(new_pool, own_model):
    pool = new_pool(agents=3, tasks_at_once=1, learning=False)
    own_model.script = gate = Gate()
    acme = as_tenant(pool, "acme")
    ids = [acme.submit(f"Task {number}?") for number in range(8)]
    pool.kill("memory")
    gate.open()
    assert {acme.result(one)["status"] for one in ids} == {"done"}


def test_each_tenant_spends_its_own_day(new_pool):
    pool = new_pool("limits.tenants.acme.day_tokens = 10", agents=3, preset="paper")  # it dreams
    acme, zeta = as_tenant(pool, "acme"), as_tenant(pool, "zeta")
    spent = sum(acme.solve("2 + 2?")["tokens"].values())
    assert acme.http.post("/v1/tasks", json={"prompt": "More?"}).status_code == 402
    assert zeta.learn("The sky?", reference="blue", **COLOURS)["status"] == "done"
    assert zeta.get("/v1/learning")["tokens"] > 0 == acme.get("/v1/learning")["tokens"]
    assert [one.get("/v1/status")["tokens_today"] for one in (acme, pool)] == [spent, 0]


def test_outage_does_not_tell_one_tenant_what_another_asked(new_pool, own_model):
    pool = new_pool(agents=3)
    acme, zeta = as_tenant(pool, "acme"), as_tenant(pool, "zeta")
    own_model.script = lambda request: error(
        429, request.text[-150:], headers={"Retry-After": "200"}
    )
    acme.submit("MARKacme?")
    reasons = until(lambda: pool.get("/v1/status")["outages"])
    waiting = zeta.submit("2 + 2?")
    told = until(lambda: zeta.get(f"/v1/tasks/{waiting}")["error"])
    assert "HTTP 429" in told
    assert markers_in(f"{told} {reasons}") == set()


def test_several_tenants_import_one_export_and_the_agents_stay(new_pool):
    pool = new_pool(agents=3)
    pool.learn("The sky?", id="sky", reference="blue", niche="colours", **COLOURS)
    pool.tell("sky", reference="blue", comment="Look up.")
    pool.settle()
    export, agents = pool.get("/v1/export"), pool.agents().keys()
    export["roster"]["agents"].pop("a03")
    acme, zeta = as_tenant(pool, "acme"), as_tenant(pool, "zeta")
    for tenant in (acme, zeta):
        tenant.post("/v1/import", export)
    assert acme.post("/v1/forget", {"ids": ["sky"]}, wait=60)["done"]
    assert [cases(one, "colours") for one in (pool, acme)] == [cases(zeta, "colours"), set()]
    assert len(zeta.get("/v1/lessons")) == len(pool.get("/v1/lessons")) > 1
    assert (seats(zeta, "colours"), pool.living().keys()) == (2, agents)
    forged = as_tenant(pool, "forger").http.post("/v1/import", json=export | {"tenant": "forger"})
    assert forged.status_code == 409


def test_rollback_in_a_shared_pool_undoes_its_own_grades_and_no_fork(new_pool):
    rules = "lifecycle = {every = 1, least_tasks = 1, floor = 3, ceiling = 4}"
    pool = new_pool(rules, agents=3, preset="paper")
    acme, before = as_tenant(pool, "acme"), pool.snapshot()
    for tenant in (pool, acme):
        tenant.learn("Blood?", reference="red", niche="colours", **COLOURS)
    known = {name: agent["competence"] for name, agent in acme.agents().items()}
    pool.roll_back(before)
    pool.settle()
    assert (len(pool.living()), seats(pool, "colours")) == (4, 0)
    assert {name: agent["competence"] for name, agent in acme.agents().items()} == known


def work(tenant, count):
    for task_id in [tenant.submit(**task) for task in sums(itertools.islice(numbers, count))]:
        tenant.result(task_id)
    tenant.settle()


def out_of(pool):
    return {name for name, agent in pool.agents().items() if agent["state"] != "active"}


@pytest.mark.slow
def test_agent_is_cut_for_wrong_answers_only_if_a_second_tenant_bears_it_out(new_pool, own_model):
    with FaultWorld().running() as world:
        own_model.script = world
        pool = new_pool(FAULTS + models_toml(own_model.url, sound=2, shaky=1))
        acme, zeta = as_tenant(pool, "acme"), as_tenant(pool, "zeta")
        world.faults["shaky"] = "wrong"
        work(acme, 30)
        assert "Examining" in pool.log("meta_sag")
        assert out_of(pool) == set()
        for _ in range(10):
            if not out_of(pool):
                work(zeta, 4)
        assert out_of(pool) == {"a03"}


@pytest.mark.parametrize("fault", ["refusals", "malformed"])
def test_one_tenants_tasks_are_enough_to_cut_a_broken_endpoint(new_pool, own_model, fault):
    with FaultWorld().running() as world:
        own_model.script = world
        pool = new_pool(FAULTS + models_toml(own_model.url, sound=2, shaky=1))
        acme, world.faults["shaky"] = as_tenant(pool, "acme"), fault
        for _ in range(10):
            if not out_of(pool):
                work(acme, 2)
        assert out_of(pool) == {"a03"}


def test_slow_grades_hold_up_only_their_tasks_later_corrections(new_pool, own_model):
    def judge(request):
        is_judged = "verdict" in request.fields
        return {"reason": "Cold.", "verdict": "incorrect"} if is_judged else agreeable(request)

    def reward(tenant, task):
        return tenant.result(task)["reward"]

    pool = new_pool(agents=3, tasks_at_once=2)
    acme, own_model.script = as_tenant(pool, "acme"), judge
    slow = [pool.solve(f"Reply {n}.", grader="judge", reference="Hi.")["id"] for n in range(9)]
    own, others = (tenant.solve("The sky?", **COLOURS)["id"] for tenant in (pool, acme))
    own_model.script = gate = Gate(judge, holds=lambda request: "verdict" in request.fields)
    pool.tell(slow[0], reference="Sorry.")
    pool.tell(slow[0], reward=1)
    pool.tell(own, reward=1)
    until(lambda: reward(pool, own) == 1, seconds=20)
    for task in slow[1:]:
        pool.tell(task, reference="Sorry.")
    acme.tell(others, reward=1)
    until(lambda: reward(acme, others) == 1, seconds=20)
    assert gate.held
    assert reward(pool, slow[0]) == 0
    gate.open()
    pool.settle()
    assert reward(pool, slow[0]) == 1
