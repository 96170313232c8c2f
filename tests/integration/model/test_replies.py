import json

import pytest

from evomesh.llm.types import EndpointError, Message, ReplyError
from evomesh.task import Tokens
from tests.support.scripted_model import Raw, completion, error

OBJECT = {"type": "object"}


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        ('<think>{"a":1}</think>{"a":2}', '{"a":2}'),
        ("maybe 41\n</think>\n\n42", "42"),
        ("42<think>or was it 41", "42"),
        ("<think>maybe 41", ""),
        ("<think>40</think>4<think>41</think>2", "42"),
        ("<think>I end with </think>, so 41</think>42", "42"),
        ("[THINK]41[/THINK]42", "42"),
        ("<|channel|>analysis<|message|>41<|end|><|channel|>final<|message|>42", "42"),
        ('{"answer": "close it with </think>"}', '{"answer": "close it with </think>"}'),
        ('<think>41</think>{"answer": "<think>"}', '{"answer": "<think>"}'),
        ([{"type": "thinking", "thinking": "41"}, {"type": "text", "text": "42"}], "42"),
    ],
)
async def test_reasoning_reaches_neither_the_reader_nor_the_record(model, content, answer):
    local = model(completion(content))
    assert await local.ask() == answer
    assert [call.reply for call in local.calls] == [answer]


async def test_reasoning_in_its_own_field_is_no_answer(model):
    assert await model(completion(None, reasoning_content="41")).ask() == ""


@pytest.mark.parametrize("content", [None, "<think>so 41", "First take 41"])
async def test_cut_off_reply_is_paid_for_and_names_the_limit(model, content):
    local = model(completion(content, "length", usage=(10, 64)), max_tokens=64)
    with pytest.raises(ReplyError, match=r"raise max_tokens \(now 64\)\.$"):
        await local.ask()
    assert [(call.reply, call.tokens.total) for call in local.calls] == [("", 74)]


async def test_reply_cut_off_below_the_limit_points_at_the_context(model):
    with pytest.raises(ReplyError, match="context"):
        await model(completion("So", "length", usage=(4000, 96))).ask(max_tokens=1000)


async def test_limit_reported_as_an_error_is_named_too(model):
    said = "Could not finish the message because max_tokens or model output limit was reached."
    with pytest.raises(ReplyError, match="raise max_tokens"):
        await model(error(400, said)).ask(max_tokens=8)


async def test_finished_json_stands_though_blanks_ran_to_the_limit(model):
    local = model(completion('{"a": 2}\n\n\n', "length"))
    assert await local.ask(read=json.loads, schema=OBJECT) == {"a": 2}


@pytest.mark.parametrize(
    "usage", [None, {}, "none", {"prompt_tokens": 0, "completion_tokens": 0}, {"total_tokens": 3}]
)
async def test_missing_usage_is_estimated_with_the_reasoning(model, usage):
    local = model(Raw(200, completion("42", reasoning_content="x" * 398).body | {"usage": usage}))
    assert await local.ask() == "42"
    assert local.calls[0].tokens == Tokens(prompt=5, completion=100, estimated=True)


async def test_reasoning_counted_only_in_the_total_is_charged(model):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 50}
    local = model(Raw(200, completion("42").body | {"usage": usage}))
    await local.ask()
    assert local.calls[0].tokens == Tokens(prompt=10, completion=40)


async def test_unreadable_reply_is_repaired_with_the_readers_sentence(model):
    local = model("forty-two", "42")
    assert await local.ask(read=int) == 42
    _, mistake, complaint = local.server.requests[1].messages
    assert mistake == {"role": "assistant", "content": "forty-two"}
    assert "invalid literal" in complaint["content"]
    assert len(local.calls) == 2


async def test_second_empty_reply_ends_the_asking(model):
    local = model("")
    with pytest.raises(ReplyError, match="empty reply"):
        await local.ask(read=int)
    assert len(local.calls) == 2
    assert [turn["role"] for turn in local.server.requests[1].messages] == ["user"]


@pytest.mark.parametrize(
    "reply",
    [
        completion(None, refusal="I cannot help."),
        completion("Step 1", "content_filter"),
        error(400, "The prompt was filtered.", "content_filter"),
    ],
)
async def test_declined_prompt_is_not_the_endpoints_fault(model, reply):
    with pytest.raises(ReplyError):
        await model(reply).ask()


@pytest.mark.parametrize(
    "body",
    ["", "<html>Log in</html>", b"\xff\xfe", [], {"choices": []}, {"choices": [{"message": 3}]}],
)
async def test_body_that_is_no_completion_points_at_the_address(model, body):
    with pytest.raises(EndpointError, match="correct base_url"):
        await model(Raw(200, body)).ask()


async def test_lone_surrogates_pass_in_neither_direction(model):
    local = model("a\ud83db 😀")
    assert await local.ask([Message(role="user", content="c\ud83dd")]) == "a\ufffdb 😀"
    assert local.server.requests[0].text == "c?d"


async def test_lone_surrogate_escaped_inside_json_is_replaced(model):
    local = model(r'{"a": "\ud83d \ud83d\ude00 \\ud83d"}')
    assert await local.ask(read=json.loads, schema=OBJECT) == {"a": "\ufffd 😀 \\ud83d"}
