import pytest
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from evomesh.api.lessons import Case
from evomesh.errors import UserError
from evomesh.messages.briefing import PromptMemory
from evomesh.task import Sampling, Task, Turn
from evomesh.tools import ToolCall
from evomesh_agents.prompting import compose
from evomesh_gateway.openai import request
from evomesh_gateway.openai.errors import error_body
from evomesh_gateway.openai.request import read_chat, read_responses
from tests.support import samples

HELLO = {"role": "user", "content": "Hello"}
FUNCTIONS = [{"name": name, "parameters": {"type": "object"}} for name in ("track", "refund")]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
TRACK = {"name": "track", "arguments": '{"id": 7}'}
CALLING = {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": TRACK}]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "Shipped"}
RESULT_TURN = Turn(role="tool", call=ToolCall(name="track", arguments={"id": 7}), content="Shipped")


def task_of(**fields):
    return read_chat({"model": "evomesh", "messages": [HELLO]} | fields).task


def test_only_the_last_user_turn_is_the_prompt():
    messages = [
        {"role": "system", "content": "Be brief."},
        HELLO,
        {"role": "assistant", "content": "Hi", "tool_calls": None, "refusal": None},
        {"role": "developer", "content": [{"type": "text", "text": "Be kind."}]},
        {"role": "user", "content": [{"type": "text", "text": t} for t in ("Why", "so?")]},
    ]
    assert task_of(messages=messages, max_completion_tokens=9) == Task(
        prompt="Why\nso?",
        instruction="Be brief.\n\nBe kind.",
        earlier_turns=(Turn(role="user", content="Hello"), Turn(role="assistant", content="Hi")),
        max_tokens=9,
    )


def test_parameters_that_ask_for_nothing_are_accepted():
    idle = {"n": 1, "tools": [], "stop": [], "seed": None, "logprobs": False, "store": True}
    assert task_of(**idle) == Task(prompt="Hello")


def test_sampling_user_and_context_go_into_the_task():
    task = task_of(temperature=0, stop="\n", user="old", safety_identifier="ann", context="Gold")
    assert task.sampling == Sampling(temperature=0, stop=("\n",))
    assert (task.user, task.context, task.has_context) == ("ann", "Gold", True)


def test_system_prompt_alone_is_the_prompt():
    assert task_of(messages=[{"role": "system", "content": "Hello"}]) == Task(prompt="Hello")


def test_tool_results_are_context_before_or_after_the_prompt():
    later = task_of(messages=[HELLO, CALLING, RESULT])
    assert (later.prompt, later.later_turns, later.has_context) == ("Hello", (RESULT_TURN,), True)
    earlier = task_of(messages=[HELLO, CALLING, RESULT, HELLO])
    assert (earlier.earlier_turns[1:], earlier.has_context) == ((RESULT_TURN,), True)


@pytest.mark.parametrize(
    ("choice", "offer"),
    [
        ("auto", (["track", "refund"], False, True)),
        ("required", (["track", "refund"], True, True)),
        ({"type": "function", "function": {"name": "refund"}}, (["refund"], True, False)),
        (
            {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": TOOLS[:1]}},
            (["track"], False, True),
        ),
        ("none", None),
    ],
)
def test_tool_choice_says_which_tools_are_on_offer(choice, offer):
    tools = task_of(tools=TOOLS, tool_choice=choice).tools
    assert (tools and ([f.name for f in tools.functions], tools.required, tools.parallel)) == offer


def test_three_ways_to_write_a_conversation_with_tools_make_the_same_task():
    chat = task_of(messages=[HELLO, CALLING, RESULT], tools=TOOLS, parallel_tool_calls=False)
    oldest = [
        {"role": "assistant", "content": None, "function_call": TRACK},
        {"role": "function", "name": "track", "content": "Shipped"},
    ]
    items = [
        {"type": "reasoning", "id": "r", "summary": []},
        {"type": "function_call", "call_id": "c", **TRACK},
        {"type": "function_call_output", "call_id": "c", "output": "Shipped"},
    ]
    flat = [{"type": "function", **function} for function in FUNCTIONS]
    body = {"input": [HELLO, *items], "tools": flat, "parallel_tool_calls": False}
    assert chat == task_of(messages=[HELLO, *oldest], functions=FUNCTIONS)
    assert chat == read_responses(body).task


def test_of_openais_parameters_only_these_are_refused():
    taken = {*request.HONOURED, *request.NO_BEARING, *request.DEFAULTS}
    chat = CompletionCreateParamsStreaming.__annotations__.keys() - taken - {*request.CHAT}
    assert chat == {"audio", "moderation", "web_search_options"}
    responses = ResponseCreateParamsStreaming.__annotations__.keys() - taken - {*request.RESPONSES}
    assert responses == {
        *("access_programs", "background_options", "context_management", "conversation"),
        *("image", "moderation", "previous_response_id", "prompt"),
    }


@pytest.mark.parametrize(
    ("fields", "parameter"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"input": [{"type": "item_reference", "id": "m"}]}, "input[0]"),
        ({"input": 4}, "input"),
        ({"background": True}, "background"),
        ({"tools": [{"type": "web_search"}]}, "tools[0]"),
        ({"include": ["message.output_text.logprobs"]}, "include"),
        ({"max_output_tokens": 0}, "max_output_tokens"),
        ({"text": {"format": {"type": "json_schema", "schema": {"type": 1}}}}, "text.format"),
    ],
)
def test_responses_api_refuses_by_its_own_names(fields, parameter):
    with pytest.raises(UserError) as refusal:
        read_responses({"input": "Hello"} | fields)
    assert error_body(400, str(refusal.value)).error.param == parameter


@pytest.mark.parametrize(
    ("fields", "parameter"),
    [
        ({"n": 2}, "n"),
        ({"temperature": 3}, "temperature"),
        ({"tools": [{"type": "function"}]}, "tools[0]"),
        ({"tools": TOOLS * 2}, "tools"),
        ({"functions": [{"name": "f", "parameters": {"type": 1}}]}, "tools"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tools": TOOLS, "tool_choice": {"type": "function", "name": "x"}}, "tool_choice"),
        ({"messages": [HELLO, CALLING, HELLO]}, "messages"),
        ({"messages": [HELLO, RESULT]}, "messages[1]"),
        ({"logit_bias": {"5": 100}}, "logit_bias"),
        ({"logprobs": True}, "logprobs"),
        ({"never_heard_of": 1}, "never_heard_of"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"stream": "yes"}, "stream"),
        ({"messages": []}, "messages"),
        ({"messages": [HELLO | {"name": 7}]}, "messages[0].name"),
        ({"messages": [{"role": "tool", "content": "4"}, HELLO]}, "messages[0]"),
        ({"messages": [{"role": [], "content": "4"}]}, "messages[0]"),
        ({"messages": [HELLO | {"content": [{"type": "image_url"}]}]}, "messages[0].content"),
        ({"response_format": {"type": "grammar"}}, "response_format"),
        (
            {"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": 1}}}},
            "response_format",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(fields, parameter):
    with pytest.raises(UserError) as refusal:
        task_of(**fields)
    assert error_body(400, str(refusal.value)).error.param == parameter


def test_remembered_case_does_not_pass_for_a_turn_of_the_conversation():
    turns = (Turn(role="user", content="I am Ada."), Turn(role="assistant", content="Hello."))
    memory = PromptMemory(cases=(Case(prompt="Who am I?", answer="Bob", right=True),))
    messages = compose(samples.spec(earlier_turns=turns), memory, (), "", answering=True)
    said = [message.content for message in messages if message.role != "system"]
    assert said == ["I am Ada.", "Hello.", "2 + 2?"]


@pytest.mark.parametrize("before", [[HELLO], [HELLO, CALLING, RESULT], []])
def test_conversation_may_end_with_the_assistants_turn(before):
    task = task_of(messages=[*before, {"role": "assistant", "content": "Well", "name": "bot"}])
    assert task.has_context  # its answer is no example of what its prompt alone should get
    spec = samples.spec(prompt=task.prompt, later_turns=task.later_turns)
    *_, said, last = compose(spec, PromptMemory(), (), "", answering=True)
    assert (said.role, said.name, said.content, last.role) == ("assistant", "bot", "Well", "user")


def test_users_names_reach_the_task():
    task = task_of(messages=[HELLO | {"name": "ann"}, HELLO | {"name": "bob"}])
    assert (task.earlier_turns[0].content, task.prompt) == ("ann: Hello", "bob: Hello")
