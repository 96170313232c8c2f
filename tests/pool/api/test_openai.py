import json

import openai
import pytest
from pydantic import BaseModel

from tests.support.pools import until
from tests.support.scripted_model import completion as model_reply
from tests.support.scripted_model import error
from tests.support.scripts import Gate

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def client(pool):
    token = (pool.place.home / "token").read_text()
    with openai.OpenAI(base_url=str(pool.http.base_url.join("/v1")), api_key=token) as official:
        yield official


def chat(client, messages=HELLO, **options):
    return client.chat.completions.create(model="evomesh", messages=messages, **options)


def test_conversation_reaches_the_model_as_turns_and_its_id_takes_feedback(client, pool, model):
    model.script = lambda _: "Ada"
    turns = [
        {"role": "user", "content": "I am Ada."},
        {"role": "assistant", "content": "Hello."},
        {"role": "user", "content": "Who am I?"},
    ]
    completion = chat(client, [{"role": "system", "content": "Be brief."}, *turns])
    openai.types.chat.ChatCompletion.model_validate(completion.to_dict())
    assert completion.choices[0].message.content == "Ada"
    system, *heard = model.requests[0].messages
    assert system["content"].startswith("Be brief.")
    assert heard == turns
    tokens, usage = pool.result(completion.id)["tokens"], completion.usage
    assert tokens == {"prompt": usage.prompt_tokens, "completion": usage.completion_tokens}
    assert usage.total_tokens == sum(tokens.values()) > 0
    pool.post(f"/v1/tasks/{completion.id}/feedback", {"reference": "Ada"})
    until(lambda: pool.result(completion.id)["reward"] == 1)


def test_stream_names_the_task_at_once_and_ends_with_usage(client, pool, model):
    model.script = gate = Gate(lambda _: "One\n\ndata: two")
    stream = chat(client, stream=True, stream_options={"include_usage": True})
    first = next(stream)
    assert pool.get(f"/v1/tasks/{first.id}")["answer"] is None
    gate.open()
    *chunks, last = first, *stream
    assert "".join(c.choices[0].delta.content or "" for c in chunks) == "One\n\ndata: two"
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert (last.id, last.choices) == (first.id, [])
    assert last.usage.prompt_tokens == pool.result(first.id)["tokens"]["prompt"]


def test_response_format_shapes_the_answer(client, model):
    class City(BaseModel):
        name: str

    model.script = lambda _: {"answer": {"name": "Oslo"}}
    parsed = client.chat.completions.parse(model="evomesh", messages=HELLO, response_format=City)
    assert parsed.choices[0].message.parsed == City(name="Oslo")
    assert model.requests[0].schema["properties"]["answer"]["required"] == ["name"]
    loose = chat(client, response_format={"type": "json_object"})
    assert json.loads(loose.choices[0].message.content) == {"name": "Oslo"}


def test_task_fields_go_in_extra_body(client):
    completion = chat(client, extra_body={"id": "by-openai", "reference": 4, "niche": "door"})
    assert (completion.id, completion.evomesh["reward"]) == ("by-openai", 1)


def test_pool_answers_to_any_model_name(client):
    assert [model.id for model in client.models.list()] == ["evomesh"]
    assert client.models.retrieve("meta/llama-4").id == "meta/llama-4"
    assert client.chat.completions.create(model="gpt-4o", messages=HELLO).model == "gpt-4o"
    with pytest.raises(openai.NotFoundError, match="chat/completions"):
        client.embeddings.create(model="evomesh", input="Hello")


def test_refusals_have_openais_shape_and_cost_nothing(client, model):
    with pytest.raises(openai.AuthenticationError) as refusal:
        chat(client.with_options(api_key="wrong"))
    assert refusal.value.code == "invalid_api_key"
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(client, n=3)
    assert (refusal.value.param, refusal.value.type) == ("n", "invalid_request_error")
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(client, extra_body={"grader": "vibes"})
    assert refusal.value.param == "grader"
    assert model.requests == []


def test_description_of_the_api_gives_that_shape(pool):
    responses = pool.get("/openapi.json")["paths"]["/v1/chat/completions"]["post"]["responses"]
    for statuses in ("4XX", "5XX"):
        schema = responses[statuses]["content"]["application/json"]["schema"]
        assert schema["$ref"].endswith("/OpenAIError")


def test_failed_task_is_an_error_that_the_client_does_not_send_again(client, model):
    model.script = lambda _: error(401, "Incorrect API key provided.", "invalid_api_key")
    with pytest.raises(openai.InternalServerError) as failure:
        chat(client)
    assert failure.value.code == "endpoint"
    assert failure.value.request.headers["x-stainless-retry-count"] == "0"
    with pytest.raises(openai.APIError, match=r"failed: .*key"):
        list(chat(client, stream=True))


def test_reply_that_the_callers_limit_cuts_off_ends_for_its_length(client, pool, model):
    model.script = lambda _: model_reply("Once upon a", "length")
    whole = chat(client, max_tokens=5)
    [choice] = whole.choices
    assert (choice.message.content, choice.finish_reason) == ("Once upon a", "length")
    assert (pool.result(whole.id)["status"], pool.result(whole.id)["answer"]) == ("failed", None)
    chunks = [chunk.choices[0] for chunk in chat(client, max_tokens=5, stream=True)]
    assert "".join(one.delta.content or "" for one in chunks) == "Once upon a"
    assert chunks[-1].finish_reason == "length"

    asked = {"model": "evomesh", "input": "Hello", "max_output_tokens": 16}
    *_, last = client.responses.create(**asked, stream=True)
    assert last.type == "response.incomplete"
    for response in (last.response, client.responses.create(**asked)):
        assert (response.status, response.output_text) == ("incomplete", "Once upon a")
        assert response.incomplete_details.reason == "max_output_tokens"

    [closed] = chat(client, max_tokens=5, extra_body={"choices": ["red", "green"]}).choices
    assert (closed.message.content, closed.finish_reason) == ("", "length")
    with pytest.raises(openai.InternalServerError, match="max_tokens"):
        chat(client)  # the limit is the operator's, who must hear of it
