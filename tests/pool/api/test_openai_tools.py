"""Sampling, the caller's tools and the Responses API, through the official client."""

import json

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support.scripted_model import completion as model_reply
from tests.support.scripted_model import error, tool_call
from tests.support.scripts import agreeable, calling

ORDER = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
FUNCTIONS = [{"name": name, "parameters": ORDER} for name in ("track", "refund")]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
VOTE = {"structure": "voting"}


def client_of(pool):
    token = pool.secret("gateway", "token")
    return openai.OpenAI(base_url=str(pool.http.base_url.join("/v1")), api_key=token)


def chat(pool, prompt="Where is order 7?", extra=VOTE, system="Help.", **options):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
    with client_of(pool) as client:
        create = client.chat.completions.create
        return create(model="gpt-4o", messages=messages, extra_body=extra, **options)


def test_sampling_reaches_each_member_but_stop_spares_the_teams_own_json(trio, model):
    model.script = lambda request: agreeable(request, request.model)
    sampling = {"temperature": 0.2, "top_p": 0.9, "seed": 3, "presence_penalty": 0.5}
    chat(trio, stop="END", **sampling)
    assert all(request.body.items() >= sampling.items() for request in model.requests)
    assert [request.body.get("stop") for request in model.requests] == [*[["END"]] * 3, None]


@pytest.mark.parametrize(("temperature", "count"), [(0, "1 of 1"), (0.7, "3 of 3")])
def test_identical_calls_are_one_vote(pool, temperature, count):
    completion = chat(pool, temperature=temperature)
    assert f"{count} answers agree." in [entry["text"] for entry in pool.trace(completion.id)]


def test_members_vote_on_a_tool_call(trio, model):
    model.script = lambda request: tool_call("refund" if request.model == "a01" else "track", id=7)
    [choice] = chat(trio, tools=TOOLS).choices
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert (call.function.name, json.loads(call.function.arguments)) == ("track", {"id": 7})
    older = chat(trio, functions=FUNCTIONS).choices[0]
    assert (older.finish_reason, older.message.function_call.name) == ("function_call", "track")


def test_correction_teaches_a_tool_call_though_the_system_prompt_changes(new_pool, own_model):
    right = {"tool_calls": [{"name": "refund", "arguments": {"id": 7}}]}

    def script(request):
        if not request.tools:
            return agreeable(request)
        return tool_call("refund" if json.dumps(right) in request.text else "track", id=7)

    own_model.script = script
    pool = new_pool(agents=3, feedback={"covers": "all"})
    names = []
    for day in range(2):
        completion = chat(pool, "Order 7 came broken.", system=f"It is day {day}.", tools=TOOLS)
        names.append(completion.choices[0].message.tool_calls[0].function.name)
        pool.tell(completion.id, reference=right)
        pool.settle()
    assert names == ["track", "refund"]


@pytest.mark.slow
def test_tool_call_has_a_confidence_once_its_own_job_has_grades(new_pool, own_model):
    own_model.script = calling("track", id=7)
    pool, job = new_pool(agents=3), {"niche": "orders", **VOTE}
    right = {"tool_calls": [{"name": "track", "arguments": {"id": 7}}]}
    for day in range(12):  # context is not kept, but its grades count here too
        chat(pool, extra=job | {"reference": right, "context": f"Day {day}"}, tools=TOOLS)
    pool.settle()
    assert 0.5 < chat(pool, extra=job, tools=TOOLS).evomesh["confidence"] < 1
    assert chat(pool, extra=job, tools=TOOLS[:1]).evomesh["confidence"] is None


@pytest.mark.parametrize(
    ("reply", "middle"),
    [
        ("Soon.", "content_part.added output_text.delta output_text.done content_part.done"),
        (tool_call("track", id=7), "function_call_arguments.delta function_call_arguments.done"),
    ],
)
def test_responses_stream_has_openais_events_in_its_order(pool, model, reply, middle):
    model.script = lambda _: reply
    tools = [{"type": "function", **function} for function in FUNCTIONS]
    with client_of(pool) as client:
        events = list(client.responses.create(model="o3", input="Hi", tools=tools, stream=True))
    expected = f"created in_progress output_item.added {middle} output_item.done completed"
    assert [event.type.removeprefix("response.") for event in events] == expected.split()
    assert [event.sequence_number for event in events] == list(range(len(events)))
    TypeAdapter(list[ResponseStreamEvent]).validate_python([e.to_dict() for e in events])
    response = Response.model_validate(events[-1].response.to_dict())
    assert response.usage.input_tokens == pool.result(response.id)["tokens"]["prompt"]


def test_failed_response_raises_in_the_client_streamed_or_not(pool, model):
    model.script = lambda _: error(401, "Incorrect API key provided.", "invalid_api_key")
    with client_of(pool) as client:
        with pytest.raises(openai.InternalServerError, match=r"failed: .*key"):
            client.responses.create(model="o3", input="Hi")
        with pytest.raises(openai.APIError, match=r"failed: .*key"):
            list(client.responses.create(model="o3", input="Hi", stream=True))


def test_later_request_may_name_earlier_items_by_their_ids(pool, model):
    def script(request):
        if not request.tool_results:
            return tool_call("track", id=7)
        return "Monday." if "Shipped." in request.text else "Shipped."

    model.script = script
    tools = [{"type": "function", **function} for function in FUNCTIONS]
    items = [{"role": "user", "content": "Where is order 7?"}]
    with client_of(pool) as client:

        def reply(*more):
            items.extend(more)
            [item] = client.responses.create(model="o3", input=items, tools=tools).output
            items.append({"type": "item_reference", "id": item.id})
            return item

        result = {"type": "function_call_output", "call_id": reply().call_id, "output": "Sent"}
        assert reply(result).content[0].text == "Shipped."
        assert reply({"role": "user", "content": "When?"}).content[0].text == "Monday."
        with pytest.raises(openai.BadRequestError, match="keeps no item 'msg_gone'"):
            reply({"type": "item_reference", "id": "msg_gone"})


def test_cached_tokens_are_passed_on(pool, model):
    reply = model_reply("Soon.", usage=(100, 5))
    reply.body["usage"]["prompt_tokens_details"] = {"cached_tokens": 70, "cache_write_tokens": 20}
    model.script = lambda _: reply
    usage = chat(pool).usage
    with client_of(pool) as client:
        response = client.responses.create(model="o3", input="Hi")
    for total, details in (
        (usage.prompt_tokens, usage.prompt_tokens_details),
        (response.usage.input_tokens, response.usage.input_tokens_details),
    ):
        assert (10 * details.cached_tokens, 5 * details.cache_write_tokens) == (7 * total, total)
    [used] = pool.result(response.id)["usage"].values()
    assert used["cached"] == 70 * used["calls"] > 0
