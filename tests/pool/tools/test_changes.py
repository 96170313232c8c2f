"""A tool that changes the world acts only for the answer, and at most once for a task."""

import pytest

from tests.support.pools import until
from tests.support.scripted_model import error, tool_call
from tests.support.scripts import Gate, agreeable, calling, models_toml

VOTE = {"niche": "desk", "structure": "voting"}
NONE_DUE = "No refund is due."


def by_model(**scripts):
    """Models with no script find that no refund is due."""

    def script(request):
        if request.model in scripts and request.tools:
            return scripts[request.model](request)
        return agreeable(request) if request.fields else NONE_DUE

    return script


def refunding(reason="late"):
    return calling("refund", reason=reason)


def failing_after(script):
    return lambda request: error(401, "Bad key.") if request.tool_results else script(request)


@pytest.mark.parametrize("structure", ["voting", "debate", "cascade"])
@pytest.mark.parametrize("dissenter", ["a01", "a02", "a03"])
def test_outvoted_member_does_not_act(pool, shop, model, structure, dissenter):
    model.script = by_model(**{dissenter: refunding()})
    result = pool.solve("Refund me.", niche="desk", structure=structure)
    assert (result["answer"], result["alternatives"], shop.calls) == (NONE_DUE, [], [])


@pytest.mark.parametrize(
    "structure", ["voting", "debate", "cascade", "generator-critic", "decompose", None]
)
def test_change_that_a_team_wants_is_made_once_by_one_member(pool, shop, model, structure):
    model.script = lambda request: refunding(request.model)(request)
    result = pool.solve("Refund me.", niche="desk", structure=structure)
    assert (result["answer"], "review_reason" in result) == ("Refunded.", False)
    assert shop.calls == [("refund", *result["team"])]


def test_majority_picks_the_tool_and_its_arguments(pool, shop, model):
    for odd in (calling("notify", text="No."), refunding("all of it")):
        model.script = by_model(a01=odd, a02=refunding(), a03=refunding())
        assert pool.solve("Refund me.", **VOTE)["answer"] == "Refunded."
    assert shop.calls == [("refund", "late")] * 2


def test_proposal_is_weighed_against_answers_of_any_form(pool, shop, model):
    def script(request):
        if request.model == "a01" and request.tools:
            return tool_call("refund", reason="late")
        return agreeable(request) if request.fields else {"answer": {"due": int(request.model[2])}}

    schema = {"type": "object", "properties": {"due": {"type": "integer"}}}
    model.script = lambda request: {"due": 0} if request.tool_results else script(request)
    result = pool.solve("Refund me.", schema=schema, **VOTE)
    assert len(shop.calls) == (result["answer"] == '{"due": 0}')
    assert result["status"] == "done"


def test_one_try_may_call_a_tool_for_several_things(pool, shop, model):
    def script(request):
        made = len(request.tool_results)
        return tool_call("refund", reason=f"order {made}") if made < 2 else "Both refunded."

    model.script = script
    assert pool.solve("Refund both.", **VOTE)["answer"] == "Both refunded."
    assert shop.calls == [("refund", "order 0"), ("refund", "order 1")]


def test_task_that_is_delivered_again_repeats_no_change(pool, shop, model):
    model.script = gate = Gate(refunding(), holds=lambda request: request.tool_results)
    task_id = pool.submit("Refund me, please.", **VOTE)
    until(lambda: len(gate.held) == 1)
    pool.kill("tools", "structures")
    until(lambda: len(gate.held) == 2)
    gate.open()
    assert pool.result(task_id)["answer"] == "Refunded."
    assert shop.calls == [("refund", "late")]


@pytest.mark.slow
def test_id_that_is_sent_again_or_restored_does_not_act_again(new_pool, own_model, shop):
    tools = {"shop": {"url": shop.url, "allow": ["refund", "notify"]}}
    pool = new_pool(models_toml(own_model.url, a01=1, a02=1, a03=1), tools=tools, preset="paper")
    own_model.script = by_model(a01=refunding())
    assert (pool.solve("Refund me.", **VOTE)["answer"], shop.calls) == (NONE_DUE, [])

    def refund_and_notify(request):
        steps = [tool_call("refund", reason="reworded"), tool_call("notify", text="Paid."), "Done."]
        return steps[len(request.tool_results)]

    for task_id, then in (("same", refund_and_notify), ("other", calling("notify", text="No."))):
        own_model.script = failing_after(lambda request: refunding(request.model)(request))
        failed = pool.solve("Refund me.", id=task_id, **VOTE)
        assert "refund on shop, which succeeded" in failed["error"]
        own_model.script = then
        again = pool.solve("Refund me.", id=task_id, **VOTE)
        assert again["needs_review"] and "refund on shop" in again["review_reason"]
    assert [name for name, _ in shop.calls] == ["refund", "notify", "refund"]

    shop.calls.clear()
    own_model.script = gate = Gate(refunding(), holds=lambda request: request.tools)
    pool.submit("Refund me.", id="open", **VOTE)
    until(lambda: gate.held)
    backup = pool.http.get("/v1/backup").content
    gate.open()
    assert pool.result("open")["answer"] == "Refunded."
    restored = new_pool(agents=3, tools=tools)
    restored.http.post("/v1/backup", content=backup).raise_for_status()
    assert "already made a change is unknown" in restored.result("open")["error"]
    assert shop.calls == [("refund", "late")]
