"""Servers that want a tool call's reasoning, or its signature, back with the result."""

import json

import pytest

from evomesh.messages.briefing import PromptMemory
from evomesh.task import Turn
from evomesh.tools import Tool, ToolCall, Toolset
from evomesh_agents.prompting import compose
from tests.support import samples
from tests.support.scripted_model import completion, error

TOOLS = Toolset(functions=(Tool(name="track"),))
RESULTS = [
    Turn(role="tool", call=ToolCall(name="track", arguments={"id": n}), content="Shipped")
    for n in (1, 2)
]
CALLS = [
    {
        "id": f"id{n}",
        "type": "function",
        "function": {"name": "track", "arguments": json.dumps({"id": n})},
    }
    for n in (1, 2)
]
SIGNED = CALLS[0] | {"extra_content": {"google": {"thought_signature": "secret"}}}


def gemini(request):
    if any("extra_content" not in turn["tool_calls"][0] for turn in assistant_turns(request)):
        return error(400, "Function call is missing a thought_signature in functionCall parts.")
    return "Done" if request.tool_results else calling(tool_calls=[SIGNED, CALLS[1]])


def deepseek(request):
    if any("reasoning_content" not in turn for turn in assistant_turns(request)):
        return error(400, "The `reasoning_content` in the thinking mode must be passed back.")
    return "Done" if request.tool_results else calling(tool_calls=CALLS, reasoning_content="secret")


def calling(**message):
    return completion(None, "tool_calls", **message)


def assistant_turns(request):
    return [turn for turn in request.messages if turn["role"] == "assistant"]


def prompt(results=(), **task):
    return compose(samples.spec(**task), PromptMemory(), (), "", answering=True, results=results)


@pytest.mark.parametrize("server", [gemini, deepseek])
@pytest.mark.parametrize("next_round", [{"results": RESULTS}, {"id": "u", "later_turns": RESULTS}])
async def test_turn_with_calls_goes_back_as_it_came(model, server, next_round):
    local = model(server)
    await local.ask(prompt(), tools=TOOLS)
    assert await local.ask(prompt(**next_round), tools=TOOLS) == "Done"
    first, second = local.server.requests
    assert assistant_turns(second) == [server(first).body["choices"][0]["message"]]
    assert [turn["tool_call_id"] for turn in second.messages[-2:]] == ["id1", "id2"]
    assert "secret" not in repr(local.calls)


@pytest.mark.parametrize("server", [gemini, deepseek])
@pytest.mark.parametrize("other", [{"tenant": "b"}, {"user": "bob"}, {"context": "Gold"}])
async def test_call_from_another_conversation_gets_a_stand_in(model, caplog, server, other):
    local = model(server)
    await local.ask(prompt(), tools=TOOLS)
    for _ in range(2):
        assert await local.ask(prompt(RESULTS, **other), tools=TOOLS) == "Done"
    _, _, *passed = local.server.requests
    assert [bool(request.tools) for request in passed] == [True, True]
    assert "secret" not in repr(local.server.requests) and len(caplog.messages) == 1


async def test_server_that_refuses_its_own_reasoning_keeps_its_tools(model):
    refusal = error(400, "messages.2: property 'reasoning' is unsupported")
    local = model(calling(tool_calls=CALLS, reasoning="secret"), refusal, "Done")
    await local.ask(prompt(), tools=TOOLS)
    await local.ask(prompt(RESULTS), tools=TOOLS)
    last = local.server.requests[-1]
    assert last.tools and "secret" not in repr(last)
