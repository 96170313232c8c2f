import threading
import time

import openai
import pytest

from evomesh.config.timing import timing
from evomesh_dashboard.rendering import render
from tests.support.pools import until
from tests.support.scripted_model import error
from tests.support.scripts import agreeable, models_toml


def test_tasks_wait_out_an_outage_and_those_on_the_line_are_told(new_pool, own_model, monkeypatch):
    monkeypatch.setattr("evomesh.llm.sending.retry.OUTAGE_SECONDS", 0.3)
    monkeypatch.setattr(timing, "waiting_notice", 0.1)
    pool, model = new_pool(agents=3), own_model
    model.script = lambda _: error(503, "The server is restarting.")
    ids = [pool.submit(f"Task {n}: 2 + 2?", reference="4", niche="outage") for n in range(8)]
    until(lambda: pool.get("/v1/status")["waiting"] == 8)
    until(lambda: "restarting" in str(pool.get("/v1/status")["outages"]))
    so_far = pool.get(f"/v1/tasks/{ids[0]}", wait=300)  # it returns long before the client's limit
    assert so_far["status"] == "queued"
    assert "restarting" in so_far["error"]
    assert "restarting" in pool.place.call("status").stdout
    pool.kill("teams")

    forgotten = pool.submit("Forget me")
    until(lambda: pool.get(f"/v1/tasks/{forgotten}")["error"])
    assert pool.post("/v1/forget", {"ids": [forgotten]})["done"]

    key = pool.http.headers["Authorization"].removeprefix("Bearer ")
    with (
        openai.OpenAI(base_url=f"{pool.http.base_url}/v1", api_key=key) as client,
        pytest.raises(openai.InternalServerError, match="restarting"),
    ):
        client.chat.completions.create(
            model="evomesh", messages=[{"role": "user", "content": "On the line"}]
        )
    asked = pool.place.call("ask", "On the line")
    assert asked.returncode == 1
    assert "restarting" in asked.stderr

    with pool.place.start("run", pool.place.write_tasks([{"prompt": "In a file"}])) as run:
        assert any("restarting" in line for line in run.stderr)
        model.requests.clear()
        model.script = agreeable
        run.communicate()
    assert run.returncode == 0
    pool.settle()
    assert {(r["status"], r["reward"], r["error"]) for r in map(pool.result, ids)} == {
        ("done", 1, None)
    }
    assert not [r for r in model.requests if "On the line" in r.text or "Forget me" in r.text]
    assert all(agent["competence"].get("outage", 1) > 0.5 for agent in pool.agents().values())
    assert pool.get("/v1/status")["outages"] == {}
    until(lambda: (kept := pool.get("/v1/status")["incidents"]) and kept[0]["ended"])
    page = render("pool/incidents", incidents=pool.get("/v1/status")["incidents"])
    assert page.index("An outage ended") < page.index("An outage began")
    assert {agent["state"] for agent in pool.agents().values()} == {"active"}


def test_task_fails_once_it_has_waited_for_the_stated_time(new_pool, own_model, monkeypatch):
    monkeypatch.setattr("evomesh.llm.sending.retry.OUTAGE_SECONDS", 0)
    pool = new_pool(agents=3, limits={"outage_hours": 0.0005})
    own_model.script = lambda _: error(503, "The server is restarting.")
    task_id = pool.submit("2 + 2?")
    until(lambda: pool.result(task_id)["status"] == "failed")
    assert "limits.outage_hours" in pool.result(task_id)["error"]
    assert pool.get("/v1/status")["waiting"] == 0


def test_spend_cap_that_comes_as_400_costs_no_competence(new_pool, own_model):
    pool = new_pool(agents=3)
    pool.learn("2 + 2?", reference="4", niche="sums")
    before = {name: agent["competence"] for name, agent in pool.agents().items()}
    own_model.script = lambda _: error(400, "You have reached your specified API usage limits.")
    ids = [pool.submit(f"Task {n}: 2 + 2?", reference="4", niche="sums") for n in range(10)]
    until(lambda: pool.get("/v1/status")["waiting"] == 10)
    assert {name: agent["competence"] for name, agent in pool.agents().items()} == before
    own_model.script = agreeable
    pool.settle()
    assert {pool.result(task_id)["reward"] for task_id in ids} == {1}


def test_every_task_ends_on_a_server_with_one_slot(new_pool, own_model):
    """The default limits and a call of 20 seconds, 200 times as fast.

    The work outlasts `task_seconds`, and the server goes on with calls that were abandoned.
    """
    slot = threading.Lock()

    def one_at_a_time(request):
        with slot:
            time.sleep(0.1)
            return agreeable(request)

    own_model.script = one_at_a_time
    toml = models_toml(own_model.url, scripted=6) + "call_seconds = 3\n"
    pool = new_pool(toml, task_seconds=4.5, learning=False, structure="voting")
    ids = [pool.submit(f"Task {n}: 2 + 2?", reference="4") for n in range(32)]
    pool.settle(seconds=180)
    assert {pool.result(task_id)["reward"] for task_id in ids} == {1}
