import pytest

from tests.support.learned import load_trial_cases
from tests.support.scripted_model import completion, error


def cascade(pool, **fields):
    return pool.solve("A number?", reference="7", structure="cascade", **fields)


def test_member_that_is_never_asked_costs_nothing_and_earns_nothing(trio, model):
    model.script = lambda _: "Answer: 7"
    result = cascade(trio, niche="agreed")
    *asked, spare = result["team"]
    trio.settle()
    assert sorted(request.model for request in model.requests) == sorted(asked)
    assert set(result["usage"]) == set(asked)
    credited = {name for name, agent in trio.agents().items() if "agreed" in agent["competence"]}
    assert credited == set(asked) and spare not in credited


@pytest.mark.parametrize("first", ["Answer: 3", error(401, "No.")], ids=["wrong", "failing"])
def test_third_member_is_asked_over_its_edge_when_the_first_two_do_not_agree(trio, model, first):
    replies = iter([first])
    model.script = lambda _: next(replies, "Answer: 7")
    result = cascade(trio)
    anchor, _, third = result["team"]
    sent = [(e["agent"], e["to"]) for e in trio.trace(result["id"]) if e["kind"] == "message"]
    assert (result["reward"], model.requests[2].model) == (1, third)
    assert {(anchor, third), (third, anchor)} <= set(sent)


def test_cost_is_null_without_prices(trio):
    assert trio.solve("2 + 2?")["cost"] is None
    assert trio.get("/v1/learning")["cost"] is None


def test_cost_counts_each_model_at_its_own_price_and_learning_too(new_pool, own_model):
    script = own_model.script
    own_model.script = lambda r: script(r) if r.fields else completion("Answer: 4", usage=(100, 10))
    prices = {"cheap": (1, 2), "dear": (30, 100), "free": (0, 0)}
    entry = {"base_url": own_model.url, "agents": 1}
    pool = new_pool(
        models=[
            entry | {"name": name, "model": name, "price": {"input": read, "output": written}}
            for name, (read, written) in prices.items()
        ],
        codream={"cluster": 1},
    )
    load_trial_cases(pool, {"reference": "5", "niche": "sums"})
    result = pool.learn("2 + 3?", niche="sums", reference="5", structure="voting")
    costs = {"cheap": 120e-6, "dear": 4000e-6, "free": 0}
    assert result["usage"] == {
        name: {"calls": 1, "prompt": 100, "completion": 10, "cost": cost}
        for name, cost in costs.items()
    }
    assert (result["cost"], result["tokens"]) == (4120e-6, {"prompt": 300, "completion": 30})
    assert pool.get("/v1/learning")["cost"] > 0


def test_fixed_cascade_lets_the_dearest_settle_disputes_and_the_run_says_what_it_saved(
    new_pool, own_model
):
    def script(request):
        answer = request.model if "hard" in request.last_user else "dear"
        return completion(f"Answer: {answer}", usage=(1000, 0))

    own_model.script = script
    entry = {"base_url": own_model.url, "agents": 1}
    prices = {"small": 1, "dear": 100, "medium": 2}
    models = [
        entry | {"name": n, "model": n, "price": {"input": p, "output": p}}
        for n, p in prices.items()
    ]
    pool = new_pool(models=models, structure="cascade", learning=False)
    tasks = [{"prompt": kind, "reference": "dear"} for kind in ("easy", "plain", "simple", "hard")]
    summary = pool.place.json("run", pool.place.write_tasks(tasks), "--out", "out.jsonl")
    calls = {name: usage["calls"] for name, usage in summary["usage"].items()}
    assert (summary["accuracy"], calls) == (1, {"small": 4, "medium": 4, "dear": 1})
    assert summary["cost"] == pytest.approx(0.112)
    assert summary["saved"] == {"model": "dear", "tokens": -5000, "cost": pytest.approx(0.288)}
