"""The user's own agents in a pool. Their models are scripted, so this shows only the mechanics."""

import json
import re
import subprocess
from collections import Counter

import pytest

from evomesh_launcher.ports import is_listening
from tests.support.manual import ROOT
from tests.support.outside_agent import OutsideAgent, a2a_task
from tests.support.pools import free_port, until
from tests.support.scripted_model import Raw, tool_call
from tests.support.scripts import Gate, agreeable

PYTHON = ROOT / ".tools/clients/bin/python"
COLOURS = {"choices": ["red", "green"]}


def plain(model, agents):
    return {"name": "m", "model": "m", "base_url": model.url, "agents": agents}


def calls_by_task(agent):
    return Counter(message["metadata"]["task_id"] for message in agent.requests)


@pytest.fixture
def agent():
    with OutsideAgent(lambda _: "Done.") as server:
        yield server


@pytest.fixture
def example(own_model):
    if not PYTHON.exists():
        pytest.skip("`make clients` installs pydantic-ai")
    port, variables = free_port(), {"OPENAI_BASE_URL": own_model.url, "OPENAI_API_KEY": "none"}
    command = [PYTHON, ROOT / "examples/outside_agent.py", "openai-chat:own", str(port)]
    with subprocess.Popen(command, env=variables) as process:
        try:
            until(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None, "`make clients` installs what the example needs"
            yield {"name": "orders", "protocol": "a2a", "base_url": f"http://127.0.0.1:{port}"}
        finally:
            process.kill()


def test_pydantic_ai_agent_joins_teams_and_is_cut_when_it_turns_wrong(new_pool, own_model, example):
    wrong, numbers = set(), iter(range(1, 1000))

    def script(request):
        if "order 1042" in request.last_user and request.model == "own":
            return (request.tool_results or [tool_call("order_status", number=1042)])[0]
        asked = re.findall(r"Echo (\d+)", request.last_user)
        return agreeable(request, asked[-1] if asked and request.model not in wrong else "0")

    def echo():
        n = next(numbers)
        return pool.solve(f"Echo {n}", reference=n, niche="a", structure="voting")

    def isolated():
        return [one["model"] for one in pool.agents().values() if one["state"] == "isolated"]

    own_model.script = script
    models = [plain(own_model, 2), example | {"read_only": True, "agents": 1}]
    pool = new_pool(models=models, meta={"generate": "rules"}, codream={"enabled": False})
    asked = pool.solve("Where is order 1042?", structure="voting")
    assert "shipped" in json.dumps(pool.trace(asked["id"]))
    for result in (echo() for _ in range(14)):
        assert (result["reward"], {*result["usage"]}) == (1, {"m", "orders"})
    assert not isolated()
    wrong.add("own")
    assert until(lambda: echo() and isolated()) == ["orders"]
    assert {*echo()["usage"]} == {"m"}


def test_agent_that_acts_does_so_once_for_an_id_and_gets_no_reference(new_pool, agent):
    models = [agent.entry(agents=3)]
    pool = new_pool(models=models)
    agent.script = lambda _: "red"
    pool.learn("Paint the first door.", reference="green", niche="doors", **COLOURS)
    pool.place.output("lessons", "add", "Doors are painted twice.", "--niche", "doors")
    fields = {"id": "door", "niche": "doors", "structure": "debate", **COLOURS}
    result = pool.learn("Paint the second door.", **fields)
    assert (result["answer"], result["method"], len(result["team"])) == ("red", "outside", 1)
    text = agent.requests[-1]["parts"][0]["text"]
    assert "first door.\nIts right answer: green" in text and "painted twice" in text
    pool.learn("Name the code.", reference="swordfish")
    assert "swordfish" not in json.dumps(agent.requests)
    pool.http.put("/v1/jobs/paint", json={"instruction": "Paint.", **COLOURS}).raise_for_status()
    assert "cannot be tried" in pool.place.call("jobs", "tune", "paint", "--tokens", 9000).stderr

    for task_id, reply, told in (
        ("lost", Raw(502, "Bad gateway"), "whose outcome is unknown"),
        ("failed", a2a_task("FAILED", said="No paint."), "which reported an error"),
        ("garbled", "Mauve, I think.", "which succeeded"),
    ):
        agent.script = lambda _, reply=reply: reply
        assert told in pool.solve("Paint it.", id=task_id, **COLOURS)["error"]
        again = pool.solve("Paint it.", id=task_id, **COLOURS)["error"]
        assert "was not asked" in again and told in again

    agent.script, agent.is_down = lambda _: "Done.", True
    pool.submit("Wait for me.", id="patient")
    until(lambda: "outside agent 'mine'" in pool.get("/v1/status")["outages"].get("mine", ""))
    agent.is_down = False
    assert pool.result("patient")["answer"] == "Done."

    agent.script = gate = Gate(lambda _: "Done.")
    pool.submit("Refund me.", id="open")
    until(lambda: gate.held)
    backup = pool.http.get("/v1/backup").content
    pool.kill("agents")
    assert "outcome is unknown" in pool.result("open")["error"]
    gate.open()
    restored = new_pool(models=models)
    restored.http.post("/v1/backup", content=backup).raise_for_status()
    assert "was not asked" in restored.result("open")["error"]
    assert [*calls_by_task(agent).values()] == [1] * 8


def test_agent_that_acts_wins_a_niche_by_live_results_and_is_in_no_team(new_pool, own_model, agent):
    agent.script = lambda message: "green" if "Good" in message["parts"][0]["text"] else "red"
    pool = new_pool(models=[agent.entry(agents=2), plain(own_model, 3)], codream={"enabled": False})
    results = [
        pool.learn(f"Good {n}", reference="green", niche="good", **COLOURS) for n in range(14)
    ]
    assert sum(result["method"] == "outside" for result in results[-6:]) >= 5
    agent.script = lambda _: "green"
    results += [pool.learn(f"Bad {n}", reference="red", niche="bad", **COLOURS) for n in range(14)]
    assert sum(result["method"] == "outside" for result in results[-6:]) <= 1
    results.append(pool.solve("Vote.", structure="voting", **COLOURS))
    actors = {name for name, one in pool.agents().items() if one["method"] == "outside"}
    acted = [result for result in results if actors & {*result["team"]}]
    assert {len(result["team"]) for result in acted} == {1}
    assert calls_by_task(agent) == {result["id"]: 1 for result in acted}
    assert "takes no drill" in pool.http.post(f"/v1/agents/{min(actors)}/drill/task").text
