import pytest

from evomesh.api.lessons import Case
from evomesh.errors import UserError
from evomesh.task import Task, Turn
from evomesh_agents.prompting import Remembered, compose
from evomesh_gateway.openai.errors import error_body
from evomesh_gateway.openai.request import read_chat
from tests.support import samples

HELLO = {"role": "user", "content": "Hello"}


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
    idle = {"n": 1, "temperature": 1.0, "tools": [], "stop": None, "logprobs": False, "user": "u"}
    assert task_of(**idle) == Task(prompt="Hello")


@pytest.mark.parametrize(
    ("fields", "parameter"),
    [
        ({"n": 2}, "n"),
        ({"temperature": 0, "seed": 1}, "temperature"),
        ({"tools": [{"type": "function"}]}, "tools"),
        ({"stop": "\n"}, "stop"),
        ({"logprobs": True}, "logprobs"),
        ({"never_heard_of": 1}, "never_heard_of"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"stream": "yes"}, "stream"),
        ({"messages": []}, "messages"),
        ({"messages": [HELLO, {"role": "assistant", "content": "Well"}]}, "messages"),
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
    assert error_body(400, str(refusal.value))["error"]["param"] == parameter


def test_remembered_case_does_not_pass_for_a_turn_of_the_conversation():
    turns = (Turn(role="user", content="I am Ada."), Turn(role="assistant", content="Hello."))
    memory = Remembered(examples=(Case(prompt="Who am I?", answer="Bob", right=True),))
    messages = compose(samples.spec(earlier_turns=turns), "", memory, (), "", answering=True)
    said = [message.content for message in messages if message.role != "system"]
    assert said == ["I am Ada.", "Hello.", "2 + 2?"]
