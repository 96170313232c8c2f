"""The pool's own tools, on a server over streamable HTTP."""

import json

from evomesh.bus.nkeys import agent_seed
from tests.support.learned import cases, seats
from tests.support.pools import until
from tests.support.scripted_model import error, tool_call
from tests.support.scripts import Gate, agreeable, calling

VOTE = {"niche": "shop", "structure": "voting"}


def test_three_members_share_one_call_which_the_trace_shows(pool, shop, model):
    model.script = calling("look_up", what="abc")
    result = pool.solve("What is on file?", **VOTE)
    assert (result["answer"], len(result["team"])) == ("Record cba", 3)
    assert shop.calls == [("look_up", "abc")]
    assert shop.keys - {None} == {b"Bearer sesame"}
    told = [entry["text"] for entry in pool.trace(result["id"]) if entry["kind"] == "tool"]
    assert told.count('Calls look_up on shop with {"what": "abc"}.') == 3
    assert told.count("look_up returned 10 characters.") == 3
    pool.solve("What is on file now?", **VOTE)
    assert len(shop.calls) == 2


def test_task_is_offered_the_read_only_and_allowed_tools_of_its_tenant_and_niche(pool, model):
    pool.solve("Hello", **VOTE)
    assert {tuple(request.tools) for request in model.requests} == {("look_up", "refund")}
    model.requests.clear()
    pool.solve("Hello", niche="elsewhere", structure="voting")
    assert {tuple(request.tools) for request in model.requests} == {()}


def test_tool_that_is_not_on_offer_is_not_run(pool, shop, model):
    model.script = lambda _: tool_call("wipe")
    assert "no tool named 'wipe'" in pool.solve("Wipe it all.", **VOTE)["error"]
    assert shop.calls == []


def test_tool_with_an_odd_name_is_called_and_its_data_read_beside_its_summary(pool, model):
    model.script = calling("orders_list")
    assert pool.solve("Which orders?", niche="desk")["answer"] == '1 order.\n{"orders": [1042]}'


def test_error_that_comes_as_a_json_rpc_error_is_read_and_not_asked_for_again(pool, shop, model):
    model.script = calling("look_up", what="broken")
    assert pool.solve("And that?", **VOTE)["answer"] == "Error: The order is locked."
    assert shop.calls == [("look_up", "broken")]


def test_error_that_a_tool_reports_is_for_the_model_to_read(pool, model):
    model.script = calling("look_up", what="nothing")
    assert "There is no such thing." in pool.solve("And this?", **VOTE)["answer"]


def test_result_that_overflows_a_models_context_is_shortened(pool, model):
    script = calling("look_up", what="abc" * 2000)
    too_long = error(400, "This model's maximum context length is 1000 tokens.")
    model.script = lambda request: too_long if len(request.text) > 4000 else script(request)
    answer = pool.solve("Read it all.", **VOTE)["answer"]
    assert answer.startswith("Record cba") and "[…]" in answer


def test_member_that_never_stops_calling_is_made_to_answer(pool, shop, model):
    def script(request):
        if request.tools:
            return tool_call("look_up", what=str(len(request.tool_results)))
        return "Enough." if "nothing more" in request.last_user else agreeable(request)

    model.script = script
    assert pool.solve("Dig.", **VOTE)["answer"] == "Enough."
    assert [what for _, what in shop.calls] == ["0", "1", "2", "3"]


def test_limit_on_calls_is_for_the_whole_team(pool, shop, model):
    def script(request):
        return tool_call("look_up", what=f"{request.model} {len(request.tool_results)}")

    model.script = lambda request: script(request) if request.tools else "Enough."
    result = pool.solve("Dig apart.", **VOTE)
    assert len(shop.calls) == 4
    assert "limits.tool_calls" in json.dumps(pool.trace(result["id"]))


def test_lookup_may_lead_to_a_call_of_the_callers_tool_of_the_same_name(pool, shop, model):
    def script(request):
        if request.tool_results:
            return tool_call("look_up", found=request.tool_results[0])
        return tool_call("shop_look_up", what="abc")

    model.script = script
    tools = {"functions": [{"name": "look_up"}], "required": True}
    [call] = json.loads(pool.solve("Find it.", tools=tools, **VOTE)["answer"])["tool_calls"]
    assert call == {"name": "look_up", "arguments": {"found": "Record cba"}}
    assert shop.calls == [("look_up", "abc")]


def test_result_is_deleted_and_never_shown_again_but_the_grade_counts(pool, model):
    def script(request):
        if request.tool_results:
            return {"answer": "gold"}
        return calling("look_up", what="terces")(request)

    model.script, before = script, seats(pool, "shop")
    result = pool.learn("Which tier is Ann?", choices=["gold", "tin"], reference="tin", **VOTE)
    assert result["reward"] == 0
    assert seats(pool, "shop") == before + 3
    assert ("Which tier is Ann?", "tin") in cases(pool, "shop")
    assert "secret" not in json.dumps(pool.get("/v1/lessons", experiences=True))
    assert len(model.requests) == 6  # so nobody dreamt of it
    assert "secret" not in json.dumps(pool.trace(result["id"]))
    until(lambda: not pool.store("tools").exists(f"tool-call:results:{result['id']}"))


def test_job_with_tools_is_never_answered_from_memory(new_pool, shop):
    tools = {"shop": {"url": shop.url, "niches": ["shop"], "api_key_env": "SHOP_KEY"}}
    pool = new_pool(agents=3, tools=tools, paths={"recall_only": True})
    job = {"choices": ["open", "shut"]}
    assert pool.solve("On Monday?", niche="hours", **job)["path"] == "recall"
    assert pool.solve("On Monday?", niche="shop", **job)["path"] != "recall"


def test_forget_deletes_the_results_of_a_running_task(pool, model):
    model.script = gate = Gate(calling("look_up", what="abc"), lambda request: request.tool_results)
    task_id = pool.submit("Who am I?", **VOTE)
    until(lambda: gate.held)
    key = f"tool-call:results:{task_id}"
    assert pool.store("tools").exists(key)
    pool.post("/v1/forget", {"ids": [task_id]}, wait=0)
    gate.open()
    until(lambda: not pool.store("tools").exists(key))


async def test_broker_refuses_an_isolated_agents_call(pool, shop):
    seed = pool.secret("agents", "agent-secret")
    call = {"name": "look_up", "arguments": {"what": "abc"}}

    async def ask_as_a01(task, server="shop"):
        """Returns the reply, or the broker's refusal."""
        request = {"id": task, "tenant": "default", "niche": "shop", "task": task, "run": 0}
        async with pool.connect(agent_seed(seed, "a01")) as agent:
            replies = await agent.subscribe("down.a01.tool")
            await agent.publish(
                f"tools.a01.{server}", json.dumps(request | {"call": call}).encode()
            )
            await agent.flush()
            await agent.flush()
            return agent.refusals or json.loads((await replies.next_msg(30)).data)

    assert (await ask_as_a01("before"))["text"] == "Record cba"
    assert "does not serve this task's tenant" in (await ask_as_a01("x", "foreign"))["failure"]
    graph = pool.post("/v1/agents/a01/isolate")
    assert graph["tools"] == {agent: ["shop", "desk", "foreign"] for agent in ("a02", "a03")}
    [refusal] = await ask_as_a01("isolated")
    assert 'permissions violation for publish to "tools.a01.shop"' in refusal
    assert len(shop.calls) == 1
    assert "a01" in pool.post("/v1/agents/a01/restore")["tools"]
    assert (await ask_as_a01("after"))["text"] == "Record cba"
