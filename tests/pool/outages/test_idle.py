"""An idle pool sleeps, and still acts at once on what happens."""

import pytest

from evomesh.bus import consumer
from evomesh.runtime import follower
from evomesh_memory.handlers.advisor import Advisor
from evomesh_meta_sag import service as meta_sag
from tests.support.pools import until

FOR_EVER = 3600


@pytest.fixture
def without_backstops(monkeypatch):
    monkeypatch.setattr(consumer, "RENEW_SECONDS", FOR_EVER)
    for module in (follower, meta_sag):
        monkeypatch.setattr(module, "BACKSTOP_SECONDS", FOR_EVER)


def test_pool_needs_no_polling_to_start_or_to_outlive_its_broker(without_backstops, new_pool):
    pool = new_pool(agents=3, edge_idle_seconds=FOR_EVER)
    pool.kill("nats")
    pool.wait_until_healthy()
    result = pool.learn("2 + 2?", reference="4")
    until(lambda: result["niche"] in pool.agents()[result["team"][0]]["competence"])


def test_task_that_memory_cannot_pass_on_fails_alone(new_pool, monkeypatch):
    pool = new_pool(agents=3)
    with monkeypatch.context() as broken:
        broken.delattr(Advisor, "consult")
        assert pool.solve("2 + 2?")["failure"] == "internal"
    assert until(lambda: pool.get("/v1/status")["dead_letters"])[0]["service"] == "memory"
    assert pool.solve("2 + 2?")["status"] == "done"
