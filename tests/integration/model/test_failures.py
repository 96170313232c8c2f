"""Whose fault each failure is, and whether it is waited out."""

import asyncio

import pytest

from evomesh.config.endpoint import Endpoint
from evomesh.llm.error_kinds import Cause
from evomesh.llm.sending.transport import Connection
from evomesh.llm.types import CutOff, EndpointError, OutageError, ReplyError
from tests.support.scripted_model import Raw, completion, error
from tests.support.web_server import WebServer


@pytest.fixture(autouse=True)
def no_patience(monkeypatch):
    monkeypatch.setattr("evomesh.llm.sending.retry.OUTAGE_SECONDS", 0)


def only_the_task(reply):
    return lambda request: "Hello" if request.text == "Hi" else reply


async def failure_of(local):
    with pytest.raises((EndpointError, ReplyError)) as caught:
        await local.ask()
    return caught.value


@pytest.mark.parametrize(
    "words",
    [
        "You have reached your specified API usage limits",
        "Your credit balance is too low",
        "Failed to load model with context length 8192",
        "This team has exceeded its monthly tokens",
        "Nicht heute",
    ],
)
async def test_400_that_a_minimal_request_gets_too_is_an_outage(model, words):
    local = model("42", error(400, words))
    await local.ask()
    failure = await failure_of(local)
    assert type(failure) is OutageError
    assert words in str(failure)
    assert local.client.availability.outage


async def test_calls_that_fail_together_share_a_probe(model):
    local = model(error(400, "Spend cap"))
    await asyncio.gather(*(failure_of(local) for _ in range(8)))
    assert [request.text for request in local.server.requests].count("Hi") == 1


async def test_outage_that_ends_just_before_the_probe_is_not_blamed_on_the_task(model):
    assert await model(error(400, "Spend cap"), "42").ask() == "42"


async def test_refused_extra_body_is_a_wrong_setting_and_no_outage(model):
    refusal = error(400, "Unknown field")
    local = model(lambda r: refusal if "top_q" in r.body else "42", extra_body={"top_q": 1})
    failure = await failure_of(local)
    assert type(failure) is EndpointError
    assert "extra_body" in str(failure)


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (error(400, "Cannot tokenize"), ReplyError, "refused this prompt"),
        (error(403, "This model requires moderation. Input flagged"), ReplyError, "content filter"),
        (Raw(403, "<html>Blocked by the firewall</html>"), ReplyError, "refused this prompt"),
        (error(500, "Segmentation fault"), EndpointError, "not on others"),
        (error(504, "Gateway timeout"), OutageError, "not on others"),
    ],
)
async def test_failure_of_one_prompt_does_not_take_the_model_down(model, reply, kind, words):
    local = model(only_the_task(reply))
    failure = await failure_of(local)
    assert type(failure) is kind
    assert words in str(failure)
    assert local.client.availability.outage is None


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (error(402, "Insufficient credits"), "quota or credit"),
        (error(429, "You exceeded your current quota, please check your plan"), "quota or credit"),
        (error(429, "No more", "enforced_spend_limit_reached"), "quota or credit"),
        (error(403, "Your team has reached its monthly spending limit"), "quota or credit"),
        (error(403, "Country, region, or territory not supported"), "forbids every request"),
        (error(400, "API key not valid. Please pass a valid API key."), "API key"),
        (error(404, "It does not exist.", "DeploymentNotFound"), "no deployment named 'scripted'"),
    ],
)
async def test_failure_that_will_not_pass_is_named_and_not_waited_for(model, reply, words):
    local = model("42", reply)
    await local.ask()
    failure = await failure_of(local)
    assert type(failure) is EndpointError
    assert words in str(failure)


@pytest.mark.parametrize(
    "reply",
    [
        error(402, "Calls in flight hold your credit", headers={"Retry-After": "0"}),
        error(429, "You exceeded your current quota. Please retry in 0.1s."),
    ],
)
async def test_shortage_that_is_said_to_pass_is_waited_out(model, reply):
    assert await model(reply, reply, "42").ask() == "42"


@pytest.mark.parametrize("ending", ["error", "abort", "insufficient_system_resource", None])
async def test_reply_that_broke_off_is_paid_for_and_gives_no_answer(model, ending):
    local = model("41", only_the_task(completion("The answer is 4", ending)))
    await local.ask()
    failure = await failure_of(local)
    assert type(failure) is EndpointError
    assert "finish_reason" in str(failure)
    assert {(call.reply, call.tokens.total) for call in local.calls[1:]} == {("", 15)}


@pytest.mark.parametrize("ending", ["content_filter: PROHIBITED_CONTENT", "SAFETY", "max_tokens"])
async def test_reply_that_was_stopped_gives_no_answer(model, ending):
    failure = await failure_of(model(completion("The answer is 4", ending)))
    assert type(failure) is (CutOff if ending == "max_tokens" else ReplyError)


@pytest.mark.parametrize("ending", ["stop", "STOP", "eos", "end_turn", "stop_sequence", None])
async def test_whole_reply_counts(model, ending):
    assert await model(completion("42", ending)).ask() == "42"


@pytest.mark.parametrize(("refused", "cause"), [("", Cause.BROKEN), ("odd", Cause.BAD_REQUEST)])
async def test_embedding_400_is_an_outage_only_if_every_text_gets_it(refused, cause):
    def script(request):
        assert request.body.keys() == {"model", "input"}
        vector = Raw(200, {"data": [{"embedding": [1.0]}]})
        return error(400, "No") if refused in request.body["input"][0] else vector

    with WebServer(script) as server:
        connection = Connection(Endpoint(name="e", model="e", base_url=server.url))
        assert (await connection.embeddings(["odd text"])).cause is cause
        await connection.close()
