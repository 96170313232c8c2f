import pytest

from evomesh.llm.types import Message, ReplyError
from tests.support.scripted_model import Raw, error

TASK = Message(role="user", content="What is 6 times 7?")
TOO_LONG = error(400, "This model's maximum context length is 4096 tokens.")


def optional(role, content):
    return Message(role=role, content=content, optional=True)


def fitting(characters, refusal=TOO_LONG):
    return lambda request: refusal if len(request.text) > characters else "42"


@pytest.mark.parametrize(
    "refusal",
    [
        TOO_LONG,
        error(400, "Bad request", "context_length_exceeded"),
        error(500, "Context size has been exceeded."),
        error(429, "Request too large for this model on tokens per min."),
        Raw(400, {"object": "error", "message": "Input prompt (9000 tokens) is too long"}),
        Raw(200, {"error": {"code": 400, "type": "exceed_context_size_error"}}),
        Raw(413, "<html>nginx</html>"),
        Raw(400, ""),
    ],
)
async def test_history_shrinks_until_the_prompt_fits(model, refusal):
    local = model(fitting(1000, refusal))
    history = [optional("user", f"Ann: {'hmm ' * 2000}so 42."), optional("user", "Bob: 41.")]
    assert await local.ask([TASK, *history]) == "42"
    sizes = [len(request.text) for request in local.server.requests]
    assert sizes == sorted(set(sizes), reverse=True)
    for kept in (TASK.content, "Ann:", "so 42.", "Bob: 41."):
        assert kept in local.server.requests[-1].text
    assert len(local.calls) == 1


async def test_examples_are_dropped_in_pairs(model):
    local = model(fitting(700))
    examples = [
        optional(role, f"{role}{number}" * 30)
        for number in range(4)
        for role in ("user", "assistant")
    ]
    await local.ask([*examples, TASK])
    sent = [turn["content"] for turn in local.server.requests[-1].messages]
    assert sent == [message.content for message in (*examples[-2:], TASK)]


async def test_task_that_cannot_fit_is_never_cut_or_sent_twice(model):
    local = model(TOO_LONG)
    with pytest.raises(ReplyError, match="with any earlier_turns, is too long"):
        await local.ask([optional("user", "A lesson."), TASK], max_tokens=4000)
    assert [r.text for r in local.server.requests] == [f"A lesson.\n\n{TASK.content}", TASK.content]


async def test_limit_that_leaves_no_room_shrinks_before_history(model):
    refusal = error(400, "'max_tokens' is too large: this model's maximum context length is 4096.")
    local = model(lambda request: refusal if request.body["max_tokens"] > 4000 else "42")
    await local.ask([TASK, optional("user", "Bob: 41.")], max_tokens=10_000)
    last = local.server.requests[-1]
    assert last.body["max_tokens"] == 2500
    assert "Bob" in last.text


async def test_repair_starts_from_the_prompt_that_fitted(model):
    local = model(TOO_LONG, "many", "42")
    assert await local.ask([optional("user", "A lesson."), TASK], read=int) == 42
    assert "lesson" not in local.server.requests[-1].text
