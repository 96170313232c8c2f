import pytest

from tests.support import local_pool
from tests.support.other_servers import oldest_nats_server, store_server
from tests.support.scripts import agreeable


@pytest.mark.parametrize("store", ["oldest redis", "valkey"])
def test_pool_works_and_restarts_on_the_oldest_servers(new_pool, own_model, monkeypatch, store):
    nats, redis = oldest_nats_server(), store_server(store)
    monkeypatch.setattr(local_pool, "_nats_server", lambda: nats)
    monkeypatch.setattr(local_pool, "_redis_server", lambda: redis)
    own_model.script = lambda request: agreeable(request, "4")
    pool = new_pool(agents=4, structure="debate")
    result = pool.learn("2 + 2?", reference="4")
    pool.post(f"/v1/agents/{result['team'][0]}/isolate", now=True)
    agents = pool.agents()
    pool.restart()
    assert (pool.result(result["id"]), pool.agents()) == (result, agents)
    assert pool.learn("1 + 3?", reference="4")["reward"] == 1
    assert pool.post("/v1/forget", {"ids": [result["id"]]}, wait=60)["done"]
