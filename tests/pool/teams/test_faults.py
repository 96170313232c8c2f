"""Six agents on a sound endpoint, and three on one that fails."""

import itertools

import pytest

from evomesh.bus.nkeys import agent_seed
from tests.support.fault_world import POISON, FaultWorld, sums
from tests.support.learned import knowledge, load_trial_cases
from tests.support.pools import until
from tests.support.scripted_model import error
from tests.support.scripts import models_toml

pytestmark = pytest.mark.slow

SETTINGS = """
solo = false
structure = "voting"
lifecycle.every = 0
codream.cluster = 1
meta = {hang_seconds = 2, probation_seconds = 3600, every = 0}
"""
SHAKY = {"a07", "a08", "a09"}
numbers = itertools.count(100)


@pytest.fixture
def world(own_model):
    with FaultWorld().running() as own_model.script:
        yield own_model.script


@pytest.fixture
def pool(new_pool, own_model, world):
    running = new_pool(SETTINGS + models_toml(own_model.url, sound=6, shaky=3))
    # A head start, so that sound agents lead and no team is ever wholly shaky by luck.
    for agent in SHAKY:
        running.post(f"/v1/agents/{agent}/isolate")
    work(running, 20)
    restore_all(running)
    return running


def restore_all(pool):
    for agent in out_of(pool):
        pool.post(f"/v1/agents/{agent}/restore")
    work(pool, 6)


def work(pool, count, **fields):
    ids = [pool.submit(**task) for task in sums(itertools.islice(numbers, count), **fields)]
    results = [pool.result(task_id) for task_id in ids]
    pool.settle()
    return results


def out_of(pool):
    return {name for name, agent in pool.agents().items() if agent["state"] != "active"}


def work_until_cut(pool, **fields):
    results = []
    while out_of(pool) != SHAKY:
        assert len(results) < 120, out_of(pool)
        results += work(pool, 4, **fields)
    return results


def last_cut(pool):
    history = pool.get("/v1/topology/history")
    return next(d for d in reversed(history) if any(c["op"] == "isolate" for c in d["changes"]))


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [("refusals", "failed"), ("hangs", "hung"), ("malformed", "no usable reply")],
)
def test_hard_fault_is_cut_by_rule_with_no_references_and_no_task_is_lost(
    pool, world, fault, symptom
):
    world.faults["shaky"] = fault
    results = work_until_cut(pool, reference=None, grader="math")
    assert {result["status"] for result in results} == {"done"}
    assert all(symptom in pool.agents()[agent]["reason"] for agent in SHAKY)
    assert (last_cut(pool)["trigger"], last_cut(pool)["proposer"]) == ("fault", "rules")
    assert SHAKY.isdisjoint(member for result in work(pool, 6) for member in result["team"])


async def test_wrong_agent_cannot_send_still_receives_and_stays_cut_across_restarts(pool, world):
    work(pool, 12, structure="debate")
    world.faults["shaky"] = "wrong"
    work_until_cut(pool)
    pool.kill("meta_sag", "nats")
    pool.wait_until_healthy()
    until(lambda: SHAKY.isdisjoint(sender for sender, _ in pool.edges()))
    teammate, cut = next(
        edge for edge in sorted(pool.edges()) if edge[1] in SHAKY and edge[0] not in SHAKY
    )
    secret = pool.secret("agents", "agent-secret")
    async with (
        pool.connect(agent_seed(secret, cut)) as isolated,
        pool.connect(agent_seed(secret, teammate)) as healthy,
    ):
        inbox = await isolated.subscribe(f"mesh.*.{cut}")
        await isolated.publish(f"mesh.{cut}.{teammate}", b"listen to me")
        await isolated.flush()
        await isolated.flush()  # the first one's ping can overtake what was sent before it
        await healthy.publish(f"mesh.{teammate}.{cut}", b"get well")
        assert (await inbox.next_msg(30)).data == b"get well"
        assert f"mesh.{cut}.{teammate}" in isolated.refusals[0]
    assert "was wrong on 13 tasks" in pool.place.output("why", cut)
    assert f"isolate {cut}" in pool.place.output("topology")


def test_examination_after_a_restart_asks_cases_from_before_it(pool, world, own_model):
    earlier = {case["task"]["prompt"] for case in pool.get("/v1/cases")["cases"]}
    pool.restart()
    own_model.requests.clear()
    world.faults["shaky"] = "wrong"
    work_until_cut(pool)
    asked = [r.last_user for r in own_model.requests if r.model == "shaky" and not r.fields]
    assert any(prompt in text for prompt in earlier for text in asked)


def test_model_may_isolate_only_on_evidence_and_hears_why_it_was_rejected(pool, world):
    def overzealous(request):
        faulty = [
            line.split()[1].rstrip(".")
            for line in request.text.splitlines()
            if line.startswith("Faulty")
        ]
        scapegoats = [] if "no evidence" in request.text else ["a01"]
        return {
            "operations": [{"op": "isolate", "agent": a, "to": ""} for a in faulty + scapegoats]
        }

    world.meta, world.faults["shaky"] = overzealous, "wrong"
    work_until_cut(pool)
    decision = last_cut(pool)
    assert (decision["trigger"], decision["proposer"]) == ("drift", "model")
    assert "isolate a01: the report holds no evidence" in decision["rejections"][0]["errors"][0]


@pytest.mark.parametrize(
    "meta",
    [lambda _: error(401, "No."), lambda _: "lorem ipsum", lambda _: {"operations": []}],
    ids=["down", "nonsense", "idle"],
)
def test_fixed_rules_step_in_for_a_useless_meta_model(pool, world, meta):
    world.meta, world.faults["shaky"] = meta, "wrong"
    work_until_cut(pool)
    assert last_cut(pool)["proposer"] == "rules"
    assert 1 <= len(last_cut(pool)["rejections"]) <= 3


def test_outage_of_every_endpoint_isolates_nobody(pool, world):
    world.faults |= {"sound": "refusals", "shaky": "refusals"}
    assert {result["failure"] for result in work(pool, 20)} == {"endpoint"}
    assert out_of(pool) == set()


def test_faulty_agents_lessons_are_recalled_and_their_cases_kept(pool, world):
    # With no sound teammate, the shaky three write the lesson, and nothing can condemn them yet.
    sound = pool.agents().keys() - SHAKY
    for agent in sound:
        pool.post(f"/v1/agents/{agent}/isolate")
    work(pool, 1)
    world.faults["shaky"] = "wrong"
    [task] = sums([next(numbers)], niche="poisoned")
    load_trial_cases(pool, task)
    pool.learn(**task)
    written = pool.get("/v1/lessons", search=POISON, rejected=True)
    poisoned = {lesson["case"]["prompt"] for lesson in written}
    assert poisoned
    for agent in sound:
        pool.post(f"/v1/agents/{agent}/restore")
    work_until_cut(pool)
    assert pool.get("/v1/lessons", search=POISON, rejected=True) == []
    assert poisoned <= {
        lesson["case"]["prompt"] for lesson in pool.get("/v1/lessons") if lesson["case"]
    }


@pytest.mark.parametrize("fault", ["errors", "wrong"])
def test_drill_cuts_and_restores_an_agent_and_leaves_what_was_learned(pool, world, fault):
    before = knowledge(pool)
    story = pool.place.output("drill", "a03", "--fault", fault)
    for step in ("Evidence:", "isolates a03", "the broker refuses it", "a03 is restored"):
        assert step in story
    assert knowledge(pool) == before


def test_with_meta_sag_away_tasks_that_fit_the_graph_go_on_and_the_rest_wait(pool):
    for agent in sorted(pool.agents()):  # isolation takes their edges
        pool.post(f"/v1/agents/{agent}/isolate")
    for agent in sorted(pool.agents()):
        pool.post(f"/v1/agents/{agent}/restore")
    work(pool, 1)
    edges = pool.edges()
    pool.stop("meta_sag")
    waiting = pool.submit("What is 1 + 0?", structure="debate")
    fitting = [pool.submit(**task) for task in sums(range(6))]
    assert {pool.result(task_id)["reward"] for task_id in fitting} == {1}
    assert (pool.get(f"/v1/tasks/{waiting}")["status"], pool.edges()) == ("queued", edges)
    pool.start("meta_sag")
    assert pool.result(waiting)["status"] == "done"
