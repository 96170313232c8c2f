import pytest

from tests.support.scripts import agreeable


@pytest.mark.parametrize("preset", [{}, {"preset": "paper"}], ids=["default", "paper"])
def test_learning_calls_no_model_once_the_day_is_spent(new_pool, own_model, preset):
    own_model.script = lambda request: agreeable(request, "5")
    pool = new_pool(agents=3, limits={"day_tokens": 1}, **preset)
    task = pool.solve("2 + 2?")
    assert pool.http.post("/v1/tasks", json={"prompt": "More?"}).status_code == 402
    calls = len(own_model.requests)
    pool.post(f"/v1/tasks/{task['id']}/feedback", {"reference": "4"})
    learning = pool.get("/v1/learning", wait=60)
    assert (learning["stored"], learning["tokens"]) == (True, 0)
    assert (pool.result(task["id"])["reward"], len(own_model.requests)) == (0, calls)
