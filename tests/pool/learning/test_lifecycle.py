import json
import random
import re

import nats
import pytest

from evomesh.bus.nkeys import agent_seed
from tests.support.learned import seats
from tests.support.local_pool import LocalPool
from tests.support.pools import until
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import filled, models_toml

pytestmark = pytest.mark.slow

TOPICS = {
    "sums": "Add seventeen and twenty-five, exercise",
    "wine": "Which grape makes Chablis, tasting",
    "code": "Name the Python keyword for loops, quiz",
}
OPERATORS = {"found", "fork", "merge", "prune", "genesis", "specialize"}
# Rounds come sooner than by default, so that a short stream sees every operator.
SETTINGS = """
structure = "voting"
tasks_at_once = 4
meta.evaluate = false
[lifecycle]
every = 5
floor = 6
ceiling = 12
prune_rounds = 8
merge_tasks = 5
"""


def experts(request):
    """The model named after a topic is right on that topic, and on no other."""
    if request.last_user == "Hi":
        return "Hello."
    if request.fields:
        return filled(request.schema, "You are an expert.")
    topic = next(name for name, text in TOPICS.items() if text in request.last_user)
    number = re.search(r"\d+", request.last_user)[0]
    return f"Answer: {number if request.model == topic else 0}"


def tasks(topics, numbers):
    dice = random.Random(0)
    drawn = [(dice.choice(topics), number) for number in numbers]
    return [{"prompt": f"{TOPICS[t]} {n}", "reference": n, "niche": t} for t, n in drawn]


def run(pool, stream):
    printed = pool.place.output("run", pool.place.write_tasks(stream)).splitlines()
    pool.settle()
    assert len(printed) == len(stream)
    return [json.loads(line) for line in printed]


def fired(pool):
    return {step["operator"] for agent in pool.agents().values() for step in agent["lineage"]}


@pytest.fixture(scope="module")
def evolved(tmp_path_factory):
    """The pool after a stream whose third niche comes late, and the stream's results."""
    with ScriptedModel(experts, name=None) as model:
        models = models_toml(model.url, sums=2, wine=2, code=2, dunce=2)
        folder = tmp_path_factory.mktemp("evolved")
        with LocalPool(folder, model, SETTINGS + models, embedding=None) as pool:
            ungraded = [pool.solve(f"{TOPICS['sums']} 999", niche="early") for _ in range(8)]
            stream = tasks(["sums", "wine"], range(1, 16)) + tasks(list(TOPICS), range(16, 200))
            results = run(pool, stream)
            # A prune waits for a gap beyond chance, and who sits with whom depends on timing.
            while fired(pool) != OPERATORS and len(results) < 600:
                numbers = range(len(results) + 1, len(results) + 51)
                results += run(pool, tasks(list(TOPICS), numbers))
            yield pool, results, ungraded, model


def test_every_operator_fires_with_tasks_in_flight_and_no_task_is_lost(evolved):
    pool, results, *_ = evolved
    assert fired(pool) == OPERATORS
    assert {result["status"] for result in results} == {"done"}
    assert 6 <= len(pool.living()) <= 12
    counted = sum(seats(pool, topic) for topic in TOPICS)
    assert counted == sum(len(result["team"]) for result in results)


def test_no_graded_case_is_lost_to_a_prune_or_a_merge(evolved):
    pool, results, *_ = evolved
    for topic in TOPICS:
        graded = {(r["prompt"], r["prompt"].split()[-1]) for r in results if r["niche"] == topic}
        held = pool.get("/v1/cases", niche=topic, limit=1000)["cases"]
        assert {(case["task"]["prompt"], case["label"]) for case in held} == graded


def test_different_agents_come_to_lead_different_niches(evolved):
    pool, results, *_ = evolved
    agents = pool.agents()
    leads = {(result["niche"], agents[result["team"][0]]["model"]) for result in results[-30:]}
    assert leads == {(topic, topic) for topic in TOPICS}


def test_fork_works_with_a_persona_of_its_own(evolved):
    pool, results, _, model = evolved
    forks = [agent for agent in pool.agents().values() if agent["lineage"][0]["operator"] == "fork"]
    assert {agent["persona"] for agent in forks} == {"You are an expert."}
    assert {agent["id"] for agent in forks} & {m for result in results for m in result["team"]}
    assert any(
        "You are an expert." in r.messages[0]["content"] for r in model.requests if not r.fields
    )


async def test_newcomer_has_a_bus_identity_and_a_retired_agent_has_none(evolved):
    pool = evolved[0]
    retired, newest = min(pool.agents().keys() - pool.living().keys()), max(pool.living())
    assert newest > "a08"
    async with pool.connect(pool.place.output("key", newest).strip()) as newcomer:
        assert newcomer.is_connected
    until(lambda: pool.place.call("key", retired).returncode)
    seed = agent_seed(pool.secret("agents", "agent-secret"), retired)
    with pytest.raises(nats.errors.Error, match="Authorization"):
        await nats.connect(pool.nats_url, nkeys_seed_str=seed, allow_reconnect=False)


def test_feedback_for_agents_that_have_left_breaks_nothing(evolved):
    pool, _, ungraded, _ = evolved
    gone = pool.agents().keys() - pool.living().keys()
    task = next(result for result in ungraded if gone.intersection(result["team"]))
    pool.post(f"/v1/tasks/{task['id']}/feedback", {"reference": "never"})
    pool.settle()
    assert pool.result(task["id"])["reward"] == 0
    assert {pool.agents()[agent]["experiences"] for agent in gone} == {0}
    assert pool.healthy()
