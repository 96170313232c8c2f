import json


def test_paper_preset_learns_from_rewards_alone_and_always_sends_a_team(new_pool, own_model):
    tasks = [{"prompt": f"The password of door {n}?", "reference": "swordfish"} for n in range(6)]
    pool = new_pool(preset="paper")
    results = [pool.learn(**task) for task in tasks]
    assert "swordfish" not in json.dumps(pool.get("/v1/export"))
    assert {len(result["team"]) for result in results} == {3}
    assert any("differences" in request.fields for request in own_model.requests)
    assert "swordfish" not in "".join(request.text for request in own_model.requests)
