"""What `status` says when the services are sound and no task can be answered."""

import threading
from types import SimpleNamespace

import pytest

from evomesh.api.status import PoolStatus
from evomesh_dashboard.alarms import alarms
from evomesh_dashboard.rendering import render
from tests.support.local_pool import LocalPool
from tests.support.pools import until
from tests.support.scripted_model import error
from tests.support.scripts import agreeable
from tests.support.tenants import as_tenant


@pytest.fixture(scope="module")
def shared_pool(tmp_path_factory, shared_model):
    settings = {
        "agents": 3,
        "meta": {"evaluate": False, "every": 0},
        "limits": {"tenants": {"frugal": {"day_tokens": 1}}},
    }
    with LocalPool(tmp_path_factory.mktemp("pool"), shared_model, **settings) as running:
        yield running


def assert_says(pool, kind, advice):
    until(lambda: kind in pool.get("/v1/status")["problems"])
    status = PoolStatus(**pool.get("/v1/status"))
    assert advice in render("pool/services", status=status, backlogs={})
    assert {alarm.tone for alarm in alarms(status, [])} == {"bad"}
    assert f'evomesh_problem{{kind="{kind}"}} 1' in pool.http.get("/metrics").text
    assert advice in str(pool.place.json("status"))
    said = pool.place.call("status")
    assert (said.returncode, advice in " ".join(said.stdout.split())) == (3, True)
    assert (status.unhealthy, pool.healthy()) == ([], True)


def assert_clears(pool):
    """It takes no task to find out."""
    until(lambda: not any(map(pool.get("/v1/status").get, ("problems", "outages"))))
    assert pool.place.call("status").returncode == 0
    assert 'evomesh_model_up{model="scripted"} 1' in pool.http.get("/metrics").text


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (error(401, "Incorrect API key provided."), "needs an API key"),
        (error(404, "The model does not exist.", "model_not_found"), "one that it serves"),
        (error(429, "You exceeded your current quota.", "insufficient_quota"), "another key"),
    ],
)
def test_model_that_refuses_every_call(pool, model, reply, advice):
    model.script = lambda _: reply
    for _ in range(2):  # waiting would not help, even once the fault is known
        assert pool.solve("2 + 2?")["failure"] == "endpoint"
        until(lambda: pool.get("/v1/status")["outages"])
    assert_says(pool, "models", advice)
    assert 'evomesh_model_up{model="scripted"} 0' in pool.http.get("/metrics").text
    model.script = agreeable
    assert_clears(pool)


@pytest.mark.slow
def test_model_that_never_replies(pool, model, monkeypatch):
    monkeypatch.setattr("evomesh.llm.sending.availability.QUIET_SECONDS", 0)
    is_back = threading.Event()
    model.script = lambda request: is_back.wait() and agreeable(request)
    try:
        task_id = pool.submit("2 + 2?")
        assert_says(pool, "models", "gives no reply")
    finally:
        is_back.set()
    assert pool.result(task_id)["status"] == "done"
    assert_clears(pool)


def test_embedding_model_that_refuses_every_call(pool, monkeypatch):
    monkeypatch.setattr("tests.support.scripted_model._embeddings", lambda _: error(401, "No."))
    assert pool.http.post("/v1/tasks", json={"prompt": "2 + 2?"}).status_code == 503
    assert_says(pool, "embedder", "check [embedding]")
    monkeypatch.undo()
    assert_clears(pool)


def test_full_disk(pool, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    assert_says(pool, "disk", "make room")
    monkeypatch.undo()
    assert_clears(pool)


def test_every_agent_isolated(pool):
    for agent in pool.agents():
        pool.post(f"/v1/agents/{agent}/isolate", now=True)
    assert_says(pool, "agents", "evomesh restore")
    pool.post(f"/v1/agents/{agent}/restore")
    assert_clears(pool)


def test_spent_day_is_the_problem_of_its_own_tenant(pool):
    frugal = as_tenant(pool, "frugal")
    frugal.solve("2 + 2?")
    problems = until(lambda: frugal.get("/v1/status")["problems"])
    assert "raise limits.day_tokens" in problems["day_tokens"]
    assert pool.get("/v1/status")["problems"] == {}
