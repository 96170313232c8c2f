"""A task's sampling and tools, on servers that take them and on those that do not."""

import json

import pytest

from evomesh.answers.parse.tool_calls import read_calls
from evomesh.answers.spec.schemas import misfit
from evomesh.llm.types import Message
from evomesh.task import Sampling
from evomesh.tools import Tool, ToolCall, Toolset
from tests.support.scripted_model import error, tool_call

TOOLS = Toolset(functions=(Tool(name="track", description="Finds a parcel."),))
TRACK = ToolCall(name="track", arguments={"id": 7})
HISTORY = (
    Message(role="user", content="Where is it?"),
    Message(role="assistant", content="Let me look."),
    Message(role="tool", call=TRACK, content="Shipped"),
)


def calls(reply):
    return read_calls(reply, TOOLS).tool_calls


@pytest.mark.parametrize("end", ["\n</tool_call>", ""])
def test_calls_that_a_server_left_in_their_tags_are_read(end):
    tagged = '<tool_call>\n{"name": "track", "arguments": {"id": 7}}'
    assert calls(f"Let me look.\n{tagged}\n</tool_call>\n{tagged}{end}") == (TRACK, TRACK)
    assert read_calls("Models write <tool_call> before a call.", TOOLS) is None
    with pytest.raises(ValueError, match="no tool named 'trace'"):
        calls(tagged.replace("track", "trace") + end)


def test_bare_call_is_read_only_if_it_names_a_tool():
    bare = '\n{"name": "track", "arguments": {"id": 7}}'
    assert calls(bare) == (TRACK,)
    assert read_calls(bare.replace("track", "Plato"), TOOLS) is None


async def test_tasks_sampling_takes_the_place_of_the_endpoints(model):
    local = model("42", temperature=0.7, seed=1, extra_body={"top_p": 0.5})
    await local.ask(sampling=Sampling(temperature=0, top_p=0.9, presence_penalty=1))
    sent = {"temperature": 0, "top_p": 0.9, "presence_penalty": 1, "seed": 1}
    assert local.server.requests[0].body.items() >= sent.items()


async def test_value_that_a_server_refuses_costs_other_tasks_nothing(model):
    too_high = error(400, "temperature: range is 0..1")
    local = model(lambda request: too_high if request.body.get("temperature", 0) > 1 else "42")
    for temperature in (1.5, 1.5, 0):
        assert await local.ask(sampling=Sampling(temperature=temperature)) == "42"
    assert [r.body.get("temperature") for r in local.server.requests] == [1.5, None, None, 0]


async def test_stop_holds_on_a_server_that_refuses_it(model):
    refusal = error(400, "Unsupported parameter: 'stop' is not supported with this model.")
    local = model(lambda request: refusal if "stop" in request.body else "Act.\nSeen: all")
    assert await local.ask(sampling=Sampling(stop=("all", "\nSeen:"))) == "Act."


async def test_tools_and_their_results_go_in_the_servers_own_form(model):
    local = model(tool_call("track", id=7))
    tools = TOOLS.replace(required=True, parallel=False)
    assert await local.ask(HISTORY, calls, tools=tools) == (TRACK,)
    [request] = local.server.requests
    assert (request.body["tool_choice"], request.body["parallel_tool_calls"]) == ("required", False)
    _, asking, result = request.messages
    [call] = asking["tool_calls"]
    assert (asking["content"], call["function"]["arguments"]) == ("Let me look.", '{"id": 7}')
    assert result == {"role": "tool", "tool_call_id": call["id"], "content": "Shipped"}


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "gemma does not support tools"),
        error(400, "Bad request"),
        error(404, "No endpoints found that support tool use."),
        error(500, "tools param requires --jinja flag"),
    ],
)
async def test_server_that_takes_no_tools_is_told_of_them_in_words(model, caplog, refusal):
    written = json.dumps({"tool_calls": [TRACK.model_dump()]})
    local = model(lambda request: refusal if request.tools else written)
    for _ in range(2):
        assert await local.ask(HISTORY, calls, tools=TOOLS.replace(parallel=False)) == (TRACK,)
    _, request, _ = local.server.requests
    assert [m["role"] for m in request.messages] == ["system", "user", "assistant", "user"]
    assert "Finds a parcel." in request.text and request.last_user.endswith("\nShipped")
    assert request.body.keys() == {"model", "messages"}
    assert len(caplog.messages) == 1 and "'tools'" in caplog.text


@pytest.mark.parametrize("lacks", ["supports_tools", "supports_tool_calls"])
async def test_llama_cpp_that_would_drop_the_tools_is_held_to_a_call_by_a_schema(model, lacks):
    written = {"tool_calls": [TRACK.model_dump()]}
    local = model(written)
    local.server.props = {"chat_template_caps": {"supports_tools": True} | {lacks: False}}
    parameters = {
        "properties": {"id": {"$ref": "#/$defs/id"}},
        "$defs": {"id": {"type": "integer"}},
    }
    tools = Toolset(functions=(Tool(name="track", parameters=parameters),), required=True)
    assert await local.ask(read=calls, tools=tools) == (TRACK,)
    [request] = local.server.requests
    assert not request.tools and misfit(written, request.schema) is None
    assert misfit({"tool_calls": [{"name": "track", "arguments": {"id": "7"}}]}, request.schema)


@pytest.mark.parametrize(
    ("passes", "extra_body"), [(None, {}), ("none", {}), ("none", {"reasoning_effort": "low"})]
)
async def test_effort_refused_beside_tools_is_left_out_only_there(
    model, caplog, passes, extra_body
):
    refusal = error(400, "Function tools with reasoning_effort are not supported for this model.")
    local = model(
        lambda r: refusal if r.tools and r.body.get("reasoning_effort") != passes else "42",
        extra_body=extra_body,
    )
    high = Sampling(reasoning_effort="high")
    await local.ask(sampling=high, tools=TOOLS)
    local.server.requests.clear()
    await local.ask(sampling=high, tools=TOOLS)
    await local.ask(sampling=high)
    await local.ask(tools=TOOLS)
    first, second, *_, last = local.server.requests
    assert first.tools and last.tools and second.body["reasoning_effort"] == "high"
    [line] = caplog.messages
    assert "reasoning_effort" in line
